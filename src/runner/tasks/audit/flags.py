"""Raises the flags that judge a statement against its fix and tests."""

import math
import re
from collections.abc import Sequence

from runner.tasks.audit.descriptions import DescriptionFilter
from runner.tasks.audit.names import NeededName
from runner.tasks.audit.wording import unstated_wording
from runner.tasks.parsing.fix import Fix

FILLER = (
    "a an the of to in on at by for from with and or but if as is are was were be been it its this that these those "
    "we i so now also some more fix fixes fixed fixing bug bugs issue issues add adds added update updates updated "
    "improve improved improvement improvements change changes changed handle handles handling support make use "
    "correct correctly proper properly better minor small various feat chore refactor new test tests code case cases"
)
LARGEST_FIX_LINES = 400
LARGEST_FIX_FILES = 10
MOST_TOPICS = 2
MOST_EXAMPLES = 5
WORD_OR_NUMBER = re.compile(r"[^\W_]+(?:_[^\W_]+)*")
THAI_JAPANESE_OR_CHINESE = re.compile(r"[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]")


def raise_flags(text: str, statement: str, topics: int, fix: Fix, needed: Sequence[NeededName]) -> dict[str, str]:
    """Each flag with what raised it. `text` is the statement before any names were added."""
    files = fix.files
    flags = {}
    if _is_thin(text, files.fix_lines):
        flags["thin_statement"] = "The statement says too little."
    if described := DescriptionFilter(fix).found_in(text):
        flags["describes_fix"] = f"The statement names parts of the fix: {_examples(described)}."
    if unstated := [name.name for name in needed if name.name not in statement]:
        flags["unstated_names"] = f"The tests need: {_examples(unstated)}."
    if phrases := [f'"{phrase}"' for phrase in unstated_wording(statement, fix)]:
        flags["exact_wording"] = f"The tests expect: {_examples(phrases)}."
    if private := [name.name for name in needed if name.private]:
        flags["tests_internals"] = f"The tests use new private names: {_examples(private)}."
    if files.fix_lines > LARGEST_FIX_LINES or len(files.source_files) > LARGEST_FIX_FILES:
        flags["oversized"] = f"The fix changes {files.fix_lines} lines in {len(files.source_files)} files."
    if topics > MOST_TOPICS:
        flags["bundled"] = f"The change has {topics} issues or changelog entries."
    return flags


def _examples(found: list[str]) -> str:
    return ", ".join(found[:MOST_EXAMPLES])


def _is_thin(statement: str, fix_lines: int) -> bool:
    """Too few distinct words that say anything: three for the smallest fix, and up to twelve as the fix grows."""
    meaningful = {word.lower() for word in WORD_OR_NUMBER.findall(statement)} - set(FILLER.split())
    # Scripts without spaces carry about a word in two characters.
    unspaced = len(THAI_JAPANESE_OR_CHINESE.findall(statement)) // 2
    return len(meaningful) + unspaced < min(max(3, 1.3 * math.sqrt(fix_lines)), 12)
