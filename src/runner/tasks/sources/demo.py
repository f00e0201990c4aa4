"""Makes the demo: a small repository with a history of fixes, and sample patches for them."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from difflib import unified_diff
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

from pydantic import Field

from runner.records import digest
from runner.settings import Settings
from runner.storage.files import replace
from runner.storage.git import GitStore
from runner.storage.home import Home

START = datetime(2026, 3, 2, 9, tzinfo=UTC)
SAMPLES = ("sample-a", "sample-b")
FIRST_FILES = {
    "pyproject.toml": '[dependency-groups]\ntest = ["pytest"]\n\n[tool.pytest.ini_options]\ntestpaths = ["tests"]\n',
    "README.md": "# shop\n",
    ".gitignore": "__pycache__/\n",
    "shop/__init__.py": "",
}


class DemoFix(Settings):
    """An entry of demo.yaml, which explains the fields."""

    title: str
    signature: str = Field(alias="def")
    was: str
    now: str
    wrong: str = "None"
    call: str
    gives: str
    marks: str = ""


class DemoArea(Settings):
    imports: str
    fixes: list[DemoFix]

    def module(self, fixes_made: int, next_is_wrong: bool = False) -> str:
        functions = []
        for number, fix in enumerate(self.fixes):
            body = fix.now if number < fixes_made else fix.was
            if next_is_wrong and number == fixes_made:
                body = fix.wrong
            functions.append(f"def {fix.signature}:\n    return {body}")
        return "\n\n\n".join([self.imports, *functions]).lstrip() + "\n"


class DemoCommit(NamedTuple):
    message: str
    files: Mapping[str, str]
    patches: Sequence[Sequence[str]] = ()  # of each sample set, one a repeat


def build_demo(home: Home) -> Path:
    """A folder with repository.git and patches/. Stored runs name its commits, so they must never change."""
    script = files(__package__).joinpath("demo.yaml").read_text("utf-8")
    folder = home.folder("demo", digest(script, 1)[:10])
    with home.lock("demo"):
        if not (folder / "ready").exists():
            import yaml

            areas = {name: DemoArea(**area) for name, area in yaml.safe_load(script).items()}
            _write(folder, list(_history(areas)))
            replace(folder / "ready", "")
    return folder


def _history(areas: Mapping[str, DemoArea]) -> Iterator[DemoCommit]:
    first = dict(FIRST_FILES)
    for name, area in areas.items():
        first |= {f"shop/{name}/__init__.py": "", f"shop/{name}/rules.py": area.module(0)}
        first[f"tests/test_{name}.py"] = _tests(name, area.fixes)
    tests = [f"def test_{name}_loads():\n    import shop.{name}.rules\n\n\n" for name in areas]
    yield DemoCommit("Start the shop's library", first | {"tests/test_package.py": "".join(tests)})
    # The areas take turns, so that any stretch of history has some of each.
    turns = [(n / len(area.fixes), name, n) for name, area in areas.items() for n in range(len(area.fixes))]
    for _, name, number in sorted(turns):
        yield _fix_commit(name, areas[name], number)


def _tests(name: str, fixes: Sequence[DemoFix]) -> str:
    text = f"from shop.{name} import rules\n"
    for fix in fixes:
        text += f"\n\ndef test_{fix.signature.partition('(')[0]}():\n    assert rules.{fix.call} == {fix.gives}\n"
    return text


def _fix_commit(name: str, area: DemoArea, number: int) -> DemoCommit:
    fix = area.fixes[number]
    path = f"shop/{name}/rules.py"
    before = area.module(number)
    after = {"P": area.module(number + 1), "F": area.module(number, next_is_wrong=True), "-": before}
    patches = {
        mark: "".join(unified_diff(before.splitlines(True), text.splitlines(True), f"a/{path}", f"b/{path}"))
        for mark, text in after.items()
    }
    return DemoCommit(
        message=f"{fix.title}\n\nIn shop.{name}.rules, {fix.call} should give {fix.gives}, and it does not.",
        files={path: after["P"], f"tests/test_{name}.py": _tests(name, area.fixes[: number + 1])},
        patches=[[patches[mark] for mark in marks] for marks in fix.marks.split()],
    )


def _write(folder: Path, commits: Sequence[DemoCommit]) -> None:
    stream = b""
    for number, commit in enumerate(commits, 1):
        when = int((START + timedelta(days=3 * number)).timestamp())
        stream += b"commit refs/heads/main\nmark :%d\ncommitter demo <demo@example.invalid> %d +0000\n" % (number, when)
        stream += b"data %d\n%b\n" % (len(commit.message.encode()), commit.message.encode())
        for path, text in commit.files.items():
            stream += b"M 100644 inline %b\ndata %d\n%b\n" % (path.encode(), len(text.encode()), text.encode())
        stream += b"\nget-mark :%d\n" % number
    store = GitStore(Home(folder), "demo")
    ids = store.text("fast-import", "--quiet", "--force", stdin=stream).split()
    store.git("symbolic-ref", "HEAD", "refs/heads/main")
    (folder / "repository.git").unlink(missing_ok=True)
    (folder / "repository.git").symlink_to(store.path.relative_to(folder))
    for commit_id, commit in zip(ids, commits, strict=True):
        for sample, patches in zip(SAMPLES, commit.patches, strict=False):
            for repeat, patch in enumerate(patches, 1):
                replace(folder / "patches" / sample / commit_id[:12] / f"{repeat}.diff", patch)
