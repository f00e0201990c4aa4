_target_: runner.toolchains.python.toolchain.PythonToolchain
