"""Replies as each of the four APIs writes them, whole and streamed, after the types in their makers' SDKs."""

import json
from typing import NamedTuple

from runner.records import Usage


class Turn(NamedTuple):
    text: str = ""
    tool: str | None = None
    arguments: dict | str = {}  # a string is the input of a free-form tool
    truncated: bool = False


def halves(text):
    return [text[: len(text) // 2], text[len(text) // 2 :]]


def openai_usage(usage: Usage, ins, outs):
    return {
        ins: usage.total - usage.output,
        f"{ins}_details": {"cached_tokens": usage.cache_read, "cache_write_tokens": usage.cache_write},
        outs: usage.output,
        f"{outs}_details": {"reasoning_tokens": usage.reasoning},
        "total_tokens": usage.total,
    }


def chat(turn, usage, model, number, request):
    head = {"id": f"chatcmpl-{number}", "created": 1_790_000_000, "model": model}
    counts = openai_usage(usage, "prompt_tokens", "completion_tokens")
    message = {"role": "assistant", "content": turn.text}
    deltas = [{"role": "assistant", "content": part} for part in halves(turn.text)]
    if turn.tool:
        function = {"name": turn.tool, "arguments": json.dumps(turn.arguments)}
        message["tool_calls"] = [{"id": f"call_{number}", "type": "function", "function": function}]
        deltas.append({"tool_calls": [{"index": 0, **message["tool_calls"][0]}]})
    reason = "tool_calls" if turn.tool else "stop"
    end = {"index": 0, "finish_reason": "length" if turn.truncated else reason}
    chunks = [{"choices": [{"index": 0, "delta": delta, "finish_reason": None}], "usage": None} for delta in deltas]
    chunks.append({"choices": [{**end, "delta": {}}], "usage": None})
    if request.get("stream_options", {}).get("include_usage"):
        chunks.append({"choices": [], "usage": counts})
    whole = {**head, "object": "chat.completion", "choices": [{**end, "message": message}], "usage": counts}
    return whole, [*({**head, "object": "chat.completion.chunk", **chunk} for chunk in chunks), "[DONE]"]


def responses(turn, usage, model, number, request):
    items, events = [], []
    if turn.text:
        content = [{"type": "output_text", "text": turn.text, "annotations": []}]
        items.append({"type": "message", "id": f"msg_{number}", "role": "assistant", "content": content})
    if turn.tool:
        call = {"id": f"fc_{number}", "call_id": f"call_{number}", "name": turn.tool}
        if isinstance(turn.arguments, str):
            items.append({**call, "type": "custom_tool_call", "input": turn.arguments})
        else:
            items.append({**call, "type": "function_call", "arguments": json.dumps(turn.arguments)})
    for index, item in enumerate(items):
        item["status"] = "completed"
        empty = {key: type(item[key])() for key in ("content", "arguments", "input") if key in item}
        events.append({"type": "response.output_item.added", "output_index": index, "item": item | empty})
        place = {"item_id": item["id"], "output_index": index, "content_index": 0}
        for part in halves(turn.text) if item["type"] == "message" else ():
            events.append({"type": "response.output_text.delta", **place, "delta": part})
        events.append({"type": "response.output_item.done", "output_index": index, "item": item})
    head = {"id": f"resp_{number}", "object": "response", "created_at": 1_790_000_000, "model": model}
    counts = openai_usage(usage, "input_tokens", "output_tokens")
    whole = {**head, "status": "completed", "output": items, "usage": counts}
    if turn.truncated:
        whole |= {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
    created = {"type": "response.created", "response": {**head, "status": "in_progress", "output": [], "usage": None}}
    events = [created, *events, {"type": f"response.{whole['status']}", "response": whole}]
    return whole, [{**event, "sequence_number": place} for place, event in enumerate(events)]


def messages(turn, usage, model, number, request):
    blocks, events = [], []
    if turn.text:
        deltas = [{"type": "text_delta", "text": part} for part in halves(turn.text)]
        blocks.append(({"type": "text", "text": turn.text}, {"text": ""}, deltas))
    if turn.tool:
        deltas = [{"type": "input_json_delta", "partial_json": part} for part in halves(json.dumps(turn.arguments))]
        block = {"type": "tool_use", "id": f"toolu_{number}", "name": turn.tool, "input": turn.arguments}
        blocks.append((block, {"input": {}}, deltas))
    for index, (block, empty, deltas) in enumerate(blocks):
        events.append({"type": "content_block_start", "index": index, "content_block": block | empty})
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": index})
    prompt = {
        "input_tokens": usage.input,
        "cache_read_input_tokens": usage.cache_read,
        "cache_creation_input_tokens": usage.cache_write,
    }
    output = {"output_tokens": usage.output, "output_tokens_details": {"thinking_tokens": usage.reasoning}}
    head = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": model}
    reason = "tool_use" if turn.tool else "end_turn"
    end = {"stop_reason": "max_tokens" if turn.truncated else reason}
    start = {**head, "content": [], "stop_reason": None, "usage": {**prompt, "output_tokens": min(1, usage.output)}}
    whole = {**head, **end, "content": [block for block, _, _ in blocks], "usage": prompt | output}
    closing = [{"type": "message_delta", "delta": end, "usage": {"input_tokens": None, **output}}]
    return whole, [{"type": "message_start", "message": start}, *events, *closing, {"type": "message_stop"}]


def gemini(turn, usage, model, number, request):
    def reply(parts, counts, **end):
        candidate = {"index": 0, "content": {"role": "model", "parts": parts}, **end}
        return {"candidates": [candidate], "usageMetadata": counts, "modelVersion": model, "responseId": f"r{number}"}

    prompt = {"promptTokenCount": usage.total - usage.output}
    counts = prompt | {
        "cachedContentTokenCount": usage.cache_read,
        "candidatesTokenCount": usage.output - usage.reasoning,
        "thoughtsTokenCount": usage.reasoning,
        "totalTokenCount": usage.total,
    }
    call = [{"functionCall": {"name": turn.tool, "args": turn.arguments}}] if turn.tool else []
    first, second = halves(turn.text)
    ending = "MAX_TOKENS" if turn.truncated else "STOP"
    events = [reply([{"text": first}], prompt), reply([{"text": second}, *call], counts, finishReason=ending)]
    return reply([{"text": turn.text}, *call], counts, finishReason=ending), events


FORMATS = {"chat": chat, "responses": responses, "messages": messages, "gemini": gemini}


def as_events(events, ending="\n"):
    """Each event as the bytes of one server-sent event."""

    def encoded(event):
        if isinstance(event, str):
            return f"data: {event}\n\n"
        name = f"event: {event['type']}\n" if "type" in event else ""
        return f"{name}data: {json.dumps(event, ensure_ascii=False)}\n\n"

    return [encoded(event).replace("\n", ending).encode() for event in events]
