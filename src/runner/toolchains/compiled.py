"""What the toolchains of compiled languages share."""

import re
from collections.abc import Iterable

from runner.toolchains.base import Project, Toolchain

# It is part of the activation, so that `environment.install` finds the compiler ready too. Only builds have a cache.
PREPARE = '[ -z "${OWNBENCH_CACHE:-}" ] || . "$OWNBENCH_SCRATCH/prepare.sh"\n'


def snapshot_manifests(toolchain: Toolchain, project: Project) -> dict[str, bytes]:
    """The snapshot's dependency files, under `snapshot/`, if the fix changes what they install.

    Tests are graded with the fix's dependencies, but an agent starts with the snapshot's: the layer holds both.
    """
    before, after = (
        {path: toolchain.dependency_key(tree, path) for path in toolchain.dependency_files(tree, project.root)}
        for tree in (project.snapshot, project.tree)
    )
    return {} if before == after else {f"snapshot/{path}": project.snapshot.read(path) or b"" for path in before}


def files_under(paths: Iterable[str], root: str, pattern: re.Pattern[str]) -> list[str]:
    return [path for path in paths if path.startswith(f"{root}/".lstrip("/")) and pattern.search(path)]


def changed_files(project: Project) -> list[str]:
    """Those that the fix added or edited."""
    return [change.path for change in project.tree.store.changes(project.snapshot.id, project.tree.id) if change.after]
