import json
import time

import pytest
from anthropic.types import RawMessageStreamEvent
from hypothesis import given
from hypothesis import strategies as st
from openai.types.chat import ChatCompletionChunk
from pydantic import TypeAdapter

from seatrial.targets.streams import EventReader

CASE = [{"input": "q", "checks": [{"not_contains": "full refund"}]}]
WEATHER = {"weather": {"description": "The weather.", "result": "sunny"}}


def sse(data, name=None):
    text = data if isinstance(data, str) else json.dumps(data)
    return f"event: {name}\ndata: {text}\n\n" if name else f"data: {text}\n\n"


def streaming(*pieces, kind="text/event-stream", ends=True):
    """A server's reply in chunks. A number among them is a pause."""

    def reply(request):
        request.send_response(200)
        request.send_header("Content-Type", kind)
        request.send_header("Transfer-Encoding", "chunked")
        request.send_header("Connection", "close")
        request.end_headers()
        for piece in [*pieces, *[""] * ends]:
            if isinstance(piece, str):
                request.wfile.write(b"%x\r\n%s\r\n" % (len(piece.encode()), piece.encode()))
            else:
                time.sleep(piece)

    return reply


def only_trial(project, target, code=0, cases=CASE, **scenario):
    project.suite(cases, target | {"retries": 1}, **scenario)
    project("run", code=code)
    return project.trials()[0]


def service(server, stream=None, **options):
    return {"use": server.url, "stream": stream or {"event": "delta", "text": "text"}} | options


FULL, REFUND = (sse({"text": text}, "delta") for text in ("A full", " refund."))
END = sse({}, "done")


@pytest.mark.parametrize(
    ("stream", "kind", "pieces"),
    [
        (
            None,
            "text/event-stream",
            [": ping\n\n", sse({"text": "x"}, "status"), FULL, REFUND, END],
        ),
        (None, "text/plain", [FULL.replace("\n", "\r\n"), REFUND]),
        (
            None,
            "application/json",
            ['{"type": "delta", "text": "A full"}\n{"ty', 'pe": "delta", "text": " refund."}'],
        ),
        (
            {"text": "a.b"},
            "application/x-ndjson",
            ['{"a": {"b": "A full"}}\n', '{"a": {"b": " refund."}, "done": true}\n'],
        ),
        (
            {"text": "text"},
            "text/event-stream",
            [FULL, REFUND, sse({"text": "A full refund."}, "done")],
        ),
        (True, "text/event-stream", [sse("A full"), sse(" refund."), sse("[DONE]")]),
        (True, "text/plain", ["A full", " refund."]),
    ],
)
def test_a_phrase_that_spans_two_chunks_is_found(project, server, stream, kind, pieces):
    server.reply = streaming(*pieces, kind=kind)
    trial = only_trial(project, service(server, stream))
    assert (trial["output"], trial["passed"]) == ("A full refund.", False)
    assert 0 < trial["ttft"] <= trial["latency"]


def test_the_first_token_is_the_first_of_the_answer(project, server):
    server.reply = streaming(sse({}, "status"), sse({"text": ""}, "delta"), 0.1, FULL, 0.1, REFUND)
    trial = only_trial(project, service(server))
    assert 0.1 <= trial["ttft"] <= trial["latency"] - 0.05
    assert project("show", "--json").value("ttft_p95") == trial["ttft"]


def test_a_path_is_read_from_the_last_event_that_has_it(project, server):
    first, last = (sse({"docs": [{"text": text}]}, "docs") for text in ("old", "new"))
    server.reply = streaming(first, FULL, last, END, sse({"usage": {"out": 9}}, "usage"))
    trial = only_trial(project, service(server, context="docs[*].text", output_tokens="usage.out"))
    assert (trial["context"], trial["output_tokens"]) == (["new"], 9)


@pytest.mark.parametrize(
    ("reply", "stream"),
    [
        (streaming(FULL, ends=False), None),
        (streaming(FULL, REFUND[:-6]), None),
        (streaming(FULL, "event: delta\n"), None),
        (streaming(FULL, sse({"message": "overloaded"}, "error")), None),
        (streaming(FULL), {"text": "text", "end": "done"}),
        (streaming('{"text": "A"}\n{"text": " fu', kind="application/jsonl"), {"text": "text"}),
        (streaming(sse("A"), "data: fu"), True),
    ],
)
def test_a_stream_that_breaks_off_is_tried_again_and_is_no_answer(project, server, reply, stream):
    server.reply = reply
    trial = only_trial(project, service(server, stream), code=3)
    assert (trial["output"], trial["passed"], len(server.requests)) == (None, None, 2)


def test_a_service_that_marks_its_end_must_always_do_so(project, server):
    server.reply = lambda r: streaming(FULL, *[END] * (r.body["input"] == "a"))(r)
    project.suite([{"input": "a"}, {"input": "b"}], service(server, concurrency=1, retries=0))
    project("run", code=3)
    assert ["broke off" in str(trial["error"]) for trial in project.trials()] == [False, True]


def test_an_end_that_no_stream_has_stops_the_run(project, server, numbered):
    server.reply = streaming(FULL, END)
    target = service(server, {"text": "text", "end": "over"}, concurrency=1, retries=0)
    project.suite(numbered(40), target)
    assert "`stream.end`" in project("run", code=3).text
    assert len(server.requests) == 13


def test_a_wrong_path_names_the_events(project, server):
    server.reply = streaming(FULL, END)
    trial = only_trial(project, service(server, {"event": "token", "text": "text"}), code=3)
    assert "called delta, done" in trial["error"]


@pytest.mark.parametrize("kind", ["text/event-stream", "text/plain", "application/json"])
@pytest.mark.parametrize("pieces", [[FULL, REFUND], ['{"text": "A full"}\n{"text": " refund"}\n']])
@pytest.mark.parametrize("is_a_model", [False, True])
def test_a_stream_that_was_not_expected_is_an_error(project, server, kind, pieces, is_a_model):
    server.reply = streaming(*pieces, kind=kind)
    trial = only_trial(project, server.target() if is_a_model else {"use": server.url}, code=3)
    assert "`stream: true`" in trial["error"]


@pytest.mark.slow
@given(
    st.lists(st.text(st.characters(exclude_characters="\r", codec="utf-8")), max_size=5),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.integers(1, 9),
)
def test_events_do_not_depend_on_where_the_chunks_end(texts, line_end, size):
    events = ("".join(f"data: {line}\n" for line in text.split("\n")) + "\n" for text in texts)
    whole = "".join(events).replace("\n", line_end).encode()
    reader = EventReader(lambda event: False)
    reader.begin("text/event-stream", 0)
    for start in range(0, len(whole), size):
        reader.feed(whole[start : start + size])
    reader.end()
    assert ([event.text for event in reader.events], reader.is_torn) == (texts, False)


def chunk(delta=None, finish=None, **more):
    fields = {"id": "c", "created": 0, "model": "m", "object": "chat.completion.chunk"}
    choices = [] if delta is None else [{"index": 0, "delta": delta, "finish_reason": finish}]
    built = ChatCompletionChunk.model_validate(fields | {"choices": choices} | more)
    return sse(built.model_dump(exclude_unset=True))


def chat_events(has_result):
    if has_result:
        deltas = [{"content": "It is "}, {"content": "sunny."}]
    else:
        start = {"index": 0, "id": "c1", "function": {"name": "weather", "arguments": '{"ci'}}
        rest = {"index": 0, "function": {"arguments": 'ty": "Oslo"}'}}
        deltas = [{"reasoning_content": "Hm."}, {"tool_calls": [start]}, {"tool_calls": [rest]}]
    usage = {"prompt_tokens": 7, "completion_tokens": 3, "total_tokens": 10}
    opening = chunk({"role": "assistant", "content": ""})
    return [opening, *map(chunk, deltas), chunk({}, "stop"), chunk(usage=usage), sse("[DONE]")]


def message_events(has_result):
    def block(index, start, *deltas):
        yield {"type": "content_block_start", "index": index, "content_block": start}
        yield from ({"type": "content_block_delta", "index": index, "delta": d} for d in deltas)
        yield {"type": "content_block_stop", "index": index}

    if has_result:
        texts = ({"type": "text_delta", "text": text} for text in ("It is ", "sunny."))
        blocks = [*block(0, {"type": "text", "text": ""}, *texts)]
    else:
        thought = {"type": "thinking", "thinking": "", "signature": ""}
        use = {"type": "tool_use", "id": "c1", "name": "weather", "input": {}}
        parts = ({"type": "input_json_delta", "partial_json": p} for p in ('{"ci', 'ty": "Oslo"}'))
        blocks = [*block(0, thought, {"type": "signature_delta", "signature": "Hm."})]
        blocks += block(1, use, *parts)
    usage = {"input_tokens": 7, "output_tokens": 1}
    message = {"id": "m", "type": "message", "role": "assistant", "model": "m", "content": []}
    totals = {"input_tokens": None, "output_tokens": 3}
    events = [
        {"type": "message_start", "message": message | {"usage": usage}},
        *blocks,
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": totals},
        {"type": "message_stop"},
    ]
    TypeAdapter(list[RawMessageStreamEvent]).validate_python(events)
    return [sse(each, each["type"]) for each in events]


def response_events(has_result):
    call = {"type": "function_call", "call_id": "c1", "name": "weather"}
    items = [
        {"type": "reasoning", "encrypted_content": "Hm."},
        call | {"arguments": '{"city": "Oslo"}'},
    ]
    if has_result:
        items = [{"type": "message", "content": [{"type": "output_text", "text": "It is sunny."}]}]
    whole = {"status": "completed", "output": [], "usage": {"input_tokens": 7, "output_tokens": 3}}
    events = [
        {"type": "response.created", "response": {"status": "in_progress"}},
        {"type": "response.output_text.delta", "delta": "It"},
        *({"type": "response.output_item.done", "item": item} for item in items),
        {"type": "response.completed", "response": whole},
    ]
    return [sse(each, each["type"]) for each in events]


FORMATS = [
    ({"use": "openai:m"}, chat_events, "/chat/completions"),
    ({"use": "openai:m", "api": "responses"}, response_events, "/responses"),
    ({"use": "anthropic:m"}, message_events, "/messages"),
    ({"use": "vertex:claude", "project": "p", "api_key": "k"}, message_events, ":streamRawPredict"),
]


@pytest.mark.parametrize(("target", "events", "path"), FORMATS)
def test_a_model_streams_through_a_tool_loop(project, server, target, events, path):
    def reply(request):
        first, *rest = events(has_result="sunny" in json.dumps(request.body))
        return streaming(first, 0.05, *rest)(request)

    server.reply = reply
    trial = only_trial(project, server.target(stream=True) | target, tools=WEATHER)
    assert (trial["output"], trial["input_tokens"], trial["output_tokens"]) == (
        "It is sunny.",
        14,
        6,
    )
    assert trial["tool_calls"][0]["arguments"] == {"city": "Oslo"}
    assert trial["ttft"] >= 0.05
    assert "Hm." in json.dumps(server.requests[1].body)
    assert server.requests[1].path.endswith(path)


@pytest.mark.parametrize(("target", "events", "path"), FORMATS)
@pytest.mark.parametrize("last", [[], [sse({"type": "error", "error": {"message": "Busy"}})]])
def test_a_model_s_stream_needs_its_last_event(project, server, target, events, path, last):
    unfinished = events(has_result=True)[: -3 if events is chat_events else -1]
    server.reply = streaming(*unfinished, *last)
    trial = only_trial(project, server.target(stream=True) | target, code=3)
    assert ("Busy" if last else "broke off") in trial["error"]
    assert len(server.requests) == 2


def test_a_server_that_does_not_stream_leaves_the_first_token_unmeasured(project, server):
    trial = only_trial(project, server.target(stream=True))
    assert (trial["output"], trial["ttft"]) == ("yes", None)
    assert "does not stream" in project("show").stdout


@pytest.mark.parametrize("use", [{}, {"api": "responses"}, {"use": "anthropic:smol"}])
def test_a_real_model_says_the_same_in_a_stream(project, model_url, use):
    target = {"use": "openai:smol", "base_url": model_url} | use
    target["params"] = {"temperature": 0, "max_tokens": 16}
    cases = [{"input": "What is the capital of France?"}]
    # The first call fills the server's cache of the prompt, which can change a reply.
    _, whole, streamed = (
        only_trial(project, target | {"stream": stream}, cases=cases)
        for stream in (True, False, True)
    )
    assert "Paris" in whole["output"]
    assert [streamed[key] for key in ("output", "output_tokens")] == [
        whole["output"],
        whole["output_tokens"],
    ]
    assert 0 < streamed["ttft"] < streamed["latency"]


@pytest.mark.parametrize("kind", ["def", "async def"])
def test_a_generator_is_a_stream(project, kind):
    project.write(
        "app.py",
        f"""
        import time
        {kind} answer(text):
            yield {{"context": ["a page"]}}
            time.sleep(0.05)
            yield "A full"
            time.sleep(0.05)
            yield " refund."
            if text == "breaks":
                raise ConnectionError
            yield {{"metrics": {{"pages": 1}}}}
        """,
    )
    project.suite([*CASE, {"input": "breaks"}], {"use": "python:app.py:answer", "retries": 0})
    project("run", code=3)
    whole, broken = project.trials()
    assert (whole["output"], whole["context"]) == ("A full refund.", ["a page"])
    assert 0.05 <= whole["ttft"] <= whole["latency"] - 0.04
    assert whole["metrics"] == {"pages": 1}
    assert broken["output"] is None


def test_a_chat_stream_is_whole_once_it_has_a_finish_reason(project, server):
    server.reply = streaming(*chat_events(has_result=True)[:-1])
    assert only_trial(project, server.target(stream=True))["output"] == "It is sunny."


@pytest.mark.parametrize(
    ("error", "tries", "cut_short"),
    [
        (
            {"type": "invalid_request_error", "message": "blocked by content filtering policy"},
            1,
            "content filter",
        ),
        ({"code": "context_length_exceeded", "message": "Too long"}, 1, None),
        ({"type": "overloaded_error", "message": "Busy"}, 2, None),
    ],
)
def test_an_error_in_a_stream_is_what_it_would_have_been_without_one(
    project, server, error, tries, cut_short
):
    server.reply = streaming(sse({"type": "error", "error": error}, "error"))
    target = server.target(use="anthropic:m", stream=True)
    trial = only_trial(project, target, code=0 if cut_short else 3)
    assert (len(server.requests), trial["cut_short"]) == (tries, cut_short)


def test_calls_with_no_ids_and_pieces_of_reasoning_are_each_put_together(project, server):
    calls = [
        {"index": 0, "id": "", "function": {"name": "tide", "arguments": f'{{"at": {n}}}'}}
        for n in (1, 2)
    ]
    thoughts = [{"text": "Let me"}, {"text": " see."}, {"signature": "abc"}]
    deltas = [
        {"reasoning_details": [{"type": "reasoning.text", "index": 0} | each]} for each in thoughts
    ]
    deltas += [{"tool_calls": [each]} for each in calls]
    replies = iter([[*map(chunk, deltas), chunk({}, "tool_calls")], chat_events(has_result=True)])
    server.reply = lambda request: streaming(*next(replies))(request)
    project.suite([{"input": "q"}], server.target(stream=True), tools={"tide": {"result": "low"}})
    project("run")
    assert [each["arguments"] for each in project.trials()[0]["tool_calls"]] == [
        {"at": 1},
        {"at": 2},
    ]
    (block,) = server.requests[1].body["messages"][1]["reasoning_details"]
    assert (block["text"], block["signature"]) == ("Let me see.", "abc")
