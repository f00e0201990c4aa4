# No containment at all.
_target_: runner.sandbox.local.LocalSandbox
