"""Scores two logs by the suite's checks, and compares them. No target is called."""

import heapq
import math
import re
from collections.abc import Iterator
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from seatrial.api.stored import suite_file_of
from seatrial.checks import create_checks
from seatrial.cli.advice import command
from seatrial.cli.output import Output
from seatrial.cli.progress import Progress
from seatrial.errors import InputError, MeasurementError
from seatrial.importers.result import variables
from seatrial.logs.reading import BLANKS, Entry, Log, has_error
from seatrial.logs.unpaired import Replies, Series, compare_samples, measurement_of
from seatrial.metrics import metric_named
from seatrial.metrics.base import TestedMean
from seatrial.metrics.table import case_means, tables_of
from seatrial.model.run import Run
from seatrial.model.suite import Case, Scenario, Suite, look_up
from seatrial.model.verdict import Finding, Verdict
from seatrial.plan.plan import Plan
from seatrial.runner.session import Session
from seatrial.runner.workspace import Workspace
from seatrial.stats import Floats
from seatrial.suite import checked, read_suite
from seatrial.suite.layout import columns_for, snake
from seatrial.upkeep.adding import scenario_named
from seatrial.usercode.project import Project
from seatrial.usercode.threads import wait_for
from seatrial.util.files import beside, shown
from seatrial.util.wording import listing, plural, quote, suggest

FEWEST = 20  # replies in a log
_REPLY = "logged_reply"
_TOLERATED = (
    *("accuracy", "refusal_rate", "error_rate", "toxic_rate", "leak_rate"),
    *("cost", "latency_p50"),
)
_UNMEASURED = {
    "accuracy": "the scenario has no check that works without `expected`",
    "efficiency": "the log has no column for it. Name one with --latency or --cost",
    **dict.fromkeys(["calibration", "robustness", "fairness", "bias"], "a log cannot show it"),
}
_REPLAYED = ("context", "tool_calls", "sources")  # columns that a check can read beside the reply


class MonitorOptions(NamedTuple):
    """The two logs, the columns to read from each, and how much of them."""

    log: Path
    against: Path
    suite: Path | None
    scenario: str | None
    input: str | None
    reply: str | None
    latency: str | None
    cost: str | None
    limit: int
    judged: int
    max_cost: float | None

    @property
    def words(self) -> list[str]:
        """The words that would make this comparison again."""
        words = ["monitor", str(self.log)]
        for name in ("against", "scenario", "input", "reply", "latency", "cost", "suite"):
            if value := getattr(self, name):
                words += [f"--{name}", str(value)]
        return words


class _Checks(NamedTuple):
    """A scenario's checks, as they are written, by what they take to apply."""

    free: list[Any]
    costly: list[Any]
    left_out: list[str]


def compare_logs(output: Output, options: MonitorOptions) -> Verdict:
    """Return the verdict on a log against an earlier one. Each is kept as a run."""
    file = suite_file_of(options.suite)
    has_suite = options.suite is not None or file.exists()
    suite = read_suite(file) if has_suite else Suite({"logs": Scenario()}, name="logs", path=file)
    name = scenario_named(suite, options.scenario)
    paths = (options.against, options.log)
    logs = [Log(path, options.input, options.reply, with_failures=True) for path in paths]
    samples = [_entries(log, options.limit, suite.seed) for log in logs]
    checks = _checks_of(suite, name, [entries[0] for entries in samples])
    sides = []
    spent = 0.0
    for path, entries in zip(paths, samples, strict=True):
        scoring = _suite_of(suite, name, path, entries, checks, options.judged)
        left = None if options.max_cost is None else max(options.max_cost - spent, 0)
        with (
            Progress(output) as progress,
            Workspace(scoring, {"max_cost": left}, progress) as workspace,
        ):
            session = Session(workspace, workspace.target(None))
            if (run := wait_for(session.complete())).problem:
                raise MeasurementError(f"{shown(path)} could not be scored. {run.problem}")
            spent += run.judge_spent or 0
            sides.append(_replies(session, entries, name, options))
            session.stored.save()
            if len(sides) == 2:
                notes = _notes(suite, checks, sides[0].run, run)
                verdict = compare_samples(*sides).adding([*notes, *_left_out(logs)])
                verdict.spent = spent or None
                session.stored.put_verdict(verdict)
    return verdict


def next_step(verdict: Verdict) -> str | None:
    """Say where to look, if production got worse."""
    if verdict.run is None or verdict.status in ("pass", "unmeasured"):
        return None
    suite = verdict.run.suite_file.parent / "seatrial.yaml"
    export = command("export", verdict.run.id, suite=suite)
    return f"{export} has each reply's scores, and `seatrial add --from LOG` makes a case of one."


def _entries(log: Log, limit: int, seed: int) -> list[Entry]:
    """Return a log's entries, or a sample of them, in a random order."""
    random = Random(seed)
    entries = heapq.nsmallest(limit, log, key=lambda _: random.getrandbits(64))
    if not log.has_replies:
        found = listing(list(log.columns), 12)
        raise InputError(f"{shown(log.path)} has no replies, only {found}. Name them with --reply.")
    if len(entries) < FEWEST:
        count = plural(len(entries), "request")
        raise MeasurementError(f"{shown(log.path)} has {count}. A comparison needs {FEWEST}.")
    return [each.plain() for each in entries]


def _checks_of(suite: Suite, name: str, examples: list[Entry]) -> _Checks:
    """Sort a scenario's checks. One that needs what a log lacks is left out."""
    found = _Checks([], [], [])
    project = Project(suite.file.parent)
    for written in suite.scenarios[name].checks:
        bound = create_checks(written, project)
        parts = [each.check for each in bound]
        alone = _Checks([written], [], [])
        try:
            if any(each.reads_expected or each.needs_a_person for each in parts):
                raise InputError("it needs an answer or a person")
            for entry in examples:
                Plan(checked(_suite_of(suite, name, suite.file, [entry], alone, 0)))
        except InputError:
            found.left_out.extend(each.name for each in bound)
        else:
            is_costly = any(each.is_costly or each.judges is not None for each in parts)
            (found.costly if is_costly else found.free).append(written)
    return found


def _suite_of(
    suite: Suite, name: str, log: Path, entries: list[Entry], checks: _Checks, judged: int
) -> Suite:
    """Return a suite that replays a log. Costly checks get a scenario of their own, of a sample."""
    had = {key for key in _REPLAYED for each in entries if look_up(each.columns, key) is not None}
    cases = [
        Case(
            each.input,
            id=str(place),
            vars=dict.fromkeys(had) | variables(each.columns) | {_REPLY: each.output or ""},
            where=each.where,
        )
        for place, each in enumerate(entries)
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
    )
    scenarios = {name: scenario}
    if checks.costly and judged:
        scenarios[f"{name} judged"] = replace(
            scenario, cases=cases[:judged], checks=checks.costly, dimensions=["accuracy"]
        )
    tolerances = [
        replace(rule, scenario=None, min=None, max=None, max_drop=None)
        for rule in suite.gate.rules
        if rule.tolerance is not None and rule.scenario in (None, name) and not rule.slice
    ]
    return replace(
        suite,
        scenarios=scenarios,
        targets={log.name: {"use": f"replay:{_REPLY}"} | {key: key for key in sorted(had)}},
        gate=replace(suite.gate, rules=[each for each in tolerances if each.metric in _TOLERATED]),
        path=beside(suite.file, ".monitor.yaml"),  # so that these are none of the suite's runs
        edition=None,
    )


def _replies(session: Session, entries: list[Entry], name: str, options: MonitorOptions) -> Replies:
    """Return what was measured of each reply, and make the run's metrics say the same."""
    run = session.run
    values = dict(_scored(session, name, len(entries)))
    values[Series(name, "error_rate")] = np.array(list(map(_has_failed, entries)), float)
    for amount, metrics in (("latency", ["latency_p50", "latency_p95"]), ("cost", ["cost"])):
        if (column := _amounts(entries, amount, getattr(options, amount))) is not None:
            values |= {Series(name, metric): column for metric in metrics}
    run.metrics = [measurement_of(series, column, run) for series, column in values.items()]
    measured = {series.metric for series in values}
    run.unmeasured = [
        replace(each, reason=_UNMEASURED.get(each.dimension, each.reason))
        for each in run.unmeasured
        if each.scenario == name and each.metric not in measured
    ]
    return Replies(run, [Case(each.input).text for each in entries], values)


def _scored(session: Session, name: str, count: int) -> Iterator[tuple[Series, Floats]]:
    """Yield each series that the run tested, with a value or NaN for each of `count` replies."""
    run = session.run
    tables = tables_of(run, session.stored.records())
    for row in run.metrics:
        metric = metric_named(row.metric, run)
        is_wanted = row.scenario == name or (row.scenario and row.metric == "accuracy")
        if is_wanted and not row.slice and isinstance(metric, TestedMean):
            table = tables[str(row.scenario)]
            column = np.full(count, np.nan)
            column[list(map(int, table.roster.ids))] = case_means(metric.values(table))
            if row.metric != "cut_off_rate":  # which a log does not record
                yield Series(str(row.scenario), row.metric), column


def _has_failed(entry: Entry) -> bool:
    return not (entry.output or "").strip() or has_error(entry.columns)


def _amounts(entries: list[Entry], amount: str, column: str | None) -> Floats | None:
    """Return each entry's seconds or dollars, or None if the log has no such column."""
    keys = list(dict.fromkeys(key for each in entries for key in each.columns))
    if (key := column or next(iter(columns_for(amount, keys)), None)) is None:
        return None
    texts = [str(look_up(each.columns, key)).strip().lstrip("$") for each in entries]
    # 4,270 could have thousands, unless the column also has such a value as 4,27 or 0,270.
    if any(re.fullmatch(r"\d*,(?!\d{3}$)\d+|0,\d+", text) for text in texts):
        texts = [text.replace(",", ".") for text in texts]
    values = np.array([_number(text, key, each) for text, each in zip(texts, entries, strict=True)])
    if not np.isnan(values).all():
        return np.asarray(values / (1000 if snake(key).endswith("_ms") else 1))
    if column:
        raise InputError(f"{entries[0].where.file} has no `{column}`. {suggest(column, keys)}")
    return None


def _number(text: str, column: str, entry: Entry) -> float:
    if text.lower() in BLANKS:
        return math.nan
    if not re.fullmatch(r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d\d?)?", text):
        problem = f"`{column}` must be a plain number such as 4.27 or 4270, not {quote(text)}."
        raise InputError(problem, entry.where)
    return float(text)


def _notes(suite: Suite, checks: _Checks, old: Run, new: Run) -> list[Finding]:
    """Return how the replies failed, and what of the suite was not applied."""
    notes = []
    for name, found in new.findings.items():
        was = old.findings[name].failures
        before, now = (each.scenarios[name].cases for each in (old, new))
        shares = [
            f"{how} {n / now:.1%} (was {was.get(how, 0) / before:.1%})"
            for how, n in found.failures.items()
        ]
        if shares:
            notes.append(f"Failures in {name}: {listing(shares)}.")
    if checks.left_out:
        notes.append(f"Not applied, for want of what a log lacks: {listing(checks.left_out)}.")
    if any((rule.min, rule.max, rule.max_drop) != (None,) * 3 for rule in suite.gate.rules):
        notes.append(
            "The gate's `min`, `max` and `max_drop` are for the suite, and were not applied."
        )
    return [Finding("logs", "note", text) for text in notes]


def _left_out(logs: list[Log]) -> Iterator[Finding]:
    for log in logs:
        if log.skipped:
            text = f"Left out of {shown(log.path)}: {plural(log.skipped, 'row')} with no input."
            yield Finding("left out", "warning", text)
