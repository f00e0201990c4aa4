"""Chooses what a one-shot prompt shows, from the statement and the snapshot alone."""

import math
import re
from collections import Counter
from collections.abc import Mapping
from functools import lru_cache
from pathlib import PurePosixPath

from runner.storage.git import EXECUTABLE, REGULAR, Tree

BYTES_A_TOKEN = 3.5
MOST_FILES_READ = 5000
LARGEST_FILE = 2**20
WINDOW_LINES = 40
SKIPPED = re.compile(
    r"(^|/)(node_modules|vendor|third_party|dist)/|[.-]lock(\.\w+)?$|\.min\.\w+$|\.(svg|map|sum|snap|po|ipynb)$"
)
SUPPORTING = re.compile(
    r"(^|/)(tests?|__tests__|specs?|docs?|examples?|bench\w*|\.\w+)/|(^|/)(test_|\.)|[_.](test|spec)\."
    r"|\.(md|rst|txt|html|json|ya?ml|toml)$|(^|/)[A-Z]+$"
)
SUPPORTING_WEIGHT = 0.3  # tests and documents repeat a statement's words, but the change is seldom in them
DEFINITION = re.compile(rb"\b(?:def|class|fn|func|function|struct|enum|trait|interface|type) +(?:\([^)\n]*\) *)?(\w+)")
SPACES = bytes(byte if chr(byte).isalnum() or byte > 127 else 32 for byte in range(256))


def _words(text: bytes) -> list[bytes]:
    return text.lower().translate(SPACES).split()


@lru_cache(maxsize=64)
def relevant_files(snapshot: Tree, statement: str, tokens: int) -> dict[str, str]:
    """Paths to their text, best first. A file too long for its share is shown in part."""
    query = {word for word in _words(statement.encode()) if len(word) > 2}
    scores, rarity = _rank(snapshot, statement, query)
    budget = room = int(tokens * BYTES_A_TOKEN)
    shown = {}
    for place, path in enumerate(sorted(scores, key=lambda path: (-scores[path], path))):
        text = snapshot.text(path).replace("\r\n", "\n").removesuffix("\n")
        share = min(room, budget * 2 // 3 if len(scores) > 1 else budget) - len(path) - 32
        if len(text.encode()) > share:
            text = _excerpt(text, rarity, share // (2 if place else 1)) if place < 5 else ""
            if not text:
                continue
        shown[path] = text
        room -= len(text.encode()) + len(path) + 32
        if room < 200:
            break
    return shown


def _rank(snapshot: Tree, statement: str, query: set[bytes]) -> tuple[dict[str, float], dict[bytes, float]]:
    """BM25, raised for files that the statement names and for those that define a name it uses."""

    def in_path(path: str) -> set[bytes]:
        return query.intersection(_words(path.encode()))

    names = {name for name in re.findall(rb"\w+", statement.encode()) if len(name) > 3}
    paths = [
        path
        for path, entry in snapshot.entries.items()
        if entry.mode in (REGULAR, EXECUTABLE)
        and path.isprintable()
        and (path in statement or not SKIPPED.search(path))
    ]
    paths.sort(key=lambda path: (path not in statement, -len(in_path(path)), bool(SUPPORTING.search(path))))
    counts, sizes, defined = {}, {}, {}
    for path in paths[:MOST_FILES_READ]:
        data = snapshot.read(path) or b""
        if len(data) <= LARGEST_FILE and b"\0" not in data:
            counts[path] = Counter(filter(query.__contains__, _words(data)))
            sizes[path], defined[path] = len(data), names.intersection(DEFINITION.findall(data))
    holders = Counter(word for found in counts.values() for word in found)
    definers = Counter(name for found in defined.values() for name in found)
    rarity = {word: math.log(1 + len(counts) / (holders[word] + 0.5)) for word in query}
    usual_size = sum(sizes.values()) / max(1, len(sizes)) or 1
    scores = {}
    for path, found in counts.items():
        damping = 1.2 * (0.6 + 0.4 * sizes[path] / usual_size)
        score = sum(rarity[word] * count * 2.2 / (count + damping) for word, count in found.items())
        score += sum(2 * rarity[word] for word in in_path(path)) + sum(5 / definers[name] for name in defined[path])
        scores[path] = (score + 0.1) * (SUPPORTING_WEIGHT if SUPPORTING.search(path) else 1)
        name = PurePosixPath(path).name
        if "." in name and name in statement:
            scores[path] += 1000 if path in statement else 20
    return scores, rarity


def _excerpt(text: str, rarity: Mapping[bytes, float], size: int) -> str:
    lines = text.split("\n")
    windows = {start: "\n".join(lines[start : start + WINDOW_LINES]) for start in range(0, len(lines), WINDOW_LINES)}
    worth = {start: sum(rarity.get(word, 0) for word in set(_words(part.encode()))) for start, part in windows.items()}
    kept = set()
    for start in sorted(windows, key=lambda start: -worth[start]):
        if (needed := len(windows[start].encode()) + 32) <= size:
            kept.add(start)
            size -= needed
    pieces = [
        part if start in kept else "[... lines not shown ...]"
        for start, part in windows.items()
        if start in kept or start - WINDOW_LINES in kept or start == 0
    ]
    return "\n".join(pieces) if kept else ""
