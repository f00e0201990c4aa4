_target_: runner.tasks.sources.InstanceTasks
