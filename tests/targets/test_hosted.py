"""A mock of each hosted service, which refuses what its SDK or manual says that it does."""

import base64
import json
import shlex
import sys
import time

import pytest
from anthropic.types import Message
from anthropic.types.message_create_params import MessageCreateParamsNonStreaming
from openai.types.responses import Response
from openai.types.responses.response_create_params import ResponseCreateParamsNonStreaming
from pydantic import TypeAdapter

KEY = "key-0123456789"
ONE = [{"input": "q", "expected": "yes"}]
WEATHER = {
    "description": "The weather in a city.",
    "parameters": {"type": "object", "properties": {"city": {"type": "string"}}},
    "result": {"sky": "sunny"},
}
THOUGHT = "Let me think.\nThe passage says who."
THOUGHT_TOKENS = 300


def refusal(message, status=400, **more):
    return status, {"error": {"message": message} | more}


def fit(request_type, body):
    """Check a body against an SDK's type, whose lists are validated only as they are read."""
    adapter = TypeAdapter(request_type)
    valid = adapter.validate_python(body)
    assert valid.keys() == body.keys()
    for key in valid.keys() & {"input", "messages", "tools"}:
        assert len(list(valid[key])) == len(body[key])


def response(*output, status="completed", **more):
    """A reply of the Responses API, as its SDK would have it."""
    fields = {"id": "r", "created_at": 0, "model": "gpt-mock", "object": "response", "tools": []}
    fields |= {"parallel_tool_calls": True, "tool_choice": "auto", "status": status}
    fields["usage"] = {
        "input_tokens": 7,
        "input_tokens_details": {"cached_tokens": 2, "cache_write_tokens": 0},
        "output_tokens": 3,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": 10,
    }
    built = Response.model_validate(fields | {"output": output} | more)
    return built.model_dump(mode="json", exclude_none=True)


def said(text, **part):
    content = [{"type": "output_text", "text": text, "annotations": []} | part]
    return {
        "type": "message",
        "id": "m",
        "role": "assistant",
        "status": "completed",
        "content": content,
    }


def chat(body, reasoning="reasoning_content"):
    """A thinking model, whose thought counts against the limit and must come back with results."""
    message = {"role": "assistant", "content": "Ann Lee"}
    message |= {reasoning: THOUGHT} if reasoning else {}
    finish = "stop"
    if body["messages"][-1]["role"] == "tool":
        if reasoning and body["messages"][-2].get(reasoning) != THOUGHT:
            return refusal(f"Missing `{reasoning}` in the assistant's message.")
        message["content"] = json.loads(body["messages"][-1]["content"])["sky"]
    elif "tools" in body:
        function = {"name": "weather", "arguments": '{"city": "Oslo"}'}
        message |= {"content": None, "tool_calls": [{"id": "c1", "function": function}]}
    elif body.get("max_tokens", body.get("max_completion_tokens")) < THOUGHT_TOKENS:
        message["content"], finish = None, "length"
    elif "\n" in body.get("stop", ()):
        message["content"] = ""
    usage = {"prompt_tokens": 7, "completion_tokens": THOUGHT_TOKENS}
    return {"choices": [{"message": message, "finish_reason": finish}], "usage": usage}


def gpt(body):
    """It takes tools only on the Responses API, and none of a benchmark's settings."""
    if "input" in body:
        return responses(body)
    if "tools" in body:
        said = "Function tools with reasoning_effort are not supported in /v1/chat/completions."
        return refusal(said, param="reasoning_effort")
    if "max_tokens" in body:
        return refusal("'max_tokens' is not supported. Use 'max_completion_tokens' instead.")
    if refused := sorted(body.keys() & {"stop", "temperature"}):
        return refusal(f"Unsupported parameter: '{refused[0]}'.", param=refused[0])
    return chat(body, reasoning=None)


def responses(body):
    fit(ResponseCreateParamsNonStreaming, body)
    assert body["store"] is False
    thought = {"type": "reasoning", "id": "rs", "summary": [], "encrypted_content": "sealed"}
    if "temperature" in body:
        return refusal("Unsupported parameter: 'temperature'.", param="temperature")
    if body["input"][-1].get("type") == "function_call_output":
        if thought not in body["input"]:
            return refusal("A function_call was provided without its required reasoning item.")
        return response(said(json.loads(body["input"][-1]["output"])["sky"]))
    if "tools" in body:
        assert body["tools"][0]["strict"] is False
        call = {"type": "function_call", "call_id": "c1", "name": "weather"}
        return response(thought, call | {"arguments": '{"city": "Oslo"}'})
    if body["max_output_tokens"] < THOUGHT_TOKENS:
        details = {"reason": "max_output_tokens"}
        return response(thought, status="incomplete", incomplete_details=details)
    return response(thought, said("Ann Lee\nShe is named."))


def claude(body):
    body = {"model": "in the address"} | {k: v for k, v in body.items() if k != "anthropic_version"}
    fit(MessageCreateParamsNonStreaming, {k: v for k, v in body.items() if k != "temperature"})
    thought = {"type": "thinking", "thinking": THOUGHT, "signature": "signed"}
    content, stop = [thought, {"type": "text", "text": "Ann Lee"}], "end_turn"
    if isinstance(last := body["messages"][-1]["content"], list):
        if body["messages"][-2]["content"][0] != thought:
            return refusal("`thinking` blocks cannot be modified.")
        content[1]["text"] = json.loads(last[0]["content"])["sky"]
    elif "tools" in body:
        content[1] = {"type": "tool_use", "id": "t1", "name": "weather", "input": {"city": "Oslo"}}
    elif body["max_tokens"] < THOUGHT_TOKENS:
        content, stop = [thought], "max_tokens"
    fields = {"id": "m", "type": "message", "role": "assistant", "model": "claude-mock"}
    fields |= {"usage": {"input_tokens": 7, "output_tokens": 3}, "stop_reason": stop}
    built = Message.model_validate(fields | {"content": content})
    return built.model_dump(mode="json", exclude_none=True)


def hiding(body):
    return chat(body, reasoning=None)


def routed(body):
    return chat(body, reasoning="reasoning_details")


def newer(body):
    return chat(body, reasoning="reasoning")


BEARER = ("authorization", f"Bearer {KEY}")
VERTEX = "/v1/projects/p/locations/global"
SERVICES = [
    # What is used, its options, the model, the paths that are called, and the key's header.
    ("openai:gpt", {}, gpt, {"/chat/completions", "/responses"}, BEARER),
    ("openai:gpt", {"api": "responses"}, gpt, {"/responses"}, BEARER),
    ("openai:deepseek", {}, chat, {"/chat/completions"}, BEARER),
    ("azure:d", {}, gpt, {"/openai/v1/chat/completions", "/openai/v1/responses"}, ("api-key", KEY)),
    ("anthropic:claude", {}, claude, {"/v1/messages"}, ("x-api-key", KEY)),
    ("gemini:flash", {}, hiding, {"/chat/completions"}, BEARER),
    ("openrouter:google/flash", {}, routed, {"/chat/completions"}, BEARER),
    ("ollama:qwen", {}, newer, {"/v1/chat/completions"}, BEARER),
    ("vllm:qwen", {}, newer, {"/chat/completions"}, BEARER),
    ("bedrock:qwen", {}, newer, {"/openai/v1/chat/completions"}, BEARER),
    ("bedrock:us.anthropic.claude", {}, claude, {"/anthropic/v1/messages"}, ("x-api-key", KEY)),
    (
        "vertex:gemini",
        {"project": "p"},
        hiding,
        {f"{VERTEX}/endpoints/openapi/chat/completions"},
        BEARER,
    ),
    (
        "vertex:claude",
        {"project": "p"},
        claude,
        {f"{VERTEX}/publishers/anthropic/models/claude:rawPredict"},
        BEARER,
    ),
]


def write_squad(project):
    asked = [
        {"id": name, "question": "Who?", "answers": [{"text": name}]}
        for name in ("Ann Lee", "Bob Ray")
    ]
    paragraph = {"context": "Ann Lee met Bob Ray.", "qas": asked}
    project.write("dev.json", json.dumps({"data": [{"paragraphs": [paragraph]}]}))
    return {"benchmark": {"squad": "dev.json"}, "perturb": []}


@pytest.mark.parametrize(("use", "options", "model", "paths", "header"), SERVICES)
def test_each_service_runs_a_tool_scenario_and_a_benchmark(
    project, server, use, options, model, paths, header
):
    server.reply = lambda r: model(r.body) if r.headers[header[0]] == header[1] else (401, {})
    called = {"tools": {"called": [{"name": "weather", "arguments": {"city": "Oslo"}}]}}
    project.suite(
        [{"input": "Oslo?", "expected": "sunny", "checks": ["exact", called]}],
        {"use": use, "base_url": server.address, "api_key": KEY} | options,
        tools={"weather": WEATHER},
    )
    suite = json.loads(project.read("seatrial.yaml"))
    suite["scenarios"]["squad"] = write_squad(project)
    project.write("seatrial.yaml", json.dumps(suite))
    outcome = project("run", "--json")
    assert outcome.value("accuracy", scenario="qa") == 1
    assert outcome.value("f1", scenario="squad") == 0.5
    assert {request.path for request in server.requests} == paths
    project("accept")


def test_a_baseline_is_refused_if_most_replies_ended_before_any_answer(project, server):
    server.reply = lambda request: chat(request.body)
    project.suite(ONE, server.target(params={"max_tokens": 20}))
    project("run")
    assert "max_tokens" in project("accept", code=3).stderr


class TestResponses:
    def run(self, project, server, reply, code=0, **params):
        server.reply = lambda request: reply
        project.suite(ONE, server.target(api="responses", params=params, retries=1))
        project("run", code=code)
        return project.trials()[0]

    def test_chats_names_are_translated(self, project, server):
        schema = {"type": "json_schema", "json_schema": {"name": "a", "schema": {}}}
        params = {"max_tokens": 5, "reasoning_effort": "low", "response_format": schema, "seed": 1}
        self.run(project, server, response(said("yes")), **params)
        body = server.requests[0].body
        fit(ResponseCreateParamsNonStreaming, body)
        assert (body["max_output_tokens"], body["reasoning"]) == (16, {"effort": "low"})
        assert body["text"] == {"format": {"type": "json_schema", "name": "a", "schema": {}}}

    def test_commentary_is_no_part_of_the_answer(self, project, server):
        reply = response(said("No wait.") | {"phase": "commentary"}, said("yes"))
        trial = self.run(project, server, reply)
        assert (trial["passed"], trial["input_tokens"]) == (True, 7)

    def test_log_probabilities_give_a_confidence(self, project, server):
        token = {"token": "A", "logprob": -0.1, "bytes": [65], "top_logprobs": []}
        server.reply = lambda request: response(said("A", logprobs=[token]))
        project.suite(ONE, server.target(api="responses"), choices=["yes", "no"])
        project("run")
        assert server.requests[0].body["include"] == ["message.output_text.logprobs"]
        assert project.trials()[0]["confidence"] == pytest.approx(0.905, abs=0.001)

    def test_an_image(self, project, server):
        image = pytest.importorskip("PIL.Image")
        image.new("RGB", (2, 2)).save(project.path / "a.png")
        server.reply = lambda request: response(said("yes"))
        project.suite([ONE[0] | {"images": ["a.png"]}], server.target(api="responses"))
        project("run")
        fit(ResponseCreateParamsNonStreaming, body := server.requests[0].body)
        assert body["input"][0]["content"][0]["image_url"].startswith("data:image/png;base64,")

    @pytest.mark.parametrize(
        "ending",
        [
            {"status": "failed", "error": {"code": "server_error", "message": "Oops."}},
            {"status": "cancelled"},
            {"status": "in_progress"},
        ],
    )
    def test_http_200_alone_proves_nothing(self, project, server, ending):
        assert self.run(project, server, response(said("yes"), **ending), code=3)["error"]

    def test_chat_is_kept_to_if_it_was_asked_for(self, project, server):
        server.reply = lambda request: gpt(request.body)
        project.suite(ONE, server.target(api="chat"), tools={"weather": WEATHER})
        assert "api: responses" in project("run", code=3).text

    def test_against_a_real_server(self, project, model_url):
        target = {"use": "openai:smol", "base_url": model_url, "params": {"temperature": 0}}
        target["params"]["max_tokens"] = 16
        cases = [{"input": "What is the capital of France?", "checks": [{"contains": "Paris"}]}]
        for api in ("chat", "responses"):
            project.suite(cases, target | {"api": api})
            assert project("run", "--json").value("accuracy") == 1
            (trial,) = project.trials()
            # After this sentence two tokens are all but tied, so the rest differs by machine.
            assert trial["output"].startswith("The capital of France is Paris.")
            assert 8 <= trial["output_tokens"] <= 16


@pytest.mark.parametrize(
    ("use", "reply", "ending"),
    [
        ("openai:m", refusal("No.", code="invalid_prompt"), "content filter"),
        ("openai:m", refusal("No.", code="content_policy_violation"), "content filter"),
        ("openai:m", refusal("No.", code="cyber_policy"), "content filter"),
        ("anthropic:m", refusal("Output blocked by content filtering policy"), "content filter"),
        (
            "gemini:m",
            {"choices": [{"finish_reason": "content_filter: PROHIBITED_CONTENT"}]},
            "content filter",
        ),
        (
            "openai:m",
            refusal("Could not finish because max_tokens or model output limit was reached."),
            "token limit",
        ),
    ],
)
def test_filters_and_limits_are_scored(project, server, use, reply, ending):
    server.reply = lambda request: reply
    project.suite(ONE, server.target(use=use))
    assert project("run", "--json").run["cut_short"] == {ending: 1}


@pytest.mark.parametrize(
    "reply",
    [
        refusal("Wait.", 402, metadata={"reason": "in_flight_budget_exhausted"}),
        refusal("Slow down.", 429, details=[{"quotaId": "PerMinute"}, {"retryDelay": "0.05s"}]),
        {"choices": [{"message": {"content": "ye"}, "finish_reason": "abort"}]},
    ],
)
def test_what_may_pass_is_tried_again(project, server, reply):
    server.reply = lambda request: reply if len(server.requests) == 1 else "yes"
    project.suite(ONE, server.target())
    outcome = project("run", "--json")
    assert (outcome.value("accuracy"), outcome.run["retries"]) == (1, 1)


@pytest.mark.parametrize(
    ("reply", "params", "cause"),
    [
        (refusal("No.", 429, details=[{"quotaId": "RequestsPerDay"}]), {}, "quota is spent"),
        (refusal("No.", 429, details=[{"retryDelay": "500s"}]), {}, "asks to wait 500 s"),
        (refusal("You have reached your specified API usage limits."), {}, "quota is spent"),
        (refusal("logprobs are not supported."), {"logprobs": True}, "change `logprobs`"),
        (
            refusal("Provider returned error", metadata={"raw": '{"error": "bad temperature"}'}),
            {"temperature": 0},
            "change `temperature`",
        ),
    ],
)
def test_what_will_not_pass_stops_the_run_at_once(project, server, numbered, reply, params, cause):
    server.reply = lambda request: reply
    project.suite(numbered(5), server.target(params=params, concurrency=1))
    assert cause in project("run", code=3).text
    assert len(server.requests) == 1


def test_optional_fields_may_have_any_shape(project, server):
    usage = {"prompt_tokens": 7, "completion_tokens": 3, "cost": {"total_cost": 0.25}}
    server.reply = lambda request: server.completion("yes", logprobs=[]) | {"usage": usage}
    project.suite(ONE, server.target())
    assert project("run", "--json").value("cost") == 0.25


def test_calls_that_failed_their_schema_are_not_run(project, server):
    use = {"type": "tool_use", "id": "t1", "name": "weather", "input": {}}
    server.reply = lambda request: {"content": [use], "stop_reason": "schema_enforcement_failed"}
    case = {"input": "q", "checks": [{"tools": {"called": ["weather"]}}]}
    project.suite([case], server.target(use="anthropic:m"), tools={"weather": WEATHER})
    assert (project("run", "--json").value("accuracy"), len(server.requests)) == (0, 1)


def test_a_system_message_that_is_moved_is_noted(project, server):
    server.reply = lambda request: {"content": [{"type": "text", "text": "yes"}]}
    roles = ("user", "system", "user")
    case = {"input": [{"role": role, "content": "q"} for role in roles], "expected": "yes"}
    project.suite([case], server.target(use="anthropic:m"))
    assert "is moved to its start" in str(project("run", "--json").run["configuration"])


@pytest.mark.parametrize(
    ("target", "variables", "address"),
    [
        ("ollama:m", {"OLLAMA_HOST": "0.0.0.0"}, "http://127.0.0.1:11434/v1"),
        ("ollama:m", {"OLLAMA_HOST": ":8080"}, "http://127.0.0.1:8080/v1"),
        ("ollama:m", {"OLLAMA_HOST": "ollama.com"}, "https://ollama.com/v1"),
        (
            "azure:d",
            {"AZURE_OPENAI_ENDPOINT": "https://a.example/openai/responses?api-version=1"},
            "https://a.example/openai/v1",
        ),
        (
            "azure:d",
            {"AZURE_OPENAI_ENDPOINT": "https://a.example/openai/v1/chat/completions"},
            "https://a.example/openai/v1",
        ),
        (
            "bedrock:m",
            {"AWS_REGION": "eu-west-1"},
            "https://bedrock-runtime.eu-west-1.amazonaws.com/openai/v1",
        ),
        (
            "vertex:claude",
            {"GOOGLE_CLOUD_PROJECT": "p", "GOOGLE_CLOUD_LOCATION": "eu"},
            "https://aiplatform.eu.rep.googleapis.com/v1/projects/p/locations/eu",
        ),
    ],
)
def test_addresses(project, target, variables, address):
    from seatrial.runner.workspace import Workspace

    project.write(".env", "\n".join(f"{name}={value}" for name, value in variables.items()))
    project.suite(ONE, {"use": target, "api_key": KEY})
    with Workspace(project.path / "seatrial.yaml", {}) as workspace:
        assert workspace.target(None).describe()["base_url"] == address


class TestTokens:
    def command(self, project, token):
        """A command that prints `token`, which is code that may use `n`, the count of its runs."""
        project.write(
            "token_tool.py",
            f"with open('runs', 'a') as runs: runs.write('x'); n = runs.tell()\nprint({token})",
        )
        return f"{shlex.quote(sys.executable)} token_tool.py"

    @pytest.mark.parametrize(
        ("use", "variable"),
        [("azure:d", "AZURE_OPENAI_AD_TOKEN"), ("anthropic:m", "ANTHROPIC_AUTH_TOKEN")],
    )
    def test_a_token_in_a_variable_goes_as_bearer(self, project, server, use, variable):
        project.write(".env", f"{variable}={KEY}")
        server.reply = lambda request: server.completion("yes") | {"content": []}
        project.suite(ONE, server.target(use=use, params={"temperature": 0}))
        project("run")
        headers = server.requests[0].headers
        assert (headers["authorization"], headers["x-api-key"], headers["api-key"]) == (
            f"Bearer {KEY}",
            None,
            None,
        )

    def test_a_refused_token_is_renewed_once_for_all_calls(self, project, server, numbered):
        server.reply = lambda r: "yes" if r.headers["authorization"] == "Bearer t2" else (401, {})
        command = self.command(project, "f't{n}'")
        project.suite(numbered(20), server.target(use="azure:d", token_command=command))
        assert (project("run", "--json").value("accuracy"), project.read("runs")) == (1, "xx")

    @pytest.mark.slow
    def test_a_token_is_renewed_before_it_expires(self, project, server, numbered):
        claims = base64.urlsafe_b64encode(json.dumps({"exp": time.time()}).encode()).decode()
        server.reply = lambda request: time.sleep(0.6) or "yes"
        command = self.command(project, f"f'h.{claims}.{{n}}'")
        project.suite(numbered(3), server.target(token_command=command, concurrency=1))
        project("run")
        assert len({request.headers["authorization"] for request in server.requests}) > 1

    @pytest.mark.parametrize(
        ("token", "cause"),
        [
            ("'wrong'", "Check the token"),
            ("'two words'", "a token, and nothing else"),
            ("exit('Log in first.')", "Log in first"),
        ],
    )
    def test_a_command_that_gives_no_good_token_stops_the_run(self, project, server, token, cause):
        server.reply = lambda request: (401, {})
        project.suite(ONE, server.target(token_command=self.command(project, token)))
        assert cause in project("run", code=3).text


@pytest.mark.parametrize(
    "target",
    [
        {"use": "openai:gpt-4o", "base_url": "https://eu.api.openai.com/v1"},
        "gemini:models/gemini-2.5-flash",
    ],
)
def test_prices_are_found_under_other_addresses_and_names(project, target):
    project.suite(ONE, target)
    assert project("run", "--dry-run", "--json").json["cost"] > 0
