"""Brings a baseline's scores up to date: with changed checks, and with a better reading."""

from contextlib import aclosing

from seatrial.errors import SeatrialError
from seatrial.model.run import Snapshot
from seatrial.runner.rescore import RecordedTarget
from seatrial.runner.session import Session
from seatrial.runner.workspace import Workspace
from seatrial.store import StoredRun
from seatrial.usercode.threads import wait_for
from seatrial.verdict.pairing import Pairing


async def rescore_baseline(pairing: Pairing, session: Session) -> None:
    """Score again the cases whose checks changed, and the outdated ones that cost nothing."""
    baseline = pairing.baseline
    pairing.rescored = await session.rescore(baseline, pairing.matches_of(pairing.rechecked))
    outdated = pairing.matches_of(pairing.outdated)
    pairing.rescored |= await session.rescore(baseline, outdated, if_free=True)


async def settle_doubts(pairing: Pairing, session: Session, candidate: Snapshot) -> None:
    """Ask judges about those outdated cases in which it could matter, and leave out the rest."""
    doubted = pairing.in_doubt(candidate)
    pairing.rescored |= await session.rescore(pairing.baseline, pairing.matches_of(doubted))
    pairing.unread = doubted - pairing.rescored.keys()


def paired_with(baseline: Snapshot, stored: StoredRun) -> Pairing:
    """Pair a stored run with a baseline, without a call."""
    run = stored.run
    pairing = Pairing(baseline, run, stored.records(), is_whole=not (run.partial or run.problem))
    if pairing.rechecked or pairing.outdated or pairing.other_variants:
        wait_for(_by_suite_file(pairing, stored))
    pairing.unread |= pairing.in_doubt(stored)
    return pairing


async def _by_suite_file(pairing: Pairing, stored: StoredRun) -> None:
    """Apply a run's checks to the baseline. It does not keep them, so the file must have them."""
    run = stored.run
    try:
        workspace = Workspace(run.suite_file, {})
    except SeatrialError:
        return
    with workspace:
        if workspace.plan.stamp != run.suite:
            return
        target = RecordedTarget(run, workspace.context)
        async with aclosing(Session(workspace, target, run.pin, with_judges=False)) as session:
            await rescore_baseline(pairing, session)
            suspects = pairing.matches_of(pairing.other_variants)
            differing = dict(session.sent_otherwise(pairing.baseline.run.pin, suspects))
    pairing.other_variants = set(differing)
    pairing.unread = {key for key, in_its_original in differing.items() if in_its_original}
