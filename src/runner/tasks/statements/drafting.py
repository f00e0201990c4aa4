"""Drafts a mined task's statement from the best text there is: issue, pull request, or commits and changelog."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from runner.records import Change
from runner.tasks.statements.changelogs import Changelog
from runner.tasks.trackers.base import Discussion, Issue
from runner.tasks.trackers.references import without_references

LONGEST = 20_000  # characters
MERGE_SUBJECT = re.compile(
    r"(?i)\A(?:merge (?:pull request|(?:remote-tracking )?branch|tag|commit|[\w./-]+ (?:in)?to |[0-9a-f]{7,})|"
    r"merged in |auto merge of |rollup merge of ).*|\Amerged? (?:pr |#)\d+: *"
)
TRAILER = re.compile(
    r"(?im)^(?:[\w-]+-(?:by|revid):.*|(?:cc|change-id|git-svn-id|reviewed-on|pr-url|reviewers?):.*|"
    r"\(cherry.picked from .*|see merge request .*|-{5,}|# conflicts:(?:\n#.*)*|conflicts:(?:\n\t.*)+|"
    r"[^\w\n]{0,4}generated with \[.*)$\n?"
)
# Commits of a branch that say how the work went, not what it was for.
CHORE = re.compile(
    r"(?i)^\W*(?:(?:tests?|docs?|chore|style|ci|build|lint)\b|(?:fixup|squash)!|wip\b|oops|revert\b|apply\b|"
    r"(?:update|add|fix|run|mend|adjust|tweak|remove|move|improve|address)\w* (?:\w+ ){0,2}"
    r"(?:tests?|test cases?|docs?|documentation|docstrings?|javadocs?|comments?|changelog|changes|readme|authors|"
    r"typos?|lint\w*|format(?:ting)?|style|ci|coverage|types?|typing|feedback|suggestions?|nits?)\b(?! (?:is|are)\b)|"
    r"update \S+\.\w+$|clean ?up\W*$)|\b(?:pre-commit|ruff|flake8|mypy|pyright|sonar\w*|gofmt|clippy|code review|"
    r"review (?:comments?|feedback)|pr (?:comments?|feedback)|automated fixes|merge conflicts?)\b"
)


class Draft(NamedTuple):
    text: str
    source: str
    topics: int = 1  # issues closed or changelog entries added


def draft(change: Change, changelog: Changelog, discussion: Discussion) -> Draft:
    topics = max(len(discussion.issues), len(changelog.entries))
    if discussion.issues:
        return Draft("\n\n---\n\n".join(_issue_text(issue) for issue in discussion.issues), "issue", topics)
    entries = [without_references(_plain_roles(entry)) for entry in changelog.entries]
    request = discussion.pull_request
    if request and (body := _without_template(_clean(request.body))):
        return Draft(_join([without_references(request.title), body, *entries]), "pull_request", topics)
    return Draft(_join([*_commit_paragraphs(change), *entries]), "changelog" if entries else "commit", topics)


def title_of(statement: str) -> str:
    line = next((line for line in statement.split("\n") if re.search(r"\w", line)), "").lstrip("# ").strip()
    return line if len(line) <= 100 else line[:99].rsplit(" ", 1)[0] + "…"


def bounded(text: str) -> str:
    """Without control characters, and short enough to leave a model room for the code."""
    text = re.sub(r"\x1b\[[0-9;]*m|[\x00-\x08\x0b-\x1f\x7f\ud800-\udfff]", "", text)
    return text if len(text) <= LONGEST else text[:LONGEST] + "\n[…]"


def _issue_text(issue: Issue) -> str:
    comments = filter(None, (_without_template(comment.body) for comment in issue.comments))
    parts = [issue.title.strip(), _without_template(issue.body), *(f"Comment:\n{comment}" for comment in comments)]
    return "\n\n".join(filter(None, parts))


def _without_template(text: str) -> str:
    """Hidden hints, checklists of chores, and the headings that nobody filled in. Code blocks stay as they are."""
    pieces = re.split(r"(?ms)(^[ \t]*```.*?^[ \t]*```)", bounded(text))
    chores = r"(?:tests?|docs?|documentation|changelog|changes|contribut\w+|searched|read|signed|lint\w*|checked)"
    for index in range(0, len(pieces), 2):
        piece = re.sub(r"(?s)(?<!`)<!--.*?-->", "", pieces[index])
        piece = re.sub(rf"(?im)^[ \t]*[-*] \[[ x]\] .*\b{chores}\b.*\n?|^_No response_$", "", piece)
        at_end = r"|\Z" if index == len(pieces) - 1 else ""
        pieces[index] = re.sub(r"\n{3,}", "\n\n", re.sub(rf"(?m)^(#+) .*\s*(?=^\1 {at_end})", "", piece))
    return "".join(pieces).strip()


def _plain_roles(text: str) -> str:
    """Sphinx's {func}`name` and :func:`~package.name`, as plain code; its references to issues stay to be cut."""
    return re.sub(r"(?:\{(?!issue|pr)[\w:]+\}|:(?!issue|pr)[\w:]+:)`[~!.]?", "`", text).replace("``", "`")


def _commit_paragraphs(change: Change) -> Iterator[str]:
    own, *squashed = _squashed(_clean(change.message))
    branch = [*squashed, *(_clean(message) for message in change.branch_messages)]
    meant = [message for message in branch if not CHORE.search(message.partition("\n")[0])]
    for message in (own, *(meant if meant or own else branch)):
        yield from [message] if "```" in message else re.split(r"\n\n+(?![ \t])", message)


def _squashed(message: str) -> list[str]:
    """A host's squash lists each commit as a paragraph that starts with a star; a person's list has no gaps."""
    return re.split(r"\n\n\* (?=[^\n]*(?:\n\n|\Z))", message)


def _clean(message: str) -> str:
    return without_references(TRAILER.sub("", MERGE_SUBJECT.sub("", bounded(message).strip())))


def _join(paragraphs: Iterable[str]) -> str:
    """Without paragraphs that only repeat what came before."""
    kept: list[str] = []
    said: list[set[str]] = []
    for paragraph in paragraphs:
        saying = set(re.findall(r"\w+", paragraph.lower())) - {"fix", "fixes", "the", "a", "in", "to"}
        if saying and not any(saying <= earlier and len(saying) * 3 > len(earlier) for earlier in said):
            kept.append(paragraph.strip("\n"))
            said.append(saying)
    return "\n\n".join(kept)
