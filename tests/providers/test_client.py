import logging
import socket
import time
from email.utils import formatdate

import pytest
from support.provider import APIS, KEY, KEY_VARIABLE, RecordingLedger, Refusal

from runner.errors import InfrastructureError, SetupError
from runner.providers import metering
from runner.providers.accounting.ledger import RunBudgetExhausted
from runner.providers.client import complete
from runner.providers.endpoints import endpoint_of
from runner.providers.failures import error_for_status
from runner.records import Usage
from runner.redaction import redact


def ask(model, ledger):
    return complete(model, ledger.account(model), ledger.limits, "Be brief.", "Say something.")


@pytest.fixture
def no_waiting(monkeypatch):
    monkeypatch.setattr(metering, "LONGEST_BACKOFF", 0)


@pytest.mark.parametrize("api", APIS)
def test_a_call_is_counted_as_the_provider_counts_it(provider, api):
    provider.say("héllo")
    ledger = RecordingLedger()
    assert ask(provider.model(api), ledger) == "héllo"
    (call,) = ledger.calls
    (usage,) = provider.counted
    assert call.usage == usage
    assert call.served_model == "scripted-0101"
    assert not call.estimated
    assert call.cost_usd == pytest.approx(
        (usage.input * 3 + usage.cache_read * 0.3 + usage.cache_write * 3.75 + usage.output * 15) / 1e6
    )
    assert "Be brief." in str(provider.served[0])
    assert "16000" in str(provider.served[0])


def test_parameters_reach_the_provider(provider):
    ask(provider.model(parameters={"temperature": 0.25, "extra_body": {"top_k": 7}}), RecordingLedger())
    assert provider.served[0]["temperature"] == 0.25
    assert provider.served[0]["top_k"] == 7


def test_calls_and_retries_are_logged_without_the_key(provider, caplog):
    caplog.set_level(logging.DEBUG, "runner")
    provider.faults = [Refusal(503, f"down, {KEY}")]
    ledger = RecordingLedger()
    ask(provider.model(), ledger)
    refused, retry, answered = caplog.records
    assert "status 503" in refused.message
    assert retry.levelname == "WARNING"
    assert "Try 1" in retry.message
    assert "openai/scripted: status 200" in answered.message
    assert "output=50" in answered.message
    assert f"${ledger.usd:.6f}" in answered.message
    assert KEY not in caplog.text
    assert KEY not in redact(KEY)


def test_a_rate_limit_is_waited_out_for_as_long_as_asked(provider):
    provider.faults = [Refusal(429, headers={"Retry-After": "0.3"}), Refusal(529), Refusal(503)]
    ledger = RecordingLedger()
    assert ask(provider.model(), ledger) == "done"
    assert provider.received[1][0] - provider.received[0][0] >= 0.3
    assert len(ledger.calls) == 1


@pytest.mark.parametrize(
    ("headers", "body", "seconds"),
    [({"retry-after-ms": "1500"}, "", 1.5), ({}, '{"retryDelay": "7s"}', 7), ({"retry-after": "soon"}, "", None)],
)
def test_other_ways_of_asking_for_a_wait(provider, headers, body, seconds):
    assert error_for_status(endpoint_of(provider.model()), "m", 429, headers, body).retry_after == seconds


def test_a_wait_given_as_a_date(provider):
    headers = {"retry-after": formatdate(time.time() + 100, usegmt=True)}
    assert 60 < error_for_status(endpoint_of(provider.model()), "m", 429, headers, "").retry_after <= 100


@pytest.mark.parametrize("faults", [[Refusal(500)] * 3, [Refusal(429, headers={"Retry-After": "86400"})]])
def test_a_lasting_outage_is_not_the_models_failure(provider, faults):
    provider.faults = list(faults)
    ledger = RecordingLedger()
    with pytest.raises(InfrastructureError, match=f"tried {len(faults)} times"):
        ask(provider.model(retries=2), ledger)
    assert ledger.calls == []
    assert ledger.reserved == {}


def test_an_address_where_nothing_listens_is_given_up_early(provider, no_waiting):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(InfrastructureError, match=r"Cannot reach .*tried 4 times"):
            ask(provider.model(base_url=f"http://127.0.0.1:{unused.getsockname()[1]}/v1"), RecordingLedger())


@pytest.mark.parametrize("fault", ["stall", "cut"])
def test_a_lost_reply_is_asked_for_again_and_its_cost_is_estimated(provider, fault, no_waiting):
    provider.faults = [fault]
    ledger = RecordingLedger(stall_seconds=1)
    assert ask(provider.model(), ledger) == "done"
    assert [call.estimated for call in ledger.calls] == [True, False]
    assert ledger.calls[0].cost_usd > 0


def test_a_page_in_place_of_a_reply_is_an_outage(provider, no_waiting):
    provider.faults = [Refusal(200, "upstream is down")]
    ledger = RecordingLedger()
    assert ask(provider.model(), ledger) == "done"
    assert len(ledger.calls) == 1


def test_an_oversized_reply_is_refused(provider):
    provider.say("x" * 200_000)
    with pytest.raises(InfrastructureError, match=r"limits\.reply_mb"):
        ask(provider.model(), RecordingLedger(reply_mb=0.1))
    assert len(provider.received) == 1


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (Refusal(401, f"bad key {KEY}"), KEY_VARIABLE),
        (Refusal(403, f"{KEY} may not"), KEY_VARIABLE),
        (Refusal(400, "API_KEY_INVALID"), KEY_VARIABLE),
        (Refusal(404, "no such model"), "does not serve scripted"),
        (Refusal(429, "insufficient_quota"), "no credit"),
        (Refusal(400, "prompt is too long"), "harness.context_tokens"),
        (Refusal(400, f"\x1b[2Junknown parameter, {KEY}"), "unknown parameter"),
        (Refusal(307, headers={"Location": "/elsewhere"}), "model.base_url"),
    ],
)
def test_what_no_retry_mends_is_a_setup_error_without_the_key(provider, fault, cause):
    provider.faults = [fault]
    with pytest.raises(SetupError, match=cause) as raised:
        ask(provider.model(), RecordingLedger())
    assert KEY not in str(raised.value)
    assert str(raised.value).isprintable()
    assert len(provider.received) == 1


def test_a_reply_that_the_runs_cap_cut_short_is_paid_for_and_not_scored(provider):
    provider.usage = Usage(input=10, output=3000)
    ledger = RecordingLedger(run_tokens=3600 + 1000)
    ask(provider.model(), ledger)
    granted = provider.served[0]["max_tokens"]
    assert 3000 < granted < 3600
    provider.usage = Usage(input=10, output=granted)
    ledger = RecordingLedger(run_tokens=3600 + 1000)
    with pytest.raises(RunBudgetExhausted):
        ask(provider.model(), ledger)
    assert len(ledger.calls) == 1


def test_a_prompt_that_ollama_silently_shortened_is_a_setup_error(provider):
    provider.usage = Usage(input=4096, output=10)
    ledger = RecordingLedger()
    model = provider.model().model_copy(update={"id": "ollama/qwen3-coder"})
    assert complete(model, ledger.account(model), ledger.limits, "", "word " * 3000) == "done"
    with pytest.raises(SetupError, match="OLLAMA_CONTEXT_LENGTH"):
        complete(model, ledger.account(model), ledger.limits, "", "word " * 30_000)
