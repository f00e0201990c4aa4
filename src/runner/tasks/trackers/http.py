"""Requests to one tracker, with paging, retries and waits for rate limits. Nothing goes to any other host."""

import logging
import time
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any

from runner.errors import InfrastructureError, SetupError

if TYPE_CHECKING:
    import httpx2

logger = logging.getLogger(__name__)

TRIES = 5
MOST_PAGES = 20
MOST_REDIRECTS = 5
KEPT = "What was read so far is kept."


class _RetryError(Exception):
    def __init__(self, cause: str, seconds: float | None = None) -> None:
        super().__init__(cause)
        self.seconds = seconds


class TrackerApi:
    """The HTTP API of one tracker."""

    def __init__(
        self, url: str, authorization: str, token_env: str, wait_seconds: float, notice: Callable[[str], None]
    ) -> None:
        self.url = url.rstrip("/")
        self.authorization = authorization
        self._token_env = token_env
        self._wait_seconds = wait_seconds
        self._notice = notice

    def get(self, path: str, **query: str | int) -> Any:
        """The reply's JSON, or None for what is missing or private."""
        reply = self._send("GET", f"{self.url}/{path}", params=query)
        return self._json(reply) if reply else None

    def post(self, url: str, body: object) -> Any:
        reply = self._send("POST", url, json=body)
        return self._json(reply) if reply else None

    def pages(self, path: str, **query: str | int) -> Iterator[Any]:
        """The items of a list. Pages are asked for by number: behind a proxy, `Link` may name a host of its own."""
        for page in range(1, MOST_PAGES + 1):
            reply = self._send("GET", f"{self.url}/{path}", params=query | {"per_page": 100, "page": page})
            if not reply:
                return
            yield from self._json(reply)
            if "next" not in reply.links and not reply.headers.get("x-next-page"):
                return

    def require(self, path: str, what: str) -> None:
        """Trackers hide a private project as missing; unnoticed, that would look like a team without issues."""
        if self.get(path) is None:
            access = "that the token in {} may read it" if self.authorization else "if it is private, put a token in {}"
            advice = f"Check tasks.tracker.url and tasks.tracker.project, and {access.format(self._token_env)}."
            raise SetupError(f"{self.url} does not show {what}. {advice}")

    def close(self) -> None:
        if "_client" in vars(self):
            self._client.close()

    @cached_property
    def _client(self) -> "httpx2.Client":
        import httpx2

        self._notice(f"Reading issues from {self.url}; replies are kept for later runs.")
        headers = {"Accept": "application/json", "User-Agent": "ownbench"}
        if self.authorization:
            headers["Authorization"] = self.authorization
        return httpx2.Client(headers=headers)

    def _send(self, method: str, url: str, **options: Any) -> "httpx2.Response | None":
        for tries in range(1, TRIES + 1):
            try:
                return self._check(self._request(method, url, options))
            except _RetryError as error:
                logger.warning("Try %d of %s %s failed: %s", tries, method, url, error)
                failure = error
            if tries < TRIES:
                self._pause(failure, tries)
        # Falling back to commit messages would quietly turn these tasks into different ones.
        raise InfrastructureError(f"The tracker at {self.url} failed: {failure}. Run again later. {KEPT}")

    def _pause(self, failure: _RetryError, tries: int) -> None:
        if failure.seconds is None:
            time.sleep(min(0.25 * 2**tries, self._wait_seconds))
        else:
            self._notice(f"{self.url} asks for a pause of {failure.seconds:.0f} s (rate limit).")
            time.sleep(failure.seconds)

    def _request(self, method: str, url: str, options: dict[str, Any]) -> "httpx2.Response":
        import httpx2

        try:
            request = self._client.build_request(method, url, timeout=30, **options)
            reply = self._client.send(request)
            for _ in range(MOST_REDIRECTS):  # a renamed project or a moved issue
                moved = reply.next_request
                if not moved or (moved.url.scheme, moved.url.netloc) != (request.url.scheme, request.url.netloc):
                    break
                reply = self._client.send(moved)
        except httpx2.InvalidURL as error:
            raise SetupError(f"tasks.tracker.url is not an address: {error}") from None
        except httpx2.RequestError as error:
            raise _RetryError(str(error) or type(error).__name__) from None
        return reply

    def _check(self, reply: "httpx2.Response") -> "httpx2.Response | None":
        status = reply.status_code
        seconds = _rate_limit_wait(reply)
        if seconds is not None:
            if seconds > self._wait_seconds:
                more = "" if self.authorization else f" A token in {self._token_env} raises the limit."
                raise InfrastructureError(
                    f"The rate limit of {self.url} lifts in {seconds:.0f} s. Run again then, "
                    f"or raise tasks.tracker.wait_seconds.{more} {KEPT}"
                )
            raise _RetryError("its rate limit did not lift", seconds)
        if status >= 500:
            raise _RetryError(f"HTTP {status}")
        if status == 401:
            fix = "refused the token in" if self.authorization else "needs a token. Put one in"
            raise SetupError(f"{self.url} {fix} {self._token_env}.")
        if status in (403, 404, 410, 422, 451):  # 422 is GitHub's answer for a commit that was never pushed
            return None
        if not reply.is_success:
            target = f", pointing to {reply.next_request.url.host}" if reply.next_request else ""
            raise SetupError(f"{self.url} answered HTTP {status}{target}. Check tasks.tracker.url.")
        return reply

    def _json(self, reply: "httpx2.Response") -> Any:
        try:
            return reply.json()
        except ValueError:
            raise SetupError(
                f"{self.url} did not answer in JSON; is it a sign-in page? Check tasks.tracker.url."
            ) from None


def _rate_limit_wait(reply: "httpx2.Response") -> float | None:
    """Seconds to wait, if the reply is a refusal for asking too often."""
    headers = reply.headers
    spent = "0" in (headers.get("x-ratelimit-remaining"), headers.get("ratelimit-remaining"))
    refused = reply.status_code == 403 and (spent or "retry-after" in headers or "rate limit" in reply.text.lower())
    in_graphql = reply.request.method == "POST" and '"RATE_LIMIT' in reply.text  # which answers 200
    if not (reply.status_code == 429 or refused or in_graphql):
        return None
    if headers.get("retry-after", "").isdecimal():
        return float(headers["retry-after"])
    reset = headers.get("x-ratelimit-reset") or headers.get("ratelimit-reset") or ""
    return max(1.0, int(reset) - time.time()) if spent and reset.isdecimal() else 60.0
