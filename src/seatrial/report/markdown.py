"""Writes a document as Markdown. No text in it can mention anyone or add markup."""

import re

from seatrial.report.document import (
    Banner,
    Block,
    Diff,
    Document,
    Excerpt,
    Heading,
    Items,
    Paragraph,
    Table,
)
from seatrial.text.cells import inert
from seatrial.util.wording import shorten

LONGEST = 5000  # characters of one paragraph or cell
COMMENT_BYTES = 60_000  # GitHub refuses a comment of over 65,536 characters

_SIGNS = {"pass": "✅", "regressed": "❌", "inconclusive": "⚠️", "unmeasured": "⛔", "waived": "✍️"}
_LIVE = re.compile(r"[@<\]#]|:(?=//)|(?i:www|gh(?=-\d))")


def as_markdown(document: Document, title: str | None = None) -> str:
    """Write a document. With no `title` it is a comment, whose headings are small."""
    parts = [f"# {_prose(title)}"] if title else []
    for block in document:
        text = _block(block, is_titled=bool(title))
        if parts and text.startswith("- ") and parts[-1].rpartition("\n")[2].startswith("- "):
            parts[-1] += f"\n{text}"
        elif text:
            parts.append(text)
    return "\n\n".join(parts) + "\n"


def fit_to_a_comment(document: Document) -> None:
    document.fit(COMMENT_BYTES, lambda block: len(_block(block, is_titled=False).encode()) + 2)


def _block(block: Block, *, is_titled: bool) -> str:
    longest = LONGEST if is_titled else 600
    match block:
        case Banner(status, text):
            return f"### {_SIGNS[status]} seatrial: {status}\n\n**{_prose(text, longest)}**"
        case Heading(text):
            return f"## {_prose(text)}" if is_titled else f"**{_prose(text)}**"
        case Items(lines):
            return "\n".join(f"- {_prose(line, longest)}" for line in lines)
        case Excerpt(name, text):
            indented = (f"    {_dead(shorten(line, 1000))}" for line in text.split("\n"))
            return "\n".join([_prose(name), "", *indented])
        case Diff(title, lines):
            dead = (_dead(line).replace("`", "ˋ") for line in lines)
            return f"**{_prose(title)}**\n\n```diff\n" + "\n".join(dead) + "\n```"
        case Table():
            return _table(block, longest)
        case Paragraph(pieces):
            said = " ".join(_piece(text, style, longest) for text, style in pieces if text.strip())
            return f"- {said}" if block.text.startswith(" ") else said


def _piece(text: str, style: str, longest: int) -> str:
    if style in ("del", "ins"):
        return f"<{style}>{_code(text, longest)}</{style}>"
    return f"**{_prose(text, longest)}**" if style == "bold" else _prose(text, longest)


def _table(table: Table, longest: int) -> str:
    def written(cell: str) -> str:
        if table.is_quoted:
            return cell and _code(cell)
        return f"{_SIGNS[cell]} **{cell}**" if cell in _SIGNS else _prose(cell, longest)

    count = len(table.head)
    rule = ["--:" if at in table.figures else "---" for at in range(count)]
    body = ([*map(written, row), *[""] * (count - len(row))] for row in table.rows)
    return "\n".join(f"| {' | '.join(row)} |" for row in (table.head, rule, *body))


def _code(text: str, length: int = 80) -> str:
    # A zero-width space keeps a mention or a tag dead even for a tool that ignores code spans.
    text = _dead(shorten(text, length))
    return "`" + (text.replace("`", "ˋ").replace("|", "¦") or " ") + "`"


def _prose(text: str, length: int = LONGEST) -> str:
    """Write a sentence of seatrial's own, which may quote anything. Its `code` stays code."""
    parts = shorten(text, length).split("`")
    return "".join(
        _code(part, 200) if place % 2 and place < len(parts) - 1 else _escaped(part)
        for place, part in enumerate(parts)
    )


def _escaped(text: str) -> str:
    text = _dead(text).replace("&", "&amp;").replace("<", "&lt;")
    return re.sub(r"[\\*\[\]|~$]|(?<!\w)_+|_+(?!\w)|^[#>]", lambda m: "\\" + "\\".join(m[0]), text)


def _dead(text: str) -> str:
    """Return a text in which nothing can be taken for a mention or a link."""
    return _LIVE.sub("\\g<0>\u200b", inert(text))
