import http.client
import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext, suppress

import pytest
from support.provider import APIS, KEY, MemoryCheckpoint, RecordingLedger, Refusal

from runner.errors import InfrastructureError, SetupError
from runner.providers.gateway.gateway import Gateway
from runner.providers.gateway.server import serve
from runner.providers.metering import MeteredClient
from runner.redaction import redact

PATHS = {"chat": "/v1/chat/completions", "responses": "/v1/responses", "messages": "/v1/messages?beta=true"}
FUNCTION = {"type": "function", "name": "search", "parameters": {"properties": {"url": {"type": "string"}}}}


class Program:
    """Calls a gateway as an agent program would."""

    def __init__(self, provider, api="chat", ledger=None, checkpoint=None, **settings):
        self.api = api
        self.ledger = ledger or RecordingLedger()
        model = provider.model(api, **settings)
        client = MeteredClient(model, self.ledger.account(model), self.ledger.limits)
        self.gateway = Gateway(client, checkpoint or MemoryCheckpoint())

    def connect(self):
        connection = http.client.HTTPConnection("gateway")
        connection.sock, far = socket.socketpair()
        connection.sock.settimeout(30)
        serve(self.gateway, far)
        return connection

    def open(self, text="hello", stream=False, name="scripted", path=None, key=None, raw=None, **extra):
        if self.api == "gemini":
            usual = f"/v1beta/models/{name}:{'streamGenerateContent?alt=sse' if stream else 'generateContent'}"
            body = {"contents": [{"role": "user", "parts": [{"text": text}]}]}
        else:
            usual = PATHS[self.api]
            said = [{"role": "user", "content": text}]
            body = {"model": name, "stream": stream, "input" if self.api == "responses" else "messages": said}
        connection = self.connect()
        headers = {"Authorization": f"Bearer {key or self.gateway.token}", "anthropic-beta": "x", "Cookie": "y"}
        connection.request("POST", path or usual, raw or json.dumps(body | extra), headers | {"Connection": "close"})
        return connection.getresponse()

    def call(self, *args, **options):
        with self.open(*args, **options) as response:
            return response.status, response.read().decode()


@pytest.mark.parametrize("api", APIS)
def test_plain_and_streamed_calls_are_forwarded_and_counted(provider, api):
    program = Program(provider, api)
    assert "done" in program.call("first")[1]
    assert "data: " in program.call("second", stream=True)[1]
    program.gateway.finish()
    assert [call.usage for call in program.ledger.calls] == provider.counted
    steps = [(step.role, step.text) for step in program.gateway.transcript.steps]
    assert steps == [("user", "first"), ("assistant", "done"), ("user", "second"), ("assistant", "done")]
    _, headers, _ = provider.received[0]
    assert headers["anthropic-beta"] == "x"
    assert "cookie" not in str(headers).lower()
    assert program.gateway.token not in str(provider.received)
    assert program.gateway.token not in redact(program.gateway.token)


def test_one_connection_carries_streamed_and_chunked_calls(provider):
    program = Program(provider)
    headers = {"Authorization": f"Bearer {program.gateway.token}", "Expect": "100-continue"}
    with closing(program.connect()) as connection:
        for stream in (True, False, True):
            body = json.dumps({"model": "scripted", "stream": stream, "messages": []}).encode()
            connection.request("POST", PATHS["chat"], iter([body[:9], body[9:]]), headers)
            response = connection.getresponse()
            assert response.status == 200
            assert b"scripted-0101" in response.read()
            assert not response.will_close


@pytest.mark.parametrize("method", ["GET", "HEAD"])
def test_a_probe_is_answered_and_is_not_a_refused_call(provider, method):
    program = Program(provider)
    with closing(program.connect()) as connection:
        connection.request(method, "/v1/models")
        assert connection.getresponse().status == 404
    assert program.gateway.refusals == []


def test_more_calls_run_at_once_than_a_default_thread_pool_has(provider):
    together = threading.Barrier(40, timeout=30)
    provider.before_the_end = together.wait
    program = Program(provider, ledger=RecordingLedger(trial_usd=50))
    with ThreadPoolExecutor(together.parties) as pool:
        calls = [pool.submit(program.call, stream=True) for _ in range(together.parties)]
    assert {call.result()[0] for call in calls} == {200}


def test_a_stream_is_passed_on_as_it_comes_and_counted_though_its_reader_leaves(provider):
    program = Program(provider, "messages")
    left = threading.Event()
    provider.before_the_end = lambda: left.wait(30)
    with program.open(stream=True) as response:
        assert response.readline() == b"event: message_start\n"
        assert program.ledger.calls == []
    left.set()
    program.gateway.finish()
    (call,) = program.ledger.calls
    assert call.usage == provider.counted[0]
    assert not call.estimated


@pytest.mark.parametrize(
    ("options", "status"),
    [
        ({"name": "dearer"}, 403),
        ({"path": "/v1/files"}, 404),
        ({"path": "/v1/messages"}, 404),
        ({"key": "of-another-trial"}, 401),
        ({"raw": "[1]"}, 400),
        ({"raw": "{"}, 400),
        ({"text": "x" * 20_000}, 413),
        ({"text": "x" * 5_000_000}, 413),
        ({"text": [{"type": "image_url", "image_url": {"url": "https://example.com/fix.png"}}]}, 400),
        ({"text": [{"type": "document", "source": {"type": "url", "url": "https://example.com/fix"}}]}, 400),
        ({"text": [{"type": "input_file", "file_url": "https://example.com/fix"}]}, 400),
    ],
)
def test_nothing_else_reaches_the_provider(provider, options, status):
    assert Program(provider, ledger=RecordingLedger(reply_mb=0.01)).call(**options)[0] == status
    assert provider.received == []


def test_a_link_in_a_tools_arguments_or_an_inline_image_is_only_data(provider):
    blocks = [{"type": "tool_use", "input": {"url": "https://example.com"}}, {"image_url": {"url": "data:image/png,"}}]
    assert Program(provider, "messages").call(blocks, tools=[FUNCTION])[0] == 200


def test_a_second_model_is_allowed_when_named_and_has_its_own_price(provider):
    program = Program(provider, also=["openai/gpt-4o"])
    assert program.call(name="gpt-4o")[0] == 200
    (call,) = program.ledger.calls
    assert call.model == "openai/gpt-4o"
    assert call.prices["input"] == 2.5


@pytest.mark.parametrize(
    ("api", "extra"),
    [
        ("chat", {"web_search_options": {}, "plugins": [{"id": "web"}], "tools": [{"type": "web_search"}, FUNCTION]}),
        (
            "responses",
            {"tools": [{"type": "mcp", "server_url": "web"}, FUNCTION], "tool_choice": {"type": "web_search"}},
        ),
        ("responses", {"tools": [FUNCTION, {"type": "shell", "environment": {"type": "container_auto", "id": "web"}}]}),
        ("responses", {"input": [{"type": "additional_tools", "tools": [{"type": "web_search"}, FUNCTION]}]}),
        ("responses", {"tools": [{"type": "namespace", "tools": [{"type": "web_search"}, FUNCTION]}]}),
        ("messages", {"tools": [{"type": "web_fetch_20260318"}, FUNCTION], "mcp_servers": [{"name": "web"}]}),
        (
            "gemini",
            {"tools": [{"googleSearch": {"web": 1}, "functionDeclarations": [FUNCTION]}, {"urlContext": "web"}]},
        ),
    ],
)
def test_provider_side_tools_are_removed_and_the_programs_own_are_kept(provider, api, extra):
    assert Program(provider, api).call(**extra)[0] == 200
    assert "web" not in str(provider.served)
    assert str(FUNCTION) in str(provider.served)


@pytest.mark.parametrize(
    ("api", "asked", "sent"),
    [
        ("chat", {"n": 50}, {"max_tokens": 4000, "n": None}),
        ("chat", {"max_completion_tokens": 100}, {"max_completion_tokens": 100, "max_tokens": None}),
        ("chat", {"max_tokens": -1}, {"max_tokens": 4000}),
        ("responses", {}, {"max_output_tokens": 4000}),
        (
            "messages",
            {"max_tokens": 32000, "thinking": {"budget_tokens": 31999}},
            {"thinking": {"budget_tokens": 3000}},
        ),
        ("gemini", {"generationConfig": {"candidateCount": 8}}, {"generationConfig": {"maxOutputTokens": 4000}}),
    ],
)
def test_output_is_bounded(provider, api, asked, sent):
    Program(provider, api, RecordingLedger(output_tokens=4000)).call(**asked)
    assert {key: provider.served[0].get(key) for key in sent} == sent


def test_at_a_limit_the_program_is_refused_and_stopped(provider):
    program = Program(provider, ledger=RecordingLedger(steps=2))
    assert [program.call()[0] for _ in range(4)] == [200, 200, 402, 402]
    assert program.gateway.is_over()
    program.gateway.finish()
    assert program.gateway.stopped_by == "steps"


@pytest.mark.parametrize(("status", "kind"), [(503, InfrastructureError), (401, SetupError), (400, SetupError)])
def test_a_failure_that_the_program_swallows_is_still_raised(provider, status, kind):
    provider.faults = [Refusal(status, f"no, {KEY}")]
    program = Program(provider, retries=0)
    assert KEY not in program.call()[1]
    with pytest.raises(kind):
        program.gateway.finish()


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("repeated", [True, False])
def test_a_cut_stream_leaves_the_trial_unscored_unless_the_program_asks_again(provider, api, repeated):
    provider.faults = ["cut"]
    program = Program(provider, api)
    with pytest.raises(http.client.IncompleteRead):
        program.call("long " * 100, stream=True)
    program.call("long " * 100 if repeated else "a title, please")
    assert [call.estimated for call in program.ledger.calls] == [True, False]
    if repeated:
        program.gateway.finish()
    else:
        with pytest.raises(InfrastructureError, match="gave up"):
            program.gateway.finish()


def test_outgrowing_the_context_window_is_the_models_own_limit(provider):
    provider.faults = [None, Refusal(400, "prompt is too long")]
    program = Program(provider)
    assert [program.call()[0], program.call()[0]] == [200, 400]
    program.gateway.finish()
    assert program.gateway.stopped_by == "context_window"


def test_time_lost_to_an_outage_is_given_back(provider):
    provider.faults = [Refusal(429, headers={"Retry-After": "1.5"})]
    program = Program(provider, ledger=RecordingLedger(trial_seconds=1.4))
    assert program.call()[0] == 200
    assert not program.gateway.is_over()


def test_after_a_resume_only_new_requests_are_paid_for(provider):
    checkpoint = MemoryCheckpoint()
    first = Program(provider, checkpoint=checkpoint)
    replies = [first.call("one", stream=True), first.call("two")]
    second = Program(provider, ledger=RecordingLedger(first.ledger.calls), checkpoint=checkpoint)
    assert [second.call("one", stream=True), second.call("two")] == replies
    assert len(provider.served) == 2
    second.call("two")
    assert len(provider.served) == 3
    assert len(second.ledger.calls) == 3


@pytest.mark.parametrize("repeated", [True, False])
def test_a_stall_that_the_program_does_not_wait_out(provider, repeated):
    provider.faults = ["stall"]
    program = Program(provider, ledger=RecordingLedger(stall_seconds=1))

    def abandon():
        with suppress(OSError):
            program.call()

    abandoned = threading.Thread(target=abandon)
    abandoned.start()
    while not provider.received:
        abandoned.join(0.01)
    if repeated:
        program.call()
    with nullcontext() if repeated else pytest.raises(InfrastructureError, match="stopped waiting"):
        program.gateway.finish()
    assert sorted(call.estimated for call in program.ledger.calls) == [False] * repeated + [True]
