"""An image of a task as an agent gets it: the validated environment and the snapshot, and nothing of the fix."""

import shlex

from runner.config.schema.limits import Limits
from runner.environments.environment import TaskEnvironment
from runner.errors import InfrastructureError
from runner.sandbox.base import SHELL
from runner.sandbox.engine import OWNER, ContainerChannel, api, engine_errors
from runner.sandbox.images import REPOSITORY, image_id
from runner.sandbox.layers import Layer
from runner.sandbox.session import MB, Session
from runner.storage.home import Home

MOUNTED = "/mnt/layer"
OF_THE_SHELL = ("_", "PWD", "OLDPWD", "SHLVL", "HOSTNAME")


def task_image(env: TaskEnvironment, home: Home, name: str) -> None:
    with engine_errors():
        with home.lock(f"image-{env.layer.key}"):
            base = _with_layer(env.layer, env.limits)
        channel = ContainerChannel(base, SHELL, "0", network_mode="none")
        with Session(channel, env.limits) as session:
            env.testbed(session, env.project.snapshot.id).commit()
            # As for our own agents, a snapshot that does not build may be the very thing to mend.
            session.run(env.preparation(with_service=False), env.limits.test_seconds)
            session.run('ln -s "$OWNBENCH_WORK" /testbed', 60)
            listed = session.run("env -0", 60, keep=MB).output.split("\0")
            variables = [line for line in listed if line and line.partition("=")[0] not in OF_THE_SHELL]
            # With its owner's label, a later sweep would take containers of this image for ones that we left behind.
            settings = {"Env": variables, "Entrypoint": [], "Cmd": ["sh"], "WorkingDir": session.work}
            api().commit(channel.id, *name.rsplit(":", 1), conf=settings | {"Labels": {OWNER: "none"}})


def _with_layer(layer: Layer, limits: Limits) -> str:
    if found := image_id(f"{REPOSITORY}:{layer.digest}"):
        return found
    channel = ContainerChannel(layer.system, SHELL, "0", network_mode="none", binds=[f"{layer.volume}:{MOUNTED}:ro"])
    with Session(channel, limits) as session:
        copy = f"mkdir -p {layer.path} && cp -a {MOUNTED}/. {layer.path} && rm -rf -- {shlex.join(layer.hidden)}"
        done = session.run(copy, limits.build_seconds)
        if not done.ok:
            raise InfrastructureError(f"The environment could not be copied into an image: {done.output[-500:]}")
        return str(api().commit(channel.id, REPOSITORY, layer.digest)["Id"])
