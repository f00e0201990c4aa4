"""ownbench: how a coding agent does on your own repository."""
