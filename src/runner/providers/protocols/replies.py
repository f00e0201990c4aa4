"""Reads usage, text and the served model out of replies, streamed or whole, in each of the four APIs."""

import json
from contextlib import suppress
from typing import Any

from runner.config.schema.model import Api
from runner.providers.accounting.prices import Terms
from runner.providers.protocols.requests import Json
from runner.records import Usage

BYTES_A_TOKEN = 4  # for estimates, when a provider reports nothing
TEXT_KEYS = (
    *("name", "thinking", "reasoning", "reasoning_content", "summary", "text", "content", "parts", "output"),
    *("tool_calls", "function", "functionCall", "functionResponse", "arguments", "partial_json"),
)
OUTPUT_LIMIT_ENDINGS = ("length", "max_tokens", "max_output_tokens", "MAX_TOKENS")
DATA_KEYS = ("input", "args", "action", "response")


def words(node: object) -> str:
    """The readable part of a message, or of a piece of one, in any of the APIs."""
    if isinstance(node, list):
        return "".join(map(words, node))
    if not isinstance(node, dict):
        return node if isinstance(node, str) else ""
    pieces = [f"\n[{node[key]}] " if key == "name" else words(node[key]) for key in TEXT_KEYS if node.get(key)]
    for value in filter(None, map(node.get, DATA_KEYS)):
        pieces.append(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))
    return "".join(pieces)


def _at(node: Any, *path: str) -> Any:
    for key in path:
        node = node.get(key) if isinstance(node, dict) else None
    return node


def _count(node: Json, *path: str) -> int:
    value = _at(node, *path)
    return max(0, value) if isinstance(value, int) else 0


def _objects(value: object) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def read_usage(api: Api, raw: Json) -> Usage:
    """Puts each token in one bucket."""
    if api == "messages":
        # Anthropic counts the buckets apart, and leaves the passes that compact a conversation out of its totals.
        passes = [raw, *(entry for entry in _objects(raw.get("iterations")) if entry.get("type") == "compaction")]
        return Usage(
            input=sum(_count(each, "input_tokens") for each in passes),
            cache_read=sum(_count(each, "cache_read_input_tokens") for each in passes),
            cache_write=sum(_count(each, "cache_creation_input_tokens") for each in passes),
            output=sum(_count(each, "output_tokens") for each in passes),
            reasoning=_count(raw, "output_tokens_details", "thinking_tokens"),
        )
    if api == "gemini":
        prompt = _count(raw, "promptTokenCount") + _count(raw, "toolUsePromptTokenCount")
        read, written = _count(raw, "cachedContentTokenCount"), 0
        reasoning = _count(raw, "thoughtsTokenCount")
        output = _count(raw, "candidatesTokenCount") + reasoning
    else:
        ins, outs = ("prompt_tokens", "completion_tokens") if api == "chat" else ("input_tokens", "output_tokens")
        prompt = _count(raw, ins)
        read = _count(raw, f"{ins}_details", "cached_tokens") or _count(raw, "prompt_cache_hit_tokens")
        written = _count(raw, f"{ins}_details", "cache_write_tokens")
        reasoning = _count(raw, f"{outs}_details", "reasoning_tokens")
        # Some compatible servers count reasoning in the total but not in the completion.
        output = max(_count(raw, outs), _count(raw, "total_tokens") - prompt)
    uncached = max(0, prompt - read - written)
    return Usage(input=uncached, cache_read=read, cache_write=written, output=output, reasoning=reasoning)


class Tally:
    """What a reply has said so far."""

    def __init__(self, api: Api) -> None:
        self.api = api
        self.raw_usage: Json = {}
        self.served_model: str | None = None
        self.finished = False
        self.truncated = False  # it ended at the limit on output
        self.error = ""
        self._variant: dict[str, str] = {}
        self._pieces: list[str] = []
        self._items: list[str] = []
        self._line = bytearray()
        self._data: list[bytes] = []

    @property
    def text(self) -> str:
        return "".join(self._items or self._pieces).strip().encode(errors="replace").decode()

    @property
    def terms(self) -> Terms:
        return Terms(self._variant, _count(self.raw_usage, "cache_creation", "ephemeral_1h_input_tokens"))

    def usage(self, request_bytes: int) -> tuple[Usage, bool]:
        """The usage, and whether any of it had to be estimated."""
        usage = read_usage(self.api, self.raw_usage)
        if self.finished and usage.total:
            return usage, False
        guesses = {"output": max(usage.output, -(-len(self.text.encode()) // BYTES_A_TOKEN))}
        if usage.total == usage.output:
            guesses["input"] = request_bytes // BYTES_A_TOKEN
        return usage.model_copy(update=guesses), True

    def read_whole(self, body: bytes) -> None:
        reply = self._read(body)
        self.finished = any(reply.get(key) is not None for key in ("choices", "output", "content", "usageMetadata"))
        self.finished |= "candidates" in reply or "promptFeedback" in reply

    def read_stream(self, chunk: bytes) -> bytes:
        """Takes server-sent events cut anywhere, and returns the lines that are now whole."""
        self._line += chunk
        if b"\n" not in chunk:
            return b""
        end = self._line.rfind(b"\n") + 1
        whole = bytes(self._line[:end])
        del self._line[:end]
        for line in whole.splitlines():
            if line.startswith(b"data:"):
                self._data.append(line[5:].strip())
            elif not line and self._data:
                self._read(b"\n".join(self._data))
                self._data = []
        return whole

    def end_stream(self) -> bytes:
        return self.read_stream(b"\n\n") if self._line or self._data else b""

    def _read(self, data: bytes) -> Json:
        self.finished |= data == b"[DONE]" and self.api == "chat"
        event = None
        with suppress(ValueError):
            event = json.loads(data)
        if not isinstance(event, dict):
            return {}
        reply = next((event[key] for key in ("response", "message") if isinstance(event.get(key), dict)), event)
        if reply.get("error") or event.get("type") in ("error", "response.failed"):
            self.error = json.dumps(reply.get("error") or event)
        self._read_usage(reply)
        self._read_text(event, reply)
        return event

    def _read_usage(self, reply: Json) -> None:
        if isinstance(served := reply.get("model") or reply.get("modelVersion"), str):
            self.served_model = served
        if isinstance(usage := reply.get("usage") or reply.get("usageMetadata"), dict):
            # Counts are cumulative, and a later event may leave out or zero those that have not changed.
            self.raw_usage |= {key: value for key, value in usage.items() if value or key not in self.raw_usage}
        for key, value in (
            ("service_tier", reply.get("service_tier") or self.raw_usage.get("serviceTier")),
            ("speed", self.raw_usage.get("speed")),
        ):
            if isinstance(value, str):
                self._variant[key] = value.lower()

    def _read_text(self, event: Json, reply: Json) -> None:
        kind = event.get("type")
        endings = [
            event.get("stop_reason"),
            _at(event, "delta", "stop_reason"),
            _at(reply, "incomplete_details", "reason"),
        ]
        for choice in _objects(event.get("choices") or event.get("candidates")):
            self._pieces.append(words(choice.get("delta") or choice.get("message") or choice.get("content")))
            endings.append(choice.get("finish_reason") or choice.get("finishReason"))
            self.finished |= bool(endings[-1])
        self.truncated |= any(ending in OUTPUT_LIMIT_ENDINGS for ending in endings)
        self._pieces.append(words([event.get(key) for key in ("delta", "content_block", "content", "output")]))
        if kind == "response.output_item.done":
            self._items.append(words(event.get("item")))
        self.finished |= kind in ("message_stop", "response.completed", "response.incomplete")
        self.finished |= bool(_at(reply, "promptFeedback", "blockReason"))
