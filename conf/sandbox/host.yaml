# As auto, without Docker.
_target_: runner.sandbox.auto.AutoSandbox
docker: false
