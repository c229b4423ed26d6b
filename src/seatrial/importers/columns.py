"""Guesses a file's input and answer where no column has a name that a suite knows by itself.

The guess is written into the new suite as `fields`, so a suite that exists never changes meaning.
"""

import re
from typing import Any

from seatrial.errors import InputError
from seatrial.model.suite import look_up
from seatrial.settings.build import fold_key
from seatrial.suite.layout import FIELDS, ROLES, columns_for
from seatrial.util.wording import listing

Rows = list[dict[str, Any]]

_NAMES = {field: ROLES[field].known for field in ("input", "expected")}
_HOLDERS = ("outputs", "reference_outputs")  # of the right answers, where inputs are objects too
_INNER_ANSWERS = (*_NAMES["expected"], "output", "response", "text")


def guessed_fields(rows: Rows, named: dict[str, str]) -> dict[str, str]:
    """Return the columns that the user named, with a guess at any that would be missed."""
    rows = rows[:200]
    keys = {fold_key(key): key for row in rows for key in row}
    found = {f: next((keys[n] for n in names if n in keys), None) for f, names in _NAMES.items()}
    asked, answer = (named.get(field) or found[field] for field in _NAMES)
    is_nested = asked is not None and any(isinstance(look_up(row, asked), dict) for row in rows)
    candidates = dict.fromkeys(columns_for("expected", keys.values()))
    rarer = [key for key in candidates if fold_key(key) not in _NAMES["expected"]]
    if answer is None:
        rarer += [keys[name] for name in _HOLDERS if is_nested and name in keys]
        answer = _only(rarer)
    elif rarer and "expected" not in named and columns_for("output", [answer]):
        if rarer[1:]:
            cure = "Name one with --expected."
            raise InputError(f"the right answers could be in {listing([answer, *rarer])}. {cure}")
        answer = rarer[0]  # beside a reference, `answer` is what a model said
    if answer and (is_nested or answer not in (found["expected"], named.get("expected"))):
        answer = _within(answer, rows, _INNER_ANSWERS)
    if asked is None and "turns" not in keys:
        texts = [key for name, key in keys.items() if name not in FIELDS and _is_prose(key, rows)]
        asked = _only([key for key in texts if key != answer])
    elif asked and is_nested:
        asked = _within(asked, rows, _NAMES["input"])
    guesses = {"input": asked, "expected": answer}
    return named | {field: key for field, key in guesses.items() if key and key != found[field]}


def _within(key: str, rows: Rows, usual: tuple[str, ...]) -> str:
    """Return the path to the text in a column of objects, or the column if that is not clear."""
    objects = [each for row in rows if isinstance(each := look_up(row, key), dict)]
    inner = list(dict.fromkeys(name for each in objects for name in each))
    texts = [name for name in inner if any(isinstance(e.get(name), str | list) for e in objects)]
    name = _only([name for name in texts if fold_key(name) in usual]) or _only(inner)
    return f"{key}.{name}" if name else key


def _is_prose(key: str, rows: Rows) -> bool:
    values = [value for row in rows if isinstance(value := row.get(key), str) and value.strip()]
    has_words = sum(" " in value.strip() or not value.isascii() for value in values)
    return 2 * has_words > len(rows) and any(re.search(r"[^\W\d]{2}", each) for each in values)


def _only(keys: list[str]) -> str | None:
    return keys[0] if len(keys) == 1 else None
