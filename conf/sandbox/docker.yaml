_target_: runner.sandbox.docker.DockerSandbox
