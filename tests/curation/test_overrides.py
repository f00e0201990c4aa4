import pytest

from runner.errors import SetupError
from runner.tasks.labels.overrides import Overrides

STATEMENT = "Receipts: refunds print a dollar too low.\nUse ${nothing}, at the café."
QUOTED = f'"{STATEMENT}"'
BLOCK = STATEMENT.replace("\n", "\n    ")
FILES = {
    "plain.yaml": (
        f"0123456:\n  area: no\n  kind: feature\n  flags: []\n  statement: |\n    {BLOCK}\n1234e56: {{exclude: true}}\n"
    ),
    "notepad.yaml": (
        "\ufeff# Ours\n'0123456':\n  Area: no \n  kind: Feature\n  flags: none\n  trap:\n"
        f"  statement: |\n    {BLOCK}\n\n"
        "1234e56:\n  exclude: Yes"
    ).replace("\n", "\r\n"),
    "plain.csv": f"task,area,kind,flags,statement,exclude,who\n0123456,no,feature,none,{QUOTED}\n1234e56,,,,,true,us",
    "excel.csv": (
        f"\ufeffOur tasks;;;;;\nTask ID;Area;Kind;Flags;Statement;Exclude\n'0123456;no;Feature;none;{QUOTED};FALSE\n"
        ";;;;;\n1234e56;;;;;TRUE\n"
    ).replace("\n", "\r\n"),
}


@pytest.mark.parametrize("name", FILES)
def test_every_form_gives_the_same_tasks(shop, name):
    (shop.folder / name).write_bytes(FILES[name].encode())
    kept, excluded = shop.task("Fix", commit="0123456" + "a" * 33), shop.task(id="1234e56")
    task_set = shop.curate(kept, excluded, overrides=name)
    (task,) = task_set.tasks
    assert task.area == "no"
    assert task.kind == "feature"
    assert task.flags == ()
    assert task.trap is None
    assert task.statement == STATEMENT
    assert task.statement_source == "override"
    assert [(one.commit, one.reason) for one in task_set.dropped] == [(excluded.commit, "excluded")]
    assert not shop.notices


def test_the_file_is_found_unasked_and_labels_leave_the_task_the_same(shop):
    task = shop.task()
    before = shop.curate(task).tasks[0]
    (shop.folder / "ownbench-tasks.yaml").write_text(f"{task.id}:\n  trap: rounding\nmistyped:\n  size: large\n")
    after = shop.curate(task).tasks[0]
    assert after.trap == "rounding"
    assert after.digest == before.digest
    assert ["mistyped" in notice for notice in shop.notices] == [True]
    shop.curate(task, context={"partial": True})
    assert len(shop.notices) == 1


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.yaml", b"a:\n  aera: x\n", "line 1 .*no field 'aera'"),
        ("a.yaml", b"a:\n  size: huge\n", "size cannot be 'huge'"),
        ("a.yaml", b"a:\n  exclude: flaky\n", "Write true or false"),
        ("a.yaml", b"a:\n\tarea: x\n", "line 2: .*not tabs"),
        ("a.yaml", b"a:\n  statement: Fix: it\n", "line 2: .*quotes"),
        ("a.yaml", b"a: {area: x}\na: {area: y}\n", "line 2: a is listed twice"),
        ("a.yaml", b"a:\n  area: x\n  area: y\n", "a field twice"),
        ("a.yaml", b"- a\n", "does not map tasks"),
        ("a.yaml", b"a: exclude\n", "not a task with fields"),
        ("a.yaml", "a: {area: x}".encode("utf-16"), "not UTF-8"),
        ("a.csv", b"task,area\n,x\n", "line 2: the row names no task"),
        ("a.csv", b"task,area\n1.23E+60,x\n", "line 2: .*spreadsheet"),
        ("a.csv", b"task,kind,exlcude\na,fix,true\n", "no field 'exlcude'"),
        ("a.csv", b"name,colour\n", "needs a header row"),
        pytest.param("a.yaml", b"#" * (8 * 2**20 + 1), "larger than the limit", id="too large"),
    ],
)
def test_a_bad_file_says_what_is_wrong(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(SetupError, match=message):
        Overrides(name, tmp_path)


def test_a_missing_file_is_an_error_only_if_it_was_named(tmp_path):
    assert Overrides(None, tmp_path).entries == {}
    with pytest.raises(SetupError, match=r"Cannot read absent\.yaml"):
        Overrides("absent.yaml", tmp_path)
