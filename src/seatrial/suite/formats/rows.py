"""Reads the rows of any file, be it cases, a log or a sheet of labels, as a stream."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from seatrial.errors import InputError, Where
from seatrial.settings.locations import Block, locate
from seatrial.suite.formats.json import case_list, read_json
from seatrial.suite.formats.tables import Columns, Row, read_table
from seatrial.suite.formats.yaml import parse_yaml
from seatrial.util.files import shown
from seatrial.util.reading import FileEntry, lines_of, require_size
from seatrial.util.wording import quote

DELIMITED = (".csv", ".tsv")
JSON = (".json", ".jsonl", ".ndjson")
YAML = (".yaml", ".yml")
TABLES = (*DELIMITED, ".xlsx", ".xlsm")  # whose every value is text


def split_sheet(written: str) -> tuple[str, str | None]:
    """Split `cases.xlsx#Routing` into the file and the name of a sheet."""
    file, _, sheet = written.partition("#")
    return (file, sheet) if sheet and file.lower().endswith(TABLES[2:]) else (written, None)


def rows_of(
    path: Path, columns: Columns, sheet: str | None = None, entry: FileEntry | None = None
) -> Iterator[Row]:
    """Read a file's rows, each with its place. `entry` is how a suite names the file."""
    suffix = path.suffix.lower()
    name = shown(path)
    if not path.exists():
        raise InputError(f"there is no file {name}.")
    if suffix in DELIMITED:
        return read_table(partial(lines_of, path, entry), name, columns)
    if suffix in JSON:
        return read_json(lines_of(path, entry), name)
    if suffix in YAML:
        require_size(path)
        return _read_yaml("".join(lines_of(path, entry)), name)
    if suffix in TABLES:
        from seatrial.suite.formats.workbooks import read_workbook

        return read_workbook(path, sheet, columns)
    if suffix == ".parquet":
        from seatrial.suite.formats.parquet import read_parquet

        return read_parquet(path)
    kinds = ".csv, .tsv, .xlsx, .jsonl, .json, .yaml or .parquet"
    raise InputError(f"cannot read cases from {name}. Save it as {kinds}.")


def _read_yaml(text: str, file: str) -> Iterator[Row]:
    """Read a list of cases, a mapping that holds one, or a single case."""
    written = parse_yaml(text, file)
    if isinstance(written, Block) and (key := case_list(written, written.where)):
        written = written[key]
    if not written:
        return
    entries = written if isinstance(written, list) else [written]
    for index, entry in enumerate(entries):
        if not isinstance(entry, Block):
            where = locate(entries, index, Where(file, 1))
            raise InputError(f"a case is a mapping with `input`, not {quote(entry)}.", where)
        yield entry, entry.where
