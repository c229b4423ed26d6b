"""A run with its verdict and its baseline: all that a report is made from."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from seatrial.metrics.figures import without_label
from seatrial.model.run import CaseKey, Record, Run, Snapshot
from seatrial.model.verdict import Verdict, worst_first
from seatrial.store import StoredRun
from seatrial.verdict import crashes, rules
from seatrial.verdict.evidence import Evidence
from seatrial.verdict.pairing import Pairing


class Material(NamedTuple):
    """A stored run, with what it was compared with and what came of that."""

    stored: StoredRun
    verdict: Verdict | None = None  # None: it was measured, but not compared
    baseline: Snapshot | None = None

    def findings(self, *, with_text: bool) -> Verdict:
        """Return the verdict or, without one, what is wrong with the run whatever its baseline."""
        verdict = self.verdict
        if verdict is None:
            alone = Evidence(self.stored, None, may_call=False)
            found = [*crashes.findings(alone, []), *rules.must_pass(alone, [])]
            verdict = Verdict(findings=worst_first(found), run=self.stored.run)
        return verdict if with_text else _verdict_without_text(verdict)

    def earlier(self, keys: Collection[CaseKey]) -> Iterator[tuple[CaseKey, Record]]:
        """Yield the baseline's records for these of the run's cases, with any outputs."""
        if self.baseline:
            stored = self.stored
            pairing = Pairing(self.baseline, stored.run, stored.records(), is_whole=False)
            yield from pairing.earlier(keys)


def without_text(run: Run) -> Run:
    """Return a run with nothing in it that could quote a case: no choice, and no error message."""
    return replace(
        run,
        stopped_by=run.stopped_by and "the reason is left out.",
        error_messages={},
        recovered=run.recovered and {"errors that are left out": sum(run.recovered.values())},
        metrics=list(map(without_label, run.metrics)),
        findings={name: replace(each, confusions=[]) for name, each in run.findings.items()},
    )


def _verdict_without_text(verdict: Verdict) -> Verdict:
    return replace(
        verdict,
        findings=[replace(each, text=each.unquoted or each.text) for each in verdict.findings],
        run=verdict.run and without_text(verdict.run),
        changes=list(map(without_label, verdict.changes)),
        flips=[],
        shifts=[],
        rewrites=[],
        diagnosis=None,
    )
