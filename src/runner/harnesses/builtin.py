"""What ownbench's own two harnesses share."""

from pathlib import Path
from typing import TYPE_CHECKING

from runner.harnesses.prompting import Prompted
from runner.settings import setting

if TYPE_CHECKING:
    from runner.config.schema.model import ModelSettings


class BuiltinHarness(Prompted):
    system_prompt: Path | None = setting(None, "A Jinja template that replaces the bundled system prompt.")

    def speaks_to(self, model: "ModelSettings") -> bool:
        return True

    @property
    def version(self) -> str:
        from importlib.metadata import version

        return f"ownbench {version('ownbench')}"
