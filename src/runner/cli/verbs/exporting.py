"""`export`."""

from runner.cli.invocation import Invocation
from runner.cli.program import FINISHED
from runner.config.loading.building import load_toolchains
from runner.errors import SetupError
from runner.exports.swebench import write_predictions
from runner.pipeline import sweep
from runner.pipeline.exporting import export_tasks
from runner.pipeline.finding import runs_meant
from runner.reporting.terminal.progress import notice, say
from runner.storage.catalogue import new_folder

TASK_EXPORTS = ("instances.jsonl", "tasks", "training", "evaluation")


def export(command: Invocation) -> int:
    config, home = command.config, command.config.open_home()
    if config.export.format == "predictions":
        folders, out = runs_meant(config)
        for folder in folders:
            for path in write_predictions(folder, home, out / folder.path.name if folders[1:] else out):
                say(str(path))
        return FINISHED
    origin = config.tasks.origin(config.repo, home)
    if origin.notice:
        notice(origin.notice)
    out = config.out or new_folder(home, "export")
    # Left beside a new split, an earlier one's tasks would sit on both sides.
    if earlier := next((name for name in TASK_EXPORTS if (out / name).exists()), None):
        raise SetupError(f"{out} already holds {earlier}. Give a new out.")
    with sweep.claim(out), sweep.supplied(config, load_toolchains()) as resources:
        for path, count in export_tasks(config, origin, resources, out).items():
            say(f"{count} {'task' if count == 1 else 'tasks'} in {path}")
    return FINISHED
