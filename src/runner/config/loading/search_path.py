"""Where config files are looked for: the user's own folders first, then those that come with ownbench."""

from functools import cache
from pathlib import Path

GROUPS = ("tasks", "model", "harness", "sandbox", "pricing", "tracking", "executor")
EXPERIMENT = "experiment"


@cache
def bundled() -> Path:
    package = Path(__file__).resolve().parents[2]
    return package / "bundled" if (package / "bundled").is_dir() else package.parent.parent


def own_folders() -> list[Path]:
    """The working folder, and the top of the checkout that it is in."""
    here = Path.cwd()
    top = next((folder for folder in (here, *here.parents) if (folder / ".git").exists()), here)
    return [folder for folder in dict.fromkeys((here, top)) if folder != bundled()]


def options(group: str) -> dict[str, Path]:
    """A group's files by name. The user's come first, and win."""
    found: dict[str, Path] = {}
    for folder in (*own_folders(), bundled()):
        top = folder / ("experiments" if group == EXPERIMENT else f"conf/{group}")
        for file in sorted([*top.glob("*.yaml"), *top.glob("*/*.yaml")]):
            found.setdefault(file.relative_to(top).with_suffix("").as_posix(), file)
    return found
