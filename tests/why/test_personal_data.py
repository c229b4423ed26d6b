"""No pattern or explanation gives away personal data, whole or a word at a time."""

import pytest

ADDRESS = "12 Elmwood Street"


def everything_said(project, *flags):
    outcome = project("why", "--json", *flags)
    return outcome.json, outcome.text.lower()


@pytest.fixture
def gate(project):
    """Gates 60 cases, and breaks the 12 that have `private`. `n` is a list, so it is no column."""

    def run(private, reply='"no"'):
        cases = [
            {"id": f"c{n}", "input": "Please send it", "expected": "yes", "n": [n % 5]}
            | (private if n % 5 == 0 else {})
            for n in range(60)
        ]
        project.suite(cases)
        project.app('return "yes"')
        project.accept()
        project.app(f'return "yes" if int(vars["n"][0]) else {reply}', "text, vars")
        said = project("gate", "--json", "--markdown", "c.md", "--html", "p.html", code=1).text
        found, more = everything_said(project)
        assert found["patterns"]
        return said.lower() + more + project.read("c.md").lower()

    return run


@pytest.mark.parametrize(
    ("private", "words"),
    [
        ({"input": f"Please send it to {ADDRESS}"}, ["elmwood"]),
        ({"input": "Please send it to kari.berg@fjord.no"}, ["kari", "fjord"]),
        ({"input": "x " * 1495 + "karisberg@fjord.no and on" + " x" * 400}, ["karis"]),
        ({"customer": "kari@fjord.no", "home": ADDRESS}, ["kari", "fjord", "elmwood"]),
        ({"date_of_birth": "1980-03-04"}, ["1980-"]),
        ({"passport": "533380006"}, ["533380006", "530000000"]),
    ],
)
def test_what_the_broken_cases_share_is_masked(gate, private, words):
    said = gate(private)
    assert [word for word in words if word in said] == []


def test_a_reply_that_repeats_a_part_of_it(gate, project):
    gate({"input": f"Send it to {ADDRESS}"}, '"We cannot deliver to Elmwood today, sorry"')
    _, said = everything_said(project)
    assert "cannot deliver to [masked address] today" in said
    assert "elmwood" not in said


def test_an_error_that_is_cut_in_the_middle_of_it(project, numbered):
    project.suite(numbered(60), top={"gate": {"max_error_rate": 0.5}})
    project.app('return "yes"')
    project.accept()
    project.app("""
        if int(text) % 5 == 0:
            raise ValueError("x " * 28 + "karisberg@fjord.no")
        return "yes"
    """)
    outcome = project("gate", "--json", code=1)
    assert "karis" not in outcome.text + everything_said(project)[1]


@pytest.mark.parametrize("flags", [(), ("--minimise",)])
def test_a_mistyped_address(project, flags):
    project.app('return "yes" if "Elmwood Street" in text else text')
    cases = [{"id": f"c{n}", "input": f"To {ADDRESS} ({n})", "expected": "yes"} for n in range(20)]
    project.suite(cases, perturb=[{"typos": 1}])
    project("run")
    mistyped = {t["input"].split()[2].lower() for t in project.trials()}
    found, said = everything_said(project, *flags)
    assert "robust_accuracy" in [each["metric"] for each in found["explanations"]]
    assert len(mistyped) > 1
    assert [word for word in mistyped if word in said] == []
