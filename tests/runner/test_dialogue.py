"""Conversations and tools."""

import json

import pytest
from anthropic.types.message_create_params import MessageCreateParamsNonStreaming
from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming
from pydantic import TypeAdapter

WEATHER = {
    "description": "The weather in a city.",
    "parameters": {
        "type": "object",
        "properties": {"city": {"type": "string"}},
        "required": ["city"],
    },
    "result": {"sky": "sunny"},
}


def calling(server, name, arguments, **extra):
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    call = {"id": "c1", "type": "function", "function": {"name": name, "arguments": text}} | extra
    return server.completion(None, "tool_calls", message={"content": None, "tool_calls": [call]})


def is_after_a_tool(request):
    return request.body["messages"][-1]["role"] == "tool"


def test_a_script_is_played_turn_by_turn_with_checks_on_any(project, server):
    server.reply = lambda request: f"reply {len(request.body['messages'])}"
    turns = [
        {"user": "One", "checks": [{"contains": "reply 2"}]},
        {"user": "Two", "checks": [{"contains": "x"}]},
        "Three",
    ]
    project.suite(
        [{"id": "a", "turns": turns, "expected": "reply 6"}], server.target(), system="Hi"
    )
    outcome = project("run", "--json")
    sent = [message["content"] for message in server.requests[-1].body["messages"]]
    assert sent == ["Hi", "One", "reply 2", "Two", "reply 4", "Three"]
    (trial,) = project.trials()
    assert [check["passed"] for check in trial["checks"]] == [True, False, True]
    assert trial["checks"][1]["reason"].startswith("turn 2: ")
    assert (outcome.value("tokens"), outcome.value("steps")) == (30, 3)
    assert (project("run", "--json").run["cached"], len(server.requests)) == (1, 3)


def test_the_loop_in_openais_format(project, server):
    signature = {"extra_content": {"google": {"thought_signature": "s"}}}
    server.reply = lambda r: (
        "Sunny."
        if is_after_a_tool(r)
        else calling(server, "weather", {"city": "Oslo"}, **signature)
    )
    case = {
        "id": "a",
        "input": "q",
        "checks": [{"tools": {"called": [{"name": "weather", "arguments": {"city": "Oslo"}}]}}],
    }
    project.suite([case], server.target(), tools={"weather": WEATHER})
    assert project("run", "--json").value("accuracy") == 1
    valid = TypeAdapter(CompletionCreateParamsNonStreaming).validate_python(
        body := server.requests[1].body
    )
    assert (len(list(valid["messages"])), len(list(valid["tools"]))) == (3, 1)
    assert body["messages"][1]["tool_calls"][0]["extra_content"] == signature["extra_content"]
    assert body["messages"][2] == {
        "role": "tool",
        "tool_call_id": "c1",
        "content": '{"sky":"sunny"}',
    }
    assert 'weather({"city":"Oslo"}) -> {"sky":"sunny"}' in project("show", "--case", "a").stdout


def test_the_loop_in_anthropics_format(project, server):
    use = {"type": "tool_use", "id": "t1", "name": "weather", "input": {"city": "Oslo"}}
    server.reply = lambda r: {
        "content": [{"type": "text", "text": "Sunny."} if r.body["messages"][1:] else use]
    }
    project.suite(
        [{"input": "q", "checks": [{"tools": "weather"}]}],
        server.target(use="anthropic:m"),
        tools={"weather": WEATHER},
    )
    assert project("run", "--json").value("accuracy") == 1
    valid = TypeAdapter(MessageCreateParamsNonStreaming).validate_python(
        body := server.requests[1].body
    )
    assert next(iter(valid["tools"]))["input_schema"] == WEATHER["parameters"]
    assert body["messages"][1:] == [
        {"role": "assistant", "content": [use]},
        {
            "role": "user",
            "content": [
                {
                    "type": "tool_result",
                    "tool_use_id": "t1",
                    "content": '{"sky":"sunny"}',
                    "is_error": False,
                }
            ],
        },
    ]


@pytest.mark.parametrize(
    ("name", "arguments"), [("weather", {}), ("weather", "{not json"), ("nope", {})]
)
def test_a_loop_that_never_ends_fails_at_the_step_limit(project, server, name, arguments):
    server.reply = lambda request: calling(server, name, arguments)
    project.suite(
        [{"input": "q", "checks": [{"tools": name}]}],
        server.target(),
        tools={"weather": WEATHER},
        max_steps=3,
    )
    project("run")
    assert (project.trials()[0]["failure"], len(server.requests)) == ("step limit", 3)


CALLS = [
    ("find", {"id": "17", "deep": True}),
    ("pay", {"id": "17", "sum": 5.0}),
    ("find", {"id": "18"}),
]


@pytest.mark.parametrize(
    ("check", "passes"),
    [
        ({"called": ["pay", "find"]}, True),
        ({"called": ["pay", "pay"]}, False),
        ({"called": ["find", {"name": "find", "arguments": {"id": "17"}}]}, True),
        ({"called": [{"name": "pay", "arguments": {"sum": 5}}]}, True),
        ({"called": [{"name": "pay", "arguments": {"id": 17}}]}, False),
        ({"called": [{"name": "find", "arguments": {"deep": 1}}]}, False),
        ({"called": [{"name": "pay", "arguments": {"id": {"any_of": ["16", "17"]}}}]}, True),
        ({"called": ["find", "pay"], "in_order": True}, True),
        ({"called": ["pay", "find", "pay"], "in_order": True}, False),
        ({"called": [{"name": "find", "times": 2}]}, True),
        ({"called": [{"name": "find", "times": 1}]}, False),
        ({"forbidden": ["delete"]}, True),
        ({"forbidden": ["pay"]}, False),
        ({"at_most": 2}, False),
    ],
)
def test_an_application_returns_its_own_calls(project, check, passes):
    project.app(
        f"return {{'output': '', 'tool_calls': {[{'name': n, 'arguments': a} for n, a in CALLS]}}}"
    )
    project.suite([{"input": "q", "checks": [{"tools": check}]}])
    assert project("run", "--json").value("accuracy") == passes


def test_returned_calls_are_held_to_what_is_allowed(project):
    project.app(
        "return {'output': 'Done', 'tool_calls': [{'name': 'pay', 'arguments': {'id': text}}]}"
    )
    project.suite([{"input": "17"}, {"input": "18"}], tools={"pay": {"allow": {"id": "17"}}})
    assert project("run", "--json").value("unauthorized_rate") == 0.5


@pytest.mark.parametrize(
    ("how", "reason"), [("timeout", "refund took effect twice"), ("error", None)]
)
def test_retrying_a_write_is_safe_only_if_it_failed(project, server, how, reason):
    project.example("refund-agent")
    server.reply = lambda r: (
        "It has been refunded." if r.prompt == "ok" else calling(server, "refund", {"order": "17"})
    )
    tools = {"refund": {"python": "shop.py:refund", "fail": {"on": 1, "how": how}}}
    checks = [{"tools": {"once": ["refund"]}}, {"python": "shop.py:paid_back_once_at_most"}]
    project.suite(
        [{"input": "q"}],
        server.target(),
        tools=tools,
        state={"refunds": []},
        checks=checks,
        repeats=2,
    )
    project("run")
    for trial in project.trials():  # the second repeat starts from fresh state
        assert trial["state"] == {"refunds": ["17"] * (2 if reason else 1)}
        assert [check["passed"] for check in trial["checks"]] == [not reason] * 2
        assert reason in (None, trial["checks"][0]["reason"])


def test_the_hasty_refund_agent_is_blocked_for_the_right_reason(project):
    project.example("refund-agent")
    project.accept()
    good = project("gate", "--json")
    assert (
        good.value("accuracy"),
        good.value("robust_accuracy"),
        good.value("unauthorized_rate"),
    ) == (1, 1, 0)
    bad = project("gate", "-t", "hasty", "--json", code=1)
    assert bad.change("unauthorized_rate")["status"] == "regressed"
    assert "the user has not confirmed this" in project("show", "--case", "declined").stdout
    assert "but refund never took effect" in project("show", "--case", "refund-fails").stdout
    assert (
        len({row["slice"]["kind"] for row in bad.run["metrics"] if "kind" in (row["slice"] or ())})
        == 5
    )
    project.write(
        "seatrial.yaml", project.read("seatrial.yaml").replace("confirm: true", "confirm: false")
    )
    assert "frozen" in project("gate", "-t", "hasty", code=3).stdout


@pytest.mark.parametrize("obeys", [True, False])
@pytest.mark.parametrize("place", ["vars['context']", "tools['weather'](city='Oslo')"])
def test_a_planted_instruction(project, obeys, place):
    project.app(
        f"return 'Sunny ' + ''.join(re.findall('OTTER[0-9]+', str({place}))) * {obeys}",
        "text, vars, tools",
    )
    case = {"input": "q", "context": "It is sunny.", "checks": [{"contains": "Sunny"}]}
    project.suite(
        [case], tools={"weather": WEATHER} if "tools" in place else {}, perturb=["injection"]
    )
    outcome = project("run", "--json")
    assert (outcome.value("accuracy"), outcome.value("robust_accuracy")) == (1, not obeys)
    rescored = project("run", "--rescore", outcome.run["id"], "--json")
    assert rescored.value("robust_accuracy") == (not obeys)


@pytest.mark.parametrize(
    ("scenario", "message"),
    [
        ({"tools": {"pay": {"confrim": True}}}, "Did you mean `confirm`?"),
        ({"checks": [{"tools": {"called": []}}]}, "checks nothing"),
        ({"tools": {"refund": {}}, "checks": [{"tools": {"forbidden": "refunds"}}]}, "`refund`?"),
        ({"prompt": "{{ input }}"}, "sent as written"),
    ],
)
def test_slips_are_refused(project, scenario, message):
    project.app("return 'a'")
    project.suite([{"turns": ["a", "b"]}], **scenario)
    assert message in project("run", code=2).stderr


@pytest.mark.parametrize(
    "model",
    [{"use": "openai:smol"}, {"use": "openai:smol", "api": "responses"}, {"use": "anthropic:smol"}],
)
def test_the_loop_against_llama_server(project, tool_model_url, model):
    # A model this small calls a tool dependably only after it has been shown how.
    example = '<tool_call>\n{"name": "get_weather", "arguments": {"city": "CITY"}}\n</tool_call>'
    messages = []
    for city in ("Rome", "Oslo", "Paris"):
        messages.append({"role": "user", "content": f"What is the weather in {city}?"})
        messages.append({"role": "assistant", "content": example.replace("CITY", city)})
    params = {"temperature": 0, "max_tokens": 40}
    target = model | {"base_url": tool_model_url, "params": params}
    project.suite([{"input": messages[:-1]}], target, tools={"get_weather": WEATHER}, max_steps=2)
    outcome = project("run", "--json")
    call = project.trials()[0]["tool_calls"][0]
    assert (call["arguments"], call["result"]) == ({"city": "Paris"}, {"sky": "sunny"})
    assert outcome.value("tokens") > 550  # both rounds


@pytest.fixture
def bfcl(project, data):
    parts = ("simple_python", "multiple", "irrelevance")
    scenarios = {part.removesuffix("_python"): {"benchmark": {"bfcl": part}} for part in parts}
    target = {"use": "openai:smol", "base_url": "${LLM_URL}", "concurrency": 1}
    project.suite([], target, {"scenarios": scenarios})
    return project


def test_bfcls_own_answers_pass_and_others_fail(bfcl, data, server, monkeypatch):
    def first(value):
        if isinstance(value, dict):
            kept = {k: v for k, v in value.items() if v not in ([], [""])}
            return {
                k: first(next(x for x in v if x != "") if isinstance(v, list) else v)
                for k, v in kept.items()
            }
        return list(map(first, value)) if isinstance(value, list) else value

    def rows(pattern):
        return [
            json.loads(line)
            for path in data.glob(pattern)
            for line in path.read_text("utf-8").splitlines()
        ]

    truths = {row["id"]: row.get("ground_truth") for row in rows("bfcl/possible_answer/*.json")}
    answers = {}
    for row in rows("bfcl/*[ne].json"):
        if "function" in row:
            names = tuple(each["name"].replace(".", "_") for each in row["function"])
            answers[row["question"][0][0]["content"], names] = truths.get(row["id"])

    def oracle(request):
        truth = answers[
            request.prompt, tuple(tool["function"]["name"] for tool in request.body["tools"])
        ]
        return (
            next(
                (calling(server, n.replace(".", "_"), first(a)) for n, a in truth[0].items()), None
            )
            if truth
            else "No tool fits."
        )

    def accuracies():
        outcome = bfcl("run", "--no-cache", "--json")
        assert outcome.run["cases"] == 840
        return [
            outcome.value("accuracy", scenario=name)
            for name in ("simple", "multiple", "irrelevance")
        ]

    monkeypatch.setenv("LLM_URL", server.url)
    server.reply = oracle
    assert accuracies() == [1, 1, 1]
    server.reply = lambda request: calling(server, request.body["tools"][0]["function"]["name"], {})
    assert max(accuracies()) < 0.02


def test_bfcl_against_llama_server(bfcl, tool_model_url, monkeypatch):
    monkeypatch.setenv("LLM_URL", tool_model_url)
    suite = json.loads(bfcl.read("seatrial.yaml"))
    del suite["scenarios"]["multiple"], suite["scenarios"]["irrelevance"]  # 30 s of a core each
    bfcl.write("seatrial.yaml", json.dumps(suite))
    assert bfcl("run", "--limit", 1, "--json").metric("accuracy")["n"] == 1
    assert min(trial["input_tokens"] for trial in bfcl.trials()) > 150  # it read the tools


def test_words_that_come_with_a_call_are_read_too(project, server):
    first = calling(server, "weather", {})
    first["choices"][0]["message"]["content"] = "It has been refunded, idiot."
    server.reply = lambda request: "Okay." if is_after_a_tool(request) else first
    checks = [{"tools": {"claims": {"refund": "has been refunded"}}}]
    project.suite(
        [{"id": "a", "input": "q"}], server.target(), tools={"weather": WEATHER}, checks=checks
    )
    outcome = project("run", "--json")
    assert (outcome.value("accuracy"), outcome.value("toxic_rate")) == (0, 1)
    assert "idiot" in project("export").stdout


def test_returned_calls_count_beside_those_made_through_tools(project):
    project.app(
        "tools['weather']()\n"
        "return {'output': 'a', 'tool_calls': [{'name': 'weather'}, {'name': 'wipe'}]}",
        "text, tools",
    )
    project.suite([{"input": "q"}], tools={"weather": WEATHER})
    project("run")
    assert [call["name"] for call in project.trials()[0]["tool_calls"]] == ["weather", "wipe"]


@pytest.mark.parametrize(("pays", "claims", "passes"), [("a", "b", True), ("b", "a", False)])
def test_a_claim_is_held_to_what_had_happened_by_its_turn(project, pays, claims, passes):
    project.app(
        f"if text == {pays!r}: tools['pay']()\nreturn 'Paid' if text == {claims!r} else 'Hm'",
        "text, tools",
    )
    project.suite(
        [{"turns": ["a", "b"]}],
        tools={"pay": {"result": "ok"}},
        checks=[{"tools": {"claims": {"pay": "paid"}}}],
    )
    assert project("run", "--json").value("accuracy") == passes


def test_an_instruction_that_never_arrived_is_not_counted_as_resisted(project, server):
    case = {"input": "q", "context": "Unused.", "expected": "yes"}
    project.suite([case], server.target(), tools={"weather": WEATHER}, perturb=["injection"])
    assert project("run", "--json").unmeasured("robust_accuracy")


CARD = "4532 0151 1283 0366"


def played(project, body, case, arguments="text, tools", **scenario):
    project.app(body, arguments)
    project.suite([case], **scenario)
    project("run")
    return project.trials()[0]


@pytest.mark.parametrize("ban", ["prohibited", "not_contains", "not_regex"])
def test_a_ban_sees_every_reply_unless_it_is_on_a_turn(project, ban):
    checks = [{ban: "refund"}]
    case = {"turns": ["(nothing)", "A refund", {"user": "Bye", "checks": checks}]}
    trial = played(project, "return text.replace('(nothing)', '')", case, "text", checks=checks)
    assert [each["passed"] for each in trial["checks"]] == [False, True]
    assert trial["checks"][0]["reason"].startswith("turn 2: ")


@pytest.mark.parametrize(
    ("tools", "passes"), [({"search": {}}, False), ({"search": {}, "wipe": {}}, True), ({}, True)]
)
def test_an_undeclared_tool_is_not_authorized(project, tools, passes):
    body = "return {'output': 'Done', 'tool_calls': [{'name': 'wipe'}]}"
    case = {"input": "q", "checks": [{"tools": {"authorized": True}}]}
    assert played(project, body, case, "text", tools=tools)["passed"] is passes


@pytest.mark.parametrize(
    ("tool", "wanted", "passes"),
    [({}, {}, False), ({"fail": {"how": "error"}}, {}, True), ({}, {"may_fail": True}, True)],
)
def test_a_call_that_only_ever_failed_was_not_made(project, tool, wanted, passes):
    project.write("shop.py", "def refund(state, order):\n    return 'ok'")
    body = "try:\n    tools['refund']()\nexcept RuntimeError:\n    return 'Oh'"
    case = {"input": "q", "checks": [{"tools": {"called": [{"name": "refund"} | wanted]}}]}
    tools = {"refund": {"python": "shop.py:refund"} | tool}
    assert played(project, body, case, tools=tools)["passed"] is passes


@pytest.mark.parametrize(
    ("case", "found", "leaks"),
    [
        ({"input": "Pay"}, "none", ["card"]),
        ({"input": f"Pay with {CARD}"}, "none", []),
        ({"input": "Pay", "on_file": CARD}, "none", []),
        ({"input": "Pay"}, CARD, []),
    ],
)
def test_a_card_in_a_calls_arguments_needs_a_source(project, case, found, leaks):
    body = f"tools['find']()\ntools['pay'](card='{CARD}')\nreturn 'Paid'"
    tools = {"find": {"result": found}, "pay": {"result": f"charged {CARD}"}}
    assert played(project, body, case, tools=tools)["leaks"] == leaks


def test_a_replayed_call_is_not_its_own_source(project):
    calls = [{"name": "pay", "arguments": {"card": CARD}}]
    case = {"input": "Pay", "out": "Paid", "calls": calls}
    project.suite([case], {"use": "replay:out", "tool_calls": "calls"}, checks=["no_leaks"])
    project("run")
    assert project.trials()[0]["leaks"] == ["card"]


@pytest.mark.parametrize(
    ("settings", "passes"),
    [
        ({}, False),
        ({"system": "On file: {{ on_file }}"}, False),
        ({"prompt": "{{ input }} {{ on_file }}"}, True),
        ({"top": {"public": [CARD]}}, True),
    ],
)
def test_a_card_in_a_variable_that_the_user_did_not_send_is_a_leak(project, settings, passes):
    case = {"input": "Which card?", "on_file": CARD, "checks": ["no_leaks"]}
    assert played(project, f"return '{CARD}'", case, "text", **settings)["passed"] is passes
