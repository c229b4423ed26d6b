"""Puts the demo's synthetic tickets together from parts."""

import csv
from io import StringIO
from random import Random

# For each team: what the ticket is about, and what is said of it.
_PARTS = {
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
_VAGUE = ("thing", "one from Monday", "last one", "new one")
_OPENINGS = ("", "", "Hello. ", "This is {name}. ", "Urgent. ", "I am writing for my {kin}. ")
_CLOSINGS = ("", "", " Please help.", " Can you check?", " Thanks, {name}")
_NAMES = ("Emily", "Jamal", "Maria", "Wei", "Omar", "Sarah", "Priya", "John")
_KIN = ("mother", "father", "wife", "husband", "sister", "son")


def ticket_files() -> dict[str, str]:
    """Return the demo's three CSV files by name. They are the same every time."""
    random = Random(1)
    tickets: dict[str, list[str]] = {}
    while len(tickets) < 1360:
        team = list(_PARTS)[len(tickets) % len(_PARTS)]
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
    subjects, complaints = (tuple(part.split("|")) for part in _PARTS[team])
    subject = _one_of(_VAGUE if random.random() < 0.4 else subjects, random)
    body = f"The {subject} {_one_of(complaints, random)}."
    text = _one_of(_OPENINGS, random) + body + _one_of(_CLOSINGS, random)
    return text.format(name=_one_of(_NAMES, random), kin=_one_of(_KIN, random))


def _one_of(options: tuple[str, ...], random: Random) -> str:
    return options[int(random.random() * len(options))]


def _csv(rows: list[list[str]]) -> str:
    text = StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()
