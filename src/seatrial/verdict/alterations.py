"""What differs in how two runs were set up."""

from difflib import unified_diff
from typing import Any

from seatrial.masking import mask
from seatrial.model.run import Run
from seatrial.model.verdict import Alteration
from seatrial.settings.recording import differences


def alterations(baseline: Run, run: Run) -> list[Alteration]:
    """Return what differs in how the two runs were set up."""
    old, new = (_settings(each, baseline, run) for each in (baseline, run))
    return [
        Alteration(name, was, now, _diff(baseline.wording.get(str(was)), run.wording.get(str(now))))
        for name, was, now in differences(old, new)
    ]


def _diff(old: dict[str, str] | None, new: dict[str, str] | None) -> list[str] | None:
    """Return the lines that differ between two sets of templates, under each one's name."""
    if old is None or new is None:
        return None
    lines = []
    for key in old | new:
        was, now = (mask(side.get(key, "")).splitlines() for side in (old, new))
        changed = [line for line in list(unified_diff(was, now, n=0))[2:] if line[0] != "@"]
        if changed:
            lines += [f"{key}:", *(f"{line[0]} {line[1:]}" for line in changed)]
    return lines


def _settings(run: Run, *both: Run) -> dict[str, Any]:
    shared = [name for name in run.scenarios if all(name in each.scenarios for each in both)]
    settings = {"target": run.target, "suite version": run.suite.version, "seed": run.seed}
    settings |= run.configuration | {"repeats": {n: run.scenarios[n].repeats for n in shared}}
    if any(each.pooled for each in both):  # which is longer on purpose
        del settings["repeats"]
    for key in ("prompt", "tools", "scenario_params"):
        by_scenario = run.configuration.get(key, {})
        settings[key] = {name: by_scenario[name] for name in shared if name in by_scenario}
    return settings
