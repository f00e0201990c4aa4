"""Which of a test runner's options to keep, and which of its arguments are files."""

import re
from collections.abc import Sequence

# Options that watch, stop early, report, measure coverage, spread the work or rewrite snapshots.
DROPPED_OPTION = re.compile(
    r"--(no-)?(watch\w*|bail|ui|open|coverage(\..*)?|collect-?[cC]overage|update(-?[sS]napshots?)?|only-?[cC]hanged|changed"
    r"|parallel|run-?[iI]n-?[bB]and|forbid-only|experimental-test-coverage|test-coverage-.*|check-coverage|100|verbose"
    r"|coverage[A-Z]\w+|collectCoverageFrom"
    r"|(test-)?reporters?(-\w+)?|output-?[fF]ile(\..*)?|(max|min)-?[wW]orkers|jobs|shard|run|fail-fast)(=.*)?"
)
# Each runner has its own letters for them: jest's -w is --maxWorkers, and mocha's is --watch.
LONG_NAMES = {
    "jest": {
        "-w": "--maxWorkers",
        "-b": "--bail",
        "-u": "--updateSnapshot",
        "-o": "--onlyChanged",
        "-i": "--runInBand",
    },
    "vitest": {"-w": "--watch", "-u": "--update"},
    "mocha": {
        "-w": "--watch",
        "-b": "--bail",
        "-R": "--reporter",
        "-O": "--reporter-option",
        "-p": "--parallel",
        "-j": "--jobs",
    },
    "ava": {"-w": "--watch", "-u": "--update-snapshots"},
    "tap": {"-w": "--watch", "-b": "--bail", "-R": "--reporter", "-j": "--jobs"},
}
DROPPED_OPTION_WITH_VALUE = re.compile(
    r"--((test-)?reporters?(-\w+)?|output-?[fF]ile[\w.]*|(max|min)-?[wW]orkers|jobs|shard|coverage\.(?!enabled)[\w.]*"
    r"|coverage[A-Z]\w+|collectCoverageFrom)"
)
NUMBER_OR_FLAG = re.compile(r"\d+%?|true|false")
OPTION_WITH_VALUE = re.compile(
    r"-[rctsgfp]|--(require|import|(experimental-)?loader|config|opts|timeout|slow|grep|fgrep|file|ignore|exclude|compilers"
    r"|extension|root|rootDir|dir|env|env-file|environment|project|projects|selectProjects|pool|mode|conditions|tsconfig"
    r"|test-?[tT]imeout|test-concurrency|testNamePattern|testPath\w+|retry|retries|match|globals?"
    r"|test(Environment\w*|Match|Regex|Runner|Sequencer)|setupFiles\w*|global(Setup|Teardown)|preset|roots|runner|resolver"
    r"|transform\w*|module[A-Z]\w+|node-option|node-arg|spec|package|test-(name|skip)-pattern|workspace)"
)


def split_arguments(runner: str, arguments: Sequence[str]) -> tuple[list[str], list[str]]:
    """The options to keep, and the file patterns."""
    options, patterns = [], []
    remaining = list(arguments)
    while remaining:
        word = remaining.pop(0)
        if not word.startswith("-"):
            patterns.append(word)
            continue
        long_name = LONG_NAMES.get(runner, {}).get(word[:2])
        if long_name:
            word = f"{long_name}={word[2:].removeprefix('=')}".removesuffix("=")
        whole = [word]
        if remaining and _takes_value(runner, word, remaining[0]):
            whole.append(remaining.pop(0))
        is_mochas_style = runner == "mocha" and word.startswith("--ui")
        if is_mochas_style or not (DROPPED_OPTION.fullmatch(word) or word in ("--", "--test")):
            options += whole
    return options, patterns


def _takes_value(runner: str, option: str, following: str) -> bool:
    if (
        "=" in option
        or following.startswith("-")
        or option in ("--", "--test")
        or (runner == "vitest" and option == "--globals")
    ):
        return False
    if runner == "mocha" and option in ("-u", "--ui"):
        return True
    known = OPTION_WITH_VALUE.fullmatch(option) or DROPPED_OPTION_WITH_VALUE.fullmatch(option)
    return bool(known or NUMBER_OR_FLAG.fullmatch(following))
