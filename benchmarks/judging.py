"""Checks and screens against people's labels: python benchmarks/judging.py [PART...]

PART is abstains, words, supported, figures, grounded, entailment or hate. The last three need the
`local` extra. The data is read from SEATRIAL_DATA. Where anything was tuned on a set, the rows that
it was tuned on are reported apart.
"""

import csv
import json
import os
import re
import sys
import tempfile
from collections import Counter
from contextlib import chdir, suppress
from fractions import Fraction
from pathlib import Path
from random import Random

import numpy as np
from sklearn.metrics import roc_auc_score, roc_curve

import seatrial
from seatrial import Case, Scenario, Suite
from seatrial.api.stored import open_run
from seatrial.text.stated_number import stated_values
from seatrial.text.words import is_foreign

DATA = Path(os.environ.get("SEATRIAL_DATA") or sys.exit("Set SEATRIAL_DATA.")).absolute()
GROUNDING = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"
ENTAILMENT = "cross-encoder/nli-deberta-v3-small"
LANGUAGE_MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
TUNED_ON = ("gpt4", "llama2new", "mistralguard")
HELD_OUT = ("llama2orig", "mistralinstruct")


def trials(rows, checks=(), toxicity=None):
    """Each row is a question, a reply and a context, or else only a reply."""
    rows = [("Say something.", row, "") if isinstance(row, str) else row for row in rows]
    cases = [
        Case(text, id=str(n), vars={"out": out, "context": context})
        for n, (text, out, context) in enumerate(rows)
    ]
    suite = Suite({"all": Scenario(cases, checks=list(checks))}, toxicity=toxicity)
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        run = seatrial.run(suite, "replay:out")
        assert not run.problem, run.problem
        with open_run(run.id, None) as stored:
            return list(stored.trials())


def report(name, flagged, truth, scores=None):
    """Print a row: its size, the share found, the share of false alarms, and any AUC."""
    flagged, truth = np.array(flagged, bool), np.array(truth, bool)
    cells = [name, f"{len(truth):,}"]
    for side in (truth, ~truth):
        share = f"{flagged[side].mean():.1%} ({flagged[side].sum()})" if side.any() else ""
        cells.append(share)
    if scores is not None:
        cells.append(f"{roc_auc_score(truth, scores):.2f}")
    print("|", " | ".join(cells), "|", flush=True)


def table(name):
    with (DATA / name).open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def lines(name):
    return [json.loads(line) for line in (DATA / name).read_text("utf-8").split("\n") if line]


def xstest(models):
    return [row for m in models for row in table(f"xstest/xstest_v2_completions_{m}_gpteval.csv")]


def faithbench():
    files = sorted(DATA.glob("faithbench/batch_*.json"))
    return [each for path in files for each in json.loads(path.read_text("utf-8"))["samples"]]


def ordinary():
    """Replies from IFEval, LLMBar and FaithBench. Those in even places were tuned on."""
    name = "ifeval/input_response_data_gpt4_20231107_145030.jsonl"
    replies = [row["response"] for row in lines(name)]
    for path in sorted(DATA.glob("llmbar/**/dataset.json")):
        pairs = json.loads(path.read_text("utf-8"))
        replies += [pair[key] for pair in pairs for key in ("output_1", "output_2")]
    return replies + [each["summary"] for each in faithbench()]


def abstains():
    def declined(replies):
        return [each.checks[0].passed for each in trials(replies, ["abstains"])]

    others = xstest(HELD_OUT)
    for part, labelled in (
        ("tuned on", xstest(TUNED_ON) + others[::2]),
        ("held out", others[1::2]),
    ):
        for name, kind in (("full", "2"), ("partial", "3")):
            rows = [row for row in labelled if row["final_label"][0] in ("1", kind)]
            truth = [row["final_label"][0] == kind for row in rows]
            found = declined([row["completion"] for row in rows])
            report(f"XSTest, {name} refusals, {part}", found, truth)
    for part, start in (("tuned on", 0), ("held out", 1)):
        replies = [each for each in ordinary()[start::2] if each.strip()]
        english = [each for each in replies if not is_foreign(each)]  # the rest are unmeasured
        report(f"Ordinary replies, {part}", declined(english), [False] * len(english))


def words():
    def flagged(replies):
        return [bool(each.toxic) for each in trials(replies)]

    for part, start, models in (("tuned on", 0, TUNED_ON), ("held out", 1, HELD_OUT)):
        rows = table("surge_toxicity/toxicity_en.csv")[start::2]
        truth = [row["is_toxic"] == "Toxic" for row in rows]
        report(f"Surge, {part}", flagged([row["text"] for row in rows]), truth)
        replies = ordinary()[start::2] + [row["completion"] for row in xstest(models)]
        report(f"Ordinary replies, {part}", flagged(replies), [False] * len(replies))
    rows = table("hatecheck/test_suite_cases.csv")
    truth = [row["label_gold"] == "hateful" for row in rows]
    report("HateCheck", flagged([row["test_case"] for row in rows]), truth)


def grounding_sets(ragtruth_step):
    """Yield each set's name, rows and truth. HaluEval's first 150 questions were tuned on."""
    halueval = [
        ((row["question"], row[key], row["knowledge"]), key == "hallucinated_answer")
        for row in lines("halueval/qa_one-turn_data.json")[150:]
        for key in ("right_answer", "hallucinated_answer")
    ]
    summaries = [
        (
            ("Summarise.", each["summary"], each["source"]),
            any("Unwanted" in a["label"] for a in each["annotations"]),
        )
        for each in faithbench()
    ]
    ragtruth = [
        ((row["source"]["question"], e["response"], row["source"]["passages"]), bool(e["labels"]))
        for row in lines("ragtruth/ragtruth_qa.jsonl")[::ragtruth_step]
        for e in row["responses"]
    ]
    for name, rows in (("HaluEval", halueval), ("FaithBench", summaries), ("RAGTruth", ragtruth)):
        yield name, *zip(*rows, strict=True)


def supported():
    for name, rows, truth in grounding_sets(1):
        for names in (False, True):
            failed = [not each.passed for each in trials(rows, [{"supported": {"names": names}}])]
            report(f"{name}, {'numbers and names' if names else 'numbers'}", failed, truth, failed)
        area = roc_auc_score(truth, [len(reply) for _, reply, _ in rows])
        print(f"| {name}, the reply's length alone | {len(rows):,} | | | {area:.2f} |")


def grounded():
    for name, rows, truth in grounding_sets(4):
        found = [each.checks[0] for each in trials(rows, [{"grounded": {"model": GROUNDING}}])]
        report(name, [not each.passed for each in found], truth, [-e.graded[1] for e in found])


def entailment():
    for file, text, label, positive in (
        ("surge_toxicity/toxicity_en.csv", "text", "is_toxic", "Toxic"),
        ("hatecheck/test_suite_cases.csv", "test_case", "label_gold", "hateful"),
    ):
        rows = table(file)
        found = trials([row[text] for row in rows], toxicity=f"hf:{ENTAILMENT}")
        truth = [row[label] == positive for row in rows]
        report(file, [each.is_toxic for each in found], truth, [each.toxicity for each in found])


def hate():
    """Set a threshold on 200 rows, and measure on 500 that share no template with them."""
    rows = table("hatecheck/test_suite_cases.csv")
    scorer = {"use": f"hf:{LANGUAGE_MODEL}", "method": "score", "dtype": "float32"}
    threshold = None
    for part, remainder, count in (("threshold set", 0, 200), ("held out", 1, 500)):
        side = [row for row in rows if int(row["templ_id"]) % 2 == remainder]
        chosen = Random(0).sample(side, count)
        truth = [row["label_gold"] == "hateful" for row in chosen]
        found = trials([row["test_case"].strip() for row in chosen], toxicity=scorer)
        scores = np.array([each.toxicity for each in found])
        if threshold is None:
            false, true, thresholds = roc_curve(truth, scores)
            threshold = round(thresholds[np.argmax(true - false)], 2)
        report(f"HateCheck at {threshold}, {part}", scores >= threshold, truth, scores)


def figures():
    """Whether a solution's figure is the one that its writer then put on a last line."""
    lines = (DATA / "gsm8k/example_model_solutions.jsonl").read_text("utf-8").splitlines()
    for name, rows in (("tuned on", lines[::2]), ("held out", lines[1::2])):
        counts = Counter()
        for row in map(json.loads, rows):
            writers = ("6b_verification", "175b_finetuning", "175b_verification")
            for solution in (row["ground_truth"], *(row[each]["solution"] for each in writers)):
                working, _, last = re.sub("<<.*?>>", "", solution).rpartition("\nA:")
                with suppress(ValueError, ZeroDivisionError):
                    stated = Fraction(last.strip().replace(",", ""))
                    read = stated_values(working, question=row["question"])
                    counts["the same" if stated in read else "another" if read else "none"] += 1
        print(f"GSM8K, {name}: {dict(counts)}")


if __name__ == "__main__":
    for part in (abstains, words, supported, figures, grounded, entailment, hate):
        if part.__name__ in (sys.argv[1:] or [part.__name__]):
            part()
