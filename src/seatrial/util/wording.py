"""Small phrases for messages, and warnings about a file."""

import logging
from collections.abc import Iterable, Sequence

from seatrial.errors import Where
from seatrial.masking import mask

LONGEST_SECRET = 4000


def nearest(word: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    """Return the known name most like `word`, ignoring case, or None if none is close."""
    from difflib import get_close_matches

    by_lower = {name.lower(): name for name in known}
    close = get_close_matches(word.lower()[:100], by_lower, n=1, cutoff=cutoff)
    return by_lower[close[0]] if close else None


def suggest(word: str, known: Iterable[str]) -> str:
    """Word the cure for a mistyped name: the nearest valid one, or else a list of them."""
    names = list(known)
    if close := nearest(word, names):
        return f"Did you mean `{close}`?"
    return f"Choose from: {listing(names, 24)}." if names else "There are none."


def listing(names: Sequence[str], most: int = 5) -> str:
    """Join the first `most` names with commas, and count the rest."""
    shown = ", ".join(names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def plural(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def shorten(text: str, length: int = 60) -> str:
    """Put a text on one line of at most `length` characters, ending in … if it was cut."""
    if len(text) > length:  # half of a key or of an address would no longer be known for one
        text = mask(text[: length * 4 + LONGEST_SECRET])
    line = " ".join(text[: length * 4].split())
    if len(line) <= length and len(text) <= length * 4:
        return line
    return line[: length - 1] + "…"


def quote(value: object, length: int = 60) -> str:
    """Show a value in a message, shortened: text in quotes, and anything else as its repr."""
    if isinstance(value, str):
        return f'"{shorten(value, length)}"'
    return shorten(repr(value), length)


def caution(kind: str, message: str, where: Where | None) -> None:
    """Log a warning. The command line shows the first of each `kind` in each file."""
    about = f"{where.file if where else ''}: {kind}"
    logging.getLogger("seatrial").warning(
        "%s%s", f"{where}: " if where else "", message, extra={"about": about}
    )
