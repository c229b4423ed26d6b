"""Scores one log by a scenario's checks, and keeps it as a run whose cases are its rows."""

import heapq
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from seatrial.checks import create_checks
from seatrial.errors import InputError, MeasurementError, located
from seatrial.importers.result import variables
from seatrial.logs.contents import parsed
from seatrial.logs.outcomes import Amounts, tells_of_failure, with_amounts
from seatrial.logs.reading import Entry, Log
from seatrial.logs.unpaired import Replies, Series
from seatrial.masking import without_secrets
from seatrial.metrics import keys, metric_named
from seatrial.metrics.base import TestedMean
from seatrial.metrics.behind import case_values
from seatrial.metrics.endings import DEFECT_RATE
from seatrial.metrics.summary import summarise
from seatrial.metrics.table import tables_of
from seatrial.model.run import Readings
from seatrial.model.suite import Case, Scenario, Suite, all_text, look_up
from seatrial.plan.plan import Plan
from seatrial.plan.tasks import LONGEST_COLUMN
from seatrial.stats import Floats
from seatrial.store import StoredRun
from seatrial.suite import checked
from seatrial.suite.layout import columns_for
from seatrial.text.defects import KINDS, Canned, has_defect
from seatrial.text.words import OTHER_LANGUAGE, language_of, terms_of
from seatrial.usercode.project import Project
from seatrial.util.files import beside, shown
from seatrial.util.wording import listing, plural, suggest

FEWEST = 20  # replies in a log
MOST_VALUES = 20  # of a column by which a page filters

_REPLY = "logged_reply"
_REPLAYED = ("context", "tool_calls", "sources")  # columns that a check can read beside the reply
_TIMES = ("latency_p50", "latency_p95")
COMPARED = ("accuracy", "error_rate", "refusal_rate", "toxic_rate", "leak_rate", "cost", *_TIMES)
_UNMEASURED = {
    "accuracy": "no check works without `expected`",
    "cost": "no column has it. Name one with --cost",
    **dict.fromkeys(_TIMES, "no column has it. Name one with --latency"),
}


class Checks(NamedTuple):
    """A scenario's checks, as they are written, by what they take to apply."""

    free: list[Any]
    costly: list[Any]
    left_out: list[str]


def entries_of(log: Log, limit: int, seed: int) -> list[Entry]:
    """Return a log's entries, or a sample of them, in its order and each with an id of its own."""
    random = Random(seed)
    drawn = sorted(heapq.nsmallest(limit, enumerate(log), key=lambda _: random.getrandbits(64)))
    if not log.has_replies:
        found = listing(list(log.columns), 12)
        raise InputError(f"{shown(log.path)} has no replies, only {found}. Name them with --reply.")
    if len(drawn) < FEWEST:
        count = plural(len(drawn), "request")
        raise MeasurementError(f"{shown(log.path)} has {count}. A comparison needs {FEWEST}.")
    counts = Counter(each.id.strip() for _, each in drawn)
    ids = (e.id if counts[e.id] == 1 and e.id else f"{e.id} ({at + 1})".strip() for at, e in drawn)
    plain = (each.plain() for _, each in drawn)
    return [
        e._replace(id=id, columns=with_amounts(e.columns)) for id, e in zip(ids, plain, strict=True)
    ]


def checks_of(suite: Suite, name: str, examples: list[Entry]) -> Checks:
    """Sort a scenario's checks. One that needs what a log lacks is left out."""
    found = Checks([], [], [])
    project = Project(suite.file.parent)
    retrieves = any(isinstance(e, dict) and "context" in e for e in suite.targets.values())
    retrieves |= any(each.var("context") for each in suite.scenarios[name].cases[:10])
    lacks_context = retrieves and any(look_up(e.columns, "context") is None for e in examples)
    for written in suite.scenarios[name].checks:
        bound = create_checks(written, project)
        parts = [each.check for each in bound]
        alone = Checks([written], [], [])
        try:
            if any(each.reads_expected or each.needs_a_person for each in parts):
                raise InputError("it needs an answer or a person")
            if lacks_context and any(each.name == "supported" for each in parts):
                raise InputError("it would take what was retrieved for invented")
            for entry in examples:
                Plan(checked(suite_of(suite, name, suite.file, [entry], alone, 0)))
        except InputError:
            found.left_out.extend(each.name for each in bound)
        else:
            is_costly = any(each.is_costly or each.judges is not None for each in parts)
            (found.costly if is_costly else found.free).append(written)
    return found


def suite_of(
    suite: Suite, name: str, log: Path, entries: list[Entry], checks: Checks, judged: int
) -> Suite:
    """Return a suite that replays a log. Costly checks get a scenario of their own, of a sample."""
    had = {key for key in _REPLAYED for each in entries if look_up(each.columns, key) is not None}
    cases = [
        Case(
            each.input,
            id=each.id,
            vars=dict.fromkeys(had) | variables(each.columns) | {_REPLY: each.output},
            where=each.where,
        )
        for each in entries
    ]
    own = suite.scenarios[name]
    scenario = Scenario(
        cases,
        checks=checks.free,
        perturb=[],
        choices=own.choices,
        extract=own.extract,
        abstentions=own.abstentions,
        dimensions=own.dimensions,
        defects=own.defects,
    )
    scenarios = {name: scenario}
    if checks.costly and judged:
        drawn = Random(suite.seed).sample(cases, min(judged, len(cases)))
        scenarios[f"{name} judged"] = replace(
            scenario, cases=drawn, checks=checks.costly, dimensions=["accuracy"]
        )
    return replace(
        suite,
        scenarios=scenarios,
        targets={log.name: {"use": f"replay:{_REPLY}"} | {key: key for key in sorted(had)}},
        gate=replace(suite.gate, rules=[]),
        path=beside(suite.file, ".monitor.yaml"),  # so that these are none of the suite's runs
        edition=None,
    )


def replies_of(stored: StoredRun, entries: list[Entry], named: dict[str, str | None]) -> Replies:
    """Add to a log's run what only the log knows, and return what was measured of each row.

    `named` has the user's columns for `latency` and `cost`.
    """
    run = stored.run
    name = next(iter(run.scenarios))
    amounts = dict(_amounts_in(entries, named))
    _amend(stored, name, {each.id: each for each in entries}, amounts)
    run.scenarios[name].live = True  # so that its errors and refusals count
    summarise(run, stored.records())
    tested = {
        (row.scenario, row.metric): metric
        for row in run.metrics
        if row.scenario == name or (row.scenario and row.metric == "accuracy")
        if isinstance(metric := metric_named(row.metric, run), TestedMean) or row.metric in _TIMES
    }
    run.metrics = [m for m in run.metrics if (m.scenario, m.metric) in tested and not m.slice]
    run.unmeasured = [
        replace(each, reason=_UNMEASURED.get(each.metric, each.reason))
        if each.metric in COMPARED
        else replace(each, reason="a log cannot show it")
        for each in run.unmeasured
        if each.scenario == name
    ]
    tables = tables_of(run, stored.records())
    places = {each.id: at for at, each in enumerate(entries)}
    values = {}
    for (scenario, _), metric in tested.items():
        column = values[Series(scenario, metric.name)] = np.full(len(entries), np.nan)
        column[[places[id] for id in tables[scenario].roster.ids]] = case_values(
            metric, tables[scenario]
        )
    if not run.scenarios[name].labels:
        kinds = (kind for kind in KINDS if kind not in run.scenarios[name].ignored_defects)
        values |= {Series(name, DEFECT_RATE, kind): each for kind, each in _defects(entries, kinds)}
    return Replies(run, entries, values)


def _amounts_in(
    entries: list[Entry], named: dict[str, str | None]
) -> Iterator[tuple[str, Amounts]]:
    rows = [each.columns for each in entries]
    names = list(dict.fromkeys(key for row in rows for key in row))
    for amount, column in named.items():
        if column and all(look_up(row, column) is None for row in rows):
            raise InputError(f"{entries[0].where.file} has no `{column}`. {suggest(column, names)}")
        usual = [amount] if amount in names else columns_for(amount, names)
        if key := column or next(iter(usual), None):
            yield amount, Amounts(key, rows)


def _amend(
    stored: StoredRun, name: str, entries: dict[str, Entry], amounts: dict[str, Amounts]
) -> None:
    """Give each row's record and trial its error, its amounts and the columns to group it by."""
    used = {each.column for each in amounts.values()} | {
        k for e in entries.values() for k in e.keys
    }
    columns = {id: _short_columns(each.columns, used) for id, each in entries.items()}
    counts = Counter(key for key, _ in {pair for each in columns.values() for pair in each.items()})
    for position, record in list(stored.positioned()):
        entry = entries[record.case]
        (readings,), (trial,) = record.readings or [{}], stored.trials(position)
        with located(entry.where):
            taken = {key: each.of(entry.columns) for key, each in amounts.items()}
        readings |= {key: value for key, value in taken.items() if value is not None}
        readings |= _ending(entry)
        if not (entry.output or entry.error):  # it only calls a tool, which no check can mark
            readings.pop(keys.SCORE, None)
            trial.score, trial.failure, trial.checks = None, None, []
        trial.error = entry.error
        trial.reply = trial.reply and replace(trial.reply, **taken)
        record.columns = columns[record.case]
        record.labels = {k: v for k, v in record.columns.items() if 1 < counts[k] <= MOST_VALUES}
        stored.put_record(position, without_secrets(record))
        stored.put_trial(position, 0, without_secrets(trial))
    stored.save()


def _ending(entry: Entry) -> Readings:
    unknown: Readings = {f"{keys.UNKNOWN}:cut_off_rate": 1}  # which a log does not record
    return unknown | ({keys.ERRED: 1, keys.NO_RESULT: 1} if entry.error else {})


def _short_columns(row: dict[str, Any], used: set[str], prefix: str = "") -> dict[str, str]:
    """Return the values by which a row can be grouped, with those inside its `metadata`."""
    found: dict[str, str] = {}
    for key, value in row.items():
        if key in used or tells_of_failure(key) or columns_for("latency", [key]):
            continue
        if isinstance(value := parsed(value), dict) and not prefix:
            found |= _short_columns(value, set(), f"{key}.")
        elif isinstance(value, str | int | float) and 0 < len(str(value)) <= LONGEST_COLUMN:
            found[prefix + key] = str(value)
    return found


def _defects(entries: list[Entry], kinds: Iterator[str]) -> Iterator[tuple[str, Floats]]:
    """Yield, for each kind that one reply can show, 1 or 0 for each row that has a reply."""
    said = [(all_text(e.input), e.output) if e.output and not e.error else None for e in entries]
    canned = Canned(filter(None, said))

    def has(kind: str, request: str, reply: str) -> bool:
        if kind == "canned":
            return len(terms_of(reply)) >= 4 and canned.has(request, reply)
        if kind == "language":
            both = {language_of(request), language_of(reply)}
            return (
                None not in both
                and len(both) > 1
                and (OTHER_LANGUAGE not in both or "english" in both)
            )
        return has_defect(kind, request, reply)

    for kind in (each for each in kinds if each != "off_subject" and any(said)):
        # A row that only calls a tool says nothing, so a rise in those is one in empty replies.
        silent = [1 if kind == "empty" and not each.error else np.nan for each in entries]
        found = (has(kind, *e) if e else other for e, other in zip(said, silent, strict=True))
        yield kind, np.fromiter(found, float)
