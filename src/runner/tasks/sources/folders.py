"""Tasks written by hand: a folder each, with prompt.md, repo/ and verify.sh."""

import os
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from runner.config.schema.environment import EnvironmentSettings
from runner.config.schema.tasks import Kind, Size
from runner.environments.dating import undated
from runner.errors import SetupError
from runner.grading.scripts import INTENT, VERIFY
from runner.records import Task
from runner.settings import Settings, setting
from runner.storage.files import read_text
from runner.storage.git import GitStore, Tree
from runner.storage.trees import EMPTY_TREE
from runner.tasks.mining.scanning import COMMAND
from runner.tasks.sources.context import Check, Collected, SourceContext
from runner.tasks.validation.scripts import validate_folder
from runner.toolchains.base import Toolchain

PROMPT, SOLUTION, DESCRIPTION = "prompt.md", "solution.diff", "task.yaml"
NEVER_COPIED = {
    ".git",
    "__pycache__",
    ".venv",
    "node_modules",
    ".pytest_cache",
    ".mypy_cache",
    ".ruff_cache",
    ".DS_Store",
}


class Description(Settings):
    """The keys of task.yaml."""

    area: str | None = setting(None, "The part of the code that the task is about.")
    kind: Kind | None = setting(None, "With `test-writing`, the patch's tests are kept.")
    size: Size | None = setting(None, "Unset: from the size of solution.diff.")
    trap: str | None = setting(None, "The mistake that the task is built to catch.")
    environment: EnvironmentSettings = setting(EnvironmentSettings.model_construct(), "As the config's `environment`.")


def collect_folders(collector: SourceContext, path: Path) -> Collected:
    folders = _task_folders(path.resolve())
    wanted = [folder for folder in folders if collector.wants(folder.name)]
    trees = _import(collector.store, wanted)
    drafts, checks = {}, []
    for folder in wanted:
        drafts[folder.name] = draft = _draft(collector, folder, trees)
        solution = (folder / SOLUTION).read_bytes() if (folder / SOLUTION).exists() else None
        key = draft.model_dump(exclude={"statement", "area", "size", "trap"}), solution
        checks.append(Check(key, validate_folder, partial(tuple, (draft, solution))))
    proven, dropped = collector.validate(checks)
    found = {"solution", "source_files", "test_files", "fix_lines", "fail_to_pass"}
    tasks = [drafts[task.id].model_copy(update={name: getattr(task, name) for name in found}) for task in proven]
    return Collected(tasks, dropped, len(folders))


def _task_folders(path: Path) -> list[Path]:
    def is_meant_as_task(folder: Path) -> bool:
        return folder.is_dir() and any((folder / name).exists() for name in (PROMPT, VERIFY, "repo"))

    folders = [path] if (path / VERIFY).exists() else sorted(filter(is_meant_as_task, path.glob("[!.]*")))
    if not folders:
        raise SetupError(f"tasks.path: {path} holds no task folder. Each needs {PROMPT}, repo/ and {VERIFY}.")
    for folder in folders:
        for name in (PROMPT, "repo", VERIFY):
            if not (folder / name).exists():
                raise SetupError(f"The task {folder} has no {name}.")
    return folders


def _walk(folder: Path) -> Iterator[Path]:
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if name not in NEVER_COPIED]
        links = [name for name in folders if os.path.islink(os.path.join(parent, name))]
        yield from (Path(parent, name) for name in [*files, *links] if name not in NEVER_COPIED)


def _import(store: GitStore, folders: list[Path]) -> dict[str, str]:
    """The trees `<task>/repo` and `<task>/checks`, stored in one pass for all tasks."""
    files: dict[str, Path] = {}
    for folder in folders:
        files |= {
            f"{folder.name}/repo/{file.relative_to(folder / 'repo').as_posix()}": file
            for file in _walk(folder / "repo")
        }
        for entry in folder.iterdir():
            if entry.name not in {"repo", PROMPT, SOLUTION, DESCRIPTION, VERIFY, INTENT, *NEVER_COPIED}:
                others = _walk(entry) if entry.is_dir() else [entry]
                files |= {f"{folder.name}/checks/{file.relative_to(folder).as_posix()}": file for file in others}
    if rules := {name: file.read_bytes() for name, file in files.items() if file.name == ".gitignore"}:
        ignored = store.ignored(rules, files)
        files = {name: file for name, file in files.items() if name not in ignored}
    whole = store.edit(EMPTY_TREE, dict(zip(files, store.add_files(list(files.values())), strict=True)))
    listing = (os.fsdecode(line).split("\t", 1) for line in store.git("ls-tree", "-rdz", whole).split(b"\0")[:-1])
    return {name: description.split()[2] for description, name in listing}


def _describe(file: Path) -> Description:
    if not file.exists():
        return Description()
    try:
        # Every value is read as text, so that version 3.10 stays 3.10.
        given = yaml.load(read_text(file), yaml.BaseLoader) or {}
        present = (
            {key: value for key, value in given.items() if value not in ("", "null", "~")}
            if isinstance(given, dict)
            else given
        )
        return Description.model_validate(present)
    except yaml.YAMLError as error:
        raise SetupError(f"{file} is not valid YAML: {error}") from None
    except ValidationError as error:
        problem = error.errors()[0]
        cause = "is not a known key" if problem["type"] == "extra_forbidden" else problem["msg"]
        raise SetupError(f"{file}: {'.'.join(map(str, problem['loc']))}: {cause}.") from None


def _draft(collector: SourceContext, folder: Path, trees: Mapping[str, str]) -> Task:
    description = _describe(folder / DESCRIPTION)
    own = description.environment
    settings = collector.environment.model_copy(update={name: getattr(own, name) for name in own.model_fields_set})
    snapshot = trees.get(f"{folder.name}/repo", EMPTY_TREE)
    verify, statement = read_text(folder / VERIFY), read_text(folder / PROMPT).strip()
    if not statement:
        raise SetupError(f"{folder / PROMPT} is empty.")
    toolchain = settings.toolchain or _toolchain(
        collector.environments.toolchains, collector.store.tree(snapshot), verify
    )
    labels: dict[str, Any] = description.model_dump(exclude={"environment"}, exclude_none=True)
    return Task(
        id=folder.name,
        source="dir",
        snapshot=snapshot,
        environment=undated(toolchain, settings.root or "", settings),
        statement=statement,
        verify=verify,
        intent=read_text(folder / INTENT) if (folder / INTENT).exists() else None,
        checks=trees.get(f"{folder.name}/checks"),
        **labels,
    )


def _toolchain(toolchains: Mapping[str, Toolchain], tree: Tree, verify: str) -> str:
    """The one with a project at the top; else one that knows some file; else one that verify.sh names."""
    languages = {name: toolchain for name, toolchain in toolchains.items() if name != COMMAND}
    at_top = (name for name, toolchain in languages.items() if any(marker in tree for marker in toolchain.markers))
    anywhere = (name for name, toolchain in languages.items() if any(toolchain.root(tree, path) == "" for path in tree))
    named = (name for name in languages if name in verify.replace("pytest", "python"))
    return next(at_top, None) or next(anywhere, None) or next(named, COMMAND)
