"""The base class of all settings: those in `config/schema/`, and those of plug-ins."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

SHELL_CODE = object()
# The type of a key whose whole text is the shell's: no `${...}` in it is an interpolation.
ShellCode = Annotated[str, SHELL_CODE]


class Settings(BaseModel):
    """Refuses unknown keys. Building is deferred so that commands start quickly."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", defer_build=True, coerce_numbers_to_str=True, allow_inf_nan=False
    )


def setting(default: Any, description: str, **constraints: Any) -> Any:
    """A field whose description goes into the config reference."""
    return Field(default, description=description, **constraints)
