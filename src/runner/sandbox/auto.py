"""Chooses the safest sandbox that works here."""

import logging

from runner.errors import SetupError
from runner.sandbox.base import BuildSettings, Sandbox
from runner.sandbox.bubblewrap import BubblewrapSandbox
from runner.sandbox.docker import DockerSandbox, DockerSettings
from runner.sandbox.local import LocalSandbox
from runner.settings import setting

logger = logging.getLogger(__name__)


class AutoSandbox(DockerSettings):
    """Docker if an engine answers, else bubblewrap, else no containment for code that no model wrote."""

    docker: bool = setting(True, "Whether to use a container engine that answers.")

    def choose(self, runs_model_code: bool) -> Sandbox:
        docker = DockerSandbox(**self.model_dump(exclude={"docker"}))
        if self.base_image or self.dockerfile:
            docker.check()
            return docker
        build_settings = self.model_dump(include=set(BuildSettings.model_fields))
        bubblewrap = BubblewrapSandbox(**build_settings)
        candidates: list[Sandbox] = [docker, bubblewrap] if self.docker else [bubblewrap]
        for sandbox in candidates:
            try:
                logger.info("Using sandbox=%s (%s)", sandbox.name, sandbox.check())
                return sandbox
            except SetupError as error:
                logger.info("Not using sandbox=%s: %s", sandbox.name, error)
        if runs_model_code:
            raise SetupError(
                "Model-written code needs a sandbox, and neither a Docker engine nor bubblewrap works here. Start "
                "Docker, or install bubblewrap (`apt-get install bubblewrap`). sandbox=local runs it uncontained."
            )
        return LocalSandbox(**build_settings)
