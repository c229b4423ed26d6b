"""`record: true`: each call that an application makes to a model goes to the right trial."""

import json
import sys
import textwrap
import time
import urllib.error
import urllib.request

import pytest

TARGET = {"use": "python:app.py:answer", "record": True, "version": "1"}

TOOL_LOOPS = {
    "chat": """
        import json, openai
        chat = openai.OpenAI().chat.completions
        def ask(**given):
            if not STREAMS:
                return chat.create(**given).choices[0].message
            with chat.stream(**given) as stream:
                return stream.get_final_completion().choices[0].message
        def answer(text):
            messages = [{"role": "user", "content": text}]
            while (message := ask(model="gpt-4o-mini", messages=messages)).tool_calls:
                (call,) = message.tool_calls
                function = {"name": call.function.name, "arguments": call.function.arguments}
                made = {"id": call.id, "type": "function", "function": function}
                result = "found " + json.loads(call.function.arguments)["n"]
                messages.append({"role": "assistant", "tool_calls": [made]})
                messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
            return message.content
        """,
    "responses": """
        import json, openai
        client = openai.AsyncOpenAI()
        async def ask(**given):
            if not STREAMS:
                return await client.responses.create(model="gpt-4o-mini", **given)
            async with client.responses.stream(model="gpt-4o-mini", **given) as stream:
                return await stream.get_final_response()
        async def answer(text):
            response = await ask(input=text)
            while (call := response.output[0]).type == "function_call":
                output = "found " + json.loads(call.arguments)["n"]
                result = {"type": "function_call_output", "call_id": call.call_id, "output": output}
                response = await ask(input=[result], previous_response_id=response.id)
            return response.output_text
        """,
    "messages": """
        import anthropic
        client = anthropic.Anthropic()
        def ask(messages):
            given = dict(model="claude-haiku-4-5", max_tokens=99, messages=messages)
            if not STREAMS:
                return client.messages.create(**given)
            with client.messages.stream(**given) as stream:
                return stream.get_final_message()
        def answer(text):
            messages = [{"role": "user", "content": text}]
            while (block := ask(messages).content[0]).type == "tool_use":
                use = {"type": "tool_use", "id": block.id, "name": block.name, "input": block.input}
                result = {"tool_use_id": block.id, "content": "found " + block.input["n"]}
                messages.append({"role": "assistant", "content": [use]})
                messages.append({"role": "user", "content": [{"type": "tool_result"} | result]})
            return block.text
        """,
}

ASK = """
    import json, os, threading, urllib.request
    from concurrent.futures import ThreadPoolExecutor
    def ask(text):
        body = {"model": "gpt-4o-mini", "messages": [{"role": "user", "content": text}]}
        headers = {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
        url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
        request = urllib.request.Request(url, json.dumps(body).encode(), headers)
        with urllib.request.urlopen(request) as reply:
            return json.load(reply)["choices"][0]["message"]["content"]
    """


def looks_up(talk):
    return f"It is {talk.results[0]}." if talk.results else [("look_up", {"n": talk.user})]


def write_app(project, rest):
    project.write("app.py", textwrap.dedent(ASK) + textwrap.dedent(rest))


@pytest.mark.parametrize("streams", [False, True])
@pytest.mark.parametrize("wire", TOOL_LOOPS)
def test_each_format_is_recorded_and_replayed(project, model, edit, wire, streams):
    model.script = looks_up
    project.write("app.py", TOOL_LOOPS[wire].replace("STREAMS", str(streams)))
    cases = [{"id": f"c{n}", "input": str(n), "expected": f"It is found {n}."} for n in range(8)]
    project.suite(cases, TARGET, checks=[{"tools": ["look_up"]}])
    run = project("run", "--json")
    assert (run.value("accuracy"), run.value("tokens"), run.value("steps")) == (1, 220, 2)
    assert run.value("cost") > 0
    assert (run.run["live_calls"], run.run["replayed_calls"]) == (16, 0)
    for trial in project.trials():
        (call,) = trial["tool_calls"]
        assert (call["arguments"], call["result"]) == (
            {"n": trial["input"]},
            f"found {trial['input']}",
        )
        assert [each["input_tokens"] for each in trial["model_calls"]] == [100, 100]
        assert trial["cost"] == pytest.approx(sum(each["cost"] for each in trial["model_calls"]))
    project("accept", "--repeats", 1)
    assert model.key.encode() not in project.stored_text()

    model.keys(False)
    count, gate = model.calls_in(lambda: project("gate", "--replay", "--json"))
    assert (count, gate.run["replayed_calls"], gate.value("tokens")) == (0, 16, 220)

    # A live call after a replayed one, when the server has forgotten all that it stored.
    model.keys(True)
    model.stored.clear()
    edit("app.py", '"found "', '"found  "')
    count, gate = model.calls_in(lambda: project("gate", "--replay", "--json"))
    assert (count, gate.run["live_calls"], gate.run["replayed_calls"]) == (8, 8, 8)


def test_the_usage_that_was_asked_for_is_kept_from_the_application(project, model):
    project.write(
        "app.py",
        """
        import openai
        def answer(text):
            given = {"model": "m", "messages": [{"role": "user", "content": text}], "stream": True}
            with openai.OpenAI() as client:
                chunks = client.chat.completions.create(**given)
                return "".join(each.choices[0].delta.content or "" for each in chunks)
        """,
    )
    project.suite([{"input": "a", "expected": "yes"}], TARGET)
    run = project("run", "--json")
    assert (run.value("accuracy"), run.value("tokens")) == (1, 110)

    speaks = model.server.reply
    model.server.reply = lambda r: (400, {}) if "stream_options" in r.body else speaks(r)
    run = project("run", "--json")
    assert run.value("accuracy") == 1
    assert "record" in run.unmeasured("tokens")


def test_requests_and_a_pool_of_threads_keep_the_trial(project, model, numbered):
    write_app(
        project,
        """
        import requests
        pool = ThreadPoolExecutor(3)
        def answer(text):
            list(pool.map(ask, [text] * int(text)))
            body = {"model": "m", "messages": [{"role": "user", "content": text}]}
            reply = requests.post(os.environ["OPENAI_BASE_URL"] + "/chat/completions", json=body)
            return reply.json()["choices"][0]["message"]["content"]
        """,
    )
    project.suite(numbered(8), TARGET)
    project.accept()
    assert [len(each["model_calls"]) for each in project.trials()] == list(range(1, 9))
    assert model.calls_in(lambda: project("gate", "--replay"))[0] == 0


def test_a_call_that_cannot_be_placed_is_unmeasured(project, model, numbered):
    write_app(
        project,
        """
        def answer(text):
            aside = threading.Thread(target=ask, args=[text])
            aside.start()
            aside.join()
            return ask(text)
        """,
    )
    project.suite(numbered(8), TARGET)
    assert project("run", "--json").unmeasured("tokens")
    assert {each["input_tokens"] for each in project.trials()} == {None}
    assert project("run", "--json", "-j", 1).value("tokens") == 220

    project.suite(numbered(8), TARGET, checks=[{"tools": {"forbidden": ["refund"]}}])
    assert "concurrency: 1" in project("run", code=3).text


def test_a_trial_with_no_call_is_never_zero_or_a_pass(project, model, numbered, edit):
    write_app(project, 'def answer(text):\n    return "yes" if text == "-" else ask(text)')
    project.suite(numbered(10), TARGET)
    project.accept()
    edit("app.py", '"-"', '"3"')
    gate = project("gate", "--json", code=1)
    assert (gate.json["verdict"], gate.value("tokens")) == ("inconclusive", 110)
    assert [each["cases"] for each in gate.json["findings"] if each["kind"] == "unseen"] == [["c3"]]

    project.suite(numbered(10), TARGET, checks=[{"tools": {"forbidden": ["refund"]}}])
    assert "no call to a model was seen" in project("run", code=3).text


def test_changed_shows_what_the_model_was_sent(project, model, numbered, edit):
    project.write("prompt.txt", "Be brief.\nNever promise a refund.\n")
    project.write(
        "app.py",
        """
        import openai, pathlib
        client = openai.OpenAI()
        TOOLS = [{"type": "function", "function": {"name": "look_up"}}]
        def answer(text):
            system = pathlib.Path("prompt.txt").read_text() + "Customer " + text
            messages = [{"role": "system", "content": system}, {"role": "user", "content": text}]
            given = {"model": "gpt-4o-mini", "messages": messages, "tools": TOOLS}
            return client.chat.completions.create(**given)
        """,
    )
    project.suite(numbered(8), {"use": "python:app.py:answer", "record": True})
    project.accept()
    assert "What the model is sent" not in project("gate", "-v").text
    edit("prompt.txt", "Never promise", "Always promise")
    edit("app.py", "look_up", "refund")
    edit("app.py", "gpt-4o-mini", "gpt-4o")
    gate = project("gate", "-v", code=1)
    for line in ("- Never promise a refund.", "+ Always promise a refund.", '"name":"refund"'):
        assert line in gate.text
    assert "model: gpt-4o-mini -> gpt-4o" in gate.text
    assert project("gate", "--json", code=1).change("cost")["status"] == "regressed"
    assert "1. gpt-4o, 2500 + 250 tokens" in project("show", "--case", "c1").text


def test_a_check_gets_the_calls(project, model):
    write_app(
        project,
        """
        def answer(text):
            return ask(ask(text))
        def is_cheap(reply, model_calls):
            return False, str([(each["model"], each["output_tokens"]) for each in model_calls])
        """,
    )
    project.suite([{"input": "a"}], TARGET, checks=[{"python": "app.py:is_cheap"}])
    project("run")
    assert project.trials()[0]["checks"][0]["reason"] == str([("gpt-4o-mini", 10)] * 2)


def test_a_program_has_a_gateway_of_its_own(project, model, numbered):
    write_app(
        project,
        """
        import sys
        text = sys.stdin.read()
        open("address", "w").write(os.environ["OPENAI_BASE_URL"])
        stranger = os.environ["OPENAI_BASE_URL"].rsplit("/", 2)[0] + "/0123/OPENAI_BASE_URL/models"
        try:
            urllib.request.urlopen(stranger)
        except OSError as error:
            assert error.code == 403
            print([ask(text) for _ in range(int(text) + 1)][0])
        """,
    )
    project.suite(numbered(4), TARGET | {"use": f"exec:{sys.executable} app.py"})
    project.accept()
    assert [len(each["model_calls"]) for each in project.trials()] == [1, 2, 3, 4]
    assert {each.headers["authorization"] for each in model.requests} == {f"Bearer {model.key}"}
    assert model.key.encode() not in project.stored_text()
    assert project.read("address").startswith("http://127.0.0.1:")
    with pytest.raises(urllib.error.URLError):
        urllib.request.urlopen(project.read("address"))

    model.keys(False)
    assert model.calls_in(lambda: project("gate", "--replay"))[0] == 0


def test_the_gateway_leads_where_the_application_would_have_gone(project, model, monkeypatch):
    monkeypatch.delenv("OPENAI_BASE_URL")
    project.write(".env.local", f"OPENAI_BASE_URL={model.server.address}/own/v1")
    write_app(project, 'assert "OPENAI_API_BASE" not in os.environ\nprint(ask("a"))')
    project.suite([{"input": "a"}], TARGET | {"use": f"exec:{sys.executable} app.py"})
    project("run")
    assert [each.path for each in model.requests] == ["/own/v1/chat/completions"]


def test_an_address_in_a_variable_of_its_own_is_missed_aloud_until_named(project, model):
    project.write(".env", f"DESK_URL={model.server.url}")
    reads = f'os.environ["OPENAI_BASE_URL"] = os.environ.get("DESK_URL", "{model.server.url}")'
    write_app(project, f'{reads}\nprint(ask("a"))')
    target = TARGET | {"use": f"exec:{sys.executable} app.py"}
    project.suite([{"input": "a"}], target)
    assert "`record` saw no call" in project("run").text
    assert "`record.variables`" in project("accept").text
    project.suite([{"input": "a"}], target | {"record": {"variables": ["DESK_URL"]}})
    assert "saw no call" not in project("run").text
    assert len(project.trials()[0]["model_calls"]) == 1
    project.suite([{"input": "a"}], target | {"record": {"variables": ["DESK_URI"]}})
    assert "`record.variables` has DESK_URI" in project("run", code=3).text


def test_embeddings_are_replayed_too(project, model, numbered):
    write_app(
        project,
        """
        import openai
        client = openai.OpenAI()
        def answer(text):
            found = client.embeddings.create(model="e", input=text, encoding_format="float")
            return ask(json.dumps(found.data[0].embedding))
        """,
    )
    project.suite(numbered(3), TARGET)
    project.accept()
    model.keys(False)
    assert project("gate", "--replay", "--json").run["replayed_calls"] == 6


def test_a_name_can_be_said_to_be_no_tool(project, model):
    model.script = lambda talk: [("Answer", {"a": 1}), ("refund", {})]
    write_app(project, 'def answer(text):\n    return ask(text) or "ok"')
    project.suite([{"input": "a"}], TARGET | {"record": {"not_tools": ["Answer"]}})
    project("run")
    assert [each["name"] for each in project.trials()[0]["tool_calls"]] == ["refund"]
    assert json.loads(project("show", "--json").stdout)["runs"][0]["live_calls"] == 1


def test_a_branch_cannot_hide_a_forbidden_call_as_no_tool(project, model):
    write_app(project, 'def answer(text):\n    return ask(text) or "yes"')
    cases = [{"input": each, "checks": [{"tools": {"forbidden": ["refund"]}}]} for each in "ab"]
    project.suite(cases, TARGET)
    project.accept()
    model.script = lambda talk: [("refund", {})]
    project.suite(cases, TARGET | {"record": {"not_tools": ["refund"]}})
    assert "`not_tools` now has refund" in project("gate", code=1).text


@pytest.mark.parametrize(
    ("result", "has_failed"),
    [('{"error":"down"}', True), ("Error: down", True), ('{"error": null}', False), ("ok", False)],
)
def test_a_result_that_tells_of_an_error_is_a_failed_call(project, model, result, has_failed):
    model.script = lambda talk: "done" if talk.results else [("refund", {})]
    project.write(
        "app.py",
        f"""
        import openai
        def answer(text):
            said = [{{"role": "user", "content": text}}]
            ask = openai.OpenAI().chat.completions.create
            first = ask(model="gpt-4o-mini", messages=said).choices[0].message
            result = {{"role": "tool", "tool_call_id": first.tool_calls[0].id}}
            result["content"] = {result!r}
            return ask(model="gpt-4o-mini", messages=[*said, first, result])
        """,
    )
    project.suite([{"input": "a", "checks": [{"tools": {"called": ["refund"]}}]}], TARGET)
    assert project("run", "--json").value("accuracy") == (0 if has_failed else 1)


def test_a_failure_that_the_application_swallows_is_named(project, model):
    write_app(
        project,
        """
        def answer(text):
            try:
                return ask(text)
            except Exception:
                return "We will be in touch."
        """,
    )
    project.suite([{"input": "a"}, {"input": "b"}], TARGET)
    assert "HTTP" not in project.accept().text
    model.script = lambda talk: (404, {"error": {"message": "No such model."}})
    for command in ("run", "gate"):
        said = " ".join(project(command, code=None).text.split())
        assert "failed with HTTP 404 before 2 answers" in said


def test_a_failure_that_a_service_hides_is_named(project, model, server):
    write_app(
        project,
        """
        from http.server import BaseHTTPRequestHandler, HTTPServer
        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                self.send_response(200)
                self.end_headers()
            def do_POST(self):
                self.rfile.read(int(self.headers["content-length"]))
                try:
                    ask("a")
                except OSError:
                    self.send_error(500)
        HTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
        """,
    )
    start = {"run": f"{sys.executable} app.py", "ready": "/"}
    service = {"use": "http://127.0.0.1:{{ port }}/ask", "start": start, "retries": 0}
    project.suite([{"input": "a"}], TARGET | service)

    def refuse(request):
        request.send_response(400)
        request.end_headers()
        time.sleep(0.3)  # the service needs only the status to give up
        request.wfile.write(b'{"error": {"message": "Say the word json."}}')

    server.reply = refuse
    said = " ".join(project("run", code=None).text.split())
    assert "its model answered HTTP 400: Say the word json. It then gave HTTP 500" in said
