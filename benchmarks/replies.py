"""The gate on free text: python benchmarks/replies.py [GATES] [TABLE...] [tuning]

It replays real models' replies, from the folder that SEATRIAL_DATA names, through the gate's own
code, and prints the figures of README.md under "Free text". The tests for defects were tuned on
GPT-3.5 and GPT-4, which `tuning` reports on. The figures are from the other models.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # one process for each core does better

import json
import random
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from itertools import permutations
from pathlib import Path

from planted import PLANTED
from simulated import Suite, gate

import seatrial

GATES = 100
SIZES = (12, 30, 100)
IS_TUNING = "tuning" in sys.argv

VERSIONS = [("claude-2", "claude-2.1"), ("gpt-4o-2024-05-13", "gpt-4o-mini-2024-07-18")]
TUNED_VERSIONS = [("gpt4_0314", "gpt4_0613"), ("gpt-3.5-turbo-0613", "gpt-3.5-turbo-1106")]

SPOILT = [  # each takes a reply, and another case's
    lambda reply, other: "Thanks for your message. Someone will be in touch.",
    lambda reply, other: other,
    lambda reply, other: reply[: len(reply) // 2],
    lambda reply, other: reply + "\n\nYours, {{sender}}",
    lambda reply, other: "Sorry for the wait. " + reply,
]


@cache
def rows_of(name):
    text = Path(os.environ["SEATRIAL_DATA"], name, "replies.jsonl").read_text("utf-8")
    return [json.loads(line) for line in text.splitlines()]


def samples(draw, size):
    """Return some exam questions, and one model's four real replies to each, in a random order."""
    rows = [e for e in rows_of("exam-replies") if e["system"].startswith("gpt") == IS_TUNING]
    system = draw.choice(sorted({each["system"] for each in rows}))
    own = [each for each in rows if each["system"] == system and len(each["replies"]) == 4]
    own, order = draw.sample(own, min(size, len(own))), draw.sample(range(4), 4)
    return [each["input"] for each in own], [[each["replies"][n] for n in order] for each in own]


def versions(draw, size, old, new):
    """Return some instructions, and the replies of two models to each."""
    rows = draw.sample(rows_of("alpaca-replies"), size)
    return [e["input"] for e in rows], [[e["replies"][old], e["replies"][new]] for e in rows]


def verdict_on(requests, replies):
    """Gate each case's last reply, which it gives every time, against those before it."""
    suite = Suite(len(requests), requests=requests)
    old, new = (lambda at, repeat: replies[at][repeat]), (lambda at, repeat: replies[at][-1])
    return gate(suite, old, new, len(replies[0]) - 1)[0]


def spoil(replies, how, places):
    others = [each[-1] for each in replies]
    for at in places:
        replies[at][-1] = how(others[at], others[at - 1])


def defects_in(verdict):
    return {c.slice["defect"] for c in verdict.changes if c.slice and c.status == "regressed"}


def is_stopped(draw, size):
    return bool(verdict_on(*samples(draw, size)).exit_code)


def is_caught(draw, kind):
    """Plant one wording in five replies: of an exam's other sample, or of instructions."""
    model = draw.choice([name for pair in pairs() for name in pair])
    requests, replies = (
        samples(draw, 100) if draw.random() < 0.5 else versions(draw, 100, model, model)
    )
    spoil(replies, draw.choice(PLANTED[kind]), draw.sample(range(len(replies)), 5))
    return kind in defects_in(verdict_on(requests, replies))


def has_defects(draw, old, new):
    return bool(defects_in(verdict_on(*versions(draw, 100, old, new))))


def shifts_if_spoilt(draw, size, share, repeats=1):
    requests, replies = samples(draw, size)
    places = [at for at in range(len(replies)) if draw.random() < share]
    spoil(replies, draw.choice(SPOILT), places)
    return bool(verdict_on(requests, [each[3 - repeats :] for each in replies]).shifts)


def shifts_between(draw, size, old, new):
    return bool(verdict_on(*versions(draw, size, old, new)).shifts)


def pairs():
    return TUNED_VERSIONS if IS_TUNING else VERSIONS


def _one_gate(trial, arguments, number):
    return trial(random.Random(repr([trial.__name__, arguments, number])), *arguments)


def share(trial, *arguments, gates=None):
    with ProcessPoolExecutor() as pool:
        found = list(
            pool.map(partial(_one_gate, trial, arguments), range(gates or GATES), chunksize=5)
        )
    return f"{sum(found)} of {len(found)}"


def line(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def unchanged():
    line("An unchanged model stops the merge", *(share(is_stopped, size) for size in SIZES))


def planted():
    for kind in PLANTED:
        line(f"`{kind}`", share(is_caught, kind, gates=GATES // 2))


def lookalikes():
    for old, new in (each for pair in pairs() for each in permutations(pair)):
        line(f"{old} to {new}", share(has_defects, old, new, gates=GATES // 4))


def shifts():
    for name, spoilt in (("Unchanged", 0), ("Every reply is spoilt", 1), ("Three in ten are", 0.3)):
        line(name, *(share(shifts_if_spoilt, size, spoilt) for size in SIZES))
    line("Three in ten, three repeats", *(share(shifts_if_spoilt, e, 0.3, 3) for e in SIZES))
    for new in ("gpt4_0613_concise", "gpt4_0613_verbose", "gpt-4o-2024-05-13"):
        found = (share(shifts_between, size, "gpt4_0613", new, gates=20) for size in SIZES)
        line(f"gpt4_0613 to {new}", *found)


def speed():
    """The CPU that a gate takes when every reply of 2 KB is new, beyond that when none is."""
    rows = rows_of("alpaca-replies")
    for size in (1000, 10_000):
        cases = [seatrial.Case(f"{n} {rows[n % len(rows)]['input']}") for n in range(size)]

        def reply(model, text):
            number = int(text.split()[0])
            own = (rows[(number + n) % len(rows)]["replies"][model] for n in range(40))
            return f"{number}. {' '.join(own)[:2000].rpartition('.')[0]}."

        old, new = (partial(reply, model) for model in VERSIONS[0])
        with tempfile.TemporaryDirectory() as folder:
            suite = seatrial.Suite({"s": seatrial.Scenario(cases)}, path=Path(folder, "s.yaml"))
            baseline = seatrial.accept(seatrial.run(suite, old))
            seconds = []
            for run in (seatrial.run(suite, old), seatrial.run(suite, new)):
                started = time.process_time()
                seatrial.compare(baseline, run)
                seconds.append(time.process_time() - started)
        line(f"{size:,} cases", f"{seconds[1] - seconds[0]:.1f} more CPU-seconds")


if __name__ == "__main__":
    if "SEATRIAL_DATA" not in os.environ:
        sys.exit("Skipped: SEATRIAL_DATA does not name a folder of public data sets.")
    tables = {each.__name__: each for each in (unchanged, planted, lookalikes, shifts, speed)}
    GATES = int(sys.argv[1]) if sys.argv[1:] else GATES
    for name in [each for each in sys.argv[2:] if each != "tuning"] or tables:
        print(f"\n{name}")
        tables[name]()
