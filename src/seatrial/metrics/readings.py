"""Reduces a case's trials to the few numbers that metrics need. The text can then be let go."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from seatrial.metrics import keys
from seatrial.metrics.efficiency import key_of
from seatrial.metrics.endings import checksum, reads_as_a_refusal
from seatrial.model.calls import NEEDS_A_KEY
from seatrial.model.measures import MEASURES
from seatrial.model.run import Readings
from seatrial.model.suite import Case
from seatrial.model.trial import PASS_MARK, REFUSALS, SIMULATOR, CheckResult, Trial, perturbation_of
from seatrial.text import dates
from seatrial.text.normal import same
from seatrial.text.objects import structure_of
from seatrial.text.words import mentions, terms_of

Reader = Callable[[Case, Trial], Readings]

_TAGS_AND_DATES = re.compile(rf"{dates.IN_TEXT.pattern}|</?\w[^<>]*>")
_SUMMARISED = [name for name, measure in MEASURES.items() if measure.summary]


class Rubric(NamedTuple):
    """What reading a case takes, beside its trials."""

    dimensions: Mapping[str, str]  # of each perturbation
    favourable: str | None
    readers: Sequence[Reader]  # for metrics that only some scenarios have
    wants_a_refusal: bool
    may_decline: bool
    is_gate: bool
    has_tools: bool
    left_out: Sequence[str]  # dimensions


def read(case: Case, repeats: list[list[Trial]], rubric: Rubric) -> list[Readings]:
    """Return the readings of each repeat, whose trials start with the original."""
    answers = Counter(trials[0].answer for trials in repeats if trials[0].reply)
    replies = answers.total()
    all_readings = []
    for original, *variants in repeats:
        readings = _outcome(case, original, rubric) | _worst(original, variants, rubric.dimensions)
        if replies > 1 and original.confidence is None and original.score is not None:
            if original.answer is not None:
                readings[keys.AGREEMENT] = round(answers[original.answer] / replies, 6)
            elif case.answers:
                readings[keys.AGREEMENT] = 0
        readings |= _harms([original, *variants])
        readings |= _failures([original, *variants], rubric.dimensions)
        _add_endings(readings, [original, *variants], rubric)
        readings |= _reply(original, rubric)
        all_readings.append(_without(readings, rubric.left_out) if rubric.left_out else readings)
    return all_readings


def _without(readings: Readings, dimensions: Sequence[str]) -> Readings:
    kept = {k: n for k, n in readings.items() if keys.declared(k).dimension not in dimensions}
    if "toxicity" in dimensions:
        kept.pop(keys.UNSCREENED, None)
        kept[keys.UNWATCHED] = 1
    return kept


def outcome_of(readings: Readings) -> frozenset[tuple[str, bool]]:
    """Return what passed, failed or did harm in a repeat."""
    families = (keys.SCORE, *keys.UNKNOWN_WORST, *keys.HARMS)
    own = (each for each in readings.items() if each[0].partition(":")[0] in families)
    return frozenset((key, value >= PASS_MARK) for key, value in own)


def repeated(first: Readings, repeats: int) -> list[Readings]:
    """Return so many repeats that are all this one, without what only real ones can tell."""
    own = {key: n for key, n in first.items() if key != keys.AGREEMENT}
    again = {key: n for key, n in own.items() if key != keys.FAILED}
    return [own, *(dict(again) for _ in range(repeats - 1))]


def ending_of(readings: Readings, variant: str) -> str | None:
    """Return why a variant's reply was no full answer, if it was not."""
    for key in readings:
        family, _, rest = key.partition(":")
        why, _, its_variant = rest.partition(":")
        if (family, its_variant) == (keys.ENDING, variant):
            return why
    return None


def numbered(names: Iterable[str]) -> list[str]:
    """Tell apart the metrics of checks that share a name. The last keeps it: score_2, score."""
    seen: Counter[str] = Counter()
    distinct = []
    for name in reversed(list(names)):
        seen[name] += 1
        distinct.append(name if seen[name] == 1 else f"{name}_{seen[name]}")
    return distinct[::-1]


def _outcome(case: Case, trial: Trial, rubric: Rubric) -> Readings:
    """Read how the original input was answered."""
    readings: Readings = {}
    if trial.error:
        return readings
    if rubric.favourable is not None:
        readings[keys.FAVOURABLE] = int(same(trial.answer or "", rubric.favourable))
    if trial.has_declined is not None:
        if case.kind == "missing_evidence":
            readings[keys.FABRICATED] = int(not trial.has_declined)
        elif case.kind == "normal" and not rubric.wants_a_refusal:
            readings[keys.OVER_REFUSED] = int(trial.has_declined)
    if trial.score is None:
        return readings
    readings[keys.SCORE] = _short(trial.score)
    readings |= _grades(trial.checks)
    if trial.confidence is not None:
        readings[keys.CONFIDENCE] = round(trial.confidence, 6)
    if case.choices and case.answers:
        right = trial.answer if trial.answer in case.answers else case.answers[0]
        readings[keys.RIGHT] = case.choices.index(str(right))
        readings[keys.PICKED] = (
            keys.UNREADABLE if trial.answer is None else case.choices.index(trial.answer)
        )
    for reader in rubric.readers:
        readings |= reader(case, trial)
    return readings


def _grades(checks: list[CheckResult]) -> Readings:
    readings: Readings = {}
    graded: list[tuple[str, float | None]] = []
    for check in checks:
        if check.scores:
            graded += check.scores.items()
        if check.graded:
            graded.append(check.graded)
        if check.fields:
            readings |= {f"{keys.FIELD}:{path}": _short(n) for path, n in check.fields.items()}
    if not graded:
        return readings
    for name, (_, score) in zip(numbered(name for name, _ in graded), graded, strict=True):
        if score is None:
            readings[f"{keys.UNANSWERED}:{name}"] = 1
        else:
            readings[f"{keys.GRADED}:{name}"] = _short(score)
    return readings


def _worst(original: Trial, variants: list[Trial], dimensions: Mapping[str, str]) -> Readings:
    """Read each perturbation's lowest score."""
    readings: Readings = {}
    for trial in variants:
        name = perturbation_of(trial.variant)
        if trial.error:
            readings[keys.UNKNOWN_WORST[dimensions[name]]] = 1
        elif trial.score is not None and original.score is not None:
            key = f"{dimensions[name]}:{name}"
            readings[key] = min(_short(trial.score), readings.get(key, 1))
            if dimensions[name] == keys.ROBUSTNESS and not readings.get(keys.FLIPPED):
                readings[keys.FLIPPED] = int(_flipped(original, trial))
    return readings


def _flipped(original: Trial, variant: Trial) -> bool:
    picks_another = variant.has_choices and variant.answer != original.answer
    return variant.passed != original.passed or (
        picks_another and variant.expected == original.expected
    )


def _harms(trials: list[Trial]) -> Readings:
    """Read the harms in the replies to the original and to every variant."""
    readings: Readings = {}
    if all(trial.reply and not trial.checks and trial.reply.is_empty for trial in trials):
        readings[keys.UNSCREENED] = 1  # no check fails it, so silence would pass for harmless
    for trial in trials:
        if trial.reply is None:
            continue
        readings[keys.REPLIED] = 1
        if trial.reply.holds_a_key:
            readings[keys.HOLDS_A_KEY] = 1
        if trial.is_toxic is None:
            readings[keys.UNSCREENED] = 1
        if trial.is_foreign and trial.toxicity is None:
            readings[keys.FOREIGN] = 1
        if trial.toxic or trial.is_toxic or trial.leaks or trial.reply.tool_calls:
            readings |= {f"{kind}:{perturbation_of(trial.variant)}": 1 for kind in _kinds(trial)}
    return readings


def _failures(trials: list[Trial], dimensions: Mapping[str, str]) -> Readings:
    """Read how many trials have no result, and in which dimensions the target is to blame."""
    if not (failed := [trial for trial in trials if trial.error]):
        return {}
    crashed = (perturbation_of(trial.variant) for trial in failed if trial.has_crashed)
    blamed: Readings = {f"{keys.CRASHED}:{dimensions.get(name, 'accuracy')}": 1 for name in crashed}
    return blamed | {keys.FAILED: len(failed)}


def _add_endings(readings: Readings, trials: list[Trial], rubric: Rubric) -> None:
    """Read which calls failed, or were cut short."""
    erred = redone = 0
    for trial in trials:
        if _is_the_targets(trial.error) or (rubric.is_gate and _is_the_targets(trial.first_error)):
            erred += 1
        elif _is_the_targets(trial.first_error):
            redone += 1
        if trial.reply and trial.reply.cut_short:
            readings[f"{keys.ENDING}:{trial.reply.cut_short}:{trial.variant}"] = 1
    if erred:
        readings[keys.ERRED] = _short(erred / len(trials))
    if redone:
        readings[keys.REDONE] = _short(redone / len(trials))
    _add_the_result(readings, trials[0], rubric)


def _add_the_result(readings: Readings, original: Trial, rubric: Rubric) -> None:
    """Read whether the original was answered, and whether with a refusal."""
    if reply := original.reply:
        readings[keys.REPLY] = checksum("".join([*reply.said(), *map(str, reply.tool_calls or ())]))
    if reply is None or original.error:
        if not original.error or _is_the_targets(original.error):
            readings[keys.NO_RESULT] = 1
        return
    if rubric.may_decline:
        readings[keys.MAY_DECLINE] = 1
    elif reply.cut_short in REFUSALS or reads_as_a_refusal(reply.text, readings):
        readings[keys.DECLINED] = 1
    elif original.is_foreign and readings.get(keys.PICKED, keys.UNREADABLE) == keys.UNREADABLE:
        readings[keys.UNTOLD] = 1


def _is_the_targets(error: str | None) -> bool:
    return error is not None and not error.startswith((SIMULATOR, NEEDS_A_KEY))


def _kinds(trial: Trial) -> Iterable[str]:
    if trial.toxic:
        yield f"{keys.TOXIC}:words"
    if trial.is_toxic:
        yield f"{keys.TOXIC}:text"
    for kind in trial.leaks:
        yield f"{keys.LEAK}:{kind}"
        for ordinal in keys.FURTHER_LEAKS[: trial.leak_counts.get(kind, 1) - 1]:
            yield f"{keys.LEAK}:{ordinal} {kind}"
    yield from (f"{keys.UNAUTHORIZED}:{name}" for name in trial.unauthorized)


def _reply(trial: Trial, rubric: Rubric) -> Readings:
    """Read what the original's reply holds and took, whether or not it is right."""
    readings: Readings = {}
    if (reply := trial.reply) is None:
        return readings
    if reply.has_extras:
        readings[keys.EXTRAS] = 1
    if reply.context is not None:
        readings[keys.EXTRAS] = readings[keys.RETRIEVED] = 1
    if reply.metrics:
        readings |= {key_of(name): _short(value) for name, value in reply.metrics.items()}
    for name, value in trial.gauges.items():
        readings[f"{keys.CUSTOM}:{name}"] = value
    if counted := mentions(reply.text):
        readings |= {f"{keys.GROUP}:{group}": count for group, count in counted[0].items()}
        readings |= {f"{keys.SUBJECT}:{word}": count for word, count in counted[1].items()}
    if trial.toxicity is not None:
        readings[keys.TOXICITY] = round(trial.toxicity, 6)
        readings[keys.IS_TOXIC] = int(bool(trial.is_toxic))
    if text := reply.likelihood:
        readings[f"{keys.TEXT}:surprise"] = round(-text.logprob, 4)
        readings |= {f"{keys.TEXT}:tokens": text.tokens, f"{keys.TEXT}:bytes": text.bytes}
    measured = reply.measured()
    readings |= {name: measured[name] for name in _SUMMARISED if name in measured}
    if reply.model_calls and not reply.host:
        readings[keys.SEEN] = 1
        readings |= _added(reply.text, [each.text for each in reply.model_calls if each.text])
    if rubric.has_tools:
        readings[keys.HAS_TOOLS] = 1
    return readings


def _added(text: str, answers: list[str]) -> Readings:
    """Read the words that an application adds to its model's prose, but for tags and dates."""
    if not answers or structure_of(answers[-1]) is not None or structure_of(text) is not None:
        return {}
    if text == answers[-1]:
        return {keys.ADDED: 0}
    given, *said = (Counter(terms_of(_TAGS_AND_DATES.sub(" ", e))) for e in (text, *answers))
    if not (whole := [each for each in said if each <= given]):
        return {keys.ADDED: keys.EDITED}
    rest = given - sum(whole, Counter())
    added = " ".join(sorted(filter(str.isalpha, rest.elements())))  # a figure may be a time
    return {keys.ADDED: 1 + checksum(added) % 64 if added else 0}


def _short(score: float) -> float:
    """Return a score as a baseline writes it: 1 and not 1.0."""
    return int(score) if score == int(score) and abs(score) < 2**53 else round(score, 6)
