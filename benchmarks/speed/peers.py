"""Runs the other tools, offline and with a clean environment."""

import json
import os
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path

from support.history import History
from timing import Place, Timing, timed

OFFLINE = ["unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
INSPECT_TASK = """
import json
from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.scorer import Score, accuracy, scorer
from inspect_ai.solver import solver
from inspect_ai.util import sandbox

@solver
def apply():
    async def solve(state, generate):
        assert (await sandbox().exec(["git", "apply"], input=state.metadata["patch"])).success
        return state
    return solve

@scorer(metrics=[accuracy()])
def tests():
    async def score(state, target):
        return Score(value=int((await sandbox().exec([state.metadata["python"], "-m", "pytest", "-q"])).success))
    return score

@task
def tiny():
    samples = [Sample(**sample) for sample in json.load(open("samples.json"))]
    return Task(samples, solver=apply(), scorer=tests(), sandbox="local")
"""


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("--image", help="a Docker image with Python, pip and git")
    for name in ("harbor", "swebench", "inspect"):
        parser.add_argument(f"--{name}", help=f"the virtual environment that holds {name}")
    parser.add_argument("--compose", help="the docker-compose program, if Docker lacks the plugin")


def peer(place: Place, command: Sequence[object]) -> Timing:
    kept = {name: os.environ[name] for name in ("PATH", "DOCKER_HOST") if name in os.environ}
    return timed([*OFFLINE, *command], place.path, env=kept | {"HOME": str(place.path), "HARBOR_TELEMETRY": "0"})


def harbor(place: Place, options: Namespace, tasks: Path, init: bool) -> tuple[Timing, dict[str, bool]]:
    jobs = place.new()
    (jobs / "compose.json").write_text(json.dumps({"services": {"main": {"network_mode": "none", "init": init}}}))
    if options.compose and not (plugin := place.path / ".docker/cli-plugins/docker-compose").exists():
        plugin.parent.mkdir(parents=True)
        plugin.symlink_to(options.compose)
    words = ["run", "-p", tasks, "-a", "oracle", "-n", 2, "-o", jobs, "-y", "-q"]
    timing = peer(place, [f"{options.harbor}/bin/harbor", *words, "--extra-docker-compose", jobs / "compose.json"])
    rewards = jobs.glob("*/*/verifier/reward.txt")
    return timing, {file.parents[1].name.partition("__")[0]: file.read_text().strip() == "1" for file in rewards}


def swebench(place: Place, options: Namespace, instances: Path, predictions: object) -> tuple[Timing, dict[str, bool]]:
    name = place.new().name
    words = ["--dataset_name", instances, "--predictions_path", predictions, "--max_workers", 2, "--run_id", name]
    timing = peer(place, [f"{options.swebench}/bin/python", "-m", "swebench.harness.run_evaluation", *words])
    reports = (json.loads(file.read_bytes()) for file in place.path.glob(f"logs/**/{name}/*/*/report.json"))
    return timing, {task: result["resolved"] for report in reports for task, result in report.items()}


def inspect(place: Place, options: Namespace, history: History, tasks: int, python: Path) -> Timing:
    samples = []
    for back in range(tasks):
        names = history.git("ls-tree", "--name-only", f"HEAD~{back + 1}").decode().split()
        files = {name: history.git("show", f"HEAD~{back + 1}:{name}").decode() for name in names}
        patch = history.git("show", "--format=", f"HEAD~{back}").decode()
        samples.append({"input": "Mend it.", "files": files, "metadata": {"patch": patch, "python": str(python)}})
    (place.path / "samples.json").write_text(json.dumps(samples))
    (place.path / "tiny_task.py").write_text(INSPECT_TASK)
    logs = place.new()
    words = ["--model", "none", "--max-samples", 2, "--display", "none", "--log-format", "json", "--log-dir", logs]
    timing = peer(place, [f"{options.inspect}/bin/inspect", "eval", "tiny_task.py", *words])
    (log,) = logs.glob("*.json")
    assert json.loads(log.read_bytes())["results"]["scores"][0]["metrics"]["accuracy"]["value"] == 1
    return timing
