_target_: runner.tasks.sources.GitTasks
