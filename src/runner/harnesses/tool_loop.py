"""The built-in agent's loop and its two tools, which act only inside its sandbox."""

import shlex
import time
from dataclasses import dataclass
from datetime import UTC, datetime

from pydantic import BaseModel, Field, ValidationError
from pydantic_ai import ToolCallPart, ToolDefinition, ToolReturnPart

from runner.environments.workspace import Workspace
from runner.harnesses.edits import EditError, replace_once
from runner.providers.accounting.ledger import TrialLimitReached
from runner.providers.client import Conversation
from runner.records import Step
from runner.sandbox.session import GRACE_SECONDS, MB
from runner.storage.git import File

NUDGE = "Your reply was empty or was cut off. Go on with a tool call, or say that you are done."
MOST_NUDGES = 2  # in a row
LARGEST_EDIT_MB = 16
TIMEOUT_STATUSES = (124, 137)
# `timeout` ends this command alone. The sandbox's own limit would also end the services that tests need.
SHELL = """cd "$OWNBENCH_WORK"; set -- "$(command -v bash || echo sh)" -c {command}
if command -v timeout >/dev/null; then set -- timeout -k 1 {seconds:.1f} "$@"; fi
PAGER=cat GIT_PAGER=cat GIT_EDITOR=true "$@"
"""
COPY_OUT = """cd "$OWNBENCH_WORK"; copy="$OWNBENCH_SCRATCH/edit"; rm -rf "$copy"; mkdir "$copy"
[ ! -e {path} ] || head -c {size} <{path} >"$copy/file"
"""
COPY_BACK = """cd "$OWNBENCH_WORK"; mkdir -p -- "$(dirname -- {path})" && cat "$OWNBENCH_SCRATCH/edit/file" >{path}"""
WITHOUT_NUL = r"^[^\x00]*$"


class ShellArguments(BaseModel):
    command: str = Field(pattern=WITHOUT_NUL)


class EditArguments(BaseModel):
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
class ToolLoop:
    """Runs the model's tool calls in a workspace and tells it their results."""

    conversation: Conversation
    workspace: Workspace
    command_seconds: float
    output_bytes: int

    def run(self, prompt: str) -> str | None:
        """Return the limit that ended the work, if any. After a resume, the saved replies rebuild the workspace."""
        nudges = 0
        try:
            response = self.conversation.say(prompt)
            while True:
                if response.tool_calls:
                    nudges = 0
                    response = self.conversation.send([self._answer(call) for call in response.tool_calls])
                elif (self.conversation.cut_by or not response.text) and nudges < MOST_NUDGES:
                    nudges += 1
                    response = self.conversation.say(NUDGE)
                else:
                    return self.conversation.cut_by
        except TrialLimitReached as reached:
            return reached.limit

    def _answer(self, call: ToolCallPart) -> ToolReturnPart:
        started_at, since = datetime.now(UTC), time.monotonic()
        text = self._use_tool(call.tool_name, call.args_as_json_str())
        step = Step(
            role="tool", text=text, name=call.tool_name, started_at=started_at, seconds=time.monotonic() - since
        )
        self.conversation.steps.append(step)
        return ToolReturnPart(call.tool_name, text, call.tool_call_id)

    def _use_tool(self, name: str, arguments: str) -> str:
        """What to tell the model. Its mistakes are answers, never exceptions."""
        try:
            if name == "shell":
                return self._shell(ShellArguments.model_validate_json(arguments).command)
            if name == "edit":
                return self._edit(EditArguments.model_validate_json(arguments))
        except ValidationError as error:
            problems = [" ".join([*map(str, problem["loc"]), problem["msg"]]) for problem in error.errors()]
            return f"Wrong arguments: {'; '.join(problems)}"
        except EditError as error:
            return f"Nothing was changed: {error}."
        return f"There is no tool {name!r}. Use shell or edit."

    def _shell(self, command: str) -> str:
        seconds = max(0.1, min(self.command_seconds, self.conversation.client.clock.seconds_left()))
        script = SHELL.format(command=shlex.quote(command), seconds=seconds)
        done = self.workspace.run(script, seconds + GRACE_SECONDS, keep=self.output_bytes)
        if done.stopped_by:
            ending = f"stopped at the limit on {done.stopped_by}"
        elif done.status in TIMEOUT_STATUSES and done.seconds >= seconds:
            ending = "stopped at the limit on time"
        else:
            ending = f"exit status {done.status}"
        return f"{done.output.rstrip()}\n[{ending}]".lstrip()

    def _edit(self, edit: EditArguments) -> str:
        session = self.workspace.session
        folder = f"{session.scratch}/edit"
        content = edit.new.encode()
        if edit.old:
            self._run_step(COPY_OUT.format(path=shlex.quote(edit.path), size=LARGEST_EDIT_MB * MB))
            file = session.read(folder, LARGEST_EDIT_MB + 1).get("file")
            if file is None:
                raise EditError("there is no such file")
            if len(file.data) >= LARGEST_EDIT_MB * MB:
                raise EditError(f"the file is over {LARGEST_EDIT_MB} MB")
            content = replace_once(file.data, edit.old, edit.new)
        session.write({"file": File(content)}, folder)
        self._run_step(COPY_BACK.format(path=shlex.quote(edit.path)))
        return f"Wrote {edit.path}."

    def _run_step(self, script: str) -> None:
        done = self.workspace.run(script, 30, keep=2000)
        if not done.ok:
            raise EditError(done.output.strip() or "the file cannot be used")
