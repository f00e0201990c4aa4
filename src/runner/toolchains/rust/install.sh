# Chooses versions where the project has no Cargo.lock.
resolve() {
  [ -n "$AFRESH" ] || [ ! -f Cargo.lock ] || return 0
  for time in ${DATE:+00:00:00 23:59:59}; do
    RUSTC_BOOTSTRAP=1 cargo generate-lockfile -Zunstable-options --publish-time "${DATE}T${time}Z" && break
  done && [ -n "$DATE" ] && [ -f Cargo.lock ] ||
    CARGO_RESOLVER_INCOMPATIBLE_RUST_VERSIONS=fallback cargo generate-lockfile || return 1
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
