"""An agent program's conversation, put together from the requests that pass the gateway."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from typing import Literal

from runner.providers.protocols.fields import readable_text
from runner.providers.request import MESSAGE_KEYS, SYSTEM_KEYS, ApiRequest
from runner.records import Step

Role = Literal["system", "user", "tool"]
LONGEST_STEP = 100_000  # characters


class TranscriptBuilder:
    """Each request repeats the conversation so far; this keeps only what is new in it."""

    def __init__(self) -> None:
        self.steps: list[Step] = []
        self._seen: Counter[int] = Counter()

    def add(self, request: ApiRequest, answer: Step, asked_at: datetime) -> None:
        in_request: Counter[int] = Counter()
        for role, message in _said_to_the_model(request):
            text = readable_text(message).strip()
            key = hash((role, text))
            in_request[key] += 1
            if text and in_request[key] > self._seen[key]:
                text = text[:LONGEST_STEP].encode(errors="replace").decode()
                self.steps.append(Step(role=role, text=text, started_at=asked_at))
        self._seen |= in_request
        self.steps.append(answer)


def _said_to_the_model(request: ApiRequest) -> Iterator[tuple[Role, object]]:
    """The model's own turns are left out, as they are taken from its replies."""
    for key in SYSTEM_KEYS:
        yield "system", request.body.get(key)
    for key in MESSAGE_KEYS:
        messages = request.body.get(key)
        for message in messages if isinstance(messages, list) else [messages]:
            if not isinstance(message, dict):
                yield "user", message
            elif request.protocol.is_tool_result(message):
                yield "tool", message
            elif message.get("role") in ("system", "developer"):
                yield "system", message
            elif message.get("role") == "user":
                yield "user", message
