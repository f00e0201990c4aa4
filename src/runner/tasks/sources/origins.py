"""Finds the repository, folder or file that the user means."""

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

    name: str  # for people
    store: str  # name of the git store that will hold the tasks' trees
    location: str  # a path or a URL
    folder: Path  # where the user's own files on these tasks are looked for
    remote_url: str | None = None
    private: tuple[str, ...] = ()  # host folders that hold the answers
    notice: str = ""  # to tell the user, if this is not what they may expect


def store_name(name: str, location: str) -> str:
    return f"{re.sub(r'[^A-Za-z0-9_-]', '_', name)[:40]}-{digest(location)[:10]}"


def repository_origin(repo: str | None, home: Home) -> Origin:
    if repo == DEMO:
        return _demo_origin(home)
    if repo:
        return _git_origin(repo)
    checkout = next((folder for folder in (Path.cwd(), *Path.cwd().parents) if (folder / ".git").exists()), None)
    if not checkout:
        where = "not in a git repository"
    elif (checkout / "src/runner/tasks/sources/origins.py").exists():
        where = "in ownbench's own checkout"
    else:
        return _git_origin(str(checkout))
    return replace(_demo_origin(home), notice=f"You are {where}, so this is the demo. Give yours with repo=PATH.")


def _demo_origin(home: Home) -> Origin:
    from runner.tasks.sources.demo import build_demo

    folder = build_demo(home)
    return Origin(DEMO, store_name(DEMO, folder.name), str(folder / "repository.git"), folder)


def _git_origin(location: str) -> Origin:
    from runner.tasks.mining.repository import Repository, public_url

    found = Repository.find(location)
    store = store_name(found.name, public_url(found.location))
    if not found.git_folder:
        return Origin(found.name, store, found.location, Path.cwd(), found.remote_url)
    top = Path(found.location)
    private = (found.location, str(found.git_folder))
    return Origin(found.name, store, str(top / found.subfolder), top, found.remote_url, private)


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
    origin = Origin(file.stem, store_name(file.stem, str(file)), "", file.parent, private=(str(file),))
    if not repo:
        return origin
    clone = repository_origin(repo, home)
    return replace(origin, location=clone.location, private=(*origin.private, *clone.private))
