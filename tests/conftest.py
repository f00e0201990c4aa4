import os
import signal

import pytest
from support.needs import need
from support.product import Product

from runner.errors import SetupError
from runner.sandbox.bubblewrap import BubblewrapSandbox
from runner.sandbox.docker import DockerSandbox
from runner.sandbox.local import LocalSandbox
from runner.storage.home import Home

IMAGE = os.environ.get("OWNBENCH_TEST_IMAGE", "local/base:debian")
# A shell that starts the tests in the background has them, and all that they start, ignore Ctrl-C.
signal.signal(signal.SIGINT, signal.default_int_handler)


def working(name):
    sandbox = {"bwrap": BubblewrapSandbox(), "docker": DockerSandbox(base_image=IMAGE), "local": LocalSandbox()}[name]
    try:
        sandbox.check()
        if name == "docker":
            from runner.sandbox.images import image_id

            need(image_id(IMAGE), f"the engine has no image {IMAGE}; name one with python3 in OWNBENCH_TEST_IMAGE")
    except SetupError as error:
        need(False, str(error))
    return sandbox


@pytest.fixture(scope="session")
def shared_home(tmp_path_factory):
    """One home for all tests, so that each environment is built once."""
    home = Home(tmp_path_factory.mktemp("home"))
    yield home
    engine = DockerSandbox()
    try:
        engine.check()
    except SetupError:
        return
    engine.sweep()
    for name in engine.volumes(home):
        engine.remove_volume(home, name)


@pytest.fixture(scope="session", params=["bwrap", "docker"])
def sandbox(request):
    """Each contained sandbox in turn."""
    return working(request.param)


@pytest.fixture(scope="session")
def bwrap():
    return working("bwrap")


@pytest.fixture(scope="session")
def docker():
    return working("docker")


@pytest.fixture(scope="session")
def product(bwrap, shared_home, tmp_path_factory):
    """The command line, under bubblewrap."""
    return Product(tmp_path_factory.mktemp("user"), shared_home.path)


@pytest.fixture(scope="session")
def docker_product(docker, shared_home, tmp_path_factory):
    return Product(tmp_path_factory.mktemp("user"), shared_home.path, ("sandbox=docker", f"sandbox.base_image={IMAGE}"))
