"""The leaderboard: on the screen, as JSON and as a site."""

import json
import re

import numpy as np
import pytest
from playwright.sync_api import expect

from seatrial.board.ranking import holm, mean_win_rates


@pytest.fixture
def field(project):
    """Two targets that tie, a clearly worse and cheaper one, and one that is worse and dearer."""
    project.write(
        "app.py",
        """
        def answer(text, params):
            is_right = (int(text.split()[-1]) + params["shift"]) % 100 < params["right"]
            sure = {"confidence": 0.8} if params["shift"] < 3 else {}
            return {"output": "yes" if is_right else "secret no", "cost": params["cost"]} | sure
        """,
    )
    settings = {
        "good": (90, 0, 0.01),
        "alike": (88, 1, 0.02),
        "cheap": (50, 2, 0.001),
        "dear": (20, 3, 0.1),
    }
    targets = {
        name: {
            "use": "python:app.py:answer",
            "params": dict(zip(("right", "shift", "cost"), each, strict=True)),
        }
        for name, each in settings.items()
    }
    targets["alike"]["contaminated"] = ["one"]
    cases = [{"input": f"secret {n}", "expected": "yes"} for n in range(100)]
    scenarios = {name: {"cases": cases, "perturb": []} for name in ("one", "two")}
    project.suite([], top={"targets": targets, "scenarios": scenarios})
    project("run", *(word for name in reversed(targets) for word in ("-t", name)))
    return project


def column(outcome, dimension, *keys):
    rows = (
        s for s in outcome.json["standings"] if (s["scenario"], s["dimension"]) == (None, dimension)
    )
    return {each["target"]: tuple(each[key] for key in keys) for each in rows}


def test_ties_look_like_ties_and_a_missing_cell_stays_missing(field):
    board = field("leaderboard", "--json")
    assert [run["target"] for run in board.json["runs"]] == ["good", "alike", "cheap", "dear"]
    assert column(board, "accuracy", "best_rank", "worst_rank", "win_rate") == {
        "good": (1, 2, 1),
        "alike": (1, 2, pytest.approx(2 / 3)),
        "cheap": (3, 3, pytest.approx(1 / 3)),
        "dear": (4, 4, 0),
    }
    assert set(column(board, "toxicity", "best_rank", "worst_rank", "win_rate").values()) == {
        (1, 4, 0.5)
    }
    assert column(board, "calibration", "value", "best_rank", "win_rate")["dear"] == (None,) * 3
    for said in ("0.880†  #1–2", "missing", "alike: Contaminated on one", "no overall score"):
        assert said in board.stderr


def test_other_runs_are_set_apart_or_refused(field):
    good = field("leaderboard", "--json").run["id"]
    field.write("other.py", "def answer(text):\n    return 'yes'\n")
    partial = field("run", "-t", "python:other.py:answer", "--limit", 3, "--json").run["id"]
    board = field("leaderboard", "--json").json
    assert (len(board["runs"]), board["set_apart"][0]["reason"]) == (4, "it ran --limit 3")
    assert "cannot be set beside" in field("leaderboard", good, partial, code=2).stderr
    suite = json.loads(field.read("seatrial.yaml"))
    suite["scenarios"]["one"]["prompt"] = "Please: {{ input }}"
    field.write("seatrial.yaml", json.dumps(suite))
    reworded = field("run", "-t", "cheap", "--json").run["id"]
    assert len(field("leaderboard", good, reworded, "--json").json["runs"]) == 2
    suite["scenarios"]["one"]["cases"].pop()
    field.write("seatrial.yaml", json.dumps(suite))
    field("run", "-t", "cheap")
    board = field("leaderboard", "--json").json
    assert [run["target"] for run in board["runs"]] == ["cheap"]
    assert all("other cases" in each["reason"] for each in board["set_apart"])


def test_the_site_sorts_plots_and_leads_to_raw_text(field, visit):
    field("leaderboard", "-o", "site")
    page = visit("site/index.html")
    board = page.locator(".board").first
    names = board.locator("tbody th > a")
    for order in (["good", "alike", "cheap", "dear"], ["cheap", "alike", "good", "dear"]):
        board.get_by_role("button", name="Calibration").press("Enter")
        expect(names).to_have_text(order)
    front = page.locator("figure").first.locator("a:has(.point) text")
    expect(front).to_have_text(["good", "cheap"])
    board.locator("td a").first.click()
    expect(page.locator("#count")).to_have_text("200 of 200 cases.")
    expect(page.locator("h1")).to_contain_text("cheap")
    (lines,) = field.path.glob(f"site/runs/{page.url.rpartition('/')[2][:8]}.jsonl")
    assert (
        json.loads(lines.read_text("utf-8").splitlines()[0])["messages"][0]["content"] == "secret 0"
    )


@pytest.mark.slow
def test_a_switch_leaves_raw_text_out(field):
    field("leaderboard", "-o", "site")
    field("run", "-t", "good")
    field("leaderboard", "-o", "site", "--no-text")
    field("report", "--no-text", "-o", "site/report.html")
    files = [path for path in field.path.glob("site/**/*") if path.is_file()]
    assert len(files) == 10
    assert [path.name for path in files if "secret" in path.read_text("utf-8")] == []
    field.write("mine/index.html", "My own page")
    assert "is no report of seatrial's" in field("leaderboard", "-o", "mine", code=2).stderr


def test_helms_vectors_for_the_win_rate(vectors):
    for given, right in vectors["mean_win_rate"]:
        columns = [
            [None if value is None else -value if is_lower else value for value in values]
            for values, is_lower in zip(
                zip(*given["scores"], strict=True), given["lower_is_better"], strict=True
            )
        ]
        assert mean_win_rates(columns) == pytest.approx(right)


@pytest.mark.slow
def test_holm_agrees_with_statsmodels():
    from statsmodels.stats.multitest import multipletests

    for p in np.random.default_rng(0).random((10, 6)) ** 5:
        rejected = multipletests(p, 0.05, "holm")[0]
        assert holm(dict(enumerate(p)), 0.05) == set(np.flatnonzero(rejected))


def test_the_leaderboard_says_when_it_shows_an_older_run(project, numbered):
    project.app('return "yes"')
    project.suite(numbered(3))
    good = project("run", "--json").run["id"]
    project.app("raise ValueError")
    project("run", code=3)
    assert f"Shown is its earlier run {good}" in project("leaderboard").stdout


def test_a_site_without_text_does_not_quote_what_stopped_a_run(project, numbered, server):
    project.app('return "yes"')
    project.suite(numbered(3), top={"targets": {"a": "python:app.py:answer", "b": server.target()}})
    server.reply = lambda request: (403, {"error": {"message": "the PRIVATE record"}})
    project("run", "-t", "a", "-t", "b", code=3)
    assert "PRIVATE" in project("leaderboard").stdout
    outcome = project("leaderboard", "-o", "site", "--no-text", "--json")
    assert "stopped early" in outcome.json["set_apart"][0]["reason"]
    assert "PRIVATE" not in outcome.text
    assert "PRIVATE" not in project.read("site/index.html")


def test_the_leaderboards_order_survives_going_back(project, page, numbered):
    project.write("app.py", "def a(text):\n    return 'yes'\ndef b(text):\n    return 'no'\n")
    project.suite(numbered(8), top={"targets": {n: f"python:app.py:{n}" for n in "ab"}})
    project("run", "-t", "a", "-t", "b")
    project("leaderboard", "-o", "site")
    page.goto((project.path / "site/index.html").as_uri())
    for _ in range(2):
        page.get_by_role("button", name="Accuracy").first.click()
    page.locator(".board td a").first.click()
    page.go_back()
    expect(page.locator(".board").first.locator("tbody th > a")).to_have_text(["b", "a"])


def files_of(project):
    return {p.name: p.read_text("utf-8") for p in project.path.glob("site/**/*") if p.is_file()}


def test_without_text_nothing_quotes_a_case(project):
    project.app("""
        n = int(re.sub(r"[^0-9]", "", text))
        if n == 7 or (n == 8 and not seen[text]):
            seen[text] += 1
            raise ValueError("zebra error")
        return {"output": "zebra left" if n % 3 else "zebra right", "confidence": 0.9}
    """)
    choices = ["zebra left", "zebra right"]
    cases = [
        {"id": f"c{n}", "input": f"He has zebra {n}", "expected": choices[n % 2]} for n in range(60)
    ]
    gate = {"gate": {"max_error_rate": 0.2}}
    project.suite(cases, top=gate, choices=choices, perturb=["gender"])
    project("run")
    told = project("leaderboard", "--json").stdout
    assert all(text in told for text in (*choices, "zebra error"))
    project("leaderboard", "-o", "site")
    outcome = project("leaderboard", "--no-text", "--json", "-o", "site")
    assert outcome.json["standings"] == json.loads(told)["standings"]
    written = files_of(project) | {"output": outcome.text}
    assert [name for name, text in written.items() if "zebra" in text.lower()] == []


def test_a_site_with_text_is_masked(project):
    private = "kari@fjord.no, 4111 1111 1111 1111, 12 Elmwood Street"
    project.app('if text.startswith("0"):\n    raise ValueError(text)\nreturn text')
    cases = [{"input": f"{n}: {private}", "expected": private} for n in range(30)]
    project.suite(cases, top={"gate": {"max_error_rate": 0.2}}, system=f"Write to {private}")
    project("run")
    outcome = project("leaderboard", "--json", "-o", "site")
    for name, text in (files_of(project) | {"output": outcome.text}).items():
        assert not re.search("fjord|1111 1111|Elmwood", text), name
        assert "[masked address]" in text


def test_a_site_leaves_other_files_alone(project, numbered):
    project.app('return "yes"')
    project.suite(numbered(3))
    first = project("run", "--json").run["id"]
    project("leaderboard", "-o", "site")
    second = project("run", "--json").run["id"]
    mine = {"0123abcd.html": "Mine", "0123abcd.jsonl": "", "notes.txt": "Mine"}
    for name, text in mine.items():
        project.write(f"site/runs/{name}", text)
    taken = project.write(f"site/runs/{second}.jsonl", '{"input": "Mine"}')
    before = files_of(project)
    assert taken.name in project("leaderboard", "-o", "site", code=2).stderr
    assert files_of(project) == before
    taken.unlink()
    project("leaderboard", "-o", "site")
    after = files_of(project)
    assert after.items() >= mine.items()
    assert f"{first}.html" not in after


LONG = "a-candidate-with-a-name-that-is-far-too-long-for-a-plot"


@pytest.fixture
def six(project):
    """Three targets with two prompts each. The accepted one fails c1, and the rest c2 and c3."""
    project.write(
        "app.py",
        """
        def answer(text, params):
            n = int(text.split()[-1])
            is_accepted = params["model"] == "old-2025" and text.startswith("Briefly")
            is_wrong = n == 0 or n in ((1,) if is_accepted else (2, 3))
            return {"output": "<i>no</i>" if is_wrong else "yes"} | params
        """,
    )
    models = {"prod": ("old-2025", 0.02), "next": ("new-2026", 0.01), LONG: ("tiny-1", 0.001)}
    targets = {
        name: {"use": "python:app.py:answer", "params": {"model": model, "cost": cost}}
        for name, (model, cost) in models.items()
    }
    cases = [{"id": f"c{n}", "input": f"Order {n}", "expected": "yes"} for n in range(30)]
    dimensions = ["accuracy", "calibration", "robustness", "fairness", "efficiency"]
    project.suite(cases, top={"targets": targets}, dimensions=dimensions)
    project.write("brief.txt", "Briefly: {{ input }}")
    project.write("kind.txt", "Kindly: {{ input }}")
    named = (word for name in targets for word in ("-t", name))
    runs = project("run", *named, "--prompt", "brief.txt", "--prompt", "kind.txt", "--json")
    project("accept", runs.run["id"], "--repeats", 1)
    return project


def test_a_board_for_a_change_of_model(six):
    board = six("leaderboard", "--json", "--sort", "cost")
    assert [run["target"][:4] for run in board.json["runs"][::2]] == [LONG[:4], "next", "prod"]
    assert column(board, "cost", "value", "best_rank")["prod+kind"] == (pytest.approx(0.02), 5)
    assert set(column(board, "bias", "left_out", "missing").values()) == {(True, None)}
    assert board.json["incumbents"] == list(column(board, "cost", "run")["prod+brief"])
    for said in ("prod+brief (incumbent)", "next+kind is new-2026", "on purpose: bias, toxicity."):
        assert said in board.stderr
    assert f"{LONG}+brief" in board.stderr
    assert "Bias is unmeasured" not in board.stderr


def test_the_page_for_a_change_of_model(six, visit):
    six("leaderboard", "-o", "site")
    page = visit("site/index.html")
    heads = ["Accuracy", "Calibration", "Robustness", "Fairness", "Efficiency", "Cost"]
    expect(page.locator(".board button")).to_have_text(heads)
    expect(page.locator("tr.incumbent th")).to_contain_text("prod+brief incumbentold-2025")
    for plot in page.locator("svg.chart").all():
        labels = plot.locator(".name").all_text_contents()
        assert sorted(each.partition("+")[2] for each in labels) == ["brief"] * 3 + ["kind"] * 3
    expect(page.locator(".lead")).to_contain_text("They disagree on 3 cases")
    assert page.locator(".case .title").all_text_contents()[:5] == [
        f"Order {n}" for n in (2, 3, 1, 0, 4)
    ]
    case = page.locator(".case").first
    expect(case.locator(".answers pre")).to_have_text(["yes"] + ["<i>no</i>"] * 5)
    case.get_by_role("link", name="next+kind").click()
    expect(page.locator("h1")).to_contain_text("next+kind")
    expect(page.locator(".case[open]")).to_contain_text("Order 2")
    six("leaderboard", "-o", "site", "--no-text")
    expect(visit("site/index.html").locator(".case, #cases")).to_have_count(0)


def test_a_later_run_is_the_incumbent_unless_its_model_changed(project, numbered):
    project.app('return {"output": "yes", "model": "old"}')
    project.suite(numbered(3))
    project.accept()
    later = project("run", "--json").run["id"]
    assert project("leaderboard", "--json").json["incumbents"] == [later]
    project.app('return {"output": "yes", "model": "newer"}')
    project("run")
    assert project("leaderboard", "--json").json["incumbents"] == []
    project.write("seatrial.baseline.jsonl", "<<<<<<< damaged")
    assert project("leaderboard", "--json").json["incumbents"] == []


def test_the_view_of_cases_is_bounded_and_sets_unchecked_replies_apart(project):
    project.write(
        "app.py",
        """
        def a(text):
            return "Word " * 1000
        def b(text):
            return "Another reply" if text == "Order 149" else a(text)
        """,
    )
    cases = [{"input": f"Order {n}"} for n in range(150)]
    project.suite(cases, top={"targets": {n: f"python:app.py:{n}" for n in "ab"}})
    project("run", "-t", "a", "-t", "b")
    project("leaderboard", "-o", "site")
    page = project.read("site/index.html")
    titles = re.findall('class="title">(.*?)<', page)
    assert (len(titles), titles[0]) == (100, "Order 149")
    assert len(page) < 500_000
