"""Reads a production log, be it a table, JSON or a trace, as requests with their replies."""

import json
import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from seatrial.errors import InputError, Where
from seatrial.logs.contents import (
    Answered,
    Asked,
    UnreadableError,
    is_broken,
    is_prose,
    parsed,
    reply_in,
    request_in,
)
from seatrial.logs.outcomes import Amounts, failure_in, tells_of_failure, with_amounts
from seatrial.logs.spans import Span, has_spans, is_aside, trees_in
from seatrial.masking import mask
from seatrial.model.suite import Message, look_up
from seatrial.settings.build import fold_key
from seatrial.suite.formats.rows import rows_of
from seatrial.suite.formats.tables import Row
from seatrial.suite.layout import ANY_HEADER, columns_for, ranked_columns, snake
from seatrial.text.objects import follow
from seatrial.util.wording import listing, plural, quote, suggest

NOT_READ = "(not read)"
_SHARED = (".model", ".tools", ".tool.definitions", ".system_instructions")  # by a trace's spans
_OPTIONS = {"input": "--input", "output": "--reply"}


class Entry(NamedTuple):
    """One request in a log. It has no `asked` if it could not be read, and says why."""

    id: str
    asked: Asked | None
    answered: Answered | None
    columns: dict[str, Any]
    where: Where
    keys: tuple[str, ...] = ()  # of the columns that the two were read from
    obstacle: str | None = None  # to its being a case

    @property
    def input(self) -> str | list[Message]:
        """A text or, if there was more before it, messages. The system prompt is the product's."""
        if self.asked is None:
            return NOT_READ
        said = [each for each in self.asked.messages if each["role"] != "system"]
        return said if said[1:] else self.asked.words

    @property
    def output(self) -> str:
        return self.answered.text if self.answered else ""

    @property
    def error(self) -> str | None:
        """Why it counts as a failed request, if it does."""
        answered = self.answered or Answered()
        is_silent = not (answered.text.strip() or answered.calls_a_tool)
        unread = None if self.asked else f"the row cannot be read, as {self.obstacle}"
        return (
            failure_in(self.columns)
            or answered.error
            or unread
            or ("no reply" if is_silent else None)
        )

    def plain(self) -> "Entry":
        """Return this entry without the types that remember how a value was written."""
        return self._replace(columns=json.loads(json.dumps(self.columns, default=str)))


class Log:
    """Goes through a log's entries. `input` and `reply` name their columns.

    If its replies are `structured`, one that is an object is not searched for a text.
    """

    def __init__(
        self,
        path: Path,
        input: str | None = None,
        reply: str | None = None,
        *,
        structured: bool = False,
    ) -> None:
        self.path = path
        self.has_replies = False  # or at least a column for them
        self.unusable = 0  # entries that cannot be cases
        self.columns: dict[str, None] = {}
        self._named = {"input": input, "output": reply}
        self._structured = structured
        self._example: Entry | None = None
        self._layouts: dict[tuple[str, ...], dict[str, list[list[str]]]] = {}

    def __iter__(self) -> Iterator[Entry]:
        own = [fold_key(name) for name in self._named.values() if name]
        rows = rows_of(self.path, ANY_HEADER._replace(inputs=[*own, *ANY_HEADER.inputs]))
        if (first := next(rows, None)) is None:
            raise InputError("this log is empty.", Where(str(self.path)))
        rows = chain([first], rows)
        count = unread = 0
        odd = None
        for entry in self._from_spans(rows) if has_spans(first[0]) else self._from_rows(rows):
            count += 1
            self.unusable += bool(entry.obstacle)
            self.has_replies |= entry.answered is not None
            if entry.asked is None and not failure_in(entry.columns):
                unread += 1
                odd = odd or entry
            elif entry.asked and not (self._example and self._example.output):
                self._example = entry
            yield entry
        if 2 * unread > count or not count:
            raise self._not_understood(odd, unread, first[1])
        if (name := self._named["output"]) and not self.has_replies:
            raise InputError(f"no row has `{name}`. {suggest(name, self.columns)}", first[1])

    def cases(self) -> Iterator[Entry]:
        """Yield the entries that can be cases."""
        return (each for each in self if not each.obstacle)

    def as_read(self) -> str:
        """Show one entry, so that a person can tell whether the log was understood."""
        if (entry := self._example) is None or entry.asked is None:
            return f"No request in {self.path.name} could be read."
        asked, answered = (quote(mask(each), 60) for each in (entry.asked.words, entry.output))
        reply = f"the reply {answered} from `{entry.keys[-1]}`" if entry.output else "no reply"
        return f"Read {entry.where} as the input {asked} from `{entry.keys[0]}`, and {reply}."

    def _not_understood(self, odd: Entry | None, count: int, where: Where) -> InputError:
        names = [*self.columns]
        for key in columns_for("input", odd.columns) if odd else ():
            if odd and isinstance(inner := parsed(odd.columns[key]), dict):
                names[:0] = (f"{key}.{each}" for each in inner)
        why = f" In {plural(count, 'row')}, {odd.obstacle}." if odd else ""
        cure = "Name its column with --input."
        problem = f"no input can be read from {listing(names, 16) or 'this log'}.{why} {cure}"
        return InputError(problem, odd.where if odd else where)

    def _from_rows(self, rows: Iterator[Row]) -> Iterator[Entry]:
        for row, where in rows:
            ids, kind = _own_keys(tuple(row))
            if not (kind and is_aside(str(row[kind]))):
                id = next(filter(None, map(row.get, ids)), None)
                layout = self._layout_of(row)
                plain = _plain_entry(row, layout, str(id or where.line), where)
                yield plain or self._entry(Span(id, None, None, where, row), layout)

    def _layout_of(self, row: dict[str, Any]) -> dict[str, list[list[str]]]:
        """Return the keys that may hold a row's input and its output, the likeliest first."""
        if (layout := self._layouts.get(keys := tuple(row))) is None:
            self.columns |= dict.fromkeys(keys)
            layout = {
                role: [[name]] if name else ranked_columns(role, keys)
                for role, name in self._named.items()
            }
            if len(keys) == 1 and not layout["input"]:
                layout["input"] = [[keys[0]]]
            if len(self._layouts) < 1000:
                self._layouts[keys] = layout
        return layout

    def _entry(self, span: Span, layout: dict[str, list[list[str]]]) -> Entry:
        row = span.fields
        answers = {
            key: reply_in(value, is_structured=self._structured)
            for key, value in _filled(row, layout["output"]).items()
        }
        asks = {}
        obstacle = "its content was not recorded"
        for key, value in _filled(row, layout["input"]).items():
            try:
                asks[key] = request_in(value)
            except UnreadableError as error:
                obstacle = str(error)
        keys = [
            _agreed({key: each.words for key, each in asks.items()}, "input", span.where),
            _agreed({key: each.text for key, each in answers.items()}, "output", span.where),
        ]
        asked, answered = asks.get(keys[0]), answers.get(keys[1])
        if asked and asked.answered and not (answered and any(answered)):
            answered, keys[1] = asked.answered, keys[0]
        elif answered is None and any(key in row for same in layout["output"] for key in same):
            answered = Answered()
        has_media = asked and asked.has_media
        found = "a message holds more than text" if has_media else None if asked else obstacle
        id = str(span.id or span.where.line)
        return Entry(id, asked, answered, row, span.where, tuple(filter(None, keys)), found)

    def _from_spans(self, rows: Iterator[Row]) -> Iterator[Entry]:
        """Yield the topmost spans that can be read. Calls on the same words are one request."""
        for tops in trees_in(rows):
            found: list[tuple[Entry, list[Span]]] = []
            unread: list[Entry] = []
            waiting = tops[::-1]
            while waiting:
                entry = self._of_a_span(span := waiting.pop())
                if entry.asked is None:
                    is_a_request = span.is_a_call or any(self._keys_of(span)["input"])
                    is_a_request |= span in tops and bool(failure_in(span.fields))
                    unread += [entry] if is_a_request else []
                    waiting += span.children[::-1]
                elif found and span.is_a_call and _is_the_same_request(found[-1][0], entry):
                    found[-1][1].append(span)
                else:
                    found.append((entry, [span]))
            for entry, spans in found:
                yield self._whole(entry, spans, tops if len(found) == 1 else spans)
            yield from () if found else unread[:1]

    def _keys_of(self, span: Span) -> dict[str, list[list[str]]]:
        layout = self._layout_of(span.fields)
        own = {role: [] if self._named[role] else span.content(role) for role in layout}
        whole = [key for key in own["input"] if not is_broken(span.fields[key])]
        own = {"input": (whole or own["input"])[:1], "output": own["output"][:1]}
        return {role: [own[role]] if own[role] else layout[role] for role in layout}

    def _of_a_span(self, span: Span) -> Entry:
        return self._entry(span, self._keys_of(span))

    def _whole(self, entry: Entry, spans: list[Span], tops: list[Span]) -> Entry:
        """Return a request with its last reply, and with what its other spans say of it."""
        if failure_in(entry.columns) and spans[1:]:  # a call that was tried again
            return self._whole(self._of_a_span(spans[1]), spans[1:], tops)
        steps = [step for span in spans for step in span.steps()]
        is_the_last_word = not spans[0].is_a_call or steps == spans[:1]
        if not (is_the_last_word and (entry.output or entry.error != "no reply")):
            later = (self._of_a_span(each) for each in reversed(steps[1:]) if each.is_a_call)
            if last := next(
                (each for each in later if each.output or failure_in(each.columns)), None
            ):
                failed = {} if last.output else {"error": last.error}
                entry = entry._replace(answered=last.answered, keys=entry.keys[:1] + last.keys[-1:])
                entry = entry._replace(columns=entry.columns | failed)
        shared = {k: v for e in reversed(steps) for k, v in e.fields.items() if k.endswith(_SHARED)}
        outer = {key: value for key, value in tops[0].fields.items() if value is not None}
        if tops[0].is_a_call and tops[0] not in spans:
            outer = {key: value for key, value in outer.items() if not tells_of_failure(key)}
        failed = {"error": error} if (error := failure_in(outer)) else {}
        return entry._replace(columns=shared | outer | entry.columns | failed | _totals(tops))


@lru_cache(maxsize=1000)
def _own_keys(keys: tuple[str, ...]) -> tuple[list[str], str | None]:
    """Return the keys that may hold a row's id, and the one for its kind of call."""
    named = {snake(key): key for key in keys}
    ids = [named[each] for each in ("id", "request_id", "trace_id") if each in named]
    return ids, named.get("call_type")


def _plain_entry(
    row: dict[str, Any], layout: dict[str, list[list[str]]], id: str, where: Where
) -> Entry | None:
    """Read a row that has two bare texts, as most do, without searching them."""
    match layout["input"], layout["output"]:
        case [[[asking], *_], [[answering], *_]]:
            words, reply = row.get(asking), row.get(answering)
            if is_prose(words) and is_prose(reply):
                asked = Asked([Message(role="user", content=words)])
                return Entry(id, asked, Answered(reply), row, where, (asking, answering))
    return None


def _filled(row: dict[str, Any], ranks: list[list[str]]) -> dict[str, Any]:
    """Return the values in the likeliest columns. An empty object gives way to the next."""
    for keys in ranks:
        values = {key: row[key] if key in row else _at(row, key) for key in keys}
        if any(each not in ({}, "{}") for each in values.values()):
            return {key: each for key, each in values.items() if each not in (None, "")}
    return {}


def _at(row: dict[str, Any], path: str) -> Any:
    """Return what a path such as `choices[0].text` leads to, through any JSON in text."""
    if (found := look_up(row, path)) is not None:
        return found
    column, *steps = path.replace("[", ".[").split(".")
    found = look_up(row, column)
    for step in steps:
        found = follow(parsed(found), step)
    return found


def _agreed(texts: dict[str, str], role: str, where: Where) -> str:
    """Return the column whose text all the others hold too, or stop if there is none."""
    filled = {key: text for key, text in texts.items() if text.strip()} or texts
    if len(filled) < 2:
        return next(iter(filled), "")
    key = min(filled, key=lambda each: len(filled[each]))
    if any(filled[key] not in each for each in filled.values()):
        option = _OPTIONS[role]
        problem = f"the {option[2:]} could be in any of {listing(list(filled))}."
        raise InputError(f"{problem} Name one with {option}.", where)
    return key


def _is_the_same_request(first: Entry, later: Entry) -> bool:
    """Whether a later call puts the same words to a model, in a tool loop or in a prompt."""
    if not (first.asked and later.asked):
        return False
    return bool(re.search(rf"(?<!\w){re.escape(first.asked.words)}(?!\w)", later.asked.words))


def _totals(tops: list[Span]) -> dict[str, float]:
    """Return the time and the cost of some spans. Without a cost, it is their innermost calls'."""
    rows = [with_amounts(each.fields) for each in tops]
    steps = (each for top in tops for each in top.steps(with_asides=True))
    innermost = [with_amounts(e.fields) for e in steps if not any(c.is_a_call for c in e.children)]
    totals = {"latency": _sum_of("latency", rows)}
    totals["cost"] = _sum_of("cost", rows) or _sum_of("cost", innermost)
    return {name: total for name, total in totals.items() if total is not None}


def _sum_of(amount: str, rows: list[dict[str, Any]]) -> float | None:
    values = (Amounts(key, [row]).of(row) for row in rows for key in columns_for(amount, row)[:1])
    known = [each for each in values if each is not None]
    return sum(known) if known else None
