"""An agent program's only way out: model calls, on known paths, to the configured models, on its own account."""

import json
import logging
import secrets
import threading
from collections import defaultdict, deque
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any, NamedTuple

from runner.errors import InfrastructureError, SetupError
from runner.providers.accounting.ledger import TrialLimitReached
from runner.providers.checkpoint import Checkpoint
from runner.providers.failures import RejectedError, ReplyLostError
from runner.providers.gateway.screening import screen
from runner.providers.gateway.transcript import TranscriptBuilder
from runner.providers.metering import MeteredClient, ModelReply
from runner.providers.protocols.base import RequestRefusedError
from runner.providers.request import ApiRequest
from runner.providers.transport import Forward
from runner.records import Step
from runner.redaction import hide

logger = logging.getLogger(__name__)


class CallOutcome(NamedTuple):
    """How one of the program's calls ended."""

    asked_at: datetime
    request_bytes: int
    error: RejectedError | ReplyLostError | None

    def made_up_by(self, other: "CallOutcome") -> bool:
        if other.error or other.asked_at <= self.asked_at:
            return False
        # A lost reply must be asked for again: a small side call, such as for a title, does not make up for it.
        return not isinstance(self.error, ReplyLostError) or other.request_bytes >= 0.9 * self.request_bytes


class Gateway:
    """Answers the model calls of one attempt, and tells when its program must be stopped."""

    def __init__(self, client: MeteredClient, checkpoint: Checkpoint) -> None:
        self.client = client
        self.token = f"ownbench-{secrets.token_hex(16)}"  # stands in for the key
        hide(self.token)
        self.transcript = TranscriptBuilder()
        self.refusals: list[str] = []
        self.stopped_by: str | None = None
        self._checkpoint = checkpoint
        self._stopped = False  # at a limit, or at a fault that is not the program's
        self._fault: Exception | None = None
        self._outcomes: list[CallOutcome] = []
        self._in_flight = 0
        self._changed = threading.Condition()
        self._saved: defaultdict[str, deque[dict[str, Any]]] = defaultdict(deque)
        for entry in checkpoint.read():
            self._saved[entry["request"]].append(entry)

    def variables(self, port: int) -> dict[str, str]:
        """What points a program at the gateway."""
        root = f"http://127.0.0.1:{port}"
        return {
            **dict.fromkeys(("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY"), self.token),
            **dict.fromkeys(("OPENAI_BASE_URL", "OPENAI_API_BASE"), f"{root}/v1"),
            **dict.fromkeys(("ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL", "RUNNER_GATEWAY"), root),
        }

    def is_over(self) -> bool:
        """The clock waits for calls in flight: only their end tells whether the time was lost to an outage."""
        return self._stopped or (self.client.clock.seconds_left() <= 0 and not self._in_flight)

    def answer(self, target: str, headers: Mapping[str, str], content: bytes, forward: Forward) -> ModelReply:
        """Raises RejectedError with what to tell the program, or ReplyLostError if it can only be hung up on."""
        query = target.partition("?")[2]
        if not any(self.token in value for value in (query, *headers.values())):
            raise self.refuse(401, "Use the key that this sandbox was given.")
        try:
            request = screen(self.client.model, self.client.endpoint.apis, target, headers, content)
        except RequestRefusedError as refusal:
            raise self.refuse(refusal.status, str(refusal)) from None
        with self._changed:
            if self._stopped:
                raise rejection(402, "This attempt is over.")
            self._in_flight += 1
        try:
            return self._call(request, forward)
        finally:
            with self._changed:
                self._in_flight -= 1
                self._changed.notify_all()

    def refuse(self, status: int, message: str) -> RejectedError:
        logger.info("The gateway refused a request with status %d: %r", status, message)
        self.refusals.append(message)
        return rejection(status, message)

    def finish(self) -> None:
        """Wait for the calls in flight, which are paid for, then raise what must leave the trial unscored."""
        self._stopped = True
        self.client.cancelled.set()
        with self._changed:
            self._changed.wait_for(lambda: not self._in_flight)
        if self._fault:
            raise self._fault
        for outcome in self._outcomes:
            if outcome.error is None or any(map(outcome.made_up_by, self._outcomes)):
                continue
            message = f"A call to {self.client.model.id} failed, and the agent gave up: {outcome.error}"
            if isinstance(outcome.error, ReplyLostError):
                raise InfrastructureError(message)
            if not self.client.answered:
                raise SetupError(message)
            if not outcome.error.overflowed:
                raise InfrastructureError(message)
            self.stopped_by = self.stopped_by or "context_window"

    def _call(self, request: ApiRequest, forward: Forward) -> ModelReply:
        asked_at = datetime.now(UTC)
        try:
            reply = self._saved_reply(request, forward) or self._new_reply(request, forward)
            with self._changed:
                self._outcomes.append(CallOutcome(asked_at, len(request.encoded), None))
                self.transcript.add(request, reply.step, asked_at)
            return reply
        except (RejectedError, ReplyLostError) as error:
            self._outcomes.append(CallOutcome(asked_at, len(request.encoded), error))
            raise
        except TrialLimitReached as reached:
            self.stopped_by = self.stopped_by or reached.limit
        except Exception as error:
            unexpected = not isinstance(error, InfrastructureError | SetupError)
            logger.warning("The gateway is stopping the attempt: %s", error, exc_info=unexpected)
            self._fault = self._fault or error
        self._stopped = True
        raise rejection(402, "This attempt is over.")

    def _new_reply(self, request: ApiRequest, forward: Forward) -> ModelReply:
        reply = self.client.send(request, forward)
        entry = {
            "request": request.digest,
            "step": reply.step.model_dump(mode="json"),
            "body": reply.body.decode(errors="replace"),
            "streamed": reply.streamed,
        }
        with self._changed:
            self._checkpoint.append(entry)
        return reply

    def _saved_reply(self, request: ApiRequest, forward: Forward) -> ModelReply | None:
        """The reply that the same request got before a resume."""
        with self._changed:
            if not self._saved.get(request.digest):
                return None
            entry = self._saved[request.digest].popleft()
        reply = ModelReply(entry["body"].encode(), entry["streamed"], Step(**entry["step"]))
        self.client.reuse(reply.step)
        if reply.streamed:
            forward(reply.body)
        return reply


def rejection(status: int, message: str) -> RejectedError:
    """An error in a shape that the clients of all four APIs read."""
    error = {"type": "invalid_request_error", "message": f"ownbench: {message}"}
    return RejectedError(status, json.dumps({"type": "error", "error": error}))
