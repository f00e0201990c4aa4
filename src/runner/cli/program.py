"""From the command line to an exit status. Nothing heavy is imported until the input is known to be good."""

import logging
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module

from runner.cli.arguments import Arguments, parse
from runner.cli.log_file import LogFile, printable
from runner.cli.status import ExitStatus
from runner.errors import InfrastructureError, SetupError
from runner.log import phase
from runner.redaction import hide_secret_variables, redact

logger = logging.getLogger(__name__)

# Each verb is the function of that name, in this module of cli/verbs/.
VERB_MODULES = {
    "run": "running",
    "mine": "mining",
    "plan": "planning",
    "compare": "results",
    "review": "results",
    "report": "results",
    "ui": "results",
    "export": "exporting",
    "doctor": "upkeep",
    "clean": "upkeep",
}


def run_program(words: Sequence[str]) -> ExitStatus:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    log = LogFile()
    try:
        status = _dispatch(words, log)
    except SetupError as error:
        logger.error("%s", error)
        _print_error(str(error))
        status = ExitStatus.BAD_INPUT
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = ExitStatus.UNFINISHED
    except (InfrastructureError, OSError) as error:
        logger.exception("The command cannot go on")
        _print_error(str(error))
        status = ExitStatus.UNFINISHED
    except KeyboardInterrupt:
        status = ExitStatus.UNFINISHED
    except Exception as error:
        logger.exception("Unexpected error")
        summary = redact(f"{type(error).__name__}: {error}").partition("\n")[0][:200]
        _print_error(f"ownbench stopped unexpectedly ({summary}).\nThe details are in {log.ensure_written()}")
        status = ExitStatus.CRASHED
    logger.info("Exit status %d (%s)", status, status.name.lower())
    return status


def _print_error(message: str) -> None:
    print("error:", printable(message), file=sys.stderr)


def _dispatch(words: Sequence[str], log: LogFile) -> ExitStatus:
    if words[:1] == ["--complete"]:
        from runner.cli.help import completions

        print(*completions("".join(words[1:])), sep="\n")
        return ExitStatus.FINISHED
    arguments = parse(words)
    about = _about(arguments)
    if about:
        print(about)
        return ExitStatus.FINISHED
    if "verbose" in arguments.flags:
        log.show_live()
    from runner.cli.invocation import Invocation

    with phase("Reading the config"):
        invocation = Invocation.of(arguments, words)
    if "config" in arguments.flags:
        print(invocation.config_text(), end="")
        return ExitStatus.FINISHED
    for config in invocation.configs.values():
        hide_secret_variables(config.environment.variables)
    verb = getattr(import_module(f"runner.cli.verbs.{VERB_MODULES[arguments.verb]}"), arguments.verb)
    with phase(f"ownbench {arguments.verb}"):
        return ExitStatus(verb(invocation, log))


def _about(arguments: Arguments) -> str | None:
    """The text of a flag that needs no config."""
    if "version" in arguments.flags:
        from importlib.metadata import version

        return f"ownbench {version('ownbench')}"
    if arguments.flags & {"help", "completion"}:
        from runner.cli.help import COMPLETION, help_text

        return help_text() if "help" in arguments.flags else COMPLETION
    return None
