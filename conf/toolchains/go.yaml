_target_: runner.toolchains.go.toolchain.GoToolchain
