"""Where config files are looked for: folders named on the command line, the user's own, then the bundled ones."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

from runner.errors import SetupError

PRIMARY_CONFIG = "runner"
GROUPS = ("tasks", "model", "harness", "sandbox", "pricing", "tracking", "executor")
EXPERIMENT = "experiment"
EXPERIMENT_FOLDERS = ("experiment", "experiments")

_config_dirs: list[Path] = []


def use_config_dirs(folders: Sequence[Path]) -> None:
    """Put the folders of `--config-dir` first. Like the working folder, they hold for the whole process."""
    for folder in folders:
        if not folder.is_dir():
            raise SetupError(f"The config folder {folder} does not exist.")
    _config_dirs[:] = [folder.absolute() for folder in folders]


@cache
def _bundled_root() -> Path:
    package = Path(__file__).resolve().parents[2]
    if (package / "bundled").is_dir():
        return package / "bundled"
    return package.parent.parent


def _user_roots() -> list[Path]:
    """The working folder, and the top of the checkout that it is in."""
    here = Path.cwd()
    top = next((folder for folder in (here, *here.parents) if (folder / ".git").exists()), here)
    return [folder for folder in dict.fromkeys((here, top)) if folder != _bundled_root()]


def module_folders() -> list[Path]:
    """Where the modules of the user's plug-ins may be."""
    return [*_config_dirs, *(folder for root in _user_roots() for folder in (root, root / "conf"))]


def candidates(name: str) -> list[Path]:
    """Every place where a group or a file, such as `model` or `model/noop.yaml`, may be. The first that exists wins."""
    roots = [*_user_roots(), _bundled_root()]
    group, _, rest = name.partition("/")
    if group in EXPERIMENT_FOLDERS:
        named = [folder / spelling / rest for folder in _config_dirs for spelling in EXPERIMENT_FOLDERS]
        return [*named, *(root / "experiments" / rest for root in roots)]
    return [*(folder / name for folder in _config_dirs), *(root / "conf" / name for root in roots)]


def find_file(name: str) -> Path | None:
    return next(filter(Path.is_file, candidates(name.removesuffix(".yaml") + ".yaml")), None)


def options(group: str) -> dict[str, Path]:
    """A group's files by name."""
    found: dict[str, Path] = {}
    for folder in candidates(group):
        for file in sorted([*folder.glob("*.yaml"), *folder.glob("*/*.yaml")]):
            found.setdefault(file.relative_to(folder).with_suffix("").as_posix(), file)
    return found
