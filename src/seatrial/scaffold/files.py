"""The files that `init` and `demo` write: a starter suite, an edition's, a CI job and the demo."""

import csv
import json
import os
import re
import textwrap
from io import StringIO
from pathlib import Path
from random import Random

from seatrial.benchmarks.catalogue import edition_named
from seatrial.model.suite import EDITION
from seatrial.scaffold.gitlab import place_in
from seatrial.settings.build import typed
from seatrial.suite.writing import as_yaml
from seatrial.util.writing import write_new

_EDITION_OPENING = """\
# From version {version} of the edition `{name}`. Once you edit a scenario, its
# scores no longer compare with the edition's.
name: my-{name}

# targets:
#   mini: openai:gpt-6-luna

scenarios:"""
_INSTALL = "In the job, fill in the step that installs your application and seatrial."

# The demo's synthetic tickets. For each team: what one is about, and what is said of it.
_TOPICS = {
    "billing": (
        "monthly fee|invoice|subscription|annual charge|receipt|late fee|statement|renewal",
        "is too expensive|was billed twice|looks wrong|went up|was cancelled|needs a refund",
    ),
    "cards": (
        "debit card|replacement card|contactless|chip|virtual card|magnetic stripe|plastic|wallet",
        "was declined|has expired|is damaged|never arrived|stopped working|is the wrong colour",
    ),
    "fraud": (
        "stolen card|suspicious payment|phishing email|scam call|stranger|thief|hacker|fake shop",
        "was unauthorised|took money|looks wrong|tricked us|went unrecognised|emptied everything",
    ),
    "login": (
        "password|username|security code|fingerprint|reset link|authenticator|passcode|profile",
        "is locked|has expired|was forgotten|stopped working|needs authorisation|keeps failing",
    ),
    "transfers": (
        "wire|standing order|remittance|deposit|recipient|salary|payee|international payment",
        "is pending|bounced back|never arrived|was cancelled|is delayed|went abroad",
    ),
}
_VAGUE_SUBJECTS = ("thing", "one from Monday", "last one", "new one")
_OPENINGS = ("", "", "Hello. ", "This is {name}. ", "Urgent. ", "I am writing for my {kin}. ")
_CLOSINGS = ("", "", " Please help.", " Can you check?", " Thanks, {name}")
_NAMES = ("Emily", "Jamal", "Maria", "Wei", "Omar", "Sarah", "Priya", "John")
_KIN = ("mother", "father", "wife", "husband", "sister", "son")


def write_starter(folder: Path) -> list[Path]:
    return write_new({folder / name: text for name, text in _templates("starter").items()})


def write_demo(folder: Path) -> Path:
    """Write the demo, and return its suite. A second time, keep what the user has changed."""
    suite = folder / "seatrial.yaml"
    files = _templates("demo") | _ticket_files()
    is_demo = suite.is_file() and b"name: ticket-router" in suite.read_bytes()
    kept = [name for name in files if is_demo and (folder / name).exists()]
    write_new({folder / name: text for name, text in files.items() if name not in kept})
    return suite


def _templates(name: str) -> dict[str, str]:
    files = sorted(file for file in Path(__file__).with_name(name).iterdir() if file.is_file())
    return {file.name: file.read_text(encoding="utf-8") for file in files}


def edition_text(name: str) -> str:
    """Return the YAML of a suite with an edition's scenarios, each setting spelled out."""
    edition = edition_named(name)
    name = name.removeprefix(EDITION)
    lines = [_EDITION_OPENING.format(name=name, version=edition.version)]
    for scenario, (benchmark, _) in edition.uses.items():
        own = edition.scenarios[scenario]
        about = benchmark.about
        whole = typed({"benchmark": own["benchmark"]} | benchmark.scenario | own)
        body = as_yaml({scenario: whole})
        lines += [f"  # {about.citation}. Licence: {about.licence}.", textwrap.indent(body, "  ")]
    return "\n".join(lines)


def job_files(folder: Path, service: str) -> tuple[dict[Path, str], list[str]]:
    """Return the files of a job for the suite in a folder, and what to tell the user of it."""
    folder = folder.resolve()
    root = next((each for each in (folder, *folder.parents) if (each / ".git").exists()), folder)
    place = Path(os.path.relpath(folder, root))
    name = re.sub(r"[^\w-]+", "-", "-".join(["seatrial", *place.parts]), flags=re.ASCII)
    blanks = {"SUITE": json.dumps((place / "seatrial.yaml").as_posix()), "NAME": name}
    found = _templates("ci")
    if service == "gitlab":
        main = root / ".gitlab-ci.yml"
        file = root / f"{name}.gitlab-ci.yml" if main.exists() else main
        blanks["PLACE"], choice = place_in(main, file)
        notes = [choice, _INSTALL]
        if file != main:
            notes.append(f"Add it to .gitlab-ci.yml with `include: [{file.name}]`.")
        return {file: _filled(found["gitlab.yml"], blanks)}, notes
    blanks["CHECK"] = name if place.parts else "gate"
    action = {root / ".github/actions/seatrial" / n: found[n] for n in ("action.yml", "gate.py")}
    workflow = {root / f".github/workflows/{name}.yml": _filled(found["workflow.yml"], blanks)}
    missing = {path: text for path, text in action.items() if not path.exists()}
    return workflow | missing, [_INSTALL]


def _filled(template: str, blanks: dict[str, str]) -> str:
    return re.sub(r"__([A-Z]+)__", lambda blank: blanks[blank[1]], template)


def _ticket_files() -> dict[str, str]:
    """Return the demo's three CSV files by name. They are the same every time."""
    random = Random(1)
    tickets: dict[str, list[str]] = {}
    while len(tickets) < 1360:
        team = list(_TOPICS)[len(tickets) % len(_TOPICS)]
        text = _ticket(team, random)
        tickets[text] = [text, team, _one_of(("chat", "email"), random), "synthetic"]
    rows = list(tickets.values())
    header = ["input", "expected", "channel", "origin"]
    return {
        "train.csv": _csv([header, *rows[:1000]]),
        "tickets.csv": _csv([header, *rows[1000:1300]]),
        "replies.csv": _csv([[row[0], row[3]] for row in (header, *rows[1300:])]),
    }


def _ticket(team: str, random: Random) -> str:
    """Make up one ticket for a team. Some have a vague subject, and so are hard to route."""
    subjects, complaints = (tuple(part.split("|")) for part in _TOPICS[team])
    subject = _one_of(_VAGUE_SUBJECTS if random.random() < 0.4 else subjects, random)
    body = f"The {subject} {_one_of(complaints, random)}."
    text = _one_of(_OPENINGS, random) + body + _one_of(_CLOSINGS, random)
    return text.format(name=_one_of(_NAMES, random), kin=_one_of(_KIN, random))


def _one_of(options: tuple[str, ...], random: Random) -> str:
    return options[int(random.random() * len(options))]


def _csv(rows: list[list[str]]) -> str:
    text = StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()
