"""The only code that knows Hydra."""
