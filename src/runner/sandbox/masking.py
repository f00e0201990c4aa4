"""Keeps the values of a sandbox's variables out of the log."""

import re
import shlex

from runner.redaction import MASK, SHORTEST_SECRET, redact

# `export NAME=VALUE`, in either form that `shlex.quote` gives the assignment.
EXPORT_LINE = re.compile(r"""\bexport (\w+=[\w@%+=:,./-]*|'[^']*'(?:"'"'[^']*')*)$""", re.MULTILINE)


class VariableMask:
    """Learns values from the exports in scripts, and masks them there and in what commands print."""

    def __init__(self) -> None:
        self._names: dict[str, str] = {}  # by value

    def script(self, script: str) -> str:
        return EXPORT_LINE.sub(self._learn, script)

    def output(self, output: str) -> str:
        for value in sorted(self._names, key=len, reverse=True):
            output = output.replace(value, f"${self._names[value]}")
        return redact(output)

    def _learn(self, export: re.Match[str]) -> str:
        name, _, value = shlex.split(export[1])[0].partition("=")
        if len(value) >= SHORTEST_SECRET:
            self._names[value] = name
        return f"export {name}={MASK}"
