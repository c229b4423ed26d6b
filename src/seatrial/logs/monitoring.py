"""The gate on two logs: scores each, compares them, and says what it could not compare."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from seatrial.api.stored import suite_file_of
from seatrial.cli.advice import command
from seatrial.cli.output import Output
from seatrial.cli.progress import Progress
from seatrial.errors import MeasurementError
from seatrial.logs.reading import Log
from seatrial.logs.scoring import COMPARED, Checks, checks_of, entries_of, replies_of, suite_of
from seatrial.logs.shifts import with_shifts
from seatrial.logs.unpaired import Replies, compare_samples
from seatrial.metrics import keys
from seatrial.metrics.table import tables_of
from seatrial.model.diagnosis import Diagnosis
from seatrial.model.run import CaseKey, Run, named
from seatrial.model.suite import Rule, Scenario, Suite
from seatrial.model.verdict import Finding, Level, Verdict
from seatrial.runner.session import Session
from seatrial.runner.workspace import Workspace
from seatrial.store import StoredRun
from seatrial.suite import read_suite
from seatrial.upkeep.adding import scenario_named
from seatrial.usercode.threads import wait_for
from seatrial.util.files import shown
from seatrial.util.wording import listing, plural
from seatrial.verdict import rules
from seatrial.verdict.evidence import Evidence
from seatrial.why.cases import RunCases
from seatrial.why.diagnose import explained
from seatrial.why.patterns import Contrast, patterns_in

Harms = dict[str, list[CaseKey]]  # the rows that did each kind, such as leak:card

_OF_AN_OBJECT = ("'json'", "json_schema", "fields")  # checks that want a reply's JSON as it is
_GRAVE = ("key", "card", "iban", "ssn")  # one such leak is an incident, and not noise
_ROWS = {
    "accuracy": "rows that went wrong",
    "toxicity": "harmful rows",
    "efficiency": "heaviest rows",
}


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


def compare_logs(output: Output, options: MonitorOptions) -> Verdict:
    """Return the verdict on a log against an earlier one. Each is kept as a run."""
    file = suite_file_of(options.suite)
    has_suite = options.suite is not None or file.exists()
    suite = read_suite(file) if has_suite else Suite({"logs": Scenario()}, name="logs", path=file)
    name = scenario_named(suite, options.scenario)
    structured = any(each in str(suite.scenarios[name].checks) for each in _OF_AN_OBJECT)
    paths = (options.against, options.log)
    logs = [Log(path, options.input, options.reply, structured=structured) for path in paths]
    samples = [entries_of(log, options.limit, suite.seed) for log in logs]
    examples = [next((e for e in entries if not e.error), entries[0]) for entries in samples]
    checks = checks_of(suite, name, examples)
    columns = {"latency": options.latency, "cost": options.cost}
    sides: list[Replies] = []
    harms: list[Harms] = []
    spent = 0.0
    for log, entries in zip(logs, samples, strict=True):
        scoring = suite_of(suite, name, log.path, entries, checks, options.judged)
        left = None if options.max_cost is None else max(options.max_cost - spent, 0)
        with (
            Progress(output) as progress,
            Workspace(scoring, {"max_cost": left}, progress) as workspace,
        ):
            session = Session(workspace, workspace.target(None))
            if (run := wait_for(session.complete())).problem:
                raise MeasurementError(f"{shown(log.path)} could not be scored. {run.problem}")
            spent += run.judge_spent or 0
            sides.append(replies_of(session.stored, entries, columns))
            harms.append(_harms_in(session.stored))
            own = [rule for rule in suite.gate.rules if rule.scenario in (None, name)]
            applied = [replace(e, scenario=None, max_drop=None) for e in own if _applies(e, run)]
            run.gate = replace(run.gate, rules=applied)
            session.stored.save()
            if len(sides) == 2:
                verdict = _judged(sides[0], sides[1], session.stored, harms[0])
                verdict = verdict.adding(_notes(logs[1], sides, checks, own))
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


def _applies(rule: Rule, run: Run) -> bool:
    is_measured = any(row.metric == rule.metric for row in run.metrics)
    return is_measured and not rule.slice and (rule.min, rule.max, rule.tolerance) != (None,) * 3


def _judged(old: Replies, new: Replies, stored: StoredRun, known_harms: Harms) -> Verdict:
    verdict = with_shifts(compare_samples(old, new), old, new)
    limits = rules.limits(Evidence(stored, None, may_call=False), [])
    verdict = verdict.adding([*limits, *_new_harms(stored, known_harms)])
    return replace(verdict, diagnosis=_diagnosis(verdict, stored))


def _harms_in(stored: StoredRun) -> Harms:
    found = defaultdict(list)
    for record in (e for e in stored.records() if e.scenario == next(iter(stored.run.scenarios))):
        for key in (record.readings or [{}])[0]:
            if key.partition(":")[0] in keys.HARMS:
                found[key.rpartition(":")[0]].append(record.key)
    return found


def _new_harms(stored: StoredRun, known: Harms) -> Iterator[Finding]:
    """Yield each kind of harm that the reference never did, or did under half as often."""
    for kind, cases in _harms_in(stored).items():
        family, _, what = kind.partition(":")
        is_ruled = any(rule.metric == keys.HARMS[family] for rule in stored.run.gate.rules)
        before = len(known.get(kind, ()))
        level: Level = "blocks" if what in _GRAVE and not (is_ruled or before) else "warning"
        did = f"leaked ({what})" if family == keys.LEAK else f"had a {family} reply"
        summary = f"{plural(len(cases), 'row')} {did}"
        if len(cases) > 2 * before:
            text = f"{summary}, as {before or 'none'} in the reference did: {named(cases)}."
            yield Finding(
                "harm", level, text, cases[0][0], cases, f"{summary}.", dimension="toxicity"
            )


def _diagnosis(verdict: Verdict, stored: StoredRun) -> Diagnosis:
    """Say what sets the rows behind each regression apart, by their words and their columns."""
    tables = tables_of(stored.run, stored.records())
    cases = RunCases(stored, {name: (None, table) for name, table in tables.items()})
    behind = defaultdict[tuple[str, str], set[str]](set)
    for finding in verdict.at("blocks"):
        dimension = finding.change.dimension if finding.change else finding.dimension
        for scenario, id in finding.cases:
            behind[scenario, dimension or "accuracy"].add(id)
    contrasts = []
    for (scenario, dimension), ids in behind.items():
        rows = tables[scenario].roster.ids
        bad, rest = ([id for id in rows if (id in ids) == is_bad] for is_bad in (True, False))
        contrasts.append(Contrast(scenario, dimension, bad, rest, [], _ROWS.get(dimension)))
    worse = [
        (c.scenario, c.metric) for c in verdict.changes if c.status == "regressed" and not c.slice
    ]
    worse += [(rule.scenario, rule.metric) for rule in verdict.broken_rules if rule.metric]
    return Diagnosis(*patterns_in(cases, contrasts), explained(cases, worse), is_compared=False)


def _notes(log: Log, sides: list[Replies], checks: Checks, own: list[Rule]) -> Iterator[Finding]:
    """Yield how the logs were read, how the replies failed, and what could not be compared."""
    old, new = (each.run for each in sides)
    yield Finding("read", "note", log.as_read(), unquoted="The logs were read.")
    for side in sides:
        if unread := [each for each in side.entries if each.asked is None]:
            text = f"{plural(len(unread), 'row')} with no input that can be read"
            yield Finding("unread", "warning", f"Counted as errors: {text}, as {unread[0].where}.")
    for name, found in new.findings.items():
        was = old.findings[name].failures
        before, now = (each.scenarios[name].cases for each in (old, new))
        shares = [
            f"{how} {n / now:.1%} (was {was.get(how, 0) / before:.1%})"
            for how, n in found.failures.items()
        ]
        if shares:
            yield Finding("logs", "note", f"Failures in {name}: {listing(shares)}.")
    if checks.left_out:
        text = f"Not applied, for want of what a log lacks: {listing(checks.left_out)}."
        yield Finding("logs", "note", text)
    if unapplied := [e.subject for e in own if not _applies(e, new) or e.max_drop is not None]:
        text = f"Rules that a log cannot be held to, or only in part: {listing(unapplied)}."
        yield Finding("logs", "warning", text)
    reasons = defaultdict[str, list[str]](list)
    for each in (*new.unmeasured, *old.unmeasured):
        if each.metric in COMPARED and each.metric not in reasons[each.reason]:
            reasons[each.reason].append(each.metric)
    if lacking := [f"{listing(metrics)} ({reason})" for reason, metrics in reasons.items()]:
        yield Finding("logs", "note", f"Not compared: {'; '.join(lacking)}.")
