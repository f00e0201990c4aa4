"""What a harness is given and what it gives back."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

from runner.records import Step
from runner.settings import Limits

if TYPE_CHECKING:
    from runner.providers.ledger import Account
    from runner.providers.settings import ModelSettings
    from runner.storage.git import Tree
    from runner.toolchains.workspace import Workspaces


class Notebook(Protocol):
    """Notes on one trial that outlive a killed run, so that a resumed attempt need not pay again."""

    def read(self) -> list[dict[str, Any]]: ...

    def append(self, note: dict[str, Any]) -> None: ...


@dataclass(frozen=True)
class Assignment:
    """One trial's work. It holds neither the fix nor the held-out tests."""

    statement: str
    snapshot: "Tree"
    workspaces: "Workspaces"
    model: "ModelSettings"
    account: "Account"
    notebook: Notebook
    limits: Limits


@dataclass(frozen=True)
class Submission:
    patch: bytes = b""  # against the snapshot; fences and prose around a diff are fine
    transcript: tuple[Step, ...] = ()
    rejection: str | None = None  # why the reply's edits could not be turned into a patch
    stopped_by: str | None = None  # the key under `limits` that ended it
    harness_version: str = ""
    prompt_digest: str = ""


class Harness(Protocol):
    @property
    def name(self) -> str: ...

    def speaks_to(self, model: "ModelSettings") -> bool:
        """Whether it can use this model's API."""

    def attempt(self, assignment: Assignment) -> Submission:
        """Raises SetupError if no trial can work, and InfrastructureError if this one must go unscored."""
