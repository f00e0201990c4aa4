"""The command's handle on its writer process. `writer.py` is the other end, and describes what passes between them."""

import json
import logging
import os
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import IO, cast

from runner.tracking.location import TrackingLocation

logger = logging.getLogger(__name__)

BUSY_CPU_SECONDS = 0.03  # a writer that uses less than this is only waiting


class WriterProcess:
    """Starts the process that writes to MLflow, and passes its log on to ours."""

    def __init__(self, location: TrackingLocation, backlog: Path) -> None:
        self.location = location
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "runner.tracking.writer", location.home.path, backlog],
            env={**os.environ, "MLFLOW_TRACKING_URI": location.uri},  # other users could read it in an argument
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,  # Ctrl-C is the command's to handle
        )
        self._input = cast(IO[bytes], self._process.stdin)
        self._problems: list[str] | None = None
        self._reader = threading.Thread(target=self._read, args=(self._process.stdout,), daemon=True)
        self._reader.start()

    def finish(self, patience_seconds: float, time_limit: float) -> list[str]:
        """Wait while the writer works, but not for a store that has stalled. Returns what went wrong."""
        with suppress(BrokenPipeError):
            os.write(self._input.fileno(), b"\n")
        started = last_busy = time.monotonic()
        cpu_seconds = 0.0
        while True:
            self._reader.join(min(1, patience_seconds))
            if not self._reader.is_alive():
                break
            if time.monotonic() > started + time_limit:
                return ["the command was interrupted"]
            if (used := self._cpu_seconds()) > cpu_seconds + BUSY_CPU_SECONDS:
                cpu_seconds = used
                last_busy = time.monotonic()
            elif time.monotonic() > last_busy + patience_seconds:
                return [f"no answer in {patience_seconds:g} s"]
        if self._problems is None:
            return [f"its writer ended with status {self._process.wait()}"]
        return self._problems

    def close(self) -> None:
        self._input.close()
        try:
            self._process.wait(timeout=1)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()

    def _read(self, output: IO[bytes]) -> None:
        with output:
            for line in output:
                try:
                    message = json.loads(line)
                except ValueError:
                    message = None
                match message:
                    case {"problems": problems}:
                        self._problems = problems
                        return
                    case {"level": level, "text": text}:
                        logger.log(level, "%s", self.location.without_secrets(text))
                    case _:  # such as the traceback of a crash
                        logger.warning("%s", self.location.without_secrets(line.decode(errors="replace").rstrip()))

    def _cpu_seconds(self) -> float:
        import psutil

        with suppress(psutil.Error):
            times = psutil.Process(self._process.pid).cpu_times()
            return times.user + times.system
        return 0
