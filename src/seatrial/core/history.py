"""Runs over time."""

from msgspec import Struct

from seatrial.core.run import Run
from seatrial.core.verdict import Verdict


class History(Struct):
    runs: list[Run]  # the oldest first
    drift: Verdict | None = None  # the latest complete run against the oldest comparable baseline
    model_changes: list[tuple[str, str, str, str]] = []  # run, alias, old model, new model
    verdicts: dict[str, str] = {}  # of the gates' runs, by id
