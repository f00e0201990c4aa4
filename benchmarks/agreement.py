"""Has swebench and Harbor grade exported tasks, and checks that they agree with ownbench on right and wrong patches."""

import argparse
import json
import shutil
import sys
import tempfile
from pathlib import Path

sys.path += [str(Path(__file__).parent / "speed"), str(Path(__file__).parents[1] / "tests")]

import peers
from controls import comment_only
from timing import Place


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository")
    parser.add_argument("settings", nargs="*", help="key=value, such as only=[...]")
    peers.add_options(parser)
    options = parser.parse_args()
    place = Place(Path(tempfile.mkdtemp(prefix="agreement-")))
    words = [f"repo={options.repository}", "sandbox=docker", f"sandbox.base_image={options.image}", *options.settings]
    place.ownbench("export", *words)
    instances, right = (
        place.out / "instances.jsonl",
        {row["instance_id"]: row["patch"] for row in place.rows("instances")},
    )
    place.ownbench("export", *words, "export.format=harbor", "export.network=public")
    exported = place.out / "tasks"
    place.ownbench("mine", *words)
    wrong = {task["id"]: comment_only(options.repository, task).decode() for task in place.rows("tasks")}
    disagreements = 0
    for name, patches in {"merged fixes": right, "comments": wrong}.items():
        rows = [
            {"instance_id": task, "model_name_or_path": "m", "model_patch": patch} for task, patch in patches.items()
        ]
        (predictions := place.new() / "predictions.json").write_text(json.dumps(rows))
        tasks = shutil.copytree(exported, place.new() / "tasks")
        for task, patch in patches.items():
            (tasks / task / "solution/solution.diff").write_text(patch)
        place.ownbench(*words, "model=patches", f"model.path={predictions}")
        ours = {trial["task"]: trial["outcome"] == "pass" for trial in place.rows("trials")}
        theirs = peers.swebench(place, options, instances, predictions)[1], peers.harbor(place, options, tasks, True)[1]
        agreed = [sum(verdicts.get(task) == passed for task, passed in ours.items()) for verdicts in theirs]
        print(
            f"{name}: {sum(ours.values())} of {len(ours)} pass; swebench agrees on {agreed[0]}, Harbor on {agreed[1]}"
        )
        disagreements += 2 * len(ours) - sum(agreed)
    return int(disagreements > 0)


if __name__ == "__main__":
    sys.exit(main())
