"""Candidates that someone wrote: a folder each, with prompt.md, repo/ and verify.sh."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

import yaml
from pydantic import ValidationError

from runner.config.schema.environment import EnvironmentSettings
from runner.config.schema.tasks import Kind, Size
from runner.environments.dating import undated
from runner.errors import SetupError
from runner.grading.spec import INTENT, VERIFY, TaskScripts
from runner.settings import Settings, setting
from runner.storage.files import read_text
from runner.storage.git import GitStore, Tree
from runner.storage.trees import EMPTY_TREE
from runner.tasks.mining.classifier import COMMAND
from runner.tasks.sources.context import SourceContext, SourceResult
from runner.tasks.stages import Candidate, GivenLabels
from runner.toolchains.base import Toolchain

PROMPT = "prompt.md"
SOLUTION = "solution.diff"
DESCRIPTION = "task.yaml"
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


class TaskDescription(Settings):
    """The keys of task.yaml."""

    area: str | None = setting(None, "The part of the code that the task is about.")
    kind: Kind | None = setting(None, "With `test-writing`, the patch's tests are kept.")
    size: Size | None = setting(None, "Unset: from the size of solution.diff.")
    trap: str | None = setting(None, "The mistake that the task is built to catch.")
    environment: EnvironmentSettings = setting(EnvironmentSettings.model_construct(), "As the config's `environment`.")


def collect_folders(context: SourceContext, path: Path) -> SourceResult:
    folders = _task_folders(path.resolve())
    wanted = [folder for folder in folders if context.wants(folder.name)]
    trees = _store_trees(context.store, wanted)
    return SourceResult([_candidate(context, folder, trees) for folder in wanted], (), len(folders))


def _task_folders(path: Path) -> list[Path]:
    required = (PROMPT, "repo", VERIFY)
    if (path / VERIFY).exists():
        folders = [path]
    else:
        folders = sorted(folder for folder in path.glob("[!.]*") if any((folder / name).exists() for name in required))
    if not folders:
        raise SetupError(f"tasks.path: {path} holds no task folder. Each needs {PROMPT}, repo/ and {VERIFY}.")
    for folder in folders:
        for name in required:
            if not (folder / name).exists():
                raise SetupError(f"The task {folder} has no {name}.")
    return folders


def _files_in(folder: Path) -> Iterator[Path]:
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if name not in NEVER_COPIED]
        links = [name for name in folders if os.path.islink(os.path.join(parent, name))]
        yield from (Path(parent, name) for name in [*files, *links] if name not in NEVER_COPIED)


def _store_trees(store: GitStore, folders: list[Path]) -> dict[str, str]:
    """The ids of the trees `<task>/repo` and `<task>/checks`, which are stored in one pass for all tasks."""
    files: dict[str, Path] = {}
    for folder in folders:
        for file in _files_in(folder / "repo"):
            files[f"{folder.name}/{file.relative_to(folder).as_posix()}"] = file
        for entry in folder.iterdir():
            if entry.name not in {"repo", PROMPT, SOLUTION, DESCRIPTION, VERIFY, INTENT, *NEVER_COPIED}:
                for file in _files_in(entry) if entry.is_dir() else [entry]:
                    files[f"{folder.name}/checks/{file.relative_to(folder).as_posix()}"] = file
    ignore_rules = {name: file.read_bytes() for name, file in files.items() if file.name == ".gitignore"}
    if ignore_rules:
        for name in store.ignored(ignore_rules, files):
            del files[name]
    entries = store.add_files(list(files.values()))
    whole = store.edit(EMPTY_TREE, dict(zip(files, entries, strict=True)))
    trees = {}
    for line in store.git("ls-tree", "-rdz", whole).split(b"\0")[:-1]:
        mode_type_and_id, name = os.fsdecode(line).split("\t", 1)
        trees[name] = mode_type_and_id.split()[2]
    return trees


def _read_description(file: Path) -> TaskDescription:
    if not file.exists():
        return TaskDescription()
    try:
        # Every value is read as text, so that version 3.10 stays 3.10.
        given = yaml.load(read_text(file), yaml.BaseLoader) or {}
        if isinstance(given, dict):
            given = {key: value for key, value in given.items() if value not in ("", "null", "~")}
        return TaskDescription.model_validate(given)
    except yaml.YAMLError as error:
        raise SetupError(f"{file} is not valid YAML: {error}") from None
    except ValidationError as error:
        problem = error.errors()[0]
        cause = "is not a known key" if problem["type"] == "extra_forbidden" else problem["msg"]
        raise SetupError(f"{file}: {'.'.join(map(str, problem['loc']))}: {cause}.") from None


def _candidate(context: SourceContext, folder: Path, trees: Mapping[str, str]) -> Candidate:
    description = _read_description(folder / DESCRIPTION)
    settings = context.environment.model_copy(update=description.environment.model_dump(exclude_unset=True))
    snapshot = trees.get(f"{folder.name}/repo", EMPTY_TREE)
    scripts = TaskScripts(
        verify=read_text(folder / VERIFY),
        intent=read_text(folder / INTENT) if (folder / INTENT).exists() else None,
        other_files=trees.get(f"{folder.name}/checks"),
        writes_tests=description.kind == "test-writing",
    )
    statement = read_text(folder / PROMPT).strip()
    if not statement:
        raise SetupError(f"{folder / PROMPT} is empty.")
    toolchain = settings.toolchain or _toolchain(context.toolchains, context.store.tree(snapshot), scripts.verify)
    return Candidate(
        id=folder.name,
        source="dir",
        snapshot=snapshot,
        environment=undated(toolchain, settings.root or "", settings),
        statement=statement,
        labels=GivenLabels(description.area, description.size, description.kind, description.trap),
        scripts=scripts,
        solution_patch=(folder / SOLUTION).read_bytes() if (folder / SOLUTION).exists() else None,
    )


def _toolchain(toolchains: Mapping[str, Toolchain], tree: Tree, verify: str) -> str:
    """The one with a project at the top; else one that knows some file; else one that verify.sh names."""
    languages = {name: toolchain for name, toolchain in toolchains.items() if name != COMMAND}
    for name, toolchain in languages.items():
        if any(marker in tree for marker in toolchain.markers):
            return name
    for name, toolchain in languages.items():
        if any(toolchain.root(tree, path) == "" for path in tree):
            return name
    words = re.findall(r"[a-z]+", verify.replace("pytest", "python").replace("cargo", "rust"))
    return next((name for name in languages if name in words), COMMAND)
