"""A cached finding goes stale when the code that made it changes, so its key holds a digest of that code."""

import hashlib
import inspect
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path

from runner.records import digest
from runner.toolchains.base import Toolchain

PACKAGE = Path(__file__).parents[1]


def _digest_of_files(files: Iterable[Path]) -> str:
    return hashlib.sha256(b"".join(file.read_bytes() for file in sorted(files))).hexdigest()


@cache
def code_digest(*folders: str) -> str:
    """Of the modules and scripts in some folders of this package."""
    paths = [path for folder in folders for path in (PACKAGE / folder).rglob("*.*")]
    return _digest_of_files(path for path in paths if path.suffix != ".pyc")


def toolchains_digest(toolchains: Mapping[str, Toolchain]) -> str:
    """Of their settings and their code, that of plug-ins included."""
    modules = {Path(inspect.getfile(type(toolchain))) for toolchain in toolchains.values()}
    return digest(dict(toolchains), code_digest("toolchains"), _digest_of_files(modules))
