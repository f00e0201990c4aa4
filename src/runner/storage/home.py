"""The home folder: task sets, environments, caches and runs."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, ValidationError

from runner.storage.files import Model, locked, replace


@dataclass(frozen=True)
class Home:
    """The folder that the `home` key names. Only its user can read it."""

    path: Path

    def folder(self, *names: str) -> Path:
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder = self.path.joinpath(*names)
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def lock(self, name: str) -> AbstractContextManager[None]:
        return locked(self.folder("locks") / name)

    def in_use(self) -> AbstractContextManager[None]:
        """Any number of commands may work here at once."""
        return locked(self.folder("locks") / "home", shared=True)

    def alone(self) -> AbstractContextManager[None]:
        """Keep other commands out. Raises SetupError if one is at work."""
        return locked(self.folder("locks") / "home", busy=f"Another ownbench is working in {self.path}.")

    def cache(self, name: str) -> "Cache":
        return Cache(self.folder("cache", name))


@dataclass(frozen=True)
class Cache:
    """Records under content keys. Anything here can be made again."""

    path: Path

    def get(self, key: str, kind: type[Model]) -> Model | None:
        try:
            return kind.model_validate_json((self.path / f"{key}.json").read_bytes())
        except (FileNotFoundError, ValidationError):
            return None

    def put(self, key: str, record: BaseModel) -> None:
        replace(self.path / f"{key}.json", record.model_dump_json())

    def forget(self, key: str) -> None:
        (self.path / f"{key}.json").unlink(missing_ok=True)
