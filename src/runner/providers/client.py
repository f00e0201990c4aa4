"""Conversations with a model from this process."""

from collections import deque
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from pydantic_ai import (
    ModelMessage,
    ModelMessagesTypeAdapter,
    ModelRequest,
    ModelRequestPart,
    ModelResponse,
    SystemPromptPart,
    ToolDefinition,
    UserPromptPart,
)

from runner.config.schema.limits import Limits
from runner.config.schema.model import ModelSettings
from runner.errors import InfrastructureError, SetupError
from runner.providers.accounting.ledger import Account, TrialLimitReached
from runner.providers.checkpoint import Checkpoint
from runner.providers.failures import RejectedError
from runner.providers.meter import Meter
from runner.providers.sdk import ask
from runner.records import Step


class Conversation:
    """Each reply is noted as it arrives. After a resume the noted replies are given again, unpaid, in order."""

    def __init__(
        self, meter: Meter, system: str, tools: Sequence[ToolDefinition] = (), checkpoint: Checkpoint | None = None
    ) -> None:
        self.steps = [Step(role="system", text=system)]
        self.cut_by: str | None = None  # the limit at which the last reply ended
        self._meter, self._tools, self._checkpoint = meter, tools, checkpoint
        self._opening: list[ModelRequestPart] = [SystemPromptPart(system)]
        self._messages: list[ModelMessage] = []
        self._noted = deque(note for note in (checkpoint.read() if checkpoint else ()) if "exchange" in note)

    def say(self, text: str) -> ModelResponse:
        self.steps.append(Step(role="user", text=text, started_at=datetime.now(UTC)))
        return self.send([UserPromptPart(text)])

    def send(self, parts: Sequence[ModelRequestPart]) -> ModelResponse:
        request = ModelRequest([*self._opening, *parts])
        note = self._recall() if self._noted else self._ask(request)
        exchange = ModelMessagesTypeAdapter.validate_python(note["exchange"])
        self._opening = []
        self._messages += exchange
        self.steps.append(Step(**note["step"]))
        self.cut_by = note["cut_by"]
        assert isinstance(exchange[1], ModelResponse)
        return exchange[1]

    def _recall(self) -> dict[str, Any]:
        note = self._noted.popleft()
        self._meter.reuse(Step(**note["step"]))
        return note

    def _ask(self, request: ModelRequest) -> dict[str, Any]:
        model = self._meter.model
        try:
            response, reply = ask(self._meter, [*self._messages, request], self._tools)
        except RejectedError as error:
            if not self._messages:
                fix = "harness.context_tokens or limits.output_tokens" if error.overflowed else "the model's settings"
                raise SetupError(f"{model.id} refused the first request ({error}). Change {fix}.") from None
            if error.overflowed:
                raise TrialLimitReached("context_window") from None
            raise InfrastructureError(f"{model.id} refused a request ({error}).") from None
        note = {
            "exchange": ModelMessagesTypeAdapter.dump_python([request, response], mode="json"),
            "step": reply.step.model_dump(mode="json"),
            "cut_by": reply.cut_by,
        }
        if self._checkpoint:
            self._checkpoint.append(note)
        return note


def complete(model: ModelSettings, account: Account, limits: Limits, system: str, prompt: str) -> str:
    """One metered call. Raises TrialLimitReached if the account has no room for it."""
    return Conversation(Meter(model, account, limits), system).say(prompt).text or ""
