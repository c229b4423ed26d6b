"""A run with its verdict and its baseline: all that lies behind a report."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from seatrial.core.run import CaseKey, Record, Snapshot
from seatrial.core.verdict import Verdict
from seatrial.store import StoredRun
from seatrial.verdict.pairing import Pairing


class Evidence(NamedTuple):
    stored: StoredRun
    verdict: Verdict | None = None  # None: it was measured, but not compared
    baseline: Snapshot | None = None

    def earlier(self, keys: Collection[CaseKey]) -> Iterator[tuple[CaseKey, Record]]:
        """The baseline's records for these of the run's cases, with any outputs that it kept."""
        if self.baseline is None:
            return
        pairing = Pairing(self.baseline, self.stored.run, self.stored.records(), is_whole=False)
        yield from pairing.earlier(keys)
