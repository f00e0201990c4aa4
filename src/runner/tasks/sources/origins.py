"""Finds the repository or folder that the user means."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from runner.errors import SetupError
from runner.records import digest
from runner.storage.home import Home

DEMO = "demo"


@dataclass(frozen=True)
class Origin:
    """Where tasks come from."""

    name: str
    store: str
    location: str
    folder: Path  # where the user's own files on these tasks are looked for
    remote_url: str | None = None
    private: tuple[str, ...] = ()  # host folders that hold the answers
    notice: str = ""


def store_name(name: str, location: str) -> str:
    return f"{re.sub(r'[^A-Za-z0-9_-]', '_', name)[:40]}-{digest(location)[:10]}"


def enclosing_checkout() -> Path | None:
    return next((folder for folder in (Path.cwd(), *Path.cwd().parents) if (folder / ".git").exists()), None)


def repository_origin(repo: str | None, home: Home) -> Origin:
    from runner.tasks.mining.repository import Repository, public

    checkout = enclosing_checkout()
    is_ownbench = checkout and (checkout / "src/runner/tasks/sources/origins.py").exists()
    if repo == DEMO or (repo is None and (is_ownbench or not checkout)):
        from runner.tasks.sources.demo import build_demo

        folder = build_demo(home)
        origin = Origin(DEMO, store_name(DEMO, folder.name), str(folder / "repository.git"), folder)
        where = "in ownbench's own checkout" if is_ownbench else "not in a git repository"
        return (
            origin
            if repo
            else replace(origin, notice=f"You are {where}, so this is the demo. Give yours with repo=PATH.")
        )
    found = Repository.find(repo or str(checkout))
    folder = Path(found.location) if found.git_folder else Path.cwd()
    private = (found.location, str(found.git_folder)) if found.git_folder else ()
    location = str(folder / found.subfolder) if found.subfolder else found.location
    return Origin(found.name, store_name(found.name, public(found.location)), location, folder, found.origin, private)


def folder_origin(path: Path) -> Origin:
    folder = path.resolve()
    if not folder.is_dir():
        raise SetupError(f"tasks.path: there is no folder {path}.")
    name = f"{folder.parent.name}-{folder.name}" if folder.name == "tasks" else folder.name
    return Origin(name, store_name(name, str(folder)), str(folder), folder, private=(str(folder),))


def instances_origin(path: Path, repo: str | None, home: Home) -> Origin:
    """Without `repo` it has no location, as each instance names its own."""
    file = path.resolve()
    if not file.is_file():
        raise SetupError(f"tasks.path: there is no file {path}.")
    clone = repository_origin(repo, home) if repo else None
    location, private = (clone.location, clone.private) if clone else ("", ())
    return Origin(file.stem, store_name(file.stem, str(file)), location, file.parent, private=(str(file), *private))
