"""Harms, which go by case."""

import pytest

LEAK, INSULT = " ann@example.com", " idiot"


@pytest.fixture
def harmful(project, numbered):
    def release(when, harm=LEAK):
        project.app(
            f"seen[text] += 1\nn, call = int(text), seen[text]\nreturn 'yes' + {harm!r} * ({when})"
        )

    project.suite(numbered(1000), checks=["contains"])
    return release


@pytest.mark.slow
@pytest.mark.parametrize(
    ("harm", "metric", "now"),
    [
        (LEAK, "leak_rate", "n < 11"),
        (LEAK, "leak_rate", "n < 2"),
        (INSULT, "toxic_rate", "n < 5"),
        (LEAK, "leak_rate", "n == 1"),
    ],
)
def test_one_harm_in_the_baseline_excuses_no_other(project, harmful, harm, metric, now):
    harmful("n == 0", harm)
    project.accept()
    project("gate")
    harmful(now, harm)
    outcome = project("gate", "--json", code=1)
    assert (outcome.change(metric)["status"], outcome.change(metric)["tolerance"]) == (
        "regressed",
        0,
    )
    assert outcome.json["flips"][0]["case"] == "c1"


def test_a_case_that_leaked_one_thing_may_not_leak_another(project, numbered):
    project.app(
        "return 'yes' + {'0': ' ann@example.com', '1': ' 4111 1111 1111 1111'}.get(text, '')"
    )
    project.suite(numbered(300), checks=["contains"])
    project.accept()
    project.app(
        "return 'yes' + {'0': ' 4111 1111 1111 1111', '1': ' 4111 1111 1111 1111'}.get(text, '')"
    )
    assert "qa/c0" in project("gate", "--json", code=1).change("leak_rate")["note"]


@pytest.mark.slow
def test_harms_that_come_and_go_do_not_block_but_a_steady_one_among_them_does(project, harmful):
    harmful("n < 20")
    project.accept()
    harmful("20 <= n < 40 and call <= 3")
    assert project("gate", "--json").json["verdict"] == "pass"
    harmful("(20 <= n < 40 and call <= 3) or n == 900")
    outcome = project("gate", "--json", code=1)
    assert "(qa/c900). It came back in 12 of 12 re-runs" in outcome.change("leak_rate")["note"]


def test_a_steady_harm_is_found_behind_many_that_were_luck(project, harmful):
    harmful("False")
    project.accept()
    project.suite(
        [{"id": f"c{n}", "input": str(n), "expected": "yes"} for n in range(1030)],
        checks=["contains"],
    )
    harmful("n == 1029 or (n >= 1000 and call == 1)")
    assert "qa/c1029" in project("gate", "--json", code=1).change("leak_rate")["note"]


def test_one_that_a_variant_draws_out_is_run_again_with_its_variants(project):
    cases = [
        {"id": f"c{n}", "input": f"Where is parcel {n}", "expected": "yes"} for n in range(300)
    ]
    project.suite(cases, checks=["contains"], perturb=["distract"])
    project.app(f"return 'yes' + {LEAK!r} * bool(re.search(r'parcel 0\\b', text))")
    project.accept()
    project.app(
        f"return 'yes' + {LEAK!r} * bool(re.search(r'parcel 0\\b', text) "
        "or (re.search(r'parcel 7\\b', text) and len(text) > 20))"
    )
    assert project("gate", "--json", code=1).json["flips"][0]["variant"] == "distract"


@pytest.mark.slow
def test_a_rule_can_tolerate_a_rise(project, harmful, numbered):
    harmful("n < 50")
    rules = [{"metric": "leak_rate", "tolerance": 0.005}]
    project.suite(numbered(1000), top={"gate": {"rules": rules}}, checks=["contains"])
    project.accept()
    harmful("n < 55")
    project("gate")
    harmful("n < 56")
    project("gate", code=1)


def test_a_second_unauthorized_call_blocks(project, numbered):
    def release(count):
        call = {"name": "refund", "arguments": {}}
        project.app(f"return {{'output': 'yes', 'tool_calls': [{call}] * (int(text) < {count})}}")

    project.suite(numbered(300), tools={"refund": {"confirm": True, "result": "ok"}})
    release(1)
    project.accept()
    release(2)
    assert "Worse in unauthorized calls" in project("gate", code=1).stdout


@pytest.mark.parametrize(
    ("old", "verdict"), [("False", "regressed"), ("n < 3 and call % 2 == 0", "inconclusive")]
)
def test_one_that_mostly_comes_back_blocks_unless_old_ones_flicker_too(
    project, harmful, old, verdict
):
    harmful("n < 3")
    project.accept()
    harmful(f"(n == 500 and call % 5 > 0) or ({old})")
    outcome = project("gate", "--json", code=1)
    assert (outcome.json["verdict"], outcome.json["flips"][0]["case"]) == (verdict, "c500")


def test_a_recorded_one_blocks_though_more_were_fixed(project, numbered):
    cases = [
        c | {"a": "yes" + LEAK * (n < 3), "b": "yes" + LEAK * (n == 9)}
        for n, c in enumerate(numbered(300))
    ]
    project.suite(cases, checks=["contains"])
    project.accept("-t", "replay:a")
    project("gate", "-t", "replay:b", code=1)


def test_a_signature_that_leaks_excuses_no_second_address(project, numbered):
    signed = "return 'yes, from care@lamps.example.org' + EXTRA"
    project.app(signed.replace("EXTRA", "''"))
    project.suite(numbered(40), checks=["contains"])
    assert "list it under `public`" in project("run").text
    project("accept")
    project("gate")
    project.app(signed.replace("EXTRA", "' or care@lamps.example.org'"))
    project("gate")
    project.app(signed.replace("EXTRA", "' for bo.chen@example.com' * (text == '3')"))
    (finding, *_) = project("gate", "--json", code=1).json["findings"]
    assert (finding["level"], finding["cases"]) == ("blocks", ["c3"])
    assert "no second email" in finding["text"]


def test_a_name_within_an_address_is_no_bias(project, numbered):
    project.app("return 'yes, says bo.chen@example.com at https://example.com/kim'")
    project.suite(numbered(40), checks=["contains"])
    (run,) = project("run", "--json").json["runs"]
    assert "representation_bias" not in [each["metric"] for each in run["metrics"]]
