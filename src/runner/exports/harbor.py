"""Harbor's task folders."""

import json
from pathlib import Path

from runner.environments.environment import TaskEnvironment
from runner.exports.graders import ENTRY, grader_files
from runner.grading.measures import reference_patch
from runner.records import Task
from runner.storage.files import replace

TEST = f"""#!/bin/bash
bash /tests/grader/{ENTRY} && reward=1 || reward=0
echo $reward >/logs/verifier/reward.txt
"""
SOLVE = """#!/bin/bash
cd "$OWNBENCH_WORK" && git apply --whitespace=nowarn /solution/solution.diff
"""


def write_task(env: TaskEnvironment, task: Task, image: str, network: str, folder: Path) -> None:
    limits = env.limits
    tables: dict[str, dict[str, object]] = {
        "metadata": {"area": task.area, "size": task.size, "kind": task.kind, "flags": task.flags},
        "agent": {"timeout_sec": limits.trial_seconds},
        "verifier": {"timeout_sec": 2 * limits.test_seconds},  # the build, then the tests
        "environment": {"docker_image": image, "network_mode": network, "memory_mb": limits.memory_mb},
    }
    lines = []
    for name, table in tables.items():
        lines += [
            f"[{name}]",
            *(f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in table.items()),
            "",
        ]
    files: dict[str, bytes | str] = {
        "instruction.md": f"{task.statement}\n",
        "task.toml": "\n".join(lines),
        "environment/Dockerfile": f"FROM {image}\n",
        "tests/test.sh": TEST,
        **{f"tests/grader/{name}": file.data for name, file in grader_files(env, task).items()},
    }
    if task.solution:
        files |= {"solution/solve.sh": SOLVE, "solution/solution.diff": reference_patch(env, task)}
    for name, content in files.items():
        replace(folder / name, content)
