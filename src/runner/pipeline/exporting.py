"""Writes a task set in another tool's form."""

import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from runner.config.root import Config
from runner.environments.factory import EnvironmentFactory
from runner.errors import SetupError
from runner.exports import harbor, swebench
from runner.exports.graders import can_grade
from runner.exports.split import split
from runner.pipeline.resources import SharedResources
from runner.records import Task, TaskSet, digest
from runner.reporting.terminal.progress import notice, progress
from runner.tasks.selection import select
from runner.tasks.sources.origins import Origin
from runner.tasks.trackers.hosted import site_and_project

IMAGES_AT_ONCE = 2


def export_tasks(config: Config, origin: Origin, resources: SharedResources, out: Path) -> dict[Path, int]:
    """What was written, with the number of tasks in each."""
    settings = config.export
    environments = resources.environments(config, origin, model_code=False)
    needs_images = settings.format == "harbor" or settings.images
    makes_images = environments.sandbox.name == "docker" and settings.images is not False
    if needs_images and not makes_images:
        raise SetupError("This export needs an image for each task, which takes sandbox=docker and export.images.")
    task_set = select(resources.task_set(config, origin, environments), config.select, config.only)
    images = _build_images(environments, task_set, settings.image_prefix) if makes_images else {}
    if needs_images and not images:
        raise SetupError("No task can be graded outside ownbench. export.format=swebench writes them without images.")

    parts: dict[Path, Sequence[Task]] = {out: task_set.tasks}
    if settings.evaluation_share:
        training, evaluation = split(task_set, environments.store, settings.evaluation_share, settings.seed)
        parts = {out / "training": training, out / "evaluation": evaluation}
    repository = site_and_project(origin.remote_url)[1] or origin.name
    written = {}
    for folder, tasks in parts.items():
        if settings.format == "harbor":
            with_image = [task for task in tasks if task.id in images]
            for task in with_image:
                target = folder / "tasks" / _plain(task.id)
                harbor.write_task(environments.for_task(task), task, images[task.id], settings.network, target)
            written[folder / "tasks"] = len(with_image)
        else:
            rows = (swebench.instance(environments.for_task(one), one, repository, images.get(one.id)) for one in tasks)
            swebench.write_lines(folder / "instances.jsonl", rows)
            written[folder / "instances.jsonl"] = len(tasks)
    return written


def _build_images(environments: EnvironmentFactory, task_set: TaskSet, prefix: str) -> dict[str, str]:
    """Gives each image's name, by task id."""
    from runner.exports.images import task_image

    tasks = [task for task in task_set.tasks if can_grade(environments.for_task(task), task)]
    others = len(task_set.tasks) - len(tasks)
    if others:
        notice(f"{others} of {len(task_set.tasks)} tasks get no image: only ownbench can read their tests' reports.")
    repository = f"{prefix.rstrip('/')}/{_plain(task_set.repository)}"
    names = {task.id: f"{repository}:{_plain(task.id)}" for task in tasks}

    def build(task: Task) -> None:
        task_image(environments.for_task(task), environments.home, names[task.id])

    with progress("Building images", len(tasks)) as advance, ThreadPoolExecutor(IMAGES_AT_ONCE) as pool:
        for _ in pool.map(build, tasks):
            advance()
    return names


def _plain(name: str) -> str:
    """Fit for an image's name and a folder's, and still one task's alone."""
    plain = "-".join(re.findall(r"[a-z0-9]+", name.lower()))
    if plain == name and len(name) < 80:
        return name
    return f"{plain[:70]}-{digest(name)[:6]}".lstrip("-")
