"""A secret is planted wherever a user can put one, and looked for in all that is written."""

import json
import shlex
import sys
from base64 import b64encode

import pytest

SECRET = "Zq7x4Lm9Pw2Vt8Rk5Hn3"
SHAPED = "sk-proj-Ab3dEf6hIj9lMn2pQr5tUv8x"
CASES = [{"id": f"c{n}", "input": str(n), "expected": "yes"} for n in range(4)]
PROGRAM = f"exec:{shlex.quote(sys.executable)} tool.py"
REPORTS = ("--markdown", "out/gate.md", "--junit", "out/gate.xml", "--html", "out/gate.html")


def every_command(project, spoil):
    """Run all the commands, first on a target that works. Return all that they printed or wrote."""
    printed = []

    def run(*arguments, code=None):
        printed.append(project(*arguments, code=code).text)

    run("run", "--dry-run", code=0)
    run("run", "--json", code=0)
    run("accept", code=0)
    run("gate", "--json", *REPORTS, code=0)
    spoil()
    run("run", "--no-cache")
    run("gate", *REPORTS)
    run("gate", "--json", "--resume")
    for command in (
        ["show"],
        ["show", "--case", "c0"],
        ["show", "--json"],
        ["diff"],
        ["export"],
        ["export", "-o", "out/trials.csv"],
        ["history", "--json"],
        ["report", "-o", "out/run.html"],
        ["report", "--format", "card", "-o", "out/record.html"],
        ["leaderboard", "-o", "out/site"],
        ["review", "--export", "out/sheet.csv"],
        ["lint"],
    ):
        run(*command)
        assert "Usage:" not in printed[-1]
    return "".join(printed).encode() + project.stored_text()


SETTINGS = {
    "key": {"api_key": SECRET},
    "key from a variable": {"api_key": "${PLANTED}"},
    "key by name": {"api_key_env": "PLANTED"},
    "header": {"headers": {"X-Auth": SECRET}},
    "header from a variable": {"headers": {"X-Team": "${PLANTED}"}},
    "parameter": {"params": {"clientSecret": SECRET}},
    "parameters from a variable": {"params": {"auth": "${PLANTED}", "x": ["${PLANTED}"]}},
    "config": {"config": {"database": {"pwd": "${PLANTED}"}, "note": "at ${PLANTED}"}},
    "version": {"version": "${PLANTED}"},
    "query": {"base_url": "URL?code=${PLANTED}"},
    "literal query": {"base_url": f"URL?api-key={SECRET}"},
    "path": {"base_url": "URL/${PLANTED}"},
    "password": {"base_url": f"http://me:{SECRET}@HOST/v1"},
    "token": {"token_command": PROGRAM.removeprefix("exec:")},
    "service": {"use": "URL?code=${PLANTED}", "output": "choices[0].message.content"},
    "service's body": {
        "use": "URL",
        "body": {"q": "{{ input }}", "tenant": "${PLANTED}"},
        "output": "choices[0].message.content",
    },
}


@pytest.mark.slow
@pytest.mark.parametrize("place", SETTINGS)
def test_a_secret_in_a_targets_settings_is_written_nowhere(project, server, place):
    project.write(".env", f"PLANTED={SECRET}")
    project.write("tool.py", f"print({SECRET[::-1]!r}[::-1])")
    settings = SETTINGS[place]
    target = json.dumps(settings if "use" in settings else server.target(**settings))
    target = target.replace("URL", server.url).replace("HOST", f"127.0.0.1:{server.server_port}")
    project.suite(CASES, json.loads(target))

    def echo(request):
        said = f"{request.path} {dict(request.headers)} {request.body}"
        return said if "0" in str(request.prompt) else (400, {"error": {"message": said}})

    found = every_command(project, lambda: setattr(server, "reply", echo))
    assert SECRET.encode() not in found
    assert b64encode(f"me:{SECRET}".encode()) not in found
    if place not in ("config", "version"):
        sent = str([(each.path, dict(each.headers), each.body) for each in server.requests])
        assert SECRET in sent or b64encode(f"me:{SECRET}".encode()).decode() in sent


@pytest.mark.parametrize("flag", [f"--api-key {SECRET}", f"--token={SECRET}", "--x ${PLANTED}"])
def test_a_secret_on_a_programs_command_line(project, flag):
    project.write(".env", f"PLANTED={SECRET}")
    project.write("tool.py", "print('yes')")
    project.suite(CASES, f"{PROGRAM} {flag}")
    found = every_command(project, lambda: project.write("tool.py", "import sys; exit(sys.argv)"))
    assert SECRET.encode() not in found
    assert b"the program exited with 1" in found


@pytest.mark.parametrize(
    "code",
    [
        "raise ValueError(os.environ['MY_API_KEY'])",
        "raise ValueError('no route to ' + os.environ['DATABASE_URL'])",
        "raise ValueError('Incorrect API key provided: ' + SHAPED)",
        "print(os.environ['MY_API_KEY']); return 'no'",
        "return os.environ['MY_API_KEY'] + ' ' + SHAPED",
        "return {'output': 'no', 'sources': [SHAPED], 'model': os.environ['MY_API_KEY']}",
        "return {'output': '', 'tool_calls': [{'name': 'a', 'arguments': {'k': SHAPED}}]}",
    ],
)
def test_a_secret_that_the_users_code_gives_away(project, monkeypatch, code):
    monkeypatch.setenv("MY_API_KEY", SECRET)
    monkeypatch.setenv("DATABASE_URL", f"postgres://me:{SECRET[::-1]}@db.internal/shop")
    project.app("return 'yes'")
    project.suite(CASES)
    found = every_command(project, lambda: project.app(code.replace("SHAPED", repr(SHAPED))))
    assert [each for each in (SECRET, SECRET[::-1], SHAPED) if each.encode() in found] == []
    assert b"[masked key]" in found


def test_a_secret_in_an_import_error_or_a_checks_reason(project, monkeypatch):
    monkeypatch.setenv("MY_API_KEY", SECRET)
    project.write(
        "own.py",
        """
        import os
        def check(output):
            return {"passed": output == "yes", "reason": os.environ["MY_API_KEY"]}
        """,
    )
    project.app("return 'yes'")
    project.suite(CASES, checks=[{"python": "own.py:check"}])
    found = every_command(project, lambda: project.app("return 'no'"))
    project.write("app.py", "import os\nraise ImportError(os.environ['MY_API_KEY'])")
    outcome = project("gate", *REPORTS, code=2)
    assert "[masked key]" in outcome.stderr
    assert SECRET.encode() not in found + outcome.text.encode() + project.stored_text()


def test_a_secret_in_a_target_named_on_the_command_line(project, server):
    project.app("return 'yes'")
    project.suite(CASES)
    project.accept()
    server.reply = lambda request: {"output": "no"}
    outcome = project("gate", "-t", f"{server.url}?token={SECRET}", *REPORTS, code=1)
    assert SECRET.encode() not in outcome.text.encode() + project.stored_text()


def test_a_variable_is_recorded_as_its_placeholder_and_its_change_is_noticed(project, server):
    project.write(".env", f"MODEL=mock\nURL={server.url}\nTENANT=first-tenant-1")
    target = {"use": "openai:${MODEL}", "base_url": "${URL}", "params": {"user": "${TENANT}"}}
    project.suite(CASES, target)
    project.accept()
    recorded = project("gate", "--json")
    settings = recorded.run["configuration"]
    assert settings["use"] == "openai:mock"
    assert settings["base_url"].startswith(f"{server.address}/[digest ")
    assert settings["params"] == {"user": "${TENANT}"}
    assert recorded.json["configuration_changes"] == []

    project.write(".env", f"MODEL=mock\nURL={server.url}\nTENANT=other-tenant-2")
    changed = project("gate", "--json")
    assert "params.user" in str(changed.json["configuration_changes"])
    assert "tenant-" not in changed.text


def test_a_baseline_that_holds_a_secret_does_not_pass_it_on(project, server):
    project.write(".env", f"PLANTED={SECRET}")
    project.suite(CASES, server.target(params={"auth": "${PLANTED}"}))
    project.accept()
    header, *records = project.read("seatrial.baseline.jsonl").splitlines()
    as_released = header.replace("${PLANTED}", SECRET)
    assert as_released != header
    project.write("seatrial.baseline.jsonl", "\n".join([as_released, *records, ""]))
    outcome = project("gate", "--json", *REPORTS)
    assert outcome.json["configuration_changes"] == []
    (project.path / "seatrial.baseline.jsonl").unlink()
    assert SECRET.encode() not in outcome.text.encode() + project.stored_text()


def test_a_run_resumes_once_its_key_is_put_right(project, server):
    project.suite(CASES, server.target(api_key="${PLANTED}", concurrency=1))
    project.write(".env", f"PLANTED={SECRET}")
    server.reply = lambda request: "yes" if len(server.requests) < 3 else (401, {})
    project("run", "--no-cache", code=3)
    project.write(".env", f"PLANTED={SECRET[::-1]}")
    server.reply = lambda request: "yes"
    project("run", "--no-cache", "--resume")
    assert len(server.requests) == 5


def test_ordinary_text_is_left_alone(project):
    said = "Your token is ready. Reset the password at https://example.com:8443/a@b, task-force-1."
    assert project.replay(said, "x")["output"] == said
