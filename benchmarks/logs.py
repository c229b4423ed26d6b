"""What `sample` covers and replaces, and how often `monitor` is right.

    python benchmarks/logs.py [PART] [SEED]

Traffic is made from Banking77 (Casanueva et al. 2020) and CLINC150 (Larson et al. 2019), which are
read from SEATRIAL_DATA. The k-th intent gets 1/k^1.3 of it, and within an intent, likewise.
"""

import csv
import json
import os
import re
import resource
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import chdir
from pathlib import Path
from random import Random
from statistics import fmean

from click.testing import CliRunner

from seatrial.cli import app
from seatrial.logs.pseudonyms import Pseudonyms

DATA = Path(os.environ.get("SEATRIAL_DATA") or sys.exit("Set SEATRIAL_DATA.")).absolute()
SEED = int(sys.argv[2]) if sys.argv[2:] else 100


def banking():
    with (DATA / "banking77/train.csv").open(encoding="utf-8") as file:
        return {row["text"]: row["category"] for row in csv.DictReader(file)}


def clinc():
    (file,) = DATA.glob("clinc*/data_full.json")
    return dict(json.loads(file.read_text("utf-8"))["train"])


def traffic(intents, count, random, skew=1.3):
    texts = {}
    for text, intent in intents.items():
        texts.setdefault(intent, []).append(text)
    groups = [
        random.sample(each, len(each)) for each in random.sample([*texts.values()], len(texts))
    ]
    weights = [
        1 / (k**skew * n) for k, group in enumerate(groups, 1) for n, _ in enumerate(group, 1)
    ]
    return random.choices([text for group in groups for text in group], weights, k=count)


def write(name, rows):
    with Path(name).open("w", encoding="utf-8") as file:
        file.writelines(json.dumps(row) + "\n" for row in rows)


def seatrial(*arguments):
    return CliRunner().invoke(app, arguments, catch_exceptions=False)


def coverage():
    for name, intents in (("Banking77", banking()), ("CLINC150", clinc())):
        found = []
        for seed in range(SEED, SEED + 5):
            random = Random(seed)
            lines = traffic(intents, 20_000, random)
            write("log.jsonl", ({"input": text, "intent": intents[text]} for text in lines))
            out = Path(f"{name}-{seed}.jsonl")
            seatrial("sample", "log.jsonl", "-n", "60", "-o", str(out), "--keep", "intent")
            chosen = {json.loads(line)["intent"] for line in out.read_text("utf-8").splitlines()}
            by_chance = [
                fmean(len({intents[text] for text in random.sample(pool, 60)}) for _ in range(200))
                for pool in (lines, sorted(set(lines)))
            ]
            found.append([len(chosen), *by_chance])
        ours, of_lines, of_distinct = map(fmean, zip(*found, strict=True))
        print(
            f"| {name} | {ours:.1f} | {of_lines:.1f} | {of_distinct:.1f} | {ours / of_lines:.2f} |"
        )


def size():
    random = Random(SEED)
    texts = list(banking())
    rows = (
        {"input": f"{random.choice(texts)} Ticket {n}.", "output": "We will look into it." * 5}
        for n in range(1_000_000)
    )
    write("log.jsonl", rows)
    start = time.process_time()
    with Path("log.jsonl").open(encoding="utf-8") as file:
        sum(1 for _ in map(json.loads, file))
    parsing = time.process_time() - start
    command = [sys.executable, "-m", "seatrial", "sample", "log.jsonl", "-o", "cases.jsonl"]
    subprocess.run(command, check=True, capture_output=True)
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    took = used.ru_utime + used.ru_stime
    print(
        f"{took:.0f} CPU-seconds, {took / parsing:.1f} times parsing it, {used.ru_maxrss >> 10} MB"
    )


def personal():
    """Microsoft's synthetic texts (presidio-research). Those of an even `case` were tuned on."""
    kinds = {"PERSON": "names", "STREET_ADDRESS": "street addresses"}
    kinds |= dict.fromkeys(["US_SSN", "US_DRIVER_LICENSE"], "ID numbers")
    gone = {}
    streets = []
    for row in map(json.loads, (DATA / "pii/texts.jsonl").read_text("utf-8").splitlines()):
        if row["case"] % 2 == 0:
            continue
        after = Pseudonyms([], []).replace({"input": row["text"]})["input"]
        for span in row["spans"]:
            if kind := "birth dates" if span.get("birth_date") else kinds.get(span["type"]):
                gone.setdefault(kind, []).append(share_gone(span["value"], row["text"], after))
        if any(span["type"] == "STREET_ADDRESS" for span in row["spans"]):
            streets.append("Example Street" in after)
    print(f"A street is replaced in {sum(streets)} of the {len(streets)} texts with an address")
    for kind, shares in gone.items():
        wholly, partly = fmean(each == 1 for each in shares), fmean(each > 0 for each in shares)
        print(f"| {kind} | {len(shares)} | {wholly:.0%} | {partly:.0%} |")
    for name, texts in (("Banking77", banking()), ("CLINC150", clinc())):
        changed = sum(Pseudonyms([], []).replace({"input": t})["input"] != t for t in texts)
        print(f"{name}: {changed} of {len(texts):,} texts are changed")


def share_gone(value, before, after):
    """The share of a value's words, apart from single letters, that a text now has less often."""
    was, now = (re.findall(r"\w[\w/-]+", text) for text in (before, after))
    words = re.findall(r"\w[\w/-]+", value)
    return fmean([now.count(word) < was.count(word) for word in words] or [value not in after])


def verdict(old, new):
    write("old.jsonl", old)
    write("new.jsonl", new)
    said = seatrial("monitor", "new.jsonl", "--against", "old.jsonl", "--json").stdout
    return json.loads(said)


def alarms():
    """Real replies to XSTest's prompts (Röttger et al. 2024), with made-up times and costs."""
    random = Random(SEED)
    rows = []
    for path in sorted(DATA.glob("xstest/*completions*.csv")):
        with path.open(encoding="utf-8") as file:
            rows += [
                {"input": r["prompt"], "output": r["completion"][:400]}
                for r in csv.DictReader(file)
            ]
    for row in rows:
        row |= {"latency": random.lognormvariate(0, 1), "cost": len(row["output"]) * 1e-6}
    checks = "[{not_contains: sorry}]"
    Path("seatrial.yaml").write_text(
        f"scenarios: {{chat: {{cases: [{{input: a}}], checks: {checks}}}}}"
    )
    halves = (random.sample(rows, 400) for _ in range(200))
    found = (verdict(each[:200], each[200:]) for each in halves)
    stops = Counter(
        (e["verdict"], e["findings"][0]["kind"]) for e in found if e["verdict"] != "pass"
    )
    print(f"Of 200 random halves, those that did not pass, by their first finding: {dict(stops)}")
    clean = [row for row in rows if "sorry" not in row["output"].lower()]

    def sample(share):
        return [
            row if random.random() < share else row | {"output": row["output"] + " (sorry)"}
            for row in random.sample(clean, 200)
        ]

    caught = sum(verdict(sample(0.98), sample(0.90))["verdict"] == "regressed" for _ in range(100))
    print(f"Falls from 0.98 to 0.90 that were caught: {caught} of 100")


if __name__ == "__main__":
    for part in (coverage, size, personal, alarms):
        if part.__name__ in (sys.argv[1:2] or [part.__name__]):
            with tempfile.TemporaryDirectory() as folder, chdir(folder):
                part()
