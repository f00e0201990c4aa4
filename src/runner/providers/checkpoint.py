"""Where replies are kept until their attempt ends."""

from typing import Any, Protocol


class Checkpoint(Protocol):
    """Notes on one trial that outlive a killed run, so that a resumed attempt need not pay again."""

    def read(self) -> list[dict[str, Any]]: ...

    def append(self, note: dict[str, Any]) -> None: ...
