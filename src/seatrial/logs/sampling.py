"""Makes cases from a production log: a few that cover its traffic, with their replies as drafts."""

from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

from seatrial.api.stored import suite_file_of
from seatrial.errors import InputError, MeasurementError
from seatrial.logs.coverage import Coverage
from seatrial.logs.duplicates import alike
from seatrial.logs.pool import Pool, key_of
from seatrial.logs.pseudonyms import Pseudonyms
from seatrial.logs.reading import Entry, Log
from seatrial.model.suite import DRAFT, Suite, look_up
from seatrial.settings.environment import Environment
from seatrial.suite import read_suite
from seatrial.util.files import shown
from seatrial.util.wording import caution, suggest

POOL = 3000  # distinct inputs to choose from, at least
COMMON = 1000  # lines drawn beside those, so that no common input is missed
_UNMARKED = ("", "0", "0.0", "false", "no", "n", "none", "null")


class Wishes(NamedTuple):
    """What to take from a log."""

    size: int
    seed: int = 0
    prefer: str | None = None  # COLUMN, or COLUMN=VALUE
    keep: Sequence[str] = ()  # columns
    names: Sequence[str] = ()  # of people, to replace


class Sample(NamedTuple):
    """The cases, and what was passed over or replaced on the way to them."""

    cases: list[dict[str, Any]]
    lines: int
    known: int  # lines whose input the suite has
    marked: int  # cases
    replaced: dict[str, int]  # by kind


class _Candidate(NamedTuple):
    """A distinct input, and about how many lines it stands for."""

    entry: Entry
    traffic: float
    is_marked: bool


def sample(log: Log, wishes: Wishes, suite_file: Path | None) -> Sample:
    """Choose cases from a log, apart from those that the suite has."""
    suite = _suite_at(suite_file)
    public = suite.public if suite else []
    had = [
        _text(c.input) for each in (suite.scenarios.values() if suite else ()) for c in each.cases
    ]
    candidates, lines, known = _candidates(log, wishes, had)
    for column in filter(None, [(wishes.prefer or "").partition("=")[0], *wishes.keep]):
        if look_up(dict.fromkeys(log.columns, ""), column.partition(".")[0]) is None:
            raise InputError(f"{shown(log.path)} has no `{column}`. {suggest(column, log.columns)}")
    inputs = [each.entry.input for each in candidates]
    texts = [_text(Pseudonyms(each, wishes.names, public)(each)) for each in inputs]
    distinct = _without_twins(candidates, texts, had)
    if not distinct:
        raise MeasurementError(f"the suite already has every input of {shown(log.path)}.")
    candidates = list(distinct.values())
    coverage = Coverage([texts[at] for at in distinct], [each.traffic for each in candidates])
    if marked := [at for at, each in enumerate(candidates) if each.is_marked]:
        coverage.choose((wishes.size + 1) // 2, marked)
    coverage.choose(wishes.size - len(coverage.chosen), range(len(candidates)))
    chosen = [candidates[at] for at in coverage.chosen]
    cases, replaced = [], Counter[str]()
    for each in sorted(chosen, key=lambda each: each.entry.where.line or 0):
        case = _case(each.entry, wishes.keep)
        pseudonyms = Pseudonyms(case, wishes.names, public)
        cases.append(pseudonyms(case))
        replaced += pseudonyms.counts
    return Sample(cases, lines, known, sum(each.is_marked for each in chosen), dict(replaced))


def _suite_at(path: Path | None) -> Suite | None:
    """Return the suite that was named or, if there is one that can be read, the usual one."""
    file = suite_file_of(path)
    Environment(file.parent)  # whose keys are then known, and masked
    if path is None and not file.exists():
        return None
    try:
        return read_suite(file)
    except (InputError, MeasurementError) as error:
        if path is not None:
            raise
        caution(
            "a suite", f"the suite's cases are not skipped, as it cannot be read: {error}", None
        )
        return None


def _text(asked: Any) -> str:
    return asked if isinstance(asked, str) else "\n".join(each["content"] for each in asked)


def _candidates(log: Log, wishes: Wishes, had: list[str]) -> tuple[list[_Candidate], int, int]:
    """Read the log once. Return inputs to choose from, its lines, and those that the suite had."""
    size = max(POOL, 2 * wishes.size)
    distinct, marked, common = Pool[Entry](size), Pool[Entry](size // 2), Pool[Entry](COMMON)
    known = {key_of(text, wishes.seed) for text in had}
    is_marked = _marker(wishes.prefer)
    random = Random(wishes.seed)
    lines = passed_over = 0
    for entry in log:
        lines += 1
        if (key := key_of(_text(entry.input), wishes.seed)) in known:
            passed_over += 1
            continue
        distinct.add(key, entry)
        common.add(random.getrandbits(64), entry)
        if is_marked(entry):
            marked.add(key, entry)
    if wishes.prefer and not marked.items:
        caution("no marks", f"no new line is marked by `{wishes.prefer}`.", None)
    drawn = {key_of(_text(each.input), wishes.seed): each for each in common.items.values()}
    draws = Counter(key_of(_text(each.input), wishes.seed) for each in common.items.values())
    # What was drawn twice is common, and stands for itself. The others stand for those left out.
    traffic = {key: count / distinct.share for key, count in distinct.counts.items()}
    if distinct.share < 1:
        traffic |= {key: count / common.share for key, count in draws.items() if count > 1}
    entries = drawn | distinct.items | marked.items
    found = [
        _Candidate(entries[key], traffic.get(key, 1.0), key in marked.items)
        for key in sorted(traffic.keys() | marked.items.keys())
    ]
    return sorted(found, key=lambda each: not each.is_marked), lines, passed_over


def _marker(prefer: str | None) -> Callable[[Entry], bool]:
    column, has_value, wanted = (prefer or "").partition("=")

    def is_marked(entry: Entry) -> bool:
        value = str(look_up(entry.columns, column)).strip().casefold()
        return value == wanted.strip().casefold() if has_value else value not in _UNMARKED

    return is_marked if prefer else lambda _: False


def _without_twins(
    candidates: list[_Candidate], texts: list[str], had: list[str]
) -> dict[int, _Candidate]:
    """Return by their places those that are like no earlier one, with the traffic of the rest."""
    kept = dict(enumerate(candidates))
    firsts: dict[int, int] = {}
    for place, earlier, _ in alike([*had, *texts]):
        first = firsts[place] = firsts.get(earlier, earlier)
        if (twin := kept.pop(place - len(had), None)) and (own := kept.get(first - len(had))):
            kept[first - len(had)] = own._replace(traffic=own.traffic + twin.traffic)
    return kept


def _case(entry: Entry, keep: Sequence[str]) -> dict[str, Any]:
    case = {"input": entry.input, "expected": look_up(entry.columns, "expected")}
    case |= {DRAFT: entry.output or "", "origin": "real"}
    case |= {column: look_up(entry.columns, column) for column in keep}
    return {key: value for key, value in case.items() if value is not None}
