"""One container a sandbox, with layers as read-only volumes."""

import os
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from runner.errors import InfrastructureError, SetupError
from runner.records import digest
from runner.sandbox import images
from runner.sandbox.base import DEFAULT_IMAGE, LAYERS, NOBODY, ROOT, SHELL, BuildSettings, Launch
from runner.sandbox.channel import Channel
from runner.sandbox.engine import OWNER, ContainerChannel, api, default_build_network, engine_errors, remove_container
from runner.sandbox.layers import certificates
from runner.sandbox.owners import is_abandoned, this_process
from runner.settings import setting
from runner.storage.home import Home

WRITABLE = (ROOT, "/tmp", "/var/tmp", "/run")


class DockerSettings(BuildSettings):
    """The keys of `sandbox=docker`, which `sandbox=auto` has too."""

    base_image: str | None = setting(None, "Image to run on. Unset: the official one of each task's language.")
    dockerfile: Path | None = setting(None, "Builds the base image; its folder is the build context.")
    relay_image: str | None = setting(None, "Image with python3 for the gateway's relay, if the base has none.")
    build_network: str | None = setting(None, "Network of builds. Unset: the bridge, or the host's if there is none.")
    user: str = setting(f"{NOBODY}:{NOBODY}", "User that runs tests and agents.")


class DockerSandbox(DockerSettings):
    """Runs each sandbox as a container, whose limits the kernel enforces."""

    name: ClassVar[str] = "docker"
    on_host: ClassVar[bool] = False

    def check(self) -> str:
        if self.dockerfile and not self.dockerfile.is_file():
            raise SetupError(f"sandbox.dockerfile: there is no file {self.dockerfile}.")
        try:
            with engine_errors():
                return f"engine {api().version()['Version']}"
        except InfrastructureError as error:
            where = os.environ.get("DOCKER_HOST", "its usual socket")
            raise SetupError(f"No Docker engine answers at {where}. Start one, or use sandbox=bwrap.") from error

    def system(self, image: str, packages: Sequence[str], home: Home) -> str:
        with engine_errors(), home.lock("images"):
            if self.dockerfile:
                system = images.build(self.dockerfile.resolve(), self._network())
            else:
                system = images.pull(self.base_image or image)
            system = images.with_bytecode(system, home)
            if packages:
                system = images.with_packages(system, packages, self._network(), certificates(self))
            return system

    def volume(self, home: Home, name: str) -> str:
        return f"ownbench-{digest(str(home.path))[:8]}-{name}"  # the engine makes it when it is first mounted

    def volumes(self, home: Home) -> set[str]:
        prefix = self.volume(home, "")
        with engine_errors():
            found = api().volumes(filters={"name": prefix})["Volumes"] or ()
        return {volume["Name"].removeprefix(prefix) for volume in found}

    def remove_volume(self, home: Home, name: str) -> None:
        volume = self.volume(home, name)
        with engine_errors():
            for container in api().containers(all=True, filters={"volume": volume}):
                remove_container(container["Id"], wait=True)
            api().remove_volume(volume, force=True)

    def mount_point(self, volume: str, name: str) -> str:
        return f"{LAYERS}/{name}"

    def start(self, launch: Launch) -> Channel:
        config: dict[str, Any] = {"security_opt": ["no-new-privileges"], **_filesystem(launch)}
        limits = launch.limits
        if not limits:
            return ContainerChannel(launch.system, SHELL, user="0", network_mode=self._network(), **config)
        return ContainerChannel(
            launch.system,
            SHELL,
            user=self.user,
            relay_image=partial(self._image_for_relay, launch.system),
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
        with suppress(InfrastructureError), engine_errors():
            for container in api().containers(all=True, filters={"label": OWNER}):
                owner = container["Labels"][OWNER]
                if owner == this_process() or is_abandoned(owner):
                    remove_container(container["Id"], wait=True)

    def _network(self) -> str:
        return self.build_network or default_build_network()

    def _image_for_relay(self, system: str) -> str:
        if not self.relay_image and images.has_python(system):
            return system
        return images.pull(self.relay_image or f"{DEFAULT_IMAGE}-slim")


def _filesystem(launch: Launch) -> dict[str, Any]:
    """The engine's settings for volumes, writable folders and masks."""
    binds = [f"{mount.volume}:{mount.path}:{'rw' if mount.writable else 'ro'}" for mount in launch.mounts]
    options = "rw,exec,mode=1777"
    if launch.limits:
        options += f",size={launch.limits.disk_mb}m"
    tmpfs = dict.fromkeys(WRITABLE, options)
    for path in launch.hidden:
        if path.endswith("/"):
            tmpfs[path.rstrip("/")] = "ro,size=4k"
        else:
            binds.append(f"/dev/null:{path}:ro")
    return {"binds": binds, "tmpfs": tmpfs}
