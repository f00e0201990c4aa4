"""The two kinds of trouble that are never a model's failure."""


class SetupError(Exception):
    """Bad input or set-up. The message names the cause and the fix; the program exits with status 2."""


class InfrastructureError(Exception):
    """A fault of ours, the engine's or the provider's. The trial is unscored and is redone on resume."""
