from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest

from runner.config.schema.tasks import SelectSettings
from runner.errors import SetupError
from runner.exports.split import related_groups, split
from runner.records import Change, Dropped, EnvironmentSpec, Task, TaskSet
from runner.tasks.selection import missing_kinds, select
from runner.tasks.versions import load_version, save_version


def listed(number, **fields):
    day, commit = datetime(2025, 1, 1 + number, tzinfo=UTC), f"{number:02}" * 20
    change = Change(commit=commit, base_commit="", message="", started_at=day, merged_at=day)
    environment = EnvironmentSpec(toolchain="python")
    return Task(
        id=f"t{number}", source="git", commit=commit, change=change, snapshot="", environment=environment, **fields
    )


TASKS = TaskSet(
    repository="tally",
    store="tally",
    tasks=(
        listed(0, area="text", kind="feature", flags=["oversized"], sharpness=0.5),
        listed(1, area="text", size="large", flags=["bundled"], sharpness=1),
        listed(2, area="files", trap="rounding"),
        *(listed(number, area="money") for number in range(3, 20)),
    ),
    dropped=(Dropped(commit="f" * 40, reason="reverted"),),
)


def chosen(only=(), **settings):
    return [task.id for task in select(TASKS, SelectSettings(**settings), only).tasks]


@pytest.mark.parametrize(
    ("given", "ids"),
    [
        ({"area": "text"}, ["t0", "t1"]),
        ({"area": ["text", "files"], "size": "small"}, ["t0", "t2"]),
        ({"kind": "feature"}, ["t0"]),
        ({"trap": "rounding"}, ["t2"]),
        ({"unflagged": "true", "until": "2025-01-04"}, ["t2", "t3"]),
        ({"without_flags": "bundled", "area": "text"}, ["t0"]),
        ({"min_sharpness": "0.9"}, ["t1"]),
        ({"since": "2025-01-19"}, ["t18", "t19"]),
        ({"only": ["t5", "0404040"]}, ["t4", "t5"]),
    ],
)
def test_filters(given, ids):
    assert chosen(**given) == ids


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"only": ["t100"]}, "no task t100. Did you mean t10"),
        ({"only": ["fffffff"]}, r"was dropped \(reverted\)"),
        ({"area": "mony"}, "The tasks have: files, money, text"),
        ({"area": "files", "kind": "feature"}, "select.kind leaves none"),
    ],
)
def test_a_selection_that_finds_nothing_says_why(given, message):
    with pytest.raises(SetupError, match=message):
        chosen(**given)


def test_a_sample_is_seeded_and_spread_across_areas():
    sample = select(TASKS, SelectSettings(sample=6), ())
    assert Counter(task.area for task in sample.tasks) == {"files": 1, "text": 2, "money": 3}
    assert set(chosen(sample=6)) < set(chosen(sample=8))
    assert chosen(sample=6) != chosen(sample=6, seed=1)


def test_a_selection_has_its_own_digest():
    assert TASKS.digest != select(TASKS, SelectSettings(area="text"), ()).digest


def test_missing_kinds():
    assert missing_kinds(TASKS) == ["refactor", "migration", "test-writing"]


def test_the_oldest_retire_by_count_and_by_age(shop):
    now = datetime.now(UTC)
    tasks = [shop.task(f"Fix of {age} days ago", merged=now - timedelta(days=age), id=str(age)) for age in (20, 1, 90)]
    by_count, by_age = shop.curate(*tasks, keep=1), shop.curate(*tasks, max_age_days=30)
    assert [task.id for task in by_count.tasks] == ["1"]
    assert [task.id for task in by_age.tasks] == ["20", "1"]
    assert [(one.reason, one.title) for one in by_age.dropped] == [("retired", "Fix of 90 days ago")]


def test_a_second_curation_gives_the_same_set_without_git(shop):
    task = shop.task()
    first = shop.curate(task)
    shop.store.path.rename(shop.store.path.with_suffix(".away"))
    assert shop.curate(task) == first


def test_versions_are_named_by_content_and_stay_readable(shop):
    with pytest.raises(SetupError, match="Run `mine` first"):
        load_version(shop.home, "tally", "latest")
    fewer = select(TASKS, SelectSettings(area="text"), ())
    first, second = save_version(shop.home, TASKS), save_version(shop.home, fewer)
    assert load_version(shop.home, "tally", first).model_dump() == TASKS.model_dump()
    assert load_version(shop.home, "tally", "latest").digest == fewer.digest
    assert save_version(shop.home, load_version(shop.home, "tally", first)) == first != second
    with pytest.raises(SetupError, match=f"not stored.*{second}"):
        load_version(shop.home, "tally", "../other")


def test_tasks_from_one_source_are_one_group(shop):
    def fix(name, code, message=None, **fields):
        return shop.task(message or name, after={f"{name}.py": code}, id=name, **fields)

    original = fix("original", "limit = read(name)\n")
    copied = "def total(amounts):\n    return sum(amount or 0 for amount in amounts if amount is not None)\n"
    tasks = [
        fix("issue", "a = 1\n", references=["#1"]),
        fix("both", "b = [2]\n", references=["#1", "#2"]),
        fix("request", "c = {3}\n", references=["#2"]),
        original,
        fix("backport", "other_way()\n", f"Backport\n\n(cherry picked from commit {original.commit})"),
        fix("copy", copied),
        fix("near", copied.replace("total", "add_up").replace(" for", "\n        for")),
        fix("alone", "import os\n"),
    ]
    groups = sorted([task.id for task in group] for group in related_groups(tasks, shop.store))
    assert groups == [["alone"], ["copy", "near"], ["issue", "both", "request"], ["original", "backport"]]


def test_a_split_keeps_groups_whole_and_old_tasks_on_their_side(shop):
    tasks = [listed(number, references=[f"#{number // 2}"]) for number in range(30)]
    for seed in range(5):
        training, evaluation = split(shop.task_set(*tasks), shop.store, 0.4, seed)
        assert sorted(task.id for task in training + evaluation) == sorted(task.id for task in tasks)
        assert not {task.references for task in training} & {task.references for task in evaluation}
        earlier = split(shop.task_set(*tasks[:21]), shop.store, 0.4, seed)[1]
        assert earlier == [task for task in evaluation if task in tasks[:21]]
    assert [len(side) for side in split(shop.task_set(*tasks[:4]), shop.store, 0.001, 0)] == [2, 2]
    with pytest.raises(SetupError, match="cannot be split"):
        split(shop.task_set(*tasks[:2]), shop.store, 0.5, 0)
