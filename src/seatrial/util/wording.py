"""Small phrases for messages."""

from collections.abc import Iterable, Sequence


def nearest(word: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    from difflib import get_close_matches

    by_lower = {name.lower(): name for name in known}
    close = get_close_matches(word.lower()[:100], by_lower, n=1, cutoff=cutoff)
    return by_lower[close[0]] if close else None


def suggest(word: str, known: Iterable[str]) -> str:
    """The cure for a mistyped name: the nearest valid one, or else all of them."""
    names = list(known)
    if close := nearest(word, names):
        return f"Did you mean `{close}`?"
    return f"Choose from: {listing(names, 24)}." if names else "There are none."


def listing(names: Sequence[str], most: int = 5) -> str:
    shown = ", ".join(names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def plural(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def shorten(text: str, length: int = 60) -> str:
    line = " ".join(text[: length * 4].split())
    return line if len(line) <= length and len(text) <= length * 4 else line[: length - 1] + "…"


def quote(value: object, length: int = 60) -> str:
    return f'"{shorten(value, length)}"' if isinstance(value, str) else shorten(repr(value), length)
