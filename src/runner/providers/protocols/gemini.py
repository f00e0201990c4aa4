"""Google's Gemini API. It names the model in the path, and takes each field in camelCase or snake_case."""

import re
from typing import Any
from urllib.parse import quote, unquote

from runner.providers.protocols.base import ApiProtocol, ReplyEvent, RequestRefusedError
from runner.providers.protocols.fields import Json, count_at, object_at, objects_at, readable_text, value_at
from runner.records import Usage

GENERATION_PATH = re.compile(r"/v1(beta)?/models/(?P<model>[^:]+):(generateContent|(?P<stream>streamGenerateContent))")
CONFIG_KEYS = ("generationConfig", "generation_config")


class GeminiProtocol(ApiProtocol):
    path = ""
    reply_keys = ("candidates", "usageMetadata", "promptFeedback")
    model_key = "modelVersion"
    usage_key = "usageMetadata"

    def url_path(self, model: str, stream: bool) -> str:
        method = "streamGenerateContent?alt=sse" if stream else "generateContent"
        return f"/models/{quote(model)}:{method}"

    def key_header(self, provider: str, key: str) -> dict[str, str]:
        return {"x-goog-api-key": key}

    def serves(self, path: str) -> bool:
        return bool(GENERATION_PATH.fullmatch(unquote(path)))

    def model_and_stream(self, path: str, query: str, body: Json) -> tuple[object, bool]:
        route = GENERATION_PATH.fullmatch(unquote(path))
        assert route
        if route["stream"] and "alt=sse" not in query:
            raise RequestRefusedError("Streams need alt=sse.")
        return route["model"], bool(route["stream"])

    def without_extras(self, body: Json) -> Json:
        """Drop a second name for the model, further candidates, and every tool that is not a function."""
        body = {key: value for key, value in body.items() if key != "model"}
        for key in CONFIG_KEYS:
            if config := object_at(body, key):
                body[key] = {name: value for name, value in config.items() if not name.startswith("candidate")}
        tools = objects_at(body, "tools") or [object_at(body, "tools")]
        keys = ("functionDeclarations", "function_declarations")
        return body | {"tools": [{key: tool[key] for key in keys if key in tool} for tool in tools]}

    def output_limits(self, body: Json) -> list[Any]:
        return [value_at(body, *_output_limit_path(body))]

    def for_metering(self, body: Json, model: str, output_tokens: int) -> Json:
        config_key, limit_key = _output_limit_path(body)
        return body | {config_key: object_at(body, config_key) | {limit_key: output_tokens}}

    def read_event(self, event: Json) -> ReplyEvent:
        candidates = objects_at(event, "candidates")
        text = readable_text([candidate.get("content") for candidate in candidates])
        reasons = [candidate.get("finishReason") for candidate in candidates]
        blocked = bool(value_at(event, "promptFeedback", "blockReason"))
        return ReplyEvent(event, text, reasons, finished=any(reasons) or blocked)

    def read_usage(self, raw: Json) -> Usage:
        prompt = count_at(raw, "promptTokenCount") + count_at(raw, "toolUsePromptTokenCount")
        cached = count_at(raw, "cachedContentTokenCount")
        reasoning = count_at(raw, "thoughtsTokenCount")
        output = count_at(raw, "candidatesTokenCount") + reasoning
        return Usage(input=max(0, prompt - cached), cache_read=cached, output=output, reasoning=reasoning)

    def is_tool_result(self, message: Json) -> bool:
        return any("functionResponse" in part for part in objects_at(message, "parts"))

    def sdk_model(self, provider: str, name: str, connection: dict[str, Any]) -> Any:
        from pydantic_ai.models.google import GoogleModel
        from pydantic_ai.providers.google import GoogleProvider

        return GoogleModel(name, provider=GoogleProvider(**connection))


def _output_limit_path(body: Json) -> tuple[str, str]:
    config_key = "generation_config" if "generation_config" in body else "generationConfig"
    limit_key = "max_output_tokens" if "max_output_tokens" in object_at(body, config_key) else "maxOutputTokens"
    return config_key, limit_key
