# Links the compiler into the layer, past rustup, which would try to download whatever rust-toolchain.toml names.
in="$OWNBENCH_SCRATCH"
[ -n "$RUST_HOME" ] || RUST_HOME=$(cd / && rustc --print sysroot)
ln -s "$RUST_HOME" "$OWNBENCH_ENV/rust"
mkdir "$OWNBENCH_ENV/bin"
# A newer compiler has new lints, which would stop a project that denies warnings. Clippy does not pass through here.
printf '#!/bin/sh\nexec "$@" --cap-lints warn\n' >"$OWNBENCH_ENV/bin/rustc-lenient"
chmod +x "$OWNBENCH_ENV/bin/rustc-lenient"
export CARGO_INSTALL_ROOT="$OWNBENCH_ENV"
# Prints `name version [source]` for each package of Cargo.lock.
packages() {
  awk -F'"' '/^name = / { printf "\n%s", $2 } /^(version|source) = "/ { printf " %s", $2 } END { print "" }' Cargo.lock | grep .
}
