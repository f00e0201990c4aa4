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
from runner.providers.metering import MeteredClient
from runner.providers.sdk import ask
from runner.records import Step


class Conversation:
    """Turns with a model. Each reply is saved as it arrives; after a resume the saved ones come first, unpaid."""

    def __init__(
        self,
        client: MeteredClient,
        system: str,
        tools: Sequence[ToolDefinition] = (),
        checkpoint: Checkpoint | None = None,
    ) -> None:
        self.client = client
        self.steps = [Step(role="system", text=system)]
        self.cut_by: str | None = None  # the limit at which the last reply ended
        self._system = system
        self._tools = tools
        self._checkpoint = checkpoint
        self._messages: list[ModelMessage] = []
        entries = checkpoint.read() if checkpoint else []
        self._saved = deque(entry for entry in entries if "exchange" in entry)

    def say(self, text: str) -> ModelResponse:
        self.steps.append(Step(role="user", text=text, started_at=datetime.now(UTC)))
        return self.send([UserPromptPart(text)])

    def send(self, parts: Sequence[ModelRequestPart]) -> ModelResponse:
        if not self._messages:
            parts = [SystemPromptPart(self._system), *parts]
        if self._saved:
            entry = self._saved.popleft()
            self.client.reuse(Step(**entry["step"]))
        else:
            entry = self._ask(ModelRequest(list(parts)))
        request, response = ModelMessagesTypeAdapter.validate_python(entry["exchange"])
        assert isinstance(response, ModelResponse)
        self._messages += [request, response]
        self.steps.append(Step(**entry["step"]))
        self.cut_by = entry["cut_by"]
        return response

    def _ask(self, request: ModelRequest) -> dict[str, Any]:
        """Make a call, and return its entry in the checkpoint."""
        model = self.client.model
        try:
            response, reply = ask(self.client, [*self._messages, request], self._tools)
        except RejectedError as error:
            if not self._messages:
                fix = "harness.context_tokens or limits.output_tokens" if error.overflowed else "the model's settings"
                raise SetupError(f"{model.id} refused the first request ({error}). Change {fix}.") from None
            if error.overflowed:
                raise TrialLimitReached("context_window") from None
            raise InfrastructureError(f"{model.id} refused a request ({error}).") from None
        entry = {
            "exchange": ModelMessagesTypeAdapter.dump_python([request, response], mode="json"),
            "step": reply.step.model_dump(mode="json"),
            "cut_by": reply.cut_by,
        }
        if self._checkpoint:
            self._checkpoint.append(entry)
        return entry


def complete(model: ModelSettings, account: Account, limits: Limits, system: str, prompt: str) -> str:
    """One metered call. Raises TrialLimitReached if the account has no room for it."""
    return Conversation(MeteredClient(model, account, limits), system).say(prompt).text or ""
