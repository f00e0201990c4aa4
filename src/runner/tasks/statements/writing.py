"""Writes a task's statement: chooses its words, cuts what gives the fix away, and adds the names its tests need."""

from runner.records import Change
from runner.tasks.audit.descriptions import DescriptionFilter
from runner.tasks.audit.leaks import LeakFilter
from runner.tasks.audit.names import state
from runner.tasks.cached_fix import CachedFix
from runner.tasks.parsing.fix import Fix
from runner.tasks.stages import Candidate, Statement
from runner.tasks.statements import drafting, lookup
from runner.tasks.statements.changelogs import added_changelog
from runner.tasks.statements.drafting import Draft
from runner.tasks.trackers import references
from runner.tasks.trackers.base import Discussion


def write_statement(
    candidate: Candidate, fix: CachedFix, discussion: Discussion, replacement: Draft | None = None
) -> Statement:
    """`replacement` is the user's or a model's wording, to use in place of the candidate's own."""
    if not candidate.change and not replacement:
        source = "folder" if candidate.source == "dir" else candidate.source
        return Statement(text=candidate.statement, request=candidate.statement, source=source)
    inputs = (candidate.change, discussion, replacement)
    return fix.cached(Statement, lambda: _write(candidate.change, fix, discussion, replacement), *inputs)


def _write(change: Change | None, fix: CachedFix, discussion: Discussion, replacement: Draft | None) -> Statement:
    pull_requests = [discussion.pull_request.key] if discussion.pull_request else []
    issues = [issue.key for issue in discussion.issues]
    own = Draft("", "")
    if change:
        changelog = added_changelog(fix.parsed)
        own = drafting.draft(_about_the_source(change, fix.parsed), changelog, discussion)
        pull_requests += references.pull_requests(change.message)
        issues += [key for keys in lookup.candidates(change, changelog, discussion.pull_request) for key in keys]
    chosen = replacement or own
    request = LeakFilter(fix.parsed, fix.needed_names).cut(drafting.bounded(chosen.text), pull_requests).strip()
    if chosen.source not in ("issue", "override"):  # a reporter's guess at the cure is part of the real task
        request = DescriptionFilter(fix.parsed).cut(request)
    return Statement(
        text=state(request, fix.needed_names),
        request=request,
        source=chosen.source,
        topics=own.topics,
        references=(*issues, *pull_requests),
    )


def _about_the_source(change: Change, fix: Fix) -> Change:
    """Without the messages of a branch's commits that touched only tests, docs or the changelog."""
    if len(change.branch_messages) < 2:
        return change
    log = ("log", "--no-merges", "-z", "--format=%s", f"{change.base_commit}..{change.commit}")
    subjects = fix.store.git(*log, "--", *fix.files.source_files, allow=128).decode(errors="replace").split("\0")
    kept = [text for text in change.branch_messages if " ".join(text.partition("\n\n")[0].split()) in subjects]
    return change.model_copy(update={"branch_messages": tuple(kept)}) if kept else change
