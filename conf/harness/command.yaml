_target_: runner.harnesses.command.Command
