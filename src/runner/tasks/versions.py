"""Keeps every version of a task set, named by its content and never changed."""

import hashlib
from datetime import datetime

from runner.errors import SetupError
from runner.records import TaskSet
from runner.storage.files import read_record, replace
from runner.storage.home import Home

LATEST = "latest"


def save_version(home: Home, task_set: TaskSet) -> str:
    content = task_set.model_dump_json().encode()
    version = f"v{hashlib.sha256(content).hexdigest()[:10]}"
    folder = home.folder("task-sets", task_set.store)
    if not (folder / f"{version}.json").exists():
        replace(folder / f"{version}.json", content)
    replace(folder / LATEST, version)
    return version


def load_version(home: Home, store: str, version: str) -> TaskSet:
    folder = home.folder("task-sets", store)
    stored = {path.stem: path for path in folder.glob("v*.json")}
    if not stored:
        raise SetupError(f"tasks.version={version}: no version of these tasks is stored. Run `mine` first.")
    if version == LATEST and (folder / LATEST).exists():
        version = (folder / LATEST).read_text()
    if version not in stored:
        by_age = sorted(((path.stat().st_mtime, name) for name, path in stored.items()), reverse=True)
        known = ", ".join(f"{name} ({datetime.fromtimestamp(saved):%Y-%m-%d})" for saved, name in by_age[:10])
        raise SetupError(f"tasks.version={version} is not stored. The newest versions are: {known}.")
    return read_record(stored[version], TaskSet)
