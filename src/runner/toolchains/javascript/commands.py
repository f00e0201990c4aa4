"""Reads a package's scripts for the commands that build it and start its test runner."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase

from runner.toolchains.javascript.manifests import Package

RUNNERS = {name: name for name in ("vitest", "jest", "mocha", "ava", "tape", "tap")} | {
    "_mocha": "mocha",
    "ts-mocha": "mocha",
}
JEST_WRAPPERS = ("react-scripts", "react-app-rewired", "craco", "tsdx", "dts")
NODES = ("node", "tsx", "ts-node", "babel-node")
MANAGERS = ("npm", "pnpm", "yarn", "bun")
WRAPPERS = (*MANAGERS, "npx", "nyc", "c8", "istanbul", "cross-env", "env", "covert", "time")
BUILDERS = ("tsc", "babel", "rollup", "tsup", "tsdown", "tshy", "unbuild", "esbuild", "swc", "microbundle")
TEST_SCRIPTS = ("test", "test:unit", "test-unit", "unit", "tests-only", "test:node", "test:ci", "test*")
# Options that watch, stop early, report, measure coverage or rewrite snapshots.
UNWANTED = re.compile(
    r"--(no-)?(watch\w*|bail|ui|open|coverage(\..*)?|collect-?[cC]overage|update(-?[sS]napshots?)?|only-?[cC]hanged|changed"
    r"|parallel|run-?[iI]n-?[bB]and|forbid-only|experimental-test-coverage|test-coverage-.*|check-coverage|100|verbose|ci"
    r"|(test-)?reporters?(-\w+)?|output-?[fF]ile(\..*)?|max-?[wW]orkers|jobs|shard|run)(=.*)?|-[bwuR].*"
)
UNWANTED_VALUE = re.compile(
    r"--((test-)?reporters?(-\w+)?|output-?[fF]ile.*|max-?[wW]orkers|jobs|shard|coverage\.(?!enabled).*)|-R"
)
TAKES_VALUE = re.compile(
    r"-[rctsgfp]|--(require|import|(experimental-)?loader|config|opts|ui|timeout|slow|grep|fgrep|file|ignore|exclude|compilers"
    r"|extension|root|rootDir|dir|env|env-file|environment|project|projects|selectProjects|pool|mode|conditions|tsconfig"
    r"|test-?[tT]imeout|test-concurrency|testNamePattern|testPath\w+|retry|retries|match|globals?)"
)


@dataclass(frozen=True)
class RunnerCommand:
    runner: str
    program: tuple[str, ...]
    options: tuple[str, ...] = ()
    patterns: tuple[str, ...] = ()  # the files or folders that it names
    variables: dict[str, str] = field(default_factory=dict)


def _words(script: str) -> Iterator[list[str]]:
    """The simple commands of a script, without what they are piped into."""
    lexer = shlex.shlex(script, posix=True, punctuation_chars="&|;<>")
    lexer.whitespace_split, lexer.commenters = True, ""
    words: list[str] = []
    piped = False
    try:
        for word in [*lexer, ";"]:
            if word in ("&&", "||", ";", "&"):
                yield words
                words, piped = [], False
            elif piped or (word and not word.strip("&|<>")):
                piped = True
            else:
                words.append(word)
    except ValueError:
        return


def _called_scripts(package: Package, words: Sequence[str]) -> list[str]:
    names = [word for word in words[1:] if not word.startswith("-") and word not in ("run", "run-script")]
    if words[0] in ("run-s", "run-p", "npm-run-all", "concurrently"):
        return [
            script
            for name in names
            for script in package.scripts
            if fnmatchcase(script, re.sub(r"^\w*(npm|yarn)[: ](run )?", "", name))
        ]
    calls = words[0] in MANAGERS or list(words[:2]) == ["node", "--run"]
    return names[:1] if calls and names and names[0] in package.scripts else []


def _unwrap(package: Package, words: list[str]) -> tuple[list[str], dict[str, str]]:
    """The command inside coverage tools and launchers, and the variables set for it."""
    variables, wrapped = {}, False
    for at, word in enumerate(words):
        if found := re.fullmatch(r"([A-Za-z_]\w*)=(.*)", word):
            variables[found[1]] = re.sub(r"\$\{?NODE_OPTIONS\}?", "", found[2])
            continue
        wrapped = wrapped or word in WRAPPERS
        is_known = _program(word) in (*RUNNERS, *JEST_WRAPPERS, *NODES, *BUILDERS)
        if is_known or not wrapped or _called_scripts(package, words[at:]):
            return words[at:], variables
    return [], variables


def _program(word: str) -> str:
    return re.sub(r"\.[cm]?js$", "", posixpath.basename(word))


def _expand(
    package: Package, name: str, callers: tuple[str, ...] = ()
) -> Iterator[tuple[list[str], dict[str, str], tuple[str, ...]]]:
    """Each command that `npm run NAME` comes to, with its variables and the scripts that led there."""
    if name in callers:
        return
    for script in (f"pre{name}", name):
        for written in _words(package.scripts.get(script, "")):
            words, variables = _unwrap(package, written)
            called = _called_scripts(package, words) if words else []
            for inner in called:
                steps = list(_expand(package, inner, (*callers, name)))
                passed_on = words[words.index(inner) + 1 :] if words[0] in (*MANAGERS, "node") else []
                for step in steps:
                    more = [word for word in passed_on if word != "--" and step is steps[-1]]
                    yield [*step[0], *more], variables | step[1], step[2]
            if words and not called:
                yield words, variables, (*callers, name)


def _invocation(words: Sequence[str], variables: dict[str, str]) -> RunnerCommand | None:
    first = _program(words[0])
    if first in JEST_WRAPPERS and list(words[1:2]) == ["test"]:
        runner, length = "jest", 2
    elif first in RUNNERS:
        runner, length = RUNNERS[first], 1
    elif first not in NODES:
        return None
    elif inner := [at for at, word in enumerate(words) if _program(word) in RUNNERS and "node_modules/" in word]:
        runner, length = RUNNERS[_program(words[inner[0]])], inner[0] + 1
    else:
        runner, length = "node" if "--test" in words else "script", 1
    options, patterns = [], []
    rest = iter(words[length:])
    for word in rest:
        is_kept = not UNWANTED.fullmatch(word) or (runner == "mocha" and word in ("-u", "--ui"))
        takes_value = TAKES_VALUE.fullmatch(word) or word == "-u" if is_kept else UNWANTED_VALUE.fullmatch(word)
        value = [next(rest, "")] if takes_value and not (runner == "vitest" and word == "--globals") else []
        if not word.startswith("-"):
            patterns.append(word)
        elif is_kept and word not in ("--", "--test"):
            options += [word, *value]
    if runner == "vitest" and patterns[:1] in (["run"], ["watch"], ["dev"], ["typecheck"]):
        options += ["typecheck"] if patterns.pop(0) == "typecheck" else []
    return RunnerCommand(runner, tuple(words[:length]), tuple(options), tuple(patterns), variables)


def _scripted(package: Package, name: str) -> list[RunnerCommand]:
    found: list[RunnerCommand] = []
    for words, variables, _ in _expand(package, name):
        if (invocation := _invocation(words, variables)) and invocation not in found:
            found.append(invocation)
    return found


def invocations(package: Package, imported: str | None) -> list[RunnerCommand]:
    """How a package's scripts start its tests. `imported` is the runner that its test files import, if any."""
    for name in dict.fromkeys(name for wanted in TEST_SCRIPTS for name in package.scripts if fnmatchcase(name, wanted)):
        found = _scripted(package, name)
        # `node test/index.js` is a test run only if the tests bring their runner with them.
        plain = [
            replace(each, runner=imported)
            for each in found
            if each.runner == "script" and imported in ("tape", "tap", "node")
        ]
        if known := [each for each in found if each.runner != "script"] or plain:
            return known
    return []


def guess(packages: Sequence[Package], imported: str | None) -> list[RunnerCommand]:
    """For scripts that name no runner: the one that the tests import, or else one that is installed."""
    runner = imported or next((name for name in RUNNERS if any(name in each.dependencies for each in packages)), None)
    return [RunnerCommand(runner, (runner,))] if runner else []


def builds_before_tests(package: Package) -> list[str]:
    """The commands with which `npm test` compiles the package."""
    steps = []
    for words, variables, callers in _expand(package, "test"):
        if (found := _invocation(words, variables)) and found.runner != "script":
            break
        if script := next((name for name in callers[1:] if re.match(r"build|compile", name)), None):
            steps.append(f"npm run {shlex.quote(script)}")
        elif _program(words[0]) in BUILDERS and "--noEmit" not in words:
            steps.append(shlex.join(["env", *(f"{name}={value}" for name, value in variables.items()), *words]))
    return list(dict.fromkeys(steps))
