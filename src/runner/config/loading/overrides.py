"""An override as it was typed. This module imports nothing heavy, so that `--help` and typos are quick."""

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches


@dataclass(frozen=True)
class ConfigOverride:
    """`key=text`. The text stays as it was typed until the key's type is known."""

    key: str
    text: str = ""
    prefix: str = ""  # `+`, `++` or `~`

    @property
    def deletes(self) -> bool:
        return self.prefix == "~"

    def __str__(self) -> str:
        if self.deletes and not self.text:
            return f"~{self.key}"
        return f"{self.prefix}{self.key}={self.text}"


def did_you_mean(word: str, known: Iterable[str]) -> str:
    close = get_close_matches(word, known, n=1, cutoff=0.7)
    return f" Did you mean {close[0]}?" if close else ""
