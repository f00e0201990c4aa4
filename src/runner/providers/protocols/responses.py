"""OpenAI's Responses API."""

from typing import Any

from runner.providers.protocols.base import ApiProtocol, ReplyEvent
from runner.providers.protocols.chat import openai_sdk_provider, openai_usage
from runner.providers.protocols.fields import Json, object_at, readable_text, value_at
from runner.records import Usage


class ResponsesProtocol(ApiProtocol):
    path = "/responses"
    output_limit_key = "max_output_tokens"
    reply_keys = ("output",)

    def read_event(self, event: Json) -> ReplyEvent:
        kind = event.get("type")
        response = object_at(event, "response") or event
        return ReplyEvent(
            response,
            text=readable_text([event.get("delta"), event.get("output")]),
            stop_reasons=[value_at(response, "incomplete_details", "reason")],
            finished=kind in ("response.completed", "response.incomplete"),
            whole_item=readable_text(event.get("item")) if kind == "response.output_item.done" else None,
        )

    def read_usage(self, raw: Json) -> Usage:
        return openai_usage(raw, "input_tokens", "output_tokens")

    def is_tool_result(self, message: Json) -> bool:
        return str(message.get("type")).endswith("_output")

    def sdk_model(self, provider: str, name: str, connection: dict[str, Any]) -> Any:
        from pydantic_ai.models.openai import OpenAIResponsesModel

        return OpenAIResponsesModel(name, provider=openai_sdk_provider(provider, connection))
