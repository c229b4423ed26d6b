"""The phrases and figures that every report shares."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise
from os.path import commonprefix
from typing import Any

from msgspec.structs import replace

from seatrial.metrics import METRICS, metric_named
from seatrial.metrics.figures import label
from seatrial.model.run import Run, Source
from seatrial.model.verdict import Alteration
from seatrial.util.wording import listing, plural, shorten

NOT_HELMS = "Public benchmarks here follow HELM's method, and are not its leaderboard's numbers."

_QUIET = ("git_dirty", "target", "stream_ends")


def metric_name(run: Run, metric: str) -> str:
    if metric == "energy" and str(run.configuration.get("energy")).startswith("estimated"):
        return "energy, an estimate"
    return f"{metric}*" if metric == "toxic_rate" else metric


def caption(run: Run, baseline: Run | None = None) -> str:
    against = f" against {baseline.id}" if baseline else ""
    against += " (mixed)" if baseline and baseline.mixed else ""
    counts = [plural(run.cases, "case"), plural(run.trials, "trial")]
    if run.cached:
        counts.append(f"{run.cached:,} from the cache")
    if run.replayed_calls:
        counts.append(f"{plural(run.replayed_calls, 'call')} replayed")
    if run.retries:
        counts.append(f"{run.retries:,} retried")
    if run.errors:
        counts.append(plural(run.errors, "error"))
    if run.spent is not None:
        counts.append(f"${run.spent:.4g} spent")
    if run.judge_calls:
        price = "" if run.judge_spent is None else f" (${run.judge_spent:.4g})"
        counts.append(plural(run.judge_calls, "judge call") + price)
    if run.user_calls:
        price = "" if run.user_spent is None else f" (${run.user_spent:.4g})"
        counts.append(f"{plural(run.user_calls, 'call')} for simulated users{price}")
    suite = f"Suite {run.suite.name} v{run.suite.version}"
    return f"{suite}, {run.target}, run {run.id}{against}: {', '.join(counts)}"


def partial_notice(run: Run | None) -> str | None:
    if run is None or not run.partial:
        return None
    return f"This is partial: only {run.selection} was run, and the rest is unmeasured."


def started(run: Run) -> str:
    return run.started[:16].replace("T", " ")


def acceptance(run: Run) -> str:
    """Say when, by whom and why a run was accepted, and any others that a baseline has cases of."""
    others = (f"Some cases are from run {each.run}, {_signed(each)}" for each in run.mixed[:10])
    return " ".join([_signed(run.source), *others])


def _signed(source: Source) -> str:
    who, why = source.by or "someone unnamed", (source.reason or "none was given").rstrip(".")
    return f"accepted on {source.accepted[:10]} by {who}. The reason: {why}."


def unmeasured(run: Run) -> list[str]:
    """A line for each reason."""
    found: dict[str, tuple[dict[str, None], dict[str, None]]] = {}
    for each in run.unmeasured:
        metrics, scenarios = found.setdefault(each.reason, ({}, {}))
        metrics[each.metric] = scenarios[each.scenario] = None
    return [
        f"{', '.join(metrics)} in {', '.join(scenarios)}: {reason}."
        for reason, (metrics, scenarios) in found.items()
    ]


def alterations(changed: list[Alteration]) -> list[str]:
    def value(name: str, setting: Any) -> str:
        text = "none" if setting is None else shorten(str(setting), 70)
        return text[:8] if name == "git_commit" or name.startswith("prompt.") else text

    def line(each: Alteration) -> str:
        each = replace(each, name=each.name.replace("sent.", "the application's "))
        if each.diff:
            counts = Counter(line[0] for line in each.diff)
            return f"{each.name}: {plural(counts['-'], 'line')} removed, {counts['+']:,} added"
        if each.diff is not None:
            others = "examples, method, kind of target or masked data"
            return f"{each.name}: the same text, but other {others}"
        return f"{each.name}: {value(each.name, each.baseline)} -> {value(each.name, each.value)}"

    return list(dict.fromkeys(line(each) for each in changed if each.name not in _QUIET))


def prompt_diffs(changed: list[Alteration], most: int) -> dict[str, list[str]]:
    """Return the first lines of each distinct change to a prompt, under its scenarios' names."""
    scenarios = defaultdict(list)
    sent: list[str] = []
    for each in (each for each in changed if each.diff):
        if each.name.startswith("sent."):
            sent += each.diff or ()
        else:
            scenarios[tuple(each.diff or ())].append(each.name.removeprefix("prompt."))
    titles = {f"The prompt of {listing(names, 3)}": diff for diff, names in scenarios.items()}
    diffs = {}
    for title, diff in list(
        (({"What the model is sent": tuple(sent)} if sent else {}) | titles).items()
    )[:3]:
        rest = [f"and {plural(len(diff) - most, 'more line')}"] if diff[most:] else []
        diffs[title] = [*_narrowed(diff[:most]), *rest]
    return diffs


def _narrowed(lines: Sequence[str], width: int = 160) -> list[str]:
    """Shorten long lines, from where a removed one and the added one after it start to differ."""
    starts = [2] * len(lines)
    for at, (old, new) in enumerate(pairwise(lines)):
        if (old[0], new[0]) == ("-", "+") and max(len(old), len(new)) > width:
            shared = len(commonprefix([old[2:], new[2:]]))  # noqa: RUF071
            starts[at] = starts[at + 1] = max(shared - width // 4, 2)
    cut = (
        line if at == 2 else f"{line[:2]}…{line[at:]}"
        for line, at in zip(lines, starts, strict=True)
    )
    return [line if len(line) <= width else f"{line[:width]}…" for line in cut]


def left_out(run: Run) -> str | None:
    """Say which dimensions were left out on purpose, and where if not everywhere."""
    scenarios = defaultdict(list)
    for name, conditions in run.scenarios.items():
        if conditions.left_out:
            scenarios[", ".join(conditions.left_out)].append(name)
    parts = [
        names if len(where) == len(run.scenarios) else f"{names} in {listing(where, 3)}"
        for names, where in scenarios.items()
    ]
    return f"Left out on purpose: {'; '.join(parts[:5])}." if parts else None


def errors(run: Run) -> list[str]:
    """Return a line for each error, and for each that went away when its trial was tried again."""
    lasting = [
        (text, n) for text, n in run.error_messages.items() if text not in (run.stopped_by or "")
    ]
    lines = [f"{count:,} x {text}" for text, count in lasting]
    return lines + [f"{count:,} x, at first only: {text}" for text, count in run.recovered.items()]


def failures(run: Run) -> str | None:
    total: Counter[str] = sum((Counter(each.failures) for each in run.findings.values()), Counter())
    return ", ".join(f"{name} {count:,}" for name, count in total.most_common()) or None


def cautions(run: Run) -> list[str]:
    """What a reader must know before trusting the figures."""
    found = [*filter(None, [left_out(run)]), *contamination(run), *about_judges(run)]
    found += [*floors(run), *unrecorded(run)]
    if run.cases > 2 and sum(e.without_context for e in run.findings.values()) == run.cases:
        found.append("No reply came with anything retrieved. Check the target's `context`.")
    if any(m.metric == "leak_rate" and m.value > 0.5 and m.n > 2 for m in run.metrics):
        found.append("Most replies leak. If that is your own contact, list it under `public`.")
    if run.errors:
        scored = sum(
            m.n for m in run.metrics if m.metric == "accuracy" and m.scenario and not m.slice
        )
        found.append(
            f"{scored:,} of {plural(run.cases, 'case')} scored, {plural(run.errors, 'error')}."
        )
    if recovered := sum(run.recovered.values()):
        found.append(
            f"{plural(recovered, 'trial')} ended in an error at first, and had a result when tried "
            "again."
        )
    if 0 < (unchecked := sum(each.unchecked for each in run.findings.values())) < run.cases:
        found.append(f"No check applies to {plural(unchecked, 'case')}.")
    if run.cut_short:
        counts = ", ".join(f"{why} {count:,}" for why, count in run.cut_short.items())
        found.append(f"Replies that are no full answer: {counts}.")
    if run.shortened:
        counts = ", ".join(f"{how} in {plural(n, 'trial')}" for how, n in run.shortened.items())
        found.append(f"To fit the model's window: {counts}.")
    if energy := run.configuration.get("energy"):
        how = energy if energy.startswith("estimated") else f"read from {energy}"
        found.append(f"Energy is for one answer, {how}.")
    if flaky := [f"{name}/{case}" for name, each in run.findings.items() for case in each.flaky]:
        found.append(f"Flaky, passing on only some repeats: {listing(flaky, 3)}.")
    if adapted := run.configuration.get("adapted"):
        found.append(f"Adapted: {adapted}.")
    if any(each.benchmark for each in run.scenarios.values()):
        found.append(NOT_HELMS)
    return found


def unrecorded(run: Run) -> list[str]:
    """Say that `record` saw no call or failed ones, which an application may keep to itself."""
    if refusals := run.traffic.refusals:
        statuses = listing([str(each) for each in sorted(refusals)])
        return [
            f"The last call to a model failed with HTTP {statuses} before "
            f"{plural(sum(refusals.values()), 'answer')}, which may be the application's fallback."
        ]
    has_calls = (
        run.live_calls or run.replayed_calls or any(m.metric == "steps" for m in run.metrics)
    )
    if has_calls or run.problem or not run.configuration.get("record"):
        return []
    return [
        "`record` saw no call to a model. If a service or a program takes the address from a "
        "variable of its own, name that in `record.variables`."
    ]


def floors(run: Run) -> list[str]:
    """Name the scores that are 0 for every case, which is more often a slip than a result."""
    zeros = [
        label(row.metric, row.scenario, None)
        for row in run.metrics
        if (row.dimension, row.slice, row.value) == ("accuracy", None, 0)
        and row.scenario
        and row.n > 2
        if (row.metric == "accuracy" or row.metric not in METRICS)
        and not metric_named(row.metric, run).lower_is_better
    ]
    cure = "`seatrial show --case ID` says why a case fails."
    return (
        [f"0 for every case, and so can fall no further: {listing(zeros)}. {cure}"] if zeros else []
    )


def contamination(run: Run) -> list[str]:
    return [
        f"Contaminated on {name}, so that score is no fair test"
        + (f": {reason}" if reason else ".")
        for name, reason in run.contaminated.items()
        if name in run.scenarios
    ]


def declared(run: Run) -> list[str]:
    """What the user states about the model's training."""
    config = run.configuration.get("config") or {}
    return [
        f"{key}: {value} (declared)" for key, value in config.items() if key.startswith("training")
    ]


def about_judges(run: Run) -> list[str]:
    found = []
    if names := sorted({judge for each in run.findings.values() for judge in each.unvalidated}):
        found.append(f"Unvalidated, never compared with people: judge {listing(names)}.")
    if split := [f"{name}/{case}" for name, f in run.findings.items() for case in f.disagreements]:
        found.append(f"The judges disagree on {plural(len(split), 'case')}: {listing(split, 3)}.")
    return found
