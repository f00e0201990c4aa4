_target_: runner.sandbox.bubblewrap.BubblewrapSandbox
