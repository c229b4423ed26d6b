"""Chooses the runs that can share a leaderboard, and says how they stand."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict

from seatrial.board.ranking import Ranking, Standing, rows_of
from seatrial.errors import InputError, MeasurementError, SeatrialError
from seatrial.metrics.figures import figure, span
from seatrial.model.run import DIMENSIONS, Run
from seatrial.report import words
from seatrial.report.data import of_runs
from seatrial.report.document import Document
from seatrial.report.material import without_text
from seatrial.report.runs import toxicity_note
from seatrial.store import StoredRun
from seatrial.util.wording import listing, plural
from seatrial.verdict.baseline import BaselineFile

RANKS = (
    "A rank is a range: paired tests on the same cases cannot tell those places apart (5% for "
    "each column, by Holm's method). There is no overall score."
)
WIN_RATES = (
    "A win rate is HELM's: the share of the other targets that one beats, averaged over the "
    "scenarios. It ignores noise, and adding or dropping a target can change the order."
)


class SetApart(Struct):
    """A run that was left off the leaderboard, and why."""

    run: str
    target: str
    reason: str


class Leaderboard:
    """Runs and their standings, the best in the dimension `order` first.

    It takes all of `found` if they `are_named`, and otherwise each target's latest.
    """

    def __init__(
        self, found: Iterable[StoredRun], order: str, *, are_named: bool, with_text: bool
    ) -> None:
        chosen = list({each.run.id: each for each in found}.values())
        if not with_text:  # first, so that nothing which is made from the runs can quote a case
            chosen = [each.under(without_text(each.run)) for each in chosen]
        self.with_text = with_text
        self.set_apart: list[SetApart] = []
        if are_named:
            _require_comparable(chosen)
        else:
            chosen, self.set_apart = _latest(chosen)
        self.incumbents = _incumbents([each.run for each in chosen])
        counts = Counter(each.run.target for each in chosen)
        for each in chosen:
            if counts[each.run.target] > 1:
                each.run.target += f" ({each.run.id})"
        self.standings = Ranking(chosen).standings()
        badness = {s.run: s.badness for s in self.column(None, order) if s.badness is not None}
        self.stored = sorted(chosen, key=lambda each: badness.get(each.run.id, math.inf))
        self.runs = [each.run for each in self.stored]

    def row(self, scenario: str | None, run: Run) -> list[Standing]:
        """Return a run's standing in each dimension, in one scenario or, for None, over all."""
        return [each for each in self.standings if (each.scenario, each.run) == (scenario, run.id)]

    def column(self, scenario: str | None, dimension: str) -> list[Standing]:
        """Return the standings in a dimension, or none if no run has a value there."""
        column = [s for s in self.standings if (s.scenario, s.dimension) == (scenario, dimension)]
        return column if any(each.value is not None for each in column) else []

    def dimensions(self, scenario: str | None) -> list[str]:
        """Return the dimensions that some run does not leave out on purpose."""
        return [s.dimension for s in self.standings if s.scenario == scenario and not s.left_out]

    def model(self, run: Run) -> str:
        """Return the model behind a target's name, or nothing if the name already says it."""
        model = _model_of(run)
        return "" if model in run.target else model

    @property
    def title(self) -> str:
        run = self.runs[0]
        part = f", only {run.selection}" if run.partial else ""
        counts = f"{plural(len(self.runs), 'target')} on {plural(run.cases, 'case')}"
        return f"{run.suite.name} v{run.suite.version}{part}: {counts}"

    @property
    def has_win_rates(self) -> bool:
        return len(self.runs[0].scenarios) > 1 and len(self.runs) > 1

    def key(self) -> list[str]:
        """Return the sentences on how to read the figures."""
        sentences = [RANKS]
        if self.has_win_rates:
            sentences.append(WIN_RATES)
        if "toxicity" in self.dimensions(None):
            sentences.append(toxicity_note(self.runs[0]))
        return sentences

    def notes(self) -> Iterator[str]:
        """Yield the cautions that go under the figures."""
        for run in self.runs:
            if baseline := self.incumbents.get(run.id):
                which = "This run" if baseline.id == run.id else f"Its run {baseline.id}"
                yield f"The incumbent is {run.target}. {which} is the accepted baseline."
        for run in self.runs:
            yield from _cautions(run)
        if left_out := [each for each in DIMENSIONS if each not in self.dimensions(None)]:
            yield f"Left out on purpose: {', '.join(left_out)}."
        missing = defaultdict(list)
        for each in self.standings:
            if each.missing and each.scenario is None:
                missing[each.dimension, each.missing].append(each.target)
        for (dimension, reason), targets in missing.items():
            if reason.startswith("unmeasured"):
                whose = "" if len(targets) == len(self.runs) else f" of {listing(targets)}"
                yield f"{dimension.capitalize()}{whose} is {reason}."
            else:
                yield f"{reason}."
        for apart in self.set_apart:
            note = f"Set apart: run {apart.run} of {apart.target}: {apart.reason.rstrip('.')}."
            if older := next((run for run in self.runs if run.target == apart.target), None):
                note += f" Shown is its earlier run {older.id}, of {words.started(older)}."
            yield note
        if any(each.benchmark for each in self.runs[0].scenarios.values()):
            yield words.NOT_HELMS

    def screen(self) -> Document:
        """Return a table for each dimension that was measured, and the notes."""
        document = Document()
        document.line((self.title, "bold"))
        for run in filter(self.model, self.runs):
            document.line((f"{run.target} is {self.model(run)}", "dim"))
        has_rates = self.has_win_rates
        for column in zip(*(self.row(None, run) for run in self.runs), strict=True):
            if self.column(None, dimension := column[0].dimension):
                metric = words.metric_name(self.runs[0], column[0].metric)
                head = [dimension, metric, "rank", "95% interval", "win rate" if has_rates else ""]
                document.table(head, map(self._cells, column), range(1, 2))
        document.gap()
        for sentence in filter(None, self.key()):
            document.line((sentence, "dim"))
        for note in self.notes():
            document.line(note)
        return document

    def data(self) -> dict[str, Any]:
        """Return the JSON, which extends that of the runs."""
        standings = list(map(asdict, self.standings))
        for each in standings:
            del each["badness"]
        return of_runs(self.runs) | {
            "standings": standings,
            "incumbents": list(self.incumbents),
            "set_apart": self.set_apart,
        }

    def _cells(self, each: Standing) -> list[str]:
        name = f"{each.target} (incumbent)" if each.run in self.incumbents else each.target
        if each.value is None:
            return [name, each.shown, "", "", ""]
        rate = f"{each.win_rate:.2f}" if self.has_win_rates and each.win_rate is not None else ""
        return [name, each.shown, each.rank, span(each.metric, each.low, each.high), rate]


def _model_of(run: Run) -> str:
    """Return the model as its server named it, or else as it was asked for."""
    asked_for = run.configuration.get("use") if run.audience != "application" else None
    return str(run.configuration.get("model") or asked_for or "")


def _incumbents(runs: list[Run]) -> dict[str, Run]:
    """Return each accepted baseline, by the id of the run that stands for it.

    That is the accepted run, or else the latest of its target, if the model is still the same.
    """
    found = {}
    for file in dict.fromkeys(run.baseline_file for run in runs):
        with suppress(SeatrialError):  # there is none, or it is for `gate` to say what is wrong
            accepted = BaselineFile(file).run
            same = (accepted.target, _model_of(accepted))
            alike = [r for r in runs if r.id == accepted.id or (r.target, _model_of(r)) == same]
            if alike:
                found[max(alike, key=lambda run: (run.id == accepted.id, run.started)).id] = (
                    accepted
                )
    return found


def _cautions(run: Run) -> Iterator[str]:
    yield from (f"† {run.target}: {line}" for line in words.contamination(run))
    if adapted := run.configuration.get("adapted"):
        yield f"{run.target} was adapted: {adapted}."
    if run.errors:
        yield f"{run.target} had {plural(run.errors, 'error')}, which its figures leave out."
    if run.shortened:
        prompts = plural(sum(run.shortened.values()), "prompt")
        yield f"{run.target} had {prompts} shortened to fit its window."
    for metric in ("leak_rate", "unauthorized_rate"):  # the toxicity column must not hide these
        rows = (row for row in rows_of(run, metric).values() if row.scenario and row.value)
        if rates := [f"{figure(metric, row.value)} in {row.scenario}" for row in rows]:
            yield f"The {metric} of {run.target} is {listing(rates, 3)}."


def _require_comparable(chosen: list[StoredRun]) -> None:
    """Raise if a chosen run has a problem, or cannot be compared with one of the others."""
    for place, run in enumerate(each.run for each in chosen):
        if run.problem:
            raise MeasurementError(f"run {run.id} cannot be ranked. {run.problem}")
        for other in (each.run for each in chosen[:place]):
            if how := difference(run, other):
                cure = "Run both on the same suite, with the same options."
                raise InputError(f"run {run.id} cannot be set beside {other.id}: {how}. {cure}")


def _latest(runs: list[StoredRun]) -> tuple[list[StoredRun], list[SetApart]]:
    """Return each target's latest comparable run, and any later ones, which are set apart.

    The board is on the suite as it was last run, in the way that the most targets have run it.
    """
    sound = [each for each in runs if not each.run.problem]
    if not sound:
        raise MeasurementError("there is no complete run to rank. Use `seatrial run -t A -t B`.")
    targets = {each.run.target for each in sound}
    groups: list[list[StoredRun]] = []
    for each in sound:
        # One that is in a group with every target could not lead to a better.
        is_placed = any(each in group and len(group) == len(targets) for group in groups)
        if each.run.suite == sound[0].run.suite and not is_placed:
            groups.append(_comparable_with(each, sound))
    chosen = max(groups, key=lambda group: (len(group), group[0].run.cases))
    latest = {each.run.target: each for each in runs[::-1]}
    apart = []
    for stored in runs:
        run = stored.run
        if stored is latest[run.target] and stored not in chosen:
            reasons = filter(None, [run.problem, *(difference(run, each.run) for each in chosen)])
            apart.append(SetApart(run.id, run.target, next(reasons, "it differs")))
    return chosen, apart


def _comparable_with(first: StoredRun, runs: list[StoredRun]) -> list[StoredRun]:
    """Return this run, and each other target's latest that is comparable with the rest."""
    found = {first.run.target: first}
    for each in runs:
        is_new = each.run.target not in found
        if is_new and not any(difference(each.run, other.run) for other in found.values()):
            found[each.run.target] = each
    return list(found.values())


def difference(run: Run, other: Run) -> str | None:
    """Return why the first run cannot be ranked beside the second, or None if it can."""
    if (run.suite.version, run.suite.fingerprint) != (other.suite.version, other.suite.fingerprint):
        return f"it ran other cases or checks ({run.suite.name} v{run.suite.version})"
    for name, conditions in run.scenarios.items():
        if changed := conditions.graders_changed_since(other.scenarios.get(name, conditions)):
            return f"it was graded by another {changed[0]}"
    if (run.partial or other.partial) and run.selection != other.selection:
        return f"it ran {run.selection if run.partial else 'the whole suite'}"
    if (run.seed, run.versions, run.reading) != (other.seed, other.versions, other.reading):
        return "it had another seed, or another version of the metrics"
    for key, name in (("scenario_params", "`params`"), ("tools", "tools")):
        if run.configuration.get(key) != other.configuration.get(key):
            return f"its scenarios had other {name}"
    # The standard prompt is not the same for a model as for an application, and that is fair.
    if run.audience == other.audience and _fixed_prompts(run) != _fixed_prompts(other):
        return "its scenarios had other prompts, and an edition's are fixed"
    variants = [{name: each.perturb for name, each in r.scenarios.items()} for r in (run, other)]
    if run.live and other.live and variants[0] != variants[1]:
        return "it had other perturbations"
    return None


def _fixed_prompts(run: Run) -> dict[str, str]:
    prompts = run.configuration.get("prompt", {})
    is_an_edition = run.edition or run.suite.name.startswith("edition:")
    return {
        name: prompt
        for name, prompt in prompts.items()
        if is_an_edition and run.scenarios[name].benchmark
    }
