import pickle
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest
from support.provider import PRICE, RecordingLedger

from runner.config.schema.model import ModelSettings
from runner.errors import InfrastructureError, SetupError
from runner.providers.accounting.ledger import CallEstimate, CallUsage, RunBudgetExhausted, TrialLimitReached
from runner.providers.metering import MeteredClient
from runner.providers.request import ApiRequest
from runner.records import Usage

MODEL = ModelSettings(id="openai/m", price=PRICE)
ESTIMATE = CallEstimate("m", 0, 1000)  # 0.015 USD


def spend(account, estimate=ESTIMATE):
    reservation = account.reserve(estimate)
    return account.settle(reservation, CallUsage(datetime.now(UTC), 1, Usage(output=reservation.output_tokens)))


def test_sixteen_trials_at_once_never_pass_the_runs_cap(provider):
    provider.usage = Usage(input=2000, cache_read=8000, output=1000)
    provider.delay = 0.02
    ledger = RecordingLedger(run_usd=1)
    model = provider.model()
    body = {"model": "scripted", "max_tokens": 1000, "messages": [{"role": "user", "content": "word " * 8000}]}

    def trial(repeat):
        client = MeteredClient(model, ledger.account(model, repeat), ledger.limits)
        with pytest.raises(RunBudgetExhausted):
            [client.send(ApiRequest("chat", "scripted", body)) for _ in range(100)]

    with ThreadPoolExecutor(16) as pool:
        list(pool.map(trial, range(16)))
    assert ledger.usd == pytest.approx(len(provider.served) * 0.0234)
    assert 0.9 < ledger.usd <= 1


@pytest.mark.parametrize("free", ["release", "close"])
def test_a_call_that_only_reservations_block_waits(free):
    ledger = RecordingLedger(run_usd=0.02)
    first = ledger.account(MODEL, 1)
    reservation = first.reserve(ESTIMATE)
    waiting = threading.Thread(target=spend, args=(ledger.account(MODEL, 2),), daemon=True)
    waiting.start()
    waiting.join(0.2)
    assert ledger.calls == []
    if free == "release":
        first.release(reservation)
    else:
        first.close()
    waiting.join(30)
    assert [call.repeat for call in ledger.calls] == [2]


@pytest.mark.parametrize("limit", [{"trial_usd": 0.04}, {"trial_tokens": 2500}, {"steps": 2}])
def test_a_trials_limit_ends_that_trial_alone(limit):
    ledger = RecordingLedger(**limit)
    account = ledger.account(MODEL)
    spend(account)
    spend(account)
    with pytest.raises(TrialLimitReached) as raised:
        spend(account)
    assert [pickle.loads(pickle.dumps(raised.value)).limit] == list(limit)
    assert spend(ledger.account(MODEL, 2)).cost_usd == 0.015


def test_a_reply_is_shortened_to_what_the_cap_leaves():
    reservation = RecordingLedger(trial_usd=0.1).account(MODEL).reserve(CallEstimate("m", 0, 16_000))
    assert reservation.output_tokens == 6666
    assert reservation.shortened_by == "trial_usd"


@pytest.mark.parametrize("cap", ["trial_usd", "run_usd"])
def test_a_cap_too_small_for_one_call_is_a_setup_error(cap):
    with pytest.raises(SetupError, match=f"limits.{cap}=0.01 is too small"):
        spend(RecordingLedger(**{cap: 0.01}).account(MODEL))


def test_an_unpriced_model_is_bounded_by_tokens_and_its_cost_is_unknown():
    account = RecordingLedger(run_tokens=1500).account(ModelSettings(id="ollama/m"))
    assert spend(account).cost_usd is None
    with pytest.raises(RunBudgetExhausted, match="run_tokens"):
        spend(account)


def test_the_runs_cap_holds_across_a_resume():
    earlier = spend(RecordingLedger().account(MODEL))
    with pytest.raises(RunBudgetExhausted):
        spend(RecordingLedger([earlier], run_usd=0.02).account(MODEL, 2))


def test_only_the_earlier_calls_that_an_attempt_reuses_count_against_it():
    earlier = spend(RecordingLedger().account(MODEL))
    assert spend(RecordingLedger([earlier], trial_usd=0.02).account(MODEL))
    account = RecordingLedger([earlier], trial_usd=0.02).account(MODEL)
    account.reuse(earlier.started_at)
    with pytest.raises(TrialLimitReached):
        spend(account)


def test_input_that_a_request_does_not_show_is_reserved_next_time():
    account = RecordingLedger(trial_usd=0.05).account(MODEL)
    account.settle(account.reserve(ESTIMATE), CallUsage(datetime.now(UTC), 1, Usage(input=10_000)))
    with pytest.raises(TrialLimitReached):
        account.reserve(ESTIMATE)


def test_a_closed_account_starts_no_call_but_still_records_one_in_flight():
    ledger = RecordingLedger()
    account = ledger.account(MODEL)
    reservation = account.reserve(ESTIMATE)
    account.close()
    account.settle(reservation, CallUsage(datetime.now(UTC), 1, Usage(output=10)))
    with pytest.raises(InfrastructureError):
        account.reserve(ESTIMATE)
    assert len(ledger.calls) == 1


def test_turns_that_the_provider_holds_are_reserved():
    account = RecordingLedger(trial_usd=0.032).account(MODEL)
    spend(account)
    account.release(account.reserve(ApiRequest("responses", "m", {}).estimate(800)))
    with pytest.raises(TrialLimitReached):
        account.reserve(ApiRequest("responses", "m", {"previous_response_id": "r"}).estimate(800))
