"""Drafts a mined task's statement from the best text there is: issue, pull request, or commits and changelog."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from runner.records import Change
from runner.tasks.statements.changelogs import Changelog
from runner.tasks.trackers.base import Discussion, Issue
from runner.tasks.trackers.references import without_references

LONGEST = 20_000  # characters
LONGEST_TITLE = 100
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
# A host's squash lists each commit as a paragraph that starts with a star; a person's list has no gaps.
SQUASHED_COMMIT = re.compile(r"\n\n\* (?=[^\n]*(?:\n\n|\Z))")
PARAGRAPH_BREAK = re.compile(r"\n\n+(?![ \t])")
EXTRA_BLANK_LINES = re.compile(r"\n{3,}")
CONTROL_CHARACTERS = re.compile(r"\x1b\[[0-9;]*m|[\x00-\x08\x0b-\x1f\x7f\ud800-\udfff]")
CODE_BLOCK = re.compile(r"(?ms)(^[ \t]*```.*?^[ \t]*```)")
HTML_COMMENT = re.compile(r"(?s)(?<!`)<!--.*?-->")
CHECKLIST_OR_NO_ANSWER = re.compile(
    r"(?im)^[ \t]*[-*] \[[ x]\] .*\b"
    r"(?:tests?|docs?|documentation|changelog|changes|contribut\w+|searched|read|signed|lint\w*|checked)"
    r"\b.*\n?|^_No response_$"
)
EMPTY_SECTION = re.compile(r"(?m)^(#+) .*\s*(?=^\1 )")
EMPTY_OR_LAST_SECTION = re.compile(r"(?m)^(#+) .*\s*(?=^\1 |\Z)")
SPHINX_ROLE = re.compile(r"(?:\{(?!issue|pr)[\w:]+\}|:(?!issue|pr)[\w:]+:)`[~!.]?")
WORD = re.compile(r"\w+")
STOP_WORDS = {"fix", "fixes", "the", "a", "in", "to"}


class Draft(NamedTuple):
    """A statement before the audit, and the kind of text that it came from."""

    text: str
    source: str
    topics: int = 1  # issues closed or changelog entries added


def draft(change: Change, changelog: Changelog, discussion: Discussion) -> Draft:
    topics = max(len(discussion.issues), len(changelog.entries))
    if discussion.issues:
        return Draft("\n\n---\n\n".join(_issue_text(issue) for issue in discussion.issues), "issue", topics)
    entries = [without_references(_plain_roles(entry)) for entry in changelog.entries]
    request = discussion.pull_request
    if request and (body := _without_template(_without_bookkeeping(request.body))):
        return Draft(_join([without_references(request.title), body, *entries]), "pull_request", topics)
    return Draft(_join([*_commit_paragraphs(change), *entries]), "changelog" if entries else "commit", topics)


def title_of(statement: str) -> str:
    first_line = next((line for line in statement.split("\n") if WORD.search(line)), "")
    title = first_line.lstrip("# ").strip()
    if len(title) <= LONGEST_TITLE:
        return title
    return title[: LONGEST_TITLE - 1].rsplit(" ", 1)[0] + "…"


def bounded(text: str) -> str:
    """Without control characters, and short enough to leave a model room for the code."""
    text = CONTROL_CHARACTERS.sub("", text)
    return text if len(text) <= LONGEST else text[:LONGEST] + "\n[…]"


def _issue_text(issue: Issue) -> str:
    comments = [_without_template(comment.body) for comment in issue.comments]
    parts = [issue.title.strip(), _without_template(issue.body), *(f"Comment:\n{text}" for text in comments if text)]
    return "\n\n".join(part for part in parts if part)


def _without_template(text: str) -> str:
    """Without hidden hints, checklists of chores, and headings that nobody filled in. Code blocks stay as they are."""
    pieces = CODE_BLOCK.split(bounded(text))  # prose and code blocks, in turn
    for index in range(0, len(pieces), 2):
        prose = CHECKLIST_OR_NO_ANSWER.sub("", HTML_COMMENT.sub("", pieces[index]))
        empty_section = EMPTY_OR_LAST_SECTION if index == len(pieces) - 1 else EMPTY_SECTION
        pieces[index] = EXTRA_BLANK_LINES.sub("\n\n", empty_section.sub("", prose))
    return "".join(pieces).strip()


def _plain_roles(text: str) -> str:
    """Sphinx's {func}`name` and :func:`~package.name`, as plain code; its references to issues stay to be cut."""
    return SPHINX_ROLE.sub("`", text).replace("``", "`")


def _commit_paragraphs(change: Change) -> list[str]:
    """Of the change's own message and its branch's. Chores count only where there is nothing else."""
    own, *branch = SQUASHED_COMMIT.split(_without_bookkeeping(change.message))
    branch += [_without_bookkeeping(message) for message in change.branch_messages]
    substantial = [message for message in branch if not CHORE.search(message.partition("\n")[0])]
    if own or substantial:
        branch = substantial
    paragraphs = []
    for message in (own, *branch):
        paragraphs += [message] if "```" in message else PARAGRAPH_BREAK.split(message)
    return paragraphs


def _without_bookkeeping(message: str) -> str:
    return without_references(TRAILER.sub("", MERGE_SUBJECT.sub("", bounded(message).strip())))


def _join(paragraphs: Iterable[str]) -> str:
    """Without paragraphs that only repeat an earlier one: they add no word, and have over a third of its words."""
    kept = []
    earlier_words: list[set[str]] = []
    for paragraph in paragraphs:
        words = set(WORD.findall(paragraph.lower())) - STOP_WORDS
        repeats = any(words <= earlier and len(words) * 3 > len(earlier) for earlier in earlier_words)
        if words and not repeats:
            kept.append(paragraph.strip("\n"))
            earlier_words.append(words)
    return "\n\n".join(kept)
