"""A scripted model that speaks all three wire formats, streamed or not."""

import json
import secrets

import pytest

KEY = "sk-test-4f9d1c7b2a6e8035d1"


class Model:
    """`script` is given a Talk, and returns text or a list of (tool, arguments)."""

    def __init__(self, server):
        self.server = server
        self.requests = server.requests
        self.script = lambda talk: "yes"
        self.stored = {}
        server.reply = self.reply

    def calls_in(self, action):
        before = len(self.requests)
        outcome = action()
        return len(self.requests) - before, outcome

    def reply(self, request):
        body = request.body
        if "embeddings" in request.path:
            data = [
                {"object": "embedding", "index": 0, "embedding": [len(str(body["input"])), 0.5]}
            ]
            return 200, {"data": data, "usage": {"total_tokens": 4}}, {"Connection": "close"}
        if (earlier := body.get("previous_response_id")) and earlier not in self.stored:
            return 404, {"error": {"message": "Previous response not found."}}
        talk = Talk(body, self.stored.get(earlier, []))
        said = self.script(talk)
        if isinstance(said, tuple):
            return said
        text, calls = (said, []) if isinstance(said, str) else ("", said)
        calls = [(f"call_{secrets.token_hex(6)}", name, arguments) for name, arguments in calls]
        tokens = (2500, 250) if body["model"] == "gpt-4o" else (100, 10)
        write = {"completions": chat, "responses": responses, "messages": messages}
        whole, events = write[request.path.partition("?")[0].rpartition("/")[2]](
            body, text, calls, tokens
        )
        self.stored[whole["id"]] = talk.items + whole.get("output", [])
        if not body.get("stream"):
            return 200, whole, {"Content-Type": "application/json", "Connection": "close"}
        lines = (
            (f"event: {each['type']}\n" if "type" in each else "")
            + f"data: {each if isinstance(each, str) else json.dumps(each)}\n\n"
            for each in events
        )
        return (
            200,
            "".join(lines).encode(),
            {"Content-Type": "text/event-stream", "Connection": "close"},
        )


def text_of(content):
    return (
        content if isinstance(content, str) else "".join(e.get("text", "") for e in content or ())
    )


class Talk:
    """A request, whatever its format."""

    def __init__(self, body, earlier):
        items = body.get("messages", body.get("input"))
        self.items = earlier + (
            [{"role": "user", "content": items}] if isinstance(items, str) else items
        )
        system = [body.get("system"), body.get("instructions")]
        self.said, self.results = [], []
        for item in self.items:
            content = item.get("content")
            blocks = [e for e in content if "tool_use_id" in e] if isinstance(content, list) else []
            if item.get("role") in ("system", "developer"):
                system.append(content)
            elif item.get("role") == "tool" or "output" in item or blocks:
                self.results += [
                    text_of(e.get("content", e.get("output"))) for e in blocks or [item]
                ]
            elif item.get("role") == "user":
                self.said.append(text_of(content))
                self.results = []
        self.system = "".join(map(text_of, system))
        self.user = self.said[-1]
        self.tools = [each.get("function", each)["name"] for each in body.get("tools", ())]


def halves(text):
    return [text[: len(text) // 2], text[len(text) // 2 :]] if text else []


def chat(body, text, calls, tokens):
    start = {"id": f"chatcmpl-{secrets.token_hex(6)}", "created": 1, "model": body["model"]}
    usage = {
        "prompt_tokens": tokens[0],
        "completion_tokens": tokens[1],
        "total_tokens": sum(tokens),
    }
    made = [
        {"id": id, "type": "function", "function": {"name": name, "arguments": json.dumps(given)}}
        for id, name, given in calls
    ]
    reason = "tool_calls" if calls else "stop"
    message = {"role": "assistant", "content": text or None} | (
        {"tool_calls": made} if made else {}
    )
    choice = {"index": 0, "message": message, "finish_reason": reason}
    deltas = [{"role": "assistant", "content": ""}, *({"content": each} for each in halves(text))]
    deltas += [{"tool_calls": [{"index": at} | each]} for at, each in enumerate(made)]
    chunk = start | {"object": "chat.completion.chunk"}
    events = [chunk | {"choices": [{"index": 0, "delta": each}]} for each in deltas]
    events.append(chunk | {"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]})
    if body.get("stream_options"):
        events.append(chunk | {"choices": [], "usage": usage})
    whole = start | {"object": "chat.completion", "choices": [choice], "usage": usage}
    return whole, [*events, "[DONE]"]


def responses(body, text, calls, tokens):
    part = {"type": "output_text", "text": text, "annotations": []}
    output = [
        {"type": "function_call", "id": f"fc_{id}", "call_id": id, "name": name}
        | {"arguments": json.dumps(given), "status": "completed"}
        for id, name, given in calls
    ] or [
        {"type": "message", "id": f"msg_{secrets.token_hex(6)}", "role": "assistant"}
        | {"status": "completed", "content": [part]}
    ]
    usage = {"input_tokens": tokens[0], "output_tokens": tokens[1], "total_tokens": sum(tokens)}
    usage |= {"input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0}}
    usage |= {"output_tokens_details": {"reasoning_tokens": 0}}
    whole = {"id": f"resp_{secrets.token_hex(6)}", "object": "response", "created_at": 1}
    whole |= {"model": body["model"], "status": "completed", "output": output, "usage": usage}
    whole |= {key: body.get(key) for key in ("instructions", "metadata")} | {"tools": []}
    whole |= {"tool_choice": "auto", "parallel_tool_calls": True}
    events = [{"type": "response.created", "response": whole | {"output": [], "usage": None}}]
    for at, item in enumerate(output):
        place = {"output_index": at, "item_id": item["id"], "content_index": 0}
        blank = item | ({"arguments": ""} if calls else {"content": []})
        events.append({"type": "response.output_item.added", "item": blank} | place)
        if not calls:
            events.append(
                {"type": "response.content_part.added", "part": part | {"text": ""}} | place
            )
        kind = "function_call_arguments" if calls else "output_text"
        pieces = halves(item.get("arguments", text))
        events += [
            {"type": f"response.{kind}.delta", "delta": e, "logprobs": []} | place for e in pieces
        ]
        events.append({"type": "response.output_item.done", "item": item} | place)
    events.append({"type": "response.completed", "response": whole})
    return whole, [each | {"sequence_number": at} for at, each in enumerate(events)]


def messages(body, text, calls, tokens):
    content = [
        {"type": "tool_use", "id": id, "name": name, "input": given} for id, name, given in calls
    ] or [{"type": "text", "text": text}]
    whole = {"id": f"msg_{secrets.token_hex(6)}", "type": "message", "role": "assistant"}
    whole |= {"model": body["model"], "content": content}
    ending = {"stop_reason": "tool_use" if calls else "end_turn", "stop_sequence": None}
    usage = {"input_tokens": tokens[0], "output_tokens": tokens[1]}
    opening = whole | {"content": [], "usage": usage | {"output_tokens": 1}}
    events = [{"type": "message_start", "message": opening}]
    for at, block in enumerate(content):
        blank = block | ({"input": {}} if calls else {"text": ""})
        events.append({"type": "content_block_start", "index": at, "content_block": blank})
        kind, key = ("input_json_delta", "partial_json") if calls else ("text_delta", "text")
        for each in halves(json.dumps(block["input"]) if calls else text):
            delta = {"type": kind, key: each}
            events.append({"type": "content_block_delta", "index": at, "delta": delta})
        events.append({"type": "content_block_stop", "index": at})
    events += [{"type": "message_delta", "delta": ending, "usage": usage}, {"type": "message_stop"}]
    return whole | ending | {"usage": usage}, events


@pytest.fixture
def model(project, server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("ANTHROPIC_BASE_URL", server.address)
    monkeypatch.setenv("PYDANTIC_AI_NO_BANNER", "1")
    model = Model(server)

    def keys(are_set):
        for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY"):
            monkeypatch.setenv(name, KEY if are_set else "")  # as a fork's job has them

    model.keys = keys
    model.key = KEY
    keys(True)
    return model


@pytest.fixture
def edit(project):
    def edit(name, old, new):
        assert old in project.read(name)
        project.write(name, project.read(name).replace(old, new))

    return edit
