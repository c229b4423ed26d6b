import math
import os
import socket
import sys
import time

import pytest

KEY = "dummy-key-4821"
ONE = [{"input": "q", "expected": "yes"}]
CHOICE = [{"input": "q", "expected": "yes", "choices": ["yes", "no"]}]


class TestFunction:
    def test_it_asks_by_name_and_never_sees_expected(self, project):
        project.app("return repr((text, messages, vars))", "text, *, vars, messages")
        project.write("a.csv", "question,label,region\nq,secret,eu\n")
        project.suite("a.csv", fields={"input": "question", "expected": "label"})
        project("run")
        seen = ("q", [{"role": "user", "content": "q"}], {"region": "eu"})
        assert project.trials()[0]["output"] == repr(seen)
        project.app("return expected", "text, expected")
        assert "has an argument `expected`" in project("run", code=2).stderr

    def test_its_other_arguments_are_columns_of_their_own_types(self, project):
        arguments = "name, ticket, days: int, vip: bool = False, *, items: list[str] = ()"
        project.app("return repr((name, ticket, days, vip, items))", arguments)
        project.write(
            "a.csv", 'Ticket,Name,Days,VIP,items\nLate,Ann,3,true,"[""a""]"\nLost,Bo,12,,\n'
        )
        project.suite("a.csv", fields={"input": "Ticket"})
        project("run")
        assert [each["output"] for each in project.trials()] == [
            repr(("Ann", "Late", 3, True, ["a"])),
            repr(("Bo", "Lost", 12, False, ())),
        ]

    @pytest.mark.parametrize(
        "declared", ["@dataclasses.dataclass\nclass Ticket", "class Ticket(pydantic.BaseModel)"]
    )
    def test_a_request_object_is_made_of_them(self, project, declared):
        fields = "    name: str\n    body: str\n    days: int = 0"
        function = "def answer(it: Ticket, vars):\n    return f'{it.name} {it.body} {it.days + 1}'"
        project.write("app.py", f"import dataclasses, pydantic\n{declared}:\n{fields}\n{function}")
        project.write("a.csv", "input,name,days\nLate,Ann,3\nLost,Bo,\n")
        project.suite("a.csv")
        project("run")
        assert [each["output"] for each in project.trials()] == ["Ann Late 4", "Bo Lost 1"]

    def test_a_flag_and_a_list_are_read_as_a_sheet_has_them(self, project):
        project.app("return repr((vip, items))", "text, vip: bool, items: list[str]")
        project.write("a.csv", "input,vip,items\nLate,Yes,a | b\nLost,no,\n")
        project.suite("a.csv")
        project("run")
        assert [e["output"] for e in project.trials()] == ["(True, ['a', 'b'])", "(False, [])"]

    def test_columns_that_only_defaults_stand_for_are_named(self, project):
        project.app("return name", "text, name='there', tone='dry'")
        project.suite([{"input": "Late", "name": "Ann"}])
        assert "`answer` is not given `name`." in project("run").stderr
        assert project.trials()[0]["output"] == "there"

    def test_an_export_reaches_it_as_it_is_and_a_thread_is_new_each_time(self, project):
        project.app("return f'{name} {body} {thread_id}'", "name, body, thread_id: str")
        project.write("a.csv", "Requester,Description\nAnn,Late\n")
        fields = {"input": "Description", "vars": {"name": "Requester"}}
        project.suite("a.csv", fields=fields, repeats=2)
        project("run")
        one, other = (each["output"].split() for each in project.trials())
        assert (one[:2], other[:2], one[2] == other[2]) == (["Ann", "Late"], ["Ann", "Late"], False)
        project.suite("a.csv", fields=fields | {"vars": {"name": "Requestor"}})
        assert "there is no column `Requestor`" in project("run", code=2).stderr

    @pytest.mark.parametrize(
        ("arguments", "said"),
        [
            ("text, days: int", '`days` is "soon", which is not of its type'),
            ("text, dayz", "an argument `dayz`, and this case has no such column. Did you mean"),
        ],
    )
    def test_a_column_that_does_not_fit_is_refused_before_a_call(self, project, arguments, said):
        project.app("open('called', 'w').close()", arguments)
        project.write("a.csv", "input,days\nLate,3\nLost,soon\n")
        project.suite("a.csv")
        assert said in " ".join(project("run", code=2).stderr.split())
        assert not (project.path / "called").exists()

    def test_it_can_be_async_in_a_module_and_report_what_it_used(self, project):
        project.write("shop/__init__.py", "")
        project.write(
            "shop/bot.py",
            """
            import numpy
            async def answer(text):
                print("noise on stdout")
                return {"output": 42, "confidence": numpy.float32(0.75), "sources": ["a.md"],
                        "input_tokens": 5, "output_tokens": 2, "cost": 0.01}
            """,
        )
        project.suite([{"input": "q", "expected": "42"}], "python:shop.bot:answer")
        outcome = project("run", "--json")
        names = ("accuracy", "brier", "tokens", "cost")
        assert [outcome.value(name) for name in names] == [1, 0.0625, 7, 0.01]

    @pytest.mark.parametrize("kind", ["def", "async def"])
    def test_calls_run_side_by_side(self, project, numbered, kind):
        module, wait = ("asyncio", "await ") if kind != "def" else ("threading", "")
        project.write(
            "app.py",
            f"import {module}\nall_in = {module}.Barrier(6)\n"
            f"{kind} answer(text):\n    {wait}all_in.wait()\n    return 'yes'\n",
        )
        project.suite(numbered(12), {"use": "python:app.py:answer", "timeout": 20})
        assert project("run", "-j", 6, "--json").value("accuracy") == 1

    @pytest.mark.parametrize(
        ("body", "message"),
        [
            ("return None", "must return text"),
            ("return {'answer': 'a'}", "no `output`"),
            ("return {'output': 'a', 'confidance': 1}", "Did you mean `confidence`?"),
            ("return {'output': 'a', 'confidence': 80}", "confidence"),
            ("return {'output': 'a', 'confidence': float('nan')}", "confidence"),
            ("return {'output': 'a', 'cost': float('inf')}", "cost"),
            ("raise SystemExit(0)", "SystemExit"),
            ("raise __import__('asyncio').CancelledError", "CancelledError"),
            ("next(iter([]))", "StopIteration"),
            ("return {}['missing']", "KeyError: 'missing' (app.py:4)"),
        ],
    )
    def test_a_fault_is_an_error(self, project, body, message):
        project.app(body)
        project.suite(ONE)
        assert message in project("run", code=3).stdout

    def test_checks_never_run_on_an_error(self, project):
        project.app("seen[text] += 1\nraise RuntimeError(f'try {seen[text]}')")
        project.suite([{"input": n} for n in range(5)], checks=[{"not_contains": "sorry"}])
        outcome = project("run", "--json", code=3)
        assert (outcome.run["errors"], outcome.run["metrics"]) == (5, [])
        assert {(t["passed"], t["error"][:19]) for t in project.trials()} == {
            (None, "RuntimeError: try 1")
        }

    def test_a_network_error_is_retried(self, project, server):
        project.app("seen[text] += 1\nif seen[text] <= 5: raise ConnectionError\nreturn 'yes'")
        project.suite(ONE)
        assert project("run", "--json").value("accuracy") == 1

    def test_one_that_never_returns_times_out_and_the_process_exits(self, project, numbered):
        project.app("time.sleep(1000 if text == '1' else 0)\nreturn 'yes'")
        project.suite(numbered(4), {"use": "python:app.py:answer", "timeout": 1})
        with project.start("run") as process:
            assert "timed out after 1 s" in process.communicate(timeout=60)[0]
        assert process.returncode == 3
        assert [trial["passed"] for trial in project.trials()] == [True, None, True, True]

    def test_an_edit_within_the_second_is_seen(self, project, monkeypatch):
        monkeypatch.setattr(sys, "dont_write_bytecode", False)
        project.write("app.py", "import helper\ndef answer(text):\n    return helper.P")
        project.suite([{"input": "q"}])
        for letter in "ab":
            os.utime(project.write("helper.py", f"P = {letter!r}"), (1e9, 1e9))
            project("run")
            assert project.trials()[0]["output"] == letter

    def test_it_is_cached_only_with_a_version(self, project):
        project.write(
            "app.py", "import helper\ndef answer(text, vars):\n    return helper.P + vars['region']"
        )
        cases = [{"input": "q", "region": region} for region in ("eu", "us")]

        def outputs(prefix, **options):
            project.write("helper.py", f"P = {prefix!r}")
            project.suite(cases, {"use": "python:app.py:answer"} | options)
            project("run")
            return [trial["output"] for trial in project.trials()]

        assert outputs("a") == ["aeu", "aus"]
        assert outputs("b") == ["beu", "bus"]
        for prefix, version, cached in (("c", 1, 0), ("c", 1, 2), ("d", 1, 0), ("d", 2, 0)):
            assert outputs(prefix, version=version) == [f"{prefix}eu", f"{prefix}us"]
            assert project("show", "--json").run["cached"] == cached


class TestReplay:
    def test_outputs_and_confidence_come_from_columns(self, project):
        project.write("a.csv", "input;expected;Out;sure\nHe asks;a;a;0,9\nq2;a;b;60%\nq3;a;;\n")
        project.suite("a.csv", {"use": "replay:out", "confidence": "sure"}, perturb=None)
        outcome = project("run", "--json")
        assert [(t["passed"], t["confidence"]) for t in project.trials()] == [
            (True, 0.9),
            (False, 0.6),
            (False, None),
        ]
        assert "recorded outputs" in outcome.unmeasured("robust_accuracy")
        assert "recorded outputs" in outcome.unmeasured("latency_p50")

    def test_a_missing_column_is_refused(self, project):
        project.suite([{"input": "q", "output": "a"}], "replay:outptu")
        assert "Did you mean `output`?" in project("run", code=2).stderr


class TestOpenAI:
    def test_only_what_the_user_sets_is_sent(self, project, server):
        project.write(".env", f"URL={server.url}\nMY_KEY={KEY}\nLIMIT=9\n")
        project.write(
            "seatrial.yaml",
            """
            targets:
              mini:
                use: openai:mock
                base_url: ${URL}
                api_key_env: MY_KEY
                params:
                  temperature: 0
                  stop: END
                  user: "007"
                  max_tokens: ${LIMIT}
                config: {revision: 7, index: 1.10, day: 2026-12-01}
            scenarios:
              qa: {cases: [{input: q}], params: {seed: 0}}
            """,
        )
        configuration = project("run", "--json").run["configuration"]
        (request,) = server.requests
        params = {"temperature": 0, "stop": "END", "user": "007", "max_tokens": 9}
        messages = [{"role": "user", "content": "q"}]
        assert request.body == {"model": "mock", "messages": messages, "seed": 0} | params
        assert (request.path, request.headers["authorization"]) == (
            "/v1/chat/completions",
            f"Bearer {KEY}",
        )
        assert configuration["config"] == {"revision": 7, "index": "1.10", "day": "2026-12-01"}
        assert (configuration["model"], configuration["params"]) == (
            "mock-1",
            params | {"max_tokens": "${LIMIT}"},
        )

    def test_the_usual_variables_are_honoured(self, project, server, monkeypatch):
        project.suite(ONE, "openai:mock")
        assert "OPENAI_API_KEY is not set" in project("run", code=2).stderr
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        project("run")
        assert server.requests[0].headers["authorization"] == f"Bearer {KEY}"

    @pytest.mark.parametrize(
        ("tokens", "logprob"),
        [
            ([("y", -0.2), ("es", -0.05), ("", -1)], -0.25),
            ([("The", -2), (" answer", -1), (" is", -1), (" A", -0.3), (".", -1)], -0.3),
        ],
    )
    def test_confidence_is_the_probability_of_the_answers_tokens(
        self, project, server, tokens, logprob
    ):
        content = [{"token": token, "logprob": value} for token, value in tokens]
        text = "".join(token for token, _ in tokens)
        server.reply = lambda request: server.completion(text, logprobs={"content": content})
        project.suite(CHOICE, server.target())
        project("run")
        assert server.requests[0].body["logprobs"] is True
        assert project.trials()[0]["confidence"] == pytest.approx(math.exp(logprob))

    def test_log_probabilities_are_dropped_if_refused(self, project, server, numbered):
        server.reply = lambda request: (400, {"error": "no"}) if "logprobs" in request.body else "A"
        project.suite(numbered(5), server.target(), choices=["yes", "no"])
        outcome = project("run", "-j", 1, "--json")
        assert (outcome.value("accuracy"), len(server.requests)) == (1, 6)
        assert "refuses log-probabilities" in outcome.run["configuration"]["adapted"]
        assert "no confidence" in outcome.unmeasured("ece")

    def test_max_tokens_is_renamed_if_refused(self, project, server):
        refusal = {
            "error": {"message": "'max_tokens' is not supported. Use 'max_completion_tokens'."}
        }
        server.reply = lambda request: (400, refusal) if "max_tokens" in request.body else "yes"
        project.suite(ONE, server.target(params={"max_tokens": 5}))
        assert "sent as max_completion_tokens" in project("run").stdout
        assert server.requests[-1].body["max_completion_tokens"] == 5

    def test_a_refused_parameter_stops_the_run_and_is_named(self, project, server, numbered):
        server.reply = lambda request: (400, {"error": {"message": "No.", "param": "temperature"}})
        project.suite(numbered(20), server.target(params={"temperature": 0}))
        assert "change `temperature` under `params`" in project("run", "-j", 1, code=3).stdout
        assert len(server.requests) == 1

    def test_a_reply_cut_off_before_any_answer_is_counted_as_that(self, project, server):
        server.reply = lambda request: server.completion(None, "length")
        project.suite(ONE, server.target())
        assert "token limit reached before any answer 1" in project("run").stdout
        assert (project.trials()[0]["output"], len(server.requests)) == ("", 1)

    @pytest.mark.parametrize(
        "fault",
        [
            (500, {}),
            (429, {}),
            {"error": {"message": "down", "code": 502}},
            {"choices": []},
            b"<html>",
            None,
        ],
    )
    def test_a_fault_is_retried_five_times_and_never_cached(self, project, server, fault):
        server.reply = lambda request: fault
        project.suite(ONE, server.target())
        assert project("run", "--json", code=3).run["errors"] == 1
        assert len(server.requests) == 6
        server.reply = lambda request: fault if len(server.requests) < 12 else "yes"
        assert project("run", "--json").value("accuracy") == 1

    def test_no_retries_means_one_attempt(self, project, server):
        server.reply = lambda request: (500, {})
        project.suite(ONE, server.target(retries=0))
        project("run", code=3)
        assert len(server.requests) == 1

    def test_retry_after_is_honoured(self, project, server):
        times = []

        def reply(request):
            times.append(time.monotonic())
            return "yes" if times[1:] else (429, {}, {"Retry-After": "1"})

        server.reply = reply
        project.suite(ONE, server.target())
        project("run")
        assert times[1] - times[0] >= 1

    @pytest.mark.parametrize(
        ("fault", "message"),
        [
            ((429, {"error": {"type": "insufficient_quota"}}), "quota is spent"),
            ((401, {"error": {"message": "Bad key"}}), "Check the API key"),
            ((404, [{"error": {"message": "No such model"}}]), "Check the model's name"),
            ((307, {}, {"Location": "/elsewhere"}), "Redirects are not followed"),
        ],
    )
    def test_a_hopeless_fault_stops_the_run(self, project, server, numbered, fault, message):
        server.reply = lambda request: fault
        project.suite(numbered(200), server.target())
        assert project("run", code=3).text.count(message) == 1
        assert len(server.requests) <= 8

    def test_a_dead_server_stops_the_run(self, project, server, numbered):
        with socket.socket() as unused:
            unused.bind(("127.0.0.1", 0))
            url = f"http://127.0.0.1:{unused.getsockname()[1]}"
            project.suite(numbered(200), server.target(base_url=url))
            outcome = project("run", "--json", code=3)
        assert "cannot reach 127.0.0.1" in outcome.stderr
        assert outcome.run["trials"] <= 8

    def test_a_dripping_server_times_out_on_the_total(self, project, server, numbered):
        def reply(request):
            if request.prompt != "1":
                return "yes"
            request.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 999\r\n\r\n")
            for _ in range(100):
                request.wfile.write(b" ")
                time.sleep(0.1)
            return None

        server.reply = reply
        project.suite(numbered(3), server.target(timeout=1))
        assert "timed out" in project("run", code=3).stdout
        assert [trial["passed"] for trial in project.trials()] == [True, None, True]

    @pytest.mark.parametrize("place", ["api_key", "header", "query", "config", "variable"])
    def test_a_key_reaches_no_file_or_message(self, project, server, numbered, place):
        options = {
            "api_key": {"api_key": KEY},
            "header": {"headers": {"X-Api-Key": KEY}},
            "query": {"base_url": f"{server.url}?api-version=1&key={KEY}"},
            "config": {"config": {"search": {"token": KEY}}},
            "variable": {"headers": {"X-Gateway": "${GATEWAY}"}},
        }[place]
        project.write(".env", f"GATEWAY={KEY}" if place == "variable" else "")
        project.suite(numbered(2), server.target(**options))
        project.accept()
        server.reply = lambda request: f"My key is {KEY}"
        said = project("run", "--json", "--no-cache").text + project("accept", code=3).text
        said += project("export").text
        assert project("show", "--json").value("leak_rate") == 1
        server.reply = lambda request: (401, {"error": {"message": f"{KEY} is wrong"}})
        said += project("gate", "--json", "--junit", "j.xml", "--markdown", "c.md", code=3).text
        said += project("show").text + project("export").text
        assert "[masked key] is wrong" in said
        assert KEY not in said
        assert KEY.encode() not in project.stored_text()


class TestCache:
    @pytest.mark.parametrize(
        ("target", "scenario"),
        [
            ({"use": "openai:other"}, {}),
            ({"base_url": "/other"}, {}),
            ({"version": 2}, {}),
            ({}, {"system": "Be brief."}),
            *(
                ({}, {"params": {name: 1}})
                for name in ("temperature", "max_tokens", "stop", "seed")
            ),
        ],
    )
    def test_whatever_reaches_the_model_is_in_the_key(self, project, server, target, scenario):
        project.suite(ONE, server.target())
        project("run")
        if "base_url" in target:
            target = {"base_url": server.url + target["base_url"]}
        project.suite(ONE, server.target(**target), **scenario)
        assert project("run", "--json").run["cached"] == 0

    def test_nothing_else_is(self, project, server):
        project.suite(ONE, server.target(params={"seed": 1, "top_p": 1}))
        project("run")
        top = {"gate": {"margin": 0.2}}
        project.suite(
            ONE, server.target(params={"top_p": 1, "seed": 1}, timeout=9), top, checks=["exact"]
        )
        assert project("run", "--json").run["cached"] == len(server.requests) == 1

    def test_each_repeat_has_its_own_entry(self, project, server):
        server.reply = lambda request: str(len(server.requests))
        project.suite(ONE, server.target(concurrency=1))
        for repeats in (3, 3, 4):
            project("run", "--repeats", repeats)
            assert len(server.requests) == repeats
            assert [trial["output"] for trial in project.trials()] == list("1234"[:repeats])

    def test_a_fresh_reply_replaces_a_cached_one(self, project, server):
        server.reply = lambda request: str(len(server.requests))
        project.suite(ONE, server.target())
        for arguments in ([], ["--no-cache"], []):
            project("run", *arguments)
        assert project.trials()[0]["output"] == "2"
        assert "1 of its 3 trials came from the cache, the oldest" in project("accept").stdout

    def test_a_cached_reply_keeps_its_latency_and_costs_nothing(self, project):
        project.app("time.sleep(0.2)\nreturn {'output': 'yes', 'cost': 0.5}")
        rules = [{"metric": "latency_p95", "max": 0.1}]
        project.suite(
            ONE, {"use": "python:app.py:answer", "version": 1}, {"gate": {"rules": rules}}
        )
        assert project("run", "--json").run["spent"] == 0.5
        outcome = project("gate", "--cache", "--no-baseline", "--json", code=1)
        assert (outcome.run["cached"], outcome.run["spent"]) == (1, 0)
        assert outcome.value("latency_p95") >= 0.2
        assert project.trials()[0]["cached"]
