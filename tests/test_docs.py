"""Runs the manual. Each page starts in an empty folder, and a block with a title is a file.

A console block is a command, and lines that it prints. Ids, times, ports and ranks may differ.
"""

import random
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from seatrial.checks import CHECKS
from seatrial.metrics import METRICS
from seatrial.perturb import PERTURBATIONS
from seatrial.targets import TARGET_KINDS

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("[be]*/README.md")])
NEEDS = {"local-models.md": "transformers", "benchmarks.md": "data"}
VARYING = re.compile(r"\b[0-9a-f]{7,}\b|[\d.]+ ?m?s\b|#[\d–]+|is [\d.]+,|:\d+/|\s")
BLOCK = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)


def examples(page):
    return [block for block in BLOCK.findall(page.read_text("utf-8")) if block[0] != "text"]


@pytest.mark.slow
@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_the_examples_run(project, server, monkeypatch, request, shell, page):
    if needed := NEEDS.get(page.name):
        request.getfixturevalue(needed)
    random.seed(0)  # for the examples that stand in for a model that samples
    monkeypatch.setenv("LLM_URL", server.url)
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    for language, title, text in examples(page):
        if title:
            project.write(title, text)
        elif language == "python":
            exec(text, {"__name__": "example"})
        elif language == "console":
            command, *shown = text.splitlines()
            printed = VARYING.sub("", shell(command.removeprefix("$ ")).text)
            assert shown
            assert [line for line in shown if VARYING.sub("", line).strip(".") not in printed] == []
        else:
            assert language == "sh", "an example that cannot be run needs a title"
            for line in text.splitlines():
                shell(line)
    if (project.path / "seatrial.yaml").exists() and page.parent.name != "guides":
        project("run", "--dry-run", "-t", "openai:any")


@pytest.fixture
def shell(project, monkeypatch, serve):
    """Runs one line of an example. A server gets a free port, which `export` then names."""
    addresses = []

    def run(line):
        program, *arguments = shlex.split(line, comments=True)
        if program == "seatrial":
            stated = re.search(r"# exits (\d)", line)
            return project(*arguments, code=int(stated[1]) if stated else 0)
        if program == "git":
            project.git(*arguments)
        elif program == "cd":
            project.example(arguments[0].removeprefix("examples/"))
        elif program == "export":
            monkeypatch.setenv(arguments[0].partition("=")[0], addresses.pop())
        elif arguments[-1:] == ["&"]:
            addresses.append(serve(arguments[0]))
        else:
            module = [] if program == "python" else ["-m", program]
            subprocess.run([sys.executable, *module, *arguments], check=True)
        return None

    return run


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(
        r'\]\((?!http)([^)#"]*)(?:#([^)]*))?\)', page.read_text("utf-8")
    ):
        linked = page.parent / file if file else page
        headings = re.findall("^#+ (.*)", linked.read_text("utf-8", "replace"), re.MULTILINE)
        slugs = (re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings)
        assert anchor in ["", *slugs]


@pytest.mark.parametrize(
    ("page", "names"),
    [
        ("checks", CHECKS),
        ("metrics", METRICS),
        ("perturbations", PERTURBATIONS),
        ("targets", TARGET_KINDS),
    ],
)
def test_everything_built_in_is_documented(page, names):
    text = "".join((ROOT / f"docs/{each}.md").read_text("utf-8") for each in (page, "judges"))
    assert [name for name in names if not re.search(f"`{name}[`:]", text)] == []
