"""Sets the cases that were tuned on beside those that were held out."""

from collections.abc import Iterator, Mapping

import numpy as np

from seatrial.metrics.table import case_means
from seatrial.model.suite import SPLITS
from seatrial.model.verdict import Difference
from seatrial.verdict.changes import EPSILON, TOLERANCE
from seatrial.verdict.paired import Paired


def by_split(tables: Mapping[str, Paired]) -> Iterator[Difference]:
    """In a scenario with holdout cases, any other case counts as tuning."""
    for name, paired in tables.items():
        before, after = (case_means(table.column("score")) for table in paired)
        is_held = np.zeros(len(after), bool)
        is_held[paired.after.roster.slices("split").get("holdout", [])] = True
        for split, cases in zip(SPLITS, (~is_held, is_held), strict=True):
            if is_held.any() and (cases := cases & ~np.isnan(before + after)).any():
                means = (float(side[cases].mean()) for side in (before, after))
                yield Difference(name, "accuracy", next(means), next(means), {"split": split})


def overfitting(splits: list[Difference], margin: float) -> Iterator[str]:
    found = {(each.scenario, (each.slice or {})["split"]): each for each in splits}
    for (name, split), tuning in found.items():
        if split == "tuning" and (held := found.get((name, "holdout"))):
            has_stayed = held.value - held.baseline <= TOLERANCE and held.value < 1
            if has_stayed and tuning.value - tuning.baseline > margin + EPSILON:
                yield (
                    f"Only tuning improved in {name}: from {tuning.baseline:.3f} to "
                    f"{tuning.value:.3f}, while holdout went from {held.baseline:.3f} to "
                    f"{held.value:.3f}. The change may fit those cases, and not the task."
                )
