"""Reads the changelog entries that a change added, from a running file or from fragments."""

import re
from collections.abc import Iterator

from runner.records import Record
from runner.tasks.parsing.fix import FileEdit, Fix
from runner.toolchains.file_roles import CHANGELOG

FRAGMENT = re.compile(r"(?i)(?:change\w*|news\w*|releasenotes|\.d)/")
NOT_AN_ENTRY = re.compile(r"(?i)(?:readme|template|config|\.gitkeep|\.gitignore)[^/]*$")
HEADING = re.compile(r"#+ |[-=~^*+]{3,}\s*$|\[[^\]]+\]: |\.\. |<!--|(?i:unreleased|released|version \d|v?\d+\.\d)")
BULLET = re.compile(r"[-*+] +")


class Changelog(Record):
    entries: tuple[str, ...] = ()
    numbers: tuple[str, ...] = ()  # fragments are named for their issue or pull request


def added_changelog(fix: Fix) -> Changelog:
    held = {*fix.files.test_files}
    paths = [change.path for change in fix.changes if change.after and change.path not in held]
    entries, numbers = [], []
    for edit in fix.edits(path for path in paths if CHANGELOG.search(path) and not NOT_AN_ENTRY.search(path)):
        if edit.after.language:
            continue
        if edit.before.text or not FRAGMENT.search(edit.path):
            entries += _new_entries(edit)
        else:
            entries.append(re.sub(r"(?s)\A---\n(?:.*?\n)?---\n", "", edit.after.text).strip())
            numbers += re.findall(r"/(\d+)(?:[.-][^/]*)?$", edit.path)
    return Changelog(entries=tuple(dict.fromkeys(filter(None, entries))), numbers=tuple(numbers))


def _new_entries(edit: FileEdit) -> list[str]:
    """Whole entries, even where only a line of one was added; not those only moved, wrapped or punctuated anew."""
    old = {_words(entry) for _, entry in _entries(edit.before.text)}
    added = {number for hunk in edit.hunks for number in hunk.added}
    touched = (entry for lines, entry in _entries(edit.after.text) if not added.isdisjoint(lines))
    return [entry for entry in touched if _words(entry) not in old]


def _words(entry: str) -> tuple[str, ...]:
    return tuple(re.findall(r"\w+", entry))


def _entries(text: str) -> Iterator[tuple[range, str]]:
    lines = [*text.split("\n"), ""]
    start = None
    indent = 0
    for number, line in enumerate(lines):
        bare = line.lstrip()
        depth = len(line) - len(bare)
        opens = BULLET.match(bare) and (start is None or depth <= indent)
        heading = not depth and HEADING.match(line) and (start is None or line[0] in "#-=~^*+")
        if start is not None and (opens or heading or not bare):
            entry = " ".join(" ".join(lines[start:number]).split())
            if BULLET.match(entry) or len(entry.split()) > 4:  # a short line on its own is a section's title
                yield range(start, number), re.sub(rf"^{BULLET.pattern}", "", entry)
            start = None
        if start is None and bare and not heading:
            start, indent = number, depth
