_target_: runner.executors.local.LocalExecutor
