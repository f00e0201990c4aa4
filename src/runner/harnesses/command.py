"""Runs an agent program in the sandbox, with the gateway as its only way out. Presets are YAML files for it."""

import re
import shlex
import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

from pydantic import PrivateAttr

from runner.config.schema.model import Api, ModelSettings
from runner.errors import InfrastructureError, SetupError
from runner.harnesses.base import Assignment, Submission
from runner.harnesses.prompting import PromptSettings
from runner.providers.endpoints import endpoint_of
from runner.records import Step, digest
from runner.settings import setting
from runner.storage.files import read_text
from runner.storage.git import EXECUTABLE, File

if TYPE_CHECKING:
    from runner.environments.workspace import Workspace
    from runner.providers.gateway.gateway import Gateway
    from runner.sandbox.layers import Layer
    from runner.sandbox.session import CommandResult

# Why the sandbox stopped a command, and the key under `limits` behind that.
SANDBOX_LIMITS = {"output": "output_mb", "memory": "memory_mb", "processes": "processes", "cancel": "trial_seconds"}
CANNOT_START_STATUSES = (126, 127)
LOG_BYTES = 64_000
TERMINAL_CODE = re.compile(r"\x1b\[[\d;?]*[a-zA-Z]|[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class Command(PromptSettings):
    """The user's own script, or a program that a preset installs and runs."""

    script: Path | None = setting(None, "An executable, copied into the sandbox and run in the repository.")
    run: str | None = setting(None, "Shell code that runs the program, in place of `script`.")
    args: tuple[str, ...] = setting((), "More arguments for the program.")
    variables: dict[str, str] = setting({}, "More environment variables for the program. Not for secrets.")
    program: str = setting("command", "The name shown in results.", pattern=r"^\w[\w.-]*$")
    apis: tuple[Api, ...] = setting(get_args(Api), "The APIs that the program speaks.")
    litter: tuple[str, ...] = setting((), "The program's own files, kept out of the patch, in .gitignore syntax.")
    install: str | None = setting(None, "Shell code that installs `$VERSION` into `$OWNBENCH_ENV`, once, with network.")
    version: str = setting("latest", "The version to install. `latest` is looked up once a day.", pattern=r"^[\w.+-]+$")
    python: str | None = setting(None, "The Python versions that it runs on; gives `install` the `pip_install` helper.")
    node: int | None = setting(None, "The oldest Node that it runs on, 0 if only npm is needed; gives `npm_install`.")
    allow_project_copy: bool = setting(False, "Run even if the program brings a release of the project under test.")

    default_templates = {"prompt": "command.md"}
    _script: bytes = PrivateAttr(b"")

    def model_post_init(self, context: Any) -> None:
        super().model_post_init(context)
        if self.script:
            self._script = _read_script(self.script.expanduser())
        elif not self.run:
            raise SetupError("harness=command needs harness.script=PATH: an executable to run in the repository.")

    @property
    def name(self) -> str:
        return self.program

    def speaks_to(self, model: ModelSettings) -> bool:
        return not model.needs_provider or self._api(model) is not None

    def attempt(self, assignment: Assignment) -> Submission:
        from runner.providers.gateway.gateway import Gateway
        from runner.providers.metering import MeteredClient

        if not self.speaks_to(assignment.model):
            raise SetupError(f"{self.name} speaks {', '.join(self.apis)}, which {assignment.model.id} does not.")
        layer = self._install(assignment)
        with assignment.workspaces.open([layer] if layer else [], self.overlay) as workspace:
            client = MeteredClient(assignment.model, assignment.account, assignment.limits)
            gateway = Gateway(client, assignment.checkpoint)
            done = self._run(assignment, workspace, gateway, layer)
            patch = workspace.diff(self.litter)
        refusals = [f"gateway: {message}" for message in dict.fromkeys(gateway.refusals)]
        log = "\n".join([done.output.rstrip(), *refusals])
        stopped_by = gateway.stopped_by or SANDBOX_LIMITS.get(done.stopped_by or "")
        crashed = done.status != 0 and not stopped_by
        # A script may choose to do nothing. A preset that never reached the model says nothing about it.
        if not patch and not client.answered and (crashed or refusals or not self.script):
            tail = TERMINAL_CODE.sub("", log[-1500:]).strip()
            error = SetupError if done.status in CANNOT_START_STATUSES else InfrastructureError
            raise error(f"{self.name} ended with status {done.status} before it called the model:\n{tail}")
        return Submission(
            patch=patch,
            transcript=(*gateway.transcript.steps, Step(role="log", text=log, name=f"exit status {done.status}")),
            stopped_by=stopped_by,
            harness_version=self._version(layer),
            prompt_digest=self.prompt_digest(),
        )

    def _api(self, model: ModelSettings) -> Api | None:
        return next((api for api in endpoint_of(model).apis if api in self.apis), None)

    def _install(self, assignment: Assignment) -> "Layer | None":
        from runner.harnesses.installing import install, project_copy

        if not self.install:
            return None
        layer = install(assignment.workspaces, self.program, self.version, self.install, self.python, self.node)
        package = project_copy(layer.lock, assignment.snapshot)
        if package and not self.allow_project_copy:
            raise SetupError(
                f"{self.program} itself needs {package}, a release of the project under test in which the agent could "
                "read the fixes. Use another harness, or accept that with harness.allow_project_copy=true."
            )
        return layer

    def _version(self, layer: "Layer | None") -> str:
        installed_version = layer.lock.splitlines()[:1] if layer else []
        settings = digest(self._script, self.run, self.args, self.variables)[:8]
        return " ".join([self.name, *installed_version, f"({settings})"])

    def _run(
        self, assignment: Assignment, workspace: "Workspace", gateway: "Gateway", layer: "Layer | None"
    ) -> "CommandResult":
        from runner.providers.gateway.server import serve
        from runner.sandbox.relay import Relay

        session = workspace.session
        folder = f"{session.scratch}/agent"
        prompt = self.render("prompt", assignment.statement)
        session.write({"prompt.md": File(f"{prompt}\n".encode()), "script": File(self._script, EXECUTABLE)}, folder)
        command = f'{shlex.quote(folder)}/script "$@"' if self.script else self.run
        script = f'cd "$OWNBENCH_WORK"; set -- {shlex.join(self.args)}\n{command}'
        try:
            with Relay(session, partial(serve, gateway)) as relay:
                variables = gateway.variables(relay.port) | {
                    "RUNNER_PROMPT_FILE": f"{folder}/prompt.md",
                    "RUNNER_MODEL": assignment.model.name,
                    "RUNNER_API": str(self._api(assignment.model)),
                    "RUNNER_OUTPUT_TOKENS": str(assignment.limits.output_tokens),
                    "RUNNER_PROGRAM": layer.path if layer else "",
                }
                cancel = PolledEvent(lambda: relay.broken or gateway.is_over())
                done = workspace.run(script, float("inf"), variables | self.variables, cancel, LOG_BYTES)
        finally:
            gateway.finish()
        if relay.broken:
            raise InfrastructureError("The sandbox's relay to the gateway ended early.")
        return done


class PolledEvent(threading.Event):
    """An event that is set while a condition holds. It can be polled, but not waited for."""

    def __init__(self, condition: Callable[[], bool]) -> None:
        super().__init__()
        self._is_true = condition

    def is_set(self) -> bool:
        return self._is_true()


def _read_script(path: Path) -> bytes:
    """A compiled program as it is, and text without the line endings and byte-order mark of Windows."""
    try:
        content = path.read_bytes()
    except OSError as error:
        raise SetupError(f"harness.script: cannot read {path}: {error.strerror}.") from None
    return content if content.startswith(b"\x7fELF") else read_text(path).encode()
