"""Announced retirements of model ids, from the tables that pydantic-ai keeps."""

import ast
from contextlib import suppress
from datetime import date
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

NOTICE_DAYS = 120
TABLES = {
    "anthropic": "ANTHROPIC",
    "openai": "OPENAI",
    "gemini": "GEMINI_API",
    "google": "GEMINI_API",
    "vertex": "GOOGLE_CLOUD",
}


def retirement_notice(provider: str, name: str, today: date) -> str | None:
    found = _tables().get(f"{TABLES[provider]}_MODEL_DEPRECATIONS", {}).get(name) if provider in TABLES else None
    if found is None:
        return None
    day, replacement = found.get("retirement_date"), found.get("replacement")
    if day and (day - today).days > NOTICE_DAYS:
        return None
    when = f"{'retires' if day > today else 'was retired'} on {day}" if day else "is deprecated"
    return f"{provider}/{name} {when}." + (f" Its maker recommends {replacement}." if replacement else "")


@cache
def _tables() -> dict[str, Any]:
    """Runs that one module of the library alone, since importing all of it would add a second to `plan`."""
    names: dict[str, Any] = {"ModelDeprecation": dict}
    package = find_spec("pydantic_ai")
    assert package
    with suppress(OSError, NameError):  # a later release may keep them elsewhere, which must not stop a run
        source = Path(str(package.origin)).parent / "providers/_model_deprecations.py"
        module = ast.parse(source.read_bytes())
        module.body = [node for node in module.body if not (isinstance(node, ast.ImportFrom) and node.level)]
        exec(compile(module, source, "exec"), names)
    return names
