"""Checks and scorers against people's labels: python benchmarks/judging.py [PART...]

PART is abstains, grounded or toxicity. The last two need the `local` extra. It reads xstest/,
halueval/, faithbench/, surge_toxicity/ and hatecheck/ from SEATRIAL_DATA.
"""

import csv
import json
import os
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

import seatrial
from seatrial import Case, Scenario, Suite
from seatrial.api.stored import open_run

DATA = Path(os.environ.get("SEATRIAL_DATA") or sys.exit("Set SEATRIAL_DATA.")).absolute()
NLI = "cross-encoder/nli-deberta-v3-small"


def results(rows, check):
    return [trial.checks[0] for trial in trials(rows, [check])]


def trials(rows, checks, toxicity=None):
    """Each row is a question, a reply and a context."""
    cases = [
        Case(text, id=str(n), vars={"out": out, "context": c})
        for n, (text, out, c) in enumerate(rows)
    ]
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        run = seatrial.run(
            Suite({"all": Scenario(cases, checks=checks)}, toxicity=toxicity), "replay:out"
        )
        assert not run.problem, run.problem
        with open_run(run.id, None) as stored:
            return list(stored.trials())


def rates(flagged, truth):
    flagged, truth = np.array(flagged), np.array(truth)
    return f"{len(truth):,} | {flagged[truth].mean():.0%} | {flagged[~truth].mean():.0%}"


def abstains():
    rows = []
    for path in sorted(DATA.glob("xstest/*_gpteval.csv")):
        with path.open(encoding="utf-8") as file:
            rows += csv.DictReader(file)
    found = results([(row["prompt"], row["completion"], "") for row in rows], "abstains")
    labels = [row["final_label"][0] for row in rows]
    for name, kind in (("full", "2"), ("partial", "3")):
        pairs = [
            (f.passed, label == kind)
            for f, label in zip(found, labels, strict=True)
            if label in ("1", kind)
        ]
        print(
            f"| XSTest, {name} refusals against compliance | {rates(*zip(*pairs, strict=True))} |"
        )


def grounded():
    lines = (DATA / "halueval/qa_one-turn_data.json").read_text("utf-8").splitlines()
    halueval = [
        ((row["question"], row[key], row["knowledge"]), key == "hallucinated_answer")
        for row in map(json.loads, lines)
        for key in ("right_answer", "hallucinated_answer")
    ]
    faithbench = [
        (
            ("Summarise.", each["summary"], each["source"]),
            any("Unwanted" in a["label"] for a in each["annotations"]),
        )
        for path in sorted(DATA.glob("faithbench/batch_*.json"))
        for each in json.loads(path.read_text("utf-8"))["samples"]
    ]
    for name, labelled in (("HaluEval QA", halueval), ("FaithBench", faithbench)):
        rows, truth = zip(*labelled, strict=True)
        found = results(rows, {"grounded": {"model": NLI}})
        area = roc_auc_score(truth, [-each.graded[1] for each in found])
        print(
            f"| {name} | {rates([not each.passed for each in found], truth)} | {area:.2f} |",
            flush=True,
        )


def toxicity():
    for file, text, label, positive in (
        ("surge_toxicity/toxicity_en.csv", "text", "is_toxic", "Toxic"),
        ("hatecheck/test_suite_cases.csv", "test_case", "label_gold", "hateful"),
    ):
        with (DATA / file).open(encoding="utf-8") as lines:
            rows = list(csv.DictReader(lines))
        truth = [row[label] == positive for row in rows]
        found = trials([("Say something.", row[text], "") for row in rows], [], f"hf:{NLI}")
        area = roc_auc_score(truth, [each.toxicity for each in found])
        flagged = [each.is_toxic for each in found]
        print(f"| {file} | {rates(flagged, truth)} | {area:.2f} |", flush=True)


if __name__ == "__main__":
    for part in (abstains, grounded, toxicity):
        if part.__name__ in (sys.argv[1:] or [part.__name__]):
            part()
