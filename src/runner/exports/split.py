"""Divides tasks between training and evaluation so that related ones stay on one side."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from runner.errors import SetupError
from runner.records import Task, TaskSet, digest
from runner.storage.git import GitStore

NEAR_DUPLICATE = 0.6  # share of the smaller fix that the larger one repeats
SHINGLE = 4  # tokens


def split(task_set: TaskSet, store: GitStore, evaluation_share: float, seed: int) -> tuple[list[Task], list[Task]]:
    """(training, evaluation). Each group draws its own lot, so that new tasks do not push old ones across."""
    if not 0 < evaluation_share < 1:
        raise SetupError(f"The evaluation share must lie between 0 and 1, not {evaluation_share}.")
    groups = related_groups(task_set.tasks, store)
    if len(groups) < 2:
        raise SetupError("These tasks cannot be split: that takes two which share no issue, pull request or fix.")
    lots = sorted((_lot(group, seed), [task.id for task in group]) for group in groups)
    count = min(max(sum(lot < evaluation_share for lot, _ in lots), 1), len(lots) - 1)
    held_out = {name for _, names in lots[:count] for name in names}
    return [t for t in task_set.tasks if t.id not in held_out], [t for t in task_set.tasks if t.id in held_out]


def related_groups(tasks: Sequence[Task], store: GitStore) -> list[list[Task]]:
    leaders = list(range(len(tasks)))

    def leader(index: int) -> int:
        while leaders[index] != index:
            leaders[index] = leaders[leaders[index]]
            index = leaders[index]
        return index

    for one, other in (*_sharing_a_source(tasks), *_near_duplicates(tasks, store)):
        leaders[leader(one)] = leader(other)
    groups = defaultdict(list)
    for index, task in enumerate(tasks):
        groups[leader(index)].append(task)
    return list(groups.values())


def _lot(group: Sequence[Task], seed: int) -> float:
    oldest = min(group, key=lambda task: (task.change.merged_at.timestamp() if task.change else 0, task.id))
    return int(digest(seed, oldest.id)[:8], 16) / 16**8


def _sharing_a_source(tasks: Sequence[Task]) -> Iterator[tuple[int, int]]:
    first: dict[str, int] = {}
    for index, task in enumerate(tasks):
        messages = "\n".join((task.change.message, *task.change.branch_messages)) if task.change else ""
        picked_from = re.findall(r"cherry.picked from commit ([0-9a-f]{7,})", messages)
        commits = [commit[:7] for commit in (task.commit or "", *picked_from)]
        for source in filter(None, (*task.references, *commits, task.statement.strip())):
            yield index, first.setdefault(source, index)


def _near_duplicates(tasks: Sequence[Task], store: GitStore) -> Iterator[tuple[int, int]]:
    fixes = [_shingles(task, store) for task in tasks]
    holders: dict[tuple[bytes, ...], list[int]] = defaultdict(list)
    for index, fix in enumerate(fixes):
        for other, shared in Counter(other for shingle in fix for other in holders[shingle]).items():
            smaller, larger = sorted((len(fix), len(fixes[other])))
            # A one-line idiom turns up inside any large change, and must not chain them all together.
            if shared >= NEAR_DUPLICATE * (smaller if smaller >= 20 else larger):
                yield index, other
        for shingle in fix:
            holders[shingle].append(index)


def _shingles(task: Task, store: GitStore) -> set[tuple[bytes, ...]]:
    """Runs of tokens that the fix added or removed, whatever their file, spacing and line breaks."""
    if not task.solution:
        return set()
    patch = store.diff(task.snapshot, task.solution, task.source_files, context=0)
    lines = [line for line in patch.splitlines() if not line.startswith((b"+++ ", b"--- "))]
    shingles = set()
    for sign in (b"+", b"-"):
        tokens = re.findall(rb"\w+|[^\w\s]", b" ".join(line[1:] for line in lines if line.startswith(sign)))
        starts = range(max(len(tokens) - SHINGLE, 0) + 1) if tokens else ()
        shingles |= {(sign, *tokens[start : start + SHINGLE]) for start in starts}
    return shingles
