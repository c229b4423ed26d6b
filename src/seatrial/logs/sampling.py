"""Makes cases from a production log: a few that cover its traffic, with their replies as drafts."""

import heapq
from collections import Counter
from collections.abc import Sequence
from hashlib import blake2b
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

from seatrial.api.stored import suite_file_of
from seatrial.cli.advice import command
from seatrial.cli.output import Output
from seatrial.errors import InputError, MeasurementError
from seatrial.logs.pseudonyms import Pseudonyms
from seatrial.logs.reading import Entry, Log
from seatrial.logs.similarity import Coverage, alike
from seatrial.model.suite import DRAFT, Suite, all_text, look_up
from seatrial.settings.environment import Environment
from seatrial.suite import read_suite
from seatrial.suite.writing import as_case_file
from seatrial.util.files import shown
from seatrial.util.wording import caution, plural, suggest
from seatrial.util.writing import NEW, require_writable, write_new

POOL = 3000  # distinct inputs to choose from, at least
COMMON = 1000  # lines drawn beside those, so that no common input is missed
_UNMARKED = ("", "0", "0.0", "false", "no", "n", "none", "null")


class SampleOptions(NamedTuple):
    """What to take from a log."""

    size: int
    seed: int
    prefer: str | None  # COLUMN, or COLUMN=VALUE
    keep: Sequence[str]  # columns
    names: Sequence[str]  # of people, to replace
    suite: Path | None


class _Candidate(NamedTuple):
    """A distinct input, and about how many lines it stands for."""

    entry: Entry
    traffic: float
    is_marked: bool


class _Pool:
    """A bounded, random part of a stream's distinct entries: those with the lowest keys.

    One that is kept to the end was counted from its first.
    """

    def __init__(self, size: int) -> None:
        self._size = size
        self._highest: list[int] = []  # a heap, negated
        self.entries: dict[int, Entry] = {}
        self.counts = Counter[int]()

    def add(self, key: int, entry: Entry) -> None:
        if key not in self.entries:
            if len(self.entries) < self._size:
                heapq.heappush(self._highest, -key)
            elif key < -self._highest[0]:
                dropped = -heapq.heapreplace(self._highest, -key)
                del self.entries[dropped], self.counts[dropped]
            else:
                return
            self.entries[key] = entry
        self.counts[key] += 1

    @property
    def share(self) -> float:
        """About what share of the distinct entries it holds."""
        return -self._highest[0] / 2**64 if len(self.entries) == self._size else 1.0


def write_sample(output: Output, log: Log, file: Path, options: SampleOptions) -> None:
    """Write cases from a log, apart from those that the suite has, and say what came of it."""
    require_writable(file, NEW)
    as_case_file([], file.name)  # refuses an unknown format before the work
    suite = _suite_at(options.suite)
    public = suite.public if suite else []
    scenarios = suite.scenarios.values() if suite else ()
    had = [all_text(case.input) for each in scenarios for case in each.cases]
    candidates, lines, known = _candidates(log, options, had)
    for column in filter(None, [(options.prefer or "").partition("=")[0], *options.keep]):
        if look_up(dict.fromkeys(log.columns, ""), column.partition(".")[0]) is None:
            raise InputError(f"{shown(log.path)} has no `{column}`. {suggest(column, log.columns)}")
    chosen = _choose(candidates, had, options.size, Pseudonyms(options.names, public))
    if not chosen:
        raise MeasurementError(f"the suite already has every input of {shown(log.path)}.")
    pseudonyms = Pseudonyms(options.names, public)
    cases = [pseudonyms.replace(_case(each.entry.plain(), options.keep)) for each in chosen]
    write_new({file: as_case_file(cases, file.name)})

    output.say(
        f"Wrote {plural(len(cases), 'case')} to {shown(file)}, from {plural(lines, 'request')}."
    )
    output.say(log.as_read())
    if len(cases) < options.size:
        output.say("The others are duplicates, or nearly, of these or of the suite's.")
    for count, what in (
        (log.unusable, "Rows with no input that can be read"),
        (known, "Requests that the suite has already"),
        (sum(each.is_marked for each in chosen), "Cases that were marked"),
    ):
        if count:
            output.say(f"{what}: {count:,}.")
    output.say(pseudonyms.summary())
    has_suite = suite_file_of(options.suite).exists()
    first = "add the file to a scenario's `cases`" if has_suite else command("init", shown(file))
    output.say(
        f"Next: {first}, then {command('review', suite=options.suite)} to confirm each draft."
    )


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
        problem = f"the suite's cases are not skipped, as it cannot be read: {error}"
        caution("a suite", problem, None)
        return None


def _key(asked: Any, seed: int) -> int:
    """Return a random number that is the same for inputs that differ only in case or spacing."""
    words = " ".join([str(seed), *all_text(asked).casefold().split()])
    return int.from_bytes(blake2b(words.encode(errors="replace"), digest_size=8).digest())


def _candidates(
    log: Log, options: SampleOptions, had: list[str]
) -> tuple[list[_Candidate], int, int]:
    """Read the log once. Return inputs to choose from, its lines, and those that the suite had."""
    size = max(POOL, 2 * options.size)
    distinct, marked, common = _Pool(size), _Pool(size // 2), _Pool(COMMON)
    known = {_key(text, options.seed) for text in had}
    random = Random(options.seed)
    lines = passed_over = 0
    for entry in log.cases():
        lines += 1
        if (key := _key(entry.input, options.seed)) in known:
            passed_over += 1
            continue
        distinct.add(key, entry)
        common.add(random.getrandbits(64), entry)
        if options.prefer and _is_marked(entry, options.prefer):
            marked.add(key, entry)
    if options.prefer and not marked.entries:
        caution("no marks", f"no new line is marked by `{options.prefer}`.", None)
    drawn = [(_key(each.input, options.seed), each) for each in common.entries.values()]
    # What was drawn twice is common, and stands for itself. The others stand for those left out.
    traffic = {key: count / distinct.share for key, count in distinct.counts.items()}
    if distinct.share < 1:
        draws = Counter(key for key, _ in drawn)
        traffic |= {key: count / common.share for key, count in draws.items() if count > 1}
    entries = dict(drawn) | distinct.entries | marked.entries
    found = [
        _Candidate(entries[key], traffic.get(key, 1.0), key in marked.entries)
        for key in sorted(traffic.keys() | marked.entries.keys())
    ]
    return sorted(found, key=lambda each: not each.is_marked), lines, passed_over


def _is_marked(entry: Entry, prefer: str) -> bool:
    column, has_value, wanted = prefer.partition("=")
    value = str(look_up(entry.columns, column)).strip().casefold()
    return value == wanted.strip().casefold() if has_value else value not in _UNMARKED


def _choose(
    candidates: list[_Candidate], had: list[str], size: int, pseudonyms: Pseudonyms
) -> list[_Candidate]:
    """Return those that cover the traffic, in the log's order. Personal data sets none apart."""
    texts = [all_text(pseudonyms.replace({"input": each.entry.input})) for each in candidates]
    distinct = _without_twins(candidates, texts, had)
    if not distinct:
        return []
    candidates = list(distinct.values())
    coverage = Coverage([texts[at] for at in distinct], [each.traffic for each in candidates])
    if marked := [at for at, each in enumerate(candidates) if each.is_marked]:
        coverage.choose((size + 1) // 2, marked)
    coverage.choose(size - len(coverage.chosen), range(len(candidates)))
    chosen = [candidates[at] for at in coverage.chosen]
    return sorted(chosen, key=lambda each: each.entry.where.line or 0)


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
    case |= {DRAFT: entry.output, "origin": "real"}
    case |= {column: look_up(entry.columns, column) for column in keep}
    return {key: value for key, value in case.items() if value is not None}
