"""What a run is told to do: the schema of every key, and how Hydra fills it in."""
