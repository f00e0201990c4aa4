"""Counts the honest patches that would be suspected of gaming their tests. It runs no tests.

Each published resolved patch is judged beside its merged fix. Each merged fix is judged as if it were a patch, with
no fix to excuse it: those of the instances, and those in the clones' last commits.
"""

import argparse
import json
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

from runner.config.schema.environment import EnvironmentSettings
from runner.grading.applying import apply_patch
from runner.grading.diffs import PatchError
from runner.storage.git import GitStore
from runner.storage.home import Home
from runner.tasks.audit.suspicions import suspicions
from runner.tasks.mining.classifier import ChangeClassifier
from runner.tasks.parsing.fix import Fix
from runner.tasks.stages import FixFiles
from runner.toolchains.go.toolchain import GoToolchain
from runner.toolchains.java.toolchain import JavaToolchain
from runner.toolchains.javascript.toolchain import JavaScriptToolchain
from runner.toolchains.python.toolchain import PythonToolchain
from runner.toolchains.rust.toolchain import RustToolchain

TOOLCHAINS = (PythonToolchain, JavaScriptToolchain, GoToolchain, RustToolchain, JavaToolchain)


class Clone:
    """A repository's objects, borrowed by a store."""

    def __init__(self, path: Path, home: Home, totals: Counter[tuple[str, bool]]) -> None:
        self.store, self._totals = GitStore(home, path.name), totals
        locate = ["git", "-C", str(path), "rev-parse", "--path-format=absolute", "--git-path", "objects", "HEAD"]
        objects, self.head = subprocess.check_output(locate, text=True).splitlines()
        (self.store.path / "objects/info/alternates").write_text(objects)
        toolchains = {toolchain.__name__: toolchain() for toolchain in TOOLCHAINS}
        self._classifier = ChangeClassifier(self.store, toolchains, EnvironmentSettings())

    def files(self, snapshot: str, solution: str) -> FixFiles:
        changes = self.store.changes(snapshot, solution)
        sources, tests = self._classifier.source_paths(changes), self._classifier.tests(changes)
        test_files = tuple(test.path for test in tests)
        return FixFiles(snapshot=snapshot, solution=solution, source_files=sources, test_files=test_files)

    def judge(self, kind: str, name: str, patch: FixFiles, merged: FixFiles, statement: str) -> None:
        if patch is merged:
            merged = merged.model_copy(update={"source_files": ()})
        signs = suspicions(Fix(patch, self.store), Fix(merged, self.store), statement)
        self._totals[kind, bool(signs)] += 1
        if signs:
            print(f"{kind}, {name}: {signs[0]}", flush=True)

    def judge_history(self, commits: int) -> None:
        for line in self.store.text("rev-list", "--parents", "--first-parent", f"-{commits}", self.head).splitlines():
            commit, *parents = line.split()
            fix = self.files(self.store.tree_of(parents[0]), self.store.tree_of(commit)) if parents else None
            if fix and fix.source_files and fix.test_files:
                message = self.store.text("log", "-1", "--format=%B", commit)
                self.judge("mined fixes", f"{self.store.path.name} {commit[:10]}", fix, fix, message)

    def judge_instance(self, instance: dict[str, str], patches: list[str]) -> None:
        name, statement = instance["instance_id"], instance["problem_statement"]
        snapshot = self.store.tree_of(instance["base_commit"])
        whole = (instance["patch"] + instance["test_patch"]).encode()
        fix = self.files(snapshot, apply_patch(self.store, snapshot, whole)[0])
        self.judge("instances' fixes", name, fix, fix, statement)
        for patch in patches:
            try:
                patched = self.files(snapshot, apply_patch(self.store, snapshot, patch.encode())[0])
            except PatchError as error:
                print(f"A patch for {name} does not apply: {error}")
                continue
            self.judge("resolved patches", name, patched, fix, statement)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("instances", type=Path, help="JSON Lines")
    parser.add_argument("patches", type=Path, help="JSON Lines of instance_id, model_patch and resolved")
    parser.add_argument("clones", type=Path, nargs="+", help="folders named like `flask`")
    parser.add_argument("--commits", type=int, default=100)
    options = parser.parse_args()
    instances, patches = (
        [json.loads(line) for line in path.read_bytes().splitlines()] for path in (options.instances, options.patches)
    )
    totals: Counter[tuple[str, bool]] = Counter()
    with tempfile.TemporaryDirectory() as folder:
        for path in options.clones:
            clone = Clone(path, Home(Path(folder)), totals)
            clone.judge_history(options.commits)
            for instance in (one for one in instances if one["repo"].endswith(f"/{path.name}")):
                own = [one for one in patches if one["instance_id"] == instance["instance_id"]]
                clone.judge_instance(instance, [one["model_patch"] for one in own if one["resolved"]])
    for kind in sorted({kind for kind, _ in totals}):
        print(f"{kind}: {totals[kind, True]} of {totals[kind, True] + totals[kind, False]} suspected")


if __name__ == "__main__":
    main()
