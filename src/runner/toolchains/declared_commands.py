"""How a project itself starts its test runner, going by its tox.ini and its Makefile."""

import configparser
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

from runner.toolchains.base import Project

MAKE_RECIPE = re.compile(r"^(?:test|tests|check)\s*:(?!=).*\n((?:\t.*\n?)+)", re.M)
TOX_DEFAULT = re.compile(r"\{(?:posargs|env:\w+):([^{}]*)\}")
TOX_NOTHING = re.compile(r"\{posargs\}|\{(toxinidir|tox_root)\}/")
ASSIGNMENT = re.compile(r"([A-Za-z_]\w*) *= *(.*)")
NOT_LITERAL = re.compile(r"[{}$`]")
TEST_VERB = re.compile("test")  # as in `go test` and `$(CARGO) test`
TAKE_A_VALUE = ("-tags", "--tags", "--features")
MAY_TAKE_A_VALUE = re.compile(r"-\w|-tags|--[\w-]+")
PLACEHOLDER = "{}"


class DeclaredCommand(NamedTuple):
    """Without the parts that only tox or make can fill in."""

    arguments: list[str]
    variables: dict[str, str]

    def options(self, *names: str) -> list[str]:
        """Those of these names, each joined to its value."""
        pairs = pairwise([*self.arguments, ""])
        joined = [f"{word}={value}" if word in TAKE_A_VALUE else word for word, value in pairs]
        return [word for word in joined if word.partition("=")[0] in names]


def declared_command(project: Project, program: re.Pattern[str]) -> DeclaredCommand:
    """`program` matches the runner's name. A wide environment does without, in case these were the trouble."""
    for line, variables in () if project.environment.wide else _commands(project):
        try:
            words = shlex.split(line.lstrip("\t@- "), comments=True)
        except ValueError:
            continue
        start = next((place for place, word in enumerate(words) if program.fullmatch(word.rpartition("/")[2])), None)
        if start is None or "install" in words[:start]:
            continue
        variables |= _literal_assignments(words[:start])
        return DeclaredCommand(_literal_arguments(words[start + 1 :]), variables)
    return DeclaredCommand([], {})


def _commands(project: Project) -> Iterator[tuple[str, dict[str, str]]]:
    tox = configparser.RawConfigParser(strict=False)
    with suppress(configparser.Error):
        tox.read_string(project.text("tox.ini"))
    variables = _literal_assignments(
        tox.get("testenv", "setenv", fallback=tox.get("testenv", "set_env", fallback="")).splitlines()
    )
    for line in tox.get("testenv", "commands", fallback="").replace("\\\n", " ").splitlines():
        if not line.partition(" ")[0].endswith(":"):  # `py38: pytest` is for some environments only
            yield TOX_NOTHING.sub("", TOX_DEFAULT.sub(r"\1", line)), dict(variables)
    for recipe in MAKE_RECIPE.findall(project.text("Makefile").replace("\\\n", " ")):
        yield from ((line, {}) for line in recipe.splitlines())


def _literal_assignments(lines: list[str]) -> dict[str, str]:
    matches = filter(None, (ASSIGNMENT.fullmatch(TOX_DEFAULT.sub(r"\1", line)) for line in lines))
    return {match[1]: match[2] for match in matches if not NOT_LITERAL.search(match[2]) and match[1] != "PATH"}


def _literal_arguments(words: list[str]) -> list[str]:
    """Up to the end of the command."""
    kept: list[str] = []
    for word in words:
        if word in ("&&", "||", ";", "|") or word.startswith((">", "2>")):
            break
        kept.append(PLACEHOLDER if NOT_LITERAL.search(word) else word)
    # An option goes with the value that it may have lost.
    return [
        word
        for word, following in pairwise([*kept, ""])
        if word != PLACEHOLDER and not (following == PLACEHOLDER and MAY_TAKE_A_VALUE.fullmatch(word))
    ]
