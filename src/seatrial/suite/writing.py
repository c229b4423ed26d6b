"""Writes YAML that seatrial reads back as the same values."""

import csv
import json
from io import StringIO
from typing import Any

import yaml

from seatrial.errors import InputError
from seatrial.model.tools import as_json
from seatrial.text.cells import as_cell


class _Dumper(yaml.SafeDumper):
    """Indents lists, quotes awkward text, and writes no aliases."""

    def represent_str(self, text: str) -> yaml.ScalarNode:
        is_awkward = not text.isprintable() or "," in text
        return self.represent_scalar("tag:yaml.org,2002:str", text, '"' if is_awkward else None)

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)

    def ignore_aliases(self, data: Any) -> bool:
        return True


_Dumper.add_representer(str, _Dumper.represent_str)


def as_yaml(value: Any, *, flow: bool | None = None) -> str:
    """Return a value as YAML. By default, only the innermost collections stand on one line."""
    return yaml.dump(
        value,
        None,
        _Dumper,
        default_flow_style=flow,
        sort_keys=False,
        allow_unicode=True,
        width=10**9,
    )


def as_case_file(cases: list[dict[str, Any]], name: str) -> str:
    """Return cases in the format that a file's name asks for."""
    match name.lower().rpartition(".")[2]:
        case "jsonl" | "ndjson":
            text = "".join(json.dumps(case, ensure_ascii=False) + "\n" for case in cases)
        case "json":
            text = json.dumps(cases, ensure_ascii=False, indent=2) + "\n"
        case "yaml" | "yml":
            text = as_yaml(cases, flow=False)
        case "csv" | "tsv" as kind:
            text = _as_table(cases, "," if kind == "csv" else "\t")
        case _:
            raise InputError(f"cannot write cases to {name}. Name a .jsonl, .csv or .yaml file.")
    return text


def _as_table(cases: list[dict[str, Any]], separator: str) -> str:
    if not all(isinstance(case["input"], str) for case in cases):
        raise InputError("a table cannot hold conversations. Name a .jsonl file.")
    columns = dict.fromkeys(["input", "expected", *(key for case in cases for key in case)])
    text = StringIO()
    table = csv.writer(text, delimiter=separator, lineterminator="\n")
    table.writerow(columns)
    table.writerows([as_cell(as_json(case.get(key, ""))) for key in columns] for case in cases)
    # Without the mark, Excel takes it for another encoding.
    return ("" if text.getvalue().isascii() else "\ufeff") + text.getvalue()
