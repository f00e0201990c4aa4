"""Builds layers once, and opens sandboxes on them."""

import os
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path

from runner.config.schema.limits import Limits
from runner.errors import InfrastructureError
from runner.records import Record, digest
from runner.sandbox.base import Launch, Mount, Recipe, Sandbox
from runner.sandbox.session import Session
from runner.storage.git import File
from runner.storage.home import Home

DOWNLOADS = "downloads"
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
    def __init__(self, message: str, log: str = "") -> None:
        super().__init__(message, log)
        self.message, self.log = message, log

    def __str__(self) -> str:
        return f"{self.message}\n{self.log[-2000:]}".strip()


class Layer(Record):
    name: str
    key: str
    system: str
    volume: str
    path: str  # inside the sandbox
    lock: str = ""
    host_paths: tuple[str, ...] = ()
    hidden: tuple[str, ...] = ()

    @property
    def digest(self) -> str:
        return digest(self.key, self.lock)


def certificates(sandbox: Sandbox) -> Path | None:
    named = sandbox.ca_bundle or os.environ.get("SSL_CERT_FILE")
    return Path(named) if named else None


class LayerCache:
    def __init__(self, sandbox: Sandbox, home: Home, limits: Limits, private: Sequence[str] = ()) -> None:
        """`private` are host folders that no sandbox may see, even where they lie among the system's."""
        self.sandbox, self.limits, self._home = sandbox, limits, home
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
        return Session(self.sandbox.start(launch), self.limits)

    def _find_or_build(self, recipe: Recipe, key: str) -> Layer | BuildError:
        finished = self._home.cache("layers")
        exists = key in self.sandbox.volumes(self._home)
        if exists and (layer := finished.get(key, Layer)) and layer.volume == self.sandbox.volume(self._home, key):
            return layer
        finished.forget(key)
        if exists:
            self.sandbox.remove_volume(self._home, key)
        try:
            layer = self._build(recipe, key)
        except BuildError as error:
            self.sandbox.remove_volume(self._home, key)
            return error
        finished.put(key, layer)
        return layer

    def _mount(self, volume_name: str, name: str) -> Mount:
        volume = self.sandbox.volume(self._home, volume_name)
        return Mount(volume, self.sandbox.mount_point(volume, name), writable=True)

    def _build(self, recipe: Recipe, key: str) -> Layer:
        system = self._system(recipe.image, recipe.system_packages)
        target, downloads = self._mount(key, recipe.name), self._mount(DOWNLOADS, DOWNLOADS)
        launch = Launch(system, [target, downloads], recipe.host_paths, self._private)
        with Session(self.sandbox.start(launch), self.limits) as session:
            if recipe.archive:
                session.extract(recipe.archive())
            session.write(
                {name: File(data) for name, data in {**recipe.files, "built/lock": b""}.items()}, session.scratch
            )
            folders = {"OWNBENCH_ENV": target.path, "OWNBENCH_CACHE": downloads.path}
            variables = self._lend_host_settings(recipe, session) | dict(recipe.variables) | folders
            done = session.run(f"set -e\n{recipe.script}", self.limits.build_seconds, variables)
            if not done.ok:
                cause = (
                    f"passed the limit on {done.stopped_by}" if done.stopped_by else f"ended with status {done.status}"
                )
                raise BuildError(f"Building `{recipe.name}` {cause}.", re.sub(r"://[^/@\s]+@", "://***@", done.output))
            session.run(FINISH.format(globs=" ".join(recipe.hide)), self.limits.build_seconds, folders)
            built = {
                name: file.data.decode(errors="replace")
                for name, file in session.read(f"{session.scratch}/built", 64).items()
            }
        return Layer(
            name=recipe.name,
            key=key,
            system=system,
            volume=target.volume,
            path=target.path,
            lock=built["lock"],
            host_paths=recipe.host_paths,
            hidden=tuple(built["hidden"].splitlines()),
        )

    def _lend_host_settings(self, recipe: Recipe, session: Session) -> dict[str, str]:
        """Index settings and certificates go into the build's memory, never into the layer."""
        patterns = (*PROXIES, *recipe.host_variables, *self.sandbox.build_variables)
        variables = {name: value for name, value in os.environ.items() if any(fnmatchcase(name, p) for p in patterns)}
        files = {name: File(path.read_bytes()) for name in recipe.host_files if (path := Path.home() / name).is_file()}
        if bundle := certificates(self.sandbox):
            files["ca.pem"] = File(bundle.read_bytes())
            variables |= dict.fromkeys(TRUST_VARIABLES.split(), f"{session.home}/ca.pem")
        session.write(files, session.home)
        return variables | dict(recipe.secrets)
