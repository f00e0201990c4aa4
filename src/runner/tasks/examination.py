"""Everything about one task that takes reading its trees, worked out once and cached by content."""

import hashlib
from functools import cache
from pathlib import Path

from runner.records import Change, Kind, Record, Task, digest
from runner.storage.git import Store
from runner.storage.home import Home
from runner.tasks import labels, statements
from runner.tasks.audit.fix import Fix
from runner.tasks.audit.flags import raise_flags
from runner.tasks.audit.leaks import Leaks
from runner.tasks.audit.names import needed_names, state
from runner.tasks.audit.recipes import Recipes
from runner.tasks.changelogs import Changelog, added_changelog
from runner.tasks.statements import Draft
from runner.tasks.trackers import lookup, references
from runner.tasks.trackers.story import Story

RULE_FILES = (
    "audit/*.py",
    "trackers/lookup.py",
    "trackers/references.py",
    "changelogs.py",
    "examination.py",
    "labels.py",
    "statements.py",
)


class Findings(Record):
    statement: str
    source: str
    flags: dict[str, str]  # each with what raised it
    kind: Kind
    references: tuple[str, ...]
    lines: dict[str, int]  # changed, in each source file
    bytes_to_read: int


class Examiner:
    def __init__(self, store: Store, home: Home) -> None:
        self.store, self._cache = store, home.cache("audit")

    def changelog(self, task: Task) -> Changelog:
        key = digest(_rules(), task.snapshot, task.solution, task.test_files)
        if not (changelog := self._cache.get(key, Changelog)):
            self._cache.put(key, changelog := added_changelog(Fix(task, self.store)))
        return changelog

    def findings(self, task: Task, story: Story, replacement: Draft | None = None) -> Findings:
        files = (task.source_files, task.test_files, task.fix_lines)
        key = digest(_rules(), task.snapshot, task.solution, files, task.change, task.statement, story, replacement)
        if not (findings := self._cache.get(key, Findings)):
            self._cache.put(key, findings := _examine(Fix(task, self.store), story, replacement))
        return findings


@cache
def _rules() -> str:
    """Findings go stale when the rules that made them change."""
    files = sorted(path for pattern in RULE_FILES for path in Path(__file__).parent.glob(pattern))
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()


def _examine(fix: Fix, story: Story, replacement: Draft | None) -> Findings:
    task, change = fix.task, fix.task.change
    needed = needed_names(fix)
    leaks = Leaks(fix, needed)
    requests = [story.pull_request.key] if story.pull_request else []
    cited = [issue.key for issue in story.issues]
    own = Draft(task.statement, task.statement_source or {"dir": "folder"}.get(task.source, task.source))
    if change:
        changelog = added_changelog(fix)
        own = statements.draft(_about_the_source(change, fix), changelog, story)
        requests += references.pull_requests(change.message)
        cited += [key for keys in lookup.candidates(change, changelog, story.pull_request) for key in keys]
    chosen = replacement or own
    if change or replacement:
        text = leaks.cut(statements.bounded(chosen.text), requests).strip()
        if chosen.source not in ("issue", "override"):  # a reporter's guess at the cure is part of the real task
            text = Recipes(fix).cut(text)
        statement = state(text, needed)
    else:
        text = statement = task.statement

    # Whoever writes a task folder chose its words and its size, and its tests are in plain view.
    raised = {} if task.source == "dir" else raise_flags(text, statement, own.topics, fix, needed)
    if leaks.found_in(text):
        raised["contains_fix"] = "The statement quotes the fix."
    titles = [statements.title_of(text)]
    if change:
        titles.insert(0, statements.title_of(statements.draft(change, Changelog(), Story()).text))
    tags = [label for one in (*story.issues, story.pull_request) if one for label in one.labels]
    changed = fix.store.changed_lines(task.snapshot, task.solution) if task.solution else {}
    return Findings(
        statement=statement,
        source=chosen.source,
        flags=raised,
        kind=labels.kind_of(task, titles, tags, adds_names=any(not name.private for name in needed)),
        references=tuple(dict.fromkeys((*task.references, *cited, *requests))),
        lines={path: changed.get(path, 0) for path in task.source_files},
        bytes_to_read=sum(len(fix.content(one.before)) for one in fix.changes if one.path in task.source_files),
    )


def _about_the_source(change: Change, fix: Fix) -> Change:
    """Without the messages of a branch's commits that touched only tests, docs or the changelog."""
    if len(change.branch_messages) < 2:
        return change
    log = ("log", "--no-merges", "-z", "--format=%s", f"{change.base_commit}..{change.commit}")
    subjects = fix.store.git(*log, "--", *fix.task.source_files, allow=128).decode(errors="replace").split("\0")
    kept = [text for text in change.branch_messages if " ".join(text.partition("\n\n")[0].split()) in subjects]
    return change.model_copy(update={"branch_messages": tuple(kept)}) if kept else change
