"""Adds cases and answers to a user's files, and leaves every other byte as it was."""

import json
import re
import textwrap
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from seatrial.errors import InputError, Where
from seatrial.model.suite import DRAFT
from seatrial.settings.build import fold_key
from seatrial.suite.formats.json import end_of_list, spans_of_cases
from seatrial.suite.formats.rows import DELIMITED, JSON, YAML, rows_of
from seatrial.suite.formats.tables import TopRow, find_header
from seatrial.suite.formats.yaml import Loader
from seatrial.suite.layout import Layout
from seatrial.suite.writing import as_yaml
from seatrial.text.cells import as_cell
from seatrial.util.files import shown
from seatrial.util.reading import FileEntry, encoding_of, lines_of
from seatrial.util.writing import EDITED, write

_FORMULA = re.compile(r"\s*([=@＝＋－＠]|[-+](?![\d.,]+\s*$))")


class Edit(NamedTuple):
    """What to put between two places in a text."""

    start: int
    end: int
    text: str


class CaseFile:
    """A text file with cases in it, which is edited in memory and then saved.

    Edits are worked out on `text`, which has plain line ends, and made on the file's own text.
    An InputError says that the file cannot hold something.
    """

    def __init__(self, path: Path, layout: Layout, entry: FileEntry | None = None) -> None:
        self.path = path
        self._suffix = path.suffix.lower()
        if self._suffix in (".xlsx", ".xlsm", ".parquet"):
            raise InputError(
                f"{shown(path)} is never rewritten. Type the answers there, or use CSV."
            )
        self._layout = layout
        self._entry = entry
        self.text = "".join(lines_of(path, entry))
        self._content = path.read_bytes()
        self._encoding = encoding_of(self._content, entry).removesuffix("-sig")
        ending = re.search(r"\r\n?|\n", self._content.decode(self._encoding))
        self._newline = ending[0] if ending else "\n"

    def save(self) -> None:
        write(self.path, [self._content], EDITED)

    def append(self, case: dict[str, Any]) -> None:
        """Add a case after the file's last, under the keys that that one uses."""
        row = self._row(case, self._last_keys())
        if self._suffix in YAML:
            node = yaml.compose(self.text, Loader)
            if isinstance(node, yaml.MappingNode):
                lists = {k.value: v for k, v in node.value if isinstance(v, yaml.SequenceNode)}
                node = lists.get("cases") or next(iter(lists.values()), None)
            self._edit([_yaml_item(self.text, node, row)])
        elif self._suffix in JSON:
            line = json.dumps(row, ensure_ascii=False)
            if (end := end_of_list(self.text, shown(self.path))) is None:
                self._add_line(line)
            else:
                self._edit([Edit(end, end, f",\n  {line}")])
        elif isinstance(case["input"], str):
            header = self._add_columns(list(row))
            values = {fold_key(key): value for key, value in row.items()}
            cells = (_cell(values.get(fold_key(key), ""), header) for key in header.cells)
            self._add_line(header.separator.join(cells))
        else:
            raise InputError("a table cannot hold a conversation.")

    def append_to_scenario(self, name: str, case: dict[str, Any]) -> None:
        """Add a case to a scenario's own list, in the file of a suite."""
        node = parent = yaml.compose(self.text, Loader)
        for key in ("scenarios", name, "cases"):
            parent = node
            node = {k.value: value for k, value in node.value}.get(key) if node else None
        if isinstance(node, yaml.ScalarNode | yaml.MappingNode):
            self._edit([_as_a_list(self.text, node, parent)])
            self.append_to_scenario(name, case)
        else:
            self._edit([_yaml_item(self.text, node, self._row(case, []))])

    def set_expected(self, answers: list[tuple[int, str | None]]) -> None:
        """Write answers, given the line of each of the file's cases with its answer or None."""
        by_line = {line: answer for line, answer in answers if answer is not None}
        if self._suffix in DELIMITED:
            key = self._layout.key_for("expected", self._last_keys())
            header = self._add_columns([key])
            self._edit(_table_answers(self.text, header, key, by_line, self.path), as_given=True)
        elif self._suffix in JSON:
            spans = spans_of_cases(self.text, shown(self.path))
            self._edit(
                _json_answer(self.text, *span, self._layout, answer)
                for span, (_, answer) in zip(spans, answers, strict=False)
                if answer is not None
            )
        else:
            node = yaml.compose(self.text, Loader)
            self._edit(_yaml_answers(self.text, node, self._layout, by_line))

    def _last_keys(self) -> list[str]:
        *_, (row, _) = rows_of(self.path, self._layout.columns, entry=self._entry)
        return list(row)

    def _row(self, case: dict[str, Any], keys: list[str]) -> dict[str, Any]:
        """Return a case under the keys that its file uses, with its variables beside its fields."""
        fields = {self._layout.key_for(key, keys): case[key] for key in case if key != "vars"}
        return {**fields, **case.get("vars", {})}

    def _add_line(self, line: str) -> None:
        """Add a row or an object after the last line that is not empty."""
        end = len(self.text.rstrip("\n"))
        last_end = "" if self.text.endswith("\n") else self._newline
        self._edit([Edit(end, end, self._newline + line + last_end)], as_given=True)

    def _add_columns(self, keys: list[str]) -> TopRow:
        """Give a table an empty column for each of these keys that it lacks. Return its header."""
        header = find_header(self.text, shown(self.path), self._layout.columns)
        added = [key for key in keys if fold_key(key) not in map(fold_key, header.cells)]
        edits = []
        for line, cells in _records(self.text, header):
            is_header = (
                line == header.first_line or [c[0].strip('"') for c in cells] == header.cells
            )
            if len(cells) == len(header.cells) and cells[0].start() < cells[-1].end():
                names = "".join(header.separator + (key if is_header else "") for key in added)
                edits.append(Edit(cells[-1].end(), cells[-1].end(), names))
        self._edit(edits)
        return header._replace(cells=[*header.cells, *added])

    def _edit(self, edits: Iterable[Edit], *, as_given: bool = False) -> None:
        """Make edits, in the file's encoding. New lines end as its first does.

        A table's edits are made `as_given`, since the lines within a cell end in another way.
        """
        own = self._content.decode(self._encoding)
        mark = len(own) - len(own.lstrip("\ufeff"))
        # The places in `text` of the line ends that are a character longer in the file.
        longer = [end.start() - mark - n for n, end in enumerate(re.finditer("\r\n", own))]
        parts = []
        done = 0
        for edit in sorted(edits):
            start, end = (at + mark + bisect_left(longer, at) for at in (edit.start, edit.end))
            new = edit.text if as_given else edit.text.replace("\n", self._newline)
            parts += [own[done:start], new]
            done = end
        own = "".join(parts) + own[done:]
        with suppress(UnicodeError):
            content = own.encode(self._encoding)
            if content.isascii() or encoding_of(content, self._entry) == self._encoding:
                self._content = content
                self.text = re.sub(r"\r\n?", "\n", own[mark:]).removesuffix("\x1a")
                return
        problem = f"its encoding, {self._encoding}, cannot keep this text."
        raise InputError(f"{problem} Save the file as UTF-8.")


@contextmanager
def restoring(paths: Iterable[Path]) -> Iterator[None]:
    """Put these files back as they were, if anything goes wrong."""
    before = {path: path.read_bytes() for path in paths}
    try:
        yield
    except BaseException:
        for path, content in before.items():
            if path.read_bytes() != content:
                write(path, [content], EDITED)
        raise


def _records(text: str, header: TopRow) -> Iterator[tuple[int, list[re.Match[str]]]]:
    """Yield the first line and the cells, as written, of a table's header and of each later row."""
    separator = re.escape(header.separator)
    cell = re.compile(rf' *"(?:[^"]|"")*+" *(?![^{separator}\n])|[^{separator}\n]*')
    line = header.first_line
    position = sum(len(each) + 1 for each in text.split("\n", line - 1)[:-1])
    cells: list[re.Match[str]] = []
    while position <= len(text) and (found := cell.match(text, position)):
        cells.append(found)
        position = found.end() + 1
        if not text.startswith(header.separator, found.end()):
            yield line, cells
            line += text.count("\n", cells[0].start(), position)
            cells = []


def _cell(value: Any, header: TopRow, where: Where | None = None) -> str:
    """Return a value as a table has it, refusing one that would run as a formula."""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    separator = header.separator
    if DRAFT in header.cells:  # whose reader takes the apostrophe off again
        text = str(as_cell(text))
    elif _FORMULA.match(text):
        raise InputError("a spreadsheet would run this text as a formula. Keep it in JSON.", where)
    # Many a TSV file is read without quotes, so they are spared where they can be.
    has_quotes = text.startswith('"') if separator == "\t" else '"' in text
    if has_quotes or re.search(rf"[\r\n{re.escape(separator)}]", text):
        return '"' + text.replace('"', '""') + '"'
    return text


def _table_answers(
    text: str, header: TopRow, key: str, answers: Mapping[int, str], path: Path
) -> Iterator[Edit]:
    """Yield an edit of the column `key` for each row that starts on one of these lines."""
    column = [fold_key(name) for name in header.cells].index(fold_key(key))
    for line, cells in _records(text, header):
        if line not in answers:
            continue
        cell = _cell(answers[line], header, Where(shown(path), line))
        if column < len(cells):
            yield Edit(*cells[column].span(), cell)
        else:
            padding = header.separator * (column + 1 - len(cells))
            yield Edit(cells[-1].end(), cells[-1].end(), padding + cell)


def _json_answer(text: str, start: int, end: int, layout: Layout, answer: str) -> Edit:
    """Return the edit that gives an answer to the object between two places."""
    row = json.loads(text[start:end])
    entry = {layout.key_for("expected", list(row)): answer}
    if entry.keys() <= row.keys():
        return Edit(start, end, json.dumps(row | entry, ensure_ascii=False))
    last = start + len(text[start : end - 1].rstrip())
    return Edit(last, last, ", " + json.dumps(entry, ensure_ascii=False)[1:-1])


def _yaml_answers(
    text: str, node: Any, layout: Layout, answers: Mapping[int, str]
) -> Iterator[Edit]:
    """Yield an edit for each mapping in a list that starts on one of these lines."""
    if isinstance(node, yaml.MappingNode):
        for _, value in node.value:
            yield from _yaml_answers(text, value, layout, answers)
    if not isinstance(node, yaml.SequenceNode):
        return
    for case in node.value:
        answer = answers.get(case.start_mark.line + 1)
        if answer is None or not isinstance(case, yaml.MappingNode):
            continue
        entries = {name.value: (name, value) for name, value in case.value}
        key = layout.key_for("expected", list(entries))
        entry = f"{key}: {json.dumps(answer, ensure_ascii=False)}"
        if key in entries:
            name, value = entries[key]
            end = max(value.end_mark.index, name.end_mark.index + 1)
            yield Edit(name.start_mark.index, end, entry)
        else:
            yield _yaml_after(text, case, entry, entry)


def _yaml_item(text: str, node: Any, row: dict[str, Any]) -> Edit:
    """Return the edit that adds a case to a list."""
    if not isinstance(node, yaml.SequenceNode) or not node.value:
        raise InputError("its cases are not a list that can be added to.")
    return _yaml_after(text, node, as_yaml(row, flow=True), as_yaml([row], flow=False))


def _yaml_after(text: str, node: yaml.CollectionNode, in_flow: str, in_block: str) -> Edit:
    """Return the edit that extends a list or a mapping, with the text that suits its style."""
    if node.flow_style:
        end = _end_of(_last_value(node))
        return Edit(end, end, f", {in_flow.strip()}")
    end = f"{text}\n".index("\n", len(text[: _end_of(node)].rstrip()))
    return Edit(end, end, "\n" + textwrap.indent(in_block.rstrip(), " " * node.start_mark.column))


def _as_a_list(text: str, file: yaml.Node, parent: Any) -> Edit:
    """Make `cases: FILE` or `cases: {file: FILE}` a list of one, so that a case can follow."""
    start = file.start_mark.index
    end = _end_of(file)
    if parent.flow_style:
        return Edit(start, end, f"[{text[start:end]}]")
    entry = text[start:end].replace("\n", "\n  ")
    if isinstance(file, yaml.MappingNode) and not file.flow_style:
        return Edit(start, end, f"- {entry}")
    indent = " " * (parent.value[0][0].start_mark.column + 2)
    return Edit(len(text[:start].rstrip()), end, f"\n{indent}- {entry}")


def _end_of(node: yaml.Node) -> int:
    """Return where a node's last value ends. A block's own end lies past any comments after it."""
    while isinstance(node, yaml.CollectionNode) and not node.flow_style:
        node = _last_value(node)
    return int(node.end_mark.index)


def _last_value(node: yaml.CollectionNode) -> Any:
    return node.value[-1][1] if isinstance(node, yaml.MappingNode) else node.value[-1]
