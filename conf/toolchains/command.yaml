_target_: runner.toolchains.command.CommandToolchain
