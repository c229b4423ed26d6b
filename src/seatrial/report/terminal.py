"""Writes a document for a terminal. Nothing in it is ever read as markup or as an escape code."""

import os
import shutil
import textwrap
from collections.abc import Iterator

from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.text import Text

from seatrial.report.document import (
    Banner,
    Block,
    Diff,
    Document,
    Excerpt,
    Heading,
    Items,
    Paragraph,
    Priority,
    Table,
)
from seatrial.text.cells import inert
from seatrial.util.wording import shorten

ROWS = 24  # of a brief screen
COLUMNS = 80
NARROWEST_COLUMN = 12
STYLES = {
    "pass": "green",
    "improved": "green",
    "regressed": "red",
    "inconclusive": "yellow",
    "waived": "yellow",
    "unmeasured": "magenta",
    "steady": "dim",
    "not tested": "dim",
    "del": "red",
    "ins": "green",
}


def as_text(document: Document) -> str:
    return "\n".join(_styled(line).plain for line in _lines(document))


def show(document: Document, console: Console) -> None:
    """Print a document, wrapping long lines only on a terminal."""
    for line in _lines(document):
        text, hang = _styled(line), line.hang
        if hang is None or not console.is_terminal or text.cell_len <= console.width:
            console.print(text, soft_wrap=True)
            continue
        first, *_ = text.wrap(console, console.width)
        console.print(first, soft_wrap=True)
        for more in text[len(first) :].wrap(console, max(console.width - hang, 20)):
            console.print(Text(" " * hang) + more, soft_wrap=True)


def fit_to_a_screen(document: Document) -> None:
    def height(block: Block) -> int:
        return sum(map(_height, _lines_of(block)))

    document.fit(ROWS, height, below=Priority.DETAIL)


def _height(line: Paragraph) -> int:
    text = _styled(line)
    if line.hang is None:
        return max(-(-text.cell_len // COLUMNS), 1)
    return max(len(textwrap.wrap(text.plain, COLUMNS, subsequent_indent=" " * line.hang)), 1)


def _styled(line: Paragraph) -> Text:
    pieces = (
        (_marked(inert(text).replace("\n", "\\n"), style), STYLES.get(style, style))
        for text, style in line.pieces
    )
    text = Text.assemble(*pieces)
    text.rstrip()
    return text


def _marked(text: str, style: str) -> str:
    """Mark what went or came as git does, since a log has no colour."""
    if style not in ("del", "ins") or not (words := text.strip()):
        return text
    return text.replace(words, f"[-{words}-]" if style == "del" else f"{{+{words}+}}", 1)


def _lines(document: Document) -> Iterator[Paragraph]:
    """Yield every line, with no blank one at the top or after another."""
    follows_text = False
    for block in document:
        for line in _lines_of(block):
            if line.pieces or follows_text:
                yield line
            follows_text = bool(line.pieces)


def _lines_of(block: Block) -> Iterator[Paragraph]:
    match block:
        case Banner(status, text):
            badge = (f" {status.upper()} ", f"bold reverse {STYLES[status]}")
            yield Paragraph([badge, (f" {text}", "bold")])
        case Heading(text):
            yield from (Paragraph([]), Paragraph([(text, "bold")]))
        case Items(lines):
            yield from (Paragraph([(f"  {line}", "")], hang=4) for line in lines)
        case Excerpt(name, text, style):
            for number, line in enumerate(text.split("\n")):
                yield Paragraph(
                    [(f"  {'' if number else name:<11}", "dim"), (line, style)], hang=13
                )
        case Diff(title, lines):
            yield Paragraph([(title, "bold")])
            for line in lines:
                yield Paragraph(
                    [(f"  {line}", {"-": "red", "+": "green"}.get(line[0], "dim"))], hang=4
                )
        case Table():
            yield Paragraph([])
            yield from _table(block)
        case Paragraph():
            yield block


def _table(table: Table) -> Iterator[Paragraph]:
    """Lay out a table. In a narrow terminal it closes up, and its widest text is shortened."""
    room = shutil.get_terminal_size().columns if os.isatty(1) else 1000
    rows = [
        [" ".join(inert(cell).split("\n")) for cell in row] for row in (table.head, *table.rows)
    ]
    count = len(table.head)
    gap = "  "
    if sum(_widths(rows, count)) + len(gap) * count > room:
        gap = " "
        rows = [
            [c.replace(" to ", "..") if at in table.figures else c for at, c in enumerate(row)]
            for row in rows
        ]
    widths = _widths(rows, count)
    texts = [at for at in range(count) if at not in table.figures]
    while sum(widths) + len(gap) * (count - 1) > room and texts:
        widest = max(texts, key=widths.__getitem__)
        if widths[widest] <= NARROWEST_COLUMN:
            break
        widths[widest] -= 1
    for place, row in enumerate(rows):
        first, *rest = (
            cell.rjust(width) if at in table.figures else set_cell_size(shorten(cell, width), width)
            for at, (cell, width) in enumerate(zip(row, widths, strict=False))
        )
        if len(row) < count:
            yield Paragraph(
                [(first + gap, "bold"), (" ".join(row[1:]), "dim")], hang=widths[0] + len(gap)
            )
        else:
            style = "dim" if not place else row[-1] if row[-1] in STYLES else ""
            yield Paragraph(
                [(first + gap, "bold" if place else "dim"), (gap.join(rest), style)], hang=None
            )


def _widths(rows: list[list[str]], count: int) -> list[int]:
    """Return each column's width. The last cell of a short row widens none."""
    fitted = [row if len(row) == count else row[:-1] for row in rows]
    return [max(cell_len(row[at]) for row in fitted if at < len(row)) for at in range(count)]
