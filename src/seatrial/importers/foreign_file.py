"""Reads the file to import, as one document or as rows."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from seatrial.errors import InputError, Where
from seatrial.settings.build import typed
from seatrial.suite.formats.json import json_value
from seatrial.suite.formats.rows import YAML, rows_of
from seatrial.suite.formats.yaml import parse_yaml
from seatrial.suite.layout import ANY_HEADER, snake
from seatrial.util.files import shown
from seatrial.util.reading import read_text


class ForeignFile:
    """Another tool's file, which each format looks at in the way that suits it."""

    def __init__(self, path: Path, scorer: str | None = None) -> None:
        if not path.is_file():
            raise InputError(f"there is no file {shown(path)}.")
        self.path = path
        self.scorer = scorer
        self.where = Where(shown(path))  # of the row in hand

    @cached_property
    def document(self) -> Any:
        """The value of a YAML or JSON file that is one value, and otherwise None."""
        return document_at(self.path)

    def rows(self) -> Iterator[dict[str, Any]]:
        """Yield each row's filled values, under keys in one spelling, such as expected_output."""
        for row, where in rows_of(self.path, ANY_HEADER):
            self.where = where
            yield {
                snake(key): value for key, value in typed(row).items() if value not in (None, "")
            }

    @cached_property
    def keys(self) -> set[str]:
        """The keys of the document or of its first row, by which its format is told."""
        if isinstance(self.document, dict) and self.document.keys() & {"prompts", "tests", "cases"}:
            return set(self.document)
        first = next(rows_of(self.path, ANY_HEADER), None)
        return set(map(snake, first[0])) if first else set()


def document_at(path: Path) -> Any:
    """Return the value of a YAML or JSON file that is one value, and otherwise None."""
    if path.suffix.lower() in YAML:
        return typed(parse_yaml(read_text(path), shown(path)))
    if path.suffix.lower() == ".json":
        return json_value(read_text(path), shown(path))
    return None
