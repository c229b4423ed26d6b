"""Lines for a terminal. Nothing that goes in is ever read as markup or as an escape code."""

from collections.abc import Iterable, Sequence

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from seatrial.core.errors import shorten
from seatrial.report.rows import Row
from seatrial.report.words import inert

STYLES = {
    "pass": "green",
    "improved": "green",
    "regressed": "red",
    "inconclusive": "yellow",
    "unmeasured": "magenta",
    "steady": "dim",
    "not tested": "dim",
}
WIDEST_NAME = 44

Piece = str | tuple[str, str]  # text, or text and its style


class Screen:
    def __init__(self) -> None:
        self._lines: list[tuple[Text, int | None]] = []

    def line(self, *pieces: Piece, hang: int | None = 2) -> None:
        """A long line wraps, indented by `hang`. With None it is left for the terminal to fold."""
        styled = (piece if isinstance(piece, tuple) else (piece, "") for piece in pieces)
        text = Text.assemble(
            *((inert(words).replace("\n", "\\n"), style) for words, style in styled)
        )
        text.rstrip()
        self._lines.append((text, hang))

    def gap(self) -> None:
        if self._lines and self._lines[-1][0].plain:
            self.line()

    def section(self, title: str, lines: Sequence[str] = (), most: int = 5) -> None:
        self.gap()
        self.line((title, "bold"))
        for line in lines[:most]:
            self.line(f"  {line}", hang=4)
        if len(lines) > most:
            self.line((f"  and {len(lines) - most:,} more", "dim"))

    def block(self, name: str, text: str, style: str = "") -> None:
        """Text of several lines, beside its name."""
        for number, line in enumerate(text.split("\n")):
            self.line((f"  {'' if number else name:<11}", "dim"), (line, style), hang=13)

    def table(self, columns: Sequence[str], rows: Iterable[Row]) -> None:
        rows = [Row("", "", tuple(columns)), *rows]
        names = [shorten(inert(row.name), WIDEST_NAME) for row in rows]
        figures = [(name, *row.cells) for name, row in zip(names, rows, strict=True) if row.cells]
        widths = [max(map(cell_len, column)) for column in zip(*figures, strict=True)]
        self.gap()
        for place, (name, row) in enumerate(zip(names, rows, strict=True)):
            is_first = place and row.dimension != rows[place - 1].dimension
            dimension = (f"{row.dimension if is_first else '':<12}", "bold")
            if not row.cells:
                self.line(dimension, (row.name, "dim"), hang=12)
            elif len(figures) > 1:
                cells = "".join(f"  {c:>{w}}" for c, w in zip(row.cells, widths[1:], strict=True))
                style = STYLES.get(row.status, "" if place else "dim")
                body = name + " " * (widths[0] - cell_len(name)) + cells
                plain = row.status in ("steady", "not tested")
                self.line(
                    dimension, (body, "" if plain else style), (f"  {row.status}", style), hang=None
                )

    def print(self, console: Console) -> None:
        for text, hang in self._lines:
            if hang is None or not console.is_terminal or text.cell_len <= console.width:
                console.print(text, soft_wrap=True)
                continue
            first, *_ = text.wrap(console, console.width)
            console.print(first, soft_wrap=True)
            for more in text[len(first) :].wrap(console, max(console.width - hang, 20)):
                console.print(Text(" " * hang) + more, soft_wrap=True)

    def __str__(self) -> str:
        return "\n".join(text.plain for text, _ in self._lines)
