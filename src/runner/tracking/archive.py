"""A run folder as one artifact, from which it can be rebuilt byte for byte."""

import zipfile
from pathlib import Path

from runner.storage.runs import RunFolder

ARCHIVE = "run.zip"
READABLE = ("report.html", "report.md", "summary.json", "run.json")  # also stored on their own, for the UI to show
# Named one by one, because `out` may be a folder that holds other things too.
_FILES = (*READABLE, "task_set.json", "tasks.jsonl", "dropped.jsonl", "journal.jsonl", "trials.jsonl")
_PATTERNS = ("fixes/*.diff", "diffs/*/*.diff", "transcripts/*/*.json")


def pack(folder: RunFolder, target: Path) -> None:
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False) as archive:
        for pattern in (*_FILES, *_PATTERNS):
            for path in folder.path.glob(pattern):
                archive.write(path, path.relative_to(folder.path))


def unpack(source: Path, folder: RunFolder) -> None:
    """Keeps a folder whose journal is ahead of the archive's: it holds reviews that are not yet mirrored."""
    with zipfile.ZipFile(source) as archive:
        names = archive.namelist()
        if folder.exists() and folder.journal.path.exists():
            ours, theirs = folder.journal.path.read_bytes(), archive.read("journal.jsonl")
            if ours != theirs and ours.startswith(theirs):
                return
        archive.extractall(folder.path, sorted(names, key=lambda name: name == "run.json"))
