"""An agent program's conversation, put together from the requests that pass the gateway."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from typing import Literal

from runner.providers.protocols.replies import words
from runner.providers.protocols.requests import Request
from runner.records import Step

Role = Literal["system", "user", "tool"]
LONGEST_STEP = 100_000  # characters


class Transcript:
    """Each request repeats the conversation so far; only what is new in it is kept."""

    def __init__(self) -> None:
        self.steps: list[Step] = []
        self._seen: Counter[int] = Counter()

    def add(self, request: Request, answer: Step, asked_at: datetime) -> None:
        here: Counter[int] = Counter()
        for role, text in _said_to_the_model(request):
            here[key := hash((role, text))] += 1
            if text and here[key] > self._seen[key]:
                readable = text[:LONGEST_STEP].encode(errors="replace").decode()
                self.steps.append(Step(role=role, text=readable, started_at=asked_at))
        self._seen |= here
        self.steps.append(answer)


def _said_to_the_model(request: Request) -> Iterator[tuple[Role, str]]:
    for key, value in request.conversation.items():
        if key not in ("messages", "input", "contents"):
            yield "system", words(value).strip()
            continue
        for message in value if isinstance(value, list) else [value]:
            if role := _role(message):
                yield role, words(message).strip()


def _role(message: object) -> Role | None:
    """None for the model's own turns, which are taken from its replies."""
    if not isinstance(message, dict):
        return "user"
    role, parts = message.get("role"), message.get("content") or message.get("parts")
    if role == "tool" or str(message.get("type")).endswith("_output"):
        return "tool"
    if role in ("system", "developer"):
        return "system"
    if role != "user":
        return None
    results = (
        isinstance(part, dict) and (part.get("type") == "tool_result" or "functionResponse" in part)
        for part in (parts if isinstance(parts, list) else ())
    )
    return "tool" if any(results) else "user"
