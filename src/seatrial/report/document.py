"""A report's content, apart from how it is written: for a terminal, as Markdown or as a page.

Every text is masked as it comes in, so no writer and no caller has to remember to.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from enum import IntEnum
from typing import Any, NamedTuple

from seatrial.masking import mask, mask_secrets

Piece = str | tuple[str, str]  # text, or text and its style


class Priority(IntEnum):
    """What is left out first where there is not room for all: the highest."""

    ALWAYS = 0
    EXAMPLE = 1
    FURTHER = 2
    CONTEXT = 3
    SPARE = 4
    DETAIL = 5  # never on a brief screen


class Link(NamedTuple):
    """Leads from a sentence to its cases, on a page that has them."""

    scenario: str | None
    facet: str
    cases: int
    order: str | None = None


class Banner(NamedTuple):
    """A verdict's status, with the reason for it."""

    status: str
    text: str


class Heading(NamedTuple):
    text: str


class Paragraph(NamedTuple):
    """A line of styled pieces. One that starts with spaces belongs to the one above."""

    pieces: list[tuple[str, str]]
    hang: int | None = 2  # the indent where a terminal wraps it; None so that it can be copied
    link: Link | None = None

    @property
    def text(self) -> str:
        return "".join(text for text, _ in self.pieces)


class Items(NamedTuple):
    lines: list[str]


class Excerpt(NamedTuple):
    """A text that is shown as it is, beside its name."""

    name: str
    text: str
    style: str = ""


class Diff(NamedTuple):
    """Lines that went (-) and came (+)."""

    title: str
    lines: list[str]


class Table(NamedTuple):
    """Rows under their headings. The last cell of a short row takes the rest of it."""

    head: list[str]
    rows: list[list[str]]
    figures: range = range(0)  # the columns that are numbers
    is_quoted: bool = False  # its cells are the words of users and models


Block = Banner | Heading | Paragraph | Items | Excerpt | Diff | Table


class Document:
    """Blocks in order, each with a priority.

    One that `is_local` is for the user's own eyes, so personal data stays in it.
    """

    def __init__(self, *, is_local: bool = False) -> None:
        self._safe: Callable[[str], str] = mask_secrets if is_local else mask
        self._blocks: list[tuple[Block, int]] = []

    def __iter__(self) -> Iterator[Block]:
        return (block for block, _ in self._blocks)

    def banner(self, status: str, text: str) -> None:
        self._blocks.append((Banner(status, self._safe(text)), Priority.ALWAYS))

    def line(
        self, *pieces: Piece, hang: int | None = 2, link: Link | None = None, priority: int = 0
    ) -> None:
        styled = (piece if isinstance(piece, tuple) else (piece, "") for piece in pieces)
        safe = [(self._safe(text), style) for text, style in styled]
        self._blocks.append((Paragraph(safe, hang, link), priority))

    def message(self, *pieces: Piece, text: str, style: str = "", **options: Any) -> None:
        """Add a line that ends in an error's text, and any lines that follow a colon in that."""
        first, colon, rest = text.partition(":\n")
        self.line(*pieces, (first + colon.strip(), style), **options)
        if rest:
            self.excerpt("", rest, "dim")

    def gap(self, priority: int = 0) -> None:
        """Add a blank line, which only a terminal needs."""
        self.line(priority=priority)

    def section(
        self, title: str, lines: Sequence[str] = (), most: int = 5, priority: int = 0
    ) -> None:
        """Add a heading, and the first lines under it."""
        self._blocks.append((Heading(self._safe(title)), priority))
        self.items(lines, most, priority)

    def items(self, lines: Sequence[str], most: int = 200, priority: int = 0) -> None:
        """Add a list of the first `most` lines, and count the rest."""
        shown = list(map(self._safe, lines[:most]))
        if len(lines) > most:
            shown.append(f"and {len(lines) - most:,} more")
        if shown:
            self._blocks.append((Items(shown), priority))

    def excerpt(self, name: str, text: str, style: str = "") -> None:
        self._blocks.append((Excerpt(name, self._safe(text), style), Priority.ALWAYS))

    def diff(self, title: str, lines: Sequence[str], priority: int = 0) -> None:
        self._blocks.append((Diff(self._safe(title), list(map(self._safe, lines))), priority))

    def table(
        self,
        head: Sequence[str],
        rows: Iterable[Sequence[str]],
        figures: range = range(0),
        *,
        is_quoted: bool = False,
        priority: int = 0,
    ) -> None:
        if safe := [list(map(self._safe, row)) for row in rows]:
            self._blocks.append((Table(list(head), safe, figures, is_quoted), priority))

    def fit(
        self, room: int, size: Callable[[Block], int], below: int = Priority.DETAIL + 1
    ) -> None:
        """Leave out blocks, the least wanted and the last first, until the rest fit."""
        blocks = [each for each in self._blocks if each[1] < below]
        sizes = [size(block) for block, _ in blocks]
        excess = sum(sizes) - room
        dropped = set()
        for at in sorted(range(len(blocks)), key=lambda at: (-blocks[at][1], -at)):
            if excess > 0 and blocks[at][1]:
                dropped.add(at)
                excess -= sizes[at]
        self._blocks = [each for at, each in enumerate(blocks) if at not in dropped]
