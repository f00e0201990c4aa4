"""Divides a repository into areas, by where its recent work went rather than by which tasks it has."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

from runner.config.schema.tasks import CurationSettings
from runner.errors import SetupError
from runner.storage.git import GitStore

if TYPE_CHECKING:
    from pathspec import PathSpec
    from pathspec.pattern import Pattern

Rule = tuple[str, str]  # a .gitignore pattern, and the area of the files that it matches
Changes = Sequence[Sequence[str]]  # the source files of each recent change
AreaPath = tuple[str, ...]  # a folder, or a module when its last part ends in ".*"

OTHER = "other"
GENERIC_FOLDERS = {"src", "lib", "source", "main", "java", "kotlin", "pkg", "internal"}
CODEOWNERS_FILES = (".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS", ".gitlab/CODEOWNERS")
SECTION_HEADING = re.compile(r"\^?\[([^\]]+)\](\[\d+\])?(\s|$)")
LARGEST_OWNER_SHARE = 2 / 3
DIVIDE_ABOVE_SHARE = 1 / 3
DIVIDE_INTO_MODULES_FROM = 20  # changes


def area_finder(areas: Sequence[Rule]) -> Callable[[str], str]:
    """Any path's area. Without rules, as for task folders, that is the path's own folder."""
    rules = _compile([pattern for pattern, _ in areas]) if areas else None

    @cache
    def area_of(path: str) -> str:
        match = rules.check_file(path) if rules else None
        if match and match.include and match.index is not None:
            return areas[match.index][1]
        folders = [part for part in PurePosixPath(path).parent.parts if part not in GENERIC_FOLDERS]
        return "/".join(folders[:2]) or OTHER

    return area_of


def find_areas(settings: CurationSettings, changes: Changes, store: GitStore, head: str | None) -> tuple[Rule, ...]:
    changes = [paths for paths in changes if paths]
    own = [(pattern.replace("\\", "/"), name) for name, patterns in settings.areas.items() for pattern in patterns]
    if any(not pattern.strip() or pattern[0] in "#!" for pattern, _ in own):
        raise SetupError("A pattern in tasks.areas is empty or starts with # or !. List the files that an area holds.")
    owned = _by_owner(store, head, changes) if head and settings.areas_from != "layout" else []
    if settings.areas_from == "codeowners" and not owned:
        raise SetupError(f"tasks.areas_from=codeowners, but none of {', '.join(CODEOWNERS_FILES)} owns recent work.")
    owners_divide_the_work = owned and max(work_mix(owned, changes).values()) <= LARGEST_OWNER_SHARE
    if settings.areas_from == "codeowners" or owners_divide_the_work:
        return (*owned, *own)
    return (*_by_layout(changes), *own)


def work_mix(areas: Sequence[Rule], changes: Changes) -> dict[str, float]:
    """Each area's share of the changes; a change is divided evenly among the areas that it touched."""
    area_of = area_finder(areas)
    touched = [{area_of(path) for path in paths} for paths in changes if paths]
    shares: dict[str, float] = defaultdict(float)
    for names in touched:
        for name in names:
            shares[name] += 1 / len(names) / len(touched)
    return {name: round(share, 6) for name, share in sorted(shares.items())}


def _compile(patterns: Sequence[str]) -> "PathSpec[Pattern]":
    from pathspec import PathSpec

    try:
        return PathSpec.from_lines("gitignore", patterns, backend="simple")
    except ValueError as error:
        raise SetupError(f"An area's pattern is not in .gitignore syntax: {error}") from None


def _fewest_changes(changes: Changes) -> int:
    """The changes that a part needs to stand alone, so that it is likely to hold several tasks."""
    return min(15, math.ceil(len(changes) * 0.08))


def _by_layout(changes: Changes) -> list[Rule]:
    if not changes:
        return []
    files = [(number, PurePosixPath(path).parts) for number, paths in enumerate(changes) for path in paths]
    places = sorted(place for place in _divide((), files, len(changes), _fewest_changes(changes)) if place)
    return [("*", OTHER), *((_pattern(place), _name(place, places)) for place in places)]


def _divide(folder: AreaPath, files: Sequence[tuple[int, AreaPath]], total: int, enough: int) -> Iterator[AreaPath]:
    """The areas in a folder: its busy children if it takes much of the work, and itself if enough work remains."""

    def changes_in(some: Sequence[tuple[int, AreaPath]]) -> int:
        return len({change for change, _ in some})

    here = changes_in(files)
    if here <= total * DIVIDE_ABOVE_SHARE:
        yield folder
        return
    children = defaultdict(list)
    for change, parts in files:
        name = parts[len(folder)]
        if len(parts) == len(folder) + 1:
            stem, dot, _ = name.partition(".")
            name = f"{stem}.*" if dot else ".*"  # a module, whatever its suffix; `.*` is never an area
        children[name].append((change, parts))
    rest = []
    for name, inside in children.items():
        if not name.endswith(".*") and changes_in(inside) >= enough:
            yield from _divide((*folder, name), inside, total, enough)
        elif name != ".*" and here >= DIVIDE_INTO_MODULES_FROM and changes_in(inside) >= max(enough, 6):
            yield (*folder, name)
        else:
            rest += inside
    if changes_in(rest) >= enough:
        yield folder


def _pattern(place: AreaPath) -> str:
    path = "/".join(place)
    literal = re.sub(r"([\\*?\[\]])", r"\\\1", path.removesuffix(".*"))
    return f"/{literal}.*" if path.endswith(".*") else f"/{literal}/"


def _name(place: AreaPath, places: Sequence[AreaPath]) -> str:
    """The shortest ending of the path that tells it from the other areas."""

    def meaningful(some: AreaPath) -> list[str]:
        return [part.removesuffix(".*") for part in some if part not in GENERIC_FOLDERS] or [some[-1]]

    parts = meaningful(place)
    others = [meaningful(other) for other in places if other != place] + [[OTHER]]
    endings = (parts[-size:] for size in range(1, len(parts) + 1))
    unique = (end for end in endings if all(other[-len(end) :] != end for other in others))
    name = "/".join(next(unique, place))
    inside = [other[: len(place)] == place for other in places if other != place]
    if not any(inside):
        return name
    # What is left of the folder that holds every area needs no name of its own.
    return OTHER if all(inside) else f"{name}/{OTHER}"


def _by_owner(store: GitStore, head: str, changes: Changes) -> list[Rule]:
    text = next(filter(None, (store.read(f"{head}:{path}") for path in CODEOWNERS_FILES)), None)
    if not text or not changes:
        return []
    rules = [("*", OTHER), *_owner_rules(text.decode("utf-8-sig", errors="replace"))]
    area_of = area_finder(rules)
    counts = Counter(area for paths in changes for area in {area_of(path) for path in paths})
    busy = {area for area, count in counts.items() if count >= _fewest_changes(changes)} - {OTHER}
    return [(pattern, area if area in busy else OTHER) for pattern, area in rules] if busy else []


def _owner_rules(text: str) -> Iterator[Rule]:
    """An area is named for its GitLab section or its team; people's names make poor areas, so then for its path."""
    section = ""
    for line in text.splitlines():
        line = re.sub(r"(^|\s)#.*", "", line).strip()
        heading = SECTION_HEADING.match(line)
        if heading:
            section = heading[1]
        elif line:
            pattern, *owners = re.split(r"(?<!\\)\s+", line)
            team = next((owner.rsplit("/", 1)[1] for owner in owners if "/" in owner), "")
            path = pattern.strip("/*.") if owners else ""
            try:
                _compile([pattern])
            except SetupError:
                continue  # the hosts skip such a line too
            if pattern.startswith("!"):
                yield pattern.lstrip("!"), OTHER
            else:
                yield pattern, section or team or path or OTHER
