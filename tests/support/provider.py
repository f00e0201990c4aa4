"""A scripted provider on loopback that speaks all four APIs and keeps its own count of tokens."""

import json
import re
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

import pytest
from support.provider_formats import FORMATS, Turn, as_events

from runner.config.schema.limits import Limits
from runner.config.schema.model import ModelSettings, Price, PricingSettings
from runner.providers.accounting.ledger import Ledger
from runner.records import Usage

KEY = "scripted-key-that-stays-on-the-host"
KEY_VARIABLE = "SCRIPTED_KEY"
PRICE = Price(input=3, cache_read=0.3, cache_write=3.75, output=15)
PRICE_WORD = "model.price={input:3,cache_read:0.3,cache_write:3.75,output:15}"
PROVIDERS = {"chat": "openai", "responses": "openai", "messages": "anthropic", "gemini": "gemini"}
APIS = list(PROVIDERS)
ROUTES = {"/v1/chat/completions": "chat", "/v1/responses": "responses", "/v1/messages": "messages"}


class Refusal(NamedTuple):
    status: int
    message: str = "not now"
    headers: dict = {"Retry-After": "0"}


class Provider(ThreadingHTTPServer):
    """`script` maps a request to a Turn. `faults` come first: a Refusal, "stall", "cut", or None for a sound reply."""

    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), ProviderHandler)
        self.script = lambda request: Turn("done")
        self.faults = []
        self.delay = 0.0
        self.usage = None  # unset: it differs from call to call
        self.received = []  # (time, headers, body) of every request
        self.served = []  # bodies of those that were answered
        self.counted = []  # the usage of each of those
        self.before_the_end = lambda: None  # of a stream
        self.lock = threading.Lock()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def say(self, *turns):
        queue = [Turn(turn) if isinstance(turn, str) else turn for turn in turns]
        self.script = lambda request: queue.pop(0) if len(queue) > 1 else queue[0]

    def model(self, api="chat", name="scripted", **settings):
        url = f"http://127.0.0.1:{self.server_port}{'/v1' if PROVIDERS[api] == 'openai' else ''}"
        usual = {"base_url": url, "api_key_env": KEY_VARIABLE, "price": PRICE, "api": api}
        return ModelSettings(id=f"{PROVIDERS[api]}/{name}", **usual | settings)

    def words(self, name="scripted"):
        """The command line that chooses a priced model here."""
        keys = self.model().model_dump(include={"base_url", "api_key_env"})
        return [f"model=openai/{name}", *(f"model.{key}={value}" for key, value in keys.items()), PRICE_WORD]

    def count(self, api, request):
        with self.lock:
            number = len(self.served) + 1
            written = 0 if api == "gemini" else 30 + number
            usual = Usage(
                input=100 + number, cache_read=200 * number, cache_write=written, output=50, reasoning=number % 50
            )
            self.served.append(request)
            self.counted.append(self.usage or usual)
            return number, self.counted[-1]


class ProviderHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(OSError):
            super().handle()

    def do_POST(self):
        server = self.server
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        in_path = re.fullmatch(r"/v1beta/models/(.+):(generateContent|streamGenerateContent\?alt=sse)", self.path)
        api = "gemini" if in_path else ROUTES.get(self.path)
        header = {"messages": "x-api-key", "gemini": "x-goog-api-key"}.get(api, "Authorization")
        with server.lock:
            server.received.append((time.monotonic(), dict(self.headers), request))
            fault = server.faults.pop(0) if server.faults else None
        if not api:
            fault = Refusal(404, "no such path")
        elif self.headers.get(header, "").removeprefix("Bearer ") != KEY:
            fault = Refusal(401, f"wrong key {self.headers[header]}")
        if isinstance(fault, Refusal):
            return self.send(fault.status, json.dumps({"error": {"message": fault.message}}).encode(), fault.headers)
        if fault == "stall":
            self.close_connection = True
            return self.rfile.read(1)  # until the caller hangs up
        time.sleep(server.delay)
        number, usage = server.count(api, request)
        model = in_path[1] if in_path else request["model"]
        whole, events = FORMATS[api](server.script(request), usage, f"{model}-0101", number, request)
        self.close_connection = fault == "cut"
        if request.get("stream") or "alt=sse" in self.path:
            return self.stream(as_events(events), fault == "cut")
        return self.send(200, json.dumps(whole).encode(), cut=fault == "cut")

    def send(self, status, body, headers=None, cut=False):
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body[: len(body) // 2] if cut else body)

    def stream(self, events, cut):
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for event in events[: len(events) // 2] if cut else [*events, b""]:
            if event is events[-1]:
                self.server.before_the_end()
            self.wfile.write(b"%x\r\n%b\r\n" % (len(event), event))

    def log_message(self, *args):
        pass


@pytest.fixture
def provider(monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, KEY)
    server = Provider()
    yield server
    server.shutdown()
    server.server_close()


class MemoryCheckpoint:
    def __init__(self):
        self.entries = []

    def read(self):
        return json.loads(json.dumps(self.entries))

    def append(self, entry):
        self.entries.append(entry)


class RecordingLedger(Ledger):
    """A ledger that keeps the calls that a run would journal."""

    def __init__(self, spent=(), **limits):
        super().__init__(Limits(**limits), spent)
        self.calls = list(spent)
        self.earlier = tuple(spent)

    def account(self, model, repeat=1):
        return super().account(("task", repeat), self.calls.append, model, PricingSettings(), self.earlier)

    @property
    def usd(self):
        return sum(call.cost_usd for call in self.calls)
