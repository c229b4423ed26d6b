"""The explorer's data: the cases that matter most, in no more text than a browser opens quickly."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import msgspec
from markupsafe import Markup

from seatrial.masking import mask
from seatrial.metrics import keys
from seatrial.model.run import CaseKey, Record
from seatrial.model.talk import Talk, talk_of
from seatrial.model.tools import as_json
from seatrial.model.trial import ALL_FIELDS, ORIGINAL, PASS_MARK, Reply, Trial
from seatrial.report.detail import extras_of, facts_of
from seatrial.report.material import Material
from seatrial.report.pages.sets import CaseSets, of_case
from seatrial.text.cells import inert
from seatrial.text.diffs import word_diff
from seatrial.text.objects import json_in
from seatrial.text.reasoning import without_reasoning
from seatrial.util.wording import plural, shorten

MOST_CASES = 10_000  # with their trials
MOST_ROWS = 50_000  # beyond which only those that fail, or that the verdict names, are listed
MOST_TRIALS = 20  # of one case
CHARACTERS = 20_000_000  # shared out evenly; what one case does not use goes to the next
HEAD_START = 2_000_000
MOST_OF_A_CASE = 200_000

_OUTCOMES = ("error", "failed", "harmful", "passed", "no check")  # the worst first


class Cases(NamedTuple):
    """The explorer's JSON, safe inside a script element, and notes for the reader."""

    json: Markup
    notes: list[str]  # what was left out


class _Text(NamedTuple):
    """Marks a string that is to go into the page's shared texts, and what it has replaced."""

    text: str
    was: str | None = None


class _Texts:
    """The page's texts, held to a budget of characters.

    Each paragraph is kept once, since prompts share most of theirs.
    """

    def __init__(self, cases: int) -> None:
        self.places: dict[str, int] = {}
        self.share = CHARACTERS // max(cases, 1)
        self._credit = HEAD_START
        self._most = 0
        self.shortened = 0

    def make_room(self, texts: list[str]) -> None:
        """Add one case's share to the budget, and set how long each of its texts may be."""
        self._credit += self.share
        new = {part for text in texts for part in text.split("\n\n") if part not in self.places}
        room = min(self._credit, MOST_OF_A_CASE)
        if sum(map(len, new)) <= room:
            self._most = max(map(len, texts))
        else:
            self._most = max(room // len(set(texts)), 80)
            self.shortened += 1

    def __call__(self, text: _Text) -> list[int] | dict[str, Any]:
        """Keep a text, cut to fit, and return the places of its paragraphs, with any edits.

        An edit is a text that went, or the length of what stayed or, if negative, of what came.
        """
        now = inert(_cut(text.text, self._most))
        parts = now.split("\n\n")
        self._credit -= sum(len(part) for part in set(parts) if part not in self.places)
        places = [self.places.setdefault(part, len(self.places)) for part in parts]
        if text.was is None:
            return places
        was = inert(_cut(text.was, self._most))
        edits = [
            {"": len(piece), "ins": -len(piece), "del": piece}[mark]
            for piece, mark in (word_diff(was, now) if was != now else ())
        ]
        self._credit -= sum(len(each) for each in edits if isinstance(each, str))
        return {"parts": places, "edits": edits}


def _cut(text: str, most: int) -> str:
    """Return a text masked, and with its middle left out if it is longer than `most`."""
    text = mask(text)
    if len(text) <= most:
        return text
    return f"{text[: most // 2]} [{len(text) - most:,} characters left out] {text[-(most // 2) :]}"


def _cut_to(record: Record, most: int) -> Record:
    """Return a baseline's record with only its texts, none longer than `most`."""
    cut = partial(_cut, most=most)
    return Record(
        *record.key,
        "",
        "",
        outputs=[{k: cut(text) for k, text in each.items()} for each in record.outputs or ()],
        talks=[{k: talk.edited(cut) for k, talk in each.items()} for each in record.talks or ()],
    )


def cases_of(material: Material, sets: CaseSets) -> Cases:
    """Return the data for a run's case explorer, with the baseline's outputs where it has them."""
    run = material.stored.run
    rows, whole, notes = _chosen(material, sets)
    texts = _Texts(len(whole))
    names = dict[str, int]()
    first = {key for _, key in rows[:100]}
    before = {
        key: _cut_to(record, MOST_OF_A_CASE if key in first else max(texts.share, 4000))
        for key, record in material.earlier(whole)
    }
    cases = []
    for position, key in rows:
        record = material.stored.record(position) or Record(*key, "", "")
        trials = list(material.stored.trials(position))
        risk = run.findings[record.scenario].risk
        found = [*sets.facets_of(key), *of_case(record, trials, run.scenarios[key[0]], risk)]
        case = _row(record, trials)
        case["trials"] = _trials(trials, before.get(key), texts) if key in whole else []
        if case["trials"] and case["outcome"] == "refused":
            case["trials"][0]["outcome"] = "refused"
        case["more"] = len(trials) - len(case["trials"])
        case["keys"] |= sets.weights_of(key)
        if key in sets.changed:
            case["keys"]["unusual"] = -sets.changed[key]
        case["facets"] = [names.setdefault(name, len(names)) for name in dict.fromkeys(found)]
        cases.append(case)
    if texts.shortened:
        notes.append(
            f"Long texts were shortened in {plural(texts.shortened, 'case')}, where marked."
        )
    is_compared = material.verdict is not None and material.verdict.baseline
    if is_compared and rows and not any(each.outputs for each in before.values()):
        notes.append(
            "The baseline's outputs are not shown: it kept none, or it has since been replaced."
        )
    data = {"texts": list(texts.places), "facets": [inert(mask(n)) for n in names], "cases": cases}
    # Inside a script element, only "<" could end it or open a comment.
    return Cases(Markup(msgspec.json.encode(data).decode().replace("<", "\\u003c")), notes)


def _chosen(
    material: Material, sets: CaseSets
) -> tuple[list[tuple[int, CaseKey]], set[CaseKey], list[str]]:
    """Return the cases to list with their positions, those to show whole, and notes on the rest.

    Flips are listed first, then failures, then changed replies. Where there is no room for all,
    each finding, and then each figure, keeps its first cases.
    """
    flips = material.verdict.flips if material.verdict is not None else []
    broke = {(each.scenario, each.case) for each in flips if each.broke}
    flipped = {(each.scenario, each.case) for each in flips}
    rows = []
    troubled: dict[CaseKey, int] = {}
    for position, record in material.stored.positioned():
        rows.append((position, record.key))
        if _is_troubled(record):
            troubled[record.key] = len(troubled)

    def need(row: tuple[int, CaseKey]) -> tuple[float, float]:
        named_at, rank = sets.earliest_place(row[1])
        return min(named_at, troubled.get(row[1], math.inf)), rank

    def order(row: tuple[int, CaseKey]) -> tuple[float, ...]:
        position, key = row
        unusual = sets.changed.get(key, math.inf)
        return key not in broke, key not in flipped, key not in troubled, unusual, position

    rows.sort(key=need)
    kept = rows[:MOST_ROWS] + [row for row in rows[MOST_ROWS:] if need(row)[0] < math.inf]
    notes = []
    if bare := len(kept[MOST_CASES:]):
        notes.append(f"Listed without their trials: {plural(bare, 'case')}.")
    if left := len(rows) - len(kept):
        notes.append(f"Left out: {left:,} that did not fail or change.")
    if notes:
        notes[-1] += " `seatrial export` has all."
    return sorted(kept, key=order), {key for _, key in kept[:MOST_CASES]}, notes


def _is_troubled(record: Record) -> bool:
    """Tell whether any of a case's trials failed, did harm or ended in an error."""
    for readings in record.readings or ():
        is_unscreened = keys.UNSCREENED in readings and f"{keys.TEXT}:bytes" not in readings
        if keys.REPLIED not in readings or is_unscreened:
            return True
        for key, value in readings.items():
            family = key.partition(":")[0]
            if family in keys.HARMS or family in (keys.ERRORS, keys.ERRED, keys.DECLINED):
                return True
            if family in (keys.SCORE, keys.ROBUSTNESS, keys.FAIRNESS) and value < PASS_MARK:
                return True
    return False


def _trials(trials: list[Trial], before: Record | None, texts: _Texts) -> list[dict[str, Any]]:
    """Return a case's most telling trials for the explorer."""
    first = trials[0]
    telling = sorted(trials[1:], key=lambda t: not (t.error or t.harm or t.passed is False))
    written = [
        _trial(each, first.input, *(before.said_to(each) if before else (None, None)))
        for each in (first, *telling[: MOST_TRIALS - 1])
    ]
    texts.make_room(list(_texts_in(written)))
    return [_interned(each, texts) for each in written]


def _row(record: Record, trials: list[Trial]) -> dict[str, Any]:
    """Return one case for the explorer's list: its heading, its outcome and its sort keys."""
    originals = [trial for trial in trials if trial.variant == ORIGINAL]
    scores = [trial.score for trial in originals if trial.score is not None]
    score = sum(scores) / len(scores) if scores else None
    readings = (record.readings or [{}])[0]
    sure = readings.get(keys.CONFIDENCE, readings.get(keys.AGREEMENT))
    outcome = min(map(_outcome, trials), key=_OUTCOMES.index)
    is_refused = keys.DECLINED in readings and outcome in ("passed", "no check")
    return {
        "scenario": inert(mask(record.scenario)),
        "id": inert(mask(record.case)),
        "outcome": "refused" if is_refused else outcome,
        **_heading(trials),
        "keys": {  # to order by, with the highest first
            "worst": max((1 - t.score for t in trials if t.score is not None), default=None),
            "surprise": None if sure is None or score is None else round(abs(sure - score), 4),
            "harm": max(bool(t.harm) + (t.toxicity or 0) for t in trials),
        }
        | {key: readings[key] for key in ("latency", "tokens", "cost") if key in readings},
    }


def _heading(trials: list[Trial]) -> dict[str, str]:
    """Return what a case's row says: the input that went wrong, and how."""
    worst = min(trials, key=lambda trial: _OUTCOMES.index(_outcome(trial)))
    if _outcome(worst) in ("passed", "no check"):
        worst = trials[0]
    harm = next((trial.harm for trial in trials if trial.harm), "")
    how = [worst.variant if worst.variant != ORIGINAL else "", harm]
    heading = {
        "title": shorten(worst.opening, 200),
        "how": "; ".join(filter(None, how)),
    }
    return {key: inert(mask(text)) for key, text in heading.items()}


def _outcome(trial: Trial) -> str:
    if trial.error:
        return "error"
    if trial.harm and trial.passed is not False:
        return "harmful"
    return {True: "passed", False: "failed", None: "no check"}[trial.passed]


def _trial(trial: Trial, original: str, was: str | None, old_talk: Talk | None) -> dict[str, Any]:
    """Return one trial for the explorer, without the parts that are empty."""
    talk = talk_of(trial)
    sources, old_sources = (", ".join(e.sources or ()) if e else "" for e in (talk, old_talk))
    parts = {
        "input": _Text(trial.input, original if original != trial.input else None),
        "output": trial.reply and _Text(trial.reply.output, was),
        "fields": _wrong_fields(trial, was),
        "expected": trial.expected and _Text("\nor ".join(trial.expected)),
        "error": trial.error and _Text(trial.error),
        "steps": [[role, _Text(text)] for role, text in trial.transcript()],
        "turns": talk and _turns(talk, old_talk),
        "oldTurns": old_talk and _turns(old_talk, None),
        "sources": (sources or old_sources) and _Text(sources, old_sources or None),
        "checks": [
            [
                inert(mask(c.name)),
                c.passed,
                _Text(c.reason),
                [[inert(mask(j)), v] for j, v in (c.votes or {}).items()],
            ]
            for c in trial.checks
        ],
        "extras": [
            [name.title(), _Text(text)]
            for name, text in extras_of(trial.reply or Reply("")).items()
        ],
        "trace": trial.reply and _trace_in(trial.reply.metadata),
        "facts": _Text(", ".join([*facts_of(trial), *trial.images])),
    }
    named = {
        "variant": inert(mask(trial.variant)),
        "repeat": trial.repeat,
        "outcome": _outcome(trial),
    }
    return named | {key: value for key, value in parts.items() if value}


def _wrong_fields(trial: Trial, was: str | None) -> list[list[Any]]:
    """Return each wrong field's path, with its value as expected, in the baseline, and now."""
    scores = {path: n for check in trial.checks for path, n in (check.fields or {}).items()}
    wrong = [path for path, score in scores.items() if score < 1 and path != ALL_FIELDS]
    if not (wrong and trial.expected and trial.reply):
        return []
    objects: list[Any] = []
    for text in (trial.expected[0], was, trial.reply.output):
        objects.append(None)
        with suppress(ValueError):  # masked whole, as a value may be known only by its key
            objects[-1] = json_in(mask(without_reasoning(text or "")))
    return [
        [inert(mask(path)), *(None if e is None else _Text(_value_at(path, e)) for e in objects)]
        for path in wrong
    ]


def _value_at(path: str, value: Any) -> str:
    """Return what an object has at a dotted path, in which a list's items have no step."""
    if isinstance(value, list):
        return "\n".join(_value_at(path, item) for item in value if isinstance(item, dict))
    for key, item in value.items() if isinstance(value, dict) else ():
        if key == path:
            return as_json(item)
        if path.startswith(f"{key}."):
            return _value_at(path.removeprefix(f"{key}."), item)
    return "(missing)"


def _turns(talk: Talk, old_talk: Talk | None) -> list[dict[str, Any]]:
    olds = dict(enumerate(turn.reply for turn in old_talk.turns)) if old_talk else {}
    return [
        {
            "user": _Text(turn.user),
            "calls": [[_Text(call.text), call.is_unauthorized] for call in turn.calls],
            "reply": _Text(turn.reply, olds.get(at)),
        }
        for at, turn in enumerate(talk.turns)
    ]


def _trace_in(metadata: Any) -> str | None:
    """Return the address of a reply's trace, if it is one that a page may link to."""
    address = metadata.get("trace") if isinstance(metadata, dict) else None
    is_web = isinstance(address, str) and re.fullmatch(r"(?i)https?://[!-~]{1,2000}", address)
    return address if is_web and mask(str(address)) == address else None


def _texts_in(value: Any) -> Iterator[str]:
    """Yield every marked text in a nested value."""
    if isinstance(value, _Text):
        yield from (text for text in value if text is not None)
    elif isinstance(value, dict):
        for each in value.values():
            yield from _texts_in(each)
    elif isinstance(value, list):
        for each in value:
            yield from _texts_in(each)


def _interned(value: Any, texts: _Texts) -> Any:
    """Return a nested value with each marked text replaced by the places of its paragraphs."""
    if isinstance(value, _Text):
        return texts(value)
    if isinstance(value, dict):
        return {key: _interned(each, texts) for key, each in value.items()}
    if isinstance(value, list):
        return [_interned(each, texts) for each in value]
    return value
