"""Prompt templates and instruction files, which every harness takes."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from pydantic import PrivateAttr

from runner.config.schema.model import ModelSettings
from runner.errors import SetupError
from runner.records import digest
from runner.settings import Settings, setting

if TYPE_CHECKING:
    from runner.storage.git import Tree

TEMPLATES = Path(__file__).with_name("prompts")
INSTRUCTIONS_MB = 4


class PromptSettings(Settings):
    """A harness's prompts. Files are read when it is built, so that it can be sent to another machine."""

    prompt: Path | None = setting(None, "A Jinja template that replaces the bundled task prompt.")
    instructions: Path | None = setting(None, "A file such as AGENTS.md, or a folder, to lay over each snapshot.")
    instructions_name: str = setting("AGENTS.md", "Where an `instructions` file goes: the name that the agent reads.")

    default_templates: ClassVar[Mapping[str, str]] = {}  # files in `prompts/`, by the setting that replaces each
    _templates: dict[str, str] = PrivateAttr()
    _overlay: dict[str, bytes] = PrivateAttr()

    def model_post_init(self, context: Any) -> None:
        self._templates = {key: self._read_template(key) for key in self.default_templates}
        self._overlay = self._read_instructions(self.instructions.expanduser()) if self.instructions else {}

    @property
    def overlay(self) -> dict[str, bytes]:
        """The instruction files to lay over a snapshot, by path."""
        return self._overlay

    def prompt_digest(self, *more: object) -> str:
        """The same for every task, and changed by any template or instruction."""
        return digest(self._templates, self._overlay, more)

    def render(self, key: str, statement: str, instructions: str = "", files: Mapping[str, str] | None = None) -> str:
        return _render(self._templates[key], statement, instructions, files or {})

    def instructions_text(self, snapshot: "Tree") -> str:
        """For the prompt of a harness that does not look for instruction files itself."""
        contents = [data for path, data in self._overlay.items() if "/" not in path and path.endswith(".md")]
        if not contents:
            contents = [snapshot.read(self.instructions_name) or b""]
        return "\n\n".join(data.decode(errors="replace").strip() for data in dict.fromkeys(contents))

    def _read_template(self, key: str) -> str:
        path: Path | None = getattr(self, key)
        if path is None:
            return (TEMPLATES / self.default_templates[key]).read_text(encoding="utf-8")
        from jinja2 import TemplateError

        from runner.storage.files import read_text

        source = read_text(path.expanduser())
        try:
            sample = _render(source, "THE STATEMENT", "instructions", {"path": "text"})
        except (TemplateError, TypeError, ValueError) as error:
            raise SetupError(
                f"harness.{key}: {path} is not a working template: {error}. "
                "It may use statement, instructions and files; put other braces inside {% raw %}...{% endraw %}."
            ) from None
        if key == "prompt" and "THE STATEMENT" not in sample:
            raise SetupError(f"harness.prompt: {path} never shows the task. Put {{{{ statement }}}} in it.")
        return source

    def _read_instructions(self, path: Path) -> dict[str, bytes]:
        from runner.storage.files import read_text

        if not path.exists():
            raise SetupError(f"harness.instructions: there is no file or folder {path}.")
        if path.is_file():
            found = {self.instructions_name: path}
            if path.stem.isupper():  # such as CLAUDE.md, which some program may look for by that name
                found[path.name] = path
        else:
            inside = {file.relative_to(path): file for file in sorted(path.rglob("*")) if file.is_file()}
            found = {name.as_posix(): file for name, file in inside.items() if ".git" not in name.parts}
        if not found or sum(file.stat().st_size for file in found.values()) > INSTRUCTIONS_MB * 2**20:
            raise SetupError(
                f"harness.instructions: {path} must hold at least one file and at most {INSTRUCTIONS_MB} MB."
            )
        return {
            name: read_text(file).encode() if name.endswith(".md") else file.read_bytes()
            for name, file in found.items()
        }


class BuiltinHarness(PromptSettings):
    """What ownbench's own two harnesses share."""

    system_prompt: Path | None = setting(None, "A Jinja template that replaces the bundled system prompt.")

    def speaks_to(self, model: ModelSettings) -> bool:
        return True

    @property
    def version(self) -> str:
        from importlib.metadata import version

        return f"ownbench {version('ownbench')}"


def _render(source: str, statement: str, instructions: str, files: Mapping[str, str]) -> str:
    from jinja2 import StrictUndefined, Template

    template: Template = Template(source, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    return template.render(statement=statement.strip(), instructions=instructions, files=files).strip()
