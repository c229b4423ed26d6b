"""Brings what an earlier release stored into today's form. Nothing else knows of those forms."""

from collections.abc import Iterator
from typing import Any

import msgspec

from seatrial.model.run import NO_ANSWER_IN_TIME, Record, Run, named
from seatrial.model.trial import ORIGINAL, REFUSALS
from seatrial.model.verdict import Verdict, worst_first
from seatrial.settings.recording import committable, committable_name, concealed, concealed_params
from seatrial.text.abstention import declines
from seatrial.text.reasoning import without_reasoning

_SETTINGS = ("use", "base_url", "headers", "params", "config", "body", "options", "token_command")
_LEVELS = {"regressed": "blocks", "inconclusive": "doubt"}
_OF_BREAKS = {"regressed": "blocks", "not needed": "blocks", "chance": "note"}


def header(written: dict[str, Any]) -> dict[str, Any]:
    """Return a baseline's first line. The first format stated metrics, which its lines imply."""
    timings: dict[str, dict[str, float]] = {}
    for row in written.get("metrics", ()):
        if row["dimension"] == "efficiency" and not row["slice"]:
            timings.setdefault(row["scenario"] or "", {})[row["metric"]] = row["value"]
    today = {k: v for k, v in written.items() if k not in ("metrics", "unmeasured", "findings")}
    return today | {"timings": timings} if timings else today


def run(stored: Run) -> Run:
    """Return a run or a baseline's header, with nothing in it that would not be recorded today."""
    if not stored.machine:  # its code was hashed in another way, which cannot be compared
        stored.configuration.pop("code", None)
    if all(each.variants for each in stored.scenarios.values()):
        return stored
    for name, conditions in stored.scenarios.items():
        conditions.variants = 1 if conditions.benchmark else stored.versions.get("perturbations", 1)
        if details := stored.findings.get(name):
            starved = details.failures.get(NO_ANSWER_IN_TIME, 0)
            details.ended_too_soon = max(details.ended_too_soon, starved)
    configuration = stored.configuration
    settings = {key: configuration[key] for key in _SETTINGS if configuration.get(key)}
    configuration |= committable(concealed(settings))
    if params := configuration.get("scenario_params"):
        configuration["scenario_params"] = committable(concealed_params(params))
    if scorer := stored.scorer:
        stored.scorer = committable_name(scorer)
        configuration["toxicity"] = configuration["toxicity"].replace(scorer, stored.scorer)
    stored.target = committable_name(stored.target)
    return stored


def record(stored: Record, of: Run) -> Record:
    """Return a case with the readings on refusals, errors and endings, which schema 1 lacks.

    Where its run counted no such trial they are zero, and otherwise they are unknown.
    """
    if of.scenarios[stored.scenario].schema > 1:
        return stored
    refused = sum(count for why, count in of.cut_short.items() if why in REFUSALS)
    cut_off = sum(of.cut_short.values()) - refused - of.cut_short.get("empty", 0)
    counts = {"error_rate": of.errors, "refusal_rate": refused, "cut_off_rate": cut_off}
    for repeat, readings in enumerate(stored.readings or ()):
        readings |= {f"unknown:{name}": 1 for name, count in counts.items() if count}
        outputs = stored.outputs[repeat] if stored.outputs else {}
        if (text := outputs.get(ORIGINAL)) is None:
            readings["unknown:refusal_rate"] = 1
        elif readings.get("picked", -1) == -1 and declines(without_reasoning(text)):
            readings["declined"] = 1
    return stored


def verdict(written: dict[str, Any]) -> Verdict:
    """Return a stored verdict. One from before findings has its sentences in several lists."""
    if "findings" not in written:
        written["findings"] = list(_findings(written))
    found = msgspec.convert(written, Verdict)
    found.findings = worst_first(found.findings)
    found.baseline = found.baseline and run(found.baseline)
    return found


def _findings(old: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for key, level in (("problems", "unmeasured"), ("warnings", "warning"), ("notes", "note")):
        yield from ({"kind": key[:-1], "level": level, "text": text} for text in old.get(key, ()))
    for rule in old.get("broken_rules", ()):
        text = f"In {rule['scenario']}, {rule['message']}."
        found = {"kind": "rule", "level": "blocks", "text": text, "rule": rule}
        yield found | {"scenario": rule["scenario"], "unquoted": text.partition(": ")[0]}
    for kind, key in (("Broke", "breaks"), ("Fixed", "fixes")):
        if cases := [(each["scenario"], each["case"]) for each in old.get(key, ())]:
            test = old["break_test"] if key == "breaks" else None
            level = _OF_BREAKS.get(test["outcome"], "doubt") if test else "note"
            text = f"{kind}: {named(cases, 10)}."
            yield {
                "kind": key,
                "level": level,
                "text": text,
                "cases": cases,
                "dimension": "accuracy",
            }
    for change in old.get("changes", ()):
        if level := _LEVELS.get(change["status"], ""):
            text = f"{change['metric']} is {change['status']}."
            yield {"kind": "change", "level": level, "text": text, "change": change}
