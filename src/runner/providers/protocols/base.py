"""What ownbench must know about an API to call it, meter it and serve it through the gateway."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from runner.providers.protocols.fields import Json
from runner.records import Usage

if TYPE_CHECKING:
    from pydantic_ai.models import Model


class RequestRefusedError(Exception):
    """The gateway will not forward this request."""

    def __init__(self, message: str, status: int = 400) -> None:
        super().__init__(message)
        self.status = status


class ReplyEvent(NamedTuple):
    """What one event of a stream, or a whole reply, says."""

    reply: Json  # the object in it that may hold the model, the usage or an error
    text: str
    stop_reasons: Sequence[object]
    finished: bool  # the model has ended its reply
    whole_item: str | None = None  # text that was sent before in pieces, and replaces them


class ApiProtocol(ABC):
    """One API's routes, request fields and replies."""

    path: str  # after the base URL
    headers: Mapping[str, str] = {}  # sent with every request
    output_limit_key: str
    reply_keys: tuple[str, ...]  # a reply that is not streamed has one of these
    model_key = "model"
    usage_key = "usage"
    end_of_stream: bytes | None = None  # a last event that is not JSON

    def url_path(self, model: str, stream: bool) -> str:
        return self.path

    def key_header(self, provider: str, key: str) -> dict[str, str]:
        return {"authorization": f"Bearer {key}"}

    def serves(self, path: str) -> bool:
        """Whether a path on the gateway is this API's."""
        return path == f"/v1{self.path}"

    def model_and_stream(self, path: str, query: str, body: Json) -> tuple[object, bool]:
        """The model that a request to the gateway names, and whether it asks for a stream."""
        return body.get("model"), bool(body.get("stream"))

    def without_extras(self, body: Json) -> Json:
        """A request to the gateway, less what only this API can ask for and the gateway does not allow."""
        return body

    def output_limits(self, body: Json) -> list[Any]:
        """The limits on output tokens that a request sets itself."""
        return [body.get(self.output_limit_key)]

    def for_metering(self, body: Json, model: str, output_tokens: int) -> Json:
        """A copy of a request, whose reply is limited to `output_tokens` and reports its usage."""
        return body | {self.output_limit_key: output_tokens}

    @abstractmethod
    def read_event(self, event: Json) -> ReplyEvent: ...

    @abstractmethod
    def read_usage(self, raw: Json) -> Usage:
        """Put each token in one bucket."""

    @abstractmethod
    def is_tool_result(self, message: Json) -> bool: ...

    @abstractmethod
    def sdk_model(self, provider: str, name: str, connection: dict[str, Any]) -> "Model":
        """pydantic-ai's model, for the built-in harnesses. The SDK is slow to load, so it is imported here."""

    def sdk_settings(self, output_tokens: int, has_tools: bool) -> dict[str, Any]:
        return {"max_tokens": output_tokens}
