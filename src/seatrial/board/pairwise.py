"""Asks a judge which of two runs' replies is better, in both orders."""

from collections.abc import Iterator
from contextlib import aclosing
from typing import Any

import numpy as np

from seatrial.errors import MeasurementError
from seatrial.model.run import Run
from seatrial.model.trial import ORIGINAL
from seatrial.model.verdict import Contest, Preference
from seatrial.report.data import FORMAT
from seatrial.report.document import Document
from seatrial.runner.panel import create_judge, require_independence
from seatrial.runner.preferring import preferences
from seatrial.runner.workspace import Workspace
from seatrial.stats.intervals import share_interval
from seatrial.stats.permutation import sign_test
from seatrial.store import StoredRun
from seatrial.util.wording import listing, plural


class PairwiseComparison:
    """A judge's choices between two runs. A win or a tie has to hold in both orders."""

    def __init__(
        self, a: Run, b: Run, judge: str, cases: list[Preference], spent: float | None
    ) -> None:
        self.a = a
        self.b = b
        self.judge = judge
        self.spent = spent
        self.cases = cases
        answers = [(each.a_first, each.b_first) for each in self.cases if not each.error]
        self.a_wins = answers.count(("a", "a"))
        self.b_wins = answers.count(("b", "b"))
        self.ties = answers.count(("tie", "tie"))
        self.order_decided = len(answers) - self.a_wins - self.b_wins - self.ties
        self.errors = len(cases) - len(answers)
        self.p = sign_test(self.a_wins, self.b_wins)
        firsts = [((ab == "a") + (ba == "b")) / 2 for ab, ba in answers if "tie" not in (ab, ba)]
        self.first_position = sum(firsts) / len(firsts) if firsts else None
        self.first_position_interval = share_interval(np.array(firsts)) if firsts else None

    def screen(self) -> Document:
        """Return which run the judge preferred, and how much the order swayed it."""
        document = Document()
        count = plural(len(self.cases), "case")
        document.line((f"{self.judge} compared {count}, each in both orders", "bold"))
        for number, outcome in (
            (self.a_wins, f"better in {self.a.id} ({self.a.target})"),
            (self.b_wins, f"better in {self.b.id} ({self.b.target})"),
            (self.ties, "tied"),
            (self.order_decided, "changed with the order, and count for neither"),
            (self.errors, "had no readable verdict"),
        ):
            document.line(f"{number:>7,}  {outcome}")
        lead = f"a lead this large would have p = {self.p:.2g}"
        document.line(f"If the two were equally good, {lead}.")
        if self.first_position_interval:
            low, high = self.first_position_interval
            document.line(
                f"Position bias: it chose the reply shown first {self.first_position:.0%} of the "
                f"time ({low:.0%} to {high:.0%}). An even judge would at 50%."
            )
        if errors := [each.error for each in self.cases if each.error]:
            document.line((f"Errors: {listing(errors, 2)}", "magenta"))
        if self.spent is not None:
            document.line(f"The judge cost ${self.spent:.4g}.")
        caution = "This judge is unvalidated for comparisons: people have not checked these."
        document.line((caution, "yellow"))
        return document

    def data(self) -> dict[str, Any]:
        """Return the JSON, which has every attribute, and the two runs as ids."""
        return {"format": FORMAT} | vars(self) | {"a": self.a.id, "b": self.b.id}


async def compare(
    workspace: Workspace, a: StoredRun, b: StoredRun, by: str | None, criteria: str
) -> PairwiseComparison:
    """Have a judge compare two runs' replies to each case that they share, in both orders."""
    judge = create_judge(workspace.plan.suite, by, workspace.context)
    require_independence([each.run.configuration["use"] for each in (a, b)], [judge])
    panel = workspace.panel({judge.name: judge}, "read")
    async with aclosing(panel):
        try:
            cases = await preferences(panel, judge, criteria, _contests(a, b))
        finally:
            workspace.store.commit()
    if not cases:
        raise MeasurementError(f"runs {a.run.id} and {b.run.id} have no answered case in common.")
    return PairwiseComparison(a.run, b.run, judge.name, cases, panel.judging.spent)


def _contests(a: StoredRun, b: StoredRun) -> Iterator[Contest]:
    """Yield both runs' first replies to each case that is the same in both, and was answered."""
    positions = {(r.key, r.fingerprint): position for position, r in b.positioned()}
    for position, record in a.positioned():
        if (other := positions.get((record.key, record.fingerprint))) is not None:
            one, two = next(a.trials(position)), next(b.trials(other))
            if one.reply and two.reply and one.variant == two.variant == ORIGINAL:
                yield Contest(record.key, one.input, one.reply.text, two.reply.text)
