"""Anthropic's Messages API."""

from typing import Any

from runner.providers.protocols.base import ApiProtocol, ReplyEvent
from runner.providers.protocols.fields import Json, count_at, object_at, objects_at, readable_text, value_at
from runner.records import Usage


class MessagesProtocol(ApiProtocol):
    path = "/messages"
    headers = {"anthropic-version": "2023-06-01"}
    output_limit_key = "max_tokens"
    reply_keys = ("content",)

    def key_header(self, provider: str, key: str) -> dict[str, str]:
        return {"x-api-key": key} if provider == "anthropic" else super().key_header(provider, key)

    def read_event(self, event: Json) -> ReplyEvent:
        return ReplyEvent(
            object_at(event, "message") or event,
            text=readable_text([event.get("delta"), event.get("content_block"), event.get("content")]),
            stop_reasons=[event.get("stop_reason"), value_at(event, "delta", "stop_reason")],
            finished=event.get("type") == "message_stop",
        )

    def read_usage(self, raw: Json) -> Usage:
        # The totals leave out the passes that compact a conversation.
        compactions = [entry for entry in objects_at(raw, "iterations") if entry.get("type") == "compaction"]
        passes = [raw, *compactions]
        return Usage(
            input=sum(count_at(each, "input_tokens") for each in passes),
            cache_read=sum(count_at(each, "cache_read_input_tokens") for each in passes),
            cache_write=sum(count_at(each, "cache_creation_input_tokens") for each in passes),
            output=sum(count_at(each, "output_tokens") for each in passes),
            reasoning=count_at(raw, "output_tokens_details", "thinking_tokens"),
        )

    def is_tool_result(self, message: Json) -> bool:
        return any(block.get("type") == "tool_result" for block in objects_at(message, "content"))

    def sdk_model(self, provider: str, name: str, connection: dict[str, Any]) -> Any:
        from anthropic import AsyncAnthropic
        from pydantic_ai.models.anthropic import AnthropicModel
        from pydantic_ai.providers.anthropic import AnthropicProvider

        client = AsyncAnthropic(**connection, max_retries=0, timeout=None)
        return AnthropicModel(name, provider=AnthropicProvider(anthropic_client=client))

    def sdk_settings(self, output_tokens: int, has_tools: bool) -> dict[str, Any]:
        settings = super().sdk_settings(output_tokens, has_tools)
        if has_tools:
            settings["cache"] = True  # a tool loop repeats its prompt, and this API caches only when asked
        return settings
