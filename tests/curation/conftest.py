import difflib
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from runner.config.schema.tasks import CurationSettings
from runner.grading.spec import GradingSpec
from runner.records import Change, EnvironmentSpec, Task, TaskSet
from runner.storage.git import File, GitStore
from runner.storage.home import Home
from runner.storage.trees import EMPTY_TREE
from runner.tasks.curation import CurationContext, Curator
from runner.tasks.sources.origins import Origin
from runner.tasks.stages import Candidate, FixFiles, GivenLabels, ValidatedCandidate, Validation
from runner.toolchains.file_roles import CHANGELOG

BEFORE = {
    "src/money.py": 'def show(cents):\n    return f"{cents // 100}.{cents % 100:02d}"\n',
    "tests/test_money.py": "from money import show\n",
}
AFTER = {
    "src/money.py": (
        'def show(cents):\n    sign_text = "-" if cents < 0 else ""\n'
        '    return f"{sign_text}{abs(cents) // 100}.{abs(cents) % 100:02d}"\n'
    ),
    "tests/test_money.py": 'from money import show\n\n\ndef test_refund():\n    assert show(-150) == "-1.50"\n',
}
MESSAGE = "Refunds are shown wrongly\n\nshow(-150) gives -2.50 where -1.50 is right."
MERGED = datetime(2025, 3, 20, tzinfo=UTC)


def validated(task):
    candidate = Candidate(task.id, task.source, task.snapshot, task.environment, task.solution, task.base_commit)
    if task.change:
        candidate = replace(candidate, change=task.change.model_copy(update={"commit": task.commit}))
    else:
        given = {name: getattr(task, name) for name in task.model_fields_set.intersection(GivenLabels._fields)}
        candidate = replace(candidate, statement=task.statement, labels=GivenLabels(**given))
    files = FixFiles.model_validate(task, from_attributes=True)
    return ValidatedCandidate(candidate, Validation(grading=GradingSpec.of(task), files=files))


class Shop:
    """A small project that makes tasks from real trees and commits, and curates them."""

    def __init__(self, folder):
        self.folder, self.home = folder, Home(folder / "home")
        self.store = GitStore(self.home, "tally")
        self.notices = []

    def tree(self, files, base=EMPTY_TREE):
        return self.store.edit(base, {path: text and File(text.encode()) for path, text in files.items()})

    def commit(self, tree, message, *parents):
        identity = ("-c", "user.name=fixture", "-c", "user.email=fixture@example.invalid")
        lineage = [word for parent in parents for word in ("-p", parent)]
        return self.store.text(*identity, "commit-tree", tree, *lineage, stdin=message.encode())

    def task(self, message=MESSAGE, before=BEFORE, after=AFTER, branch=(), merged=MERGED, started=None, **fields):
        snapshot = self.tree(before)
        solution = self.tree(after, snapshot)
        base = self.commit(snapshot, "Start")
        commit = self.commit(solution, message, base)
        tests = [path for path in after if "test" in path.lower()]
        sources = [path for path in after if path not in tests and not CHANGELOG.search(path)]
        lines = (difflib.ndiff(before.get(p, "").splitlines(), (after[p] or "").splitlines()) for p in sources)
        change = Change(
            commit=commit,
            base_commit=base,
            message=message,
            branch_messages=branch,
            started_at=started or merged,
            merged_at=merged,
        )
        made = {"id": f"t{commit[:6]}", "source": "git", "commit": commit, "base_commit": base, "change": change}
        made |= {"snapshot": snapshot, "solution": solution, "source_files": sources, "test_files": tests}
        made["fix_lines"] = sum(line[0] in "+-" for diff in lines for line in diff)
        return Task(environment=EnvironmentSpec(toolchain="python"), **made | fields)

    def task_set(self, *tasks):
        return TaskSet(repository="tally", store="tally", tasks=tasks)

    def curate(self, *tasks, context=(), **settings):
        given = {"head": None, "recent_changes": [], "fails": None} | dict(context)
        origin = Origin("tally", "tally", "", self.folder, given.pop("remote_url", None))
        surroundings = CurationContext(origin, self.store, self.home, notice=self.notices.append, **given)
        return Curator(CurationSettings(**settings), surroundings).curate([validated(task) for task in tasks], (), 0)

    def curated(self, *args, **options):
        return self.curate(self.task(*args, **options)).tasks[0]


@pytest.fixture
def shop(tmp_path):
    return Shop(tmp_path)
