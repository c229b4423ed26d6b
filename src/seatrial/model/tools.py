"""The tools that a scenario offers, and the calls that an agent makes."""

from typing import Any, Literal

import msgspec
from msgspec import Struct

from seatrial.settings.build import Json, Positive

# After a timeout the write has happened, and only the agent does not know.
TOOK_EFFECT = ("done", "timed out")


class Fault(Struct, omit_defaults=True):
    on: list[Positive] = []  # which of its calls; by default, all
    how: Literal["error", "timeout"] = "error"


class Tool(Struct, omit_defaults=True):
    description: str = ""
    parameters: Json = {}
    result: Any = None
    python: Any = None
    allow: Json | None = None
    confirm: bool = False
    fail: Fault | None = None


class ToolCall(Struct, omit_defaults=True):
    name: str
    arguments: Any = {}  # the text, if a model's was not JSON
    id: str = ""
    turn: int = 0
    outcome: Literal["done", "failed", "timed out", "unauthorized", "not run"] = "done"
    result: Any = None
    said: str = ""  # what a model wrote along with it

    def __str__(self) -> str:
        outcome = "" if self.outcome == "done" else f" {self.outcome}:"
        return f"{self.name}({as_json(self.arguments)}) ->{outcome} {as_json(self.result)}"


def as_json(value: Any) -> str:
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()


def fits(wanted: Any, given: Any) -> bool:
    """A mapping may have other keys too, and {any_of: [...]} takes any of them; null is absent."""
    if isinstance(wanted, dict) and wanted.keys() == {"any_of"}:
        return any(fits(each, given) for each in wanted["any_of"])
    if isinstance(wanted, dict):
        return isinstance(given, dict) and all(fits(v, given.get(k)) for k, v in wanted.items())
    if isinstance(wanted, list):
        is_alike = isinstance(given, list) and len(given) == len(wanted)
        return is_alike and all(map(fits, wanted, given))
    return bool(wanted == given) and isinstance(wanted, bool) == isinstance(given, bool)
