"""A release gate for LLM products. Only the names exported here are public."""

from importlib import import_module
from typing import TYPE_CHECKING

from seatrial.util.version import VERSION as __version__  # noqa: N811

if TYPE_CHECKING:
    from seatrial.api import accept, agate, arun, compare, gate, load, run
    from seatrial.errors import InputError, MeasurementError, SeatrialError
    from seatrial.model.run import Run
    from seatrial.model.suite import Case, Gate, Rule, Scenario, Suite
    from seatrial.model.verdict import Verdict

__all__ = [
    "Case",
    "Gate",
    "InputError",
    "MeasurementError",
    "Rule",
    "Run",
    "Scenario",
    "SeatrialError",
    "Suite",
    "Verdict",
    "__version__",
    "accept",
    "agate",
    "arun",
    "compare",
    "gate",
    "load",
    "run",
]


# Loaded on first use, so that `--help` and the pytest plugin start at once.
def __getattr__(name: str) -> object:
    if name in __all__:
        for home in ("errors", "model.suite", "model.run", "model.verdict", "api"):
            if hasattr(module := import_module(f"seatrial.{home}"), name):
                return getattr(module, name)
    raise AttributeError(f"module 'seatrial' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
