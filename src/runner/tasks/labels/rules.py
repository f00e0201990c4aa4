"""Sorts tasks by size, by how much there is to read, and by kind of work."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence

from runner.config.schema.tasks import Kind, Size
from runner.records import Task
from runner.tasks.labels.areas import OTHER

FIX_LINES = (20, 100)  # the most for small, and for medium
CONTEXT_BYTES = (32_000, 128_000)  # about 8,000 and 32,000 tokens
TAGS: tuple[tuple[Kind, str], ...] = (
    ("migration", r"migrat\w*|upgrade|deprecat\w*"),
    ("fix", r"bug\w*|fix\w*|hotfix|defect|regression|robustness|security"),
    ("feature", r"feat\w*|enhancement|new|story|improvement"),
    ("refactor", r"refactor\w*|clean-?up|perf\w*"),
)
VERBS: tuple[tuple[Kind, str], ...] = (
    ("fix", r"fix\w*|prevent|avoid|revert|don't|do not|correct|restore"),
    (
        "migration",
        r"migrat\w+|upgrade|port|deprecate|drop (?:support|python|node)|(?:add )?support (?:for )?\w+ v?\d+\b",
    ),
    ("refactor", r"refactor\w*|rename|move|extract|simplify|reorgani[sz]e|inline|tidy|clean ?up|rewrite|rework"),
    ("feature", r"add\w*|allow\w*|support\w*|implement\w*|introduc\w+|offer|expose|provide|enable|accept|new"),
)


def size_of(task: Task) -> Size:
    return _band(task.fix_lines, FIX_LINES)


def context_size_of(bytes_to_read: int) -> Size:
    return _band(bytes_to_read, CONTEXT_BYTES)


def main_area(lines: Mapping[str, int], area_of: Callable[[str], str]) -> str:
    """The area in which the fix changed most."""
    totals: Counter[str] = Counter()
    for path, count in sorted(lines.items()):
        totals[area_of(path)] += count
    return max(totals, key=totals.__getitem__, default=OTHER)


def kind_of(task: Task, titles: Sequence[str], tracker_labels: Sequence[str], adds_names: bool) -> Kind:
    """The team's own word counts first: the tracker's labels, a tag such as `feat:`, then the title's verb."""
    if task.test_files and not task.source_files:
        return "test-writing"
    tagged = (re.match(r"\[([^\]]+)\]|(\w+)(?:\([^)]*\))?!?:", title) for title in titles)
    tags = [*tracker_labels, *(tag[1] or tag[2] for tag in tagged if tag)]
    for kind, pattern in TAGS:
        if any(re.search(rf"(?i)\b(?:{pattern})\b", tag) for tag in tags):
            return kind
    for title in titles:
        for kind, pattern in VERBS:
            if re.match(rf"(?i)(?:\[[^\]]*\] *|\S+: +)?(?:{pattern})\b", title):
                return kind
    return "feature" if adds_names else "fix"


def _band(amount: int, limits: tuple[int, int]) -> Size:
    return "small" if amount <= limits[0] else "medium" if amount <= limits[1] else "large"
