"""Reads YAML with its text as typed and its line numbers. No tag builds an object."""

import re
from typing import Any

import yaml

from seatrial.errors import InputError, Where
from seatrial.settings.locations import Bare, Block, Items
from seatrial.util.wording import caution, quote

MAX_DEPTH = 64
MAX_ALIASED_VALUES = 2_000_000

_QUOTES = "If this is text, put it in quotes."
# A comment has a space after its #, or stands further off, or is a note such as #TODO.
_NO_COMMENT = re.compile(
    r" #(?!#|TODO|FIXME|NOTE|XXX|noqa)(?P<is_a_value>(?=\w*\d|\S+\s*$))?\w.*", re.IGNORECASE
)
_OF_TEXT = re.compile(
    r"input|expected|prompt|system|criteria|(not_)?(contains|starts_with|regex|facts|prohibited)"
)
Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


def parse_yaml(text: str, file: str, first_line: int = 1) -> Any:
    """Parse a YAML document that starts on `first_line` of a file."""
    reader = _Reader(text, file, first_line)
    try:
        return reader.document()
    except yaml.MarkedYAMLError as error:
        marks = [mark for mark in (error.context_mark, error.problem_mark) if mark]
        # An unclosed quote or bracket is noticed far below the line that has the slip.
        is_unclosed = re.search("flow|quoted|simple key", error.context or "")
        line = marks[0 if is_unclosed else -1].line
        cure = _cure("\n".join(text.split("\n")[max(line - 1, 0) : line + 1]), str(error.problem))
        where = Where(file, line + first_line)
        raise InputError(f"invalid YAML: {error.problem}. {cure}", where) from None
    except yaml.YAMLError:
        control = re.search("[\0-\x08\x0b-\x1f\x7f-\x9f\ufffe\uffff]", text)
        line = text.count("\n", 0, control.start() if control else 0)
        message = "YAML cannot hold this control character. Remove it."
        raise InputError(message, Where(file, line + first_line)) from None


def _cure(lines: str, problem: str) -> str:
    """Suggest how to mend a syntax error, from the lines around it."""
    if re.search(r"(?m)^ *\t", lines):
        return "Indent with spaces, not tabs."
    if "\u00a0" in lines:
        return "This line or the one above has a no-break space. Replace it with an ordinary one."
    if "escape" in problem:
        return "Put text with backslashes in single quotes."
    if "```" in lines:
        return "Remove the Markdown code fence."
    return "Check the indentation, and put quotes around text that holds any of : , { } [ ] #"


class _Reader:
    """Builds values from YAML's events, within the limits on depth and on aliases."""

    def __init__(self, text: str, file: str, first_line: int) -> None:
        self._events = yaml.parse(text, Loader)
        self._file = file
        self._lines = text.split("\n") if "#" in text else []
        self._first_line = first_line
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._values = self._aliased = 0
        self._previous: Any = None
        self._key = ""  # the latest

    def document(self) -> Any:
        """Return the value of the only document, or None if it is empty."""
        documents: list[Any] = []
        for event in self._events:
            if isinstance(event, yaml.NodeEvent) and (value := self._value(event, 0)) is not None:
                if documents:
                    raise self._error("a second YAML document starts here. Remove the ---.", event)
                documents.append(value)
        return documents[0] if documents else None

    def _value(self, event: Any, depth: int) -> Any:
        """Read the value that starts with this event, and remember it if it has an anchor."""
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event)
        if depth > MAX_DEPTH:
            raise self._error(f"nesting is over the limit of {MAX_DEPTH} levels.", event)
        if event.tag and not re.fullmatch(r"tag:yaml.org,2002:[a-z]+", event.tag):
            raise self._error(f"YAML tags such as {event.tag} are not read. {_QUOTES}", event)
        before = self._values
        self._values += 1 + len(getattr(event, "value", "")) // 50  # a long text counts as many
        if isinstance(event, yaml.ScalarEvent):
            value: Any = self._scalar(event)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = self._items(event, depth + 1)
        else:
            value = self._block(event, depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = value, self._values - before
        return value

    def _alias(self, event: Any) -> Any:
        """Return an anchor's value, and count its size towards the limit."""
        if event.anchor not in self._anchors:
            raise self._error(f"no anchor &{event.anchor} stands above this. {_QUOTES}", event)
        value, size = self._anchors[event.anchor]
        self._values += size
        self._aliased += size
        if self._aliased > MAX_ALIASED_VALUES:
            raise self._error(f"aliases expand to over {MAX_ALIASED_VALUES:,} values.", event)
        return value

    def _scalar(self, event: Any) -> str | None:
        """Return a scalar as text, refusing a number such as 1,000 that a comma has split."""
        previous = self._previous
        self._previous = None if event.style else event
        if event.style or event.tag == "tag:yaml.org,2002:str":
            return str(event.value)
        if self._lines:
            self._require_its_end(event)
        if (
            previous
            and previous.end_mark.index + 1 == event.start_mark.index
            and previous.end_mark.line == event.start_mark.line
            and previous.value[-1:].isdigit()
            and re.match(r"\d{3}(?!\d)", event.value)
        ):
            raise self._error(
                f"the comma splits {previous.value},{event.value} in two. Put it in quotes or, "
                "if these are two values, add a space after the comma.",
                event,
            )
        return Bare(event.value) if event.value else None

    def _require_its_end(self, event: Any) -> None:
        """Refuse an unquoted text that a # cuts short, as in `Order #123`. Warn of any other."""
        end = event.end_mark
        line = self._lines[end.line] if end.line < len(self._lines) else ""
        lost = _NO_COMMENT.match(line, end.column)
        if lost and (event.value or lost["is_a_value"] is not None):
            where = Where(self._file, end.line + self._first_line)
            taken = f"YAML takes {quote(lost[0].strip())} for a comment, and leaves it out."
            cure = "If it is part of the text, put the text in quotes."
            is_text = _OF_TEXT.fullmatch(self._key) or re.match(r" #\w*\d", lost[0])
            if is_text:
                raise InputError(f"{taken} {cure} If not, put a space after the #.", where)
            caution("a #", f"{taken} {cure}", where)

    def _items(self, start: Any, depth: int) -> Items:
        """Read a list, without its empty items."""
        items = Items()
        lines: dict[str | int, int] = {}
        items.where = Where(self._file, self._line(start), lines)
        while not isinstance(event := next(self._events), yaml.SequenceEndEvent):
            if (value := self._value(event, depth)) is not None:
                lines[len(items)] = self._line(event)
                items.append(value)
        return items

    def _block(self, start: Any, depth: int) -> Block:
        """Read a mapping, with any that `<<` merges into it."""
        block = Block()
        lines: dict[str | int, int] = {}
        block.where = Where(self._file, self._line(start), lines)
        while not isinstance(event := next(self._events), yaml.MappingEndEvent):
            if not isinstance(key := self._value(event, depth), str):
                raise self._error("a value that starts with {{ needs quotes around it.", event)
            key = self._key = str(key)
            value = self._value(next(self._events), depth)
            if key in lines:
                raise self._error(f"`{key}` is already on line {lines[key]}. Keep one.", event)
            if key != "<<":
                block[key] = value
                lines[key] = self._line(event)
                continue
            mappings = value if isinstance(value, list) else [value]
            for merged in mappings:
                if not isinstance(merged, dict):
                    raise self._error("`<<` merges a mapping, or a list of them.", event)
                block.update({name: each for name, each in merged.items() if name not in block})
        return block

    def _line(self, event: Any) -> int:
        return int(event.start_mark.line) + self._first_line

    def _error(self, message: str, event: Any) -> InputError:
        return InputError(message, Where(self._file, self._line(event)))
