"""Works out a task's labels: its area, its size, how much there is to read, and its kind of work."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from runner.config.schema.tasks import Kind, Size
from runner.tasks.labels.areas import OTHER
from runner.tasks.stages import Audit, Labels, Statement, ValidatedCandidate
from runner.tasks.statements.changelogs import Changelog
from runner.tasks.statements.drafting import draft, title_of
from runner.tasks.statements.lookup import local_key
from runner.tasks.trackers.base import Discussion

FIX_LINES = (20, 100)  # the most for small, and for medium
CONTEXT_BYTES = (32_000, 128_000)  # about 8,000 and 32,000 tokens
TITLE_TAG = re.compile(r"\[([^\]]+)\]|(\w+)(?:\([^)]*\))?!?:")  # `[bug]` or `fix(parser):`
TAGS: dict[Kind, str] = {
    "migration": r"migrat\w*|upgrade|deprecat\w*",
    "fix": r"bug\w*|fix(?:e[sd])?|hotfix|defect|regression|robustness|security",
    "feature": r"feat\w*|enhancement|new|story|improvement",
    "refactor": r"refactor\w*|clean-?up|perf\w*",
}
VERBS: dict[Kind, str] = {
    "fix": r"fix(?:e[sd]|ing)?|address\w*|prevent|avoid|revert|don't|do not|correct|restore",
    "migration": r"migrat\w+|upgrade|port|deprecate|drop (?:support|python|node)"
    r"|(?:add )?support (?:for )?\w+ v?\d+\b",
    "refactor": r"refactor\w*|rename|move|extract|simplify|reorgani[sz]e|inline|tidy|clean ?up|rewrite|rework",
    "feature": r"add(?:s|ed|ing)?|allow\w*|support\w*|implement\w*|introduc\w+|offer|expose|provide|enable|accept|new",
}


@dataclass(frozen=True)
class Labeller:
    """Holds what labelling needs to know of the whole task set."""

    area_of: Callable[[str], str]
    sharpness: Mapping[str, float]  # by task id
    tracker_project: str

    def label(self, task: ValidatedCandidate, statement: Statement, audit: Audit, discussion: Discussion) -> Labels:
        given = task.candidate.labels
        flag_notes = dict(audit.flags)
        sharpness = self.sharpness.get(task.candidate.id)
        if sharpness is not None and sharpness < 1:
            note = f"The tests still pass with {1 - sharpness:.0%} of the fix's hunks undone, one at a time."
            flag_notes["blunt_tests"] = note
        unchecked, grading = task.validation.unchecked, task.validation.grading
        required = len(grading.fail_to_pass) + len(grading.pass_to_pass)
        if unchecked.failed + unchecked.skipped > required:
            flag_notes["weak_check"] = (
                f"Only {required} tests check a patch. With the merged fix, {unchecked.failed} fail and "
                f"{unchecked.skipped} are skipped. {unchecked.cause}"
            ).strip()
        return Labels(
            title=title_of(statement.text),
            area=given.area or self._main_area(audit.changed_lines),
            size=given.size or _size(task.validation.files.fix_lines, FIX_LINES),
            kind=given.kind or _kind(task, statement, audit, discussion),
            context_size=_size(audit.bytes_to_read, CONTEXT_BYTES),
            trap=given.trap,
            sharpness=sharpness,
            flags=tuple(flag_notes),
            flag_notes=flag_notes,
            references=tuple(dict.fromkeys(local_key(key, self.tracker_project) for key in statement.references)),
        )

    def _main_area(self, changed_lines: Mapping[str, int]) -> str:
        """The area in which the fix changed most."""
        totals: Counter[str] = Counter()
        for path, count in sorted(changed_lines.items()):
            totals[self.area_of(path)] += count
        return max(totals, key=lambda area: totals[area], default=OTHER)


def _size(amount: int, limits: tuple[int, int]) -> Size:
    if amount <= limits[0]:
        return "small"
    return "medium" if amount <= limits[1] else "large"


def _kind(task: ValidatedCandidate, statement: Statement, audit: Audit, discussion: Discussion) -> Kind:
    files = task.validation.files
    if files.test_files and not files.source_files:
        return "test-writing"
    titles = [title_of(statement.request)]
    if task.candidate.change:
        titles.insert(0, title_of(draft(task.candidate.change, Changelog(), Discussion()).text))
    tracker_labels = [label for one in (*discussion.issues, discussion.pull_request) if one for label in one.labels]
    return _stated_kind(titles, tracker_labels) or ("feature" if audit.adds_public_names else "fix")


def _stated_kind(titles: Sequence[str], tracker_labels: Sequence[str]) -> Kind | None:
    """The team's own word: the tracker's labels or a tag such as `feat:`, and failing those the title's verb."""
    title_tags = [TITLE_TAG.match(title) for title in titles]
    tags = [*tracker_labels, *(tag[1] or tag[2] for tag in title_tags if tag)]
    for kind, words in TAGS.items():
        if any(re.search(rf"(?i)\b(?:{words})\b", tag) for tag in tags):
            return kind
    for title in titles:
        for kind, verbs in VERBS.items():
            if re.match(rf"(?i)(?:\[[^\]]*\] *|\S+: +)?(?:{verbs})\b", title):
                return kind
    return None
