"""What a run and its re-runs take, and how they go on after an interruption."""

import signal
import threading

import pytest

import seatrial
from seatrial.model.suite import Provenance


@pytest.fixture
def in_doubt(project, server, numbered):
    """Thirty cases at a cent each, of which three now fail, and so are asked four more times."""
    project.suite(numbered(30), server.target(price={"call": 0.01}))
    project.accept()
    server.requests.clear()
    server.reply = lambda request: "no" if int(request.prompt) < 3 else "yes"


def test_what_is_spent_includes_the_reruns(project, server, in_doubt):
    outcome = project("gate", "--json", code=1)
    assert len(server.requests) == 42
    assert outcome.json["spent"] == outcome.run["spent"] == pytest.approx(0.42)
    assert "$0.42 spent" in outcome.stderr


def test_what_is_spent_includes_the_judges(project, server, numbered):
    judges = {"j": server.target(use="openai:judge", price={"call": 0.1})}
    target = server.target(price={"call": 0.01})
    project.suite(numbered(5), target, {"judges": judges}, checks=[{"judge": "Apt."}])
    server.reply = lambda r: "Verdict: pass" if r.body["model"] == "judge" else "yes"
    project.accept()
    assert project("gate", "--json").json["spent"] == pytest.approx(0.55)


def test_a_gate_that_ran_out_of_money_in_its_reruns_resumes(project, server, in_doubt):
    outcome = project("gate", "--max-cost", 0.35, code=3)
    assert "--resume" in outcome.stdout
    assert len(server.requests) == 35
    project("gate", "--resume", code=1)
    assert len(server.requests) == 42
    assert "no unfinished run" in project("gate", "--resume", code=1).stderr


def test_a_gate_that_was_interrupted_in_its_reruns_resumes(project, server, in_doubt):
    answer = server.reply
    is_halfway, may_go_on = threading.Event(), threading.Event()

    def reply(request):
        if len(server.requests) == 35:
            is_halfway.set()
            may_go_on.wait(60)
        return answer(request)

    server.reply = reply
    with project.start("gate", "-j", 1) as process:
        assert is_halfway.wait(60)
        process.send_signal(signal.SIGINT)
        process.communicate()
    may_go_on.set()
    project("report", "--format", "card")
    assert "The gate did not finish" in project.read("seatrial-record.md")
    outcome = project("gate", "--resume", "--json", code=1)
    assert len(server.requests) == 43  # the one that was in flight is made again
    assert len(project.trials(outcome.json["reruns"]["run"])) == 12


def test_a_later_turn_is_sent_only_what_the_user_saw(project, server):
    def reply(request):
        completion = server.completion("Hello.")
        completion["choices"][0]["message"]["reasoning_content"] = "They seem nice."
        completion["usage"]["prompt_tokens_details"] = {"cached_tokens": 5}
        return completion

    server.reply = reply
    price = {"input": 1e6, "output": 0, "cache_read": 0}
    project.suite([{"turns": ["Hi", "Bye"]}], server.target(price=price))
    project("run")
    assert server.requests[1].body["messages"][1] == {"role": "assistant", "content": "Hello."}
    project("run", "--rescore", "latest")
    (trial,) = project.trials()
    assert (trial["input_tokens"], trial["cost"]) == (14, 4)
    assert b'"cache_read_tokens":10' in project.stored_text()


@pytest.mark.parametrize("is_inline", [False, True])
def test_a_stop_that_the_server_refuses_cuts_only_the_answer(project, server, is_inline):
    def reply(request):
        if "stop" in request.body:
            return 400, {"error": {"message": "Unsupported parameter: 'stop'."}}
        thought, answer = "One line.\nAnd another.", "yes\nNext question"
        if is_inline:
            return server.completion(f"<think>{thought}</think>\n{answer}", finish="length")
        completion = server.completion(answer, finish="length")
        completion["choices"][0]["message"]["reasoning_content"] = thought
        return completion

    server.reply = reply
    about = dict.fromkeys(["title", "citation", "licence", "published", "contamination"], "")
    suite = seatrial.Suite(
        {
            "qa": seatrial.Scenario(
                [seatrial.Case("q", "yes")], params={"stop": ["\n"]}, benchmark=Provenance(**about)
            )
        }
    )
    run = seatrial.run(suite, server.target())
    assert (run.metric("accuracy").value, run.cut_short) == (1, {})
