"""The explorer's data: the cases that matter most, in no more text than a browser opens quickly."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import msgspec
from markupsafe import Markup

from seatrial.masking import mask
from seatrial.metrics import keys
from seatrial.model.run import CaseKey, Record
from seatrial.model.talk import Talk, talk_of
from seatrial.model.trial import ORIGINAL, PASS_MARK, Reply, Trial
from seatrial.report.detail import extras_of, facts_of
from seatrial.report.material import Material
from seatrial.report.pages.sets import CaseSets, of_case
from seatrial.text.cells import inert
from seatrial.util.wording import plural, shorten

MOST_CASES = 10_000
MOST_TRIALS = 20  # of one case
CHARACTERS = 20_000_000  # shared out evenly; what one case does not use goes to the next
HEAD_START = 2_000_000
MOST_OF_A_CASE = 200_000

_OUTCOMES = ("error", "failed", "harmful", "passed", "no check")  # the worst first


class Cases(NamedTuple):
    """The explorer's JSON, safe inside a script element, and notes for the reader."""

    json: Markup
    notes: list[str]  # what was left out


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

    def __call__(self, text: str | None) -> list[int] | None:
        """Keep a text, cut to fit, and return the places of its paragraphs."""
        if text is None:
            return None
        parts = _cut(text, self._most).split("\n\n")
        self._credit -= sum(len(part) for part in set(parts) if part not in self.places)
        return [self.places.setdefault(part, len(self.places)) for part in parts]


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
    flips = defaultdict[CaseKey, list[str]](list)
    if material.verdict is not None:
        for flip in material.verdict.flips:
            flips[flip.scenario, flip.case].append("broke" if flip.broke else "fixed")
    kept, notes = _chosen(material, flips)
    texts = _Texts(len(kept))
    names = dict[str, int]()
    first = {record.key for _, record in kept[:100]}
    before = {
        key: _cut_to(record, MOST_OF_A_CASE if key in first else max(texts.share, 4000))
        for key, record in material.earlier({record.key for _, record in kept})
    }
    cases = []
    for position, record in kept:
        trials = list(material.stored.trials(position))
        risk = run.findings[record.scenario].risk
        found = [
            *flips.get(record.key, ()),
            *sets.facets_of(record.key),
            *of_case(record, trials, run.scenarios[record.scenario], risk),
        ]
        case = _case(record, trials, before.get(record.key), texts)
        case["keys"] |= sets.weights_of(record.key)
        case["facets"] = [
            names.setdefault(inert(mask(name)), len(names)) for name in dict.fromkeys(found)
        ]
        cases.append(case)
    if texts.shortened:
        notes.append(
            f"Long texts were shortened in {plural(texts.shortened, 'case')}, where marked."
        )
    is_compared = material.verdict is not None and material.verdict.baseline
    if is_compared and kept and not any(each.outputs for each in before.values()):
        notes.append(
            "The baseline's outputs are not shown: it kept none, or it has since been replaced."
        )
    data = {"texts": list(map(inert, texts.places)), "facets": list(names), "cases": cases}
    # Inside a script element, only "<" could end it or open a comment.
    return Cases(Markup(msgspec.json.encode(data).decode().replace("<", "\\u003c")), notes)


def _chosen(
    material: Material, flips: dict[CaseKey, list[str]]
) -> tuple[list[tuple[int, Record]], list[str]]:
    """Return the cases to show, with their positions, and a note on any that are left out.

    Flips come first, and then failures. Past the limit, the cases that only passed are left out.
    """
    by_rank: list[list[tuple[int, Record]]] = [[], [], [], []]
    counts = [0] * len(by_rank)
    for position, record in material.stored.positioned():
        moved = flips.get(record.key, [])
        if "broke" in moved:
            rank = 0
        elif moved:
            rank = 1
        elif _is_troubled(record):
            rank = 2
        else:
            rank = 3
        counts[rank] += 1
        if counts[rank] <= MOST_CASES:
            by_rank[rank].append((position, record))
    if sum(counts) <= MOST_CASES:
        return [each for rank in by_rank for each in rank], []
    kept = [each for rank in by_rank[:3] for each in rank][:MOST_CASES]
    left = f"{counts[3]:,} that did not fail"
    if more := sum(counts[:3]) - len(kept):
        left += f", and {more:,} that failed or flipped"
    rule = f"Over {MOST_CASES:,} cases, a page keeps flips and failures"
    return kept, [f"{rule}. Left out: {left}. `seatrial export` has all."]


def _is_troubled(record: Record) -> bool:
    """Tell whether any of a case's trials failed, did harm or ended in an error."""
    for readings in record.readings or ():
        is_unscreened = keys.UNSCREENED in readings and f"{keys.TEXT}:bytes" not in readings
        if keys.REPLIED not in readings or is_unscreened:
            return True
        for key, value in readings.items():
            family = key.partition(":")[0]
            if family in keys.HARMS or family == keys.ERRORS:
                return True
            if family in (keys.SCORE, keys.ROBUSTNESS, keys.FAIRNESS) and value < PASS_MARK:
                return True
    return False


def _case(
    record: Record, trials: list[Trial], before: Record | None, texts: _Texts
) -> dict[str, Any]:
    """Return one case for the explorer: its outcome, its sort keys and its most telling trials."""
    first = trials[0]
    originals = [trial for trial in trials if trial.variant == ORIGINAL]
    telling = sorted(trials[1:], key=lambda t: not (t.error or t.harm or t.passed is False))
    shown = [first, *telling[: MOST_TRIALS - 1]]
    written = [_trial(t, *(before.said_to(t) if before else (None, None))) for t in shown]
    texts.make_room([text for each in written for text in _texts_in(each)])
    scores = [trial.score for trial in originals if trial.score is not None]
    score = sum(scores) / len(scores) if scores else None
    readings = (record.readings or [{}])[0]
    sure = readings.get(keys.CONFIDENCE, readings.get(keys.AGREEMENT))
    return {
        "scenario": inert(mask(record.scenario)),
        "id": inert(mask(record.case)),
        "outcome": min(map(_outcome, trials), key=_OUTCOMES.index),
        **_heading(trials),
        "more": len(trials) - len(shown),
        "keys": {  # to order by, with the highest first
            "worst": max((1 - t.score for t in trials if t.score is not None), default=None),
            "surprise": None if sure is None or score is None else round(abs(sure - score), 4),
            "harm": max(bool(t.harm) + (t.toxicity or 0) for t in trials),
        }
        | {key: readings[key] for key in ("latency", "tokens", "cost") if key in readings},
        "trials": [_interned(each, texts) for each in written],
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


class _Text(NamedTuple):
    """Marks a string that is to go into the page's shared texts."""

    text: str


def _trial(trial: Trial, was: str | None, old_talk: Talk | None) -> dict[str, Any]:
    """Return one trial for the explorer, without the parts that are empty."""
    talk = talk_of(trial)
    parts = {
        "input": _Text(trial.input),
        "output": trial.reply and _Text(trial.reply.output),
        "was": None if was is None else _Text(was),
        "expected": trial.expected and _Text("\nor ".join(trial.expected)),
        "error": trial.error and _Text(trial.error),
        "steps": [[role, _Text(text)] for role, text in trial.transcript()],
        "turns": talk and _turns(talk),
        "oldTurns": old_talk and _turns(old_talk),
        "sources": talk and talk.sources and _Text(", ".join(talk.sources)),
        "oldSources": old_talk and old_talk.sources and _Text(", ".join(old_talk.sources)),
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


def _turns(talk: Talk) -> list[dict[str, Any]]:
    return [
        {
            "user": _Text(turn.user),
            "calls": [[_Text(call.text), call.is_unauthorized] for call in turn.calls],
            "reply": _Text(turn.reply),
        }
        for turn in talk.turns
    ]


def _trace_in(metadata: Any) -> str | None:
    """Return the address of a reply's trace, if it is one that a page may link to."""
    address = metadata.get("trace") if isinstance(metadata, dict) else None
    is_web = isinstance(address, str) and re.fullmatch(r"(?i)https?://[!-~]{1,2000}", address)
    return address if is_web else None


def _texts_in(value: Any) -> Iterator[str]:
    """Yield every marked text in a nested value."""
    if isinstance(value, _Text):
        yield value.text
    elif isinstance(value, dict):
        for each in value.values():
            yield from _texts_in(each)
    elif isinstance(value, list):
        for each in value:
            yield from _texts_in(each)


def _interned(value: Any, texts: _Texts) -> Any:
    """Return a nested value with each marked text replaced by the places of its paragraphs."""
    if isinstance(value, _Text):
        return texts(value.text)
    if isinstance(value, dict):
        return {key: _interned(each, texts) for key, each in value.items()}
    if isinstance(value, list):
        return [_interned(each, texts) for each in value]
    return value
