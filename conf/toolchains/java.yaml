_target_: runner.toolchains.java.toolchain.JavaToolchain
