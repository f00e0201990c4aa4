"""Jobs on a Ray cluster that is already running. Ray itself is loaded only when it is used."""

import importlib.util
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import urlsplit

from runner.config.schema.limits import Workers
from runner.errors import SetupError
from runner.executors.base import Pool
from runner.executors.ray_node import RayNodeSetup
from runner.settings import Settings, setting


class RayExecutor(Settings):
    """Runs each job as a Ray task. Nodes share no files with the driver."""

    address: str = setting("auto", "The cluster's head, as HOST:PORT. `auto` is the cluster that this machine is in.")
    home: str | None = setting(None, "Each node's folder for environments and caches. Unset: its user data folder.")
    forward_env: tuple[str, ...] = setting(
        (), "Variables, such as API keys, to send to the nodes with each job. Otherwise nodes use their own."
    )
    patience_seconds: float = setting(
        600, "How long jobs wait while the cluster has no node that could run them.", gt=0
    )

    @contextmanager
    def start(self, workers: Workers) -> Iterator[Pool]:
        if not importlib.util.find_spec("ray"):
            raise SetupError("`executor=ray` needs Ray. In ownbench's checkout, run: pip install '.[ray]'.")
        unset = [name for name in self.forward_env if name not in os.environ]
        if unset:
            raise SetupError(f"executor.forward_env names {', '.join(unset)}, which is not set here.")
        if self.address != "auto":
            _check_address(self.address)
        # Left alone, Ray would report usage, start a cluster of its own, and upload the current folder.
        os.environ.update(RAY_USAGE_STATS_ENABLED="0", RAY_ENABLE_AUTO_CONNECT="0", RAY_ENABLE_UV_RUN_RUNTIME_ENV="0")
        from runner.executors.ray_pool import connect

        setup = RayNodeSetup(self.home, {name: os.environ[name] for name in self.forward_env})
        with connect(self.address, workers, setup, self.patience_seconds) as pool:
            yield pool


def _check_address(address: str) -> None:
    """Fail at once where Ray would try a dead address for minutes."""
    try:
        parts = urlsplit(f"//{address}")
        if parts.path or not parts.hostname or not parts.port:
            raise ValueError
        socket.create_connection((parts.hostname, parts.port), timeout=10).close()
    except ValueError:
        raise SetupError(f"executor.address is {address!r}. Give the head's HOST:PORT, or `auto`.") from None
    except OSError as error:
        raise SetupError(f"No Ray cluster answers at {address}: {error}. Start one with `ray start --head`.") from None
