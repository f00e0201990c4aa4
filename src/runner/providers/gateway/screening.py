"""Checks an agent program's request, and removes whatever would have the provider reach the network for it."""

import json
import re
from collections.abc import Iterator, Mapping

from runner.config.schema.model import Api, ModelSettings
from runner.providers.protocols import PROTOCOLS
from runner.providers.protocols.base import RequestRefusedError
from runner.providers.protocols.fields import Json, value_at
from runner.providers.request import MESSAGE_KEYS, SYSTEM_KEYS, ApiRequest

# Compatible servers mix the APIs' fields, so all of these rules hold for every API.
# Each of these keys lets the provider search, fetch, run code, switch models or go on spending after the reply.
PROVIDER_SIDE_KEYS = (
    *("web_search_options", "search_parameters", "enable_search", "plugins", "data_sources", "mcp_servers"),
    *("container", "fallbacks", "models", "preset", "prompt", "background", "n", "best_of", "n_predict"),
)
CLIENT_TOOL_TYPE = re.compile(
    r"function|custom|namespace|local_shell|shell|apply_patch|tool_search|(bash|text_editor|memory|tool_search_tool)_\w+"
)
WEB_TOOL = re.compile(r"web_(search|fetch)")
LINK_KEYS = ("url", "image_url", "file_url", "video_url", "fileUri", "file_uri")
TOOL_DATA_KEYS = ("tools", "functionCall", "functionResponse", "function_call", "function_response")


def screen(
    model: ModelSettings, apis: tuple[Api, ...], target: str, headers: Mapping[str, str], content: bytes
) -> ApiRequest:
    """The request to forward. Raises RequestRefusedError."""
    path, _, query = target.partition("?")
    api = next((api for api in apis if PROTOCOLS[api].serves(path)), None)
    if api is None:
        raise RequestRefusedError(f"{path[:200]} is not served for {model.id}.", 404)
    try:
        body = _without_provider_tools(PROTOCOLS[api].without_extras(json.loads(content)))
    except (ValueError, AttributeError, RecursionError):
        raise RequestRefusedError("The request is not a JSON object.") from None
    name, stream = PROTOCOLS[api].model_and_stream(path, query, body)
    if name not in model.callable_names:
        raise RequestRefusedError(f"The model {str(name)[:200]} is neither `model` nor in `model.also`.", 403)
    return ApiRequest(api, str(name), body, stream, headers)


def _without_provider_tools(body: Json) -> Json:
    body = {key: value for key, value in body.items() if key not in PROVIDER_SIDE_KEYS}
    conversation = [body.get(key) for key in (*SYSTEM_KEYS, "system_instruction", *MESSAGE_KEYS)]
    if any(map(_has_link, _objects_in(conversation))):
        raise RequestRefusedError("The provider may not fetch links. Send the content itself.")
    if isinstance(body.get("tool_choice"), dict) and WEB_TOOL.search(str(body["tool_choice"])):
        del body["tool_choice"]
    # Items of the conversation can declare tools too.
    holders = [body, *_objects_in([body.get("input"), body.get("messages")])]
    for holder in holders:
        if holder.get("tools"):
            holder["tools"] = _client_tools(holder["tools"])
    if not any(holder.get("tools") for holder in holders):
        for key in ("tools", "tool_choice", "parallel_tool_calls", "toolConfig"):
            body.pop(key, None)
    return body


def _client_tools(tools: object) -> list[Json]:
    """The tools that the program runs itself."""
    kept = []
    for tool in tools if isinstance(tools, list) else [tools]:
        if not tool or not isinstance(tool, dict):
            continue
        if "tools" in tool:
            tool = tool | {"tools": _client_tools(tool["tools"])}
        hosted = tool.get("environment") and value_at(tool, "environment", "type") != "local"
        if not hosted and CLIENT_TOOL_TYPE.fullmatch(str(tool.get("type") or "custom")):
            kept.append(tool)
    return kept


def _objects_in(value: object) -> Iterator[Json]:
    """Every object in a conversation, leaving out the arguments and schemas of tools, which are only data."""
    if isinstance(value, list):
        for item in value:
            yield from _objects_in(item)
    elif isinstance(value, dict):
        yield value
        if value.get("type") == "tool_use":
            return
        for key, item in value.items():
            yield from _objects_in(value_at(item, "parts") if key in TOOL_DATA_KEYS else item)


def _has_link(node: Json) -> bool:
    urls = [node[key] for key in LINK_KEYS if node.get(key) and isinstance(node[key], str)]
    if any(not url.startswith("data:") for url in urls):
        return True
    return str(node.get("file_data")).startswith(("http:", "https:"))
