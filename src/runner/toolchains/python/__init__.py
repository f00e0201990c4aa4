"""Python projects, tested with pytest or unittest."""
