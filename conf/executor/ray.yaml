_target_: runner.executors.ray.RayExecutor
