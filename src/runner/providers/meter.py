"""The one way to a provider. It holds the key, reserves, retries, and prices each call as it ends."""

import math
import random
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache

import httpx2
from tenacity import RetryCallState, Retrying, retry_if_exception_type

from runner.config.schema.limits import Limits
from runner.config.schema.model import ModelSettings
from runner.errors import InfrastructureError
from runner.providers.accounting.ledger import Account, Grant, Receipt, TrialLimitReached, exhausted
from runner.providers.endpoints import endpoint_of
from runner.providers.failures import OVERFLOW, OutageError, RejectedError, excerpt, failure, require_whole_prompt
from runner.providers.protocols.replies import Tally
from runner.providers.protocols.requests import Request
from runner.records import Step

EVENT_STREAM = "text/event-stream"
FORWARDED_HEADERS = ("anthropic-version", "anthropic-beta", "openai-beta")
LONGEST_WAIT = 900  # seconds; a provider that asks for more is down for now
TRIES_TO_CONNECT = 4  # before any reply, when a wrong address is likelier than an outage
TRIES_AFTER_SILENCE = 3  # each is long, and may be billed
SHORTEST_REAL_KEY = 20  # local servers take placeholders, which are words that a reply may hold
_opening = threading.Lock()


class ReplyLostError(InfrastructureError):
    """The reader had a part of the reply, or had stopped waiting for it, so only the reader can ask again."""


@dataclass(frozen=True)
class Reply:
    body: bytes
    streamed: bool
    step: Step
    cut_by: str | None  # the key under `limits` at which its output ended


@dataclass
class Progress:
    """How far one try got."""

    tally: Tally
    body: bytearray
    streamed: bool = False
    billable: bool = False


@cache
def _connections() -> httpx2.Client:
    return httpx2.Client(limits=httpx2.Limits(max_connections=None, max_keepalive_connections=64))


class Meter:
    """The calls of one attempt. Its clock leaves out outages and waits for budget, which are not the model's time."""

    def __init__(self, model: ModelSettings, account: Account, limits: Limits) -> None:
        self.model, self.account, self.limits = model, account, limits
        self.endpoint = endpoint_of(model)
        self.answered = 0
        self.hung_up = threading.Event()  # set it to stop further tries
        self._key = self.endpoint.key().encode()
        self._deadline = time.monotonic() + limits.trial_seconds
        self._excused_until = 0.0
        self._clock = threading.Lock()

    def seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    def excuse(self, since: float) -> None:
        """Give back the time since a moment, once, however many calls lost it."""
        with self._clock:
            now = time.monotonic()
            self._deadline += now - max(since, self._excused_until)
            self._excused_until = now

    def reuse(self, step: Step) -> None:
        """Count a reply that was paid for before a resume."""
        assert step.started_at
        self.account.reuse(step.started_at)
        with self._clock:
            self.answered += 1
            self._deadline -= step.seconds

    def send(self, request: Request, forward: Callable[[bytes], None] | None = None) -> Reply:
        """One answered call. `forward` is given a stream as it arrives."""
        if self.answered and self.seconds_left() <= 0:
            raise TrialLimitReached("trial_seconds")
        tries = Retrying(
            retry=retry_if_exception_type(OutageError), wait=_wait, stop=self._gives_up, sleep=self._sleep, reraise=True
        )
        try:
            return tries(self._try, request, forward)
        except OutageError as outage:
            raise InfrastructureError(f"{outage} (tried {tries.statistics['attempt_number']} times)") from None

    def _gives_up(self, state: RetryCallState) -> bool:
        most_tries = min(self.model.retries + 1, _outage(state).most_tries)
        return state.attempt_number >= most_tries or state.upcoming_sleep > LONGEST_WAIT

    def _sleep(self, seconds: float) -> None:
        since = time.monotonic()
        if self.hung_up.wait(seconds):
            raise ReplyLostError(f"{self.endpoint.base_url} was still failing when the agent stopped waiting.")
        self.excuse(since)

    def _try(self, request: Request, forward: Callable[[bytes], None] | None) -> Reply:
        since = time.monotonic()
        grant = self.account.reserve(request.order(self.limits.output_tokens))
        if self.hung_up.is_set() and time.monotonic() > since + 1:
            self.account.release(grant)
            raise ReplyLostError("The agent stopped waiting while other trials held the run's budget.")
        self.excuse(since)
        started_at, since = datetime.now(UTC), time.monotonic()
        progress = Progress(Tally(request.api), bytearray())
        tally, answered = progress.tally, False
        try:
            self._exchange(request, grant, progress, forward)
            answered = True
        except OutageError as outage:
            self.excuse(since)
            if forward and progress.streamed and progress.body:
                raise ReplyLostError(str(outage)) from None
            raise
        finally:
            if progress.billable:
                usage, estimated = tally.usage(len(request.encoded))
                seconds = time.monotonic() - since
                details = (tally.raw_usage, tally.served_model, tally.terms, estimated, answered)
                call = self.account.settle(grant, Receipt(started_at, seconds, usage, *details))
            else:
                self.account.release(grant)
        with self._clock:
            self.answered += 1
        if self.model.provider == "ollama" and not call.estimated:
            require_whole_prompt(len(request.encoded), call.usage.total - call.usage.output)
        used_up = grant.shortened_by and call.usage.output >= grant.output_tokens
        cut_by = (grant.shortened_by or "output_tokens") if tally.truncated or used_up else None
        if cut_by and cut_by.startswith("run"):
            raise exhausted(cut_by, self.limits)
        name = call.served_model or request.model
        step = Step(role="assistant", text=tally.text, name=name, started_at=started_at, seconds=call.seconds)
        return Reply(bytes(progress.body), progress.streamed, step, cut_by)

    def _exchange(
        self, request: Request, grant: Grant, progress: Progress, forward: Callable[[bytes], None] | None
    ) -> None:
        where, stall = self.endpoint.base_url, min(self.limits.stall_seconds, self.limits.trial_seconds)
        headers = {"anthropic-version": "2023-06-01"} if request.api == "messages" else {}
        headers |= {name: request.headers[name] for name in FORWARDED_HEADERS if name in request.headers}
        headers |= {"content-type": "application/json", **self.endpoint.credentials(request.api)}
        with _opening:
            connections = _connections()
        try:
            with connections.stream(
                "POST",
                self.endpoint.url(request.api, request.model, request.stream),
                content=request.bounded(grant.output_tokens),
                headers=headers,
                timeout=httpx2.Timeout(stall, connect=min(stall, 30)),
            ) as response:
                if response.status_code != 200:
                    self._receive(response, progress, None)
                    text = self._redacted(bytes(progress.body), always=True).decode(errors="replace")
                    raise failure(self.endpoint, request.model, response.status_code, response.headers, text)
                progress.billable = True
                progress.streamed = EVENT_STREAM in response.headers.get("content-type", "")
                self._receive(response, progress, forward)
        except httpx2.ReadTimeout:
            progress.billable = True  # the provider has the request, and may well be working on it
            raise OutageError(
                f"{where} was silent for {stall:g} s; see limits.stall_seconds", most_tries=TRIES_AFTER_SILENCE
            ) from None
        except (httpx2.ConnectError, httpx2.ConnectTimeout) as error:
            raise OutageError(
                f"Cannot reach {where}: {error}", most_tries=math.inf if self.answered else TRIES_TO_CONNECT
            ) from None
        except httpx2.HTTPError as error:
            said = self._redacted(str(error).encode(), always=True).decode()
            raise OutageError(f"The connection to {where} broke: {excerpt(said)}") from None
        self._require_finished(progress)

    def _receive(self, response: httpx2.Response, progress: Progress, forward: Callable[[bytes], None] | None) -> None:
        def pass_on(lines: bytes) -> None:
            progress.body += (lines := self._redacted(lines))
            if forward and lines:
                forward(lines)

        longest = max(self.limits.trial_seconds, self.limits.stall_seconds)
        give_up_at, size = time.monotonic() + longest, 0
        for chunk in response.iter_bytes():
            if (size := size + len(chunk)) > self.limits.reply_mb * 2**20:
                raise InfrastructureError(f"A reply is larger than limits.reply_mb={self.limits.reply_mb:g}.")
            if time.monotonic() > give_up_at:
                raise InfrastructureError(f"{self.endpoint.base_url} was still sending one reply after {longest:g} s.")
            if progress.streamed:
                pass_on(progress.tally.read_stream(chunk))
            else:
                progress.body += chunk
        if progress.streamed:
            pass_on(progress.tally.end_stream())
        elif progress.billable:
            progress.body = bytearray(self._redacted(bytes(progress.body)))
            progress.tally.read_whole(bytes(progress.body))

    def _require_finished(self, progress: Progress) -> None:
        tally = progress.tally
        if tally.finished and not tally.error:
            return
        progress.billable = bool(tally.raw_usage or tally.text or (progress.streamed and not tally.error))
        if OVERFLOW.search(tally.error):
            raise RejectedError(400, tally.error)
        said = tally.error or ("the stream ended early" if progress.streamed else progress.body[:500].decode("latin-1"))
        raise OutageError(f"{self.endpoint.base_url} gave no whole reply: {excerpt(said)}")

    def _redacted(self, data: bytes, *, always: bool = False) -> bytes:
        secret = len(self._key) >= SHORTEST_REAL_KEY or (always and len(self._key) > 4)
        return data.replace(self._key, b"[key]") if secret else data


def _outage(state: RetryCallState) -> OutageError:
    error = state.outcome.exception() if state.outcome else None
    assert isinstance(error, OutageError)
    return error


def _wait(state: RetryCallState) -> float:
    asked = _outage(state).retry_after
    return (min(60, 2 ** (state.attempt_number - 1)) if asked is None else asked) * random.uniform(1, 1.25)
