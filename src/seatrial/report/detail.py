"""The screens of `seatrial show`: everything about one run, or about one of its cases."""

from collections.abc import Callable, Iterable
from itertools import groupby, islice, starmap

from seatrial.metrics.figures import figure, label
from seatrial.model.run import DIMENSIONS, Record, Run, ScenarioDetails
from seatrial.model.talk import Talk
from seatrial.model.tools import as_json, written_out
from seatrial.model.trial import ORIGINAL, Reply, Simulation, Trial
from seatrial.report import words
from seatrial.report.document import Document
from seatrial.report.replies import SMALL_RUN, add_replies
from seatrial.report.runs import Row, add_rows, measured, toxicity_note
from seatrial.util.wording import plural, shorten

MOST_SLICES = 12  # of one metric; the lowest are shown
MOST_CASES = 20


def run_detail(run: Run, trials: Callable[[], Iterable[Trial]]) -> Document:
    """Return the screen for a run: its settings, each scenario's metrics, and cases to look at."""
    document = Document(is_local=True)
    document.line((words.caption(run), "bold"))
    for notice in filter(None, [run.problem, words.partial_notice(run), *words.cautions(run)]):
        document.line((notice, "yellow"))
    add_replies(document, trials(), SMALL_RUN if run.cases <= SMALL_RUN else 3)
    settings = {"started": run.started, "fingerprint": run.suite.fingerprint} | run.configuration
    lines = [f"{name}: {value}" for name, value in settings.items() if value is not None]
    document.section("Configuration", lines, most=len(lines))
    for name, findings in run.findings.items():
        document.section(f"Scenario {name}" + (f": {findings.risk}" if findings.risk else ""))
        if about := run.scenarios[name].benchmark:
            document.line((f"{about.citation}. Licence: {about.licence}.", "dim"))
            document.line((f"Published: {about.published}. {about.contamination}", "dim"))
        add_rows(document, (row for each in DIMENSIONS for row in _rows(run, name, each)))
        _findings(document, findings)
    document.gap()
    document.line((toxicity_note(run), "dim"))
    _troubled(document, trials())
    return document


def _rows(run: Run, scenario: str, dimension: str) -> Iterable[Row]:
    """Yield one dimension's rows for a scenario: each metric, its slices, and the unmeasured."""
    found = [m for m in run.metrics if (m.scenario, m.dimension) == (scenario, dimension)]
    for metric in dict.fromkeys(row.metric for row in found):
        slices = [row for row in found if row.metric == metric and row.slice]
        if metric == "accuracy" and "label" not in run.scenarios[scenario].group_by:
            slices = [row for row in slices if "label" not in (row.slice or ())]  # as `recall`
        for row in found:
            if row.metric == metric and not row.slice:
                yield measured(row, words.metric_name(run, metric))
        left_out = len(slices) - MOST_SLICES
        if left_out > 0:
            slices = sorted(slices, key=lambda row: row.value)[:MOST_SLICES]
        for row in slices:
            yield measured(row, label(metric, None, row.slice))
        if left_out > 0:
            yield Row(dimension, f"{left_out} higher ones are in --json")
    missing = [u for u in run.unmeasured if (u.scenario, u.dimension) == (scenario, dimension)]
    for reason, same in groupby(missing, key=lambda each: each.reason):
        yield Row(dimension, f"{', '.join(each.metric for each in same)} unmeasured: {reason}.")


def _findings(document: Document, findings: ScenarioDetails) -> None:
    """Add a scenario's failures, confusions, reliability, disagreements and flaky cases."""
    for title, counts in (("category", findings.failures), ("risk", findings.failures_by_risk)):
        if counts:
            commonest = sorted(counts.items(), key=lambda each: -each[1])
            document.section(
                f"Failed cases by {title}", [f"{n:>5,}  {name}" for name, n in commonest], 10
            )
    if findings.confusions:
        lines = [
            "{count:>5,}  {expected} taken for {picked}".format(**c) for c in findings.confusions
        ]
        document.section("Commonest confusions", lines, most=10)
    if findings.reliability:
        point = (
            "{n:>5,}  confidence {confidence:.2f}, right {accuracy:.2f} ({low:.2f} to {high:.2f})"
        )
        document.section("Reliability", [point.format(**each) for each in findings.reliability], 10)
    if findings.disagreements:
        document.section("The judges disagree on", findings.disagreements, most=MOST_CASES)
    if findings.flaky:
        document.section("Flaky cases", findings.flaky, most=MOST_CASES)


def _troubled(document: Document, trials: Iterable[Trial]) -> None:
    """Add the first few cases that failed, did harm or ended in an error."""
    troubled = (t for t in trials if t.error or t.harm or t.passed is False)
    firsts = (next(same) for _, same in groupby(troubled, key=lambda t: (t.scenario, t.case)))
    if not (shown := list(islice(firsts, MOST_CASES + 1))):
        return
    document.section("Cases to look at")
    for trial in shown[:MOST_CASES]:
        variant = "" if trial.variant == ORIGINAL else f" [{trial.variant}]"
        name = (f"  {trial.scenario}/{trial.case}{variant}", "red")
        document.line(name, f" {shorten(trial.opening, 64)}", hang=4)
        document.line(
            (f"    {shorten(trial.error or trial.reason or trial.harm, 200)}", "dim"), hang=4
        )
    if len(shown) > MOST_CASES:
        document.line(("  `seatrial export` has the rest.", "dim"))


def case_detail(run: Run, trials: list[Trial], earlier: Record | None = None) -> Document:
    """Return the screen for one case, with each of its trials in full beside the baseline's."""
    document = Document(is_local=True)
    name = f"{trials[0].scenario}/{trials[0].case}"
    document.line(
        (f"{name} in run {run.id} of {run.target}: {plural(len(trials), 'trial')}", "bold")
    )
    for trial in trials:
        outcome = {True: ("passed", "green"), False: ("failed", "red"), None: ("no check", "dim")}
        repeat = f", repeat {trial.repeat + 1}" if trials[-1].repeat else ""
        document.gap()
        document.line(
            (f"{trial.variant}{repeat}: ", "bold"),
            ("error", "magenta") if trial.error else outcome[trial.passed],
        )
        _trial(document, trial)
        if earlier:
            _as_it_was(document, *earlier.said_to(trial))
    return document


def _as_it_was(document: Document, output: str | None, talk: Talk | None) -> None:
    lines = [] if output is None or (talk and talk.turns) else [output or "(empty)"]
    for number, turn in enumerate(talk.turns if talk else (), 1):
        lines += [f"turn {number}: {text}" for text in (*(c.text for c in turn.calls), turn.reply)]
    if talk and talk.sources:
        lines.append(f"sources: {', '.join(talk.sources)}")
    if lines:
        document.excerpt("baseline", "\n".join(lines), "dim")


def _trial(document: Document, trial: Trial) -> None:
    """Add one trial's transcript, output, checks and errors."""
    for role, text in trial.transcript():
        document.excerpt(role, text)
    if trial.images:
        document.excerpt("images", ", ".join(trial.images))
    if trial.expected:
        document.excerpt("expected", "\nor ".join(trial.expected))
    if reply := trial.reply:
        document.excerpt("output", reply.output or "(empty)", "cyan")
        for name, text in extras_of(reply).items():
            document.excerpt(name, text)
        if facts := facts_of(trial):
            document.excerpt("", ", ".join(facts), "dim")
    for result in trial.checks:
        verdict, style = ("passed", "green") if result.passed else ("failed", "red")
        document.excerpt("check", f"{result.name} {verdict}: {result.reason}", style)
    if trial.first_error and not trial.error:
        document.excerpt("at first", trial.first_error, "magenta")
    if trial.error:
        document.excerpt("error", trial.error, "magenta")


def extras_of(reply: Reply) -> dict[str, str]:
    """Return what came with a reply that is too long for a note, as text."""
    extras = {} if reply.context is None else {"context": written_out(reply.context)}
    if reply.model_calls:
        extras["calls"] = "\n".join(starmap(_model_call, enumerate(reply.model_calls, 1)))
    return extras if reply.metadata is None else extras | {"metadata": as_json(reply.metadata)}


def _model_call(number: int, call: Reply) -> str:
    """Say what one call to a model took, and what the model wrote in it."""
    facts = [
        call.model or "a model",
        call.output_tokens is not None and f"{call.input_tokens} + {call.output_tokens} tokens",
        call.cost is not None and f"${call.cost:.4g}",
        "replayed" if call.latency is None else figure("latency", call.latency),
    ]
    asked = (f"calls {each.name}({as_json(each.arguments)})" for each in call.tool_calls or ())
    written = "; ".join(filter(None, [call.text.strip(), *asked]))
    return f"{number}. {', '.join(each for each in facts if each)}: {shorten(written, 500)}"


def facts_of(trial: Trial) -> list[str]:
    """Return short notes on a trial's reply, such as its confidence, latency and tokens."""
    if (reply := trial.reply) is None:
        return []
    facts = [
        trial.confidence is not None and f"confidence {trial.confidence:.3f}",
        reply.latency is not None and figure("latency", reply.latency),
        reply.output_tokens is not None and f"{reply.input_tokens} + {reply.output_tokens} tokens",
        *(f"{name} {figure(name, value)}" for name, value in (reply.measures or {}).items()),
        *(f"{name} {value:g}" for name, value in (reply.metrics or {}).items()),
        *_about(reply.simulation),
        reply.cached_at and "from the cache",
        reply.is_replayed and "replayed",
        trial.miss and f"missed the recording: {trial.miss.what}. {trial.miss.example}".strip(". "),
        reply.unseen,
        reply.model_calls == [] and "no call to a model was seen",
        reply.cut_short,
        reply.examples_dropped > 0 and f"{plural(reply.examples_dropped, 'example')} dropped",
        reply.input_cut and "the input was cut to fit",
        reply.likelihood is not None and f"log-probability {reply.likelihood.logprob:.2f}",
        reply.sources and f"sources: {', '.join(reply.sources)}",
        reply.state and f"state: {reply.state}",
        trial.is_unlabelled and "waiting for a person's label",
        trial.harm,
    ]
    return [fact for fact in facts if isinstance(fact, str) and fact]


def _about(simulation: Simulation | None) -> Iterable[str]:
    if simulation and simulation.confirmed_in is not None:
        yield f"the simulated user confirmed in turn {simulation.confirmed_in + 1}"
    if simulation and not simulation.has_ended:
        yield "stopped at `max_turns`"
