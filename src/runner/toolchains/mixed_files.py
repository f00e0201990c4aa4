"""Gives a patch's settings file the test runner's parts of the merged fix's, and leaves the rest alone."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

INI_SECTION_START = re.compile(r"^(?=\[[^\]\n]+\])", re.M)
Keys = Sequence[str]  # the path to a value in nested tables


def _text(content: bytes | None) -> str:
    return (content or b"").decode("utf-8-sig", errors="replace")


def find_value(document: Any, keys: Keys) -> Any:
    for key in keys:
        document = document.get(key) if isinstance(document, dict) else None
    return document


def with_toml_parts(
    attempt: bytes | None, merged: bytes | None, parts: Callable[[dict[str, Any], dict[str, Any]], Iterable[Keys]]
) -> bytes | None:
    """`parts` is given both files' values, and names those to take from the merged one."""
    import tomlkit

    try:
        document, fixed = tomlkit.parse(_text(attempt)), tomlkit.parse(_text(merged)).unwrap()
    except tomlkit.exceptions.TOMLKitError:
        return attempt  # a file that the patch broke stays broken
    own = document.unwrap()
    differing = [keys for keys in parts(own, fixed) if find_value(own, keys) != find_value(fixed, keys)]
    if not differing:
        return attempt
    for keys in differing:
        table: Any = document
        for key in keys[:-1]:
            if not isinstance(table.get(key), dict):
                table[key] = tomlkit.table(is_super_table=True)
            table = table[key]
        table.pop(keys[-1], None)
        if find_value(fixed, keys) is not None:
            table[keys[-1]] = find_value(fixed, keys)
    return tomlkit.dumps(document).encode()


def with_ini_sections(attempt: bytes | None, merged: bytes | None, is_runners: Callable[[str], object]) -> bytes | None:
    """`is_runners` is given each section's whole text."""
    own, fixed = ("\n".join(_text(content).splitlines()) for content in (attempt, merged))  # as pytest splits lines
    own_sections = [section.strip() for section in INI_SECTION_START.split(own) if section.strip()]
    taken = [section.strip() for section in INI_SECTION_START.split(fixed) if is_runners(section)]
    if [section for section in own_sections if is_runners(section)] == taken:
        return attempt
    kept = [section for section in own_sections if not is_runners(section)]
    return ("\n\n".join([*kept, *taken]) + "\n").encode()
