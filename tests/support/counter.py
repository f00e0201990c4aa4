"""A history of shell scripts whose tests print TAP. It needs no environment, so it is mined in a moment."""

from support.history import History

SETTINGS = ["environment.test=sh run_tests.sh", "environment.report=-"]
RUNNER = """n=0
for test in tests/*.sh; do n=$((n + 1)); sh "$test" && echo "ok $n - $test" || echo "not ok $n - $test"; done
echo "1..$n"
"""


def fix(number):
    """The patch that solves the task of a number."""
    return f"--- /dev/null\n+++ b/digits/{number}.sh\n@@ -0,0 +1 @@\n+echo {number}\n"


def write_history(path, fixes):
    history = History(path)
    history.commit("Start", {"run_tests.sh": RUNNER, "tests/always.sh": "true\n"})
    for number in range(1, fixes + 1):
        test = f'[ "$(sh digits/{number}.sh)" = {number} ]\n'
        history.commit(
            f"Print number {number}", {f"digits/{number}.sh": f"echo {number}\n", f"tests/{number}.sh": test}
        )
    return history
