"""One HTTP request to a provider, read within the limits on size and time. Only this code sends the key."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from functools import cache

import httpx2

from runner.config.schema.limits import Limits
from runner.errors import InfrastructureError
from runner.providers.endpoints import Endpoint
from runner.providers.failures import CONTEXT_OVERFLOW, OutageError, RejectedError, error_for_status, excerpt
from runner.providers.replies import ReplyReader
from runner.providers.request import ApiRequest

Forward = Callable[[bytes], None]  # is given a stream's lines as they arrive

EVENT_STREAM = "text/event-stream"
FORWARDED_HEADERS = ("anthropic-version", "anthropic-beta", "openai-beta")
TRIES_TO_CONNECT = 4  # before any reply, when a wrong address is likelier than an outage
TRIES_AFTER_SILENCE = 3  # each is long, and may be billed
SHORTEST_KEY_IN_REPLY = 20  # local servers take placeholders, which are words that a reply may hold
SHORTEST_KEY_IN_ERROR = 5
_pool_lock = threading.Lock()


@cache
def _pool() -> httpx2.Client:
    return httpx2.Client(limits=httpx2.Limits(max_connections=None, max_keepalive_connections=64))


class HttpExchange:
    """One try of a call. Its attributes tell how far it got, even after it has failed."""

    def __init__(self, endpoint: Endpoint, limits: Limits, request: ApiRequest, forward: Forward | None) -> None:
        self.reader = ReplyReader(request.protocol)
        self.status: int | None = None
        self.body = bytearray()
        self.streamed = False
        self.billable = False
        self.answered = False
        self._endpoint = endpoint
        self._key = endpoint.key().encode()
        self._limits = limits
        self._request = request
        self._forward = forward

    def run(self, output_tokens: int, *, reached_before: bool) -> None:
        """Raises OutageError if another try may work."""
        where = self._endpoint.base_url
        stall = min(self._limits.stall_seconds, self._limits.trial_seconds)
        try:
            self._post(output_tokens, httpx2.Timeout(stall, connect=min(stall, 30)))
        except httpx2.ReadTimeout:
            self.billable = True  # the provider has the request, and may well be working on it
            message = f"{where} was silent for {stall:g} s; see limits.stall_seconds"
            raise OutageError(message, most_tries=TRIES_AFTER_SILENCE) from None
        except (httpx2.ConnectError, httpx2.ConnectTimeout) as error:
            most_tries = math.inf if reached_before else TRIES_TO_CONNECT
            raise OutageError(f"Cannot reach {where}: {error}", most_tries=most_tries) from None
        except httpx2.HTTPError as error:
            said = self._error_text(str(error).encode())
            raise OutageError(f"The connection to {where} broke: {excerpt(said)}") from None
        self._require_whole_reply()
        self.answered = True

    def _post(self, output_tokens: int, timeout: httpx2.Timeout) -> None:
        request, endpoint = self._request, self._endpoint
        url = endpoint.url(request.api, request.model, request.stream)
        headers = {"content-type": "application/json", **request.protocol.headers, **endpoint.credentials(request.api)}
        headers |= {name: request.headers[name] for name in FORWARDED_HEADERS if name in request.headers}
        with _pool_lock:
            pool = _pool()
        content = request.limited_to(output_tokens)
        with pool.stream("POST", url, content=content, headers=headers, timeout=timeout) as response:
            self.status = response.status_code
            chunks = self._within_limits(response.iter_bytes())
            if self.status != 200:
                text = self._error_text(b"".join(chunks))
                raise error_for_status(endpoint, request.model, self.status, response.headers, text)
            self.billable = True
            self.streamed = EVENT_STREAM in response.headers.get("content-type", "")
            if self.streamed:
                for chunk in chunks:
                    self._pass_on(self.reader.read_stream(chunk))
                self._pass_on(self.reader.end_stream())
            else:
                self.body += self._without_key(b"".join(chunks), SHORTEST_KEY_IN_REPLY)
                self.reader.read_whole(bytes(self.body))

    def _within_limits(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        seconds = max(self._limits.trial_seconds, self._limits.stall_seconds)
        deadline = time.monotonic() + seconds
        size = 0
        for chunk in chunks:
            size += len(chunk)
            if size > self._limits.reply_mb * 2**20:
                raise InfrastructureError(f"A reply is larger than limits.reply_mb={self._limits.reply_mb:g}.")
            if time.monotonic() > deadline:
                raise InfrastructureError(f"{self._endpoint.base_url} was still sending one reply after {seconds:g} s.")
            yield chunk

    def _pass_on(self, lines: bytes) -> None:
        lines = self._without_key(lines, SHORTEST_KEY_IN_REPLY)
        self.body += lines
        if self._forward and lines:
            self._forward(lines)

    def _require_whole_reply(self) -> None:
        reader = self.reader
        if reader.finished and not reader.error:
            return
        cut_stream = self.streamed and not reader.error
        self.billable = cut_stream or bool(reader.raw_usage or reader.text)
        if CONTEXT_OVERFLOW.search(reader.error):
            raise RejectedError(400, reader.error)
        said = "the stream ended early" if cut_stream else reader.error or self.body[:500].decode("latin-1")
        raise OutageError(f"{self._endpoint.base_url} gave no whole reply: {excerpt(said)}")

    def _error_text(self, data: bytes) -> str:
        return self._without_key(data, SHORTEST_KEY_IN_ERROR).decode(errors="replace")

    def _without_key(self, data: bytes, shortest_key: int) -> bytes:
        return data.replace(self._key, b"[key]") if len(self._key) >= shortest_key else data
