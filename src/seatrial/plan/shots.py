"""Picks few-shot examples as HELM does: round the labels, from the commonest to the rarest."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import islice, zip_longest

from seatrial.errors import InputError
from seatrial.model.suite import Case
from seatrial.util.digest import digest
from seatrial.util.wording import plural


class Shots:
    """One set serves every case. A case that is itself in the set gets the next in line instead."""

    def __init__(self, pool: Sequence[Case], count: int, seed: int) -> None:
        # Ordered by hash, not by a shuffle, so that the order of the rows does not matter.
        by_label = defaultdict(list)
        for case in pool:
            if case.answers and case.split != "holdout":
                by_label[case.answers[0]].append(case)
        labels = sorted(by_label, key=lambda label: (-len(by_label[label]), digest([seed, label])))
        groups = [sorted(by_label[k], key=lambda c: digest([seed, c.input])) for k in labels]
        self._ranked = [case for turn in zip_longest(*groups) for case in turn if case]
        self._count = count

    def pick(self, case: Case | None = None) -> list[Case]:
        others = (each for each in self._ranked if case is None or each.input != case.input)
        if len(examples := list(islice(others, self._count))) < self._count:
            raise InputError(
                f"`shots` is {self._count}, but a case can be shown only "
                f"{plural(len(examples), 'example')}: never itself, a holdout case or one "
                "without `expected`. Lower it, or name more with `examples`."
            )
        return examples
