"""One container a sandbox, with layers as read-only volumes."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from runner.errors import SetupError
from runner.records import digest
from runner.sandbox.base import DEFAULT_IMAGE, LAYERS, NOBODY, ROOT, SHELL, BuildSettings, Launch
from runner.settings import setting

if TYPE_CHECKING:
    from runner.sandbox.channel import Channel
    from runner.storage.home import Home


def _prefix(home: "Home") -> str:
    return f"ownbench-{digest(str(home.path))[:8]}-"


class DockerSettings(BuildSettings):
    base_image: str | None = setting(None, "Image to run on. Unset: the official one of each task's language.")
    dockerfile: Path | None = setting(None, "Builds the base image; its folder is the build context.")
    relay_image: str | None = setting(None, "Image with python3 for the gateway's relay, if the base has none.")
    build_network: str | None = setting(None, "Network of builds. Unset: the bridge, or the host's if there is none.")
    user: str = setting(f"{NOBODY}:{NOBODY}", "User that runs tests and agents.")


class DockerSandbox(DockerSettings):
    @property
    def name(self) -> str:
        return "docker"

    @property
    def on_host(self) -> bool:
        return False

    def check(self) -> str:
        from runner.sandbox import engine

        if self.dockerfile and not self.dockerfile.is_file():
            raise SetupError(f"sandbox.dockerfile: there is no file {self.dockerfile}.")
        try:
            return f"engine {engine.api().version()['Version']}"
        except engine.ENGINE_ERRORS:
            where = os.environ.get("DOCKER_HOST", "its usual socket")
            raise SetupError(f"No Docker engine answers at {where}. Start one, or use sandbox=bwrap.") from None

    def system(self, image: str, packages: Sequence[str], home: "Home") -> str:
        from runner.sandbox import engine, images
        from runner.sandbox.layers import certificates

        with engine.engine_errors(), home.lock("images"):
            if self.dockerfile:
                base = images.built(self.dockerfile.resolve(), self._network())
            else:
                base = images.pulled(self.base_image or image)
            base = images.with_bytecode(base, home)
            return images.with_packages(base, packages, self._network(), certificates(self)) if packages else base

    def volume(self, home: "Home", name: str) -> str:
        return _prefix(home) + name  # the engine makes it when it is first mounted

    def volumes(self, home: "Home") -> set[str]:
        from runner.sandbox import engine

        with engine.engine_errors():
            found = engine.api().volumes(filters={"name": _prefix(home)})["Volumes"] or ()
        return {volume["Name"].removeprefix(_prefix(home)) for volume in found}

    def remove_volume(self, home: "Home", name: str) -> None:
        from runner.sandbox import engine

        volume = self.volume(home, name)
        with engine.engine_errors():
            for container in engine.api().containers(all=True, filters={"volume": volume}):
                engine.remove_and_wait(container["Id"])
            engine.api().remove_volume(volume, force=True)

    def mount_point(self, volume: str, name: str) -> str:
        return f"{LAYERS}/{name}"

    def start(self, launch: Launch) -> "Channel":
        from runner.sandbox import engine

        limits = launch.limits
        writable = "rw,exec,mode=1777" + (f",size={limits.disk_mb}m" if limits else "")
        config: dict[str, Any] = {
            "binds": [f"{mount.volume}:{mount.path}:{'rw' if mount.writable else 'ro'}" for mount in launch.mounts]
            + [f"/dev/null:{path}:ro" for path in launch.hidden if not path.endswith("/")],
            "tmpfs": dict.fromkeys((ROOT, "/tmp", "/var/tmp", "/run"), writable)
            | {path.rstrip("/"): "ro,size=4k" for path in launch.hidden if path.endswith("/")},
            "security_opt": ["no-new-privileges"],
        }
        if not limits:
            return engine.ContainerChannel(launch.system, SHELL, "0", network_mode=self._network(), **config)
        return engine.ContainerChannel(
            launch.system,
            SHELL,
            self.user,
            lambda: self._relay(launch.system),
            network_mode="none",
            read_only=True,
            cap_drop=["ALL"],
            mem_limit=f"{limits.memory_mb}m",
            memswap_limit=f"{limits.memory_mb}m",
            pids_limit=limits.processes,
            shm_size=f"{limits.disk_mb}m",
            **config,
        )

    def sweep(self) -> None:
        from runner.sandbox import engine

        engine.sweep()

    def _network(self) -> str:
        from runner.sandbox import engine

        with engine.engine_errors():
            return self.build_network or engine.default_build_network()

    def _relay(self, system: str) -> str:
        from runner.sandbox import images

        if not self.relay_image and images.has_python(system):
            return system
        return images.pulled(self.relay_image or f"{DEFAULT_IMAGE}-slim")
