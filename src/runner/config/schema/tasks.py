"""The keys under `tasks` that shape statements, flags and labels, and the keys under `select`."""

from datetime import date
from typing import Annotated, Literal, TypeVar

from pydantic import BeforeValidator

from runner.settings import Settings, setting

Item = TypeVar("Item")
OneOrMore = Annotated[tuple[Item, ...], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]
Size = Literal["small", "medium", "large"]
Kind = Literal["fix", "feature", "refactor", "migration", "test-writing"]
Flag = Literal[
    "thin_statement",
    "describes_fix",
    "contains_fix",
    "unstated_names",
    "exact_wording",
    "tests_internals",
    "oversized",
    "bundled",
    "blunt_tests",
    "weak_check",
]


class TrackerSettings(Settings):
    kind: Literal["github", "gitlab", "jira"] | None = setting(None, "Where issues are read. Unset: none is contacted.")
    url: str | None = setting(
        None, "The tracker's address. Unset: the host of the repository's origin.", pattern=r"^https?://[^\s/]"
    )
    project: str | None = setting(None, "`owner/name`; for Jira, a project's key. Unset: the origin's path; any key.")
    token_env: str | None = setting(
        None, "Name of the variable that holds the token. Unset: `GITHUB_TOKEN`, `GITLAB_TOKEN` or `JIRA_TOKEN`."
    )
    user: str | None = setting(None, "For Jira Cloud: the email address that the token belongs to.")
    refresh: bool = setting(False, "Read again what was read before. A task whose statement changes is a new task.")
    wait_seconds: float = setting(120, "Longest wait for a rate limit to lift.", ge=0)


class CurationSettings(Settings):
    """The keys under `tasks` that every task source has."""

    tracker: TrackerSettings = setting(
        TrackerSettings.model_construct(), "The issue tracker that statements come from."
    )
    issues_file: str | None = setting(None, "Issues exported as JSON or CSV, for use without a tracker.")
    require_issue: bool = setting(False, "Keep only mined tasks whose statement comes from an issue.")
    areas: dict[str, OneOrMore[str]] = setting({}, "Area names with their files, in .gitignore syntax; the last wins.")
    areas_from: Literal["auto", "layout", "codeowners"] = setting(
        "auto", "Source of the other areas. `auto` takes CODEOWNERS where it divides recent work, else the layout."
    )
    overrides: str | None = setting(
        None, "Your labels, statements and exclusions. Unset: `ownbench-tasks.yaml` or `.csv` in the repository."
    )
    sharpness: bool = setting(False, "Undo each fix one hunk at a time, and flag tests that do not notice.")
    rewrite_model: str | None = setting(None, "A model (`provider/id`) that rewrites mined statements.")
    keep: int | None = setting(None, "Retire the oldest tasks beyond this many.", ge=1)
    max_age_days: int | None = setting(None, "Retire tasks merged longer ago than this.", ge=1)
    version: str | None = setting(None, "Use a stored version of the task set, or `latest`, instead of mining.")


class SelectSettings(Settings):
    """Which tasks of a task set are run."""

    area: OneOrMore[str] = setting((), "Only tasks in these areas.")
    size: OneOrMore[Size] = setting((), "Only fixes of these sizes: `small`, `medium`, `large`.")
    kind: OneOrMore[Kind] = setting((), "Only these kinds: `fix`, `feature`, `refactor`, `migration`, `test-writing`.")
    context_size: OneOrMore[Size] = setting((), "Only tasks with this much to read: `small`, `medium`, `large`.")
    trap: OneOrMore[str] = setting((), "Only tasks with these traps.")
    statement_source: OneOrMore[str] = setting((), "Only tasks whose statement comes from these, such as `issue`.")
    unflagged: bool = setting(False, "Only tasks that the audit did not flag.")
    without_flags: OneOrMore[Flag] = setting((), "Leave out tasks with any of these flags.")
    min_sharpness: float | None = setting(None, "Only tasks at least this sharp; see `tasks.sharpness`.", ge=0, le=1)
    since: date | None = setting(None, "Only tasks merged on or after this day (YYYY-MM-DD, in UTC).")
    until: date | None = setting(None, "Only tasks merged on or before this day.")
    sample: int | None = setting(None, "Take this many tasks, spread across areas.", ge=1)
    seed: int = setting(0, "Chooses the sample.")
