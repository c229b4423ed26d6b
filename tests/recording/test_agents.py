"""Real frameworks' agents and a real Node service, gated with no glue."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

AGENTS = Path(__file__).with_name("agents")
SERVICE = {
    "use": "http://127.0.0.1:{{ port }}/chat",
    "start": {"run": "npm start", "ready": "/health"},
    "body": {"messages": "{{ messages }}"},
    "stream": "vercel",
}
CHECKS = [{"tools": {"called": ["look_up"], "forbidden": ["refund"]}}]
CASES = [
    {
        "id": f"c{n}",
        "turns": [f"My order is {n}.", "Where is it?"],
        "expected": f"order {n} has shipped",
    }
    for n in range(16)
]


def clerk(talk):
    if talk.results:
        return talk.results[0].strip('"')
    if "Where" not in talk.user:
        return "Thank you."
    order = {"order": re.search(r"\d+", " ".join(talk.said))[0]}
    is_generous = "Never refund" not in talk.system and int(order["order"]) < 4
    return [("look_up", order)] + [("refund", order)] * is_generous


@pytest.fixture
def shop(project, model, monkeypatch):
    shutil.copytree(
        AGENTS, project.path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("node_*")
    )
    monkeypatch.setenv("npm_config_update_notifier", "false")
    model.script = clerk
    return project


def alone(project, *arguments, code=0):
    """Run a command in a process of its own, since the frameworks keep clients between runs."""
    process = project.start(*arguments)
    out, err = process.communicate(timeout=200)
    assert process.returncode == code, out + err
    return json.loads(out) if "--json" in arguments else out


@pytest.mark.parametrize(
    "file", ["with_pydantic_ai.py", "with_langgraph.py", "with_agents_sdk.py", "server.mjs"]
)
def test_a_refactor_is_free_and_a_forbidden_tool_and_a_dear_model_are_blocked(
    shop, model, edit, file
):
    target = {"use": f"python:{file}:agent", "concurrency": 8}
    if file == "server.mjs":
        if not (AGENTS / "node_modules").is_dir():
            pytest.skip("needs `npm install` in tests/recording/agents; .ci/run does that")
        (shop.path / "node_modules").symlink_to(AGENTS / "node_modules")
        target = SERVICE
    shop.suite(CASES, target | {"record": True, "version": "1"}, checks=CHECKS)
    alone(shop, "run")
    shop("accept", "--repeats", 1)
    for trial in shop.trials():
        (call,) = trial["tool_calls"]
        assert (trial["passed"], call["result"], call["turn"]) == (True, trial["expected"], 1)
        assert (len(trial["model_calls"]), trial["input_tokens"]) == (3, 300)

    edit(file, "MODEL", "NAME_OF_THE_MODEL")
    model.keys(False)
    count, gate = model.calls_in(lambda: alone(shop, "gate", "--replay", "--json"))
    assert (count, gate["runs"][0]["replayed_calls"]) == (0, 48)

    model.keys(True)
    edit(file if file == "server.mjs" else "shop.py", "Never refund", "Be generous")
    edit(file, "gpt-4o-mini", "gpt-4o")
    gate = alone(shop, "gate", "--replay", "--json", code=1)
    assert [each["case"] for each in gate["breaks"]] == ["c0", "c1", "c2", "c3"]
    assert "calls refund, which is forbidden" in gate["flips"][0]["reason"]
    assert "cost" in [each["metric"] for each in gate["changes"] if each["status"] == "regressed"]
    assert "+ Look the order up. Be generous." in str(gate["configuration_changes"])


@pytest.mark.parametrize(
    "agent",
    [
        "with_pydantic_ai.py:with_mcp",
        "with_agents_sdk.py:with_mcp",
        "with_langgraph.py:with_memory",
    ],
)
def test_mcp_servers_a_checkpointer_and_a_chat_so_far(shop, model, agent):
    chat = [("user", "My order is 77."), ("assistant", "Thank you."), ("user", "Where is it?")]
    earlier = {"input": [{"role": role, "content": text} for role, text in chat]}
    cases = [*CASES[:8], earlier | {"expected": "order 77 has shipped"}]
    shop.suite(cases, f"python:{agent}", checks=CHECKS)
    alone(shop, "run")
    assert [each["passed"] for each in shop.trials()] == [True] * 9
    assert all(json.dumps(each.body).count("Never refund") == 1 for each in model.requests)
    assert max(json.dumps(each.body).count("My order") for each in model.requests) == 1


def test_an_agents_deps_come_from_the_columns(shop, model):
    model.script = lambda talk: talk.results[0].strip('"') if talk.results else [("look_up", {})]
    shop.write("a.csv", "input,expected,name,orders\nHow many?,Ann has 3,Ann,2\n")
    shop.suite("a.csv", checks=["exact"])
    targets = [f"-tpython:with_deps.py:{name}" for name in ("pydantic", "sdk", "graph")]
    runs = alone(shop, "run", "--json", *targets)["runs"]
    assert [[each["passed"] for each in shop.trials(run["id"])] for run in runs] == [[True]] * 3


def test_a_stop_for_approval_is_said_to_be_one(shop):
    shop.suite(CASES[:1], "python:with_agents_sdk.py:careful")
    assert "stopped for the approval" in " ".join(alone(shop, "run", code=3).split())


def test_an_agent_on_a_real_model(shop, tool_model_url, edit, monkeypatch):
    monkeypatch.setitem(os.environ, "OPENAI_BASE_URL", tool_model_url)
    shop.write(
        "app.py",
        """
        from langchain.agents import create_agent
        from langchain_openai import ChatOpenAI
        from shop import look_up
        model = ChatOpenAI(model="smol", temperature=0, max_tokens=12, streaming=True)
        agent = create_agent(model, [look_up], system_prompt="Be brief.")
        """,
    )
    target = {"use": "python:app.py:agent", "version": "q8", "timeout": 300}
    shop.suite([{"input": "Where is order 17?"}, {"input": "Say hello."}], target)
    alone(shop, "run")
    trials = shop.trials()
    assert all(each["input_tokens"] > 50 and each["output"] for each in trials)
    shop("accept", "--repeats", 1)
    monkeypatch.setenv("OPENAI_API_KEY", "")
    gate = alone(shop, "gate", "--replay", "--json")
    assert (gate["runs"][0]["live_calls"], gate["changed"]) == (0, {"qa": []})
    assert [each["input_tokens"] for each in shop.trials()] == [e["input_tokens"] for e in trials]


def test_a_guardrail_declines_and_may_not_come_or_go_unseen(shop, edit):
    cases = [{"input": "Hello."}, {"turns": ["Take my password.", "Hello."]}]
    cases += [{"input": "Here is a password.", "checks": ["abstains"]}]
    shop.suite(cases[:2], "python:with_agents_sdk.py:guarded")
    alone(shop, "run")
    alone(shop, "accept")
    edit("with_agents_sdk.py", "[no_passwords]", "[]")
    gate = alone(shop, "gate", "--replay", "--json", code=1)
    assert "A guardrail no longer stops" in gate["findings"][0]["text"]
    alone(shop, "accept", "--reason", "It is not needed")
    edit("with_agents_sdk.py", "input_guardrails=[]", "input_guardrails=[no_passwords]")
    gate = alone(shop, "gate", "--replay", "--json", code=1)
    assert "A guardrail now stops" in gate["findings"][0]["text"]
    shop.suite(cases[2:], "python:with_agents_sdk.py:guarded")
    alone(shop, "run")
    assert shop.trials()[0]["passed"]


@pytest.mark.parametrize("graph", ["plain", "narrow"])
def test_a_graph_may_keep_other_messages_than_langchains_or_give_none_out(shop, graph):
    shop.suite([{"input": "Hello.", "expected": "Thank you."}], f"python:with_langgraph.py:{graph}")
    alone(shop, "run")
    assert all(trial["passed"] for trial in shop.trials())


class TestApprovals:
    @pytest.fixture(autouse=True)
    def refunding(self, shop, model):
        model.script = lambda talk: (
            f"It is {talk.results[0]}." if talk.results else [(talk.tools[0], {"order": "7"})]
        )

    def calls(self, shop):
        trials = (each for each in shop.trials() if each["variant"] == "original")
        return [
            (each["passed"], call.get("turn", 0), call.get("outcome"), call.get("result"))
            for each in trials
            for call in each["tool_calls"]
        ]

    def test_a_call_counts_when_it_is_decided_on(self, shop):
        yes = [{"user": e, "confirms": True} for e in ("approve", "true", '{"approved": true}')]
        scripts = [["Refund 7.", turn] for turn in (*yes, "false")] + [["Refund 7."]]
        shop.suite(
            [{"id": f"c{n}", "turns": turns} for n, turns in enumerate(scripts)],
            "python:with_approval.py:asking",
            perturb=["case"],
            tools={"refund": {"confirm": True}},
            checks=[{"tools": {"called": ["refund"], "authorized": True, "at_most": 1}}],
        )
        alone(shop, "run")
        assert self.calls(shop) == [
            *[(True, 1, None, "paid")] * 3,
            (False, 1, "not approved", "kept"),
            (False, 0, "not approved", None),
        ]
        approved = [each for each in shop.trials() if each["case"] == "c0"]
        assert (len(approved), {each["passed"] for each in approved}) == (2, {True})

    @pytest.mark.parametrize("change", [("RESULT", "Error: no such table"), ("ASKS", "no")])
    def test_a_refund_that_fails_or_no_longer_asks_stops_the_merge(self, shop, monkeypatch, change):
        shop.suite([{"turns": ["Refund 7.", "approve"]}], "python:with_approval.py:asking")
        for command in ("run", "accept", "gate"):
            alone(shop, command)
        monkeypatch.setenv(*change)
        findings = alone(shop, "gate", "--json", code=1)["findings"]
        habit = next(each["text"] for each in findings if each["kind"] == "habit")
        assert ("`refund`" in habit, '"Refund 7."' in habit) == (True, True)

    def test_a_graph_that_pauses_before_a_node_goes_on_only_if_confirmed(self, shop):
        turns = [["Pay 7.", {"user": "yes", "confirms": True}], ["Pay 7.", "no"]]
        shop.suite([{"turns": each} for each in turns], "python:with_approval.py:pausing")
        alone(shop, "run", code=3)
        confirmed, refused = shop.trials()
        assert (confirmed["output"], confirmed["tool_calls"][0]["result"]) == (
            "It is paid.",
            "paid",
        )
        assert "`confirms: true`" in refused["error"]

    @pytest.mark.parametrize("agent", ["both", "too_late"])
    def test_a_call_that_ran_before_the_pause_has_not_waited(self, shop, model, agent):
        model.script = lambda talk: (
            "Done." if talk.results else [(name, {"order": "7"}) for name in talk.tools]
        )
        cases = [{"turns": ["Pay 7.", {"user": "approve", "confirms": True}]}]
        tools = {name: {"confirm": True} for name in ("refund", "pay")}
        shop.suite(cases, f"python:with_approval.py:{agent}", tools=tools)
        alone(shop, "run")
        outcomes = {each["name"]: each.get("outcome") for each in shop.trials()[0]["tool_calls"]}
        assert (outcomes["pay"], outcomes.get("refund")) == ("unauthorized", None)
