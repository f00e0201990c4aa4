"""A request to a provider, and the most that it can use. It is never translated between APIs."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from runner.config.schema.model import Api
from runner.providers.accounting.ledger import CallEstimate
from runner.providers.accounting.prices import PriceModifiers
from runner.providers.protocols import PROTOCOLS
from runner.providers.protocols.base import ApiProtocol
from runner.providers.protocols.fields import Json, value_at
from runner.records import digest

# Prose and code run at three to four bytes a token. Reserving at two leaves a margin for denser text.
RESERVED_BYTES_A_TOKEN = 2
HIDDEN_PROMPT_TOKENS = 1000  # providers add their own text about tools
SMALLEST_THINKING_BUDGET = 1024
# Proxies take one API's fields in another, so these are looked for in every request.
SYSTEM_KEYS = ("system", "instructions", "systemInstruction")
MESSAGE_KEYS = ("messages", "input", "contents")
HELD_TURNS_KEYS = ("previous_response_id", "conversation", "thread")


@dataclass(frozen=True)
class ApiRequest:
    """The body of one model call, with where it goes."""

    api: Api
    model: str
    body: Json
    stream: bool = False
    headers: Mapping[str, str] = field(default_factory=dict)

    @property
    def protocol(self) -> ApiProtocol:
        return PROTOCOLS[self.api]

    @cached_property
    def encoded(self) -> bytes:
        return json.dumps(self.body, separators=(",", ":")).encode()

    @cached_property
    def digest(self) -> str:
        """The key of its reply in a checkpoint."""
        conversation = {key: self.body[key] for key in SYSTEM_KEYS + MESSAGE_KEYS if self.body.get(key)}
        return digest(self.api, self.model, self.stream, conversation)

    def estimate(self, output_limit: int) -> CallEstimate:
        own_limits = [limit for limit in self.protocol.output_limits(self.body) if limit is not None]
        if all(type(limit) is int and limit > 0 for limit in own_limits):
            output_limit = min([output_limit, *own_limits])
        variant = {key: str(self.body[key]) for key in ("service_tier", "speed") if self.body.get(key)}
        return CallEstimate(
            self.model,
            input_tokens=len(self.encoded) // RESERVED_BYTES_A_TOKEN + HIDDEN_PROMPT_TOKENS,
            output_tokens=output_limit,
            modifiers=PriceModifiers(variant, long_cache_write=self.encoded.count(b'"ttl":"1h"')),
            continues=any(self.body.get(key) for key in HELD_TURNS_KEYS),
        )

    def limited_to(self, output_tokens: int) -> bytes:
        """The body to send, once `output_tokens` are reserved for its reply."""
        body = self.protocol.for_metering(self.body, self.model, output_tokens)
        budget = value_at(body, "thinking", "budget_tokens")
        if isinstance(budget, int) and budget >= output_tokens:
            smaller = max(SMALLEST_THINKING_BUDGET, output_tokens * 3 // 4)
            body["thinking"] = body["thinking"] | {"budget_tokens": smaller}
        return json.dumps(body).encode()
