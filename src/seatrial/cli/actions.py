"""What `run` and `gate` print and write. Each returns its exit code."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from seatrial.api.gating import Gating
from seatrial.api.previewing import matrix, preview, read_prompts
from seatrial.api.stored import open_run
from seatrial.cli.advice import after_gate, after_run, without_keys
from seatrial.cli.output import Output
from seatrial.cli.progress import Progress
from seatrial.errors import InputError, MeasurementError
from seatrial.model.run import Run
from seatrial.model.verdict import Verdict
from seatrial.report import data
from seatrial.report.markdown import as_markdown, fit_to_a_comment
from seatrial.report.runs import preview_document, run_document
from seatrial.report.verdicts import verdict_document
from seatrial.runner.session import Session
from seatrial.runner.workspace import Options, Workspace
from seatrial.usercode.threads import wait_for
from seatrial.util.files import shown
from seatrial.util.writing import REPORT, is_a_stream, require_writable, write

NO_VERDICT = "No verdict: the gate is still running, or was ended before it reached one."


class GateFlags(NamedTuple):
    """The options that only `gate` has."""

    baseline: str | None = None
    no_baseline: bool = False
    early_stop: bool = False
    dry_run: bool = False
    junit: Path | None = None
    markdown: Path | None = None
    html: Path | None = None
    control: str | None = None
    verbose: bool = False
    replay: bool = False

    def without_streams(self) -> "GateFlags":
        """Return these without the reports that could not be written a second time."""
        junit, markdown, html = (
            None if path and is_a_stream(path) else path
            for path in (self.junit, self.markdown, self.html)
        )
        return self._replace(junit=junit, markdown=markdown, html=html)


def measure_targets(
    output: Output,
    suite: Path,
    targets: list[str],
    options: Options,
    rescore: str | None = None,
    dry_run: bool = False,
    prompt_files: Sequence[str] = (),
) -> int:
    if rescore and (targets or prompt_files or options.get("resume") or options.get("repeats")):
        raise InputError("--rescore takes the target and the repeats from the run. Leave them out.")
    prompts = read_prompts(prompt_files, suite)
    with (
        Progress(output) as progress,
        Workspace(suite, options, progress, [*prompts.values()]) as workspace,
    ):
        output.suite = workspace.plan.stamp
        workspace.context.environment.needs_keys = not dry_run
        if rescore:
            old = workspace.resources.enter_context(open_run(rescore, workspace.plan.suite.file))
            sessions = [Session.rescoring(workspace, old)]
        else:
            wanted: list[str | None] = [*targets] or [None]
            sessions = [Session(workspace, each) for each in matrix(workspace, wanted, prompts)]
        if dry_run:
            return _preview(output, workspace, sessions, confirms=False)

        async def measure_each() -> list[Run]:
            return [await session.complete() for session in sessions]

        runs = wait_for(measure_each())
    for place, run in enumerate(runs):
        if place:
            output.say("")
        with open_run(run.id, run.suite_file) as stored:
            next_step = after_run(runs) if run is runs[-1] else None
            output.show(run_document(run, next_step, () if runs[1:] else stored.trials()))
    output.emit(data.of_runs(runs))
    return 3 if any(run.problem for run in runs) else 0


def gate_target(
    output: Output, suite: Path, targets: list[str], options: Options, flags: GateFlags
) -> int:
    target = targets[0] if targets else None
    baseline = not flags.no_baseline if flags.baseline is None else flags.baseline

    def require_one_comparison() -> None:
        if len(targets) > 1:
            raise InputError(
                "`gate` decides on one target. To compare several, use `run` and `diff`."
            )
        if flags.baseline is not None and flags.no_baseline:
            raise InputError("give --baseline or --no-baseline, not both.")

    def decide() -> Verdict:
        require_one_comparison()
        with (
            Progress(output) as progress,
            Workspace(suite, options, progress, replay=flags.replay) as workspace,
        ):
            output.suite = workspace.plan.stamp
            gating = Gating(
                workspace, target, baseline, early_stop=flags.early_stop, control=flags.control
            )
            return wait_for(gating.decide())

    if not flags.dry_run:
        return deliver(output, decide, flags, _command(suite, target, flags), after_gate)
    require_one_comparison()
    with Workspace(suite, options, replay=flags.replay) as workspace:
        output.suite = workspace.plan.stamp
        workspace.context.environment.needs_keys = False
        wanted = [target, flags.control] if flags.control else [target]
        sessions = [Session(workspace, workspace.target(each)) for each in wanted]
        return _preview(output, workspace, sessions, confirms=bool(baseline))


def deliver(
    output: Output,
    decide: Callable[[], Verdict],
    flags: GateFlags,
    command: list[str],
    advise: Callable[[Verdict], str | None],
) -> int:
    """Reach a verdict, and put it on the screen and into the reports, whatever goes wrong."""
    for path in filter(None, [flags.junit, flags.markdown, flags.html]):
        require_writable(path, REPORT)
    # Until there is a verdict the reports say so, since anything may end the process.
    unfinished = Verdict.unmeasured(NO_VERDICT)
    _write_reports(unfinished, command, flags.without_streams())
    try:
        verdict = decide()
    except MeasurementError as error:
        verdict = Verdict.unmeasured(error)
    except InputError as error:
        _write_reports(Verdict.unmeasured(error), command, flags)
        raise
    try:
        output.show(
            verdict_document(verdict, is_brief=not flags.verbose, next_step=advise(verdict))
        )
    finally:
        _write_reports(verdict, command, flags)
    output.emit(data.of_verdict(verdict, output.suite))
    return verdict.exit_code


def _preview(
    output: Output, workspace: Workspace, sessions: list[Session], *, confirms: bool
) -> int:
    found = preview(workspace, sessions, confirms=confirms)
    output.show(preview_document(found, replays=workspace.replays))
    output.emit(data.of_preview(found))
    return 0


def _write_reports(verdict: Verdict, words: list[str], flags: GateFlags) -> None:
    if flags.junit:
        from seatrial.report.junit import junit

        write(flags.junit, [junit(verdict)], REPORT)
    if flags.html:
        write(flags.html, [_page(verdict).encode()], REPORT)
    if flags.markdown:
        command = without_keys(words + (verdict.run.selection.arguments if verdict.run else []))
        comment = verdict_document(verdict, is_brief=False)
        comment.excerpt("To reproduce:", command)
        fit_to_a_comment(comment)
        write(flags.markdown, [as_markdown(comment).encode()], REPORT)


def _command(suite: Path, target: str | None, flags: GateFlags) -> list[str]:
    """Return the words that would run this gate again."""
    words = ["gate"] if shown(suite) == "seatrial.yaml" else ["gate", shown(suite)]
    for option, value in (
        ("-t", target),
        ("--baseline", flags.baseline),
        ("--control", flags.control),
    ):
        if value:
            words += [option, value]
    if flags.no_baseline:
        words.append("--no-baseline")
    if flags.early_stop:
        words.append("--early-stop")
    if flags.replay:
        words.append("--replay")
    return words


def _page(verdict: Verdict) -> str:
    from seatrial.api.comparing import open_material
    from seatrial.report.pages import run_page, unmeasured_page

    if verdict.run is None:
        return unmeasured_page(verdict)
    with open_material(verdict.run.id, verdict.run.suite_file, True) as material:
        return run_page(material, with_text=True)
