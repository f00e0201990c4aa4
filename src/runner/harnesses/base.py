"""What a harness is given and what it gives back."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from runner.config.schema.limits import Limits
from runner.config.schema.model import ModelSettings
from runner.providers.checkpoint import Checkpoint
from runner.records import Step

if TYPE_CHECKING:
    from runner.environments.workspace import WorkspaceFactory
    from runner.providers.accounting.ledger import Account
    from runner.storage.git import Tree


@dataclass(frozen=True)
class Assignment:
    """One trial's work. It holds neither the fix nor the held-out tests."""

    statement: str
    snapshot: "Tree"
    workspaces: "WorkspaceFactory"
    model: ModelSettings
    account: "Account"
    checkpoint: Checkpoint
    limits: Limits


@dataclass(frozen=True)
class Submission:
    """What a harness leaves for grading."""

    patch: bytes = b""  # against the snapshot; fences and prose around a diff are fine
    transcript: tuple[Step, ...] = ()
    rejection: str | None = None  # why the reply's edits could not be turned into a patch
    stopped_by: str | None = None  # the key under `limits` that ended it, or `context_window`
    harness_version: str = ""
    prompt_digest: str = ""


class Harness(Protocol):
    """A way for a model to attempt a task."""

    @property
    def name(self) -> str: ...

    def speaks_to(self, model: ModelSettings) -> bool:
        """Whether it can use this model's API."""

    def attempt(self, assignment: Assignment) -> Submission:
        """Raises SetupError if no trial can work, and InfrastructureError if this one must go unscored."""
