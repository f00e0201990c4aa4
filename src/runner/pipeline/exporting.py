"""Writes a job's tasks in another tool's form."""

import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from runner.errors import SetupError
from runner.pipeline.config import Config
from runner.pipeline.tasksets import Supply
from runner.records import Task, TaskSet, digest
from runner.reporting.progress import notice, progress
from runner.tasks.exports import harbor, swebench
from runner.tasks.exports.graders import can_grade
from runner.tasks.selection import select
from runner.tasks.sources import Origin
from runner.tasks.split import split
from runner.tasks.trackers.remote import origin as site_and_project
from runner.toolchains.workshop import Site

IMAGES_AT_ONCE = 2


def export_tasks(config: Config, origin: Origin, supply: Supply, out: Path) -> dict[Path, int]:
    """What was written, with the number of tasks in each."""
    settings, site = config.export, supply.site(config, origin, model_code=False)
    needs_images = settings.format == "harbor" or settings.images
    if needs_images and (site.sandbox.name != "docker" or settings.images is False):
        raise SetupError("This export needs an image for each task, which takes sandbox=docker and export.images.")
    task_set = select(supply.task_set(config, origin, site), config.select, config.only)
    has_images = site.sandbox.name == "docker" and settings.images is not False
    images = _build_images(site, task_set, settings.image_prefix) if has_images else {}
    if needs_images and not images:
        raise SetupError("No task can be graded outside ownbench. export.format=swebench writes them without images.")
    parts: dict[Path, Sequence[Task]] = {out: task_set.tasks}
    if settings.evaluation_share:
        halves = split(task_set, supply.store(origin), settings.evaluation_share, settings.seed)
        parts = dict(zip((out / "training", out / "evaluation"), halves, strict=True))
    written, repository = {}, site_and_project(origin.remote_url)[1] or origin.name
    for folder, tasks in parts.items():
        if settings.format == "harbor":
            path, tasks = folder / "tasks", [task for task in tasks if task.id in images]
            for task in tasks:
                harbor.write_task(site.bench_of(task), task, images[task.id], settings.network, path / _plain(task.id))
        else:
            rows = (swebench.instance(site.bench_of(task), task, repository, images.get(task.id)) for task in tasks)
            swebench.write_lines(path := folder / "instances.jsonl", rows)
        written[path] = len(tasks)
    return written


def _plain(name: str) -> str:
    """Fit for an image's name and a folder's, and still one task's alone."""
    plain = "-".join(re.findall(r"[a-z0-9]+", name.lower()))
    return name if plain == name and len(name) < 80 else f"{plain[:70]}-{digest(name)[:6]}".lstrip("-")


def _build_images(site: Site, task_set: TaskSet, prefix: str) -> dict[str, str]:
    from runner.tasks.exports.images import task_image

    tasks = [task for task in task_set.tasks if can_grade(site.bench_of(task), task)]
    if others := len(task_set.tasks) - len(tasks):
        notice(f"{others} of {len(task_set.tasks)} tasks get no image: only ownbench can read their tests' reports.")
    repository = f"{prefix.rstrip('/')}/{_plain(task_set.repository)}"
    names = {task.id: f"{repository}:{_plain(task.id)}" for task in tasks}
    with progress("Building images", len(tasks)) as advance, ThreadPoolExecutor(IMAGES_AT_ONCE) as pool:
        for _ in pool.map(lambda task: task_image(site.bench_of(task), site.workshop().home, names[task.id]), tasks):
            advance()
    return names
