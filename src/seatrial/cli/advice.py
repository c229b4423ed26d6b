"""Says what to do next, with command lines that can be copied."""

import shlex
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from seatrial.api.accepting import Acceptance, starvation
from seatrial.api.branches import can_be_waived
from seatrial.api.resolving import Resolution
from seatrial.metrics.figures import figure, went
from seatrial.model.run import Run, named
from seatrial.model.verdict import Verdict
from seatrial.report.document import Document
from seatrial.report.verdicts import add_alterations, flip_counts, telling_flips
from seatrial.report.words import floors, unrecorded
from seatrial.settings.recording import committable_name
from seatrial.util.files import shown
from seatrial.util.wording import plural
from seatrial.verdict.notices import mixture

MOST_NAMED = 30


def _joined(words: list[str]) -> str:
    return subprocess.list2cmdline(words) if sys.platform == "win32" else shlex.join(words)


def command(*words: str, suite: Path | str | None = None, option: bool = True) -> str:
    """A command to suggest, which names the suite unless that is the default."""
    name = shown(Path(suite)) if suite else "seatrial.yaml"
    last = [] if name == "seatrial.yaml" else ["--suite"] * option + [name]
    return f"`{_joined(['seatrial', *words, *last])}`"


def resume() -> str:
    """The command that is running, to be run again."""
    is_own = sys.argv[1:2] in (["run"], ["gate"])
    words = [word for word in sys.argv[1:] if word != "--resume"] if is_own else ["run"]
    return without_keys([*words, "--resume"])


def without_keys(words: list[str]) -> str:
    """A command line that is safe to show."""
    return _joined(["seatrial", *map(committable_name, words)])


def _resume() -> str:
    return f"`{resume()}` does only what is missing, when you are ready to go on."


def after_run(runs: list[Run]) -> str:
    run, suite = runs[-1], runs[-1].suite_file
    show = f"{command('show', suite=suite)} has the details"
    if run.unlabelled:
        return f"{command('review', run.id, suite=suite)} opens them for labelling."
    if any(each.lacks_calls for each in runs):
        return _resume()
    if any(each.problem for each in runs):
        return f"{show}."
    if starved := next((each for each in runs if each.starved), None):
        return f"give {starved.target} more room: {starvation(starved)}"
    if len(runs) > 1:
        board, diff = (
            command("leaderboard", suite=suite),
            command("diff", runs[0].id, run.id, suite=suite),
        )
        return f"{board} ranks them, and {diff} tests every difference."
    if run.partial:
        return f"{show}."
    if run.baseline_file.exists():
        return f"{show}, and {command('diff', suite=suite)} compares it with the baseline."
    return f"{show}. If this is good, {command('accept', suite=suite)} makes it the baseline."


def after_gate(verdict: Verdict) -> str | None:
    if (run := verdict.run) is None:
        return None
    if run.unlabelled:
        return after_run([run])
    if verdict.status == "unmeasured":
        return _resume() if verdict.can_resume else None
    if verdict.status == "waived":
        return "ship it, if you agree with the reason at the top."
    reason = ["--reason", "WHY"] if can_be_waived(run, verdict) else []
    accept = command("accept", run.id, *reason, suite=run.suite_file)
    if verdict.status == "pass" and (verdict.warnings or run.partial):
        return "read the warning under the verdict before you ship."
    if verdict.status == "pass" and run.traffic.can_be_mended:
        return f"{accept} before you merge, so that later branches replay these calls too."
    if verdict.status == "pass":
        improved = any(change.status == "improved" for change in verdict.changes)
        return f"ship it. {accept} would lock in the gain." if improved else "ship it."
    cases = [rule.case for rule in verdict.broken_rules if rule.case]
    has_a_key = any(each.kind == "key" for each in verdict.findings)
    is_refused = run.partial or run.problem or run.starved or has_a_key
    is_acceptable = bool(verdict.baseline) and not (is_refused or verdict.broken_rules)
    if verdict.patterns and not cases:
        why = command("why", run.id, suite=run.suite_file)
        return f"{why}, or {accept} if it is intended." if is_acceptable else f"{why} has more."
    cases += [flip.case for flip in telling_flips(verdict) if flip.broke]
    cases += [case for each in verdict.findings if each.kind == "new" for _, case in each.cases]
    cases += [
        each.cases[0] for each in (verdict.diagnosis.explanations if verdict.diagnosis else ())
    ]
    show = command("show", run.id, *cases[:1], suite=run.suite_file)
    step = f"{show} opens {'the first case' if cases else 'the run'}."
    return f"{step} If the change is intended, {accept}." if is_acceptable else step


def on_accepting(accepted: Acceptance) -> Document:
    document = Document()
    if accepted.change is not None:
        _add_replacement(document, accepted.change)
    if accepted.obstacle:
        document.line((accepted.shortfall, "yellow"))
    for line in (_on_accepting_all if accepted.cases is None else _on_accepting_part)(accepted):
        document.line(line)
    return document


def _add_replacement(document: Document, verdict: Verdict) -> None:
    """Add what a newly accepted run changes against the old baseline."""
    moved = [
        c
        for c in verdict.changes
        if figure(c.metric, c.baseline) != figure(c.metric, c.value)
        if c.slice is None or c.status != "steady"
    ]
    moved.sort(key=lambda change: change.status == "steady")
    lines = [
        f"{c.status}: {went(c)}." if c.status in ("regressed", "improved") else f"{went(c)}."
        for c in moved
    ]
    if verdict.changes and not lines:
        lines.append("No metric changes.")
    if verdict.flips:
        lines.append(f"Flipped cases: {flip_counts(verdict)}.")
    document.section(
        f"Against the old baseline, {verdict.baseline and verdict.baseline.id}", lines, 10
    )
    drift = (each.text for each in verdict.findings if each.kind == "drift")
    of_the_gate = {each.text for each in verdict.findings if each.kind in ("replay", "miss")}
    notes = (each for each in verdict.notes if each not in of_the_gate)
    for line in (*verdict.warnings, *verdict.problems, *notes, *drift):
        document.line((f"  {line}", "yellow"), hang=4)
    add_alterations(document, verdict, 12)
    document.gap()


def _on_accepting_all(accepted: Acceptance) -> Iterator[str]:
    run = accepted.run
    repeats = min(each.repeats for each in run.scenarios.values())
    depth = plural(repeats, "repeat") + (" that agree throughout" * accepted.never_varies)
    depth += f" from {len(run.pooled) + 1} runs" if run.pooled else ""
    cases = plural(run.cases, "case")
    yield f"Accepted run {run.id} of {run.target}: {cases} in {shown(accepted.path)}, with {depth}."
    yield from (*floors(run), *unrecorded(run))
    if run.pooled:
        yield "Add runs whatever their verdict: adding only the green ones would select luck."
    if run.cached and run.oldest_cached:
        cached = f"{run.cached:,} of its {plural(run.trials, 'trial')} came from the cache"
        yield f"{cached}, the oldest {_age(run.oldest_cached)} old."
    gate = command("gate", suite=run.suite_file, option=False)
    yield f"{_commit(accepted)} {gate} compares with it."


def _on_accepting_part(part: Acceptance) -> Iterator[str]:
    run = part.run
    yield f"Accepted {plural(part.cases or 0, 'case')} of run {run.id} into {shown(part.path)}."
    if part.worse:
        yield f"These score lower than they did, or now fail: {named(list(part.worse), 10)}."
    yield f"The baseline is now mixed, and reports will say so. {_commit(part)}"


def _commit(accepted: Acceptance) -> str:
    if accepted.recording is None:
        return "Commit the file."
    said = f"Commit the file, with the calls for --replay in {shown(accepted.recording)}."
    obstacles = (miss.what for miss, _ in accepted.run.traffic.misses if miss.is_for_good)
    return f"{said} Calls are not replayed where {why}." if (why := next(obstacles, "")) else said


def on_resolving(resolution: Resolution, suite: Path | None) -> list[str]:
    path, run, disputed, recording = resolution
    lines = [f"Merged {shown(path)}: {plural(run.cases, 'case')}.", *mixture(run)]
    if disputed:
        lines.append(
            f"The sides differ on {plural(len(disputed), 'case')}, which must be run again, and "
            f"which leave each gate inconclusive until then: {named(disputed, MOST_NAMED)}."
        )
        cases = [word for key in disputed for word in ("--case", "/".join(key))]
        cases = cases if len(disputed) <= MOST_NAMED else []
        again = command("run", "-t", run.target, "--no-cache", *cases, suite=suite, option=False)
        lines.append(f"Run {again}, and then {command('accept', *cases, suite=suite)}.")
    files = map(shown, filter(None, [path, recording]))
    return [*lines, f"Finish with `{_joined(['git', 'add', *files])}`."]


def _age(then: float) -> str:
    seconds = max(time.time() - then, 0)
    for unit, length in (("day", 86_400), ("hour", 3600), ("minute", 60)):
        if seconds >= length:
            return plural(int(seconds // length), unit)
    return plural(int(seconds), "second")
