"""The two tools of the built-in agent. Both act only inside its sandbox."""

import shlex
from dataclasses import dataclass

from pydantic import BaseModel, Field, ValidationError
from pydantic_ai import ToolCallPart, ToolDefinition

from runner.environments.workspace import Workspace
from runner.harnesses.edits import EditError, replace_once
from runner.sandbox.session import GRACE_SECONDS, MB
from runner.storage.git import File

LARGEST_EDIT_MB = 16
TIMED_OUT = (124, 137)
# `timeout` ends this command alone. The sandbox's own limit would also end the services that tests need.
SHELL = """cd "$OWNBENCH_WORK"; set -- "$(command -v bash || echo sh)" -c {command}
if command -v timeout >/dev/null; then set -- timeout -k 1 {seconds:.1f} "$@"; fi
PAGER=cat GIT_PAGER=cat GIT_EDITOR=true "$@"
"""
FETCH = """cd "$OWNBENCH_WORK"; copy="$OWNBENCH_SCRATCH/edit"; rm -rf "$copy"; mkdir "$copy"
[ ! -e {path} ] || head -c {size} <{path} >"$copy/file"
"""
STORE = """cd "$OWNBENCH_WORK"; mkdir -p -- "$(dirname -- {path})" && cat "$OWNBENCH_SCRATCH/edit/file" >{path}"""
WITHOUT_NUL = r"^[^\x00]*$"


class Shell(BaseModel):
    command: str = Field(pattern=WITHOUT_NUL)


class Edit(BaseModel):
    path: str = Field(min_length=1, pattern=WITHOUT_NUL)
    old: str = ""
    new: str


def _tool(name: str, description: str, **arguments: str) -> ToolDefinition:
    properties = {key: {"type": "string", "description": text} for key, text in arguments.items()}
    schema = {"type": "object", "properties": properties, "required": list(arguments), "additionalProperties": False}
    return ToolDefinition(name=name, description=description, parameters_json_schema=schema)


TOOLS = (
    _tool(
        "shell",
        "Run a shell command and get its output and exit status. Each command starts in the repository's root.",
        command="The command. It gets no input, so it must not be interactive.",
    ),
    _tool(
        "edit",
        "Replace one piece of text in a file, or write a whole file.",
        path="Relative to the repository's root.",
        old="The exact text to replace, which must occur once. Empty to create or overwrite the file.",
        new="The text to put there.",
    ),
)


@dataclass(frozen=True)
class Toolbox:
    workspace: Workspace
    output_bytes: int

    def use(self, call: ToolCallPart, seconds: float) -> str:
        """What to tell the model. Its mistakes are answers, never exceptions."""
        try:
            if call.tool_name == "shell":
                return self._shell(Shell.model_validate_json(call.args_as_json_str()), seconds)
            if call.tool_name == "edit":
                return self._edit(Edit.model_validate_json(call.args_as_json_str()))
        except ValidationError as error:
            return "Wrong arguments: " + "; ".join(" ".join([*map(str, e["loc"]), e["msg"]]) for e in error.errors())
        except EditError as error:
            return f"Nothing was changed: {error}."
        return f"There is no tool {call.tool_name!r}. Use shell or edit."

    def _shell(self, shell: Shell, seconds: float) -> str:
        seconds = max(seconds, 0.1)
        script = SHELL.format(command=shlex.quote(shell.command), seconds=seconds)
        done = self.workspace.run(script, seconds + GRACE_SECONDS, keep=self.output_bytes)
        stopped_by = done.stopped_by or ("time" if done.status in TIMED_OUT and done.seconds >= seconds else None)
        ending = f"stopped at the limit on {stopped_by}" if stopped_by else f"exit status {done.status}"
        return f"{done.output.rstrip()}\n[{ending}]".lstrip()

    def _edit(self, edit: Edit) -> str:
        session, path = self.workspace.session, shlex.quote(edit.path)
        folder = f"{session.scratch}/edit"
        if edit.old:
            self._must(FETCH.format(path=path, size=LARGEST_EDIT_MB * MB))
            file = session.read(folder, LARGEST_EDIT_MB + 1).get("file")
            if file is None or len(file.data) >= LARGEST_EDIT_MB * MB:
                raise EditError(f"the file is over {LARGEST_EDIT_MB} MB" if file else "there is no such file")
            content = replace_once(file.data, edit.old, edit.new)
        else:
            content = edit.new.encode()
        session.write({"file": File(content)}, folder)
        self._must(STORE.format(path=path))
        return f"Wrote {edit.path}."

    def _must(self, script: str) -> None:
        if not (done := self.workspace.run(script, 30, keep=2000)).ok:
            raise EditError(done.output.strip() or "the file cannot be used")
