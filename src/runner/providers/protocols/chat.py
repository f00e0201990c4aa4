"""OpenAI's chat completions API, which most other servers speak too."""

import re
from typing import Any

from runner.providers.protocols.base import ApiProtocol, ReplyEvent
from runner.providers.protocols.fields import Json, count_at, object_at, objects_at, readable_text
from runner.records import Usage

OUTPUT_LIMIT_KEYS = ("max_completion_tokens", "max_tokens")
OPENAI_MODEL = re.compile(r"gpt-\d|o\d")


class ChatProtocol(ApiProtocol):
    path = "/chat/completions"
    reply_keys = ("choices",)
    end_of_stream = b"[DONE]"

    def output_limits(self, body: Json) -> list[Any]:
        return [body.get(key) for key in OUTPUT_LIMIT_KEYS]

    def for_metering(self, body: Json, model: str, output_tokens: int) -> Json:
        # OpenAI's reasoning models refuse the older name; most other servers ignore the newer one.
        usual_key = "max_completion_tokens" if OPENAI_MODEL.match(model) else "max_tokens"
        keys = [key for key in OUTPUT_LIMIT_KEYS if key in body] or [usual_key]
        body = body | dict.fromkeys(keys, output_tokens)
        if body.get("stream"):
            body["stream_options"] = object_at(body, "stream_options") | {"include_usage": True}
        return body

    def read_event(self, event: Json) -> ReplyEvent:
        choices = objects_at(event, "choices")
        said = [choice.get("delta") or choice.get("message") or choice.get("content") for choice in choices]
        reasons = [choice.get("finish_reason") for choice in choices]
        return ReplyEvent(event, readable_text(said), reasons, finished=any(reasons))

    def read_usage(self, raw: Json) -> Usage:
        return openai_usage(raw, "prompt_tokens", "completion_tokens")

    def is_tool_result(self, message: Json) -> bool:
        return message.get("role") == "tool"

    def sdk_model(self, provider: str, name: str, connection: dict[str, Any]) -> Any:
        from pydantic_ai.models.openai import OpenAIChatModel

        return OpenAIChatModel(name, provider=openai_sdk_provider(provider, connection))

    def sdk_settings(self, output_tokens: int, has_tools: bool) -> dict[str, Any]:
        return {}  # `for_metering` adds the output limit, under the name that the server takes


def openai_usage(raw: Json, input_key: str, output_key: str) -> Usage:
    prompt = count_at(raw, input_key)
    read = count_at(raw, f"{input_key}_details", "cached_tokens") or count_at(raw, "prompt_cache_hit_tokens")
    written = count_at(raw, f"{input_key}_details", "cache_write_tokens")
    return Usage(
        input=max(0, prompt - read - written),
        cache_read=read,
        cache_write=written,
        # Some compatible servers count reasoning in the total but not in the completion.
        output=max(count_at(raw, output_key), count_at(raw, "total_tokens") - prompt),
        reasoning=count_at(raw, f"{output_key}_details", "reasoning_tokens"),
    )


def openai_sdk_provider(provider: str, connection: dict[str, Any]) -> Any:
    from openai import AsyncOpenAI
    from pydantic_ai.providers.ollama import OllamaProvider
    from pydantic_ai.providers.openai import OpenAIProvider

    provider_class = OllamaProvider if provider == "ollama" else OpenAIProvider
    return provider_class(openai_client=AsyncOpenAI(**connection, max_retries=0))
