# Cargo starts each test program through this script. Verdicts go to a file of their own, apart from what tests print.
program=$1; shift
unset "$OWNBENCH_RUNNER_VARIABLE" RUSTC_WORKSPACE_WRAPPER
sed -n '1s/^[^:]*: //p' "$program.d" | sed 's/\\ /\t/g' | tr ' \t' '\n ' >"$program.files"
report="$OWNBENCH_REPORTS/${program##*/}"
[ ! -s "$OWNBENCH_REPORTS/chosen" ] || grep -qxFf "$OWNBENCH_REPORTS/chosen" "$program.files" || exit 0
head -n 1 "$program.files" >"$report.root"
! grep -qxFf "$OWNBENCH_REPORTS/done" "$report.root" || exit 0

"$program" --list --format terse "$@" | sed -n 's/: test$//p' >"$report.listed"
# The log goes through a pipe, so the program cannot rewrite it as it ends.
rm -f "$program.pipe"; mkfifo "$program.pipe"; exec 8>&1
log=$(
  exec 7<>"$program.pipe" 9<"$program.pipe"; cat <&9 7>&- &
  "$program" --logfile "$program.pipe" "$@" >&8 7>&- 9<&-; status=$?
  exec 7>&-; wait; exit $status
); status=$?
printf '%s\n' "$log" >"$report.log"
# A program with a harness of its own, or one that crashes as it ends, has only its status to show for it.
[ $status = 0 ] || { [ $status = 101 ] && grep -q '^failed' "$report.log"; } || echo $status >"$report.outside"
# An abort, an exit or a stack overflow ends the whole process, so the tests left without a verdict run one by one.
sed 's/.* //' "$report.log" >"$program.finished"
grep -vxFf "$program.finished" "$report.listed" | while read -r name; do
  : >"$OWNBENCH_REPORTS/unfinished"
  : >"$program.alone"
  "$program" --logfile "$program.alone" --exact "$name" "$@" </dev/null
  cat "$program.alone" >>"$report.log"
  [ -s "$program.alone" ] || echo "failed: the process ended $name" >>"$report.log"
done
exit $status
