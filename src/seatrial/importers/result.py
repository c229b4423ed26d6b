"""An imported suite: its cases, what could not be translated, and the files that hold them."""

import json
import os
import re
from collections import Counter
from pathlib import Path
from typing import Any

from seatrial.masking import mask_secrets
from seatrial.model.suite import UNTRANSLATED
from seatrial.settings.locations import map_text
from seatrial.suite.writing import as_yaml

HELPERS = "imported_checks.py"
JAVASCRIPT = "imported_javascript.js"
PYTHON = "imported_python.py"
LOSSES = "untranslated.txt"
USUAL_JUDGE = "openai:gpt-6-luna"
_OPENING = """\
\"\"\"The Python of the suite that this one came from.\"\"\"

import json  # noqa: F401
import math  # noqa: F401

from imported_checks import call_provider  # noqa: F401
"""

Case = dict[str, Any]


class UntranslatableError(Exception):
    """A part of the source has no counterpart here. The message says why."""


class Imported:
    """Collects a suite, its cases, its losses and notes as a source is translated."""

    def __init__(self, form: str, name: str, folder: Path) -> None:
        self.form = form
        self.folder = folder  # that it will be written to
        self.gives_objects = False  # a target of the source's may reply with parsed JSON
        self.reads_vars = False  # a target takes variables by their names in the source
        self.has_javascript = False
        self._functions: dict[tuple[str, str], str] = {}
        self.suite: dict[str, Any] = {"name": name, "targets": {}, "judges": {}, "scenarios": {}}
        self.cases: dict[str, list[Case]] = {}
        self.losses: list[str] = []
        self.notes: dict[str, None] = {}
        self._ids: Counter[tuple[str, str]] = Counter()
        self._variables: dict[str, str] = {}

    @property
    def count(self) -> int:
        return sum(map(len, self.cases.values()))

    def add(self, case: Case, losses: list[str], where: object, scenario: str = "main") -> None:
        """Add a case. One that lost a check is tagged, since it is now easier to pass."""
        case = {key: value for key, value in case.items() if value not in (None, "", [], {})}
        if "id" in case:
            case["id"] = self._unused(scenario, str(case["id"]).strip())
        if (isinstance(text := case.get("input"), str) and not text.strip()) or not text:
            self.lose(where, "it has no input, and is left out")
            return
        if (masked := _without_keys(case)) != case:
            case = masked
            losses = [*losses, "a key in it was masked"]
        for loss in losses:
            self.lose(f"{where}, case {case['id']}" if "id" in case else where, loss)
        if losses:
            case["tags"] = [*case.get("tags", ()), UNTRANSLATED]
        self.cases.setdefault(scenario, []).append(case)

    def _unused(self, scenario: str, id: str) -> str:
        """Return an id, with a number after it if the scenario already has it."""
        self._ids[scenario, id] += 1
        count = self._ids[scenario, id]
        return id if count == 1 else self._unused(scenario, f"{id} ({count})")

    def variable_for(self, address: str) -> str:
        """Name an environment variable for an address. Two servers never share one."""
        return self._variables.setdefault(address, f"LLM_URL_{len(self._variables) + 1}")

    def function(self, kind: str, rest: str) -> str:
        """Write a Python function, from what follows its name, and return how to name it."""
        name = self._functions.setdefault((kind, rest), f"{kind}_{len(self._functions) + 1}")
        self.note(f"`seatrial run` will run the source's Python, through {PYTHON}. Read it first.")
        return f"{PYTHON}:{name}"

    def path_to(self, file: Path) -> str:
        """Return the way from the new suite to a file that stays where it is."""
        return Path(os.path.relpath(file, self.folder)).as_posix()

    def mask_settings(self, where: object) -> None:
        """Mask any key in the suite's prompts and settings."""
        if (masked := _without_keys(self.suite)) != self.suite:
            self.suite = masked
            self.lose(where, "a key in a prompt or a setting was masked")

    def lose(self, where: object, what: str) -> None:
        """Record something that could not be translated."""
        self.losses.append(f"{where}: {what}.")

    def note(self, text: str) -> None:
        """Record advice for the user, which is shown once."""
        self.notes[text] = None

    def judge(self, criteria: str, by: Any = None, **settings: Any) -> dict[str, Any]:
        """Add a judge to the suite if it is new, and return the argument of a `judge` check."""
        if by is None:
            self.note(
                f"With no grader to take over, the judge is {USUAL_JUDGE}. Change it if you like."
            )
        self.note(
            "Judges get seatrial's own prompt, so their verdicts can differ from the source's."
        )
        judges = self.suite["judges"]
        by = by or USUAL_JUDGE
        usual = f"grader{len(judges) + 1 if judges else ''}"
        name = next((name for name, each in judges.items() if each == by), usual)
        judges[name] = by
        return {"criteria": criteria, "by": name} | settings

    def replay(self, column: str, **options: str) -> None:
        """Offer the recorded outputs as a target, if every case has one."""
        cases = [case for each in self.cases.values() for case in each]
        having = sum(column in case.get("vars", ()) for case in cases)
        if having == len(cases):
            use = {"use": f"replay:{column}"} | options
            self.suite["targets"]["recorded"] = use if options else use["use"]
        elif having:
            some = f"only {having:,} of {len(cases):,} cases have a recorded output"
            self.lose(column, f"{some}, so no target replays them")

    def files(self) -> dict[str, str]:
        """Return the text of each file of the new suite, by name."""
        files = {}
        scenarios = {}
        for number, (name, cases) in enumerate(self.cases.items(), 1):
            file = f"cases-{number}.jsonl" if len(self.cases) > 1 else "cases.jsonl"
            files[file] = "".join(json.dumps(case, ensure_ascii=False) + "\n" for case in cases)
            own = self.suite["scenarios"].get(name, {})
            scenarios[name] = {"cases": file} | own | {"perturb": []}
        whole = self.suite | {"scenarios": scenarios}
        suite = {key: value for key, value in whole.items() if value}
        advice = "Delete `perturb: []` to measure robustness and fairness too."
        files["seatrial.yaml"] = f"# Imported from {self.form}. {advice}\n{as_yaml(suite)}"
        if self._functions:
            functions = (f"def {name}{rest}\n" for (_, rest), name in self._functions.items())
            files[PYTHON] = mask_secrets("\n\n".join([_OPENING, *functions]))
        if any("imported_checks" in text for text in files.values()):
            for name in [HELPERS, JAVASCRIPT] if self.has_javascript else [HELPERS]:
                files[name] = Path(__file__).with_name(name).read_text("utf-8")
        if self.losses:
            files[LOSSES] = "".join(" ".join(line.split()) + "\n" for line in self.losses)
        return files


def _without_keys(value: Any) -> Any:
    return map_text(value, lambda text: mask_secrets(text))


def helper(name: str, argument: Any = None) -> dict[str, Any]:
    """Return a check that keeps the source's meaning, where no built-in one has quite the same."""
    use = f"{HELPERS}:{name}"
    return {"python": use if argument is None else {"use": use, "argument": argument}}


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def literally(text: str) -> str:
    """Return a regular expression for just this text, with no more escapes than it needs."""
    return re.sub(r"[\\.^$*+?{}\[\]|()]", r"\\\g<0>", text)


def containing(texts: list[str], *, ignore_case: bool, negated: bool = False) -> dict[str, Any]:
    """Return a check for plain substrings, with the settings that `contains` needs to be one."""
    settings: dict[str, bool] = {}
    if ignore_case or negated:
        settings["ignore_case"] = ignore_case
    if not negated and any(text[0].isdigit() or text[-1].isdigit() for text in texts):
        settings["whole_numbers"] = False
    name = "not_contains" if negated else "contains"
    return {name: {"text": texts, **settings} if settings else texts}


def variables(given: Any) -> dict[str, Any]:
    """Return variables under names that mean nothing special to seatrial."""
    given = json.loads(given) if isinstance(given, str) else given or {}
    return {variable_name(key): value for key, value in given.items()}


def variable_name(name: str) -> str:
    return f"{name}_var" if name.lower() in ("input", "expected", "choices", "checks") else name
