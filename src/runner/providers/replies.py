"""Reads usage, text and the served model out of a reply, streamed or whole."""

import json
import math

from runner.providers.accounting.prices import PriceModifiers
from runner.providers.protocols.base import ApiProtocol
from runner.providers.protocols.fields import Json, count_at, object_at
from runner.records import Usage

BYTES_A_TOKEN = 4  # for estimates, when a provider reports nothing
OUTPUT_LIMIT_REASONS = ("length", "max_tokens", "max_output_tokens", "MAX_TOKENS")


class ReplyReader:
    """Takes a reply as it arrives, and knows what it has said so far."""

    def __init__(self, protocol: ApiProtocol) -> None:
        self.raw_usage: Json = {}
        self.served_model: str | None = None
        self.finished = False
        self.truncated = False  # it ended at the limit on output
        self.error = ""
        self._protocol = protocol
        self._variant: dict[str, str] = {}
        self._pieces: list[str] = []
        self._whole_items: list[str] = []
        self._partial_line = bytearray()
        self._event_data: list[bytes] = []

    @property
    def text(self) -> str:
        return "".join(self._whole_items or self._pieces).strip().encode(errors="replace").decode()

    @property
    def price_modifiers(self) -> PriceModifiers:
        return PriceModifiers(self._variant, count_at(self.raw_usage, "cache_creation", "ephemeral_1h_input_tokens"))

    def usage(self, request_bytes: int) -> tuple[Usage, bool]:
        """The usage, and whether any of it had to be estimated."""
        usage = self._protocol.read_usage(self.raw_usage)
        if self.finished and usage.total:
            return usage, False
        guesses = {"output": max(usage.output, math.ceil(len(self.text.encode()) / BYTES_A_TOKEN))}
        if usage.total == usage.output:
            guesses["input"] = request_bytes // BYTES_A_TOKEN
        return usage.model_copy(update=guesses), True

    def read_whole(self, body: bytes) -> None:
        reply = self._read_event(body)
        self.finished = any(reply.get(key) is not None for key in self._protocol.reply_keys)

    def read_stream(self, chunk: bytes) -> bytes:
        """Take server-sent events cut anywhere, and return the lines that this chunk completes."""
        ended, newline, rest = chunk.rpartition(b"\n")
        if not newline:
            self._partial_line += chunk
            return b""
        lines = bytes(self._partial_line) + ended + newline
        self._partial_line = bytearray(rest)
        for line in lines.splitlines():
            if line.startswith(b"data:"):
                self._event_data.append(line.removeprefix(b"data:").strip())
            elif not line and self._event_data:
                self._read_event(b"\n".join(self._event_data))
                self._event_data = []
        return lines

    def end_stream(self) -> bytes:
        """Complete a last event that lacks its blank line."""
        return self.read_stream(b"\n\n") if self._partial_line or self._event_data else b""

    def _read_event(self, data: bytes) -> Json:
        try:
            fields = json.loads(data)
        except ValueError:
            self.finished |= data == self._protocol.end_of_stream
            return {}
        if not isinstance(fields, dict):
            return {}
        event = self._protocol.read_event(fields)
        if event.reply.get("error") or fields.get("type") in ("error", "response.failed"):
            self.error = json.dumps(event.reply.get("error") or fields)
        self._read_billing(event.reply)
        self._pieces.append(event.text)
        if event.whole_item is not None:
            self._whole_items.append(event.whole_item)
        self.truncated |= any(reason in OUTPUT_LIMIT_REASONS for reason in event.stop_reasons)
        self.finished |= event.finished
        return fields

    def _read_billing(self, reply: Json) -> None:
        served = reply.get(self._protocol.model_key)
        if served and isinstance(served, str):
            self.served_model = served
        # Counts are cumulative, and a later event may leave out or zero those that have not changed.
        for key, value in object_at(reply, self._protocol.usage_key).items():
            if value or key not in self.raw_usage:
                self.raw_usage[key] = value
        tier = reply.get("service_tier") or self.raw_usage.get("serviceTier")
        variant = {"service_tier": tier, "speed": self.raw_usage.get("speed")}
        self._variant |= {key: value.lower() for key, value in variant.items() if isinstance(value, str)}
