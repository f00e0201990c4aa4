"""pydantic-ai writes requests and reads replies; its SDK clients hold no key and send everything through a meter."""

import asyncio
import json
import threading
import time
import warnings
from collections.abc import Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from typing import Any, cast

import httpx2
from pydantic_ai import ModelMessage, ModelResponse, ToolDefinition, exceptions
from pydantic_ai.direct import model_request
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.settings import ModelSettings as RequestSettings

from runner.config.schema.model import Api
from runner.errors import InfrastructureError, SetupError
from runner.providers.failures import excerpt
from runner.providers.meter import Meter, Reply
from runner.providers.protocols.requests import Request

NOWHERE = "http://meter.invalid"
_building = threading.Lock()


@dataclass
class Errand:
    meter: Meter
    reply: Reply | None = None
    error: Exception | None = None  # kept here, because the SDKs would wrap it


_errand: ContextVar[Errand] = ContextVar("errand")


class MeteredTransport(httpx2.AsyncBaseTransport):
    """Blocks, which is harmless: each call has an event loop to itself."""

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        errand = _errand.get()
        meter, body = errand.meter, json.loads(await request.aread())
        try:
            errand.reply = meter.send(Request(meter.endpoint.apis[0], meter.model.name, body, headers=request.headers))
        except Exception as error:
            errand.error = error
            raise
        return httpx2.Response(200, content=errand.reply.body, headers={"content-type": "application/json"})


@cache
def _model(provider: str, api: Api, name: str) -> Model:
    # Retirement is reported once, before the run.
    warnings.filterwarnings("ignore", category=exceptions.DeprecatedModelWarning)
    connection: dict[str, Any] = {
        "api_key": "unused",
        "base_url": NOWHERE,
        "http_client": httpx2.AsyncClient(transport=MeteredTransport(), trust_env=False, timeout=None),
    }
    if api == "gemini":
        from pydantic_ai.models.google import GoogleModel
        from pydantic_ai.providers.google import GoogleProvider

        return GoogleModel(name, provider=GoogleProvider(**connection))
    if api == "messages":
        from anthropic import AsyncAnthropic
        from pydantic_ai.models.anthropic import AnthropicModel
        from pydantic_ai.providers.anthropic import AnthropicProvider

        client = AsyncAnthropic(**connection, max_retries=0, timeout=None)
        return AnthropicModel(name, provider=AnthropicProvider(anthropic_client=client))
    from openai import AsyncOpenAI
    from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
    from pydantic_ai.providers.ollama import OllamaProvider
    from pydantic_ai.providers.openai import OpenAIProvider

    kind = OllamaProvider if provider == "ollama" else OpenAIProvider
    server = kind(openai_client=AsyncOpenAI(**connection, max_retries=0))
    return OpenAIChatModel(name, provider=server) if api == "chat" else OpenAIResponsesModel(name, provider=server)


def ask(meter: Meter, messages: Sequence[ModelMessage], tools: Sequence[ToolDefinition]) -> tuple[ModelResponse, Reply]:
    api, since = meter.endpoint.apis[0], time.monotonic()
    with _building:
        model = _model(meter.model.provider, api, meter.model.name)
    meter.excuse(since)
    # Chat servers differ on the name of the output limit, so the meter adds it.
    settings: dict[str, Any] = {} if api == "chat" else {"max_tokens": meter.limits.output_tokens}
    if tools and api == "messages":
        settings["cache"] = True  # the other APIs cache unasked
    settings |= meter.model.parameters
    errand = Errand(meter)
    _errand.set(errand)
    try:
        response = asyncio.run(
            model_request(
                model,
                messages,
                model_settings=cast(RequestSettings, settings),
                model_request_parameters=ModelRequestParameters(function_tools=list(tools)),
                instrument=False,
            )
        )
    except Exception as error:
        if errand.error:
            raise errand.error from None
        if errand.reply is None:
            raise SetupError(f"Cannot write a request for {meter.model.id}; check model.parameters: {error}") from None
        if not isinstance(error, exceptions.ContentFilterError | exceptions.ModelEmptyResponseError):
            raise InfrastructureError(f"Cannot read the reply of {meter.model.id}: {excerpt(str(error))}") from None
        response = ModelResponse(parts=[])
    assert errand.reply
    return response, errand.reply
