"""Drives the command line as a user does."""

import json
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Outcome:
    status: int
    output: str
    out: Path

    def rows(self, name):
        return [json.loads(line) for line in self._read(f"{name}.jsonl").splitlines()]

    def document(self, name):
        return json.loads(self._read(f"{name}.json"))

    def _read(self, name):
        assert (self.out / name).exists(), f"no {name}; status {self.status}:\n{self.output[-3000:]}"
        return (self.out / name).read_bytes()


@dataclass
class Product:
    """`defaults` come first, so a call can override them. Tracking is off unless a call asks for it."""

    folder: Path
    home: Path
    defaults: tuple[str, ...] = ("sandbox=bwrap",)

    def command(self, *words, out):
        return [
            sys.executable,
            "-m",
            "runner",
            "tracking=none",
            f"home={self.home}",
            *self.defaults,
            f"out={out}",
            *words,
        ]

    def __call__(self, *words, out=None, cwd=None):
        out = out or Path(tempfile.mkdtemp(dir=self.folder)) / "out"
        done = subprocess.run(
            self.command(*words, out=out),
            cwd=cwd or self.folder,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=900,
        )
        assert "Traceback" not in done.stdout or "For example" in done.stdout, done.stdout
        return Outcome(done.returncode, done.stdout, out)

    def mine(self, repo, *words):
        """Tasks and dropped candidates, each by commit."""
        outcome = self("mine", f"repo={repo}", *words)
        return tuple({row["commit"]: row for row in outcome.rows(name)} for name in ("tasks", "dropped"))

    def grade(self, repo, task_id, patches, *words):
        """Grade named patches as repeats of one task; gives the trials by those names."""
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        (folder / task_id).mkdir()
        for repeat, patch in enumerate(patches.values(), 1):
            (folder / task_id / f"{repeat}.diff").write_bytes(patch)
        outcome = self(f"repo={repo}", f"only={task_id}", "model=patches", f"model.path={folder}", *words)
        return dict(zip(patches, outcome.rows("trials"), strict=True))
