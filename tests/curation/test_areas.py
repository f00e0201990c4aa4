import pytest

from runner.errors import SetupError
from runner.tasks.labels.areas import area_finder


def changes(**counts):
    return [[path.replace("__", "/") + ".py"] for path, count in counts.items() for _ in range(count)]


def areas(shop, recent, head=None, **settings):
    task_set = shop.curate(context={"recent_changes": recent, "head": head}, **settings)
    return area_finder(task_set.areas), task_set.work_mix


def test_busy_folders_are_areas_and_quiet_ones_are_pooled(shop):
    area_of, mix = areas(shop, changes(src__tally__money__a=9, src__tally__text__b=9, src__tally__rare__c=1, setup=1))
    assert mix == {"money": 0.45, "text": 0.45, "other": 0.1}
    assert area_of("src/tally/money/deep/new.py") == "money"
    assert area_of("vendor/src/tally/money/a.py") == "other"


def test_a_flat_package_is_divided_into_its_busy_modules(shop):
    area_of, mix = areas(shop, changes(pkg__core=20, pkg__types=10, pkg__a=4, pkg__b=4))
    assert set(mix) == {"core", "types", "other"}
    assert area_of("pkg/core.pyi") == "core"


def test_one_change_does_not_make_the_whole_repository_its_area(shop):
    area_of, _ = areas(shop, changes(src__tally__money__a=1))
    assert area_of("src/tally/money/a.py") != area_of("src/tally/text/b.py")


def test_folders_of_the_same_name_and_with_brackets_stay_apart(shop):
    recent = [["web/src/api/a.ts"], ["server/api/b.go"], ["web/src/[id]/c.ts"], ["server/api/b.go"]] * 3
    area_of, _ = areas(shop, recent)
    assert [area_of(paths[0]) for paths in recent[:3]] == ["web/api", "server/api", "[id]"]
    assert area_of("web/src/i/c.ts") == "other"


def test_codeowners_name_areas_where_they_divide_the_work(shop):
    recent = changes(a__x=5, b__y=5, c__z=8)

    def head(owners):
        return shop.commit(shop.tree({".github/CODEOWNERS": owners}), "Own it")

    owners = "\ufeff# Teams\r\n* @org/platform\r\n/a/ @org/payments # money\r\n/b/ @someone @org/payments\r\n"
    assert set(areas(shop, recent, head(owners))[1]) == {"payments", "platform"}
    assert set(areas(shop, recent, head("[Billing][2] @a\n/a/\n[Search]\n/b/ @b\n"))[1]) == {
        "Billing",
        "Search",
        "other",
    }
    assert set(areas(shop, recent, head("* @org/everyone\n"))[1]) == {"a", "b", "c"}
    assert set(areas(shop, recent, head(owners), areas_from="layout")[1]) == {"a", "b", "c"}
    with pytest.raises(SetupError, match="CODEOWNERS"):
        areas(shop, recent, shop.commit(shop.tree({"a": "b"}), "No owners"), areas_from="codeowners")


def test_the_users_patterns_win(shop):
    area_of, _ = areas(shop, changes(a__x=5, b__y=5), areas={"billing": ["a/x.py", "*.sql"], "ui": "web\\pages"})
    assert [area_of(path) for path in ("a/x.py", "b/q.sql", "web/pages/c.ts", "b/y.py")] == [
        "billing",
        "billing",
        "ui",
        "b",
    ]


def test_a_task_belongs_where_its_fix_changed_most_whichever_tasks_are_given(shop):
    context = {"recent_changes": changes(a__x=5, b__y=5)}
    task = shop.task(after={"a/x.py": "x = 1\n", "b/y.py": "y = 1\nz = 2\n"})
    alone, together = shop.curate(task, context=context), shop.curate(task, shop.task(), context=context)
    assert alone.tasks[0].area == "b"
    assert alone.tasks[0] == together.tasks[0]
