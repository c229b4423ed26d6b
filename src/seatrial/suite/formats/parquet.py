"""Reads a Parquet file's rows."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from seatrial.errors import InputError, Where
from seatrial.suite.formats.tables import Row
from seatrial.util.extras import require_extra
from seatrial.util.files import shown
from seatrial.util.reading import MAX_FILE_BYTES
from seatrial.util.wording import shorten

MAX_ROWS = 5_000_000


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
