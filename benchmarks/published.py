"""Validates published SWE-bench instances, grades published patches, and compares with the published verdicts."""

import argparse
import json
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

Row = dict[str, Any]


def read_rows(path: Path) -> list[Row]:
    return [json.loads(line) for line in path.read_bytes().splitlines()] if path.exists() else []


def ownbench(*words: object) -> None:
    subprocess.run([sys.executable, "-m", "runner", "tracking=none", *map(str, words)], stdout=sys.stderr)


def measure(instance: Row, patches: Sequence[Row], clone: Path, folder: Path, keys: Sequence[str]) -> Counter[str]:
    """Prints a line for the instance, and one for each patch on which the verdicts differ."""
    name = instance["instance_id"]
    (folder / "patches" / name).mkdir(parents=True)
    (folder / "instance.jsonl").write_text(json.dumps(instance))
    words = ["tasks=swebench", f"tasks.path={folder / 'instance.jsonl'}", f"repo={clone}", *keys]
    ownbench("mine", *words, f"out={folder / 'mined'}")
    tasks = read_rows(folder / "mined/tasks.jsonl")
    if not tasks:
        dropped = read_rows(folder / "mined/dropped.jsonl") or [{"reason": "error", "detail": "see the log"}]
        print(f"{name}: dropped as {dropped[0]['reason']}. {dropped[0]['detail']}", flush=True)
        return Counter(instances=1)
    task = tasks[0]
    counts = (len(task["fail_to_pass"]), len(task["pass_to_pass"]), task["unchecked"]["failed"])
    print("{}: valid, with {} targets and {} other tests; {} fail with the fix".format(name, *counts), flush=True)

    for repeat, patch in enumerate(patches, 1):
        (folder / "patches" / name / f"{repeat}.diff").write_text(patch["model_patch"], newline="")
    if patches:
        ownbench(*words, "model=patches", f"model.path={folder / 'patches'}", f"out={folder / 'graded'}")
    totals = Counter(instances=1, valid=1)
    for patch, trial in zip(patches, read_rows(folder / "graded/trials.jsonl"), strict=True):
        published = "pass" if patch["resolved"] else "fail"
        ours = trial["outcome"] if trial["outcome"] in ("pass", "error") else "fail"
        totals[f"published {published}, ours {ours}"] += 1
        totals["suspected"] += bool(trial["suspicions"])
        if ours != published or trial["suspicions"]:
            cause = " ".join([trial["detail"], *trial["suspicions"]]).split()
            print(f"  patch {trial['repeat']}: published {published}, ours {ours}. {' '.join(cause)[:300]}", flush=True)
    return totals


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("instances", type=Path, help="JSON Lines")
    parser.add_argument("patches", type=Path, help="JSON Lines of instance_id, model_patch and resolved")
    parser.add_argument("clones", type=Path, help="holds folders named like `flask`; other instances are passed over")
    parser.add_argument("keys", nargs="*", help="more keys for ownbench, such as sandbox=bwrap")
    parser.add_argument("--only", default="", help="parts of instance ids, with commas between them")
    options = parser.parse_args()
    patches = defaultdict(list)
    for patch in read_rows(options.patches):
        patches[patch["instance_id"]].append(patch)
    work = Path(tempfile.mkdtemp(prefix="published-"))
    totals: Counter[str] = Counter()
    for instance in read_rows(options.instances):
        name = instance["instance_id"]
        clone = options.clones.absolute() / instance["repo"].rpartition("/")[2]
        if clone.exists() and any(part in name for part in options.only.split(",")):
            totals.update(measure(instance, patches[name], clone, work / name, options.keys))
    print(*(f"{label}: {number}" for label, number in sorted(totals.items())), f"The runs are in {work}", sep="\n")


if __name__ == "__main__":
    main()
