import pytest

CASES = [{"input": "q", "expected": "yes"}]


def sent(project):
    return [each["content"] for each in project.trials()[0]["messages"]]


def test_a_prompt_in_a_file_is_the_same_prompt(project):
    project.app("return 'yes'")
    project.suite(CASES, prompt="Ask:\n{{ input }}", system="Be kind.")
    project.accept()
    project.write("p/ask.j2", b"\xef\xbb\xbfAsk:\r\n{{ input }}\r\n")
    project.write("p/system.txt", "Be kind.\n")
    project.suite(CASES, prompt={"file": "p/ask.j2"}, system={"file": "p/system.txt"})
    assert project("gate", "--json").json["configuration_changes"] == []


def test_a_target_s_own_prompt_outranks_the_scenario_s(project, server):
    project.write("own.j2", "Own ${HOME} {{ input }}")
    project.suite(
        CASES, server.target(prompt={"file": "own.j2"}), prompt="A {{ input }}", system="S"
    )
    run = project("run", "--json").run
    assert sent(project) == ["S", "Own ${HOME} q"]
    assert project("run", "--rescore", run["id"], "--json").value("accuracy") == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "p.j2"),
        ("\n", "p.j2: this `prompt` is empty"),
        ("One\n{{ input }\n", "p.j2:2: `prompt` is not a valid template"),
        ("{{ inpt }}", "Did you mean `input`"),
        ("No case.", "the same for every case"),
    ],
)
@pytest.mark.parametrize("place", ["scenario", "target", "command"])
def test_a_bad_prompt_is_refused_before_any_call(project, server, text, message, place):
    if text:
        project.write("p.j2", text.encode())
    own = {"prompt": {"file": "p.j2"}}
    target = server.target(**own if place == "target" else {})
    project.suite(CASES, target, **own if place == "scenario" else {})
    arguments = ["--prompt", "p.j2"] if place == "command" else []
    assert message in project("run", *arguments, code=2).stderr
    assert not server.requests


def test_the_command_s_prompts_may_be_the_only_ones(project):
    project.app("return text")
    project.write("p/a.j2", "{{ word }}")
    project.write("p/b.j2", "not {{ word }}")
    project.write("cases.csv", "word,expected\nyes,yes\n")
    project.suite("cases.csv")
    runs = project("run", "--prompt", "p/*.j2", "--prompt", "p/a.j2", "--json").json["runs"]
    assert [(run["target"], run["metrics"][0]["value"]) for run in runs] == [
        ("app+a", 1),
        ("app+b", 0),
    ]
    project.write("other/a.txt", "{{ word }}")
    assert "same name" in project("run", "--prompt", "*/a.*", code=2).stderr


def test_a_changed_prompt_is_shown_as_a_diff(project, page):
    project.app("return 'yes'")
    long = "Some words. " * 30
    project.suite(CASES, prompt="{{ input }}", system=f"Be kind.\n{long}Never guess.")
    project.accept()
    project.suite(CASES, prompt="{{ input }}", system=f"Be kind.\n{long}Guess, @all ``` <b>.")
    verdict = project("gate", "--json", "--markdown", "c.md", "--html", "v.html")
    (change,) = verdict.json["configuration_changes"]
    assert change["diff"] == ["system:", f"- {long}Never guess.", f"+ {long}Guess, @all ``` <b>."]
    assert "words. Never guess." in verdict.stderr
    assert (project.read("c.md").count("```"), "@all" in project.read("c.md")) == (2, False)
    page.goto((project.path / "v.html").as_uri())
    assert page.locator("td ins").inner_text().endswith("<b>.")


def test_dimensions_leave_the_others_out_in_one_line(project, numbered):
    project.app("return 'yes'")
    project.suite(numbered(12), dimensions=["Accuracy", "efficiency"], perturb=["mixed"])
    run = project("run", "--json")
    rows = [*run.run["metrics"], *run.run["unmeasured"]]
    assert {row["dimension"] for row in rows} == {"accuracy", "efficiency"}
    assert run.run["trials"] == 12
    assert "on purpose: calibration, robustness, fairness, bias, toxicity." in run.stderr
    assert run.stderr.count("toxic") == 1


def test_leaving_a_dimension_out_is_a_change_to_the_frozen_suite(project):
    cases = [{"input": "q", "checks": [{"contains": "yes"}]}]
    project.app("return 'yes'")
    project.suite(cases)
    project.accept()
    project.app("return 'yes, write to ann.lee@mailbox.org'")
    project("gate", code=1)
    project.suite(cases, dimensions=["accuracy"])
    assert "dimension `calibration`" in project("gate", code=3).stdout
    project.suite(cases, top={"version": 2}, dimensions=["accuracy"])
    assert "Suite changed" in project("gate").stdout


@pytest.mark.parametrize(
    ("dimensions", "message"),
    [
        (["acuracy"], "Did you mean"),
        (["bias"], "measured under accuracy"),
        (["accuracy"], "leaves out"),
    ],
)
def test_dimensions_that_would_silence_a_check_or_a_rule_are_refused(project, dimensions, message):
    top = {"gate": {"rules": [{"metric": "leak_rate", "max": 0}]}}
    project.suite(CASES, top=top, dimensions=dimensions)
    assert message in project("run", code=2).stderr
