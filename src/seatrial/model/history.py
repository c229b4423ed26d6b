"""Runs over time."""

from msgspec import Struct

from seatrial.model.run import Run
from seatrial.model.verdict import Verdict


class History(Struct):
    runs: list[Run]  # the oldest first
    drift: Verdict | None = None  # the latest complete run against the oldest comparable baseline
    model_changes: list[tuple[str, str, str, str]] = []  # run, alias, old model, new model
    verdicts: dict[str, str] = {}  # of the gates' runs, by id
