_target_: runner.tasks.sources.FolderTasks
