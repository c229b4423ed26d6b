"""Finds the run that `--resume` continues."""

from seatrial.errors import InputError
from seatrial.model.run import Run
from seatrial.model.verdict import UNFINISHED_GATE
from seatrial.runner.execute import Earlier
from seatrial.runner.setup import changed_settings
from seatrial.runner.workspace import Workspace
from seatrial.store import Store, StoredRun

_OF_THE_CODE = {"code", "git_commit", "git_dirty"}


def run_to_resume(workspace: Workspace, run: Run, *, is_gate: bool) -> StoredRun | None:
    """Return the target's latest run if it can go on as `run`. The user is told either way."""
    tell = workspace.listener.tell
    old, is_awaited = _latest(workspace.store, run.target)
    if old is None or not _is_unfinished(old, is_gate=is_gate, is_awaited=is_awaited):
        tell(f"{run.target} has no unfinished run, so a new run starts.")
        return None
    changed = changed_settings(old.run, run)
    if old.run.agenda != run.agenda or changed - _OF_THE_CODE:
        raise InputError(
            f"run {old.run.id} had other cases, options or settings, so it cannot be continued. "
            "Repeat its command, or start afresh without --resume."
        )
    if is_gate and changed:  # a gate never judges new code by old code's replies
        tell(f"The code has changed since run {old.run.id}, so a new run starts.")
        return None
    if old.run.traffic.is_a_replay != run.traffic.is_a_replay:
        tell(f"Only one of this and run {old.run.id} has --replay, so a new run starts.")
        return None
    tell(f"Continuing run {old.run.id}, with the replies that it got since {old.run.started}.")
    return old


def earlier_in(old: StoredRun, run: Run, *, is_gate: bool) -> Earlier:
    """Return the trials of a run that `run` continues, with how much of them still holds."""
    is_alike = (old.run.suite, old.run.scenarios) == (run.suite, run.scenarios)
    # An error that stopped the whole run, such as a wrong key, is no fault of the target's.
    stopped_by = old.run.stopped_by or ""
    was_fatal = any(map(stopped_by.startswith, old.run.error_messages))
    is_at_fault = not was_fatal and not changed_settings(old.run, run)
    return Earlier(lambda each: old.trials(each.position), is_gate and is_alike, is_at_fault)


def _latest(store: Store, target: str) -> tuple[StoredRun | None, bool]:
    """Return a target's latest run, and whether a later one of the same command is unfinished."""
    later: list[StoredRun] = []
    for each in store.runs():
        if each.run.target == target:
            return each, any(other.batch == each.batch and other.run.problem for other in later)
        later.append(each)
    return None, False


def _is_unfinished(old: StoredRun, *, is_gate: bool, is_awaited: bool) -> bool:
    verdict = old.verdict()
    if old.run.accepted or (is_gate and verdict is not None and verdict.status != "unmeasured"):
        return False
    if old.run.lacks_calls:
        return True
    if not is_gate:
        return bool(old.run.errors) or is_awaited
    return verdict is not None and (UNFINISHED_GATE in verdict.problems or verdict.can_resume)
