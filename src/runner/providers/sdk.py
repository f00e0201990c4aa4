"""pydantic-ai writes requests and reads replies. Its SDK clients hold no key, and send through a MeteredClient."""

import asyncio
import json
import logging
import threading
import time
import warnings
from collections.abc import Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from typing import cast

import httpx2
from pydantic_ai import ModelMessage, ModelResponse, ToolDefinition, exceptions
from pydantic_ai.direct import model_request
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.settings import ModelSettings as RequestSettings

from runner.config.schema.model import Api
from runner.errors import InfrastructureError, SetupError
from runner.providers.failures import excerpt
from runner.providers.metering import MeteredClient, ModelReply
from runner.providers.protocols import PROTOCOLS
from runner.providers.request import ApiRequest

logger = logging.getLogger(__name__)


@dataclass
class PendingCall:
    """Carries a call's client into the SDK's transport, and its outcome back."""

    client: MeteredClient
    reply: ModelReply | None = None
    error: Exception | None = None  # kept here, because the SDKs would wrap it


_pending_call: ContextVar[PendingCall] = ContextVar("pending_call")
_model_lock = threading.Lock()


class MeteredTransport(httpx2.AsyncBaseTransport):
    """Hands an SDK's request to the pending call's client. It may block: each call has an event loop to itself."""

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        call = _pending_call.get()
        client = call.client
        body = json.loads(await request.aread())
        try:
            call.reply = client.send(
                ApiRequest(client.endpoint.apis[0], client.model.name, body, False, request.headers)
            )
        except Exception as error:
            call.error = error
            raise
        return httpx2.Response(200, content=call.reply.body, headers={"content-type": "application/json"})


@cache
def sdk_model(provider: str, api: Api, name: str) -> Model:
    # Retirement is reported once, before the run.
    warnings.filterwarnings("ignore", category=exceptions.DeprecatedModelWarning)
    http_client = httpx2.AsyncClient(transport=MeteredTransport(), trust_env=False, timeout=None)
    connection = {"api_key": "unused", "base_url": "http://meter.invalid", "http_client": http_client}
    return PROTOCOLS[api].sdk_model(provider, name, connection)


def ask(
    client: MeteredClient, messages: Sequence[ModelMessage], tools: Sequence[ToolDefinition]
) -> tuple[ModelResponse, ModelReply]:
    api = client.endpoint.apis[0]
    since = time.monotonic()
    with _model_lock:
        model = sdk_model(client.model.provider, api, client.model.name)
    client.clock.refund(since)  # loading an SDK is not the model's time
    defaults = PROTOCOLS[api].sdk_settings(client.limits.output_tokens, has_tools=bool(tools))
    settings = cast(RequestSettings, defaults | client.model.parameters)
    parameters = ModelRequestParameters(function_tools=list(tools))
    call = PendingCall(client)
    _pending_call.set(call)
    try:
        response = asyncio.run(
            model_request(
                model, messages, model_settings=settings, model_request_parameters=parameters, instrument=False
            )
        )
    except Exception as error:
        if call.error:
            raise call.error from None
        logger.info("pydantic-ai failed on a call to %s", client.model.id, exc_info=True)
        if call.reply is None:
            raise SetupError(f"Cannot write a request for {client.model.id}; check model.parameters: {error}") from None
        if not isinstance(error, exceptions.ContentFilterError | exceptions.ModelEmptyResponseError):
            raise InfrastructureError(f"Cannot read the reply of {client.model.id}: {excerpt(str(error))}") from None
        response = ModelResponse(parts=[])
    assert call.reply
    return response, call.reply
