"""Applies a patch to a tree: all of it or none, and never outside the repository."""

import os
import posixpath
import re

from runner.grading.diffs import PatchError, read_patch
from runner.storage.git import LINK, GitError, GitStore

# Git's own troubles, which say nothing about the patch.
HOST_TROUBLE = re.compile(
    r"No space left|Disk quota|Out of memory|unable to (write|create temporary)|Permission denied"
)


def apply_patch(store: GitStore, tree: str, text: bytes) -> tuple[str, bool]:
    """The patched tree, and whether the patch needed repair. Raises PatchError."""
    patch = read_patch(text, store.tree(tree))
    repaired = patch.repaired
    try:
        patched = store.apply(tree, patch.text, f"-p{patch.strip}")
    except GitError as refusal:
        if HOST_TROUBLE.search(str(refusal)):
            raise
        try:
            # Git ties a hunk without context after it to the end of the file; every line must still match.
            patched = store.apply(tree, patch.text, f"-p{patch.strip}", "--unidiff-zero")
            repaired = True
        except GitError:
            raise PatchError(str(refusal)) from None
    _refuse_escaping_links(store, tree, patched)
    return patched, repaired


def _refuse_escaping_links(store: GitStore, before: str, after: str) -> None:
    for change in store.changes(before, after):
        if change.after and change.after.mode == LINK:
            target = os.fsdecode(store.read(change.after.blob) or b"")
            if posixpath.normpath(posixpath.join(posixpath.dirname(change.path), target)).split("/")[0] in ("", ".."):
                raise PatchError(f"{change.path} is a link that leaves the repository (to {target})")
