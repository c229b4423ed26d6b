"""The policy on means: the paired test, and a second look at what it leaves in doubt."""

from collections.abc import Collection, Iterator

from msgspec.structs import replace

from seatrial.model.run import CaseKey, Depth
from seatrial.model.verdict import Change, Finding, Level
from seatrial.util.wording import plural
from seatrial.verdict import freshness
from seatrial.verdict.cells import whole_cells
from seatrial.verdict.changes import SECOND_LOOK, changes_in, with_what_follows
from seatrial.verdict.evidence import Evidence, Look, about_change, is_blocked
from seatrial.verdict.tables import pair_tables

SMALL = 200  # cases in a scenario, up to which it gets a second look

_LEVELS: dict[str, Level] = {"regressed": "blocks", "inconclusive": "doubt"}
_NOT_FRESH = "every re-run gave the same reply, so the application probably has a cache"
_OUTCOMES = {"regressed": "confirmed by", "inconclusive": "unproven after"}


def look(evidence: Evidence, earlier: list[Finding]) -> Look | None:
    if not (cases := _in_doubt(evidence, earlier)):
        return None
    depth = Depth(evidence.run.gate.confirm, evidence.run.gate.confirm)
    if all(evidence.reruns.has(key, depth) for key in cases):
        return freshness.probe(evidence.tables, evidence.reruns)
    return Look(dict.fromkeys(cases, depth), "Something may have got worse.")


def findings(evidence: Evidence, earlier: list[Finding]) -> Iterator[Finding]:
    """Yield each cell that got worse or has a note, unless an earlier policy has said as much."""
    changes = evidence.changes
    if (cases := _in_doubt(evidence, earlier)) and not evidence.rerun_problem:
        changes = _after_a_second_look(evidence, cases)
    said = {each.change.cell: each.level for each in earlier if each.change}
    fell: set[object] = {
        c.scenario for c in changes if (c.metric, c.status) == ("accuracy", "regressed")
    }
    fell |= {
        scenario
        for (scenario, metric, *_), level in said.items()
        if (metric, level) == ("accuracy", "blocks")
    }
    is_settled = is_blocked(earlier) or _has_regressed(evidence) or evidence.rerun_problem
    for change in changes:
        level = "note" if _is_an_echo(change, fell) else _LEVELS.get(change.status, "note")
        if level == "doubt" and not is_settled and change.note != _NOT_FRESH:
            change = _advised(change, evidence)
        is_news = change.cell not in said or (level, said[change.cell]) == ("blocks", "doubt")
        if is_news and (level != "note" or change.note):
            yield about_change(change, level)


def _has_regressed(evidence: Evidence) -> bool:
    return any(change.status == "regressed" for change in evidence.changes)


def _is_an_echo(change: Change, fell: Collection[object]) -> bool:
    """Whether a fall only follows accuracy's. If it alone is proved, it is the only proof."""
    is_said = bool(fell) if change.scenario is None else change.scenario in fell or None in fell
    return bool(change.follows) and (is_said or change.status != "regressed")


def _in_doubt(evidence: Evidence, earlier: list[Finding]) -> list[CaseKey]:
    """Return the cases of every small scenario, if one is in doubt and nothing has blocked.

    Testing only that one again would overspend alpha.
    """
    if not (evidence.can_rerun and evidence.run.gate.confirm):
        return []
    is_cached = any(each.test and each.test.outcome == "cached" for each in earlier)
    if is_cached or is_blocked(earlier) or _has_regressed(evidence):
        return []
    rosters = {name: paired.after.roster for name, paired in evidence.tables.items()}
    small = {name: roster for name, roster in rosters.items() if len(roster) <= SMALL}
    if not any(c.status == "inconclusive" and c.scenario in small for c in evidence.changes):
        return []
    return [(name, case) for name, roster in small.items() for case in roster.ids]


def _after_a_second_look(evidence: Evidence, cases: list[CaseKey]) -> list[Change]:
    """Return the changes, with each doubt confirmed, cleared or left by the re-runs as repeats."""
    run, reruns = evidence.run, evidence.reruns
    times = run.gate.confirm
    if not (evidence.pairing and all(reruns.has(key, Depth(times, times)) for key in cases)):
        return evidence.changes
    again = {key: reruns.readings[key][:times] for key in cases}
    control = {key: reruns.control[key][:times] for key in cases} if evidence.in_turn else None
    tables = pair_tables(evidence.pairing, evidence.candidate, again, control)
    cells = [
        cell
        for cell in whole_cells(tables, dealt=True)
        if cell.scenario is not None and cell.metric.scale != "amount"
    ]
    seconds = changes_in(cells, tables, run, SECOND_LOOK, floor=run.gate.margin)
    by_cell = {each.cell: each for each in with_what_follows(seconds, tables)}
    is_cached = freshness.seems_cached(evidence.tables, reruns)

    def revised(first: Change) -> Change:
        second = by_cell.get(first.cell)
        if second is None or (second.status != "regressed" and first.status != "inconclusive"):
            return first
        if second.status == "regressed" and is_cached:
            return replace(first, status="inconclusive", note=_NOT_FRESH)
        if second.follows:
            return second
        outcome = _OUTCOMES.get(second.status, "cleared by")
        if second.tolerated:
            outcome = "real, but within the margin after"
        return replace(second, note=f"{outcome} {plural(times, 're-run')}")

    return list(map(revised, evidence.changes))


def _advised(change: Change, evidence: Evidence) -> Change:
    """Add to an inconclusive change what could settle it."""
    advice = "if it is real, more cases would settle it"
    if evidence.run.live and not (evidence.can_rerun and evidence.run.gate.confirm):
        advice += ", or a `seatrial gate` with `confirm` above 0"
    elif evidence.run.live and evidence.tables[str(change.scenario)].before.repeats < 3:
        advice += ", or a baseline from `--repeats 3`"
    return replace(change, note=f"{change.note}, and {advice}" if change.note else advice)
