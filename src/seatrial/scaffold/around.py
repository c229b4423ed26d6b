"""A suite around a case file that the user already has."""

import os
import re
from collections import Counter
from pathlib import Path
from typing import Any

from seatrial.core.errors import InputError, MeasurementError
from seatrial.core.settings import fold_key
from seatrial.core.suite import Case, Scenario
from seatrial.suite.cases import CaseReader
from seatrial.suite.files import split_sheet
from seatrial.suite.load import read_cases
from seatrial.suite.writing import as_yaml
from seatrial.text.normal import fold

MOST_CHOICES = 200
LONG_ANSWER = 6  # words

_OUTPUTS = ("output", "actual_output", "response", "prediction", "completion")
_TARGETS = """\
# targets:                # what is on trial; or name one with -t
#   app: python:app.py:answer
#   model: openai:gpt-6-luna
"""


def suite_around(written: str, fields: dict[str, str]) -> tuple[str, str | None]:
    """Its text, and the column of recorded outputs if there is one."""
    file, sheet = split_sheet(written)
    if not (path := Path(file)).is_file():
        raise InputError(f"there is no file {file}.")
    try:
        cases = list(read_cases(path, CaseReader(Scenario(fields=fields), Path()), sheet))
    except InputError as error:
        error.args = (
            re.sub(r"`fields: \{.*?\}`", "--input COLUMN and --expected COLUMN", error.args[0]),
        )
        raise
    if not cases:
        raise MeasurementError(f"{file} holds no cases.")
    relative = Path(os.path.relpath(path)).as_posix() + (f"#{sheet}" if sheet else "")
    name = re.sub(r"\W+", "_", sheet or path.stem).strip("_").lower() or "main"
    scenario: dict[str, Any] = {"cases": relative} | ({"fields": fields} if fields else {})
    output = next((column for column in cases[0].vars if fold_key(column) in _OUTPUTS), None)
    targets = (
        as_yaml({"targets": {"recorded": f"replay:{output}"}}, flow=False) if output else _TARGETS
    )
    body = as_yaml({"scenarios": {name: scenario | _marking(cases)}}, flow=False)
    version = "version: 1                # raise it when you edit or remove a case or a check\n"
    return (
        f"{version}\n{targets}\n{body}    # risk: What goes wrong for a user if this fails?\n",
        output,
    )


def _marking(cases: list[Case]) -> dict[str, Any]:
    """What the expected answers suggest: a few labels, numbers or sentences."""
    answers = [answer.strip() for case in cases for answer in case.answers]
    if not answers or any(case.choices or case.checks for case in cases):
        return {}
    labels = {fold(answer): answer for answer, _ in reversed(Counter(answers).most_common())}
    if (
        all(re.fullmatch(r"-?[$€£]?\d+(,\d{3})*(\.\d+)?%?", answer) for answer in answers)
        and len(labels) > 5
    ):
        return {"checks": ["number"]}
    if 1 < len(labels) <= min(MOST_CHOICES, len(answers) / 3):
        return {"choices": sorted(labels.values())}
    is_long = sum(len(answer.split()) for answer in answers) > LONG_ANSWER * len(answers)
    return {"checks": ["f1"]} if is_long else {}
