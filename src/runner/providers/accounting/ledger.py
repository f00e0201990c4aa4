"""One ledger for a whole sweep. Each call's worst case is reserved first, so the caps hold under concurrency."""

import itertools
import logging
import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from runner.config.schema.limits import Limits
from runner.config.schema.model import ModelSettings, PricingSettings
from runner.errors import InfrastructureError, SetupError
from runner.providers.accounting.prices import PriceList, PriceModifiers
from runner.records import Call, TrialKey, Usage

logger = logging.getLogger(__name__)

SHORTEST_REPLY = 2048  # near a cap, replies are shortened to fit, but not below this many tokens


class TrialLimitReached(Exception):  # noqa: N818
    """The attempt is over, and what it left is graded."""

    @property
    def limit(self) -> str:
        return str(self.args[0])


class RunBudgetExhausted(InfrastructureError):  # noqa: N818
    """The run's cap cut the trial off, so it is unscored."""


class CallEstimate(NamedTuple):
    """The most that a call will use."""

    model: str
    input_tokens: int
    output_tokens: int
    modifiers: PriceModifiers = PriceModifiers()
    continues: bool = False  # the provider holds the earlier turns, and bills them again


class Reservation(NamedTuple):
    """Budget that is set aside for one call until it is settled or released."""

    number: int
    estimate: CallEstimate
    output_tokens: int
    shortened_by: str | None  # the cap that left room for fewer output tokens than the estimate has


class CallUsage(NamedTuple):
    """What a call used."""

    started_at: datetime
    seconds: float
    usage: Usage
    raw_usage: dict[str, Any] = {}
    served_model: str | None = None
    modifiers: PriceModifiers = PriceModifiers()
    estimated: bool = False
    answered: bool = True  # a cut reply is paid for, but is not one of the model's steps


@dataclass
class Spend:
    usd: float = 0
    tokens: int = 0

    def add(self, call: Call) -> None:
        self.usd += call.cost_usd or 0
        self.tokens += call.usage.total


def run_cap_error(cap: str, limits: Limits) -> RunBudgetExhausted:
    return RunBudgetExhausted(
        f"limits.{cap}={getattr(limits, cap):g} is used up. Raise it and run again with the same out to finish."
    )


class Ledger:
    """What all the trials of a sweep have spent and have reserved."""

    def __init__(self, limits: Limits, spent: Iterable[Call] = ()) -> None:
        self.limits = limits
        self.spent = Spend()
        self.reserved: dict[int, Spend] = {}  # by the reservation's number
        self.numbers = itertools.count()
        self.changed = threading.Condition()  # guards the ledger and all its accounts
        for call in spent:
            self.spent.add(call)

    def account(
        self,
        key: TrialKey,
        record: Callable[[Call], None],
        model: ModelSettings,
        pricing: PricingSettings,
        earlier: Sequence[Call] = (),
        limits: Limits | None = None,
    ) -> "Account":
        """`limits` are the trial's own, where a sweep varies them; the run's caps are always the ledger's."""
        run_caps = {"run_usd": self.limits.run_usd, "run_tokens": self.limits.run_tokens}
        trial_limits = (limits or self.limits).model_copy(update=run_caps)
        return Account(self, key, record, PriceList(model, pricing), earlier, trial_limits)


class Account:
    """One trial's share of the ledger. Callers use only its methods, so a proxy can stand in for it."""

    def __init__(
        self,
        ledger: Ledger,
        key: TrialKey,
        record: Callable[[Call], None],
        prices: PriceList,
        earlier: Sequence[Call],
        limits: Limits,
    ) -> None:
        self._ledger = ledger
        self._task, self._repeat = key
        self._record = record
        self._prices = prices
        self._earlier = {call.started_at: call for call in earlier}
        self._limits = limits
        self._spent = Spend()
        self._reserved: dict[int, Spend] = {}
        self._steps = 0
        self._unseen_input = 0  # the most that a provider has counted beyond an estimate
        self._longest_call = 0
        self._closed = False

    def reserve(self, estimate: CallEstimate) -> Reservation:
        """Waits while only calls in flight stand in the way."""
        unseen = max(self._unseen_input, self._longest_call if estimate.continues else 0)
        input_tokens = estimate.input_tokens + unseen
        prompt_usd, usd_a_token = self._prices.ceiling(estimate.model, input_tokens, estimate.modifiers)
        prompt = Spend(prompt_usd, input_tokens)
        least_output = min(estimate.output_tokens, SHORTEST_REPLY)
        with self._ledger.changed:
            while True:
                if self._closed:
                    raise InfrastructureError("The trial ended before its call could start.")
                if self._steps + len(self._reserved) >= self._limits.steps:
                    raise TrialLimitReached("steps")
                cap, room = self._tightest_cap(prompt, usd_a_token, count_reserved=False)
                if room < least_output:
                    raise self._refusal(cap, estimate.model, input_tokens, least_output)
                output = min(estimate.output_tokens, room)
                blocking_cap, free_room = self._tightest_cap(prompt, usd_a_token, count_reserved=True)
                if free_room >= output:
                    break
                logger.debug("A call for %s waits for others under limits.%s", self._task, blocking_cap)
                self._ledger.changed.wait()
            number = next(self._ledger.numbers)
            amount = Spend(prompt.usd + output * usd_a_token, prompt.tokens + output)
            self._reserved[number] = self._ledger.reserved[number] = amount
        return Reservation(number, estimate, output, cap if output < estimate.output_tokens else None)

    def settle(self, reservation: Reservation, used: CallUsage) -> Call:
        """Price a call, record it, and charge it in place of its reservation."""
        estimate = reservation.estimate
        usd, prices = self._prices.cost(estimate.model, used.usage, used.modifiers, used.started_at, used.served_model)
        call = Call(
            task=self._task,
            repeat=self._repeat,
            model=f"{self._prices.model.provider}/{estimate.model}",
            served_model=used.served_model,
            started_at=used.started_at,
            seconds=used.seconds,
            usage=used.usage,
            raw_usage=used.raw_usage,
            estimated=used.estimated,
            prices=prices,
            cost_usd=usd,
        )
        with self._ledger.changed:
            self._ledger.spent.add(call)
            self._spent.add(call)
            if used.answered:
                self._steps += 1
            self._unseen_input = max(self._unseen_input, call.usage.total - call.usage.output - estimate.input_tokens)
            self._longest_call = max(self._longest_call, call.usage.total)
            self.release(reservation)
        self._record(call)
        return call

    def release(self, reservation: Reservation) -> None:
        with self._ledger.changed:
            self._reserved.pop(reservation.number, None)
            self._ledger.reserved.pop(reservation.number, None)
            self._ledger.changed.notify_all()

    def reuse(self, started_at: datetime) -> None:
        """Count a reply from before a resume against this attempt. Replies that were lost cost only the run."""
        with self._ledger.changed:
            self._steps += 1
            if started_at in self._earlier:
                self._spent.add(self._earlier.pop(started_at))

    def close(self) -> None:
        with self._ledger.changed:
            self._closed = True
            for number in self._reserved:
                del self._ledger.reserved[number]
            self._reserved.clear()
            self._ledger.changed.notify_all()

    def _tightest_cap(self, prompt: Spend, usd_a_token: float, *, count_reserved: bool) -> tuple[str, int]:
        """Its key under `limits`, and how many output tokens it leaves after this prompt."""
        rooms = {}
        for scope, spent, reserved in (
            ("trial", self._spent, self._reserved),
            ("run", self._ledger.spent, self._ledger.reserved),
        ):
            taken = [spent, prompt, *reserved.values()] if count_reserved else [spent, prompt]
            rooms[f"{scope}_tokens"] = getattr(self._limits, f"{scope}_tokens") - sum(part.tokens for part in taken)
            usd_left = getattr(self._limits, f"{scope}_usd") - sum(part.usd for part in taken)
            if usd_a_token:
                rooms[f"{scope}_usd"] = int(usd_left // usd_a_token)
            elif prompt.usd and usd_left < 0:
                rooms[f"{scope}_usd"] = 0
        return min(rooms.items(), key=lambda room: room[1])

    def _refusal(self, cap: str, model: str, input_tokens: int, output_tokens: int) -> Exception:
        of_run = cap.startswith("run")
        spent = self._ledger.spent if of_run else self._spent
        if not spent.tokens:
            return SetupError(
                f"limits.{cap}={getattr(self._limits, cap):g} is too small for one call to {model}, "
                f"with up to {input_tokens:,} tokens in and {output_tokens:,} out. Raise it."
            )
        if of_run:
            return run_cap_error(cap, self._limits)
        if not self._steps:
            return InfrastructureError(f"Replies that the provider cut short used up limits.{cap}.")
        return TrialLimitReached(cap)
