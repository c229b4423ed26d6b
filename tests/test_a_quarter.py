"""A team's quarter with the gate, in one repository. The traffic is synthetic."""

import csv
import io
import json
import subprocess
from random import Random

import pytest

TOPICS = {
    "billing": "invoice charge refund receipt fee",
    "delivery": "parcel courier tracking late address",
    "account": "password login locked username email",
    "cards": "card pin contactless blocked expired",
}
APP = f"""
import json, pathlib
TOPICS = {TOPICS!r}

def route(text, name):
    missed = json.loads(pathlib.Path(name + ".json").read_text())
    known = (t for t, words in TOPICS.items() if text.split()[0] in words.split())
    return "other" if text.split()[0] in missed else next(known)

big = lambda text: route(text, "big")
small = lambda text: route(text, "small")
"""
SUITE = """
targets:
  big: python:app.py:big
  small: {use: "python:app.py:small", baseline: small.baseline.jsonl}
scenarios:
  routing:
    cases: cases.csv
    choices: [billing, delivery, account, cards, other]
    checks: [{not_contains: other}]
    perturb: []
gate: {waivers: true}
"""


def write_log(project, name, count, wrong):
    random = Random(name)
    rows = []
    for n in range(count):
        (topic,) = random.choices(list(TOPICS), [8, 4, 2, 1])
        text = " ".join(
            [*random.sample(TOPICS[topic].split(), 3), random.choice(["now", "please"])]
        )
        rows.append({"message": text, "reply": "other" if n < wrong * count else topic})
    project.write(name, "\n".join(map(json.dumps, rows)))


def label(project):
    """Confirm each draft that is right, and type the answer where it is not."""
    project("review", "--export", "sheet.csv")
    rows = list(csv.DictReader(io.StringIO(project.read("sheet.csv").lstrip("\ufeff"))))
    for row in rows:
        topic = next(t for t, words in TOPICS.items() if row["conversation"].split()[1] in words)
        row |= {"verdict": "pass"} if row["reply"] == topic else {"expected": topic}
    with (project.path / "sheet.csv").open("w", newline="") as file:
        sheet = csv.DictWriter(file, list(rows[0]))
        sheet.writeheader()
        sheet.writerows(rows)
    assert "for 80 cases" in project("review", "--import", "sheet.csv").stdout


def release(project, target, missed, *accepting):
    project.write(f"{target}.json", json.dumps(missed))
    project("run", "-t", target, "--no-cache")
    project("accept", *accepting)
    project.commit()


def gate(project, target, code=0):
    return project("gate", "-t", target, "--baseline", "git:main", "--json", code=code)


@pytest.mark.slow
def test_a_quarter(project):
    project.git("init", "-b", "main")
    write_log(project, "january.jsonl", 3000, wrong=0.02)
    project("sample", "january.jsonl", "-n", 80, "-o", "cases.csv")
    project.write("seatrial.yaml", SUITE)
    project.write("app.py", APP)
    label(project)

    release(project, "big", ["invoice", "parcel"])
    release(project, "small", ["invoice", "parcel", "login", "pin"])
    scores = [gate(project, name).change("accuracy")["baseline"] for name in ("big", "small")]
    assert 1 > scores[0] > scores[1]

    # Two branches each mend one thing, and accept. Their baselines conflict.
    for branch, missed in (("invoices", ["parcel"]), ("parcels", ["invoice"])):
        project.git("checkout", "-b", branch, "main")
        release(project, "big", missed)
        assert gate(project, "big").json["verdict"] == "pass"
    project.git("checkout", "main")
    project.git("merge", "invoices")
    with pytest.raises(subprocess.CalledProcessError):
        project.git("merge", "parcels")
    project.write("big.json", "[]")
    assert "run again" not in project("resolve").stdout
    project.commit()
    merged = gate(project, "big")
    assert (merged.change("accuracy")["baseline"], merged.json["flips"]) == (1, [])
    assert "mixed" in merged.json["notes"][0]

    # A cheaper release is worse. It is blocked, until someone says why it is worth it.
    project.git("checkout", "-b", "cheaper")
    worse = ["invoice", "parcel", "login", "pin", "refund"]
    project.write("small.json", json.dumps(worse))
    assert gate(project, "small", code=1).json["verdict"] == "regressed"
    release(project, "small", worse, "--reason", "A third of the cost", "--by", "Ada")
    waived = gate(project, "small").json
    assert waived["verdict"] == "waived"
    assert waived["waiver"] == {"reason": "A third of the cost", "by": "Ada"}
    project.git("checkout", "main")
    project.git("merge", "cheaper")
    assert gate(project, "small").json["verdict"] == "pass"

    for name, wrong, code in (("monday.jsonl", 0.02, 0), ("friday.jsonl", 0.10, 1)):
        write_log(project, name, 200, wrong)
        project("monitor", name, "--against", "january.jsonl", code=code)
