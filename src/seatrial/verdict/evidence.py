"""A run with its verdict and its baseline: all that lies behind a report."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from seatrial.model.run import CaseKey, Record, Snapshot
from seatrial.model.verdict import BrokenRule, Verdict
from seatrial.store import StoredRun
from seatrial.verdict.pairing import Pairing
from seatrial.verdict.rules import apply_must_pass


class Evidence(NamedTuple):
    stored: StoredRun
    verdict: Verdict | None = None  # None: it was measured, but not compared
    baseline: Snapshot | None = None

    def broken_rules(self) -> list[BrokenRule]:
        """A must-pass case that fails is worth knowing of without a verdict too."""
        if self.verdict is not None:
            return self.verdict.broken_rules
        scratch = Verdict(status="unmeasured", run=self.stored.run)
        apply_must_pass(scratch, self.stored.records())
        return scratch.broken_rules

    def earlier(self, keys: Collection[CaseKey]) -> Iterator[tuple[CaseKey, Record]]:
        """The baseline's records for these of the run's cases, with any outputs that it kept."""
        if self.baseline is None:
            return
        pairing = Pairing(self.baseline, self.stored.run, self.stored.records(), is_whole=False)
        yield from pairing.earlier(keys)
