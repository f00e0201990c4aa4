"""Builds layers once, and opens sandboxes on them."""

import fnmatch
import logging
import os
import re
import time
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from runner.config.schema.limits import Limits
from runner.errors import InfrastructureError
from runner.log import phase
from runner.records import Record, digest
from runner.redaction import hide, hide_secret_variables
from runner.sandbox.base import Launch, Mount, Recipe, Sandbox
from runner.sandbox.session import CommandResult, Session
from runner.storage.git import File
from runner.storage.home import Home

logger = logging.getLogger(__name__)

DOWNLOADS = "downloads"  # the volume that all builds share
URL_CREDENTIALS = re.compile(r"(?<=://)[^/@\s]+(?=@)")
PROXIES = ("*_proxy", "*_PROXY")
TRUST_VARIABLES = (
    "SSL_CERT_FILE PIP_CERT REQUESTS_CA_BUNDLE CURL_CA_BUNDLE NODE_EXTRA_CA_CERTS CARGO_HTTP_CAINFO GIT_SSL_CAINFO"
)
FINISH = """
chmod -R a+rX "$OWNBENCH_ENV"
cat "$OWNBENCH_ENV/lock" >"$OWNBENCH_SCRATCH/built/lock" 2>/dev/null
for path in {globs}; do
  if [ -d "$path" ]; then (cd -P "$path" && echo "$PWD/"); elif [ -f "$path" ]; then echo "$path"; fi
done | sort -u >"$OWNBENCH_SCRATCH/built/hidden"
"""


class BuildError(InfrastructureError):
    """A recipe's script failed. `log` is what it printed."""

    def __init__(self, message: str, log: str = "") -> None:
        super().__init__(message, log)
        self.message = message
        self.log = log

    def __str__(self) -> str:
        return f"{self.message}\n{self.log[-2000:]}".strip()


class Layer(Record):
    """A folder that was built from a `Recipe`, and is mounted read-only in sandboxes."""

    name: str
    key: str
    system: str
    volume: str
    path: str  # inside the sandbox
    lock: str = ""  # the versions that the build chose
    host_paths: tuple[str, ...] = ()
    hidden: tuple[str, ...] = ()

    @property
    def digest(self) -> str:
        return digest(self.key, self.lock)


def certificates(sandbox: Sandbox) -> Path | None:
    named = sandbox.ca_bundle or os.environ.get("SSL_CERT_FILE")
    return Path(named) if named else None


def _host_variables(patterns: Sequence[str]) -> dict[str, str]:
    return {name: os.environ[name] for pattern in patterns for name in fnmatch.filter(os.environ, pattern)}


def _require_success(recipe: Recipe, result: CommandResult) -> None:
    output = URL_CREDENTIALS.sub("***", result.output)
    if result.stopped_by:
        raise BuildError(f"Building `{recipe.name}` passed the limit on {result.stopped_by}.", output)
    if result.status:
        raise BuildError(f"Building `{recipe.name}` ended with status {result.status}.", output)
    if output.strip():
        logger.debug("Building `%s` printed: %s", recipe.name, output[-4000:])


class LayerCache:
    """The layers of one home, for one kind of sandbox."""

    def __init__(self, sandbox: Sandbox, home: Home, limits: Limits, private: Sequence[str] = ()) -> None:
        """`private` are host folders that no sandbox may see, even where they lie among the system's."""
        self.sandbox = sandbox
        self.limits = limits
        self._home = home
        self._private = [str(home.path), *private] if sandbox.on_host else []
        self._system = cache(lambda image, packages: sandbox.system(image, packages, home))
        self._known: dict[str, Layer | BuildError] = {}

    def key(self, recipe: Recipe) -> str:
        system = self._system(recipe.image, recipe.system_packages)
        content = (recipe.script, recipe.key, recipe.variables, recipe.files, recipe.host_paths, recipe.hide)
        return digest(self.sandbox.name, system, recipe.name, content)

    def get(self, recipe: Recipe) -> Layer:
        """The layer, built if need be. A failure is remembered until the process ends, and no longer."""
        key = self.key(recipe)
        if key not in self._known:
            with self._home.lock(f"layer-{key}"):
                if key not in self._known:
                    self._known[key] = self._find_or_build(recipe, key)
        layer = self._known[key]
        if isinstance(layer, BuildError):
            raise BuildError(layer.message, layer.log)
        return layer

    def open(self, layers: Sequence[Layer]) -> Session:
        """A fresh sandbox without network, on the first layer's system."""
        launch = Launch(
            system=layers[0].system,
            mounts=[Mount(layer.volume, layer.path) for layer in layers],
            host_paths=[path for layer in layers for path in layer.host_paths],
            hidden=[*self._private, *(path for layer in layers for path in layer.hidden)],
            limits=self.limits,
        )
        return self._start(launch)

    def _start(self, launch: Launch) -> Session:
        session = Session(self.sandbox.start(launch), self.limits, self.sandbox.name)
        logger.info("%s: started with %s", session.name, ", ".join(mount.volume for mount in launch.mounts))
        return session

    def _find_or_build(self, recipe: Recipe, key: str) -> Layer | BuildError:
        started = time.monotonic()
        finished = self._home.cache("layers")
        exists = key in self.sandbox.volumes(self._home)
        layer = finished.get(key, Layer)
        if exists and layer and layer.volume == self.sandbox.volume(self._home, key):
            logger.info("Layer %s %s: reused in %.2f s", recipe.name, key, time.monotonic() - started)
            return layer
        finished.forget(key)
        if exists:  # an interrupted build left it
            self.sandbox.remove_volume(self._home, key)
        try:
            with phase(f"Building layer {recipe.name} {key}"):
                layer = self._build(recipe, key)
        except BuildError as error:
            self.sandbox.remove_volume(self._home, key)
            return error
        finished.put(key, layer)
        return layer

    def _writable_mount(self, volume_name: str, name: str) -> Mount:
        volume = self.sandbox.volume(self._home, volume_name)
        return Mount(volume, self.sandbox.mount_point(volume, name), writable=True)

    def _build(self, recipe: Recipe, key: str) -> Layer:
        system = self._system(recipe.image, recipe.system_packages)
        target = self._writable_mount(key, recipe.name)
        downloads = self._writable_mount(DOWNLOADS, DOWNLOADS)
        folders = {"OWNBENCH_ENV": target.path, "OWNBENCH_CACHE": downloads.path}
        files = {name: File(data) for name, data in recipe.files.items()}
        seconds = self.limits.build_seconds
        with self._start(Launch(system, [target, downloads], recipe.host_paths, self._private)) as session:
            if recipe.archive:
                session.extract(recipe.archive())
            session.write(files | {"built/lock": File(b"")}, session.scratch)
            variables = {**self._copy_host_settings(recipe, session), **recipe.variables, **folders}
            _require_success(recipe, session.run(f"set -e\n{recipe.script}", seconds, variables))
            _require_success(recipe, session.run(FINISH.format(globs=" ".join(recipe.hide)), seconds, folders))
            built = session.read(f"{session.scratch}/built", limit_mb=64)
        return Layer(
            name=recipe.name,
            key=key,
            system=system,
            volume=target.volume,
            path=target.path,
            lock=built["lock"].data.decode(errors="replace"),
            host_paths=recipe.host_paths,
            hidden=tuple(built["hidden"].data.decode(errors="replace").splitlines()),
        )

    def _copy_host_settings(self, recipe: Recipe, session: Session) -> dict[str, str]:
        """Put index settings and certificates in the build's memory, never in the layer. Returns their variables."""
        named_by_user = _host_variables(self.sandbox.build_variables)
        variables = _host_variables([*PROXIES, *recipe.host_variables]) | named_by_user
        hide_secret_variables(variables)
        for secret in [*named_by_user.values(), *recipe.secrets.values()]:
            hide(secret)
        paths = {name: Path.home() / name for name in recipe.host_files}
        files = {name: File(path.read_bytes()) for name, path in paths.items() if path.is_file()}
        if bundle := certificates(self.sandbox):
            files["ca.pem"] = File(bundle.read_bytes())
            variables |= dict.fromkeys(TRUST_VARIABLES.split(), f"{session.home}/ca.pem")
        session.write(files, session.home)
        return variables | dict(recipe.secrets)
