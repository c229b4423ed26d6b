"""How long a large report takes to open in Chromium: python benchmarks/pages.py

Each case has a few-shot prompt of about 3 KB, a variant, a reply of 500 characters and a baseline.
"""

import random
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path

from playwright.sync_api import sync_playwright

import seatrial
from seatrial import Case, Scenario, Suite

QUIET = ["--disable-background-networking", "--disable-component-update"]
WORDS = ["boat", "harbour", "tide", "sail", "rope", "anchor", "north", "south", "crew", "cargo"]


def prose(seed, words):
    return " ".join(random.Random(seed).choices(WORDS, k=words))


def written(count):
    cases = [Case(f"{prose(n, 30)} {n}", checks=[{"starts_with": WORDS[1:]}]) for n in range(count)]
    examples = [Case(prose(-n, 100), "boat") for n in range(1, 6)]
    scenario = Scenario(cases, examples=examples, shots=5, perturb=["distract"])
    suite = Suite({"qa": scenario}, name=f"suite-{count}")
    seatrial.accept(seatrial.run(suite, lambda text: prose(text, 90)))
    run = seatrial.gate(suite, lambda text: prose(text + "!", 90)).run
    started, file = time.perf_counter(), Path(f"{count}.html").absolute()
    subprocess.run([sys.executable, "-m", "seatrial", "report", run.id, "-o", file], check=True)
    return file, time.perf_counter() - started


with tempfile.TemporaryDirectory() as folder, chdir(folder), sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
    for count in (100, 10_000):
        file, writing = written(count)
        page, started = browser.new_page(), time.perf_counter()
        page.goto(file.as_uri())
        page.locator(".case").first.wait_for()
        opening, size = time.perf_counter() - started, file.stat().st_size / 1e6
        print(
            f"| {count:,} | {size:.1f} MB | written in {writing:.1f} s | opens in {opening:.2f} s |"
        )
