"""How well each judge agrees with people."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from seatrial.metrics.base import Estimate, Metric, mean_of
from seatrial.metrics.table import Table
from seatrial.model.labels import Label, consensus
from seatrial.stats.scores import corrected_rate, kappa


class FromLabels(Metric):
    """A metric that is worked out from people's labels, and not from readings."""

    def measure(self, table: Table) -> Iterator[Estimate]:
        return iter(())  # its rows come from `against_people`


def against_people(
    judges: Sequence[str], labelled: list[list[Label]]
) -> Iterator[tuple[str, Estimate]]:
    """Yield each judge's metrics, and the lowest kappa as the scenario's if each judge has one."""
    pairs = defaultdict(list)
    for labels in labelled:
        for judge, vote in labels[-1].votes.items():
            pairs[judge].append((vote, consensus(labels)))
    kappas = []
    for judge in (judge for judge in judges if judge in pairs):
        (votes, truth), part = np.array(pairs[judge]).T, {"judge": judge}
        for name, values in (
            ("judge_agreement", votes == truth),
            ("judge_false_pass", votes[~truth]),
            ("judge_false_fail", ~votes[truth]),
        ):
            if len(values):
                yield name, mean_of(values.astype(float))._replace(slice=part)
        if found := kappa(votes.tolist(), truth.tolist()):
            kappas.append(Estimate(*found, len(votes), slice=part))
    yield from (("judge_kappa", each) for each in kappas)
    if kappas and len(kappas) == len(judges):
        yield "judge_kappa", min(kappas, key=lambda each: each.value)._replace(slice=None)


def corrected(passes: list[bool], sample: list[tuple[bool, bool]]) -> Estimate:
    """Return the judges' pass rate, corrected by a sample of (their vote, people's)."""
    errors = np.array([person - judge for judge, person in sample], float)
    return Estimate(*corrected_rate(np.array(passes, float), errors), len(sample))


METRICS = [
    FromLabels(name="judge_kappa", dimension="accuracy", scale="signed"),
    FromLabels(name="judge_agreement", dimension="accuracy"),
    FromLabels(name="judge_false_pass", dimension="accuracy", lower_is_better=True),
    FromLabels(name="judge_false_fail", dimension="accuracy", lower_is_better=True),
    FromLabels(name="corrected_pass_rate", dimension="accuracy"),
]
