"""A policy's findings decide the verdict, and reach every report, the worst first."""

import pytest

from seatrial.model.verdict import Finding
from seatrial.verdict import policies

FILES = {"--markdown": "gate.md", "--junit": "gate.xml", "--html": "gate.html"}
REPORTS = [word for pair in FILES.items() for word in pair]


def every_report(project, code):
    outcome = project("gate", *REPORTS, code=code)
    project("report", "--format", "card", "-o", "record.md")
    return [outcome.stdout, *map(project.read, [*FILES.values(), "record.md"])]


@pytest.mark.parametrize(
    ("level", "status", "code"),
    [
        ("unmeasured", "unmeasured", 3),
        ("blocks", "regressed", 1),
        ("doubt", "inconclusive", 1),
        ("warning", "pass", 0),
        ("note", "pass", 0),
    ],
)
def test_a_new_policy_reaches_every_report(project, numbered, monkeypatch, level, status, code):
    found = Finding("rhyme", level, "Two replies rhyme.", "qa", [("qa", "c1"), ("qa", "c2")])
    monkeypatch.setattr(
        policies, "POLICIES", [*policies.POLICIES, policies.Policy(lambda *_: [found])]
    )
    project.suite(numbered(30))
    project.app("return 'yes'")
    project.accept()
    assert all("Two replies rhyme." in text for text in every_report(project, code))
    for command in ("gate", "diff"):
        document = project(command, "--json", code=None).json
        assert document["verdict"] == status
        said = {"kind": "rhyme", "level": level, "text": found.text, "scenario": "qa"}
        assert said | {"cases": ["c1", "c2"]} in document["findings"]


def test_what_blocks_comes_before_a_warning(project, numbered):
    rules = [{"metric": "latency_p95", "max": 0.02}]
    project.suite(numbered(8), top={"gate": {"rules": rules}})
    project.app("return 'yes'")
    project.accept()
    project.app("time.sleep(0.06); return 'yes'")
    for text in every_report(project, 1):
        assert text.index("latency_p95 is") < text.index("That may be the machine")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_a_branch_cannot_delete_its_bases_rule(project, numbered, encoding):
    def save(**gate):
        project.suite(numbered(8), top={"name": "café", "gate": gate})
        project.write("seatrial.yaml", project.read("seatrial.yaml").encode(encoding))

    project.git("init", "-b", "main")
    project.app("return 'yes' if int(text) else 'no'")
    save()
    project.accept()
    save(rules=[{"metric": "accuracy", "min": 0.95}])
    project.commit()
    save()
    assert "under `min` 0.95" in project("gate", "--baseline", "git:main", code=1).text


def test_a_base_that_cannot_be_read_is_unmeasured(project, numbered):
    project.git("init", "-b", "main")
    project.app("return 'yes'")
    project.suite(numbered(8))
    project.accept()
    project.write("seatrial.yaml", "gate: [")
    project.commit()
    project.suite(numbered(8))
    assert "rules are not known" in project("gate", "--baseline", "git:main", code=3).text
