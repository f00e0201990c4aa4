# Docker if an engine answers, else bubblewrap.
_target_: runner.sandbox.auto.AutoSandbox
