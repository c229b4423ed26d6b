"""Reads the rows of any file, be it cases, a log or a sheet of labels, as a stream."""

import math
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from seatrial.errors import InputError, Where
from seatrial.settings.locations import Block, locate
from seatrial.suite.formats.json import case_list, read_json
from seatrial.suite.formats.tables import Columns, Row, read_table
from seatrial.suite.formats.yaml import parse_yaml
from seatrial.util.extras import require_extra
from seatrial.util.files import shown
from seatrial.util.reading import MAX_FILE_BYTES, FileEntry, lines_of, require_size
from seatrial.util.wording import quote, shorten

DELIMITED = (".csv", ".tsv")
JSON = (".json", ".jsonl", ".ndjson")
YAML = (".yaml", ".yml")
TABLES = (*DELIMITED, ".xlsx", ".xlsm")  # whose every value is text

MAX_ROWS = 5_000_000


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


def read_parquet(path: Path) -> Iterator[Row]:
    """Read each row with its place, in which its number stands in for a line."""
    require_extra("parquet", "a Parquet file")
    from pyarrow import ArrowException, parquet

    name = shown(path)
    number = 0
    size = 0
    too_large = InputError(
        f"{name} is over the limit of {MAX_ROWS:,} rows, or 1 GB unpacked. Split it."
    )
    try:
        with path.open("rb") as content, parquet.ParquetFile(content) as file:
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            if (
                file.metadata.num_rows > MAX_ROWS
                or sum(g.total_byte_size for g in groups) > MAX_FILE_BYTES
            ):
                raise too_large
            # A repeated value is stored once, so the real size shows only as the rows are read.
            for batch in file.iter_batches(64):
                size += batch.nbytes
                if size > MAX_FILE_BYTES:
                    raise too_large
            for batch in file.iter_batches(1024):
                for row in batch.to_pylist():
                    number += 1
                    yield _plain(row), Where(name, number)
    except (ArrowException, OSError, ValueError) as error:
        raise InputError(f"{name} cannot be read as Parquet: {shorten(str(error), 200)}") from None


def _plain(value: Any) -> Any:
    """Return a Parquet value as data that JSON could hold."""
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, float):  # pandas makes floats of whole numbers, and NaN of gaps
        if not math.isfinite(value):
            return None
        return int(value) if value.is_integer() else value
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return value if value is None or isinstance(value, str | int) else str(value)
