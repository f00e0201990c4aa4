"""Reads a package's scripts for the commands that build it and start its test runner."""

import fnmatch
import posixpath
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import takewhile

from runner.toolchains.javascript.manifests import NpmPackage
from runner.toolchains.javascript.options import split_arguments

RUNNERS = ("vitest", "jest", "mocha", "ava", "tape", "tap")
RUNNER_OF_PROGRAM = {name: name for name in RUNNERS} | {"_mocha": "mocha", "ts-mocha": "mocha"}
JEST_WRAPPERS = ("react-scripts", "react-app-rewired", "craco", "tsdx", "dts")
INTERPRETERS = ("node", "tsx", "ts-node", "babel-node")
BUILDERS = ("tsc", "babel", "rollup", "tsup", "tsdown", "tshy", "unbuild", "esbuild", "swc", "microbundle")
KNOWN_PROGRAMS = (*RUNNER_OF_PROGRAM, *JEST_WRAPPERS, *INTERPRETERS, *BUILDERS)
MANAGERS = ("npm", "pnpm", "yarn", "bun")
LAUNCHERS = (*MANAGERS, "npx", "nyc", "c8", "istanbul", "cross-env", "env", "covert", "time")
MULTI_SCRIPT_LAUNCHERS = ("run-s", "run-p", "npm-run-all", "concurrently")
TEST_SCRIPTS = ("test", "test:unit", "test-unit", "unit", "tests-only", "test:node", "test:ci", "test*")
MANAGER_PREFIX = re.compile(r"^\w*(npm|yarn)[: ](run )?")  # as in `concurrently npm:lint "yarn run unit"`
SCRIPT_EXTENSION = re.compile(r"\.[cm]?js$")
INHERITED_NODE_OPTIONS = re.compile(r"\$\{?NODE_OPTIONS\}?")
CHECKER = re.compile(
    r"lint|prettier|format|\b(xo|standard|tsd|jshint|biome|knip|flow|audit|docs?)\b|check|types?\b|attw|editorconfig"
)
OTHER_RUNNER = re.compile(
    r"\b(karma|cypress|playwright|wdio|nightwatch|testem|wtr|web-test-runner|jasmine|qunit|zuul)\b"
)
OTHER_TESTS = re.compile(r"browser|e2e|integration|bench")  # in a script's name
# A command up to the next operator that is outside quotes, and that operator.
SHELL_COMMAND = re.compile(r"""((?:"(?:[^"\\]|\\.)*"|'[^']*'|\\.|>&|&>|\|(?!\|)|[^&|;"'])+)(&&|\|\||;|&|$)""")


@dataclass(frozen=True)
class ScriptCommand:
    """One shell command that `npm run` leads to."""

    words: list[str]
    variables: dict[str, str]
    callers: tuple[str, ...]  # the scripts that led to it, outermost first
    text: str = ""  # as written
    is_hook: bool = False  # it is in a `pre` script
    in_background: bool = False


@dataclass(frozen=True)
class RunnerCommand:
    """A command that starts a test runner."""

    runner: str  # a name in scripts/runners.cjs, or "script" for a plain `node FILE`
    program: tuple[str, ...]
    options: tuple[str, ...] = ()
    patterns: tuple[str, ...] = ()  # the files or folders that it names
    variables: dict[str, str] = field(default_factory=dict)


def scripted_runners(package: NpmPackage, imported: str | None) -> list[RunnerCommand]:
    """How a package's scripts start its tests. `imported` is the runner that its test files import, if any."""
    names = [name for pattern in TEST_SCRIPTS for name in fnmatch.filter(package.scripts, pattern)]
    for name in dict.fromkeys(names):
        found: list[RunnerCommand] = []
        for command in filter(None, map(_as_runner_command, _expand_script(package, name))):
            if command not in found:
                found.append(command)
        if runners := [command for command in found if command.runner != "script"]:
            return runners
        # `node test/index.js` runs tests only if they bring their runner with them.
        if found and imported in ("tape", "tap", "node"):
            return [replace(command, runner=imported) for command in found]
    return []


def builds_before_tests(package: NpmPackage) -> list[str]:
    """The commands with which `npm test` compiles the package and sets its tests up. Linters are left out."""
    steps = []
    for command in _expand_script(package, "test"):
        runner_command = _as_runner_command(command)
        if runner_command and runner_command.runner != "script":
            break
        build_scripts = [name for name in command.callers if name.startswith(("build", "compile"))]
        if build_scripts:
            steps.append(f"npm run {shlex.quote(build_scripts[0])}")
        elif _sets_up(command):
            assignments = [f"{name}={value}" for name, value in command.variables.items()]
            step = shlex.join(["env", *assignments, "sh", "-c", command.text])
            steps.append(f"({step} >/dev/null 2>&1 &)" if command.in_background else step)
    return list(dict.fromkeys(steps))


def _sets_up(command: ScriptCommand) -> bool:
    program = _program_name(command.words[0])
    if program in BUILDERS:
        return "--noEmit" not in command.words
    # `node FILE` in the test script itself may be the tests, and an install needs the network.
    is_before_tests = command.is_hook or program not in INTERPRETERS or "test" not in " ".join(command.words)
    is_checker = CHECKER.search(" ".join([*command.callers, *command.words[:2]]))
    runs_other_tests = OTHER_RUNNER.search(" ".join(command.words[:2])) or (
        not command.is_hook and any(OTHER_TESTS.search(name) for name in command.callers[1:])
    )
    return is_before_tests and not (is_checker or runs_other_tests) and program not in (*MANAGERS, "cd", "echo", "exit")


def _expand_script(package: NpmPackage, name: str, callers: tuple[str, ...] = ()) -> Iterator[ScriptCommand]:
    """The commands that `npm run NAME` leads to, through its `pre` script and the scripts that it calls."""
    if name in callers:
        return
    callers = (*callers, name)
    for script in (f"pre{name}", name):
        exported: dict[str, str] = {}
        for text, operator in SHELL_COMMAND.findall(package.scripts.get(script, "")):
            written = _words(text)
            if written[:1] == ["export"]:
                exported |= _without_launchers(package, written[1:])[1]
                continue
            words, variables = _without_launchers(package, written)
            if not words:
                continue
            called = _called_scripts(package, words)
            commands = [] if called else [ScriptCommand(words, {}, callers, text.strip(), is_hook=script != name)]
            for inner in called:
                own = list(_expand_script(package, inner, callers))
                if own and words[0] not in MULTI_SCRIPT_LAUNCHERS:  # further arguments go to its last command
                    further = [word for word in words[words.index(inner) + 1 :] if word != "--"]
                    last = own.pop()
                    own.append(replace(last, words=last.words + further, text=f"{last.text} {shlex.join(further)}"))
                commands += own
            # With a `wait`, the commands only run side by side.
            detached = operator == "&" and not re.search(r"\bwait *($|[;&])", package.scripts[script])
            for command in commands:
                all_variables = exported | variables | command.variables
                yield replace(command, variables=all_variables, in_background=command.in_background or detached)


def _words(command: str) -> list[str]:
    """Up to any pipe or redirection."""
    command = command.replace(" 2>", " >")  # shlex would take the 2 for an argument
    lexer = shlex.shlex(command, posix=True, punctuation_chars="&|;<>")
    lexer.whitespace_split = True
    lexer.commenters = ""
    try:
        return list(takewhile(lambda word: not _is_operator(word), lexer))
    except ValueError:  # an unclosed quote
        return []


def _is_operator(word: str) -> bool:
    return word != "" and set(word) <= set("&|<>")


def _without_launchers(package: NpmPackage, words: list[str]) -> tuple[list[str], dict[str, str]]:
    """The command that launchers and coverage tools are asked to start, and the variables set for it."""
    variables = {}
    follows_launcher = False
    for index, word in enumerate(words):
        name, equals, value = word.partition("=")
        if equals and name.isidentifier():
            variables[name] = INHERITED_NODE_OPTIONS.sub("", value)
            continue
        follows_launcher = follows_launcher or word in LAUNCHERS
        if not follows_launcher or _program_name(word) in KNOWN_PROGRAMS or _called_scripts(package, words[index:]):
            return words[index:], variables
    return [], variables


def _called_scripts(package: NpmPackage, words: list[str]) -> list[str]:
    names = [word for word in words[1:] if not word.startswith("-") and word not in ("run", "run-script")]
    if words[0] in MULTI_SCRIPT_LAUNCHERS:
        return [script for name in names for script in fnmatch.filter(package.scripts, MANAGER_PREFIX.sub("", name))]
    if words[0] in MANAGERS or words[:2] == ["node", "--run"]:
        return [name for name in names[:1] if name in package.scripts]
    return []


def _program_name(word: str) -> str:
    return SCRIPT_EXTENSION.sub("", posixpath.basename(word))


def _as_runner_command(command: ScriptCommand) -> RunnerCommand | None:
    bare = _find_runner(command.words)
    if bare is None:
        return None
    options, patterns = split_arguments(bare.runner, command.words[len(bare.program) :])
    if bare.runner == "vitest" and patterns and patterns[0] in ("run", "watch", "dev", "typecheck"):
        subcommand = patterns.pop(0)
        if subcommand == "typecheck":
            options.append(subcommand)
    return replace(bare, options=tuple(options), patterns=tuple(patterns), variables=command.variables)


def _find_runner(words: list[str]) -> RunnerCommand | None:
    """The runner that a command starts, without its arguments."""
    program = _program_name(words[0])
    if program in JEST_WRAPPERS and words[1:2] == ["test"]:
        return RunnerCommand("jest", (words[0], "test"))
    if program in RUNNER_OF_PROGRAM:
        return RunnerCommand(RUNNER_OF_PROGRAM[program], (words[0],))
    if program not in INTERPRETERS:
        return None
    for index, word in enumerate(words):
        if "node_modules/" in word and _program_name(word) in RUNNER_OF_PROGRAM:
            return RunnerCommand(RUNNER_OF_PROGRAM[_program_name(word)], tuple(words[: index + 1]))
    return RunnerCommand("node" if "--test" in words else "script", (words[0],))
