"""Tells whose fault a failed call is, and how long to wait before trying again."""

import math
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime

from runner.errors import InfrastructureError, SetupError
from runner.providers.endpoints import Endpoint

CONTEXT_OVERFLOW = re.compile(
    r"context[ _](length|window|size|limit)|prompt is too long|input is too long|request_too_large"
    r"|input token count.* exceeds|maximum prompt length",
    re.IGNORECASE,
)
NO_CREDIT = re.compile(r"insufficient_quota|credit balance is too low|billing_error|billing_hard_limit")
GEMINI_RETRY_DELAY = re.compile(r'"retryDelay":\s*"(\d+(?:\.\d+)?)s"')


class OutageError(InfrastructureError):
    """The provider failed in a way that may pass."""

    def __init__(self, message: str, retry_after: float | None = None, *, most_tries: float = math.inf) -> None:
        super().__init__(message)
        self.retry_after = retry_after
        self.most_tries = most_tries


class ReplyLostError(InfrastructureError):
    """The caller had a part of the reply, or had stopped waiting for it, so only the caller can ask again."""


class RejectedError(Exception):
    """The provider found fault with this one request."""

    def __init__(self, status: int, text: str) -> None:
        super().__init__(f"status {status}: {excerpt(text)}")
        self.status = status
        self.text = text

    @property
    def overflowed(self) -> bool:
        """The conversation outgrew the model's context window, which is the model's own limit."""
        return self.status == 413 or bool(CONTEXT_OVERFLOW.search(self.text))


def excerpt(text: str) -> str:
    """The start of a text from outside, as one printable line."""
    line = " ".join(text[:2000].split())
    return "".join(filter(str.isprintable, line))[:500]


def error_for_status(endpoint: Endpoint, name: str, status: int, headers: Mapping[str, str], text: str) -> Exception:
    where, said = endpoint.base_url, excerpt(text)
    key = f"the key in {endpoint.key_variable}" if endpoint.key_variable else "a call without a key"
    if status in (401, 403) or "API_KEY_INVALID" in text:
        # A refusal of the key may quote a part of it.
        reason = f": {said}" if status == 403 else "."
        fix = "Check it, or name another" if endpoint.key_variable else "Name the key's"
        return SetupError(f"{where} refused {key} (status {status}){reason} {fix} variable with model.api_key_env.")
    if status == 402 or NO_CREDIT.search(text):
        return SetupError(f"{where} has no credit left for {key}: {said}")
    if status in (404, 405, 410) or status < 400:
        return SetupError(
            f"{where} does not serve {name} to {key} (status {status}: {said}). "
            "Check the model's id, model.base_url and model.api."
        )
    if status in (408, 409, 425, 429, 499) or (status >= 500 and not CONTEXT_OVERFLOW.search(text)):
        return OutageError(f"{where} answered {status}: {said}", _retry_after(headers, text))
    return RejectedError(status, text)


def require_whole_prompt(request_bytes: int, tokens_read: int) -> None:
    """Ollama drops what does not fit its context without saying so, and the model would get the blame."""
    most_bytes_a_token = 5 if tokens_read.bit_count() == 1 else 7  # contexts are powers of two
    if tokens_read >= 1000 and request_bytes > most_bytes_a_token * tokens_read:
        raise SetupError(
            f"Ollama read only {tokens_read:,} tokens of a prompt of about {request_bytes // 4:,}. "
            "Start it with a larger OLLAMA_CONTEXT_LENGTH, such as 131072."
        )


def _retry_after(headers: Mapping[str, str], text: str) -> float | None:
    with suppress(KeyError, ValueError):
        return max(0, float(headers["retry-after-ms"]) / 1000)
    with suppress(KeyError, ValueError):
        return max(0, float(headers["retry-after"]))
    with suppress(KeyError, ValueError):
        return max(0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    in_body = GEMINI_RETRY_DELAY.search(text)
    return float(in_body[1]) if in_body else None
