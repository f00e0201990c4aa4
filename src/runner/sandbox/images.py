"""Base images: pulled, built from the user's Dockerfile, or extended with system packages."""

import os
import shlex
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from runner.config.schema.limits import Limits
from runner.errors import SetupError
from runner.log import phase
from runner.records import Record, digest
from runner.sandbox.base import ROOT, SHELL
from runner.sandbox.engine import ContainerChannel, api
from runner.sandbox.session import Session
from runner.storage.git import File
from runner.storage.home import Home

REPOSITORY = "ownbench-base"
PROXIES = ("http_proxy", "https_proxy", "no_proxy", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")
INSTALL = """set -e
export DEBIAN_FRONTEND=noninteractive
[ ! -f "$OWNBENCH_SCRATCH/ca.pem" ] || trust="-o Acquire::https::CaInfo=$OWNBENCH_SCRATCH/ca.pem"
apt-get $trust update -qq
apt-get $trust install -qq --no-install-recommends {packages}
rm -rf /var/lib/apt/lists/*
"""
# The official Python images ship no bytecode, and a read-only sandbox would compile the library at every start.
COMPILE = """set -e
library=$(python3 -B -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')
[ -z "$(find "$library" -name 'argparse.*.pyc')" ]
python3 -m compileall -qq -x '/(test|site-packages|idlelib|lib2to3)/' "$library" || true
"""


class CachedImage(Record):
    """The image that adding bytecode gave, which is the base itself if that needed none."""

    id: str


def _proxies() -> dict[str, str]:
    return {name: os.environ[name] for name in PROXIES if name in os.environ}


def image_id(name: str) -> str | None:
    from docker.errors import NotFound

    try:
        return str(api().inspect_image(name)["Id"])
    except NotFound:
        return None


def pull(name: str) -> str:
    """The id of an image, which is pulled only if the engine lacks it."""
    from docker.errors import APIError

    if found := image_id(name):
        return found
    try:
        with phase(f"Pulling {name}"):
            api().pull(name)
    except APIError as error:
        raise SetupError(
            f"The image {name} is not on the engine and could not be pulled ({error.explanation}). "
            "Set sandbox.base_image to one that it has, or use sandbox=bwrap."
        ) from None
    return str(api().inspect_image(name)["Id"])


def build(dockerfile: Path, network: str) -> str:
    output = ""
    image = ""
    with phase(f"Building {dockerfile}"):
        for event in api().build(
            path=str(dockerfile.parent),
            dockerfile=dockerfile.name,
            network_mode=network.replace("bridge", "default"),
            buildargs=_proxies(),
            forcerm=True,
            decode=True,
        ):
            output += event.get("stream", "") + event.get("error", "")
            if "error" in event:
                raise SetupError(f"{dockerfile} failed to build:\n{output[-2000:]}")
            image = event.get("aux", {}).get("ID", image)
    return image


def with_packages(base: str, packages: Sequence[str], network: str, certificates: Path | None) -> str:
    tag = digest(base, sorted(packages))
    if found := image_id(f"{REPOSITORY}:{tag}"):
        return found
    channel = ContainerChannel(base, SHELL, user="0", network_mode=network)
    with Session(channel, Limits()) as session:
        if certificates:
            session.write({"ca.pem": File(certificates.read_bytes())}, session.scratch)
        result = session.run(INSTALL.format(packages=shlex.join(packages)), Limits().build_seconds, _proxies())
        if not result.ok:
            raise SetupError(f"environment.system_packages could not be installed:\n{result.output[-2000:]}")
        return _commit(session, channel, tag)


def with_bytecode(base: str, home: Home) -> str:
    tag = digest(base, COMPILE)
    cached = home.cache("images").get(tag, CachedImage)
    if found := image_id(cached.id if cached else f"{REPOSITORY}:{tag}"):
        return found
    channel = ContainerChannel(base, SHELL, user="0", network_mode="none")
    with Session(channel, Limits()) as session:
        compiled = session.run(COMPILE, Limits().build_seconds).ok
        image = _commit(session, channel, tag) if compiled else base
    home.cache("images").put(tag, CachedImage(id=image))
    return image


def _commit(session: Session, channel: ContainerChannel, tag: str) -> str:
    session.run(f"rm -rf {ROOT}", 60)
    return str(api().commit(channel.id, REPOSITORY, tag)["Id"])


@cache
def has_python(image: str) -> bool:
    with Session(ContainerChannel(image, SHELL, user="0", network_mode="none"), Limits()) as session:
        return session.run("command -v python3", 60).ok
