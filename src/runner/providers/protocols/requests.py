"""A request to a provider, and the few edits that it gets: it is never translated."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from runner.config.schema.model import Api
from runner.providers.accounting.ledger import Order
from runner.providers.accounting.prices import Terms
from runner.records import digest

Json = dict[str, Any]

# Prose and code run at three to four bytes a token. Reserving at two leaves a margin for denser text.
RESERVED_BYTES_A_TOKEN = 2
HIDDEN_PROMPT_TOKENS = 1000  # providers add their own text about tools
CONVERSATION_KEYS = ("system", "instructions", "systemInstruction", "messages", "input", "contents")
# Each lets the provider search, fetch, run code, switch models or go on spending after the reply.
PROVIDER_SIDE_KEYS = (
    *("web_search_options", "search_parameters", "enable_search", "plugins", "data_sources", "mcp_servers"),
    *("container", "fallbacks", "models", "preset", "prompt", "background", "n", "best_of", "n_predict"),
)
CLIENT_TOOL = re.compile(
    r"function|custom|namespace|local_shell|shell|apply_patch|tool_search|(bash|text_editor|memory|tool_search_tool)_\w+"
)
LINK_KEYS = {"url", "image_url", "file_url", "video_url", "fileUri", "file_uri"}
TOOL_DATA_KEYS = {"tools", "functionCall", "functionResponse", "function_call", "function_response"}


class RequestRefusedError(Exception):
    """The gateway will not forward this request."""

    def __init__(self, message: str, status: int = 400) -> None:
        super().__init__(message)
        self.message, self.status = message, status


@dataclass(frozen=True)
class Request:
    api: Api
    model: str
    body: Json
    stream: bool = False
    headers: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def encoded(self) -> bytes:
        return json.dumps(self.body, separators=(",", ":")).encode()

    @property
    def conversation(self) -> Json:
        return {key: self.body[key] for key in CONVERSATION_KEYS if self.body.get(key)}

    @property
    def digest(self) -> str:
        return digest(self.api, self.model, self.stream, self.conversation)

    def order(self, output_limit: int) -> Order:
        asked = [count for holder, key in self._output_fields(self.body) if (count := holder.get(key)) is not None]
        if not all(type(count) is int and count > 0 for count in asked):
            asked = []
        variant = {key: str(self.body[key]) for key in ("service_tier", "speed") if self.body.get(key)}
        terms = Terms(variant, long_cache_write=self.encoded.count(b'"ttl":"1h"'))
        input_tokens = len(self.encoded) // RESERVED_BYTES_A_TOKEN + HIDDEN_PROMPT_TOKENS
        continues = any(map(self.body.get, ("previous_response_id", "conversation", "thread")))
        return Order(self.model, input_tokens, min([output_limit, *asked]), terms, continues)

    def bounded(self, output_tokens: int) -> bytes:
        """The body to send: its reply is limited to what was reserved, and a stream reports its usage."""
        body = {key: dict(value) if isinstance(value, dict) else value for key, value in self.body.items()}
        for holder, key in self._output_fields(body):
            holder[key] = output_tokens
        if self.api == "chat" and self.stream:
            _object(body, "stream_options")["include_usage"] = True
        thinking = body.get("thinking")
        if isinstance(thinking, dict) and isinstance(budget := thinking.get("budget_tokens"), int):
            thinking["budget_tokens"] = budget if budget < output_tokens else max(1024, output_tokens * 3 // 4)
        return json.dumps(body).encode()

    def _output_fields(self, body: Json) -> list[tuple[Json, str]]:
        if self.api == "gemini":
            config = _object(body, "generation_config" if "generation_config" in body else "generationConfig")
            return [(config, "max_output_tokens" if "max_output_tokens" in config else "maxOutputTokens")]
        if self.api == "chat":
            # OpenAI's reasoning models refuse the older name; most other servers ignore the newer one.
            usual = "max_completion_tokens" if re.match(r"gpt-\d|o\d", self.model) else "max_tokens"
            return [(body, key) for key in ("max_completion_tokens", "max_tokens") if key in body] or [(body, usual)]
        return [(body, "max_output_tokens" if self.api == "responses" else "max_tokens")]


def _object(body: Json, key: str) -> Json:
    if not isinstance(body.get(key), dict):
        body[key] = {}
    value: Json = body[key]
    return value


def sealed(api: Api, body: Json) -> Json:
    """The body without anything that would have the provider reach the network for the agent."""
    body = {key: value for key, value in body.items() if key not in PROVIDER_SIDE_KEYS}
    if isinstance(choice := body.get("tool_choice"), dict) and re.search(r"web_(search|fetch)", str(choice)):
        del body["tool_choice"]
    if any(_links([body.get(key) for key in (*CONVERSATION_KEYS, "system_instruction")])):
        raise RequestRefusedError("The provider may not fetch links. Send the content itself.")
    for key in ("generationConfig", "generation_config"):
        if isinstance(config := body.get(key), dict):
            body[key] = {name: value for name, value in config.items() if not name.startswith("candidate")}
    # Items of the conversation can declare tools too.
    holders = [body, *(node for key in ("input", "messages") for node in _nodes(body.get(key)))]
    for holder in holders:
        if holder.get("tools"):
            holder["tools"] = _client_tools(api, holder["tools"])
    if not any(holder.get("tools") for holder in holders):
        for key in ("tools", "tool_choice", "parallel_tool_calls", "toolConfig"):
            body.pop(key, None)
    return body


def _client_tools(api: Api, tools: object) -> list[Json]:
    kept = []
    for tool in tools if isinstance(tools, list) else [tools]:
        if not isinstance(tool, dict):
            continue
        if api == "gemini":
            tool = {key: tool[key] for key in ("functionDeclarations", "function_declarations") if key in tool}
        elif "tools" in tool:
            tool = tool | {"tools": _client_tools(api, tool["tools"])}
        environment = tool.get("environment")
        hosted = environment and not (isinstance(environment, dict) and environment.get("type") == "local")
        if tool and not hosted and CLIENT_TOOL.fullmatch(str(tool.get("type") or "custom")):
            kept.append(tool)
    return kept


def _nodes(value: object) -> Iterator[Json]:
    """Every object in a conversation, leaving out the arguments and schemas of tools, which are only data."""
    if isinstance(value, list):
        for item in value:
            yield from _nodes(item)
    elif isinstance(value, dict):
        yield value
        if value.get("type") == "tool_use":
            return
        for key, item in value.items():
            if key not in TOOL_DATA_KEYS:
                yield from _nodes(item)
            elif isinstance(item, dict):
                yield from _nodes(item.get("parts"))


def _links(conversation: object) -> Iterator[str]:
    for node in _nodes(conversation):
        for key in LINK_KEYS & node.keys():
            if isinstance(node[key], str) and not node[key].startswith("data:"):
                yield node[key]
        if isinstance(data := node.get("file_data"), str) and data.startswith(("http:", "https:")):
            yield data
