"""Chooses the safest sandbox that works here."""

from contextlib import suppress

from runner.errors import SetupError
from runner.sandbox.base import BuildSettings, Sandbox
from runner.sandbox.docker import DockerSettings
from runner.settings import setting


class AutoSandbox(DockerSettings):
    docker: bool = setting(True, "Whether to use a container engine that answers.")

    def choose(self, runs_model_code: bool) -> Sandbox:
        from runner.sandbox.bubblewrap import BubblewrapSandbox
        from runner.sandbox.docker import DockerSandbox
        from runner.sandbox.local import LocalSandbox

        engine = DockerSandbox(**self.model_dump(exclude={"docker"}))
        if self.base_image or self.dockerfile:
            engine.check()
            return engine
        shared = self.model_dump(include=set(BuildSettings.model_fields))
        candidates: list[Sandbox] = [engine] if self.docker else []
        for candidate in [*candidates, BubblewrapSandbox(**shared)]:
            with suppress(SetupError):
                candidate.check()
                return candidate
        if runs_model_code:
            raise SetupError(
                "Model-written code needs a sandbox, and neither a Docker engine nor bubblewrap works here. Start "
                "Docker, or install bubblewrap (`apt-get install bubblewrap`). sandbox=local runs it uncontained."
            )
        return LocalSandbox(**shared)
