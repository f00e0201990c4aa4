"""Runs a harness on a few files, in a real sandbox where it needs one."""

from pathlib import Path

import yaml
from support.provider import MemoryCheckpoint, RecordingLedger

from runner.environments.environment import TaskEnvironment
from runner.environments.workspace import WorkspaceFactory
from runner.harnesses.base import Assignment
from runner.harnesses.command import Command
from runner.records import EnvironmentSpec
from runner.sandbox.layers import LayerCache
from runner.storage.git import File, GitStore
from runner.storage.trees import EMPTY_TREE
from runner.toolchains.base import Project
from runner.toolchains.command import CommandToolchain

CONF = Path(__file__).parents[2] / "conf"
FILES = {"answer.txt": b"old\n"}
STATEMENT = "Make answer.txt say right, not ${old} or {{ old }}."


def preset(name, **changes):
    keys = yaml.safe_load((CONF / f"harness/{name}.yaml").read_text())
    assert keys.pop("_target_") == "runner.harnesses.command.Command"
    return Command(**keys | changes)


def tree_of(home, files):
    store = GitStore(home, "harnesses")
    return store.tree(store.edit(EMPTY_TREE, {path: File(data) for path, data in files.items()}))


def after(snapshot, patch):
    """The files that a patch leaves."""
    tree = snapshot.store.tree(snapshot.store.apply(snapshot.id, patch)) if patch else snapshot
    return {path: tree.read(path) for path in tree}


class Trial:
    def __init__(self, home, sandbox, model, files=FILES, statement=STATEMENT, spent=(), **limits):
        self.ledger = RecordingLedger(spent, **limits)
        self.checkpoint = MemoryCheckpoint()
        self.snapshot = tree_of(home, files)
        self.model = model
        self.statement = statement
        self.workspaces = None
        if sandbox:
            project = Project(self.snapshot, self.snapshot, EnvironmentSpec(toolchain="command"), sandbox.on_host)
            self.workspaces = WorkspaceFactory(
                TaskEnvironment(LayerCache(sandbox, home, self.ledger.limits), CommandToolchain(), project)
            )

    def run(self, harness):
        account, limits = self.ledger.account(self.model), self.ledger.limits
        given = Assignment(self.statement, self.snapshot, self.workspaces, self.model, account, self.checkpoint, limits)
        self.submission = harness.attempt(given)
        return self.submission

    @property
    def files(self):
        return after(self.snapshot, self.submission.patch)
