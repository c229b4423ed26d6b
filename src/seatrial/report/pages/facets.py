"""The names that cases can be filtered by. A figure links to its cases through one of them."""

from collections.abc import Iterator, Mapping, Sequence

from seatrial.metrics import keys
from seatrial.model.run import Conditions, Record
from seatrial.model.trial import ORIGINAL, Trial, perturbation_of

HARM = "harmful"
UNREADABLE = "no option"


def of_slice(part: Mapping[str, str]) -> str | None:
    """Return the facet of a metric's slice, or None if the slice is not a set of cases."""
    ((column, label),) = part.items()
    if column == "field":
        return f"wrong field: {label}"
    return None if column in ("group_by", "axis", "judge") else f"{column}: {label}"


def of_confidence(confidence: float) -> str:
    """Return the facet for the tenth of the range that a confidence falls in."""
    tenth = min(int(confidence * 10 + 1e-9), 9)
    return f"confidence: {tenth / 10:.1f} to {(tenth + 1) / 10:.1f}"


def of_confusion(expected: str, picked: str) -> str:
    return f"expected {expected}, picked {picked}"


def of_flip(dimension: str, broke: bool) -> str:
    return f"{'broke' if broke else 'fixed'} in {dimension}"


def behind(metric: str) -> str:
    return f"behind {metric}"


def worse_in(metric: str) -> str:
    return f"worse in {metric}"


def of_pattern(place: int) -> str:
    return f"pattern {place + 1}"


def of_case(
    record: Record, trials: Sequence[Trial], conditions: Conditions, risk: str | None
) -> Iterator[str]:
    """Yield a case's facets, except for its flips. The same one may come more than once."""
    for column, label in ({"kind": "normal"} | (record.labels or {})).items():
        yield f"{column}: {label}"
    if record.label is not None:
        yield f"label: {record.label}"
    for tag in record.tags or ():
        yield f"tag: {tag}"
    for trial in trials:
        if trial.variant != ORIGINAL:
            yield f"perturbation: {perturbation_of(trial.variant)}"
    if failure := next((t.failure for t in trials if t.variant == ORIGINAL and t.failure), None):
        yield f"failure: {failure}"
        yield f"risk: {record.risk or risk}"
    if any(trial.harm for trial in trials):
        yield HARM
    if any(len({*trial.votes.values()}) > 1 for trial in trials):
        yield "judges disagree"
    if record.must_pass:
        yield "must pass"
    yield from _of_readings(record, conditions.labels)


def _of_readings(record: Record, labels: list[str]) -> Iterator[str]:
    """Yield the facets for a case's confidence, its wrong fields and the labels picked."""
    readings = record.readings or []
    if sure := [r[key] for r in readings for key in ("confidence", "agreement") if key in r]:
        yield of_confidence(sum(sure) / len(sure))
    for each in readings:
        for key, value in each.items():
            if key.startswith(f"{keys.FIELD}:") and value < 1 and (path := key.partition(":")[2]):
                yield f"wrong field: {path}"
        if keys.RIGHT in each and labels:
            right, picked = (int(each[key]) for key in ("right", "picked"))
            yield of_confusion(labels[right], labels[picked] if picked >= 0 else UNREADABLE)
