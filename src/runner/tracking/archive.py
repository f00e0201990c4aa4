"""A run folder as one artifact, from which it can be rebuilt byte for byte."""

import zipfile
from pathlib import Path

from runner.storage.runs import RunFolder

ARCHIVE = "run.zip"
SHOWN_FILES = ("report.html", "report.md", "summary.json", "run.json")  # also artifacts of their own, for the UI
# Named one by one, because `out` may be a folder that holds other things too.
_FILES = (*SHOWN_FILES, "task_set.json", "tasks.jsonl", "dropped.jsonl", "journal.jsonl", "trials.jsonl")
_PATTERNS = ("fixes/*.diff", "diffs/*/*.diff", "transcripts/*/*.json")


def pack(folder: RunFolder, target: Path) -> None:
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False) as archive:
        for pattern in (*_FILES, *_PATTERNS):
            for path in folder.path.glob(pattern):
                archive.write(path, path.relative_to(folder.path))


def unpack(source: Path, folder: RunFolder) -> None:
    """Keeps a folder whose journal is ahead of the archive's: it holds reviews that are not yet logged."""
    with zipfile.ZipFile(source) as archive:
        if folder.exists() and folder.journal.path.exists():
            local = folder.journal.path.read_bytes()
            archived = archive.read("journal.jsonl")
            if local != archived and local.startswith(archived):
                return
        # run.json comes last, because it marks a folder as a run.
        archive.extractall(folder.path, sorted(archive.namelist(), key=lambda name: name == "run.json"))
