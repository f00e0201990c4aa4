_target_: runner.toolchains.rust.toolchain.RustToolchain
