"""Reads JSON from outside, in which any field may be missing or of the wrong type."""

import json
from typing import Any

Json = dict[str, Any]

TEXT_KEYS = (
    *("thinking", "reasoning", "reasoning_content", "summary", "text", "content", "parts", "output"),
    *("tool_calls", "function", "functionCall", "functionResponse", "arguments", "partial_json"),
)
DATA_KEYS = ("input", "args", "action", "response")


def value_at(node: Any, *path: str) -> Any:
    for key in path:
        node = node.get(key) if isinstance(node, dict) else None
    return node


def count_at(node: Json, *path: str) -> int:
    value = value_at(node, *path)
    return max(0, value) if isinstance(value, int) else 0


def object_at(node: Json, key: str) -> Json:
    value = node.get(key)
    return value if isinstance(value, dict) else {}


def objects_at(node: Json, key: str) -> list[Json]:
    items = node.get(key)
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []


def readable_text(node: object) -> str:
    """The text, tool names and tool arguments in a message, or in a piece of one, in any of the APIs."""
    if isinstance(node, list):
        return "".join(map(readable_text, node))
    if not isinstance(node, dict):
        return node if isinstance(node, str) else ""
    text = f"\n[{node['name']}] " if node.get("name") else ""
    text += readable_text([node.get(key) for key in TEXT_KEYS])
    for key in DATA_KEYS:
        if data := node.get(key):
            text += data if isinstance(data, str) else json.dumps(data, ensure_ascii=False)
    return text
