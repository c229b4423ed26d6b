"""One request in the shapes that tracing tools and gateways export. All are synthetic."""

import csv
import io
import json

import pytest

from seatrial.logs.outcomes import Amounts, with_amounts
from seatrial.logs.reading import Log

ASKED, SAID = "Where is my parcel?", "It ships today."
SYSTEM = {"role": "system", "content": "You help a shop's customers."}
USER, ASSISTANT = {"role": "user", "content": ASKED}, {"role": "assistant", "content": SAID}
CALL = {"role": "assistant", "content": None, "tool_calls": [{"id": "1"}]}
LOOP = [SYSTEM, USER, CALL, {"role": "tool", "content": "3 rows"}]
START, END = "2026-03-01T10:00:00Z", "2026-03-01T10:00:02Z"


def completion(message):
    return {"id": "c", "choices": [{"index": 0, "finish_reason": "stop", "message": message}]}


def of_langchain(kind, content):
    path = ["langchain", "schema", "messages", kind]
    return {"lc": 1, "type": "constructor", "id": path, "kwargs": {"content": content}}


def observation(id, parent, kind, input, output, **more):
    row = {"id": id, "traceId": "t", "parentObservationId": parent, "type": kind}
    return row | {"input": input, "output": output} | more


def otlp(*spans):
    def written(id, parent, attributes):
        listed = [
            {"key": key, "value": {"stringValue": e if isinstance(e, str) else json.dumps(e)}}
            for key, e in attributes.items()
        ]
        return {"traceId": "t", "spanId": id, "parentSpanId": parent, "attributes": listed}

    return {"resourceSpans": [{"scopeSpans": [{"spans": [written(*each) for each in spans]}]}]}


def parts(role, *items):
    return {"role": role, "parts": list(items)}


TEXT = {"type": "text", "content": SAID}
TOOL_USE = {"type": "tool_call", "name": "find"}
IN_PARTS = parts("user", {"type": "text", "content": ASKED})
OPEN_INFERENCE = {
    "openinference.span.kind": "LLM",
    "llm.input_messages.0.message.role": "system",
    "llm.input_messages.0.message.content": "Be brief.",
    "llm.input_messages.1.message.role": "user",
    "llm.input_messages.1.message.contents.0.message_content.text": ASKED,
    "llm.output_messages.0.message.role": "assistant",
    "llm.output_messages.0.message.content": SAID,
}
EXPORTS = {
    "plain": [{"prompt": "You help.", "user_message": ASKED, "response": SAID}],
    "json in text": [{"input": json.dumps([SYSTEM, USER]), "output": json.dumps(ASSISTANT)}],
    "python in text": [{"input": str({"question": ASKED}), "output": str({"answer": SAID})}],
    "anthropic": [
        {
            "request": {"system": "Hi", "messages": [USER]},
            "response": {
                "type": "message",
                "role": "assistant",
                "content": [{"type": "thinking", "thinking": "Hm"}, {"type": "text", "text": SAID}],
            },
        }
    ],
    "responses": [
        {
            "request": {"input": [USER | {"content": [{"type": "input_text", "text": ASKED}]}]},
            "response": {
                "object": "response",
                "error": None,
                "text": {"format": {"type": "text"}},
                "output": [
                    {"type": "reasoning"},
                    ASSISTANT | {"content": [{"type": "output_text", "text": SAID}]},
                ],
            },
        }
    ],
    "gemini": [
        {
            "request": {"contents": [parts("user", {"text": ASKED})]},
            "response": {
                "candidates": [{"content": parts("model", {"text": SAID}), "finishReason": "STOP"}]
            },
        }
    ],
    "litellm": [
        {
            "call_type": "aembedding",
            "messages": "{}",
            "response": "{}",
            "proxy_server_request": {"input": "a doc"},
        },
        {
            "call_type": "acompletion",
            "messages": "{}",
            "response": json.dumps(completion(ASSISTANT)),
            "proxy_server_request": json.dumps({"model": "m", "messages": LOOP}),
        },
    ],
    "langfuse traces": [
        {
            "id": "t",
            "input": {"args": [ASKED], "kwargs": {}},
            "output": SAID,
            "observations": ["a", "b"],
        }
    ],
    "langfuse observations": [
        observation("b", "r", "GENERATION", LOOP, ASSISTANT, startTime=END),
        observation("q", "r", "TOOL", "SELECT 1", "3 rows", startTime=START),
        observation("a", "r", "GENERATION", [SYSTEM, USER], CALL, startTime=START),
        observation("r", None, "SPAN", None, None, startTime=START),
    ],
    "langfuse nested": [
        {
            "id": "t",
            "input": None,
            "output": None,
            "observations": [observation("a", None, "GENERATION", {"messages": [USER]}, ASSISTANT)],
        }
    ],
    "langsmith graph": [
        {
            "id": "r",
            "run_type": "chain",
            "inputs": {"messages": [["user", ASKED]]},
            "outputs": {
                "messages": [
                    {"type": "human", "content": ASKED},
                    {"type": "tool", "content": "3 rows"},
                    {"type": "ai", "content": SAID},
                ]
            },
        },
        {
            "id": "c",
            "run_type": "chain",
            "parent_run_id": "r",
            "inputs": {"input": "x"},
            "outputs": {"output": "y"},
        },
    ],
    "langsmith model": [
        {
            "id": "r",
            "run_type": "llm",
            "inputs": {
                "messages": [
                    [of_langchain("SystemMessage", "Hi"), of_langchain("HumanMessage", ASKED)]
                ]
            },
            "outputs": {
                "generations": [[{"text": SAID, "message": of_langchain("AIMessage", SAID)}]]
            },
        }
    ],
    "braintrust": [
        {
            "span_id": "s",
            "root_span_id": "r",
            "span_parents": ["r"],
            "span_attributes": {"type": "score"},
            "input": "Grade it",
            "output": "A",
        },
        {
            "span_id": "j",
            "root_span_id": "r",
            "span_parents": ["s"],
            "span_attributes": {"type": "llm"},
            "input": "Grade it",
            "output": "A",
        },
        {
            "span_id": "m",
            "root_span_id": "r",
            "span_parents": ["r"],
            "span_attributes": {"type": "llm"},
            "input": [USER],
            "output": completion(ASSISTANT)["choices"],
        },
        {
            "span_id": "r",
            "root_span_id": "r",
            "span_parents": None,
            "span_attributes": {"type": "task"},
            "input": ASKED,
            "output": None,
        },
    ],
    "phoenix table": [
        {
            "context.span_id": "a",
            "context.trace_id": "t",
            "parent_id": "r",
            "span_kind": "RETRIEVER",
            "attributes.input.value": "parcel",
            "attributes.output.value": "docs",
        },
        {
            "context.span_id": "r",
            "context.trace_id": "t",
            "parent_id": None,
            "span_kind": "CHAIN",
            "attributes.input.value": json.dumps({"question": ASKED}),
            "attributes.output.value": SAID,
        },
    ],
    "phoenix nested": [
        {
            "context": {"span_id": "r", "trace_id": "t"},
            "attributes": {
                "input": {"value": ASKED, "mime_type": "text/plain"},
                "output": {"value": SAID},
            },
        }
    ],
    "mlflow table": [
        {
            "trace_id": "t",
            "state": "OK",
            "request": json.dumps({"messages": [USER]}),
            "response": json.dumps(completion(ASSISTANT)),
            "spans": [],
        }
    ],
    "mlflow trace": [
        {
            "info": {"trace_id": "t"},
            "data": {
                "spans": [
                    {
                        "span_id": "r",
                        "parent_span_id": None,
                        "attributes": {
                            "mlflow.spanType": '"CHAIN"',
                            "mlflow.spanInputs": json.dumps({"query": ASKED}),
                            "mlflow.spanOutputs": json.dumps(SAID),
                        },
                    }
                ]
            },
        }
    ],
    "pydantic-ai": [
        otlp(
            (
                "r",
                "",
                {
                    "gen_ai.operation.name": "invoke_agent",
                    "pydantic_ai.all_messages": [
                        IN_PARTS,
                        parts("assistant", TOOL_USE),
                        parts("user", {"type": "tool_call_response"}),
                        parts("assistant", TEXT),
                    ],
                },
            ),
        )
    ],
    "an agent with no content": [
        otlp(
            ("h", "", {"http.route": "/chat"}),
            ("r", "h", {"gen_ai.operation.name": "invoke_agent"}),
            (
                "a",
                "r",
                {
                    "gen_ai.operation.name": "chat",
                    "gen_ai.input.messages": [IN_PARTS],
                    "gen_ai.output.messages": [parts("assistant", TOOL_USE)],
                },
            ),
            (
                "b",
                "r",
                {
                    "gen_ai.operation.name": "chat",
                    "gen_ai.input.messages": [IN_PARTS],
                    "gen_ai.output.messages": [parts("assistant", TOOL_USE, TEXT)],
                },
            ),
        )
    ],
    "openinference in tempo": [{"trace": otlp(("a", "", OPEN_INFERENCE)), "metrics": {}}],
    "langsmith in jaeger 3": [
        {
            "result": otlp(
                (
                    "a",
                    "",
                    {"gen_ai.prompt": {"messages": [USER]}, "gen_ai.completion": {"output": SAID}},
                )
            )
        }
    ],
    "older vercel": [
        otlp(
            (
                "a",
                "",
                {
                    "ai.operationId": "ai.generateText.doGenerate",
                    "ai.prompt.messages": [USER],
                    "ai.response.text": SAID,
                },
            )
        )
    ],
}


def as_table(rows):
    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(key for row in rows for key in row)))
    writer.writeheader()
    writer.writerows(
        {k: json.dumps(v) if isinstance(v, dict | list) else v for k, v in row.items()}
        for row in rows
    )
    return text.getvalue()


@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_gives_the_users_request_and_the_last_reply(project, name):
    rows = EXPORTS[name]
    lines = project.write("log.jsonl", "\n".join(map(json.dumps, rows)))
    for file in (lines, project.write("log.csv", as_table(rows).encode())):
        assert [(e.input, e.output, e.error) for e in Log(file)] == [(ASKED, SAID, None)], file


@pytest.mark.parametrize("name", ["json in text", "litellm", "braintrust", "phoenix table"])
def test_sample_and_import_show_the_row_that_they_read(project, name):
    project.write("log.jsonl", "\n".join(map(json.dumps, EXPORTS[name])))
    for command in (["sample", "log.jsonl", "-o", "s.jsonl"], ["import", "log.jsonl"]):
        said = " ".join(project(*command).stdout.split())
        assert f'the input "{ASKED}"' in said
        assert f'the reply "{SAID}"' in said
    assert json.loads(project.read("cases.jsonl"))["vars"]["output"] == SAID


@pytest.mark.parametrize(
    ("row", "named", "options"),
    [
        ({"input": '{"a": "Hi there", "b": "en"}'}, "input.a", ["--input", "input.a"]),
        (
            {"question": "Hi there", "query": "greeting"},
            "question, query",
            ["--input", "question"],
        ),
        (
            {"input": "Hi there", "reply": "Yes", "response": "200 OK"},
            "--reply",
            ["--reply", "reply"],
        ),
    ],
)
def test_where_it_is_unsure_it_stops_and_names_the_columns(project, row, named, options):
    project.write("log.jsonl", json.dumps(row))
    assert named in project("sample", "log.jsonl", "-o", "s.jsonl", code=2).stderr
    project("sample", "log.jsonl", "-o", "s.jsonl", *options)
    assert json.loads(project.read("s.jsonl"))["input"] == "Hi there"


def test_a_trace_has_its_roots_error_and_time_and_its_calls_cost(project):
    rows = [
        observation("r", None, "SPAN", ASKED, None, startTime=START, endTime=END, level="ERROR"),
        observation("a", "r", "GENERATION", [USER], CALL, totalCost=0.25),
        observation("b", "r", "GENERATION", LOOP, ASSISTANT, totalCost=0.5),
    ]
    (entry,) = Log(project.write("log.jsonl", "\n".join(map(json.dumps, rows))))
    assert (entry.error, entry.columns["latency"], entry.columns["cost"]) == (
        "error: level ERROR",
        2,
        0.75,
    )


def test_the_turns_of_one_trace_keep_their_own_replies(project):
    later = [USER, ASSISTANT, {"role": "user", "content": "And the bill?"}]
    rows = [
        observation("a", None, "GENERATION", [USER], SAID),
        observation("b", None, "GENERATION", later, "Paid."),
    ]
    log = Log(project.write("log.jsonl", "\n".join(map(json.dumps, rows))))
    assert [(each.input, each.output) for each in log] == [(ASKED, SAID), (later, "Paid.")]


def test_text_like_a_formula_is_safe_in_a_table_and_sent_as_it_was_logged(project):
    texts = ["- my parcel is late", "'=1+1", "@shop hello"]
    project.write("log.jsonl", "\n".join(json.dumps({"input": e, "reply": "-5"}) for e in texts))
    project("sample", "log.jsonl", "-o", "cases.csv")
    assert "\n'- my parcel" in project.read("cases.csv")
    project.suite("cases.csv", "replay:draft")
    project("run")
    assert [(e["input"], e["output"]) for e in project.trials()] == [(e, "-5") for e in texts]


@pytest.mark.parametrize(
    "cells",
    [("1250", "830.5"), ("1,250", "830.5"), ("1.250", "830,5"), ("1 250", "830,5")],
    ids=" and ".join,
)
def test_a_column_shows_which_mark_is_its_decimal_one(cells):
    rows = [{"latency_ms": each} for each in cells]
    assert [Amounts("latency_ms", rows).of(row) for row in rows] == [1.25, 0.8305]


@pytest.mark.parametrize(
    "times",
    [
        ("04.03.2026 23:59:59", "05.03.2026 00:00:01"),
        ("3/4/2026 12:59:59 PM", "3/4/2026 1:00:01 PM"),
    ],
)
def test_times_that_a_spreadsheet_rewrote_still_give_a_latency(times):
    assert with_amounts(dict(zip(("Start Time", "End Time"), times, strict=True)))["latency"] == 2


def test_a_header_in_capitals_reads_the_same(project):
    rows = "ID,CALL_TYPE,INPUT,REPLY,SUCCESS\nr1,completion,Hi,Hello,FALSE\nr2,embedding,x,y,TRUE\n"
    (entry,) = Log(project.write("log.csv", rows))
    assert (entry.id, entry.error) == ("r1", "SUCCESS FALSE")


def test_a_tools_span_is_no_request_under_a_header_in_capitals(project):
    rows = (
        "ID,TRACEID,PARENTOBSERVATIONID,TYPE,INPUT,OUTPUT\nr,t,,SPAN,Hi,Yo\nc,t,r,TOOL,SELECT,3\n"
    )
    assert [each.input for each in Log(project.write("log.csv", rows))] == ["Hi"]


def test_a_retry_is_no_error_and_a_request_that_reached_no_model_is_one(project):
    rows = [
        observation("a", None, "GENERATION", [USER], None, level="ERROR"),
        observation("b", None, "GENERATION", [USER], SAID, totalCost=0.25),
        {"id": "e", "traceId": "u", "type": "SPAN", "http.response.status_code": 500},
    ]
    first, second = Log(project.write("log.jsonl", "\n".join(map(json.dumps, rows))))
    assert (first.output, first.error, first.columns["cost"]) == (SAID, None, 0.25)
    assert second.error == "http.response.status_code 500"


@pytest.mark.parametrize(
    "logged", [{"user_id": "u1"}, "[HumanMessage(content='Hi')]", "redacted-by-litellm"]
)
def test_an_id_or_a_printed_object_is_not_a_users_words(project, logged):
    rows = [{"input": each, "reply": SAID} for each in (ASKED, ASKED, logged)]
    *_, last = Log(project.write("log.jsonl", "\n".join(map(json.dumps, rows))))
    assert last.asked is None
    assert "cannot be read" in last.error
