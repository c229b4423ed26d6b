"""Lines for a terminal. Nothing that goes in is ever read as markup or as an escape code."""

import os
import shutil
import textwrap
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.text import Text

from seatrial.report.rows import Row
from seatrial.text.cells import inert
from seatrial.util.wording import shorten

STYLES = {
    "pass": "green",
    "improved": "green",
    "regressed": "red",
    "inconclusive": "yellow",
    "waived": "yellow",
    "unmeasured": "magenta",
    "steady": "dim",
    "not tested": "dim",
}
WIDEST_NAME = 44

Piece = str | tuple[str, str]  # text, or text and its style


class _Line(NamedTuple):
    text: Text
    hang: int | None
    spare: int


class Screen:
    """Styled lines, gathered to be printed together or read as plain text."""

    def __init__(self) -> None:
        self._lines: list[_Line] = []
        self._width = shutil.get_terminal_size().columns if os.isatty(1) else 1000

    def line(self, *pieces: Piece, hang: int | None = 2, spare: int = 0) -> None:
        """Add a line.

        A long one wraps, indented by `hang`. With None it is left for the terminal to fold.
        One that is `spare` may be left out by `fit`.
        """
        styled = (piece if isinstance(piece, tuple) else (piece, "") for piece in pieces)
        text = Text.assemble(
            *((inert(words).replace("\n", "\\n"), style) for words, style in styled)
        )
        text.rstrip()
        self._lines.append(_Line(text, hang, spare))

    def fit(self, rows: int, columns: int) -> None:
        """Leave out spare lines, the most spare and the last first, until the rest fit."""
        heights = [_height(line, columns) for line in self._lines]
        excess = sum(heights) - rows
        dropped = set()
        for at in sorted(range(len(heights)), key=lambda at: (-self._lines[at].spare, -at)):
            if excess > 0 and self._lines[at].spare:
                dropped.add(at)
                excess -= heights[at]
        self._lines = [line for at, line in enumerate(self._lines) if at not in dropped]

    def gap(self) -> None:
        """Add a blank line, unless at the top or after another."""
        if self._lines and self._lines[-1][0].plain:
            self.line()

    def section(self, title: str, lines: Sequence[str] = (), most: int = 5) -> None:
        """Add a title and the first `most` lines under it, and count the rest."""
        self.gap()
        self.line((title, "bold"))
        for line in lines[:most]:
            self.line(f"  {line}", hang=4)
        if len(lines) > most:
            self.line((f"  and {len(lines) - most:,} more", "dim"))

    def block(self, name: str, text: str, style: str = "") -> None:
        """Add a text of several lines, beside its name."""
        for number, line in enumerate(text.split("\n")):
            self.line((f"  {'' if number else name:<11}", "dim"), (line, style), hang=13)

    def table(self, columns: Sequence[str], rows: Iterable[Row]) -> None:
        """Add a table of rows under their dimensions, fitted to the terminal's width."""
        rows = [Row("", "", tuple(columns)), *rows]
        gap = "  "
        widest = max(cell_len(inert(row.name)) for row in rows if row.cells)
        room = self._width - _beside_names(rows, gap)
        if room < min(widest, WIDEST_NAME):  # in a narrow terminal, n goes first
            rows = [
                r._replace(cells=tuple(c.replace(" to ", "..") for c in r.cells[:3])) for r in rows
            ]
            gap = " "
            room = self._width - _beside_names(rows, gap)
        width = max(min(widest, WIDEST_NAME, room), 12)
        widths = _widths(rows)
        self.gap()
        for place, row in enumerate(rows):
            is_first = place and row.dimension != rows[place - 1].dimension
            dimension = (f"{row.dimension if is_first else '':<12}", "bold")
            if not row.cells:
                self.line(dimension, (row.name, "dim"), hang=12)
            elif any(each.cells for each in rows[1:]):
                name = set_cell_size(shorten(inert(row.name), width), width)
                cells = "".join(f"{gap}{c:>{w}}" for c, w in zip(row.cells, widths, strict=True))
                style = STYLES.get(row.status, "" if place else "dim")
                body = (name + cells, "" if row.status in ("steady", "not tested") else style)
                self.line(dimension, body, (gap + row.status, style), hang=None)

    def print(self, console: Console) -> None:
        """Print the lines, wrapping long ones only on a terminal."""
        for text, hang, _ in self._lines:
            if hang is None or not console.is_terminal or text.cell_len <= console.width:
                console.print(text, soft_wrap=True)
                continue
            first, *_ = text.wrap(console, console.width)
            console.print(first, soft_wrap=True)
            for more in text[len(first) :].wrap(console, max(console.width - hang, 20)):
                console.print(Text(" " * hang) + more, soft_wrap=True)

    def __str__(self) -> str:
        return "\n".join(text.plain for text, *_ in self._lines)


def _height(line: _Line, columns: int) -> int:
    """Return the rows that a line takes in a terminal so wide."""
    if line.hang is None:
        return max(-(-line.text.cell_len // columns), 1)
    return max(len(textwrap.wrap(line.text.plain, columns, subsequent_indent=" " * line.hang)), 1)


def _widths(rows: list[Row]) -> list[int]:
    return [max(map(len, cells)) for cells in zip(*(r.cells for r in rows if r.cells), strict=True)]


def _beside_names(rows: list[Row], gap: str) -> int:
    """Return the width that a table takes up, apart from its column of names."""
    status = max(len(row.status) for row in rows)
    return 12 + sum(len(gap) + width for width in (*_widths(rows), status))
