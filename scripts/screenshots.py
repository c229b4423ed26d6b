"""Makes the README's pictures from real runs: python scripts/screenshots.py [report]

It needs the `dev` and `local` extras, and Chromium. The leaderboard's four models are downloaded
and run on examples/mmlu, which takes seven minutes on two cores unless it is cached.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

ROOT = Path(__file__).absolute().parents[1]
MODELS = ("SmolLM2-135M", "SmolLM2-360M", "gpt2", "distilgpt2")
QUIET = ["--disable-background-networking", "--disable-component-update"]


def seatrial(folder, *arguments):
    subprocess.run([sys.executable, "-m", "seatrial", *map(str, arguments)], cwd=folder, check=True)


def picture(browser, file, name, last):
    """From the top of the page to the end of the element `last`."""
    page = browser.new_page(viewport={"width": 1200, "height": 1400}, device_scale_factor=1.5)
    page.goto(file.as_uri())
    box = page.locator(last).first.bounding_box()
    clip = {"x": 0, "y": 0, "width": 1200, "height": box["y"] + box["height"] + 6}
    page.screenshot(path=ROOT / f"docs/images/{name}.png", clip=clip)


with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
    folder, example = Path(scratch), ROOT / "examples/mmlu"
    seatrial(folder, "demo", "demo")
    seatrial(folder / "demo", "report", "-o", folder / "report.html")
    with_board = "report" not in sys.argv[1:]
    if with_board:
        seatrial(example, "run", *(word for model in MODELS for word in ("-t", model)))
        seatrial(example, "leaderboard", "-o", folder / "site")
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    with playwright.chromium.launch(executable_path=chromium, args=QUIET) as browser:
        picture(browser, folder / "report.html", "report", ".key")
        if with_board:
            picture(browser, folder / "site/index.html", "leaderboard", ".figures")
