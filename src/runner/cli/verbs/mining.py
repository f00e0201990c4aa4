"""`mine`."""

from runner.cli.invocation import Invocation
from runner.cli.log_file import LogFile
from runner.cli.status import ExitStatus
from runner.config.loading.building import load_toolchains
from runner.errors import SetupError
from runner.pipeline.resources import shared_resources
from runner.pipeline.sweep import claim
from runner.reporting.terminal.funnel import print_funnel, print_tasks
from runner.reporting.terminal.progress import notice, say
from runner.storage.catalogue import new_folder
from runner.storage.runs import RunFolder, runs_in
from runner.tasks.drop_reasons import DropReason
from runner.tasks.selection import missing_kinds, select


def mine(invocation: Invocation, log: LogFile) -> ExitStatus:
    config = invocation.config
    home = config.open_home()
    origin = config.tasks.origin(config.repo, home)
    if origin.notice:
        notice(origin.notice)
    out = config.out or new_folder(home, "tasks")
    with claim(out), shared_resources(config, load_toolchains()) as resources:
        if runs_in(out):
            raise SetupError(f"{out} holds a run. Give a new out.")
        log.write_in(out)
        invocation.save_config(out)
        environments = resources.environments(config, origin, model_code=False)
        task_set = resources.task_set(config, origin, environments, try_again=True)
        chosen = select(task_set, config.select, config.only) if task_set.tasks else task_set
        RunFolder(out).write_task_set(chosen)

    print_funnel(task_set)
    print_tasks(chosen)
    lacking = missing_kinds(chosen)
    if chosen.tasks and lacking:
        say(f"No task is of the kind: {', '.join(lacking)}. Results will say nothing of such work.")
    version = resources.saved_versions.get(origin.store)
    if version:
        say(f"\nVersion  {version} (use it again with tasks.version={version})")
    say(f"Files    {out / 'tasks.jsonl'}, and dropped.jsonl beside it")
    if any(dropped.reason == DropReason.SANDBOX.code for dropped in task_set.dropped):
        return ExitStatus.UNFINISHED
    return ExitStatus.FINISHED
