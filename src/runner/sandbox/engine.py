"""Containers on a Docker or Podman engine. The Docker library is slow to load, so it is imported on first use."""

import os
import socket
import struct
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from runner.errors import InfrastructureError
from runner.sandbox.base import NOBODY
from runner.sandbox.channel import Channel, Chunk
from runner.sandbox.owners import this_process

OWNER = "ownbench.owner"  # the label that names the process that made a container
FRAME_HEADER = struct.Struct(">BxxxL")  # the stream, and the size of the output that follows


@cache
def api() -> Any:
    """The engine of $DOCKER_HOST, else of the current Docker context, else Podman's."""
    import docker
    from docker.utils import kwargs_from_env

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
    """Turn a failure of the engine, or of the connection to it, into an InfrastructureError."""
    from docker.errors import DockerException

    try:
        yield
    except (DockerException, OSError) as error:  # those of `requests` are OSErrors
        cause = getattr(error, "explanation", None) or error
        raise InfrastructureError(f"The container engine failed: {cause}") from error


@cache
def default_build_network() -> str:
    with engine_errors():
        networks = {network["Name"] for network in api().networks()}
    return "bridge" if networks & {"bridge", "podman"} else "host"


def remove_container(container: str, wait: bool = False) -> None:
    with suppress(InfrastructureError), engine_errors():
        api().remove_container(container, force=True, v=True)
    if wait:  # the engine refuses at once if it is already removing the container
        with suppress(InfrastructureError), engine_errors():
            api().wait(container, timeout=10, condition="removed")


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
        """`relay_image` gives the image with Python on which `beside` runs its program."""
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
                host_config=api().create_host_config(auto_remove=True, log_config={"type": "none"}, **host_config),
            )["Id"]
            try:
                self._attach()
                api().start(self.id)
            except BaseException:
                remove_container(self.id)
                raise
        self._listen(self._frames())

    def _attach(self) -> None:
        """The library's `attach_socket` gives a stream that can be neither written to nor closed."""
        self._response = api().post(
            f"{api().base_url}/v{api().api_version}/containers/{self.id}/attach?stdin=1&stdout=1&stderr=1&stream=1",
            headers={"Connection": "Upgrade", "Upgrade": "tcp"},
            stream=True,
            timeout=api().timeout,
        )
        self._response.raise_for_status()
        self._socket: socket.socket = self._response.raw.connection.sock
        self._socket.settimeout(None)

    def _frames(self) -> Iterator[Chunk]:
        with self._socket.makefile("rb") as output:
            while len(header := output.read(FRAME_HEADER.size)) == FRAME_HEADER.size:
                stream, size = FRAME_HEADER.unpack(header)
                yield stream, output.read(size)

    def send(self, data: bytes) -> None:
        self._socket.sendall(data)

    def beside(self, source: str) -> Channel:
        assert self._relay_image
        with engine_errors():
            image = self._relay_image()
        command = ("python3", "-I", "-S", "-u", "-c", source)
        network = f"container:{self.id}"
        return ContainerChannel(image, command, NOBODY, network_mode=network, read_only=True, cap_drop=["ALL"])

    def _kill(self) -> None:
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        self._response.close()
        # Removal is slow, and only the sweep at the end has to wait for it.
        threading.Thread(target=remove_container, args=(self.id,), daemon=True).start()
