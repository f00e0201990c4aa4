# Copies the dependencies' source into the layer, and compiles them.
vendor() { cargo vendor --respect-source-config --versioned-dirs "$@" "$OWNBENCH_ENV/vendor" >"$in/sources.toml" 2>"$in/log"; }
before="$in/before${PWD#"$OWNBENCH_WORK"}/Cargo.toml"
{ [ -f "$before" ] && vendor --sync "$before"; } || vendor || { cat "$in/log"; false; }
grep -q vendored-sources "$in/sources.toml" || printf '[source.vendored-sources]\ndirectory = "%s"\n' "$OWNBENCH_ENV/vendor" >"$in/sources.toml"
mkdir -p "$OWNBENCH_ENV/vendor"
cat "$in/offline.toml" "$in/sources.toml" >"$OWNBENCH_ENV/config.toml"
cp "$OWNBENCH_ENV/config.toml" "$CARGO_HOME/config.toml"
cp Cargo.lock "$OWNBENCH_ENV"
{ rustc --version; packages | awk 'NF == 3 { print $1, $2 }'; } >"$OWNBENCH_ENV/lock"

# The project's own code is emptied first, so that none of it can stay behind in compiled form.
find "$OWNBENCH_WORK" -type f -name '*.rs' | while read -r file; do echo 'fn main() {}' >"$file"; done
cargo test --quiet --workspace --tests --no-run 2>"$in/log" || echo "Some dependencies will be compiled with the project."
packages | while read -r name version source; do [ -n "$source" ] || cargo clean --quiet --package "$name" 2>/dev/null || true; done

# Each sandbox copies the folder, as Cargo must write to it. The bulk stays here, behind links.
mkdir -p "$CARGO_TARGET_DIR" "$OWNBENCH_ENV/compiled"
for library in "$CARGO_TARGET_DIR"/debug/deps/lib*; do
  [ -f "$library" ] || continue
  mv "$library" "$OWNBENCH_ENV/compiled"; ln -s "$OWNBENCH_ENV/compiled/${library##*/}" "$library"
done
cp -RPp "$CARGO_TARGET_DIR" "$OWNBENCH_ENV/target"
