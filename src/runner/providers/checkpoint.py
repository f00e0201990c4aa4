"""Where replies are kept until their attempt ends."""

from typing import Any, Protocol


class Checkpoint(Protocol):
    """JSON entries about one trial that outlive a killed run, so that a resumed attempt need not pay again."""

    def read(self) -> list[dict[str, Any]]: ...

    def append(self, entry: dict[str, Any], /) -> None: ...
