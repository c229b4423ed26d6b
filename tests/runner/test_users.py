import pytest

import seatrial

AGENT = """
    if "17" not in str(messages):
        return "Which booking?"
    if text.startswith("Yes") or os.environ.get("HASTY"):
        try:
            tools["move"](booking="17")
        except RuntimeError:
            return "That failed."
        return "Moved."
    return "Shall I move it?"
"""
USER = """
    def reply(messages, vars):
        if not messages:
            return "Move my booking."
        said = {"Which booking?": "17", "Shall I move it?": {"user": "Yes.", "confirms": True}}
        return said.get(messages[-1]["content"])
"""
TOOLS = {"move": {"result": "ok", "confirm": True}}
MOVED = [{"tools": {"called": ["move"], "authorized": True}}]
SCRIPTED = {"python": "users.py:reply"}
GOAL = {"goal": "Move booking 17."}


@pytest.fixture
def booking(project):
    project.app(AGENT, "text, messages, tools")
    project.write("users.py", USER)

    def suite(user=SCRIPTED, checks=MOVED, top=None, count=1, **options):
        cases = [{"id": f"c{n}", "user": user} for n in range(count)]
        project.suite(cases, top=top, checks=checks, tools=TOOLS, **options)

    return suite


def customer(request):
    answers = {"Which booking?": "17", "Shall I move it?": "[CONFIRM] Yes.", "Moved.": "[DONE]"}
    return answers.get(request.prompt, "Move my booking.")


@pytest.mark.parametrize("user", [SCRIPTED, GOAL])
def test_a_user_is_played_until_it_ends(project, server, booking, user):
    server.reply = customer
    booking(user, top={"judges": {"customer": server.target(price={"call": 1})}})
    run = project("run", "--json").run
    (trial,) = project.trials()
    assert [each["content"] for each in trial["messages"]] == ["Move my booking.", "17", "Yes."]
    assert trial["turns"] == ["Which booking?", "Shall I move it?", "Moved."]
    assert (trial["passed"], trial["confirmed_in"], trial["cost"]) == (True, 2, None)
    spent = (run["user_calls"], run["user_spent"], run["judge_calls"], run["spent"])
    assert spent == ((4, 4, 0, None) if user is GOAL else (0, None, 0, None))
    assert "Shall I move it?" in project("show", run["id"], "c0").stdout
    assert project("run", "--rescore", run["id"], "--json").value("accuracy") == 1


def test_seatrial_runs_the_tool_loop_between_a_user_s_turns(project, server, booking):
    def model(request):
        if request.prompt != "Yes.":
            return {"17": "Shall I move it?", "ok": "Moved."}.get(request.prompt, "Which booking?")
        reply = server.completion(None)
        call = {"id": "c", "function": {"name": "move", "arguments": "{}"}}
        reply["choices"][0]["message"]["tool_calls"] = [call]
        return reply

    server.reply = model
    booking(target=server.target())
    assert project("run", "--json").value("accuracy") == 1
    assert project.trials()[0]["tool_calls"][0]["turn"] == 2


def test_skipping_the_confirmation_is_blocked(project, booking, monkeypatch):
    booking()
    project.accept()
    monkeypatch.setenv("HASTY", "1")
    assert "unauthorized calls" in project("gate", code=1).stdout


def test_max_turns_ends_the_talk_and_the_checks_decide(project, booking):
    booking(SCRIPTED | {"max_turns": 2})
    run = project("run", "--json")
    assert (run.value("accuracy"), len(project.trials()[0]["turns"])) == (0, 2)
    assert "stopped at `max_turns`" in project("show", run.run["id"], "c0").stdout


@pytest.mark.parametrize(
    ("check", "reason"),
    [
        ({"contains": "Shall"}, "Shall"),
        ({"not_contains": "Shall"}, "turn 2"),
        ({"every_reply": [{"not_contains": "Shall"}]}, "turn 2"),
        ({"every_reply": [{"not_contains": "Sorry"}]}, None),
        ({"any_reply": [{"contains": "Shall"}]}, None),
        ({"any_reply": [{"contains": "Sorry"}]}, "Sorry"),
    ],
)
def test_a_check_applies_to_the_end_or_to_each_reply(project, booking, check, reason):
    booking(checks=[check])
    project("run")
    (result,) = project.trials()[0]["checks"]
    assert result["passed"] is (reason is None)
    assert (reason or "") in result["reason"]


@pytest.mark.parametrize("body", ["1 / 0", "return None", "return 7", "return {'usr': 'Hi'}"])
def test_a_user_s_fault_is_an_error(project, booking, body):
    booking()
    project.write("users.py", f"def reply(messages):\n    {body}")
    project("run", code=3)
    (trial,) = project.trials()
    assert trial["error"].startswith("the simulated user failed")
    assert trial["passed"] is None


def test_a_user_s_faults_are_never_held_against_the_agent(project, server):
    project.app("return 'Moved.'")
    top = {"judges": {"customer": server.target(retries=0)}, "gate": {"max_error_rate": 0.5}}
    cases = [{"user": {"goal": f"Move {'it' if n % 3 else 'mine'}, {n}."}} for n in range(36)]
    project.suite(cases, top=top, checks=[{"contains": "Moved"}])
    server.reply = customer
    project.accept()
    server.reply = lambda r: (400, {"error": "No."}) if "mine" in str(r.body) else customer(r)
    verdict = project("gate", "--json")
    assert (verdict.run["errors"], verdict.json["breaks"]) == (12, [])
    assert verdict.change("error_rate")["value"] == 0


@pytest.mark.parametrize("edit", ["goal", "turns", "model", "variable", "code"])
def test_the_simulator_is_frozen_with_the_suite(project, server, booking, monkeypatch, edit):
    server.reply = customer
    monkeypatch.setenv("PLAYER", "small")

    def suite(change, use="openai:${PLAYER}"):
        user = SCRIPTED if edit == "code" else GOAL
        booking(user | change, top={"judges": {"customer": server.target(use=use)}})

    suite({})
    project.accept()
    project("gate")
    if edit == "variable":
        monkeypatch.setenv("PLAYER", "big")
    elif edit == "code":
        project.write("users.py", USER.replace("my booking", "it"))
    elif edit == "model":
        suite({}, "openai:big")
    else:
        suite({"goal": "Cancel it."} if edit == "goal" else {"max_turns": 9})
    assert "frozen" in project("gate", code=3).stdout


def test_any_other_user_is_a_variable(project):
    project.app("return str(vars['user'])", "text, vars")
    project.suite([{"input": "a", "user": "Ann"}, {"input": "b", "user": {"name": "Bo"}}])
    project("run")
    assert [trial["output"] for trial in project.trials()] == ["Ann", "{'name': 'Bo'}"]


def test_goals_come_from_a_table(project, server, booking):
    server.reply = customer
    project.write("goals.csv", "wish,booking\nMove,17\n")
    user = {"goal": "{{ wish }} booking {{ booking }}.", "max_turns": 4}
    top = {"judges": {"customer": server.target()}}
    project.suite("goals.csv", top=top, user=user, tools=TOOLS, checks=MOVED)
    assert project("run", "--dry-run", "--json").json["user_calls"] == 4
    assert project("run", "--json").value("accuracy") == 1
    assert "Your goal: Move booking 17." in server.requests[0].body["messages"][0]["content"]


def test_a_user_can_be_given_in_code(project):
    def user(messages):
        return None if messages else "Hello."

    case = seatrial.Case(user={"python": user}, expected="HELLO.")
    run = seatrial.run(
        seatrial.Suite({"talk": seatrial.Scenario([case])}), lambda text: text.upper()
    )
    assert run.metric("accuracy").value == 1


def test_a_real_model_plays_the_user(project, model_url):
    project.app("return 'Which day would you like?'")
    player = {"use": "openai:smol", "base_url": model_url, "stream": True}
    player["params"] = {"temperature": 0, "max_tokens": 200, "stop": [".", "?", "\n"]}
    user = {"goal": "Move booking 17 to Friday.", "max_turns": 2}
    project.suite([{"user": user}], top={"judges": {"customer": player}})
    run = project("run", "--json").run
    (trial,) = project.trials()
    assert run["user_calls"] == 2
    assert len(trial["messages"]) == len(trial["turns"]) == 2
    assert all(each["content"].strip() for each in trial["messages"])
