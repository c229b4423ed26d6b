import json
import shutil
import subprocess
import sys
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

# Six cases are coin flips, and the rest are always right unless broken.
SAMPLER = (
    "n = int(text)\nreturn 'no' if n < {broken} or (n >= 24 and flips.random() < 0.5) else 'yes'"
)
HOSTILE = "@octocat #1 <img src=x> [a](http://x.example) www.x.example"
HOSTILE += " `` | **b** </code>\n# h\n]]>\x1b\x00"


def release(project, broken=0, seed=0):
    project.app(SAMPLER.format(broken=broken))
    project.write("app.py", project.read("app.py") + f"flips = random.Random({seed})\n")


@pytest.fixture
def repository(project, numbered):
    project.git("init", "-b", "main")
    release(project)
    project.suite(numbered(30), {"use": "python:app.py:answer", "concurrency": 1})
    project.accept()
    project("init", "--ci", "github")
    project("init", "--ci", "gitlab")
    project.commit()
    project.git("checkout", "-b", "change")
    return project


@pytest.fixture
def clone(repository, tmp_path, monkeypatch):
    """A shallow checkout of a branch that breaks four cases and accepts itself."""
    release(repository, broken=4, seed=1)
    repository.accept()
    repository.commit()
    repository.git("clone", "--depth=1", repository.path.as_uri(), tmp_path / "clone")
    monkeypatch.chdir(tmp_path / "clone")
    return type(repository)(tmp_path / "clone")


def test_a_branch_that_breaks_4_of_30_is_blocked_with_a_readable_comment(repository):
    release(repository, broken=4, seed=1)
    repository.accept()
    repository.commit()
    repository("gate")
    repository("gate", "--baseline", "git:main", "--markdown", "out/comment.md", code=1)
    comment = repository.read("out/comment.md")
    assert comment.startswith("### ❌ seatrial: regressed\n\n**4 cases broke and none")
    assert "Broke: qa/c0, qa/c1, qa/c2, qa/c3." in comment
    assert all(f"| `qa/c{n}` | `{n}` | `yes` | `no` |" in comment for n in range(4))
    assert "seatrial gate --baseline git:main" in comment
    assert len(comment.splitlines()) < 60


def test_a_branch_that_changes_nothing_passes_against_a_sampling_model(repository):
    for seed in range(1, 9):
        release(repository, seed=seed)
        repository("gate", "--baseline", "git:main")


def test_a_missing_ref_gets_the_cure(clone):
    said = clone("gate", "--baseline", "git:origin/main", code=3).stdout
    assert "shallow clone" in said
    clone.git(*said.split("`git ")[1].split("`")[0].split())
    clone("gate", "--baseline", "git:origin/main", code=1)
    clone("gate", "--baseline", "git:--output=x", code=2)


def test_a_loosened_gate_and_removed_cases_are_called_out_at_the_top(project, numbered):
    project.app("return 'yes'")
    strict = {
        "inconclusive": "block",
        "rules": [{"metric": "accuracy", "min": 0.9}, {"metric": "leak_rate", "max": 0}],
    }
    project.suite(numbered(10, must_pass=True), top={"gate": strict})
    project.accept()
    loose = {"alpha": 0.01, "margin": 0.5, "confirm": 0, "max_error_rate": 0.5}
    loose["inconclusive"] = "warn"
    loose["rules"] = [{"metric": "accuracy", "min": 0.5}]
    project.suite(numbered(9), top={"version": 2, "gate": loose})
    terminal = project("gate", "--markdown", "c.md", "--verbose", code=1).stdout
    for report in (terminal, project.read("c.md")):
        top = report[: report.index("interval" if "interval" in report else "change, 95%")]
        for text in (
            "`alpha`",
            "`margin`",
            "`confirm`",
            "`inconclusive`",
            "`max_error_rate`",
            "`must_pass`",
        ):
            assert text in top
        for text in ("on accuracy is now 0.5", "on leak_rate is gone", "1 case removed (qa/c9)"):
            assert text in top
    project.suite(
        numbered(10, must_pass=True), top={"gate": strict | {"margin": 0.01, "alpha": 0.1}}
    )
    assert project("gate", "--json").json["warnings"] == []


@pytest.fixture
def hostile(project):
    cases = [
        {
            "id": f"{HOSTILE}{n}",
            "input": HOSTILE * 50,
            "expected": "yes",
            "must_pass": True,
            "team": HOSTILE[n % 2 :],
        }
        for n in range(300)
    ]
    project.write("a.json", json.dumps(cases))
    project.suite("a.json", top={"name": "@octocat <b>"}, group_by=["team"])
    project.app("return 'yes'")
    project.accept()
    project.app("return text")
    project("gate", "--markdown", "c.md", "--junit", "j.xml", code=1)
    return project


@pytest.mark.slow
def test_model_text_cannot_mention_anyone_add_markup_or_break_the_xml(hostile):
    comment, tags = hostile.read("c.md"), set()
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, _: tags.add(tag)
    parser.feed(MarkdownIt().enable("table").render(comment))
    table = {"table", "thead", "tbody", "tr", "th", "td"}
    assert tags - {"del", "ins"} == table | {"h3", "p", "strong", "ul", "li", "code", "pre"}
    assert [
        text for text in ("@octocat", "#1", "://", "www.", "\x1b", "\0") if text in comment
    ] == []
    assert "octocat" in comment
    assert len(comment) < 65_536

    suite = ElementTree.parse("j.xml").getroot()[0]
    assert int(suite.get("failures")) == len(suite.findall("*/failure")) > 300
    assert "]]>" in suite.find("*/failure").text


@pytest.mark.parametrize(
    ("body", "policy", "code", "failures", "errors"),
    [
        ("'yes'", "warn", 0, 0, 0),
        ("'yes' if int(text) else 'no'", "warn", 0, 0, 0),
        ("'yes' if int(text) else 'no'", "block", 1, 2, 0),
        ("1 / 0", "warn", 3, 0, 1),
        ("(", "warn", 2, 0, 1),
    ],
)
def test_junit_fails_exactly_when_the_gate_does(
    project, numbered, body, policy, code, failures, errors
):
    project.app("return 'yes'")
    project.suite(numbered(10), top={"gate": {"inconclusive": policy}})
    project.accept()
    project.app(f"return {body}")
    project("gate", "--junit", "j.xml", code=code)
    root = ElementTree.parse("j.xml").getroot()
    assert (int(root.get("failures")), int(root.get("errors"))) == (failures, errors)


@pytest.mark.slow
def test_a_gate_is_one_pytest_test(repository):
    repository.write(
        "tests/test_release.py", "def test_release(seatrial_gate):\n    seatrial_gate()\n"
    )
    repository.write("pytest.ini", "[pytest]\n")
    command = [sys.executable, "-m", "pytest", "-q"]
    assert "1 passed" in subprocess.run(command, capture_output=True, text=True).stdout
    release(repository, broken=8)
    said = subprocess.run(command, cwd="tests", capture_output=True, text=True).stdout
    assert "1 failed" in said
    assert " REGRESSED  8 cases broke and none was fixed: clearly worse." in said
    assert "pytest_plugin.py" not in said


@pytest.mark.slow
def test_history_flags_slow_drift_and_a_changed_model(project, server, numbered):
    project.git("init")
    project.suite(
        numbered(100), server.target(), {"gate": {"breaks": "off", "inconclusive": "warn"}}
    )
    for step in range(4):
        model = f"mock-{1 + (step == 3)}"
        server.reply = lambda r, n=3 * step, m=model: server.completion(
            "no" if int(r.prompt) < n else "yes", model=m
        )
        project("gate" if step else "run")
        project("accept")
        project.commit()
    outcome = project("history", "--json")
    assert len(outcome.json["runs"]) == 4
    assert outcome.json["drift"]["changes"][0]["delta"] == pytest.approx(-0.09)
    for text in (
        "accuracy 1.000 to 0.910",
        "openai:mock was mock-1, and is mock-2",
        "Drift in run",
    ):
        assert text in outcome.stderr
    shutil.rmtree(".seatrial")
    project("gate")
    assert "went from 1.000 to 0.910" in project("history").stdout
