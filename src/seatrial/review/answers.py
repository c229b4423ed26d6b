"""Writes the answers that a person gave into the files of their cases, as `expected`."""

import csv
import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from io import StringIO
from pathlib import Path
from typing import Any

import yaml

from seatrial.errors import InputError, Where
from seatrial.model.run import CaseKey
from seatrial.model.suite import Case
from seatrial.plan.plan import Plan
from seatrial.settings.build import fold_key
from seatrial.suite import read_suite
from seatrial.suite.formats.json import spans_of_cases
from seatrial.suite.formats.rows import DELIMITED, JSON, YAML, rows_of
from seatrial.suite.formats.tables import Columns, find_header
from seatrial.suite.formats.yaml import Loader
from seatrial.suite.layout import Layout
from seatrial.text.cells import as_cell
from seatrial.upkeep.appending import end_of, saved_like, with_columns
from seatrial.util.files import absolute, shown
from seatrial.util.reading import read_text
from seatrial.util.writing import EDITED, editing, write

Edit = tuple[int, int, str]  # what to put between two places in a text


def set_answers(suite_file: Path, answers: Mapping[CaseKey, str]) -> list[Path]:
    """Give these cases their answers, and return the files that changed.

    Unless the suite then loads, and has them, nothing changes.
    """
    with editing(suite_file.parent):
        plan = Plan(read_suite(suite_file))
        cases = {task.key: task.case for task in plan.tasks()}
        groups: dict[tuple[str, Path], dict[str, str]] = defaultdict(dict)
        for key, answer in answers.items():
            if key not in cases or not (where := cases[key].where):
                raise InputError(f"the suite no longer has the case {'/'.join(key)}.")
            groups[key[0], absolute(Path(where.file))][key[1]] = answer
        before = {path: path.read_bytes() for _, path in groups}
        try:
            for (name, path), own in groups.items():
                write(path, [saved_like(before[path], _answered(path, plan, name, own))], EDITED)
                plan = Plan(read_suite(suite_file))
            _require_them(cases, plan, answers)
        except BaseException:
            for path, content in before.items():
                write(path, [content], EDITED)
            raise
        return list(before)


def _require_them(old: Mapping[CaseKey, Case], plan: Plan, answers: Mapping[CaseKey, str]) -> None:
    """Refuse an edit that has missed its case, or has touched another."""
    for (key, was), task in zip(old.items(), plan.tasks(), strict=False):
        is_right = task.case.answers if key in answers else task.case.expected == was.expected
        if not is_right or task.case.input != was.input:
            problem = "an answer cannot be written here, as the file is laid out. Type it there."
            raise InputError(problem, was.where)


def _answered(path: Path, plan: Plan, scenario: str, answers: Mapping[str, str]) -> str:
    """Return a file's text, with the answers to these cases of one scenario."""
    if path.suffix.lower() not in (*DELIMITED, *JSON, *YAML):
        raise InputError(f"{shown(path)} is never rewritten. Type the answers there, or use CSV.")
    layout = Layout(plan.suite.scenarios[scenario])
    text = read_text(path)
    placed = [
        (task.case.where, answers.get(task.key[1]))
        for task in plan.scenarios[scenario].tasks
        if task.case.where and absolute(Path(task.case.where.file)) == path
    ]
    by_line = {where.line: answer for where, answer in placed if answer is not None}
    if path.suffix.lower() in DELIMITED:
        first, _ = next(rows_of(path, layout.columns))
        return _in_table(
            text, shown(path), layout.columns, layout.key_for("expected", [*first]), by_line
        )
    if path.suffix.lower() in JSON:
        edits = _in_json(text, shown(path), layout, [answer for _, answer in placed])
    else:
        edits = _in_yaml(yaml.compose(text, Loader), text, layout, by_line)
    parts, done = [], 0
    for start, end, new in sorted(edits):
        parts += [text[done:start], new]
        done = end
    return "".join(parts) + text[done:]


def _in_table(text: str, file: str, columns: Columns, key: str, answers: Mapping[int, str]) -> str:
    lines = with_columns(text, [key], file, columns)
    header, _, skipped, separator = find_header("\n".join(lines) + "\n", file, columns)
    place = [fold_key(name) for name in header].index(fold_key(key))
    reader = csv.reader((f"{line}\n" for line in lines[skipped:]), delimiter=separator)
    written = StringIO("\n".join(lines[:skipped]) + "\n")
    written.seek(0, 2)
    table = csv.writer(written, delimiter=separator, lineterminator="\n")
    start = skipped
    for cells in reader:
        if (answer := answers.get(start + 1)) is None:
            written.writelines(f"{line}\n" for line in lines[start : skipped + reader.line_num])
        else:
            if as_cell(answer) != answer and not answer.lstrip("+-").replace(".", "").isdecimal():
                problem = "a spreadsheet would run this answer as a formula. Keep it in JSON."
                raise InputError(problem, Where(file, start + 1))
            filled = cells + [""] * (len(header) - len(cells))
            table.writerow([*filled[:place], answer, *filled[place + 1 :]])
        start = skipped + reader.line_num
    return written.getvalue()


def _in_json(text: str, file: str, layout: Layout, answers: list[str | None]) -> Iterator[Edit]:
    for (start, end), answer in zip(spans_of_cases(text, file), answers, strict=False):
        if answer is None:
            continue
        row = json.loads(text[start:end])
        entry = {layout.key_for("expected", list(row)): answer}
        if entry.keys() <= row.keys():
            yield start, end, json.dumps(row | entry, ensure_ascii=False)
        else:
            last = start + len(text[start : end - 1].rstrip())
            yield last, last, ", " + json.dumps(entry, ensure_ascii=False)[1:-1]


def _in_yaml(node: Any, text: str, layout: Layout, answers: Mapping[int, str]) -> Iterator[Edit]:
    """Yield an edit for each mapping in a list that starts on one of these lines."""
    if isinstance(node, yaml.MappingNode):
        for _, value in node.value:
            yield from _in_yaml(value, text, layout, answers)
    for case in node.value if isinstance(node, yaml.SequenceNode) else ():
        answer = answers.get(case.start_mark.line + 1)
        if answer is None or not isinstance(case, yaml.MappingNode):
            continue
        entries = {name.value: (name, value) for name, value in case.value}
        key = layout.key_for("expected", list(entries))
        entry = f"{key}: {json.dumps(answer, ensure_ascii=False)}"
        if key in entries:
            name, value = entries[key]
            yield name.start_mark.index, max(value.end_mark.index, name.end_mark.index + 1), entry
        elif case.flow_style:
            yield (end := end_of(case.value[-1][1])), end, f", {entry}"
        else:
            end = f"{text}\n".index("\n", len(text[: end_of(case)].rstrip()))
            yield end, end, f"\n{' ' * case.start_mark.column}{entry}"
