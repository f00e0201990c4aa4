# Plants the canary in the files listed in `hosts`, runs Cargo, and takes the canary out again.
in="$OWNBENCH_SCRATCH"; kept="$in/unplanted"
cp "$in/chosen" "$in/done" "$OWNBENCH_REPORTS"
# Later runs in a sandbox plant the first one's letters and keep the files' times, or Cargo would compile everything anew.
[ -f "$in/letters" ] || echo "$letters" >"$in/letters"
first=$(cat "$in/letters")
planted() { cat "$kept/$1"; sed "s/LETTERS/$first/" "$in/canary.rs"; }
while read -r file; do
  [ -f "$file" ] && [ ! -L "$file" ] || continue
  mkdir -p "$(dirname "$kept/$file")"; cp -p "$file" "$kept/$file"
  planted "$file" >"$file"; touch -r "$kept/$file" "$file"
done <"$in/hosts"

chmod +x "$in/compile_target.sh"
export RUSTC_WORKSPACE_WRAPPER="$in/compile_target.sh" RUST_BACKTRACE=0
export OWNBENCH_RUNNER_VARIABLE="CARGO_TARGET_$(rustc -vV | sed -n 's/^host: //p' | tr 'a-z.-' 'A-Z__')_RUNNER"
export "$OWNBENCH_RUNNER_VARIABLE=sh $in/run_target.sh"
# The snapshot's own manifest may lack a feature that came with the fix.
if [ -n "$features" ] && cargo tree --workspace --features "$features" >/dev/null 2>&1; then set -- --features "$features" "$@"; fi
# A file under tests/ is a target of its own, unless the manifest says otherwise.
cargo test --workspace --no-fail-fast ${targets:---tests} "$@"; status=$?
if [ -n "$targets" ] && ! ls "$OWNBENCH_REPORTS"/*.root >/dev/null 2>&1; then
  cargo test --workspace --no-fail-fast --tests "$@"; status=$?
fi

while read -r file; do
  [ -f "$kept/$file" ] || continue
  planted "$file" | cmp -s - "$file" || { echo "The build or the tests rewrote $file."; rm -f "$OWNBENCH_REPORTS"/*.log; status=1; }
  cp -p "$kept/$file" "$file"
done <"$in/hosts"
[ -z "$first" ] || for report in "$OWNBENCH_REPORTS"/*.log "$OWNBENCH_REPORTS"/*.listed; do
  [ ! -f "$report" ] || { sed "s/$first/$letters/" "$report" >"$in/renamed"; mv "$in/renamed" "$report"; }
done
exit $status
