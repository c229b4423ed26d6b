"""Adds a case to the end of a file's list, and leaves every other line as it was."""

import csv
import json
import re
import textwrap
from contextlib import suppress
from io import StringIO
from typing import Any

import yaml

from seatrial.errors import InputError
from seatrial.settings.build import fold_key
from seatrial.suite.formats.json import end_of_list
from seatrial.suite.formats.tables import Columns, find_header
from seatrial.suite.formats.yaml import Loader
from seatrial.suite.writing import as_yaml
from seatrial.util.reading import FileEntry, encoding_of

Row = dict[str, Any]


def to_json(text: str, row: Row, file: str) -> str:
    """Add a case to a file's list or, if it has none, as a last line."""
    line = json.dumps(row, ensure_ascii=False)
    end = end_of_list(text, file)
    if end is None:
        return text.rstrip("\n") + f"\n{line}\n"
    return f"{text[:end]},\n  {line}{text[end:]}"


def to_yaml(text: str, row: Row, path: list[str]) -> str:
    """Add a case to a list in a YAML text.

    `path` is the keys that lead to the list. With none, it is the file's only list of cases.
    """
    node: Any = yaml.compose(text, Loader)
    for key in path:
        entries = {name.value: value for name, value in node.value} if node else {}
        parent = node
        node = entries.get(key)
    if path and isinstance(node, yaml.ScalarNode | yaml.MappingNode):
        return to_yaml(_as_a_list(text, node, parent), row, path)
    if not path and isinstance(node, yaml.MappingNode):
        lists = {k.value: v for k, v in node.value if isinstance(v, yaml.SequenceNode)}
        node = lists.get("cases") or next(iter(lists.values()), None)
    if not isinstance(node, yaml.SequenceNode) or not node.value:
        raise InputError("its cases are not a list that can be added to.")
    if node.flow_style:
        end = node.value[-1].end_mark.index
        return f"{text[:end]}, {as_yaml(row, flow=True).strip()}{text[end:]}"
    end = f"{text}\n".index("\n", len(text[: end_of(node)].rstrip()))
    item = textwrap.indent(as_yaml([row], flow=False), " " * node.start_mark.column)
    return f"{text[:end]}\n{item.rstrip()}{text[end:] or chr(10)}"


def end_of(node: yaml.Node) -> int:
    """Return where a node's last value ends. A block's own end lies past any comments after it."""
    while isinstance(node, yaml.CollectionNode) and not node.flow_style:
        node = node.value[-1][1] if isinstance(node, yaml.MappingNode) else node.value[-1]
    return int(node.end_mark.index)


def _as_a_list(text: str, file: yaml.Node, parent: yaml.MappingNode) -> str:
    """Make `cases: FILE` or `cases: {file: FILE}` a list of one, so that a case can follow."""
    start = file.start_mark.index
    end = end_of(file)
    if parent.flow_style:
        return f"{text[:start]}[{text[start:end]}]{text[end:]}"
    entry = text[start:end].replace("\n", "\n  ")
    if isinstance(file, yaml.MappingNode) and not file.flow_style:
        return f"{text[:start]}- {entry}{text[end:]}"
    indent = " " * (parent.value[0][0].start_mark.column + 2)
    return f"{text[:start].rstrip()}\n{indent}- {entry}{text[end:]}"


def to_table(text: str, row: Row, file: str, columns: Columns) -> str:
    """Add a row to a table. A column that it lacks is added, and is empty in the other rows."""
    lines = with_columns(text, list(row), file, columns)
    header, _, _, separator = find_header("\n".join(lines) + "\n", file, columns)
    cells = {fold_key(key): _cell(value) for key, value in row.items()}
    line = StringIO()
    writer = csv.writer(line, delimiter=separator, lineterminator="\n")
    writer.writerow(cells.get(fold_key(name), "") for name in header)
    return "\n".join([*lines, line.getvalue()])


def with_columns(text: str, keys: list[str], file: str, columns: Columns) -> list[str]:
    """Return a table's lines, with an empty column for each of these keys that it lacks."""
    header, first_line, _, separator = find_header(text, file, columns)
    skipped = first_line - 1
    added = [key for key in keys if fold_key(key) not in map(fold_key, header)]
    lines = text.rstrip("\n").split("\n")
    records = csv.reader((f"{line}\n" for line in lines[skipped:]), delimiter=separator)
    for number, (values, last) in enumerate([(each, records.line_num) for each in records]):
        if number == 0 or values == header:
            lines[skipped + last - 1] += "".join(separator + key for key in added)
        elif len(values) == len(header):
            lines[skipped + last - 1] += separator * len(added)
    return lines


def _cell(value: Any) -> str:
    """Return a value as a cell's text, refusing one that would run as a formula."""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    if re.match(r"\s*([=@]|[-+](?![\d.,]+\s*$))", text):
        raise InputError("a spreadsheet would run this text as a formula.")
    return text


_LINE_END = re.compile(r"\r\n|\r|\n")


def saved_like(old: bytes, text: str, entry: FileEntry | None = None) -> bytes:
    """Encode a text with the encoding, the mark and the line ends of the file that it replaces.

    Raises InputError if the result would not be read back as that text.
    """
    encoding = encoding_of(old, entry).removesuffix("-sig")
    before = old.decode(encoding)
    mark = "\ufeff" if before.startswith("\ufeff") else ""
    # Line by line, since a spreadsheet ends its rows in one way and a cell's lines in another.
    ends = _LINE_END.findall(before) or ["\n"]
    remaining = iter(ends)
    with suppress(UnicodeError, InputError):
        new = (mark + re.sub("\n", lambda _: next(remaining, ends[0]), text)).encode(encoding)
        if encoding_of(new, entry) == encoding or new.isascii():
            return new
    raise InputError(f"its encoding, {encoding}, cannot keep this text. Save the file as UTF-8.")
