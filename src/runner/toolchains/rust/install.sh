# Chooses versions where the project has no Cargo.lock.
newest() { CARGO_RESOLVER_INCOMPATIBLE_RUST_VERSIONS=fallback cargo generate-lockfile 2>"$in/log"; }
# An empty crate takes the place of one whose every fitting release was yanked. Only tests that use it are lost.
stand_in() {
  name=$(sed -n 's/^error: .* for the requirement `\([A-Za-z0-9_-]*\) = .*/\1/p' "$in/log")
  version=$(sed -n 's/^ *version \([^ ]*\) is yanked$/\1/p' "$in/log" | tail -n 1)
  crate="$OWNBENCH_ENV/empty/$name"
  [ -n "$AFRESH" ] && [ -n "$version" ] && [ ! -e "$crate" ] || return 1
  mkdir -p "$crate/src"; : >"$crate/src/lib.rs"
  printf '[package]\nname = "%s"\nversion = "%s"\n' "$name" "$version" >"$crate/Cargo.toml"
  printf '\n[patch.crates-io.%s]\npath = "%s"\n' "$name" "$crate" | tee -a "$in/offline.toml" >>"$CARGO_HOME/config.toml"
}
resolve() {
  [ -n "$AFRESH" ] || [ ! -f Cargo.lock ] || return 0
  for time in ${DATE:+00:00:00 23:59:59}; do
    RUSTC_BOOTSTRAP=1 cargo generate-lockfile -Zunstable-options --publish-time "${DATE}T${time}Z" && break
  done && [ -n "$DATE" ] && [ -f Cargo.lock ] ||
    until newest; do stand_in || { cat "$in/log"; return 1; }; done
  # A dependency may depend on the project in turn, and a later release of it would hold the fix.
  packages | while read -r name version source; do
    own=$(packages | awk -v name="$name" '$1 == name && NF == 2 { print $2 }')
    [ -n "$source" ] && [ -n "$own" ] && [ "$(printf '%s\n' "$version" "$own" | sort -V | tail -n 1)" != "$own" ] || continue
    cargo update --package "$name@$version" --precise "$own" ||
      { echo "The dependencies need $name $version, a later release of the project itself."; exit 1; }
  done
}
if [ -d "$in/snapshot" ]; then
  cp -R "$OWNBENCH_WORK" "$in/before"; cp -R "$in/snapshot/." "$in/before"
  (cd "$in/before${PWD#"$OWNBENCH_WORK"}" && resolve) || rm -rf "$in/before"
fi
resolve
