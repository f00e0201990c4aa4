"""Reads the changelog entries that a change added, from a running file or from fragments."""

import re
from collections.abc import Iterator

from runner.records import Record
from runner.tasks.parsing.fix import FileEdit, Fix
from runner.toolchains.file_roles import CHANGELOG

FRAGMENT_FOLDER = re.compile(r"(?i)(?:change\w*|news\w*|releasenotes|\.d)/")
FRAGMENT_NUMBER = re.compile(r"/(\d+)(?:[.-][^/]*)?$")
FRONT_MATTER = re.compile(r"(?s)\A---\n(?:.*?\n)?---\n")
NOT_AN_ENTRY = re.compile(r"(?i)(?:readme|template|config|\.gitkeep|\.gitignore)[^/]*$")
HEADING = re.compile(r"#+ |[-=~^*+]{3,}\s*$|\[[^\]]+\]: |\.\. |<!--|(?i:unreleased|released|version \d|v?\d+\.\d)")
BULLET = re.compile(r"^[-*+] +")
WORD = re.compile(r"\w+")


class Changelog(Record):
    """What one change added to the changelog."""

    entries: tuple[str, ...] = ()
    numbers: tuple[str, ...] = ()  # fragments are named for their issue or pull request


def added_changelog(fix: Fix) -> Changelog:
    paths = [change.path for change in fix.changes if change.after and change.path not in fix.files.test_files]
    entries = []
    numbers = []
    for edit in fix.edits(path for path in paths if CHANGELOG.search(path) and not NOT_AN_ENTRY.search(path)):
        if edit.after.language:
            continue
        if FRAGMENT_FOLDER.search(edit.path) and not edit.before.text:
            entries.append(FRONT_MATTER.sub("", edit.after.text).strip())
            numbers += FRAGMENT_NUMBER.findall(edit.path)
        else:
            entries += _new_entries(edit)
    return Changelog(entries=tuple(dict.fromkeys(entry for entry in entries if entry)), numbers=tuple(numbers))


def _new_entries(edit: FileEdit) -> list[str]:
    """Whole entries, even where only a line of one was added; not those only moved, wrapped or punctuated anew."""
    old = {tuple(WORD.findall(entry)) for _, entry in _entries(edit.before.text)}
    touched = [entry for lines, entry in _entries(edit.after.text) if not edit.added_lines.isdisjoint(lines)]
    return [entry for entry in touched if tuple(WORD.findall(entry)) not in old]


def _entries(text: str) -> Iterator[tuple[range, str]]:
    """Each bullet or paragraph, in Markdown, reStructuredText or plain text, with the numbers of its lines."""
    lines = [*text.split("\n"), ""]
    start = None
    for number, line in enumerate(lines):
        if start is not None:
            if _continues_entry(line, lines[start]):
                continue
            entry = " ".join(" ".join(lines[start:number]).split())
            if BULLET.match(entry) or len(entry.split()) > 4:  # a short line on its own is a section's title
                yield range(start, number), BULLET.sub("", entry)
        start = number if line.strip() and not HEADING.match(line) else None


def _continues_entry(line: str, first_line: str) -> bool:
    if not line.strip() or (HEADING.match(line) and line[0] in "#-=~^*+"):
        return False
    return not BULLET.match(line.lstrip()) or _indent(line) > _indent(first_line)


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())
