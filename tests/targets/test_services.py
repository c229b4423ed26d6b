"""A service that seatrial starts, with a user for each case; and the streams that services send."""

import json
import signal
import socket
import sys
import time

import pytest

SERVER = """
    import http.server, json, os, subprocess, sys, time
    child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
    open("pids", "w").write(f"{os.getpid()} {child.pid} {os.environ['PORT']}")
    started = time.time()
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.answer(200 if time.time() > started + 0.2 else 503, "")
        def do_POST(self):
            text = json.loads(self.rfile.read(int(self.headers["content-length"])))["input"]
            if text == "wait":
                open("waiting", "w").close()
                time.sleep(600)
            if text == "die":
                print("out of memory")
                os._exit(9)
            assert time.time() > started + 0.2
            self.answer(200, json.dumps({"output": f"{self.path} {self.headers['x-user']}"}))
        def answer(self, status, text):
            self.send_response(status)
            self.end_headers()
            self.wfile.write(text.encode())
    http.server.ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
    """
STARTED = {
    "use": "http://127.0.0.1:{{ port }}/chat",
    "start": {"run": f"{sys.executable} server.py", "ready": "/health"},
}


def assert_it_has_ended(project):
    *pids, port = project.read("pids").split()
    deadline = time.time() + 10

    def is_running(pid):
        try:
            return " Z " not in (project.path / f"/proc/{pid}/stat").read_text()
        except OSError:
            return False

    def is_left():
        with socket.socket() as probe:
            return any(map(is_running, pids)) or not probe.connect_ex(("127.0.0.1", int(port)))

    while is_left() and time.time() < deadline:
        time.sleep(0.02)
    assert not is_left()


def test_each_case_has_its_own_user_and_the_service_ends(project):
    project.write("server.py", SERVER)
    project.write(
        "app.py",
        """
        from contextlib import asynccontextmanager, contextmanager
        def note(text):
            with open("log", "a") as log:
                print(text, file=log)
        @contextmanager
        def fixtures():
            note("up")
            yield {"tenant": "acme"}
            note("down")
        @asynccontextmanager
        async def log_in(vars):
            note("in " + vars["name"][:3])
            yield {"session": f"{vars['tenant']}-{len(vars['name'])}"}
            note("out")
        def is_still_in(reply, vars):
            with open("log") as log:
                return log.readlines()[-1].startswith("in") and vars["session"] in reply
        """,
    )
    target = STARTED | {
        "use": "http://127.0.0.1:{{ port }}/users/{{ name }}/chat",
        "concurrency": 1,
    }
    target["headers"] = {"X-User": "{{ name }} {{ session }}"}
    target["setup"] = {"run": "python:app.py:fixtures", "each": "python:app.py:log_in"}
    cases = [{"input": "a", "name": "ann"}, {"input": "b", "name": "zoë/../x?y\r\nX-Admin: 1"}]
    project.suite(cases, target, checks=[{"python": "app.py:is_still_in"}])
    project("run")
    plain, odd = project.trials()
    assert (plain["output"], plain["passed"]) == ("/users/ann/chat ann acme-3", True)
    assert odd["output"].startswith("/users/zo%C3%AB%2F..%2Fx%3Fy%0D%0AX-Admin")
    assert " zo%C3%AB/../x?y%0D%0AX-Admin: 1 " in odd["output"]
    assert project.read("log").split("\n") == ["up", "in ann", "out", "in zoë", "out", "down", ""]
    assert_it_has_ended(project)


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_it_ends_however_seatrial_does(project, how):
    project.write("server.py", SERVER)
    project.suite([{"input": "wait"}], STARTED)
    process = project.start("run")
    while not (project.path / "waiting").exists() and process.poll() is None:
        time.sleep(0.02)
    process.send_signal(how)
    process.communicate()
    assert_it_has_ended(project)


@pytest.mark.parametrize(
    ("code", "said"),
    [
        ("raise SystemExit('no database')", "exited with 1"),
        ("import time; print('no database'); time.sleep(60)", "did not answer /health"),
    ],
)
def test_one_that_is_not_ready_shows_its_log(project, code, said):
    project.write("server.py", code)
    project.suite([{"input": "a"}], STARTED | {"start": STARTED["start"] | {"timeout": 1}})
    text = " ".join(project("run", code=3).text.split())
    assert said in text
    assert "no database" in text


def test_one_that_dies_shows_its_log(project, monkeypatch):
    monkeypatch.setattr("seatrial.targets.caller.FIRST_WAIT", 0.02)
    project.write("server.py", SERVER)
    project.suite([{"input": "die"}], STARTED)
    assert "out of memory" in map(str.strip, project("run", code=3).text.split("\n"))
    assert_it_has_ended(project)


def test_a_port_in_use_is_not_taken_for_the_service(project, server):
    project.write("server.py", SERVER)
    project.suite([{"input": "a"}], STARTED | {"use": f"{server.address}/chat"})
    assert "is in use" in project("run", code=3).text
    assert server.requests == []


@pytest.mark.parametrize(
    ("target", "case", "said"),
    [
        ({"record": True}, {"input": "a"}, "Add `start`"),
        ({"use": "http://{{ host }}/chat"}, {"input": "a", "host": "b"}, "cannot choose"),
        ({"headers": {"X-User": "{{ user_name }}"}}, {"input": "a"}, "`user_name`"),
        ({"use": "https://example.com/chat", "start": "true"}, {"input": "a"}, "on this machine"),
        ({}, {"turns": ["My PIN is 1.", "What is it?"]}, "one conversation"),
    ],
)
def test_what_could_not_work_is_refused(project, server, target, case, said):
    project.suite([case], {"use": server.address} | target)
    assert said in " ".join(project("run", code=2).text.split())


def test_a_setup_that_fails_is_said(project):
    project.write("app.py", "answer = str\ndef up():\n    raise OSError('no database')\n    yield")
    project.suite([{"input": "a"}], {"use": "python:app.py:answer", "setup": "python:app.py:up"})
    assert "`setup` failed: OSError: no database (app.py:3)" in project("run", code=3).text


def events(*items):
    """Server-sent events, from data or from (name, data)."""
    named = (each if isinstance(each, tuple) else (None, each) for each in items)
    return "".join(
        (f"event: {name}\n" if name else "")
        + f"data: {data if isinstance(data, str) else json.dumps(data)}\n\n"
        for name, data in named
    )


def delta(text):
    return {"type": "text-delta", "id": "0", "delta": text}


def message(kind, id, content, **rest):
    return {"type": kind, "id": id, "content": content} | rest


STEP, FINISH = {"type": "start-step"}, {"type": "finish", "finishReason": "stop"}
CALL = {"toolCallId": "1", "toolName": "weather"}
ASKS = message("ai", "1", "", tool_calls=[{"name": "weather", "args": {"at": "Oslo"}, "id": "c"}])
RESULT = message("tool", "2", "RAIN", tool_call_id="c")
STOPPED = {"response_metadata": {"finish_reason": "stop"}}
WEATHER = [("weather", {"at": "Oslo"}, "RAIN")]


@pytest.fixture
def streamed(project, server):
    def streamed(body, stream, media_type="text/event-stream", code=0, **paths):
        server.reply = lambda _: (200, body.encode(), {"Content-Type": media_type})
        project.suite(
            [{"input": "a"}], {"use": server.address, "stream": stream, "retries": 0} | paths
        )
        project("run", code=code)
        return project.trials()[0]

    return streamed


@pytest.mark.parametrize(
    ("stream", "body"),
    [
        (
            "vercel",
            events(
                *(STEP, CALL | {"type": "tool-input-available", "input": {"at": "Oslo"}}),
                {"type": "tool-output-available", "toolCallId": "1", "output": "RAIN"},
                *(STEP, delta("It was"), {"type": "reset-step"}, delta("It is"), delta(" wet")),
                *({"type": "finish-step"}, FINISH, "[DONE]"),
            ),
        ),
        (
            "langgraph",
            events(
                (
                    "messages",
                    [
                        message(
                            "AIMessageChunk",
                            "1",
                            "",
                            tool_call_chunks=[
                                {"name": "weather", "args": '{"at": ', "id": "c", "index": 0}
                            ],
                        ),
                        {},
                    ],
                ),
                (
                    "messages",
                    [
                        message(
                            "AIMessageChunk",
                            "1",
                            "",
                            tool_call_chunks=[
                                {"name": None, "args": '"Oslo"}', "id": None, "index": 0}
                            ],
                        ),
                        {},
                    ],
                ),
                ("messages", [RESULT, {}]),
                (
                    "messages",
                    [message("AIMessageChunk", "3", [{"type": "text", "text": "It is"}]), {}],
                ),
                ("messages", [message("AIMessageChunk", "3", " wet", **STOPPED), {}]),
            ),
        ),
        (
            "langgraph",
            events(
                *(("messages/partial", [ASKS]), ("messages/complete", [RESULT])),
                *(
                    ("messages/partial", [message("ai", "3", e)])
                    for e in ("It", "It is", "It is wet")
                ),
            ),
        ),
        (
            "langgraph",
            events(
                ("values", {"messages": [message("ai", "8", "Hi"), message("human", "9", "Wet?")]}),
                ("updates", {"model": {"messages": [ASKS]}}),
                ("updates", {"tools": {"messages": [RESULT]}}),
                ("updates", {"model": {"messages": [message("ai", "3", "It is wet")]}}),
            ),
        ),
    ],
)
def test_a_frameworks_stream_needs_one_word(streamed, stream, body):
    trial = streamed(body, stream)
    assert trial["output"] == "It is wet"
    assert [(e["name"], e["arguments"], e["result"]) for e in trial["tool_calls"]] == WEATHER


@pytest.mark.parametrize("stream", ["vercel", True])
def test_version_4_of_vercels_is_known(streamed, stream):
    body = 'f:{"messageId":"m"}\n0:"It is"\n0:" wet"\nd:{"finishReason":"length"}\n'
    trial = streamed(body, stream, "text/plain")
    assert (trial["output"], trial["cut_short"]) == ("It is wet", "token limit")
    assert "overloaded" in streamed('0:"It"\n3:"overloaded"\n', stream, "text/plain", 3)["error"]


@pytest.mark.parametrize(
    "stream", ["vercel", {"event": "text-delta", "text": "delta", "end": "[DONE]"}]
)
@pytest.mark.parametrize("last", ["abort", "RUN_ERROR", "error"])
def test_a_stream_that_the_service_gave_up_is_not_scored(streamed, stream, last):
    assert streamed(events(delta("It is"), {"type": last}, "[DONE]"), stream, code=3)["error"]


@pytest.mark.parametrize("text", ['{"total": 3}', ":) Hello", "id: 7 is yours", "0: zero", "data"])
def test_bare_text_may_open_with_anything(streamed, text):
    assert streamed(text, True, "text/plain")["output"] == text


@pytest.mark.parametrize(
    ("stream", "body", "output"),
    [
        (True, events("Say", ' "yes"', " or", " 1.50"), 'Say "yes" or 1.50'),
        (True, events('"Say"', '" yes"'), "Say yes"),
        ({"end": "done"}, events("It is", " ", "done", " now", "done"), "It is done now"),
        (
            {"event": "delta", "end": "done"},
            events(("delta", "It is"), ("delta", " done"), ("delta", " now"), ("done", "")),
            "It is done now",
        ),
    ],
)
def test_a_token_is_only_text(streamed, stream, body, output):
    assert streamed(body, stream)["output"] == output


def test_calls_are_gathered_from_every_event(streamed):
    first, second = ({"name": name, "arguments": {}} for name in ("delete", "look"))
    for sent in ([[first], [second]], [first, second], [[first], [first, second]]):
        body = events(*({"calls": each} for each in sent), {"text": "Done."})
        calls = streamed(body, {"text": "text"}, tool_calls="calls")["tool_calls"]
        assert [each["name"] for each in calls] == ["delete", "look"]


def test_a_relayed_finish_reason_counts(streamed):
    chunks = [{"delta": {"content": "It is"}}, {"delta": {}, "finish_reason": "length"}]
    body = events(*({"choices": [each]} for each in chunks), "[DONE]")
    assert streamed(body, {"text": "choices[0].delta.content"})["cut_short"] == "token limit"


def test_an_end_that_the_baseline_had_is_awaited(project, server, numbered):
    bodies = iter([events("y"), *[events("y", "es", "[DONE]")] * 3])
    kind = {"Content-Type": "text/event-stream"}
    server.reply = lambda _: (200, next(bodies, events("yes")).encode(), kind)
    target = {"use": server.address, "stream": True, "retries": 1, "concurrency": 1}
    project.suite(numbered(3), target)
    project.accept()
    assert [each["output"] for each in project.trials()] == ["yes"] * 3
    assert "broke off" in project("gate", code=3).text


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        ((422, {"detail": "Field required"}), "Set `body`"),
        ({"id": "x" * 20, "data": {"answer": "It has been sent today."}}, 'such as "data.answer"'),
    ],
)
def test_a_service_of_another_shape_is_told_what_to_set(project, server, reply, said):
    server.reply = lambda request: reply
    project.suite([{"input": "a"}], server.address)
    assert said in " ".join(project("run", code=3).text.split())
