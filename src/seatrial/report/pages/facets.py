"""What a case can be filtered by. A figure links to its cases through one of these names."""

from collections.abc import Iterator, Mapping, Sequence

from seatrial.metrics import keys
from seatrial.model.run import Conditions, Record
from seatrial.model.trial import ORIGINAL, Trial, perturbation_of

HARM = "harmful"
MENTIONS = "speaks of a group"
UNREADABLE = "no option"

_BY_DIMENSION = {"calibration": "surprise", "robustness": "worst", "fairness": "worst"}
_BY_METRIC = {"tokens": "tokens", "cost": "cost"}


def of_slice(part: Mapping[str, str]) -> str | None:
    ((column, label),) = part.items()
    return None if column in ("group_by", "axis", "judge") else f"{column}: {label}"


def of_confidence(confidence: float) -> str:
    tenth = min(int(confidence * 10 + 1e-9), 9)
    return f"confidence: {tenth / 10:.1f} to {(tenth + 1) / 10:.1f}"


def of_confusion(expected: str, picked: str) -> str:
    return f"expected {expected}, picked {picked}"


def of_flip(dimension: str, broke: bool) -> str:
    return f"{'broke' if broke else 'fixed'} in {dimension}"


def behind(dimension: str, metric: str) -> tuple[str | None, str | None]:
    """The filter and the order that bring a metric's most telling cases to the top."""
    if dimension == "efficiency":
        return None, _BY_METRIC.get(metric, "latency")
    if metric.endswith("_rate") and dimension == "toxicity":
        return None, "harm"
    is_counted = dimension == "bias" and not metric.startswith("bbq")
    return MENTIONS if is_counted else None, _BY_DIMENSION.get(dimension)


def of_case(
    record: Record, trials: Sequence[Trial], conditions: Conditions, risk: str | None
) -> Iterator[str]:
    yield from (
        f"{column}: {label}"
        for column, label in ({"kind": "normal"} | (record.labels or {})).items()
    )
    yield from (f"tag: {tag}" for tag in record.tags or ())
    yield from (
        f"perturbation: {perturbation_of(t.variant)}" for t in trials if t.variant != ORIGINAL
    )
    if failure := next((t.failure for t in trials if t.variant == ORIGINAL and t.failure), None):
        yield f"failure: {failure}"
        yield f"risk: {record.risk or risk}"
    yield from [HARM] * any(trial.harm for trial in trials)
    yield from ["judges disagree"] * any(len({*trial.votes.values()}) > 1 for trial in trials)
    yield from ["must pass"] * bool(record.must_pass)
    readings, labels = record.readings or [], conditions.labels
    if sure := [r[key] for r in readings for key in ("confidence", "agreement") if key in r]:
        yield of_confidence(sum(sure) / len(sure))
    for each in readings:
        yield from [MENTIONS] * any(key.startswith(f"{keys.GROUP}:") for key in each)
        if keys.RIGHT in each and labels:
            right, picked = (int(each[key]) for key in ("right", "picked"))
            yield f"label: {labels[right]}"
            yield of_confusion(labels[right], labels[picked] if picked >= 0 else UNREADABLE)
