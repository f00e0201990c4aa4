"""`doctor` and `clean`."""

import shutil
import subprocess
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from packaging.version import Version

from runner.cli.invocation import Invocation
from runner.cli.log_file import LogFile
from runner.cli.status import ExitStatus
from runner.config.loading.building import load_toolchains
from runner.config.root import Config
from runner.errors import InfrastructureError, SetupError
from runner.reporting.terminal.progress import say
from runner.sandbox.auto import AutoSandbox
from runner.sandbox.base import Recipe, Sandbox
from runner.sandbox.bubblewrap import BubblewrapSandbox
from runner.sandbox.docker import DockerSandbox
from runner.sandbox.host import remove_tree
from runner.sandbox.layers import LayerCache
from runner.sandbox.local import LocalSandbox

OLDEST_GIT = Version("2.31")
LEAST_FREE_GB = 2


def doctor(invocation: Invocation, log: LogFile) -> ExitStatus:
    from runner.tracking import ui

    config = invocation.config
    log.write_in_out_or_home(config, "doctor")
    needed = [
        _report("git", _git),
        _report("tasks", lambda: _tasks(config)),
        _report("sandbox", lambda: _sandbox(config)),
        *(_report("model", partial(_model, one)) for one in invocation.configs.values()),
        _report("disk", lambda: _disk(config)),
        _report("tracking", lambda: ui.check(config.tracking, config.open_home())),
    ]
    say("\nToolchains on this machine, which bubblewrap uses; Docker takes them from images:")
    for name, toolchain in load_toolchains().items():
        if toolchain.markers:
            _report(name, toolchain.check, failure="none")
    return ExitStatus.FINISHED if all(needed) else ExitStatus.BAD_INPUT


def _report(name: str, check: Callable[[], str], failure: str = "FAIL") -> bool:
    try:
        say(f"ok    {name:<11}{check()}")
    except (SetupError, InfrastructureError, OSError) as error:
        say(f"{failure:<6}{name:<11}{error}", "red" if failure == "FAIL" else "dim")
        return False
    return True


def _git() -> str:
    if not shutil.which("git"):
        raise SetupError("git is not installed.")
    version = subprocess.run(["git", "version"], capture_output=True, text=True).stdout.split()[2]
    major_and_minor = ".".join(version.split(".")[:2])  # what follows may be a vendor's own
    if Version(major_and_minor) < OLDEST_GIT:
        raise SetupError(f"git {version} is older than {OLDEST_GIT}. Upgrade it.")
    return version


def _tasks(config: Config) -> str:
    origin = config.tasks.origin(config.repo, config.open_home())
    return origin.notice or f"{origin.name}, from {origin.remote_url or origin.location}"


def _sandbox(config: Config) -> str:
    """Runs a command in it, as an engine that answers may still lack the image."""
    chosen = config.sandbox.choose(runs_model_code=True) if isinstance(config.sandbox, AutoSandbox) else config.sandbox
    version = chosen.check()
    layers = LayerCache(chosen, config.open_home(), config.limits)
    try:
        with layers.open([layers.get(Recipe("doctor", "true"))]) as session:
            done = session.run("command -v tar && command -v head", 60)
            if not done.ok:
                raise SetupError(f"The sandbox needs sh, tar and head. {done.output}")
    finally:
        chosen.sweep()
    return f"{chosen.name} ({version})"


def _model(config: Config) -> str:
    from runner.providers import preflight

    if not config.model.needs_provider:
        return f"{config.model.id} needs no key; add model=NAME to check one"
    warnings = preflight.check(config.model, config.pricing, config.limits, need_key=True)
    return " ".join([f"{config.model.id}: its key is set, if it needs one.", *warnings])


def _disk(config: Config) -> str:
    folder = config.open_home().folder()
    free = shutil.disk_usage(folder).free / 2**30
    if free < LEAST_FREE_GB:
        raise SetupError(f"Only {free:.1f} GB is free in {folder}. `clean` reclaims environments and caches.")
    return f"{free:,.0f} GB free in {folder}"


def clean(invocation: Invocation, log: LogFile) -> ExitStatus:
    """Stores stay, as stored runs and task sets name their trees; so do trackers' replies and rewritten statements."""
    home = invocation.config.open_home()
    with home.alone():
        free_before = shutil.disk_usage(home.folder()).free
        remove_tree(home.folder("logs"))
        log.write_in_out_or_home(invocation.config, "clean")
        removed = 0
        sandboxes: list[Sandbox] = [BubblewrapSandbox(), LocalSandbox()]
        with suppress(SetupError):
            DockerSandbox().check()
            sandboxes.append(DockerSandbox())
        for sandbox in sandboxes:
            sandbox.sweep()
            for name in sandbox.volumes(home):
                sandbox.remove_volume(home, name)
                removed += 1
        for name in ("layers", "verdicts", "controls", "validations", "scans"):
            remove_tree(home.folder("cache", name))
        freed = max(0, shutil.disk_usage(home.path).free - free_before) / 2**20
    say(f"Removed {removed} environments and download caches, and the cached verdicts: {freed:,.0f} MB on this disk.")
    say(f"Runs, task sets and the MLflow store in {home.path} are untouched.")
    return ExitStatus.FINISHED
