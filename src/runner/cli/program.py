"""From the command line to an exit status. Nothing heavy is imported until the input is known to be good."""

import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module

from runner.cli.arguments import Arguments, parse
from runner.errors import InfrastructureError, SetupError

FINISHED, UNFINISHED, BAD_INPUT, WORSE = range(4)
MODULES = {
    **dict.fromkeys(("run", "mine"), "running"),
    **dict.fromkeys(("compare", "review", "report", "ui"), "results"),
    **dict.fromkeys(("doctor", "clean"), "upkeep"),
    "plan": "planning",
    "export": "exporting",
}


def run_program(words: Sequence[str]) -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        return _dispatch(words)
    except SetupError as error:
        return _complain(str(error), BAD_INPUT)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return UNFINISHED
    except (InfrastructureError, OSError) as error:
        return _complain(str(error), UNFINISHED)
    except KeyboardInterrupt:
        return UNFINISHED


def _complain(message: str, status: int) -> int:
    print("error:", "".join(c if c.isprintable() or c in "\n\t" else ascii(c)[1:-1] for c in message), file=sys.stderr)
    return status


def _dispatch(words: Sequence[str]) -> int:
    if words[:1] == ["--complete"]:
        from runner.cli.help import completions

        print(*completions("".join(words[1:])), sep="\n")
        return FINISHED
    arguments = parse(words)
    if text := _about(arguments):
        print(text)
        return FINISHED
    from runner.cli.invocation import Invocation

    command = Invocation.of(arguments, words)
    if "config" in arguments.flags:
        print(command.config_text(), end="")
        return FINISHED
    status: int = getattr(import_module(f"runner.cli.verbs.{MODULES[arguments.verb]}"), arguments.verb)(command)
    return status


def _about(arguments: Arguments) -> str | None:
    if "version" in arguments.flags:
        from importlib.metadata import version

        return f"ownbench {version('ownbench')}"
    if arguments.flags & {"help", "completion"}:
        from runner.cli.help import COMPLETION, help_text

        return help_text() if "help" in arguments.flags else COMPLETION
    return None
