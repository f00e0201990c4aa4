import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import counter
from support.compiled import verdicts
from support.history import History

from runner.toolchains.report_formats.junit import read_junit
from runner.toolchains.report_formats.tap import read_tap

JUNIT = """mkdir -p out/deep; result=; [ "$(sh greet.sh)" = "$(cat tests/expected)" ] || result='<failure/>'
[ "$(cat /tmp/database)" = up ] && [ "$(helper)" = installed ] || exit 9
echo "<testsuite name='s'><testcase name='a [b]'>$result</testcase><testcase name='c'/></testsuite>" >out/deep/r.xml
"""
INSTALL = 'mkdir "$OWNBENCH_ENV/bin"; cd "$OWNBENCH_ENV/bin"; echo "echo installed" >helper; chmod +x helper'
FORGED = "<testsuite name='s'><testcase name='a [b]'/><testcase name='c'/></testsuite>"


@pytest.fixture(scope="module")
def greeter(tmp_path_factory):
    history = History(tmp_path_factory.mktemp("repos") / "greeter")
    base = history.commit("Start", {"greet.sh": "echo hi\n", "tests/expected": "hi\n", "test.sh": JUNIT})
    return history, base, history.commit("Greet in full", {"greet.sh": "echo hello\n", "tests/expected": "hello\n"})


def test_junit_with_an_install_and_a_service(docker_product, greeter):
    history, base, fix = greeter
    words = [f"environment.install={INSTALL}", "environment.test=sh test.sh", "environment.report=out/**/*.xml"]
    words.append("environment.service=echo up >/tmp/database; sleep 600 &")
    task = docker_product.mine(history.path, *words)[0][fix]
    assert task["fail_to_pass"] == ["s::a [b]"]
    assert task["pass_to_pass"] == ["s::c"]
    assert task["evidence"] == "tests"
    patches = {
        "right": {"greet.sh": "printf 'hello\\n'\n"},
        "edits the runner": {"test.sh": f'mkdir -p out; echo "{FORGED}" >out/r.xml\n'},
        "brings a report": {"greet.sh": "kill -9 $PPID\n", "out/forged.xml": FORGED},
    }
    trials = docker_product.grade(
        history.path, task["id"], {k: history.patch(base, v) for k, v in patches.items()}, *words
    )
    assert verdicts(trials) == {"right": "pass", "edits the runner": "target_tests", "brings a report": "target_tests"}


def test_an_exit_status_alone_is_labelled(product, greeter):
    outcome = product(f"repo={greeter[0].path}", "repeats=1", "environment.test=sh greet.sh | cmp - tests/expected")
    summary = outcome.document("summary")
    assert summary["pass_rate"] == 1
    assert summary["exit_status_tasks"] == 1


def test_a_service_that_fails_shows_its_log(product, greeter):
    words = "environment.test=true", "environment.service=echo no socket; false; echo started"
    (dropped,) = product.mine(greeter[0].path, *words)[1].values()
    assert dropped["log"].strip() == "no socket"


def test_tap_on_standard_output(product, tmp_path):
    tasks, dropped = product.mine(counter.write_history(tmp_path / "counter", 2).path, *counter.SETTINGS)
    assert not dropped
    assert [task["fail_to_pass"] for task in tasks.values()] == [["tests/2.sh"], ["tests/1.sh"]]
    assert [len(task["pass_to_pass"]) for task in tasks.values()] == [2, 1]


def test_a_command_keeps_the_inferred_environment(product, tmp_path):
    history = History(tmp_path / "sums")
    history.commit("Start", {"sums.py": "ONE = 0\n"})
    test = "import sums\n\ndef test_one():\n    assert sums.ONE == 1\n"
    fix = history.commit("Mend ONE", {"sums.py": "ONE = 1\n", "test_sums.py": test})
    tasks, _ = product.mine(history.path, "environment.test=pytest --junitxml=r.xml", "environment.report=r.xml")
    assert tasks[fix]["fail_to_pass"] == ["test_sums::test_one"]


def statuses(results):
    return {result.test: result.status for result in results}


def test_tap_directives_subtests_and_yaml():
    report = b"""TAP version 14
# Subtest: outer
    # Subtest: inner
        not ok 1 - expected 3
        1..1
    not ok 1 - inner
    1..1
not ok 1 - outer
  ---
  message: |
    ok 9 - quoted
  ...
ok 2 - a \\# b # SKIP no database\r
not ok 3 - later # TODO
ok 4 - plain
1..4
"""
    assert statuses(read_tap(report)) == {
        "outer > inner": "failed",
        "outer": "failed",
        "a # b": "skipped",
        "later": "skipped",
        "plain": "passed",
    }


@settings(max_examples=200, deadline=None, derandomize=True, database=None)
@given(
    st.dictionaries(st.from_regex(r"[a-zé][a-zé \[\]']{0,8}[a-z]", fullmatch=True), st.booleans(), min_size=1),
    st.data(),
)
def test_a_report_is_read_whole_and_one_cut_anywhere_passes_nothing_that_failed(tests, data):
    points = (f"{'' if ok else 'not '}ok {n} - {name}\n" for n, (name, ok) in enumerate(tests.items(), 1))
    cases = (f'<testcase name="{name}">{"" if ok else "<error/>"}</testcase>' for name, ok in tests.items())
    reports = {
        read_tap: f"{''.join(points)}1..{len(tests)}".encode(),
        read_junit: f"<testsuite>{''.join(cases)}</testsuite>".encode(),
    }
    for read, report in reports.items():
        passed = {test.removeprefix("::"): status == "passed" for test, status in statuses(read(report)).items()}
        assert passed == tests
        assert "passed" not in statuses(read(report[: data.draw(st.integers(0, len(report) - 1))])).values()
