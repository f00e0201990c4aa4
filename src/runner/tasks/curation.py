"""Turns validated changes into tasks that are fair to ask: statements, flags, labels, overrides and retirement."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from runner.config.schema.tasks import CurationSettings
from runner.errors import SetupError
from runner.records import Dropped, Task, TaskSet
from runner.storage.git import GitStore
from runner.storage.home import Home
from runner.tasks.audit.sharpness import sharpness_of
from runner.tasks.examination import Examiner, Findings
from runner.tasks.labels import rules
from runner.tasks.labels.areas import area_finder, find_areas, work_mix
from runner.tasks.labels.overrides import Override, Overrides, users_file
from runner.tasks.selection import is_named, names_commit
from runner.tasks.statements.drafting import Draft, title_of
from runner.tasks.statements.lookup import find_discussion, local_key
from runner.tasks.statements.rewriting import rewrite
from runner.tasks.trackers.base import Discussion, IssueTracker
from runner.tasks.trackers.export import Export
from runner.tasks.trackers.remote import Remote, origin

REWRITES_AT_ONCE = 4


@dataclass(frozen=True)
class CurationContext:
    store: GitStore
    home: Home
    head: str | None  # the commit mined from
    remote_url: str | None  # the repository's origin
    folder: Path  # the user's checkout or working folder
    recent_changes: Sequence[Sequence[str]]  # source paths of every scanned change
    notices: Callable[[str], None]
    fails: Callable[[Sequence[tuple[Task, str]]], list[bool]]  # whether each task's tests fail on a tree
    ask: Callable[[str, str], str] | None = None  # (system, prompt) to the model that rewrites statements
    partial: bool = False  # only some of the repository's tasks are given


def curate(task_set: TaskSet, settings: CurationSettings, context: CurationContext) -> TaskSet:
    overrides = Overrides(settings.overrides, context.folder)
    own = {task.id: override for task in task_set.tasks if (override := overrides.of(task))}
    areas = find_areas(settings, context.recent_changes, context.store, context.head)
    examiner = Examiner(context.store, context.home)

    # Tasks leave before anything is asked, measured or paid for on their behalf.
    leaving = {
        name: ("excluded", one.note or f"Excluded in {overrides.path}.") for name, one in own.items() if one.exclude
    }
    leaving |= _too_old([task for task in task_set.tasks if task.id not in leaving], settings)
    stories = _stories([task for task in task_set.tasks if task.id not in leaving], settings, context, examiner)
    if settings.require_issue:
        no_issue = ("no_issue", "No closed issue was found for it, and tasks.require_issue is set.")
        leaving |= {name: no_issue for name, discussion in stories.items() if not discussion.issues}
    leaving |= _too_many([task for task in task_set.tasks if task.id not in leaving], settings)
    staying = [task for task in task_set.tasks if task.id not in leaving]

    def examine(task: Task) -> Findings:
        return _findings(task, stories.get(task.id, Discussion()), own.get(task.id), settings, context, examiner)

    findings = _each(examine, staying, at_once=REWRITES_AT_ONCE if context.ask else 1)
    sharpness = sharpness_of(staying, context.store, context.home, context.fails if settings.sharpness else None)
    area_of, project = area_finder(areas), _project(settings, context)
    tasks = tuple(
        _labelled(task, found, sharpness.get(task.id), own.get(task.id), area_of, project)
        for task, found in zip(staying, findings, strict=True)
    )
    dropped = [_dropped(task, *leaving[task.id]) for task in task_set.tasks if task.id in leaving]
    _advise(task_set, overrides, settings, context)
    return TaskSet(
        repository=task_set.repository,
        store=task_set.store,
        tasks=tasks,
        dropped=(*task_set.dropped, *dropped),
        scanned=task_set.scanned,
        areas=areas,
        work_mix=work_mix(areas, context.recent_changes),
    )


def _too_old(tasks: Sequence[Task], settings: CurationSettings) -> dict[str, tuple[str, str]]:
    days, now = settings.max_age_days, datetime.now(UTC)
    old = [task for task in tasks if days and task.change and (now - task.change.merged_at).days >= days]
    return {task.id: ("retired", f"Merged more than tasks.max_age_days={days} days ago.") for task in old}


def _too_many(tasks: Sequence[Task], settings: CurationSettings) -> dict[str, tuple[str, str]]:
    newest_first = sorted(((task.change.merged_at, task.id) for task in tasks if task.change), reverse=True)
    beyond = newest_first[settings.keep :] if settings.keep else []
    return {name: ("retired", f"Older than the newest tasks.keep={settings.keep} tasks.") for _, name in beyond}


def _project(settings: CurationSettings, context: CurationContext) -> str:
    return (settings.tracker.kind != "jira" and settings.tracker.project) or origin(context.remote_url)[1]


def _stories(
    tasks: Sequence[Task], settings: CurationSettings, context: CurationContext, examiner: Examiner
) -> dict[str, Discussion]:
    project = _project(settings, context)
    with _trackers(settings, context) as trackers:
        if settings.require_issue and not trackers:
            raise SetupError("tasks.require_issue needs issues to read. Set tasks.tracker.kind or tasks.issues_file.")
        return {
            task.id: find_discussion(task.change, examiner.changelog(task), trackers, project)
            for task in tasks
            if task.change and trackers
        }


@contextmanager
def _trackers(settings: CurationSettings, context: CurationContext) -> Iterator[list[IssueTracker]]:
    files: list[IssueTracker] = (
        [Export(users_file(settings.issues_file, context.folder))] if settings.issues_file else []
    )
    if not settings.tracker.kind:
        if settings.tracker.url or settings.tracker.project or settings.tracker.token_env:
            raise SetupError("Set tasks.tracker.kind too: github, gitlab or jira.")
        yield files
        return
    remote = Remote(settings.tracker, context.remote_url, context.home, context.notices)
    try:
        yield [*files, remote]
    finally:
        remote.api.close()


def _findings(
    task: Task,
    discussion: Discussion,
    override: Override | None,
    settings: CurationSettings,
    context: CurationContext,
    examiner: Examiner,
) -> Findings:
    if override and override.statement:
        return examiner.findings(task, discussion, Draft(override.statement, "override"))
    findings = examiner.findings(task, discussion)
    if settings.rewrite_model and task.change:
        text = rewrite(task, findings.statement, settings.rewrite_model, context.store, context.home, context.ask)
        if text:
            return examiner.findings(task, discussion, Draft(text, "model_written"))
    return findings


def _each(examine: Callable[[Task], Findings], tasks: Sequence[Task], at_once: int) -> list[Findings]:
    if at_once == 1:
        return [examine(task) for task in tasks]
    with ThreadPoolExecutor(at_once) as pool:
        return list(pool.map(examine, tasks))


def _labelled(
    task: Task,
    findings: Findings,
    sharpness: float | None,
    override: Override | None,
    area_of: Callable[[str], str],
    project: str,
) -> Task:
    notes = dict(findings.flags)
    if sharpness is not None and sharpness < 1:
        notes["blunt_tests"] = (
            f"The tests still pass with {1 - sharpness:.0%} of the fix's hunks undone, one at a time."
        )
    derived: dict[str, Any] = {
        "title": title_of(findings.statement),
        "area": rules.main_area(findings.lines, area_of),
        "size": rules.size_of(task),
        "kind": findings.kind,
        "context_size": rules.context_size_of(findings.bytes_to_read),
    }
    given = {name: getattr(task, name) for name in task.model_fields_set}
    fields = given | {name: value for name, value in derived.items() if task.change or not given.get(name)}
    fields |= {
        "statement": findings.statement,
        "statement_source": findings.source,
        "references": tuple(dict.fromkeys(local_key(key, project) for key in findings.references)),
        "sharpness": sharpness,
        "flags": (*task.flags, *notes),
    }
    fields |= override.labels if override else {}
    fields["flag_notes"] = {flag: notes[flag] for flag in fields["flags"] if flag in notes}
    return Task(**fields)


def _dropped(task: Task, reason: str, detail: str) -> Dropped:
    title = title_of(task.change.message if task.change else task.statement)
    return Dropped(commit=task.commit or task.id, reason=reason, detail=detail, title=title)


def _advise(task_set: TaskSet, overrides: Overrides, settings: CurationSettings, context: CurationContext) -> None:
    unused = [
        name
        for name in overrides.entries
        if not any(is_named(task, name) for task in task_set.tasks)
        and not any(names_commit(name, dropped.commit) for dropped in task_set.dropped)
    ]
    if unused and not context.partial:
        context.notices(f"{overrides.path} names {len(unused)} tasks that this set lacks: {', '.join(unused[:5])}.")
    site = origin(context.remote_url)[0]
    kind = next((kind for kind in ("github", "gitlab") if kind in site), None)
    if kind and not (settings.tracker.kind or settings.issues_file) and any(task.change for task in task_set.tasks):
        context.notices(f"Statements come from commit messages. tasks.tracker.kind={kind} takes them from your issues.")
