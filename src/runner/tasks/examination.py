"""Everything about one task that takes reading its trees, worked out once and cached by content."""

import hashlib
from functools import cache
from pathlib import Path

from runner.config.schema.tasks import Kind
from runner.records import Change, Record, Task, digest
from runner.storage.git import GitStore
from runner.storage.home import Home
from runner.tasks.audit.descriptions import FixDescriptions
from runner.tasks.audit.flags import raise_flags
from runner.tasks.audit.leaks import Leaks
from runner.tasks.audit.names import needed_names, state
from runner.tasks.labels import rules
from runner.tasks.parsing.fix import Fix
from runner.tasks.stages import FixFiles
from runner.tasks.statements import drafting, lookup
from runner.tasks.statements.changelogs import Changelog, added_changelog
from runner.tasks.statements.drafting import Draft
from runner.tasks.trackers import references
from runner.tasks.trackers.base import Discussion

RULE_FILES = (
    "audit/*.py",
    "parsing/*.py",
    "statements/*.py",
    "trackers/references.py",
    "examination.py",
    "labels/rules.py",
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
    def __init__(self, store: GitStore, home: Home) -> None:
        self.store, self._cache = store, home.cache("audit")

    def changelog(self, task: Task) -> Changelog:
        key = digest(_rules(), task.snapshot, task.solution, task.test_files)
        if not (changelog := self._cache.get(key, Changelog)):
            self._cache.put(
                key, changelog := added_changelog(Fix(FixFiles.model_validate(task, from_attributes=True), self.store))
            )
        return changelog

    def findings(self, task: Task, discussion: Discussion, replacement: Draft | None = None) -> Findings:
        files = (task.source_files, task.test_files, task.fix_lines)
        key = digest(
            _rules(), task.snapshot, task.solution, files, task.change, task.statement, discussion, replacement
        )
        if not (findings := self._cache.get(key, Findings)):
            self._cache.put(
                key,
                findings := _examine(
                    task, Fix(FixFiles.model_validate(task, from_attributes=True), self.store), discussion, replacement
                ),
            )
        return findings


@cache
def _rules() -> str:
    """Findings go stale when the rules that made them change."""
    files = sorted(path for pattern in RULE_FILES for path in Path(__file__).parent.glob(pattern))
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()


def _examine(task: Task, fix: Fix, discussion: Discussion, replacement: Draft | None) -> Findings:
    change = task.change
    needed = needed_names(fix)
    leaks = Leaks(fix, needed)
    requests = [discussion.pull_request.key] if discussion.pull_request else []
    cited = [issue.key for issue in discussion.issues]
    own = Draft(task.statement, task.statement_source or {"dir": "folder"}.get(task.source, task.source))
    if change:
        changelog = added_changelog(fix)
        own = drafting.draft(_about_the_source(change, fix), changelog, discussion)
        requests += references.pull_requests(change.message)
        cited += [key for keys in lookup.candidates(change, changelog, discussion.pull_request) for key in keys]
    chosen = replacement or own
    if change or replacement:
        text = leaks.cut(drafting.bounded(chosen.text), requests).strip()
        if chosen.source not in ("issue", "override"):  # a reporter's guess at the cure is part of the real task
            text = FixDescriptions(fix).cut(text)
        statement = state(text, needed)
    else:
        text = statement = task.statement

    # Whoever writes a task folder chose its words and its size, and its tests are in plain view.
    raised = {} if task.source == "dir" else raise_flags(text, statement, own.topics, fix, needed)
    if leaks.found_in(text):
        raised["contains_fix"] = "The statement quotes the fix."
    titles = [drafting.title_of(text)]
    if change:
        titles.insert(0, drafting.title_of(drafting.draft(change, Changelog(), Discussion()).text))
    tags = [label for one in (*discussion.issues, discussion.pull_request) if one for label in one.labels]
    changed = fix.store.changed_lines(task.snapshot, task.solution) if task.solution else {}
    return Findings(
        statement=statement,
        source=chosen.source,
        flags=raised,
        kind=rules.kind_of(task, titles, tags, adds_names=any(not name.private for name in needed)),
        references=tuple(dict.fromkeys((*task.references, *cited, *requests))),
        lines={path: changed.get(path, 0) for path in task.source_files},
        bytes_to_read=sum(len(fix.content(one.before)) for one in fix.changes if one.path in task.source_files),
    )


def _about_the_source(change: Change, fix: Fix) -> Change:
    """Without the messages of a branch's commits that touched only tests, docs or the changelog."""
    if len(change.branch_messages) < 2:
        return change
    log = ("log", "--no-merges", "-z", "--format=%s", f"{change.base_commit}..{change.commit}")
    subjects = fix.store.git(*log, "--", *fix.files.source_files, allow=128).decode(errors="replace").split("\0")
    kept = [text for text in change.branch_messages if " ".join(text.partition("\n\n")[0].split()) in subjects]
    return change.model_copy(update={"branch_messages": tuple(kept)}) if kept else change
