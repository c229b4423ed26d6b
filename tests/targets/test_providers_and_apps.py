"""Anthropic, the services with short names, the user's own service, and programs."""

import json
import os
import shlex
import sys
import time

import pytest
from anthropic.types import Message
from anthropic.types.message_create_params import MessageCreateParamsNonStreaming
from openai.types.chat import ChatCompletion
from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming
from pydantic import TypeAdapter

ONE = [{"input": "q", "expected": "yes"}]
PYTHON = shlex.quote(sys.executable)


def assert_fits(request_type, body):
    adapter = TypeAdapter(request_type)
    valid = adapter.validate_python(body, strict=True)
    assert valid.keys() == body.keys()
    assert list(valid["messages"]) == body["messages"]


def message(*blocks, stop="end_turn", **usage):
    """As Anthropic's own SDK would have it."""
    content = [{"type": "text", "text": b} if isinstance(b, str) else b for b in blocks]
    fields = {"id": "m", "type": "message", "role": "assistant", "model": "claude-mock-1"}
    usage = {"input_tokens": 7, "output_tokens": 3} | usage
    built = Message.model_validate(
        fields | {"content": content, "stop_reason": stop, "usage": usage}
    )
    return built.model_dump(mode="json")


def test_openai_requests_and_replies_fit_the_sdks_types(project, server):
    token = {"token": "A", "logprob": -0.1, "top_logprobs": []}
    reply = server.completion("A", index=0, logprobs={"content": [token]})
    reply |= {"id": "c", "created": 0, "object": "chat.completion"}
    reply["usage"] |= {"total_tokens": 10, "prompt_tokens_details": {"cached_tokens": 4}}
    server.reply = lambda request: ChatCompletion.model_validate(reply).model_dump(mode="json")
    target = server.target(
        params={"max_completion_tokens": 5}, price={"input": 2, "output": 10, "cache_read": 1}
    )
    project.suite(ONE, target, system="Hi", choices=["yes", "no"])
    outcome = project("run", "--json")
    assert_fits(CompletionCreateParamsNonStreaming, server.requests[0].body)
    assert (outcome.value("accuracy"), outcome.value("cost")) == (1, pytest.approx(40e-6))


@pytest.mark.parametrize(
    ("choice", "name"),
    [
        ({"message": {"content": None, "refusal": "I will not."}}, "refusal"),
        ({"message": {}, "finish_reason": "content_filter"}, "content filter"),
        ({"message": {"content": "It is"}, "finish_reason": "length"}, "token limit"),
    ],
)
def test_replies_that_are_no_full_answer_are_counted_as_what_they_are(
    project, server, choice, name
):
    server.reply = lambda request: {"choices": [choice]}
    project.suite(ONE, server.target())
    outcome = project("run", "--json")
    assert outcome.run["cut_short"] == outcome.run["findings"]["qa"]["failures"] == {name: 1}
    assert f"no full answer: {name} 1" in outcome.stderr


class TestAnthropic:
    def run(self, project, server, reply, code=0, **params):
        server.reply = lambda request: reply
        project.suite(
            ONE,
            server.target(use="anthropic:claude", api_key="key-12345", params=params),
            system="Hi",
        )
        project("run", "--no-cache", code=code)
        return project.trials()[0], server.requests[-1]

    def test_the_request_and_the_reply_fit_the_sdks_types(self, project, server):
        thought = {"type": "thinking", "thinking": "No?", "signature": "s"}
        reply = message(
            thought, "y", "es", cache_read_input_tokens=10, cache_creation_input_tokens=100
        )
        trial, request = self.run(project, server, reply, stop="END")
        assert_fits(MessageCreateParamsNonStreaming, request.body)
        assert (request.path, request.body["system"], request.body["stop_sequences"]) == (
            "/v1/messages",
            "Hi",
            ["END"],
        )
        assert (request.headers["anthropic-version"], request.headers["authorization"]) == (
            "2026-10-21",
            "Bearer key-12345",
        )
        assert (trial["output"], trial["passed"], trial["input_tokens"]) == (
            "<think>No?</think>yes",
            True,
            117,
        )

    def test_sampling_settings_get_the_version_that_takes_them(self, project, server):
        _, request = self.run(project, server, message("yes"), temperature=0)
        assert (request.headers["anthropic-version"], request.headers["x-api-key"]) == (
            "2023-06-01",
            "key-12345",
        )

    def test_a_newline_stop_is_applied_here_and_no_stop_keeps_the_reply_whole(
        self, project, server
    ):
        trial, request = self.run(project, server, message("yes\n\nMore."), stop="\n")
        assert (trial["output"], "stop_sequences" in request.body) == ("yes", False)
        assert self.run(project, server, message("yes\n\nMore."))[0]["output"] == "yes\n\nMore."

    def test_a_refusal(self, project, server):
        assert self.run(project, server, message(stop="refusal"))[0]["failure"] == "refusal"

    def test_overload_is_retried_and_a_spending_cap_is_not(self, project, server):
        self.run(project, server, (529, {"error": {"type": "overloaded_error"}}), code=3)
        assert len(server.requests) == 6
        capped = {
            "error": {"message": "Cap.", "details": {"error_code": "enforced_spend_limit_reached"}}
        }
        assert "quota is spent" in self.run(project, server, (429, capped), code=3)[0]["error"]
        assert len(server.requests) == 7


class TestShortNames:
    @pytest.mark.parametrize(
        ("kind", "variable", "path", "header"),
        [
            (
                "azure",
                "AZURE_OPENAI_API_KEY",
                "/openai/v1/chat/completions",
                ("api-key", "own-key"),
            ),
            ("gemini", "GEMINI_API_KEY", "/chat/completions", ("authorization", "Bearer own-key")),
            (
                "openrouter",
                "OPENROUTER_API_KEY",
                "/chat/completions",
                ("authorization", "Bearer own-key"),
            ),
            ("ollama", None, "/v1/chat/completions", ("authorization", None)),
            ("vllm", None, "/chat/completions", ("authorization", None)),
        ],
    )
    def test_each_has_its_own_key_and_path(self, project, server, kind, variable, path, header):
        project.write(
            ".env", "OPENAI_API_KEY=other-key\n" + f"{variable}=own-key\n" * bool(variable)
        )
        project.suite(ONE, {"use": f"{kind}:vendor/m:7b", "base_url": server.address})
        project("run")
        (request,) = server.requests
        assert (request.path, request.headers[header[0]], request.body["model"]) == (
            path,
            header[1],
            "vendor/m:7b",
        )

    @pytest.mark.parametrize("kind", ["anthropic", "azure", "gemini", "openrouter"])
    def test_a_hosted_one_says_which_variable_it_needs(self, project, kind):
        project.suite(ONE, f"{kind}:m")
        assert kind.upper() in project("run", code=2).stderr

    def test_azures_deployments_and_its_filter(self, project, server):
        server.reply = lambda request: (
            400,
            {"error": {"message": "Filtered.", "code": "content_filter"}},
        )
        project.suite(
            ONE,
            {
                "use": "azure:prod",
                "base_url": server.address,
                "api_key": "k",
                "api_version": "2026-01-01",
            },
        )
        assert project("run", "--json").run["cut_short"] == {"content filter": 1}
        assert (
            server.requests[0].path
            == "/openai/deployments/prod/chat/completions?api-version=2026-01-01"
        )

    def test_geminis_thoughts_are_output_tokens(self, project, server):
        reply = server.completion("yes")
        reply["usage"]["total_tokens"] = 110
        server.reply = lambda request: reply
        project.suite(ONE, server.target(use="gemini:m"))
        assert project("run", "--json").value("tokens") == 110

    def test_openrouters_moderation_is_no_bad_key(self, project, server):
        server.reply = lambda request: (
            403,
            {"error": {"message": "Flagged by moderation", "code": 403}},
        )
        project.suite(ONE, server.target(use="openrouter:m"))
        assert project("run", "--json").run["cut_short"] == {"content filter": 1}

    def test_ollama_gets_max_tokens_and_cannot_cut_a_prompt_in_silence(self, project, server):
        project.suite(
            [*ONE, {"input": "word " * 4000}],
            server.target(use="ollama:m", params={"max_completion_tokens": 5}),
        )
        assert "OLLAMA_CONTEXT_LENGTH" in project("run", code=3).stdout
        assert server.requests[0].body["max_tokens"] == 5


@pytest.mark.parametrize("kind", ["anthropic", "openai", "vllm"])
def test_llama_server_in_both_formats(project, model_url, kind):
    case = {"input": "What is the capital of France?", "checks": [{"contains": "Paris"}]}
    params = {"temperature": 0, "max_tokens": 12}
    project.suite(
        [case], {"use": f"{kind}:smol", "base_url": model_url, "params": params}, system="Be brief."
    )
    outcome = project("run", "--json")
    assert (outcome.value("accuracy"), outcome.run["configuration"]["model"]) == (1, "smol")
    assert outcome.value("tokens") > 15
    assert "`price`" in outcome.unmeasured("cost")


class TestService:
    def test_a_body_template_headers_and_paths(self, project, server):
        text = 'say "{{ 6*7 }}" \\\n'
        server.reply = lambda request: {
            "data": [{"text": "yes", "p": 0.8}],
            "docs": [{"id": "a.md"}, {"id": "b.md"}],
        }
        project.write(
            "checks.py", "def cites(text, sources):\n    return sources == ['a.md', 'b.md']\n"
        )
        project.write(".env", "TOKEN=token-12345")
        project.write("a.json", json.dumps([{"input": text, "expected": "yes", "user": 7}]))
        project.write(
            "seatrial.yaml",
            f"""
            targets:
              app:
                use: {server.address}/ask
                headers: {{Authorization: "Bearer ${{TOKEN}}"}}
                body:
                  q: "{{{{ input }}}}"
                  history: "{{{{ messages }}}}"
                  id: "u-{{{{ user }}}}"
                  top_k: 3
                output: data[0].text
                confidence: data.0.p
                sources: $.docs[*].id
            scenarios:
              qa: {{cases: a.json, perturb: [], checks: [{{python: "checks.py:cites"}}]}}
            """,
        )
        project("run")
        (request,), (trial,) = server.requests, project.trials()
        assert request.body == {
            "q": text,
            "history": [{"role": "user", "content": text}],
            "id": "u-7",
            "top_k": 3,
        }
        assert (request.path, request.headers["authorization"]) == ("/ask", "Bearer token-12345")
        assert (trial["passed"], trial["confidence"]) == (True, 0.8)

    @pytest.mark.parametrize("reply", [{"output": "yes"}, b"yes", b'"yes"'])
    def test_a_bare_address_works_and_is_not_cached(self, project, server, reply):
        server.reply = lambda request: reply
        project.suite(ONE)
        for _ in range(2):
            outcome = project("run", "-t", f"{server.address}/?token=token-12345", "--json")
        assert [request.body for request in server.requests] == [{"input": "q"}] * 2
        assert outcome.value("accuracy") == 1
        assert b"token-12345" not in project.stored_text() + outcome.text.encode()

    @pytest.mark.parametrize(
        ("reply", "said"),
        [
            ({"answer": "yes"}, "Set `output`"),
            ({"error": "down"}, "inside HTTP 200"),
            (b"<html>", "not JSON"),
        ],
    )
    def test_a_reply_without_an_answer_is_an_error(self, project, server, reply, said):
        server.reply = lambda request: reply
        project.suite(ONE, server.address)
        assert said in project("run", code=3).stdout

    @pytest.mark.parametrize("text", ["{{ expected }}", "{{ input | upper }}", "fixed"])
    def test_a_bad_body_is_refused_before_any_call(self, project, server, text):
        project.suite(ONE, {"use": server.address, "body": {"q": text}})
        assert "`body`" in project("run", code=2).stderr


class TestProgram:
    def test_the_prompt_is_stdin_and_never_part_of_a_command(self, project):
        text = "$(touch hacked); `x` é\nline"
        project.write(
            "echo.py", "import sys\nsys.stdout.buffer.write(sys.stdin.buffer.read() + b'\\n')"
        )
        project.suite([{"input": text}], f"exec:{PYTHON} echo.py")
        project("run")
        assert project.trials()[0]["output"] == text
        assert not (project.path / "hacked").exists()

    def test_json_in_and_out(self, project):
        project.write(
            "p.py",
            "import json, sys\nanswer = json.load(sys.stdin)['vars']['a']\n"
            "print(json.dumps({'output': answer, 'cost': 2}))",
        )
        project.suite([ONE[0] | {"a": "yes"}], {"use": f"exec:{PYTHON} p.py", "json": True})
        outcome = project("run", "--json")
        assert (outcome.value("accuracy"), outcome.value("cost")) == (1, 2)

    @pytest.mark.parametrize(
        ("code", "said"),
        [
            ("print('yes'); exit('No index')", "exited with 1: No index"),
            ("while True: print('y' * 99999)", "64 MB"),
        ],
    )
    def test_a_fault_is_an_error(self, project, code, said):
        project.write("p.py", code)
        project.suite([{"input": "unread " * 50_000}], f"exec:{PYTHON} p.py")
        assert said in project("run", code=3).stdout

    def test_it_may_leave_a_child_running(self, project):
        project.suite(ONE, {"use": "exec:sh -c 'echo yes; sleep 5 >/dev/null &'", "timeout": 3})
        assert project("run", "--json").value("accuracy") == 1

    def test_a_missing_program_is_refused(self, project):
        project.suite(ONE, "exec:./nope --flag")
        assert "is not a program" in project("run", code=2).stderr

    @pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
    def test_a_hung_program_is_ended_with_its_children(self, project):
        project.suite(ONE, {"use": "exec:sh -c 'sleep 600 & echo $! > child; wait'", "timeout": 1})
        assert "timed out" in project("run", code=3).stdout
        command = f"/proc/{project.read('child').strip()}/exe"
        for _ in range(100):
            time.sleep(0.05 * os.access(command, os.F_OK))
        assert not os.access(command, os.F_OK)
