"""Twelve tiny pytest tasks with their right patches, two at a time. The peers get them from `export`."""

import json
import os
import subprocess
from argparse import Namespace
from collections.abc import Iterator, Sequence
from pathlib import Path

from support.history import History
from timing import Place, Timing, row, timed, typical

TASKS = 12
WORK = f"{TASKS} tiny tasks"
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


def write_history(path: Path) -> History:
    history = History(path)
    history.commit("Start", {f"part{number}.py": "def value():\n    return 0\n" for number in range(TASKS)})
    for number in range(TASKS):
        test = f"from part{number} import value\n\ndef test_value():\n    assert value() == 1\n"
        history.commit(f"Mend part {number}", {f"part{number}.py": ("0", "1"), f"test_part{number}.py": test})
    return history


def peer(place: Place, command: Sequence[object]) -> Timing:
    kept = {name: os.environ[name] for name in ("PATH", "DOCKER_HOST") if name in os.environ}
    return timed([*OFFLINE, *command], place.path, env=kept | {"HOME": str(place.path), "HARBOR_TELEMETRY": "0"})


def harbor(place: Place, options: Namespace, tasks: Path, init: bool, *more: object) -> tuple[Timing, dict[str, bool]]:
    jobs = place.new()
    (jobs / "compose.json").write_text(json.dumps({"services": {"main": {"network_mode": "none", "init": init}}}))
    if options.compose and not (plugin := place.path / ".docker/cli-plugins/docker-compose").exists():
        plugin.parent.mkdir(parents=True)
        plugin.symlink_to(options.compose)
    words = ["run", "-p", tasks, "-a", "oracle", "-n", 2, "-o", jobs, "-y", "-q", *more]
    timing = peer(place, [f"{options.harbor}/bin/harbor", *words, "--extra-docker-compose", jobs / "compose.json"])
    rewards = jobs.glob("*/*/verifier/reward.txt")
    return timing, {file.parents[1].name.partition("__")[0]: file.read_text().strip() == "1" for file in rewards}


def swebench(place: Place, options: Namespace, instances: Path, predictions: object) -> tuple[Timing, list[str]]:
    name = place.new().name
    words = ["--dataset_name", instances, "--predictions_path", predictions, "--max_workers", 2, "--run_id", name]
    timing = peer(place, [f"{options.swebench}/bin/python", "-m", "swebench.harness.run_evaluation", *words])
    reports = (json.loads(file.read_bytes()) for file in place.path.glob(f"logs/**/{name}/*/*/report.json"))
    return timing, [task for report in reports for task, result in report.items() if result["resolved"]]


def inspect(place: Place, options: Namespace, history: History, python: Path) -> Timing:
    samples = []
    for back in range(TASKS):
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


def ours(place: Place, words: Sequence[str]) -> float:
    place.ownbench(*words)  # mines, and builds the environment
    seconds = typical(lambda: place.ownbench(*words), 5)
    assert place.passes() == TASKS
    return seconds


def floor(place: Place, history: History, python: Path) -> Timing:
    folder = place.new()
    for back in range(TASKS):
        subprocess.run(f"git archive --prefix={back}/ HEAD~{back} | tar -xC {folder}", shell=True, cwd=history.path)
    return timed(["sh", "-c", f"ls | xargs -P2 -I@ sh -c 'cd @ && {python} -m pytest -q'"], folder)


def measure(place: Place, options: Namespace) -> Iterator[str]:
    history = write_history(place.new() / "tiny")
    words = [f"repo={history.path}", "workers.verify=2"]
    seconds = ours(place, words)
    python = next(place.path.glob("home/volumes/bwrap/*/venv/bin/python"))
    yield row(f"{WORK}, bubblewrap", seconds, "Bare pytest", typical(lambda: floor(place, history, python)))
    if options.inspect:
        theirs = typical(lambda: inspect(place, options, history, python))
        yield row(f"{WORK}, bubblewrap", seconds, "Inspect AI, no containers", theirs, faster=True)
    if not options.image:
        return
    words += ["sandbox=docker", f"sandbox.base_image={options.image}"]
    seconds = ours(place, words)
    if options.harbor:
        place.ownbench("export", *words, "export.format=harbor", "export.network=public")
        for init, name in ((True, "Harbor with `init: true`"), (False, "Harbor as shipped")):
            timing, rewards = harbor(place, options, place.out / "tasks", init)
            assert sum(rewards.values()) == TASKS
            yield row(f"{WORK}, Docker", seconds, name, timing.seconds, faster=True)
    if options.swebench:
        place.ownbench("export", *words)
        timing, resolved = swebench(place, options, place.out / "instances.jsonl", "gold")
        assert len(resolved) == TASKS
        yield row(f"{WORK}, Docker", seconds, "swebench as shipped", timing.seconds, faster=True)
