"""Leads validated candidates through the remaining stages: exclusion, statement, audit and labels."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime

from runner.config.schema.tasks import CurationSettings
from runner.records import Dropped, Task, TaskSet
from runner.storage.git import GitStore
from runner.storage.home import Home
from runner.tasks.audit.auditing import audit_task
from runner.tasks.audit.sharpness import TreeTester, sharpness_of
from runner.tasks.cached_fix import CachedFix
from runner.tasks.drop_reasons import DropError, DropReason
from runner.tasks.labels.areas import area_finder, find_areas, work_mix
from runner.tasks.labels.overrides import Overrides
from runner.tasks.labels.rules import Labeller
from runner.tasks.sources.origins import Origin
from runner.tasks.stages import Candidate, Statement, ValidatedCandidate, build_task
from runner.tasks.statements.discussions import find_discussions, likely_tracker, tracker_project
from runner.tasks.statements.drafting import Draft, title_of
from runner.tasks.statements.rewriting import AskModel, rewrite
from runner.tasks.statements.writing import write_statement
from runner.tasks.trackers.base import Discussion

REWRITES_AT_ONCE = 4


@dataclass(frozen=True)
class CurationContext:
    """What curation needs besides its settings."""

    origin: Origin
    store: GitStore
    home: Home
    head: str | None  # the commit mined from
    recent_changes: Sequence[Sequence[str]]  # source paths of every scanned change
    notice: Callable[[str], None]
    fails: TreeTester
    ask: AskModel | None = None  # the model that rewrites statements
    partial: bool = False  # only some of the repository's tasks are given


class Curator:
    """Makes a task set of validated candidates."""

    def __init__(self, settings: CurationSettings, context: CurationContext) -> None:
        self._settings = settings
        self._context = context
        self._overrides = Overrides(settings.overrides, context.origin.folder)
        self._left_out: dict[str, Dropped] = {}  # by task id

    def curate(self, validated: Sequence[ValidatedCandidate], dropped: Sequence[Dropped], scanned: int) -> TaskSet:
        settings, context = self._settings, self._context
        areas = find_areas(settings, context.recent_changes, context.store, context.head)

        # Candidates leave before anything is asked, measured or paid for on their behalf.
        self._leave_out_excluded_and_old(validated)
        discussions = find_discussions(
            self._kept(validated), settings, context.origin, context.store, context.home, context.notice
        )
        self._leave_out_without_issue(validated, discussions)
        self._leave_out_beyond_keep(self._kept(validated))
        kept = self._kept(validated)

        fails = context.fails if settings.sharpness else None
        sharpness = sharpness_of([one.validation for one in kept], context.store, context.home, fails)
        labeller = Labeller(area_finder(areas), sharpness, tracker_project(settings, context.origin))

        def make_task(one: ValidatedCandidate) -> Task:
            return self._task(one, discussions.get(one.candidate.id, Discussion()), labeller)

        if context.ask:
            with ThreadPoolExecutor(REWRITES_AT_ONCE) as pool:
                tasks = tuple(pool.map(make_task, kept))
        else:
            tasks = tuple(map(make_task, kept))
        self._advise([one.candidate for one in validated], dropped)
        left_out = [self._left_out[one.candidate.id] for one in validated if one.candidate.id in self._left_out]
        return TaskSet(
            repository=context.origin.name,
            store=context.origin.store,
            tasks=tasks,
            dropped=(*dropped, *left_out),
            scanned=scanned,
            areas=areas,
            work_mix=work_mix(areas, context.recent_changes),
        )

    def _task(self, validated: ValidatedCandidate, discussion: Discussion, labeller: Labeller) -> Task:
        candidate = validated.candidate
        fix = CachedFix(validated.validation.files, self._context.store, self._context.home)
        statement = self._statement(candidate, fix, discussion)
        audit = audit_task(candidate, statement, fix)
        labels = labeller.label(validated, statement, audit, discussion)
        return build_task(validated, statement, self._overrides.of(candidate).applied_to(labels))

    def _statement(self, candidate: Candidate, fix: CachedFix, discussion: Discussion) -> Statement:
        users_own = self._overrides.of(candidate).statement
        if users_own:
            return write_statement(candidate, fix, discussion, Draft(users_own, "override"))
        statement = write_statement(candidate, fix, discussion)
        model = self._settings.rewrite_model
        if model and candidate.change:
            rewritten = rewrite(candidate.id, statement.text, fix, model, self._context.home, self._context.ask)
            if rewritten:
                return write_statement(candidate, fix, discussion, Draft(rewritten, "model_written"))
        return statement

    def _kept(self, validated: Sequence[ValidatedCandidate]) -> list[ValidatedCandidate]:
        return [one for one in validated if one.candidate.id not in self._left_out]

    def _leave_out(self, candidate: Candidate, reason: DropReason, detail: str) -> None:
        title = title_of(candidate.change.message if candidate.change else candidate.statement)
        self._left_out[candidate.id] = DropError(reason, detail).record(candidate.commit or candidate.id, title)

    def _leave_out_excluded_and_old(self, validated: Sequence[ValidatedCandidate]) -> None:
        days = self._settings.max_age_days
        for candidate, _ in validated:
            override = self._overrides.of(candidate)
            if override.exclude:
                self._leave_out(candidate, DropReason.EXCLUDED, override.note or f"Excluded in {self._overrides.path}.")
            elif days and candidate.change and (datetime.now(UTC) - candidate.change.merged_at).days >= days:
                self._leave_out(candidate, DropReason.RETIRED, f"Merged more than tasks.max_age_days={days} days ago.")

    def _leave_out_without_issue(
        self, validated: Sequence[ValidatedCandidate], discussions: Mapping[str, Discussion]
    ) -> None:
        if not self._settings.require_issue:
            return
        for candidate, _ in validated:
            if candidate.id in discussions and not discussions[candidate.id].issues:
                detail = "No closed issue was found for it, and tasks.require_issue is set."
                self._leave_out(candidate, DropReason.NO_ISSUE, detail)

    def _leave_out_beyond_keep(self, validated: Sequence[ValidatedCandidate]) -> None:
        keep = self._settings.keep
        if not keep:
            return
        by_age = {(one.change.merged_at, one.id): one for one, _ in validated if one.change}
        for age in sorted(by_age, reverse=True)[keep:]:
            self._leave_out(by_age[age], DropReason.RETIRED, f"Older than the newest tasks.keep={keep} tasks.")

    def _advise(self, candidates: Sequence[Candidate], dropped: Sequence[Dropped]) -> None:
        settings, context = self._settings, self._context
        unused = self._overrides.unused(candidates, dropped)
        if unused and not context.partial:
            names = ", ".join(unused[:5])
            context.notice(f"{self._overrides.path} names {len(unused)} tasks that this set lacks: {names}.")
        kind = likely_tracker(context.origin)
        reads_issues = settings.tracker.kind or settings.issues_file
        if kind and not reads_issues and any(candidate.change for candidate in candidates):
            context.notice(
                f"Statements come from commit messages. tasks.tracker.kind={kind} takes them from your issues."
            )
