"""Containers and images on a Docker or Podman engine."""

import os
import socket
import struct
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import docker
from docker.errors import DockerException
from docker.utils import kwargs_from_env

from runner.errors import InfrastructureError
from runner.sandbox.base import NOBODY
from runner.sandbox.channel import Channel, Chunk
from runner.sandbox.owners import is_abandoned, this_process

OWNER = "ownbench.owner"
ENGINE_ERRORS = (DockerException, OSError)  # those of `requests` are OSErrors


@cache
def api() -> Any:
    """The engine of $DOCKER_HOST, else of the current Docker context, else Podman's."""
    options: dict[str, Any] = dict(kwargs_from_env())
    if "base_url" not in options:
        context = docker.ContextAPI.get_context(os.environ.get("DOCKER_CONTEXT"))
        podman = Path(os.environ.get("XDG_RUNTIME_DIR", "/run"), "podman/podman.sock")
        if context and context.name != "default":
            options = {"base_url": context.Host, "tls": context.TLSConfig}
        elif podman.exists() and not Path("/var/run/docker.sock").exists():
            options = {"base_url": f"unix://{podman}"}
    return docker.APIClient(**options, version="auto", timeout=300, max_pool_size=64)


@contextmanager
def engine_errors() -> Iterator[None]:
    try:
        yield
    except ENGINE_ERRORS as error:
        raise InfrastructureError(
            f"The container engine failed: {getattr(error, 'explanation', None) or error}"
        ) from None


@cache
def default_build_network() -> str:
    return "bridge" if {"bridge", "podman"} & {network["Name"] for network in api().networks()} else "host"


def remove(container: str) -> None:
    with suppress(*ENGINE_ERRORS):
        api().remove_container(container, force=True, v=True)


def remove_and_wait(container: str) -> None:
    remove(container)
    with suppress(*ENGINE_ERRORS):
        api().wait(container, timeout=10, condition="removed")


def sweep() -> None:
    with suppress(*ENGINE_ERRORS):
        for container in api().containers(all=True, filters={"label": OWNER}):
            owner = container["Labels"][OWNER]
            if owner == this_process() or is_abandoned(owner):
                remove_and_wait(container["Id"])


class ContainerChannel(Channel):
    """A container that ends, and is removed, when its standard input closes."""

    def __init__(
        self,
        image: str,
        command: tuple[str, ...],
        user: str,
        relay_image: Callable[[], str] | None = None,
        **host_config: Any,
    ) -> None:
        super().__init__()
        self._relay_image = relay_image
        with engine_errors():
            self.id: str = api().create_container(
                image,
                entrypoint=list(command),
                command=[],
                user=user,
                working_dir="/",
                stdin_open=True,
                healthcheck={"Test": ["NONE"]},
                labels={OWNER: this_process()},
                use_config_proxy=False,
                host_config=api().create_host_config(
                    **{"auto_remove": True, "log_config": {"type": "none"}, **host_config}
                ),
            )["Id"]
            try:
                self._stream = api().attach_socket(self.id, {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1})
                self._socket = getattr(self._stream, "_sock", self._stream)
                self._socket.settimeout(None)
                api().start(self.id)
            except BaseException:
                remove(self.id)
                raise
        self._listen(self._frames())

    def _frames(self) -> Iterator[Chunk]:
        buffer = bytearray()
        while data := self._socket.recv(2**18):
            buffer += data
            while len(buffer) >= 8:
                stream, size = struct.unpack_from(">BxxxL", buffer)
                if len(buffer) < 8 + size:
                    break
                yield stream, bytes(buffer[8 : 8 + size])
                del buffer[: 8 + size]

    def send(self, data: bytes) -> None:
        self._socket.sendall(data)

    def beside(self, source: str) -> Channel:
        command = ("python3", "-I", "-S", "-u", "-c", source)
        sealed = {"network_mode": f"container:{self.id}", "read_only": True, "cap_drop": ["ALL"]}
        assert self._relay_image
        with engine_errors():
            return ContainerChannel(self._relay_image(), command, NOBODY, None, **sealed)

    def _kill(self) -> None:
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
            self._stream.close()
            self._socket.close()
        # Removal is slow and nothing waits on it; `sweep` does, at the end.
        threading.Thread(target=remove, args=(self.id,), daemon=True).start()
