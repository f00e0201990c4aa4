# Grades the working folder. Prints PASSED or FAILED for each required test, and fails unless all passed.
here=$(cd "$(dirname "$0")" && pwd)
cd "$OWNBENCH_WORK" || exit 1

# Tests and their runner's settings are the task's, whatever the patch did to them.
if [ -f "$here/held_out.tar" ]; then
  find . -name .git -prune -o \( -name conftest.py -o -name '*pytest.ini' -o -name sitecustomize.py \) -exec rm -f {} +
  while IFS= read -r path; do rm -rf "./$path"; done <"$here/held_out.list"
  tar -xmof "$here/held_out.tar"
fi
tar -xmof "$here/scratch.tar" -C "$OWNBENCH_SCRATCH"
rm -rf "$OWNBENCH_REPORTS"; mkdir -p "$OWNBENCH_REPORTS"
export OWNBENCH_LIVE=/dev/null

bash "$here/test.sh" >"$OWNBENCH_SCRATCH/output" 2>&1 </dev/null && outcome=passed || outcome=failed
echo "[\"exit status\",\"$outcome\"]" >"$OWNBENCH_REPORTS/status.jsonl"
tail -n 100 "$OWNBENCH_SCRATCH/output" | sed 's/^/| /; s/$/ |/'

# A result is a JSON list that starts with the test's id and status. Of two results, the worse counts.
cat "$OWNBENCH_REPORTS"/*.jsonl | LC_ALL=C awk -F '\t' '
  FILENAME != "-" { required[++count] = $1; place[$2] = place[$3] = count; next }
  match($0, /^\["([^"\\]|\\.)*"/) && (id = substr($0, 2, RLENGTH - 1)) in place {
    if (substr($0, RLENGTH + 1) ~ /^, ?"passed"/) passed[place[id]] = 1; else failed[place[id]] = 1
  }
  END {
    for (n = 1; n <= count; n++) {
      ok = (n in passed) && !(n in failed)
      print (ok ? "PASSED" : "FAILED"), required[n]
      if (!ok) status = 1
    }
    exit status
  }' "$here/required.tsv" -
