"""What a sandbox is. One starts a sealed shell and keeps volumes; `Session` and `Layers` do the rest."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol

from runner.config.schema.limits import Limits
from runner.settings import Settings, setting

if TYPE_CHECKING:
    from runner.sandbox.channel import Channel
    from runner.storage.home import Home

ROOT = "/sandbox"
LAYERS = "/opt/ownbench"
NOBODY = "65534"
DEFAULT_IMAGE = "python:3.12"
# The first process: it cannot be signalled from inside, and everything in the sandbox ends with it.
SHELL = ("sh", "-c", "command -v bash >/dev/null && exec bash --norc; exec sh")


@dataclass(frozen=True)
class Recipe:
    """How to make a layer: a folder that is built once, with network, and is read-only afterwards.

    `script` fills `$OWNBENCH_ENV`, and may write the versions it chose to `$OWNBENCH_ENV/lock`. Downloads can be
    kept in `$OWNBENCH_CACHE`, which only builds see.
    """

    name: str
    script: str
    key: tuple[object, ...] = ()  # what else decides the content, such as the dependency files
    variables: Mapping[str, str] = field(default_factory=dict)
    files: Mapping[str, bytes] = field(default_factory=dict)  # put in `$OWNBENCH_SCRATCH`
    archive: Callable[[], bytes] | None = None  # a tar for the working folder; not part of the key
    image: str = DEFAULT_IMAGE  # under Docker, unless the user names one
    system_packages: tuple[str, ...] = ()
    host_paths: tuple[str, ...] = ()  # folders of the host's programs, for sandboxes that run on the host
    host_variables: tuple[str, ...] = ()  # patterns of the host's index settings; only the build sees them
    host_files: tuple[str, ...] = ()  # likewise, relative to the user's home folder
    secrets: Mapping[str, str] = field(default_factory=dict, repr=False)  # likewise, as variables
    hide: tuple[str, ...] = ()  # shell globs of system files that may hold a later copy of the project


class Mount(NamedTuple):
    volume: str
    path: str
    writable: bool = False


@dataclass(frozen=True)
class Launch:
    system: str
    mounts: Sequence[Mount] = ()
    host_paths: Sequence[str] = ()
    hidden: Sequence[str] = ()  # folders end in a slash
    limits: Limits | None = None  # None for a build, which alone has network


class BuildSettings(Settings):
    ca_bundle: Path | None = setting(None, "Certificates that builds trust. Unset: `$SSL_CERT_FILE`, if any.")
    build_variables: tuple[str, ...] = setting((), "Names of more host variables that builds, and only builds, see.")


class Sandbox(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def on_host(self) -> bool:
        """Whether it runs the host's programs rather than an image's."""

    @property
    def ca_bundle(self) -> Path | None: ...

    @property
    def build_variables(self) -> tuple[str, ...]: ...

    def check(self) -> str:
        """Its version. Raises SetupError, naming the fix, if it cannot run here."""

    def system(self, image: str, packages: Sequence[str], home: "Home") -> str:
        """Make the base system ready, and identify it by content."""

    def volume(self, home: "Home", name: str) -> str:
        """A folder that outlives sandboxes, made if missing."""

    def volumes(self, home: "Home") -> set[str]: ...

    def remove_volume(self, home: "Home", name: str) -> None: ...

    def mount_point(self, volume: str, name: str) -> str: ...

    def start(self, launch: Launch) -> "Channel":
        """A running `SHELL`."""

    def sweep(self) -> None:
        """Remove what this process and dead ones left behind."""
