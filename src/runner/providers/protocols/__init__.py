"""One module an API. To add one, subclass `ApiProtocol`, list it here and name it in `config.schema.model.Api`."""

from runner.config.schema.model import Api
from runner.providers.protocols.base import ApiProtocol
from runner.providers.protocols.chat import ChatProtocol
from runner.providers.protocols.gemini import GeminiProtocol
from runner.providers.protocols.messages import MessagesProtocol
from runner.providers.protocols.responses import ResponsesProtocol

PROTOCOLS: dict[Api, ApiProtocol] = {
    "chat": ChatProtocol(),
    "responses": ResponsesProtocol(),
    "messages": MessagesProtocol(),
    "gemini": GeminiProtocol(),
}
