"""A run with its verdict and its baseline: all that lies behind a report."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from seatrial.model.run import CaseKey, Record, Snapshot
from seatrial.model.verdict import BrokenRule, Verdict
from seatrial.store import StoredRun
from seatrial.verdict.pairing import Pairing
from seatrial.verdict.rules import failed_must_pass


class Evidence(NamedTuple):
    """A stored run, with what it was compared with and what came of that."""

    stored: StoredRun
    verdict: Verdict | None = None  # None: it was measured, but not compared
    baseline: Snapshot | None = None

    def broken_rules(self) -> list[BrokenRule]:
        """Return the verdict's broken rules or, without one, the must-pass cases that failed."""
        if self.verdict is not None:
            return self.verdict.broken_rules
        return failed_must_pass(self.stored.records())

    def earlier(self, keys: Collection[CaseKey]) -> Iterator[tuple[CaseKey, Record]]:
        """Yield the baseline's records for these of the run's cases, with any outputs."""
        if self.baseline is None:
            return
        pairing = Pairing(self.baseline, self.stored.run, self.stored.records(), is_whole=False)
        yield from pairing.earlier(keys)
