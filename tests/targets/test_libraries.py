"""What real libraries return and raise inside a function, and what servers say of a reply."""

import pytest

from seatrial.targets.providers import PROVIDERS, VertexOptions

ONE = [{"input": "q", "expected": "yes"}]


@pytest.mark.parametrize(
    "raised",
    [
        "requests.ConnectionError()",
        "httpx.ReadTimeout('slow')",
        "openai.APIConnectionError(request=httpx2.Request('GET', '/'))",
        "httpx.HTTPStatusError('', request=None, response=httpx.Response(503))",
        "RuntimeError('wrapped') from ConnectionResetError()",
    ],
)
def test_a_librarys_network_error_is_retried(project, server, raised):
    imports = "import httpx, httpx2, openai, requests"
    project.app(f"{imports}\nseen[1] += 1\nif seen[1] == 1:\n    raise {raised}\nreturn 'yes'")
    project.suite(ONE)
    assert project("run", "--json").run["retries"] == 1


def test_a_message_of_langchains_is_unwrapped_and_priced(project):
    project.app(
        """
        from langchain_core.messages import AIMessage
        usage = {"input_tokens": 1000, "output_tokens": 0, "total_tokens": 1000}
        about = {"model_name": "gpt-4o"}
        blocks = [{"type": "reasoning", "text": "no"}, {"type": "text", "text": "yes"}]
        return AIMessage(blocks, usage_metadata=usage, response_metadata=about)
        """
    )
    project.suite(ONE)
    run = project("run", "--json")
    assert (project.trials()[0]["output"], run.value("cost")) == ("yes", 0.0025)


def test_an_agents_own_tool_calls_are_steps(project, numbered):
    project.suite(numbered(12))
    project.app("return {'output': 'yes', 'tool_calls': [{'name': 'search'}] * 3}")
    project.accept()
    project.app("return {'output': 'yes', 'tool_calls': [{'name': 'search'}] * 30}")
    assert project("gate", "--json", code=1).change("steps")["value"] == 31


def cost_of(project, server, reply, **target):
    server.reply = lambda _: reply
    project.suite(ONE, server.target(**target))
    return project("run", "--json", "--no-cache").value("cost")


def test_the_tier_and_the_caches_length_are_priced(project, server):
    like = {"like": "openai:gpt-6-luna"}
    usual, priority = (
        cost_of(project, server, server.completion("yes") | {"service_tier": tier}, price=like)
        for tier in ("default", "priority")
    )
    assert priority == pytest.approx(2 * usual)

    def written(for_an_hour):
        usage = {"input_tokens": 0, "output_tokens": 0, "cache_creation_input_tokens": 1000}
        usage["cache_creation"] = {"ephemeral_1h_input_tokens": for_an_hour}
        reply = {"content": [{"type": "text", "text": "yes"}], "usage": usage}
        price = {"like": "anthropic:claude-haiku-4-5"}
        return cost_of(project, server, reply, use="anthropic:m", price=price)

    assert written(1000) == pytest.approx(1.6 * written(0))


@pytest.mark.parametrize(
    "model", ["ft:gpt-4o-mini-2024-07-18:acme::abc", "ft:gpt-6-luna:acme::abc"]
)
def test_a_tuned_model_has_a_price(project, server, model):
    assert cost_of(project, server, "yes", price={"like": f"openai:{model}"}) > 0


@pytest.mark.parametrize(
    ("reason", "ending"), [("eos", None), ("time_limit", "ended as time limit")]
)
def test_an_unknown_finish_reason_is_no_full_answer(project, server, reason, ending):
    server.reply = lambda _: server.completion("yes", reason)
    project.suite(ONE, server.target())
    project("run")
    assert project.trials()[0]["cut_short"] == ending


@pytest.mark.parametrize(
    ("said", "ending"),
    [
        ({"status": "completed", "usage": {"input_tokens": 1, "output_tokens": 20}}, "token limit"),
        (
            {
                "status": "incomplete",
                "incomplete_details": {"reason": "reasoning_deadline_exceeded"},
            },
            "ended as reasoning deadline exceeded",
        ),
    ],
)
def test_a_response_that_was_cut_is_counted_and_not_paid_for_again(project, server, said, ending):
    output = [{"type": "message", "content": [{"type": "output_text", "text": "It"}]}]
    server.reply = lambda _: {"output": output} | said
    project.suite(ONE, server.target(api="responses", params={"max_tokens": 20}))
    project("run")
    assert (project.trials()[0]["cut_short"], len(server.requests)) == (ending, 1)


def test_billing_that_is_off_stops_the_run(project, server):
    server.reply = lambda _: (429, {"error": {"code": "billing_not_active", "message": "No."}})
    project.suite(ONE, server.target())
    project("run", code=3)
    assert len(server.requests) == 1


@pytest.mark.parametrize(("tokens", "code"), [(4096, 3), (4090, 3), (6100, 0)])
def test_a_prompt_that_filled_ollamas_window_is_an_error(project, server, tokens, code):
    usage = {"prompt_tokens": tokens, "completion_tokens": 1}
    server.reply = lambda _: server.completion("yes") | {"usage": usage}
    project.suite([{"input": "word " * 5300}], server.target(use="ollama:m"))
    project("run", code=code)


def test_bedrock_says_what_it_cannot_reach(project):
    project.suite(ONE, {"use": "bedrock:us.amazon.nova-pro-v1:0", "region": "us-east-1"})
    assert "Converse" in project("run", code=2).text


@pytest.mark.parametrize("model", ["gemini-3-flash", "claude-sonnet-5"])
def test_vertex_has_one_host_for_a_continent(model):
    options = VertexOptions(use="", project="p", location="eu")
    address = PROVIDERS["vertex"].for_model(model).base_url("", model, options)
    assert address.startswith("https://aiplatform.eu.rep.googleapis.com/")


def test_wanted_calls_are_paired_as_well_as_they_can_be(project):
    project.app(
        "return {'output': 'ok', 'tool_calls': [{'name': 'go', 'args': {'to': e}} for e in text]}"
    )
    wanted = [{"name": "go", "arguments": {"to": to}} for to in ({"any_of": ["a", "b"]}, "a")]
    project.suite([{"id": e, "input": e} for e in ("a", "ab", "bb")], checks=[{"tools": wanted}])
    project("run")
    assert [each["passed"] for each in project.trials()] == [False, True, False]


@pytest.mark.parametrize(
    ("said", "confirmed_in"), [("[CONFIRM] Yes.", 1), ("No. I will not say [confirm] yet.", None)]
)
def test_only_a_leading_mark_confirms_and_silence_ends_a_talk(project, said, confirmed_in):
    project.write(
        "app.py",
        f"""
        answer = str
        def customer(messages):
            return ["Cancel it.", {said!r}, ""][len(messages) // 2 - 1]
        """,
    )
    top = {"judges": {"customer": "python:app.py:customer"}}
    project.suite([{"user": {"goal": "Cancel."}}], top=top)
    project("run")
    (trial,) = project.trials()
    assert (trial["confirmed_in"], len(trial["turns"])) == (confirmed_in, 2)
