"""Raises the flags that judge a statement against its fix and tests."""

import math
import re
from collections.abc import Sequence

from runner.tasks.audit.descriptions import FixDescriptions
from runner.tasks.audit.names import Needed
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


def raise_flags(text: str, statement: str, topics: int, fix: Fix, needed: Sequence[Needed]) -> dict[str, str]:
    """Each flag with what raised it. `text` is the statement before any names were added."""
    files = fix.files
    lists = {
        "describes_fix": ("The statement names parts of the fix", FixDescriptions(fix).found_in(text)),
        "unstated_names": ("The tests need", [name.name for name in needed if name.name not in statement]),
        "exact_wording": ("The tests expect", [f'"{phrase}"' for phrase in unstated_wording(statement, fix)]),
        "tests_internals": ("The tests use new private names", [name.name for name in needed if name.private]),
    }
    raised = {"thin_statement": "The statement says too little."} if is_thin(text, files.fix_lines) else {}
    raised |= {flag: f"{lead}: {', '.join(found[:5])}." for flag, (lead, found) in lists.items() if found}
    if files.fix_lines > LARGEST_FIX_LINES or len(files.source_files) > LARGEST_FIX_FILES:
        raised["oversized"] = f"The fix changes {files.fix_lines} lines in {len(files.source_files)} files."
    if topics > MOST_TOPICS:
        raised["bundled"] = f"The change has {topics} issues or changelog entries."
    return raised


def is_thin(statement: str, fix_lines: int) -> bool:
    """Too few distinct words that say anything: three for the smallest fix, and up to twelve as the fix grows."""
    telling = {word.lower() for word in re.findall(r"[^\W_]+(?:_[^\W_]+)*", statement)} - set(FILLER.split())
    # Scripts without spaces carry about a word in two characters.
    unspaced = len(re.findall(r"[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]", statement)) // 2
    return len(telling) + unspaced < min(max(3, 1.3 * math.sqrt(fix_lines)), 12)
