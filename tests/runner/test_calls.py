import subprocess
import sys

import pytest
from genai_prices import Usage, calc_price

DIME = {"input": 10_000, "output": 10_000}  # the mock's replies use ten tokens


@pytest.mark.parametrize("sent", [1200, 900_000])
def test_a_listed_price_is_genai_prices_own(project, server, numbered, sent):
    usage = {
        "prompt_tokens": sent,
        "completion_tokens": 50,
        "prompt_tokens_details": {"cached_tokens": 200},
    }
    server.reply = lambda request: server.completion("yes") | {"usage": usage}
    project.suite(numbered(2), server.target(price={"like": "openai:gpt-6-luna"}))
    listed = calc_price(
        Usage(input_tokens=sent, output_tokens=50, cache_read_tokens=200),
        "gpt-6-luna",
        provider_id="openai",
    )
    assert project("run", "--json").value("cost") == pytest.approx(float(listed.total_price))


def loads_the_price_list(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "seatrial", *arguments]
    return (
        "genai_prices" in subprocess.run(command, capture_output=True, text=True, check=True).stderr
    )


@pytest.mark.slow
def test_the_price_list_is_skipped_for_a_local_server_and_remembered(project, server, numbered):
    project.suite(numbered(2), server.target(use="openai:gpt-6-luna"))
    assert not loads_the_price_list("run")
    assert project("show", "--json").run["spent"] is None
    project.suite(numbered(2), server.target(price={"like": "openai:gpt-6-luna"}))
    assert [loads_the_price_list("run", "--no-cache") for _ in range(2)] == [True, False]
    assert project("show", "--json").run["spent"] > 0


@pytest.mark.parametrize(
    ("use", "is_known"), [("openai:gpt-6-luna", True), ("openai:no-such-model", False)]
)
def test_a_hosted_model_is_priced_by_its_name_or_is_unknown(project, numbered, use, is_known):
    project.suite(numbered(2), use)
    assert bool(project("run", "--dry-run", "--json").json["cost"]) is is_known


def test_a_dry_run_counts_what_the_run_then_calls(project, server):
    cases = [{"input": f"Has he paid invoice {n}?", "expected": "yes"} for n in range(5)]
    project.suite(
        cases,
        server.target(price=DIME, params={"max_tokens": 3}),
        perturb=None,
        repeats=2,
        system="Be brief.",
    )
    outcome = project("run", "--dry-run", "--json")
    preview = outcome.json
    assert (
        preview["cases"],
        preview["calls"],
        preview["variant_calls"],
        preview["repeat_calls"],
    ) == (5, 30, 10, 15)
    assert "Has he paid invoice 0?" in outcome.stderr
    assert (server.requests, "runs" in preview, (project.path / ".seatrial").exists()) == (
        [],
        False,
        False,
    )
    assert 1 < preview["cost"] / project("run", "--json").run["spent"] < 3
    assert len(server.requests) == 30
    again = project("run", "--dry-run", "--json").json
    assert (again["calls"], again["cached"], again["cost"]) == (0, 30, 0)


def test_max_cost_stops_cleanly_and_can_be_resumed(project, server, numbered):
    project.suite(numbered(50), server.target(price=DIME))
    outcome = project("run", "--max-cost", 2, "-j", 32, "--no-cache", "--json", code=3)
    assert (len(server.requests), outcome.run["errors"], outcome.run["spent"]) == (
        20,
        0,
        pytest.approx(2),
    )
    assert "--resume" in outcome.stderr
    project("accept", code=3)
    assert project("run", "--max-cost", 3, "--resume", "--no-cache", "--json").run[
        "spent"
    ] == pytest.approx(5)
    assert len(server.requests) == 50
    project("run", "--max-cost", 0)
    project("run", "--max-cost", 0, "--no-cache", code=3)
    assert len(server.requests) == 50


def test_max_cost_needs_a_price(project, server, numbered):
    project.suite(numbered(5), server.target())
    assert "Set `price`" in project("run", "--max-cost", 1, code=2).stderr
    project.app("return 'yes'")
    project.suite(numbered(5))
    assert project("run", "--max-cost", 1, "--json", code=3).run["trials"] == 1
    project.suite(numbered(5), {"use": "python:app.py:answer", "price": {"call": 0.2}})
    assert project("run", "--max-cost", 1, "--json").value("cost") == pytest.approx(0.2)


@pytest.mark.parametrize(
    "price", [{"input": 1}, {"like": "openai:no-such-model"}, {"input": -1, "output": 1}]
)
def test_a_bad_price_is_refused(project, server, numbered, price):
    project.suite(numbered(1), server.target(price=price))
    project("run", code=2)
    assert server.requests == []


@pytest.mark.parametrize(("limit", "calls"), [(2, 2), (0.1, 0)])
def test_max_cost_counts_failed_calls_and_a_known_price_for_each(project, numbered, limit, calls):
    project.app("return None")
    project.suite(numbered(40), {"use": "python:app.py:answer", "price": {"call": 1}})
    assert project("run", "--max-cost", limit, "--json", code=3).run["trials"] == calls
