"""The server that an agent program calls in place of its provider."""
