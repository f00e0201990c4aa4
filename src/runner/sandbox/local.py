"""No containment: commands run as the user, in a temporary folder, with a clean environment."""

import os
import tempfile
from contextlib import suppress
from pathlib import Path

from runner.sandbox.base import SHELL, Launch
from runner.sandbox.channel import Channel
from runner.sandbox.host import HostSandbox, ProcessChannel, remove_tree
from runner.sandbox.owners import is_abandoned, this_process

PREFIX = "ownbench-local."


class LocalChannel(ProcessChannel):
    """A shell on the host, in a temporary folder that is removed with it."""

    def __init__(self) -> None:
        self.root = os.path.realpath(tempfile.mkdtemp(prefix=f"{PREFIX}{this_process()}."))
        os.mkdir(f"{self.root}/tmp")
        super().__init__(SHELL, {"PATH": os.environ.get("PATH", os.defpath), "TMPDIR": f"{self.root}/tmp"})

    def _kill(self) -> None:
        import psutil

        with suppress(psutil.Error):
            for child in psutil.Process(self.process.pid).children(recursive=True):
                with suppress(psutil.Error):
                    child.kill()
        super()._kill()
        remove_tree(Path(self.root))


class LocalSandbox(HostSandbox):
    """Enforces only the limits on time and output."""

    name = "local"

    def check(self) -> str:
        return "no containment"

    def mount_point(self, volume: str, name: str) -> str:
        return volume

    def start(self, launch: Launch) -> Channel:
        return LocalChannel()

    def sweep(self) -> None:
        for folder in Path(tempfile.gettempdir()).glob(f"{PREFIX}*"):
            owner = folder.name.split(".")[1]
            if is_abandoned(owner):
                remove_tree(folder)
