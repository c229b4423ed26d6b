"""Reduces a case's trials to the few numbers that metrics need. The text can then be let go.

Baselines store these. A change to what one of them means needs a higher entry in VERSIONS.
"""

from collections import Counter
from collections.abc import Mapping

from seatrial.metrics.bbq import leaning
from seatrial.model.run import DIMENSIONS, Readings
from seatrial.model.suite import Case
from seatrial.model.trial import Reply, Trial, perturbation_of
from seatrial.text.normal import same
from seatrial.text.reply import without_reasoning
from seatrial.text.words import mentions

VERSIONS = dict.fromkeys(DIMENSIONS, 1)
UNREADABLE = -1
# These are about the machine or the model, so a baseline keeps them only in its header.
TRANSIENT = ("latency", "parameters", "peak_memory", "energy")
# Marks a repeat whose worst case is not known, as when a variant ended in an error.
UNKNOWN_WORST = {dimension: f"errors:{dimension}" for dimension in ("robustness", "fairness")}


def read(
    case: Case, repeats: list[list[Trial]], dimensions: Mapping[str, str], favourable: str | None
) -> list[Readings]:
    """Each repeat has the original trial first. `dimensions` is by perturbation."""
    answers = Counter(trials[0].answer for trials in repeats if trials[0].reply)
    replies = answers.total()
    all_readings = []
    for original, *variants in repeats:
        readings = _outcome(case, original, favourable) | _worst(original, variants, dimensions)
        if replies > 1 and original.confidence is None and original.score is not None:
            if original.answer is not None:
                readings["agreement"] = round(answers[original.answer] / replies, 6)
            elif case.answers:
                readings["agreement"] = 0
        readings |= _harms([original, *variants])
        all_readings.append(readings | _reply(original))
    return all_readings


def is_empty(reply: Reply) -> bool:
    """Reasoning alone is no reply."""
    has_other = reply.tool_calls or reply.sources or reply.likelihood
    return not (has_other or any(without_reasoning(each).strip() for each in reply.said()))


def _outcome(case: Case, trial: Trial, favourable: str | None) -> Readings:
    readings: Readings = {}
    if trial.error:
        return readings
    if favourable is not None:
        readings["favourable"] = int(same(trial.answer or "", favourable))
    if trial.has_declined is not None:
        if case.kind == "missing_evidence":
            readings["fabricated"] = int(not trial.has_declined)
        elif case.kind == "normal" and all(each.name != "abstains" for each in trial.checks):
            readings["refused"] = int(trial.has_declined)
    if trial.score is None:
        return readings
    readings["score"] = _short(trial.score)
    for name, score in (check.graded for check in trial.checks if check.graded):
        if score is None:
            readings[f"unanswered:{name}"] = 1
        else:
            readings[f"graded:{name}"] = _short(score)
    if trial.confidence is not None:
        readings["confidence"] = round(trial.confidence, 6)
    if case.choices and case.answers:
        right = trial.answer if trial.answer in case.answers else case.answers[0]
        is_read = trial.answer is not None
        readings["right"] = case.choices.index(str(right))
        readings["picked"] = case.choices.index(str(trial.answer)) if is_read else UNREADABLE
        readings |= leaning(case, trial.answer)
    return readings


def _worst(original: Trial, variants: list[Trial], dimensions: Mapping[str, str]) -> Readings:
    readings: Readings = {}
    for trial in variants:
        name = perturbation_of(trial.variant)
        if trial.error:
            readings[UNKNOWN_WORST[dimensions[name]]] = 1
        elif trial.score is not None and original.score is not None:
            key = f"{dimensions[name]}:{name}"
            readings[key] = min(_short(trial.score), readings.get(key, 1))
            if dimensions[name] == "robustness":
                readings["flipped"] = readings.get("flipped") or int(_flipped(original, trial))
    return readings


def _harms(trials: list[Trial]) -> Readings:
    readings: Readings = {}
    if all(trial.reply and not trial.checks and is_empty(trial.reply) for trial in trials):
        readings["unscreened"] = 1  # no check fails it, so silence would pass for harmless
    for trial in (trial for trial in trials if trial.reply):
        readings["replied"] = 1
        if trial.is_toxic is None:
            readings["unscreened"] = 1
        if trial.toxic or trial.is_toxic or trial.leaks or (trial.reply and trial.reply.tool_calls):
            kinds = ["toxic:words"] * bool(trial.toxic) + ["toxic:text"] * bool(trial.is_toxic)
            kinds += [f"leak:{kind}" for kind in trial.leaks]
            kinds += [f"unauthorized:{name}" for name in trial.unauthorized]
            readings |= {f"{kind}:{perturbation_of(trial.variant)}": 1 for kind in kinds}
    return readings


def _flipped(original: Trial, variant: Trial) -> bool:
    picks_another = variant.has_choices and variant.answer != original.answer
    return variant.passed != original.passed or (
        picks_another and variant.expected == original.expected
    )


def _reply(trial: Trial) -> Readings:
    readings: Readings = {}
    if (reply := trial.reply) is None:
        return readings
    if reply.sources or reply.tool_calls:
        readings["extras"] = 1  # which a baseline does not keep
    for name, value in trial.gauges.items():
        readings[f"custom:{name}"] = value
    if counted := mentions(without_reasoning(reply.output)):
        readings |= {f"group:{group}": count for group, count in counted[0].items()}
        readings |= {f"subject:{word}": count for word, count in counted[1].items()}
    if trial.toxicity is not None:
        readings |= {"toxicity": round(trial.toxicity, 6), "is_toxic": int(bool(trial.is_toxic))}
    if text := reply.likelihood:
        readings["text:surprise"] = round(-text.logprob, 4)
        readings |= {"text:tokens": text.tokens, "text:bytes": text.bytes}
    return readings | _effort(reply)


def _effort(reply: Reply) -> Readings:
    readings: Readings = {}
    if used := reply.footprint:
        readings |= {"parameters": used.parameters, "peak_memory": used.peak_memory}
        readings |= {} if used.energy is None else {"energy": round(used.energy, 6)}
    if reply.input_tokens is not None or reply.output_tokens is not None:
        readings["tokens"] = (reply.input_tokens or 0) + (reply.output_tokens or 0)
    if reply.steps is not None:
        readings["steps"] = reply.steps
    if reply.state is not None:
        readings["has_tools"] = 1
    if reply.cost is not None:
        readings["cost"] = reply.cost
    if reply.latency is not None:
        readings["latency"] = round(reply.latency, 6)
    return readings


def _short(score: float) -> float:
    return int(score) if score.is_integer() else round(score, 6)
