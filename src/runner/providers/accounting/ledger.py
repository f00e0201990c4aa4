"""One ledger for a whole sweep. Each call's worst case is reserved first, so the caps hold under concurrency."""

import itertools
import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from runner.config.schema.limits import Limits
from runner.config.schema.model import ModelSettings, PricingSettings
from runner.errors import InfrastructureError, SetupError
from runner.providers.accounting.prices import PriceList, Terms
from runner.records import Call, TrialKey, Usage

SHORTEST_REPLY = 2048  # near a cap, replies are shortened to fit, but not below this many tokens


class TrialLimitReached(Exception):  # noqa: N818
    """The attempt is over, and what it left is graded."""

    @property
    def limit(self) -> str:
        return str(self.args[0])


class RunBudgetExhausted(InfrastructureError):  # noqa: N818
    """The run's cap cut the trial off, so it is unscored."""


class Order(NamedTuple):
    """The most that a call will use."""

    model: str
    input_tokens: int
    output_tokens: int
    terms: Terms = Terms()
    continues: bool = False  # the provider holds the earlier turns, and bills them again


class Grant(NamedTuple):
    number: int
    output_tokens: int
    shortened_by: str | None  # the cap that left room for fewer output tokens than were ordered


class Receipt(NamedTuple):
    """What a call used."""

    started_at: datetime
    seconds: float
    usage: Usage
    raw_usage: dict[str, Any] = {}
    served_model: str | None = None
    terms: Terms = Terms()
    estimated: bool = False
    answered: bool = True  # a cut reply is paid for, but is not one of the model's steps


@dataclass
class Spend:
    usd: float = 0
    tokens: int = 0

    def add(self, call: Call) -> None:
        self.usd += call.cost_usd or 0
        self.tokens += call.usage.total


class Hold(NamedTuple):
    account: "Account"
    amount: Spend


def exhausted(limit: str, limits: Limits) -> RunBudgetExhausted:
    return RunBudgetExhausted(
        f"limits.{limit}={getattr(limits, limit):g} is used up. Raise it and run again with the same out to finish."
    )


def too_small(limit: str, limits: Limits, order: Order) -> SetupError:
    return SetupError(
        f"limits.{limit}={getattr(limits, limit):g} is too small for one call to {order.model}, "
        f"with up to {order.input_tokens:,} tokens in and {min(order.output_tokens, SHORTEST_REPLY):,} out. Raise it."
    )


class Ledger:
    def __init__(self, limits: Limits, spent: Iterable[Call] = ()) -> None:
        self.limits = limits
        self.spent = Spend()
        self.holds: dict[int, Hold] = {}
        self.numbers = itertools.count()
        self.changed = threading.Condition()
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
        own = limits.model_copy(update=run_caps) if limits else self.limits
        return Account(self, key, record, PriceList(model, pricing), earlier, own)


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
        self._limits = limits
        self._ledger, self._key, self._record, self._prices = ledger, key, record, prices
        self._earlier = {call.started_at: call for call in earlier}
        self._spent = Spend()
        self._steps = 0
        self._orders: dict[int, Order] = {}
        self._unseen_input = 0  # the most that a provider has counted beyond what was ordered
        self._longest_call = 0
        self._closed = False

    def reserve(self, order: Order) -> Grant:
        """Waits while only calls in flight stand in the way."""
        ledger = self._ledger
        unseen = max(self._unseen_input, self._longest_call if order.continues else 0)
        padded = order._replace(input_tokens=order.input_tokens + unseen)
        prompt_usd, token_usd = self._prices.ceiling(order.model, padded.input_tokens, order.terms)
        prompt = Spend(prompt_usd, padded.input_tokens)
        with ledger.changed:
            while True:
                if self._closed:
                    raise InfrastructureError("The trial ended before its call could start.")
                if self._steps + sum(hold.account is self for hold in ledger.holds.values()) >= self._limits.steps:
                    raise TrialLimitReached("steps")
                limit, room = self._room(prompt, token_usd, [])
                if room < min(order.output_tokens, SHORTEST_REPLY):
                    raise self._refusal(limit, padded)
                output = min(order.output_tokens, room)
                if self._room(prompt, token_usd, list(ledger.holds.values()))[1] >= output:
                    break
                ledger.changed.wait()
            number = next(ledger.numbers)
            self._orders[number] = order
            ledger.holds[number] = Hold(self, Spend(prompt.usd + output * token_usd, prompt.tokens + output))
        return Grant(number, output, limit if output < order.output_tokens else None)

    def settle(self, grant: Grant, receipt: Receipt) -> Call:
        order = self._orders.pop(grant.number)
        usd, prices = self._prices.cost(
            order.model, receipt.usage, receipt.terms, receipt.started_at, receipt.served_model
        )
        call = Call(
            task=self._key[0],
            repeat=self._key[1],
            model=f"{self._prices.model.provider}/{order.model}",
            served_model=receipt.served_model,
            started_at=receipt.started_at,
            seconds=receipt.seconds,
            usage=receipt.usage,
            raw_usage=receipt.raw_usage,
            estimated=receipt.estimated,
            prices=prices,
            cost_usd=usd,
        )
        with self._ledger.changed:
            self._ledger.spent.add(call)
            self._spent.add(call)
            self._steps += receipt.answered
            self._unseen_input = max(self._unseen_input, call.usage.total - call.usage.output - order.input_tokens)
            self._longest_call = max(self._longest_call, call.usage.total)
            self.release(grant)
        self._record(call)
        return call

    def release(self, grant: Grant) -> None:
        with self._ledger.changed:
            self._ledger.holds.pop(grant.number, None)
            self._ledger.changed.notify_all()

    def reuse(self, started_at: datetime) -> None:
        """Count a reply from before a resume against this attempt. Replies that were lost cost only the run."""
        with self._ledger.changed:
            self._steps += 1
            if call := self._earlier.pop(started_at, None):
                self._spent.add(call)

    def close(self) -> None:
        ledger = self._ledger
        with ledger.changed:
            self._closed = True
            ledger.holds = {number: hold for number, hold in ledger.holds.items() if hold.account is not self}
            ledger.changed.notify_all()

    def _room(self, prompt: Spend, token_usd: float, holds: Sequence[Hold]) -> tuple[str, int]:
        """The tightest cap, and how many output tokens it leaves after this prompt."""
        rooms = {}
        for scope, spent, held in (
            ("trial", self._spent, [hold.amount for hold in holds if hold.account is self]),
            ("run", self._ledger.spent, [hold.amount for hold in holds]),
        ):
            taken = [spent, prompt, *held]
            tokens = getattr(self._limits, f"{scope}_tokens") - sum(part.tokens for part in taken)
            usd = getattr(self._limits, f"{scope}_usd") - sum(part.usd for part in taken)
            rooms[f"{scope}_tokens"] = tokens
            if token_usd or (prompt.usd and usd < 0):
                rooms[f"{scope}_usd"] = int(usd // token_usd) if token_usd else 0
        return min(rooms.items(), key=lambda room: room[1])

    def _refusal(self, limit: str, order: Order) -> Exception:
        of_trial = limit.startswith("trial")
        if not (self._spent if of_trial else self._ledger.spent).tokens:
            return too_small(limit, self._limits, order)
        if not of_trial:
            return exhausted(limit, self._limits)
        if not self._steps:
            return InfrastructureError(f"Replies that the provider cut short used up limits.{limit}.")
        return TrialLimitReached(limit)
