"""Whether cost grows faster than the job: python benchmarks/growth.py [PART]

PART is scenarios, groups, leaderboard or lint. Each compares a larger job with a smaller one.
"""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import chdir
from pathlib import Path
from random import Random

# Each target is right about nine times in ten, on cases of its own.
APP = """
import os, zlib

def answer(text, params):
    seed = f"{params.get('seed', 0)}{os.environ.get('RELEASE', '')}"
    is_unsure = zlib.crc32(text.encode()) % 5 == 0
    is_wrong = is_unsure and zlib.adler32((seed + text)[::-1].encode() * 9) // 7 % 2
    return "no" if is_wrong else "yes"
"""


def seatrial(*arguments, **variables):
    """Return the CPU seconds and the peak megabytes of a command."""
    with Path("output.log").open("w+") as log:
        command = [sys.executable, "-m", "seatrial", *arguments]
        process = subprocess.Popen(command, stdout=log, stderr=log, env=os.environ | variables)
        _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) not in (0, 1):
        sys.exit(Path("output.log").read_text()[-2000:])
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def write(scenarios, targets=1, gate=None):
    Path("app.py").write_text(APP)
    listed = {
        f"t{n}": {"use": "python:app.py:answer", "params": {"seed": n}} for n in range(targets)
    }
    suite = {"targets": listed, "scenarios": scenarios, "gate": gate or {}}
    Path("seatrial.yaml").write_text(json.dumps(suite))
    return list(listed)


def cases(numbers, groups=1):
    return [
        {"input": f"Has order {n} been sent?", "expected": "yes", "team": f"team-{n % groups}"}
        for n in numbers
    ]


def compare(name, smaller, larger):
    cells = [f"{cpu:.1f} s, {megabytes:.0f} MB" for cpu, megabytes in (smaller, larger)]
    ratios = [f"{new / old:.1f}" for old, new in zip(smaller, larger, strict=True)]
    print(f"| {name} | {' | '.join(cells)} | {' and '.join(ratios)} |", flush=True)


def gated(scenarios):
    write(scenarios, gate={"confirm": 0})  # re-runs are the target's time, and not the gate's
    seatrial("run")
    seatrial("accept")
    return seatrial("gate", RELEASE="2"), seatrial("report")


def scenarios():
    found = [
        gated(
            {
                f"s{at}": {"cases": cases(range(at, at + size)), "perturb": []}
                for at in range(0, 10_000, size)
            }
        )
        for size in (10_000, 10)
    ]
    for command, one, many in zip(("gate", "report"), *found, strict=True):
        compare(f"`{command}`, 10,000 cases in one scenario and in 1,000", one, many)


def groups():
    settings = {"group_by": ["team"], "perturb": []}
    found = [gated({"s": {"cases": cases(range(1000), n)} | settings})[0] for n in (50, 500)]
    compare("`gate`, 1,000 cases in 50 groups and in 500", *found)


def leaderboard():
    found = []
    for count in (10, 40):
        targets = write({"s": {"cases": cases(range(500)), "perturb": ["typos"]}}, count)
        seatrial("run", *(word for name in targets for word in ("-t", name)))
        found.append(seatrial("leaderboard"))
    compare("`leaderboard`, 10 targets and 40, on 500 cases", *found)


def lint():
    random = Random(0)
    frame = "I would like to know whether my order {} from {} has been sent to my address yet."
    found = []
    for count in (1000, 10_000):
        texts = (
            frame.format(n * 7919, "".join(random.sample("aeioulmnrstk", 7))) for n in range(count)
        )
        write({"s": {"cases": [{"input": text, "expected": "yes"} for text in texts]}})
        found.append(seatrial("lint"))
    compare("`lint`, 1,000 templated cases and 10,000", *found)


if __name__ == "__main__":
    for part in (scenarios, groups, leaderboard, lint):
        if part.__name__ in (sys.argv[1:] or [part.__name__]):
            with tempfile.TemporaryDirectory() as folder, chdir(folder):
                part()
