"""An agent program's only way out: model calls, on known paths, to the configured models, on its own account."""

import json
import re
import secrets
import socket
import threading
from collections import defaultdict, deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler
from typing import Any, NamedTuple
from urllib.parse import unquote

from runner.errors import InfrastructureError, SetupError
from runner.providers.accounting.ledger import TrialLimitReached
from runner.providers.checkpoint import Checkpoint
from runner.providers.endpoints import PATHS
from runner.providers.failures import RejectedError
from runner.providers.meter import EVENT_STREAM, Meter, Reply, ReplyLostError
from runner.providers.protocols.requests import Request, RequestRefusedError, sealed
from runner.providers.protocols.transcript import Transcript
from runner.records import Step

APIS = {f"/v1{path}": api for api, path in PATHS.items()}
GEMINI_PATH = re.compile(r"/v1(?:beta)?/models/([^:]+):(generateContent|streamGenerateContent)")


class Exchange(NamedTuple):
    asked_at: datetime
    size: int
    error: Exception | None

    def mended_by(self, other: "Exchange") -> bool:
        """A lost reply must be asked for again: a small side call, such as for a title, does not make up for it."""
        least = 0.9 * self.size if isinstance(self.error, ReplyLostError) else 0
        return not other.error and other.asked_at > self.asked_at and other.size >= least


class Gateway:
    """Serves one attempt. `stop` is set when the program must end: at a limit, or at a fault that is not its own."""

    def __init__(self, meter: Meter, checkpoint: Checkpoint) -> None:
        self.meter = meter
        self.token = f"ownbench-{secrets.token_hex(16)}"  # stands in for the key
        self.stop = threading.Event()
        self.transcript = Transcript()
        self.refusals: list[str] = []
        self.stopped_by: str | None = None
        self._checkpoint = checkpoint
        self._fault: Exception | None = None
        self._exchanges: list[Exchange] = []
        self._in_flight = 0
        self._changed = threading.Condition()
        self._noted: defaultdict[str, deque[dict[str, Any]]] = defaultdict(deque)
        for note in checkpoint.read():
            self._noted[note["request"]].append(note)

    def variables(self, port: int) -> dict[str, str]:
        root = f"http://127.0.0.1:{port}"
        return {
            **dict.fromkeys(("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY"), self.token),
            **dict.fromkeys(("OPENAI_BASE_URL", "OPENAI_API_BASE"), f"{root}/v1"),
            **dict.fromkeys(("ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL", "RUNNER_GATEWAY"), root),
        }

    def serve(self, connection: socket.socket) -> None:
        with connection, suppress(OSError):
            Handler(connection, self)

    def over(self) -> bool:
        """The clock waits for calls in flight: only their end tells whether the time was lost to an outage."""
        return self.stop.is_set() or (self.meter.seconds_left() <= 0 and not self._in_flight)

    def finish(self) -> None:
        """Waits for the calls in flight, which are paid for, then raises what must leave the trial unscored."""
        self.stop.set()
        self.meter.hung_up.set()
        with self._changed:
            self._changed.wait_for(lambda: not self._in_flight)
        if self._fault:
            raise self._fault
        for exchange in self._exchanges:
            error = exchange.error
            if error is None or any(map(exchange.mended_by, self._exchanges)):
                continue
            rejected = isinstance(error, RejectedError)
            if not (isinstance(error, RejectedError) and error.overflowed and self.meter.answered):
                kind = SetupError if rejected and not self.meter.answered else InfrastructureError
                raise kind(f"A call to {self.meter.model.id} failed, and the agent gave up: {error}")
            self.stopped_by = self.stopped_by or "context_window"

    def admit(self, target: str, headers: Mapping[str, str], content: bytes) -> Request:
        path, _, query = target.partition("?")
        if self.token not in f"{query} {' '.join(headers.values())}":
            raise RequestRefusedError("Use the key that this sandbox was given.", 401)
        gemini = GEMINI_PATH.fullmatch(unquote(path))
        api = "gemini" if gemini else APIS.get(path)
        if api is None or api not in self.meter.endpoint.apis:
            raise RequestRefusedError(f"{path[:200]} is not served for {self.meter.model.id}.", 404)
        try:
            body = sealed(api, json.loads(content))
        except (ValueError, AttributeError, RecursionError):
            raise RequestRefusedError("The request is not a JSON object.") from None
        name = gemini[1] if gemini else body.get("model")
        if name not in self.meter.model.callable_names:
            raise RequestRefusedError(f"The model {str(name)[:200]} is neither `model` nor in `model.also`.", 403)
        if gemini:
            body.pop("model", None)
            if gemini[2].startswith("stream") and "alt=sse" not in query:
                raise RequestRefusedError("Streams need alt=sse.")
        stream = gemini[2].startswith("stream") if gemini else bool(body.get("stream"))
        return Request(api, str(name), body, stream, headers)

    def call(self, request: Request, forward: Callable[[bytes], None]) -> Reply:
        """Raises RejectedError with what to tell the program."""
        with self._changed:
            if self.stop.is_set():
                raise _rejection(402, "This attempt is over.")
            self._in_flight += 1
            noted = self._noted[request.digest].popleft() if self._noted.get(request.digest) else None
        asked_at = datetime.now(UTC)
        try:
            reply = self._recall(noted, forward) if noted else self._ask(request, forward)
            with self._changed:
                self._exchanges.append(Exchange(asked_at, len(request.encoded), None))
                self.transcript.add(request, reply.step, asked_at)
            return reply
        except (RejectedError, ReplyLostError) as error:
            self._exchanges.append(Exchange(asked_at, len(request.encoded), error))
            raise
        except Exception as error:
            if isinstance(error, TrialLimitReached):
                self.stopped_by = self.stopped_by or error.limit
            else:
                self._fault = self._fault or error
            self.stop.set()
            raise _rejection(402, "This attempt is over.") from None
        finally:
            with self._changed:
                self._in_flight -= 1
                self._changed.notify_all()

    def _ask(self, request: Request, forward: Callable[[bytes], None]) -> Reply:
        reply = self.meter.send(request, forward)
        note = {"body": reply.body.decode(errors="replace"), "streamed": reply.streamed}
        with self._changed:
            self._checkpoint.append({"request": request.digest, "step": reply.step.model_dump(mode="json"), **note})
        return reply

    def _recall(self, note: dict[str, Any], forward: Callable[[bytes], None]) -> Reply:
        """A reply from before a resume, to a request that is the same again."""
        reply = Reply(note["body"].encode(), note["streamed"], Step(**note["step"]), None)
        self.meter.reuse(reply.step)
        if reply.streamed:
            forward(reply.body)
        return reply


def _rejection(status: int, message: str) -> RejectedError:
    """In a shape that the clients of all four APIs read."""
    error = {"type": "invalid_request_error", "message": f"ownbench: {message}"}
    return RejectedError(status, json.dumps({"type": "error", "error": error}))


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def __init__(self, connection: socket.socket, gateway: Gateway) -> None:
        self._gateway, self._streaming = gateway, False
        super().__init__(connection, ("sandbox", 0), None)  # type: ignore[arg-type]

    def do_POST(self) -> None:
        self._streaming = False
        try:
            headers = {name.lower(): value for name, value in self.headers.items()}
            reply = self._gateway.call(self._gateway.admit(self.path, headers, self._content()), self._forward)
        except RequestRefusedError as refusal:
            self._gateway.refusals.append(refusal.message)
            self._fail(_rejection(refusal.status, refusal.message))
        except RejectedError as error:
            self._fail(error)
        except ReplyLostError:
            self.close_connection = True
        else:
            if self._streaming:
                self.wfile.write(b"0\r\n\r\n")
            else:
                self._send(200, reply.body)

    def do_GET(self) -> None:
        self._fail(_rejection(404, "Only model calls are served."))

    def do_HEAD(self) -> None:
        self._send(404, b"")

    def log_message(self, format: str, *args: Any) -> None:
        """Nothing from a sandbox reaches the terminal."""

    def _content(self) -> bytes:
        megabytes = self._gateway.meter.limits.reply_mb
        chunked = self.headers.get("Transfer-Encoding", "").lower() == "chunked"
        content = bytearray()
        while True:
            try:
                size = int(self.rfile.readline(64), 16) if chunked else int(self.headers.get("Content-Length", 0))
            except ValueError:
                raise RequestRefusedError("The request's length is unreadable.") from None
            if not 0 <= size <= megabytes * 2**20 - len(content):
                while size > 0 and (unwanted := self.rfile.read(min(size, 2**16))):
                    size -= len(unwanted)  # a client reads the answer only after it has sent everything
                raise RequestRefusedError(f"The request is larger than limits.reply_mb={megabytes:g}.", 413)
            content += self.rfile.read(size)
            if chunked:
                self.rfile.readline(64)
            if not (chunked and size):
                return bytes(content)

    def _forward(self, lines: bytes) -> None:
        # If the program has stopped listening, the reply is still read to its end, where its usage is.
        with suppress(OSError):
            if not self._streaming:
                self._streaming = True
                self.send_response(200)
                self.send_header("Content-Type", EVENT_STREAM)
                self.send_header("Transfer-Encoding", "chunked")
                self.end_headers()
            self.wfile.write(b"%x\r\n%b\r\n" % (len(lines), lines))

    def _fail(self, error: RejectedError) -> None:
        self.close_connection = True
        if not self._streaming:
            self._send(error.status, error.text.encode())

    def _send(self, status: int, body: bytes) -> None:
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        if self.close_connection:
            self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(body)
