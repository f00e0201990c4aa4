"""The typed settings under each top-level key."""
