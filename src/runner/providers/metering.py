"""The one way to a provider: each call is reserved, tried again after an outage, and priced as it ends."""

import logging
import random
import threading
import time
from datetime import UTC, datetime
from typing import NamedTuple

from runner.config.schema.limits import Limits
from runner.config.schema.model import ModelSettings
from runner.errors import InfrastructureError
from runner.providers.accounting.ledger import Account, CallUsage, Reservation, TrialLimitReached, run_cap_error
from runner.providers.endpoints import endpoint_of
from runner.providers.failures import OutageError, ReplyLostError, require_whole_prompt
from runner.providers.request import ApiRequest
from runner.providers.transport import Forward, HttpExchange
from runner.records import Call, Step

logger = logging.getLogger(__name__)

LONGEST_BACKOFF = 60  # seconds
LONGEST_WAIT = 900  # seconds; a provider that asks for more is down for now


class ModelReply(NamedTuple):
    body: bytes
    streamed: bool
    step: Step
    cut_by: str | None = None  # the key under `limits` at which its output ended


class AttemptClock:
    """The time that an attempt has left. Outages and waits for budget are not the model's time, and are refunded."""

    def __init__(self, seconds: float) -> None:
        self._deadline = time.monotonic() + seconds
        self._refunded_until = 0.0
        self._lock = threading.Lock()

    def seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    def refund(self, since: float) -> None:
        """Give back the time since a moment, once, however many calls lost it."""
        with self._lock:
            now = time.monotonic()
            self._deadline += now - max(since, self._refunded_until)
            self._refunded_until = now

    def charge(self, seconds: float) -> None:
        with self._lock:
            self._deadline -= seconds


class MeteredClient:
    """Makes the model calls of one attempt, on its account and within its limits."""

    def __init__(self, model: ModelSettings, account: Account, limits: Limits) -> None:
        self.model = model
        self.limits = limits
        self.endpoint = endpoint_of(model)
        self.endpoint.key()  # a missing key is reported before any work
        self.clock = AttemptClock(limits.trial_seconds)
        self.answered = False  # the model has replied at least once
        self.cancelled = threading.Event()  # set it to stop further tries
        self._account = account

    def reuse(self, step: Step) -> None:
        """Count a reply that was paid for before a resume."""
        assert step.started_at
        logger.info("Reusing the reply of %s from %s", self.model.id, step.started_at)
        self._account.reuse(step.started_at)
        self.clock.charge(step.seconds)
        self.answered = True

    def send(self, request: ApiRequest, forward: Forward | None = None) -> ModelReply:
        if self.answered and self.clock.seconds_left() <= 0:
            raise TrialLimitReached("trial_seconds")
        tries = 0
        while True:
            tries += 1
            try:
                return self._try(request, forward)
            except OutageError as outage:
                self._wait_out(outage, tries)

    def _wait_out(self, outage: OutageError, tries: int) -> None:
        """Wait until the next try, or raise if there is to be none."""
        backoff = min(LONGEST_BACKOFF, 2 ** (tries - 1))
        seconds = backoff if outage.retry_after is None else outage.retry_after
        seconds *= random.uniform(1, 1.25)
        if tries > self.model.retries or tries >= outage.most_tries or seconds > LONGEST_WAIT:
            raise InfrastructureError(f"{outage} (tried {tries} times)") from None
        logger.warning("Try %d of a call to %s failed; retrying in %.1f s: %s", tries, self.model.id, seconds, outage)
        since = time.monotonic()
        if self.cancelled.wait(seconds):
            raise ReplyLostError(f"{self.endpoint.base_url} was still failing when the agent stopped waiting.")
        self.clock.refund(since)

    def _try(self, request: ApiRequest, forward: Forward | None) -> ModelReply:
        exchange = HttpExchange(self.endpoint, self.limits, request, forward)
        reservation = self._reserve(request)
        started_at, since = datetime.now(UTC), time.monotonic()
        try:
            exchange.run(reservation.output_tokens, reached_before=self.answered)
        except OutageError as outage:
            self.clock.refund(since)
            if forward and exchange.streamed and exchange.body:
                raise ReplyLostError(str(outage)) from None
            raise
        finally:
            call = self._settle(reservation, request, exchange, started_at, time.monotonic() - since)
        assert call
        self.answered = True
        if self.model.provider == "ollama" and not call.estimated:
            require_whole_prompt(len(request.encoded), call.usage.total - call.usage.output)
        cut_by = None
        if exchange.reader.truncated or (reservation.shortened_by and call.usage.output >= reservation.output_tokens):
            cut_by = reservation.shortened_by or "output_tokens"
        if cut_by in ("run_usd", "run_tokens"):
            raise run_cap_error(cut_by, self.limits)
        name = call.served_model or request.model
        step = Step(role="assistant", text=exchange.reader.text, name=name, started_at=started_at, seconds=call.seconds)
        return ModelReply(bytes(exchange.body), exchange.streamed, step, cut_by)

    def _reserve(self, request: ApiRequest) -> Reservation:
        since = time.monotonic()
        reservation = self._account.reserve(request.estimate(self.limits.output_tokens))
        if self.cancelled.is_set() and time.monotonic() > since + 1:
            self._account.release(reservation)
            raise ReplyLostError("The agent stopped waiting while other trials held the run's budget.")
        self.clock.refund(since)
        return reservation

    def _settle(
        self,
        reservation: Reservation,
        request: ApiRequest,
        exchange: HttpExchange,
        started_at: datetime,
        seconds: float,
    ) -> Call | None:
        """Pay for a try, if the provider may bill it."""
        summary = f"Call to {self.model.provider}/{request.model}: status {exchange.status}, {seconds:.2f} s"
        if not exchange.billable:
            logger.info("%s, not billed", summary)
            self._account.release(reservation)
            return None
        reader = exchange.reader
        tokens, estimated = reader.usage(len(request.encoded))
        used = CallUsage(
            started_at,
            seconds,
            tokens,
            reader.raw_usage,
            reader.served_model,
            reader.price_modifiers,
            estimated,
            exchange.answered,
        )
        call = self._account.settle(reservation, used)
        cost = "unknown" if call.cost_usd is None else f"${call.cost_usd:.6f}"
        logger.info("%s, tokens %s, cost %s%s", summary, tokens, cost, " (estimated)" if estimated else "")
        return call
