"""`export`."""

from runner.cli.invocation import Invocation
from runner.cli.log_file import LogFile
from runner.cli.status import ExitStatus
from runner.config.loading.building import load_toolchains
from runner.errors import SetupError
from runner.exports.swebench import write_predictions
from runner.pipeline.exporting import export_tasks
from runner.pipeline.finding import runs_meant
from runner.pipeline.resources import shared_resources
from runner.pipeline.sweep import claim
from runner.reporting.terminal.progress import notice, say
from runner.storage.catalogue import new_folder

TASK_EXPORTS = ("instances.jsonl", "tasks", "training", "evaluation")


def export(invocation: Invocation, log: LogFile) -> ExitStatus:
    config = invocation.config
    home = config.open_home()
    if config.export.format == "predictions":
        folders, out = runs_meant(config)
        log.write_in(out)
        for folder in folders:
            target = out / folder.path.name if len(folders) > 1 else out
            for path in write_predictions(folder, home, target):
                say(str(path))
        return ExitStatus.FINISHED
    origin = config.tasks.origin(config.repo, home)
    if origin.notice:
        notice(origin.notice)
    out = config.out or new_folder(home, "export")
    # Left beside a new split, an earlier one's tasks would sit on both sides.
    for name in TASK_EXPORTS:
        if (out / name).exists():
            raise SetupError(f"{out} already holds {name}. Give a new out.")
    with claim(out), shared_resources(config, load_toolchains()) as resources:
        log.write_in(out)
        for path, count in export_tasks(config, origin, resources, out).items():
            say(f"{count} {'task' if count == 1 else 'tasks'} in {path}")
    return ExitStatus.FINISHED
