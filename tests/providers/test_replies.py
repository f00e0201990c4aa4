import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.provider import APIS
from support.provider_formats import FORMATS, Turn, as_events

from runner.providers.protocols import PROTOCOLS
from runner.providers.replies import ReplyReader
from runner.records import Usage

seeded = settings(derandomize=True, deadline=None, max_examples=60, database=None)
counts = st.integers(0, 10**7)
texts = st.text() | st.sampled_from(['data: {"usage": {"output_tokens": 9}}\n\n', "data: [DONE]\n\n", "\u2028\x85"])


def reader_of(api):
    return ReplyReader(PROTOCOLS[api])


@st.composite
def replies(draw, api):
    thought = draw(counts)
    written = 0 if api == "gemini" else draw(counts)
    usage = Usage(
        input=draw(counts) + 1,
        cache_read=draw(counts),
        cache_write=written,
        output=thought + draw(counts),
        reasoning=thought,
    )
    text = draw(texts)
    whole, events = FORMATS[api](Turn(text), usage, "served", 1, {"stream_options": {"include_usage": True}})
    return text, usage, whole, as_events(events, draw(st.sampled_from(["\n", "\r\n"])))


@pytest.mark.parametrize("api", APIS)
@seeded
@given(data=st.data())
def test_a_stream_split_anywhere_counts_as_the_whole_reply_does(api, data):
    text, usage, whole, events = data.draw(replies(api))
    stream = b": keep-alive\n\n".join(events)
    cuts = sorted(data.draw(st.lists(st.integers(0, len(stream)))))
    streamed, plain = reader_of(api), reader_of(api)
    passed_on = [streamed.read_stream(stream[start:end]) for start, end in zip([0, *cuts], [*cuts, None], strict=True)]
    assert b"".join(passed_on) + streamed.end_stream() == stream
    plain.read_whole(json.dumps(whole).encode())
    for reader in (streamed, plain):
        assert reader.usage(400) == (usage, False)
        assert reader.served_model == "served"
        assert reader.text == text.strip()


@pytest.mark.parametrize("api", APIS)
@seeded
@given(data=st.data())
def test_a_cut_stream_is_exact_or_marked_as_an_estimate_and_never_free(api, data):
    _, usage, _, events = data.draw(replies(api))
    stream = b"".join(events)
    reader = reader_of(api)
    reader.read_stream(stream[: data.draw(st.integers(0, len(stream)))])
    reader.end_stream()
    found, estimated = reader.usage(400)
    assert found.total > 0
    assert estimated or found == usage


KEYS = ["usage", "choices", "delta", "response", "message", "type", "content", "name", "output_tokens", "model", "item"]


@seeded
@given(
    st.sampled_from(APIS),
    st.recursive(
        st.none() | st.integers() | st.text(max_size=3),
        lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(KEYS), inner),
    ),
)
def test_any_json_gives_counts_that_are_not_negative(api, event):
    reader = reader_of(api)
    reader.read_stream(f"data: {json.dumps(event)}\n\n".encode())
    assert min(reader.usage(0)[0].model_dump().values()) >= 0


def test_reasoning_that_a_server_leaves_out_of_the_completion_is_counted():
    raw = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 115}
    assert PROTOCOLS["chat"].read_usage(raw) == Usage(input=10, output=105)


def test_a_compaction_pass_is_counted():
    passes = [{"type": "compaction", "input_tokens": 900, "output_tokens": 90}, {"type": "message", "input_tokens": 9}]
    raw = {"input_tokens": 9, "output_tokens": 1, "iterations": passes}
    assert PROTOCOLS["messages"].read_usage(raw) == Usage(input=909, output=91)
