"""Chooses what a one-shot prompt shows, from the statement and the snapshot alone."""

import math
import re
from collections import Counter
from collections.abc import Mapping
from functools import lru_cache
from pathlib import PurePosixPath
from typing import NamedTuple

from runner.storage.git import EXECUTABLE, REGULAR, Tree

BYTES_A_TOKEN = 3.5
MARKUP_BYTES = 32  # around a file or a part of one
MOST_FILES_READ = 5000
MOST_EXCERPTS = 5  # only the best files are worth showing in part
LARGEST_FILE = 2**20
WINDOW_LINES = 40
GENERATED_OR_VENDORED = re.compile(
    r"(^|/)(node_modules|vendor|third_party|dist)/|[.-]lock(\.\w+)?$|\.min\.\w+$|\.(svg|map|sum|snap|po|ipynb)$"
)
TEST_OR_DOCUMENT = re.compile(
    r"(^|/)(tests?|__tests__|specs?|docs?|examples?|bench\w*|\.\w+)/|(^|/)(test_|\.)|[_.](test|spec)\."
    r"|\.(md|rst|txt|html|json|ya?ml|toml)$|(^|/)[A-Z]+$"
)
DEFINITION = re.compile(rb"\b(?:def|class|fn|func|function|struct|enum|trait|interface|type) +(?:\([^)\n]*\) *)?(\w+)")
LONG_NAME = re.compile(rb"\w{4,}")
PUNCTUATION_TO_SPACE = bytes(byte if chr(byte).isalnum() or byte > 127 else ord(" ") for byte in range(256))


class FileMatch(NamedTuple):
    """What a file has in common with the statement."""

    size: int
    words: Counter[bytes]
    defined_names: set[bytes]


@lru_cache(maxsize=64)
def relevant_files(snapshot: Tree, statement: str, tokens: int) -> dict[str, str]:
    """Paths to their text, best first. A file too long for its share is shown in part."""
    query = {word for word in _words(statement.encode()) if len(word) > 2}
    matches = _read_matches(snapshot, statement, query)
    files_with = Counter(word for match in matches.values() for word in match.words)
    rarity = {word: math.log(1 + len(matches) / (files_with[word] + 0.5)) for word in query}
    room = int(tokens * BYTES_A_TOKEN)
    largest_share = room * 2 // 3 if len(matches) > 1 else room
    shown = {}
    for rank, path in enumerate(_best_first(matches, rarity, statement)):
        text = snapshot.text(path).replace("\r\n", "\n").removesuffix("\n")
        share = min(room, largest_share) - len(path) - MARKUP_BYTES
        if len(text.encode()) > share:
            if rank >= MOST_EXCERPTS:
                continue
            text = _excerpt(text, rarity, share if rank == 0 else share // 2)
            if not text:
                continue
        shown[path] = text
        room -= len(text.encode()) + len(path) + MARKUP_BYTES
        if room < 200:
            break
    return shown


def _words(text: bytes) -> list[bytes]:
    return text.lower().translate(PUNCTUATION_TO_SPACE).split()


def _read_matches(snapshot: Tree, statement: str, query: set[bytes]) -> dict[str, FileMatch]:
    def reading_order(path: str) -> tuple[bool, int, bool]:
        words_in_path = query.intersection(_words(path.encode()))
        return path not in statement, -len(words_in_path), bool(TEST_OR_DOCUMENT.search(path))

    paths = [path for path, entry in snapshot.entries.items() if entry.mode in (REGULAR, EXECUTABLE)]
    paths = [path for path in paths if path in statement or not GENERATED_OR_VENDORED.search(path)]
    names = set(LONG_NAME.findall(statement.encode()))
    matches = {}
    for path in sorted(filter(str.isprintable, paths), key=reading_order)[:MOST_FILES_READ]:
        data = snapshot.read(path) or b""
        if len(data) <= LARGEST_FILE and b"\0" not in data:
            words = Counter(word for word in _words(data) if word in query)
            matches[path] = FileMatch(len(data), words, names.intersection(DEFINITION.findall(data)))
    return matches


def _best_first(matches: Mapping[str, FileMatch], rarity: Mapping[bytes, float], statement: str) -> list[str]:
    """By BM25, raised for files that the statement names and for those that define a name it uses."""
    files_defining = Counter(name for match in matches.values() for name in match.defined_names)
    mean_size = sum(match.size for match in matches.values()) / max(1, len(matches)) or 1

    def score(path: str) -> float:
        match = matches[path]
        damping = 1.2 * (0.6 + 0.4 * match.size / mean_size)
        bm25 = sum(rarity[word] * count * 2.2 / (count + damping) for word, count in match.words.items())
        for_path = sum(2 * rarity.get(word, 0) for word in set(_words(path.encode())))
        for_definitions = sum(5 / files_defining[name] for name in match.defined_names)
        total = bm25 + (for_path + for_definitions) + 0.1
        if TEST_OR_DOCUMENT.search(path):
            total *= 0.3  # these repeat a statement's words, but the change is seldom in them
        name = PurePosixPath(path).name
        if "." in name and name in statement:
            total += 1000 if path in statement else 20
        return total

    return sorted(matches, key=lambda path: (-score(path), path))


def _excerpt(text: str, rarity: Mapping[bytes, float], size: int) -> str:
    """The windows of a text that hold the rarest of the statement's words, within `size` bytes."""
    lines = text.split("\n")
    windows = ["\n".join(lines[start : start + WINDOW_LINES]) for start in range(0, len(lines), WINDOW_LINES)]
    worth = [sum(rarity.get(word, 0) for word in set(_words(window.encode()))) for window in windows]
    kept = set()
    for index in sorted(range(len(windows)), key=lambda index: -worth[index]):
        needed = len(windows[index].encode()) + MARKUP_BYTES
        if needed <= size:
            kept.add(index)
            size -= needed
    pieces = []
    for index, window in enumerate(windows):
        if index in kept:
            pieces.append(window)
        elif index == 0 or index - 1 in kept:
            pieces.append("[... lines not shown ...]")
    return "\n".join(pieces) if kept else ""
