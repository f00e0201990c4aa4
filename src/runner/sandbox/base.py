"""The interface of a sandbox plug-in, and the recipes from which layers are built."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Protocol

from runner.config.schema.limits import Limits
from runner.sandbox.channel import Channel
from runner.settings import Settings, setting
from runner.storage.home import Home

ROOT = Channel.root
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
    """A volume, as `Sandbox.volume` names it, and the path at which it appears in a sandbox."""

    volume: str
    path: str
    writable: bool = False


@dataclass(frozen=True)
class Launch:
    """What one sandbox is started with."""

    system: str  # as `Sandbox.system` identified it
    mounts: Sequence[Mount] = ()
    host_paths: Sequence[str] = ()  # to show read-only, where the sandbox runs the host's programs
    hidden: Sequence[str] = ()  # to mask; folders of an image end in a slash
    limits: Limits | None = None  # None for a build, which alone has network


class BuildSettings(Settings):
    """The keys that every sandbox has."""

    ca_bundle: Path | None = setting(None, "Certificates that builds trust. Unset: `$SSL_CERT_FILE`, if any.")
    build_variables: tuple[str, ...] = setting((), "Names of more host variables that builds, and only builds, see.")


class Sandbox(Protocol):
    """Starts isolated shells, and keeps volumes: folders that outlive them. ownbench does the rest through the shell.

    Derive from `BuildSettings`, which has `ca_bundle` and `build_variables` and makes your fields config keys. The
    object is pickled with each job, and its methods are called from many threads.
    """

    @property
    def name(self) -> str:
        """A short name for messages. It is part of each layer's cache key."""

    @property
    def on_host(self) -> bool:
        """Whether it runs the host's programs rather than an image's."""

    @property
    def ca_bundle(self) -> Path | None: ...

    @property
    def build_variables(self) -> tuple[str, ...]: ...

    def check(self) -> str:
        """Its version. Raises SetupError, naming the fix, if it cannot run here."""

    def system(self, image: str, packages: Sequence[str], home: Home) -> str:
        """Make an image ready with these Debian packages. Returns an id that changes whenever its content does."""

    def volume(self, home: Home, name: str) -> str:
        """What to put in a `Mount` for the volume of this name. A missing volume is made, at the latest by `start`."""

    def volumes(self, home: Home) -> set[str]:
        """The names of the volumes that exist for this home."""

    def remove_volume(self, home: Home, name: str) -> None: ...

    def mount_point(self, volume: str, name: str) -> str:
        """The path at which to mount a volume that holds the layer `name`, usually under `LAYERS`."""

    def start(self, launch: Launch) -> Channel:
        """Run `SHELL` in a new sandbox, with none of the host's variables.

        The shell must be process 1 or lead its own process group, as it kills the others when a limit is passed.
        The sandbox enforces the limits on memory, disk and processes; ownbench enforces those on time and output.
        """

    def sweep(self) -> None:
        """Remove the sandboxes that this process and dead ones left behind. Volumes stay."""
