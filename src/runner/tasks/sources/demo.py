"""Makes the demo: a small repository with a history of fixes, and sample patches for them."""

import re
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime, timedelta
from importlib.resources import files
from pathlib import Path
from typing import Any

from runner.records import digest
from runner.storage.files import replace
from runner.storage.home import Home

START = datetime(2026, 3, 2, 9, tzinfo=UTC)
SAMPLES = ("sample-a", "sample-b")
PYPROJECT = '[dependency-groups]\ntest = ["pytest"]\n\n[tool.pytest.ini_options]\ntestpaths = ["tests"]\n'


def build_demo(home: Home) -> Path:
    """A folder with repository.git and patches/. Its commits are the same on every machine."""
    script = files(__package__).joinpath("demo.yaml").read_text("utf-8")
    folder = home.folder("demo", digest(script, 1)[:10])
    with home.lock("demo"):
        if not (folder / "ready").exists():
            import yaml

            _build(folder, yaml.safe_load(script))
            replace(folder / "ready", "")
    return folder


def _module(imports: str, bodies: Mapping[str, str]) -> str:
    functions = "\n\n\n".join(f"def {signature}:\n    return {body}" for signature, body in bodies.items())
    return f"{imports}\n\n\n{functions}\n".lstrip()


def _history(areas: Mapping[str, Any]) -> Iterator[tuple[str, dict[str, str], dict[str, Any]]]:
    """Each commit's message and files, and the fix that it makes, if any."""
    bodies = {area: {fix["def"]: fix["was"] for fix in about["fixes"]} for area, about in areas.items()}
    tree = {
        "pyproject.toml": PYPROJECT,
        "README.md": "# shop\n",
        ".gitignore": "__pycache__/\n",
        "shop/__init__.py": "",
    }
    for area, about in areas.items():
        tree |= {f"shop/{area}/__init__.py": "", f"shop/{area}/rules.py": _module(about["imports"], bodies[area])}
    tree["tests/test_package.py"] = "".join(
        f"def test_{area}_loads():\n    import shop.{area}.rules\n\n\n" for area in areas
    )
    yield "Start the shop's library", tree, {}
    turns = sorted(
        (place / len(about["fixes"]), area, place)
        for area, about in areas.items()
        for place in range(len(about["fixes"]))
    )
    for _, area, place in turns:
        fix, path = areas[area]["fixes"][place], f"shop/{area}/rules.py"
        name, before = fix["def"].partition("(")[0], _module(areas[area]["imports"], bodies[area])
        wrong = _module(areas[area]["imports"], bodies[area] | {fix["def"]: fix.get("wrong", "None")})
        bodies[area][fix["def"]] = fix["now"]
        right = _module(areas[area]["imports"], bodies[area])
        tests = tree.get(f"tests/test_{area}.py", f"from shop.{area} import rules\n")
        tree[f"tests/test_{area}.py"] = (
            f"{tests}\n\ndef test_{name}():\n    assert rules.{fix['call']} == {fix['gives']}\n"
        )
        message = f"{fix['title']}\n\nIn shop.{area}.rules, {fix['call']} should give {fix['gives']}, and it does not."
        changed = {path: right, f"tests/test_{area}.py": tree[f"tests/test_{area}.py"]}
        yield message, changed, {"path": path, "before": before, "P": right, "F": wrong, "marks": fix.get("marks", "")}


def _build(folder: Path, areas: Mapping[str, Any]) -> None:
    from difflib import unified_diff

    from runner.storage.git import GitStore

    store = GitStore(Home(folder), "demo")
    commits, stream = list(_history(areas)), b""
    for number, (message, changed, _) in enumerate(commits, 1):
        when = int((START + timedelta(days=3 * number)).timestamp())
        stream += b"commit refs/heads/main\nmark :%d\ncommitter demo <demo@example.invalid> %d +0000\n" % (number, when)
        stream += b"data %d\n%b\n" % (len(message.encode()), message.encode())
        for path, text in changed.items():
            stream += b"M 100644 inline %b\ndata %d\n%b\n" % (path.encode(), len(text.encode()), text.encode())
        stream += b"\nget-mark :%d\n" % number
    ids = store.text("fast-import", "--quiet", "--force", stdin=stream).split()
    store.git("symbolic-ref", "HEAD", "refs/heads/main")
    (folder / "repository.git").unlink(missing_ok=True)
    (folder / "repository.git").symlink_to(store.path.relative_to(folder))
    for commit, (_, _, fix) in zip(ids, commits, strict=True):
        for sample, marks in zip(SAMPLES, re.findall(r"\S+", fix.get("marks", "")), strict=False):
            for repeat, mark in enumerate(marks, 1):
                old, new = (fix[side].splitlines(True) for side in ("before", mark if mark in "PF" else "before"))
                patch = "".join(unified_diff(old, new, f"a/{fix['path']}", f"b/{fix['path']}"))
                replace(folder / "patches" / sample / commit[:12] / f"{repeat}.diff", patch)
