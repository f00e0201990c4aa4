"""The command line as people type it. Values stay text here; the schema decides what they mean."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from runner.config.loading.values import did_you_mean
from runner.errors import SetupError

VERBS = {
    "run": "attempt and grade the tasks (the default)",
    "mine": "find and validate tasks, and show why changes were dropped",
    "plan": "show what `run` would do and cost; calls no model",
    "compare": "is the candidate better or worse than the baseline?",
    "review": "judge patches in the browser, blind to the model, or import reviews",
    "report": "write the HTML, Markdown and CSV reports again",
    "export": "write tasks or patches in SWE-bench or Harbor form",
    "ui": "open MLflow at the trend of a run's repository",
    "doctor": "check git, sandboxes, toolchains, keys, disk and tracking",
    "clean": "reclaim environments and caches; never results",
}
FLAGS = {
    "-h": "help",
    "--help": "help",
    "--version": "version",
    "-m": "multirun",
    "--multirun": "multirun",
    "-v": "verbose",
    "--verbose": "verbose",
    "--cfg": "config",
    "-c": "config",
    "--completion": "completion",
    "--complete": "complete",
}
KEY = re.compile(r"(?:\+\+?|--)?([A-Za-z_][\w./-]*)")


@dataclass
class Arguments:
    verb: str = "run"
    flags: set[str] = field(default_factory=set)
    overrides: dict[str, str] = field(default_factory=dict)


def parse(words: Sequence[str]) -> Arguments:
    arguments, rest, verb = Arguments(), list(words), None
    while rest:
        word = rest.pop(0)
        name, equals, value = word.partition("=")
        key = KEY.fullmatch(name)
        if word in FLAGS:
            arguments.flags.add(FLAGS[word])
            rest = rest[1:] if FLAGS[word] == "config" and rest[:1] in (["job"], ["all"]) else rest
        elif key and equals:
            arguments.overrides[key[1]] = value
        elif key and word.startswith("--") and rest:  # how `mlflow run` passes parameters
            arguments.overrides[key[1]] = rest.pop(0)
        elif word in VERBS and not verb:
            arguments.verb = verb = word
        else:
            hint = "" if verb else did_you_mean(word, list(VERBS))
            raise SetupError(
                f"`{word}` is neither a verb nor a key=value.{hint or ' Put quotes around a value with spaces.'}"
            )
    return arguments
