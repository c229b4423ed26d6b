"""What differs in how two runs were set up."""

from collections.abc import Iterator
from typing import Any

from seatrial.model.run import Run
from seatrial.model.verdict import Alteration


def alterations(baseline: Run, run: Run) -> list[Alteration]:
    old, new = (dict(flat(_settings(each, baseline, run))) for each in (baseline, run))
    return [Alteration(k, old.get(k), new.get(k)) for k in old | new if old.get(k) != new.get(k)]


def _settings(run: Run, *both: Run) -> dict[str, Any]:
    shared = [name for name in run.scenarios if all(name in each.scenarios for each in both)]
    settings = {"target": run.target, "suite version": run.suite.version, "seed": run.seed}
    settings |= run.configuration | {"repeats": {n: run.scenarios[n].repeats for n in shared}}
    for key in ("prompt", "tools", "scenario_params"):
        by_scenario = run.configuration.get(key, {})
        settings[key] = {name: by_scenario[name] for name in shared if name in by_scenario}
    return settings


def flat(settings: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in settings.items():
        if isinstance(value, dict):
            yield from flat(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value
