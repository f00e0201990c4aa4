# `go test -exec` starts each package's tests through this script, in the package's folder.
# A panic ends the whole process, so the tests that it kept from finishing are run afterwards.
own=$(mktemp -d); trap 'rm -rf "$own"' EXIT
folder=$(pwd -P); top=$(cd "$OWNBENCH_WORK" && pwd -P)
chosen="$OWNBENCH_SCRATCH/chosen/$OWNBENCH_RUN${folder#"$top"}/tests.list"

run() {
  pattern=$1; shift
  { "$@" ${pattern:+"-test.run=^($pattern)\$"} 2>&1; echo $? >"$own/status"; } | tee "$own/output"
}
finished() { tr -d '\026' <"$own/output" | grep -aqxE 'PASS|FAIL'; }
strike_off() {
  sed -n 's/^.*--- [A-Z]*: \([^ /]*\) (.*/\1/p' "$own/output" >"$own/done"
  grep -vxFf "$own/done" "$own/left" >"$own/rest"; mv "$own/rest" "$own/left"
  [ -s "$own/done" ]
}

run "$([ ! -f "$chosen" ] || paste -sd'|' "$chosen")" "$@"
if finished; then
  # TestMain can fail a package whose tests all passed.
  if [ "$(cat "$own/status")" != 0 ] && ! grep -aq -- '--- FAIL' "$own/output"; then
    mkdir -p "$OWNBENCH_REPORTS/outside${folder#"$top"}"
    tail -c 2000 "$own/output" >"$OWNBENCH_REPORTS/outside${folder#"$top"}/TestMain"
  fi
  exit "$(cat "$own/status")"
fi
: >"$OWNBENCH_REPORTS/unfinished"
if [ -f "$chosen" ]; then cat "$chosen"; else "$1" -test.list='^(Test|Example|Fuzz)' | grep -aE '^(Test|Example|Fuzz)'; fi >"$own/left"
grep -aq '=== RUN' "$own/output" || exit 1
while :; do
  if ! strike_off && [ -s "$own/left" ]; then
    run "$(head -n 1 "$own/left")" "$@"
    tail -n +2 "$own/left" >"$own/rest"; mv "$own/rest" "$own/left"
  fi
  [ -s "$own/left" ] || exit 1
  run "$(paste -sd'|' "$own/left")" "$@"
  finished && exit 1
done
