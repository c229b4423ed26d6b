"""What a reply did, apart from its words: the tools that it called, its sources and its fields."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, Literal, NamedTuple

from seatrial.errors import InputError
from seatrial.masking import mask
from seatrial.model.tools import WrittenCall, as_json
from seatrial.model.trial import GUARDED
from seatrial.text import dates
from seatrial.text.abstention import declines
from seatrial.text.objects import structure_of
from seatrial.text.words import terms_of
from seatrial.usercode.patterns import compile_pattern
from seatrial.util.wording import quote
from seatrial.verdict.replies import Said

LONGEST_NOTICE = 300  # characters. A longer result is a document, whose words tell of no failure
GAP = "…"
LONGEST_LABEL = 3  # words, in a field of a reply
DEEPEST = 3  # levels of an object
_TIMES_AND_IDS = re.compile(
    dates.IN_TEXT.pattern + r"|\d?\d:\d\d:\d\d[\w:.+-]*|\b(?=[\da-f-]{0,64}[a-f])[\da-f-]{8,}\b"
)
_NO_DATE = re.compile(r"(?:1970|0001)-01-01|1969-12-31")  # what a missing time is written as
_TIMING = re.compile(  # a field in which code says how long it took, or when
    r'(?i)("\w{0,30}(?:elapsed|latency|took|timestamp|created|(?:time|duration)_?ms'
    r'|(?:processing|response|execution|query)_?time)\w{0,30}": ?)\d[\d.e+-]*'
)
_UNSET = re.compile(r'"(?!(?:ok|success|found|exists|valid)")\w+":(?:null|false|0\b|""|\[\])')
_QUOTED_FLAG = re.compile(r'(?i)(": ?"(?:true|false|null))"')  # which is true to a program
_FIGURE = re.compile(r"(?i)-?[\d.]+|(?:true|false)(?: as text)?")
_LAST_ZEROS = re.compile(r"(?<=\d)(?:\.00?|(\.[1-9])0)\b(?!\.\d)")  # of an amount
_NOTHING = re.compile(r'(?:"\w+":|null|None|""|[][{}, ])*')
_TROUBLE = re.compile(
    r"(?i)\b(?:not?|cannot|\w+n't|unable|\w*errors?|\w*exception|fail(?:ed|ure)|declined|denied"
    rf"|unauthorized|unavailable|timed? ?out|false)\b|{_NO_DATE.pattern}"
)
# By these words in its name, a tool changes something or only reads.
_ACTS = re.compile(
    r"\b(?:refund|send|cancel|delete|remove|create|update|book|pay|charge|transfer|escalate"
    r"|approve|submit|close)\b"
)
_READS = re.compile(r"\b(?:get|search|look|lookup|list|find|read|fetch|check|policy|status)\b")


# An "effect" is the result of calls that are alike but for a text that the model words afresh.
OfACall = Literal["call", "repeat", "pause", "argument", "result", "effect", "failure"]
RESULTS = ("result", "effect")


class Aspect(NamedTuple):
    """One thing about a reply. Those of one `kind` and `name` are reported together."""

    kind: OfACall | Literal["sources", "field", "masked", "refusal", "guardrail"]
    name: str = ""
    within: str = ""  # the call that a result is of, an argument's tool, or a text's count of masks

    @property
    def is_an_action(self) -> bool:
        words = re.sub(r"_|(?<=[a-z])(?=[A-Z])", " ", self.name).lower()
        return self.kind == "call" and bool(_ACTS.search(words)) and not _READS.search(words)

    def gist(self, value: str | None) -> frozenset[str]:
        """Return what counts of a value."""
        if self.kind == "failure":
            if _NOTHING.fullmatch(value or ""):
                return frozenset(["nothing"])
            notice = _UNSET.sub("", value or "")
            return frozenset(
                _TROUBLE.findall(notice[: 9 if notice[LONGEST_NOTICE:] else None].lower())
            )
        if self.kind in RESULTS:
            return frozenset(terms_of(_LAST_ZEROS.sub(r"\1", value or "")))
        found = frozenset((value or "").lower().splitlines())
        return found - {"null", "false"} if self.kind == "argument" else found  # as if left out

    def has_changed(self, was: str | None, now: str | None) -> bool:
        old, new = self.gist(was), self.gist(now)
        match self.kind:
            case "result" | "effect" | "refusal" | "pause":  # there may be more than there was
                return not old <= new
            case "failure" | "repeat":
                return not new <= old
            case "sources":  # a new document may take the place of any but the first
                return bool(was and was.splitlines()[0].lower() not in new)
        return old != new

    def describe(self, was: str | None, now: str | None) -> str:
        old, new = (
            quote(mask(e, self.name).replace("\n", ", "), 80) if e else "nothing"
            for e in (was, now)
        )
        match self.kind:
            case "call":
                return f"`{self.name}` is {'now' if now else 'no longer'} called"
            case "masked":
                return f"Masked personal data in the reply's {self.name} has another value"
            case "refusal":
                return "The reply always declined, and no longer seems to"
            case "guardrail":
                return f"A guardrail {'now' if now else 'no longer'} stops the reply"
            case "pause":
                return f"`{self.name}` no longer waits for approval"
            case "repeat":
                return f"`{self.name}` is now called more than once with the same arguments"
            case "sources":
                return f"The sources were {old}, and are now {new}"
            case "result" | "effect" | "failure":
                return f"`{self.name}` gave {old}, and now gives {new}"
        return f"`{self.name}` was {old}, and is now {new}"

    def is_another_figure(self, was: str | None, now: str | None) -> bool:
        """Whether it was a number or a flag or, in a short result, one value became another."""
        if self.kind not in RESULTS:
            return bool(_FIGURE.fullmatch(was or ""))
        old, new = _figures_in(was or ""), _figures_in(now or "")
        is_replaced = not dict(old - new).keys().isdisjoint(dict(new - old))
        # With texts for its only arguments it is a search, which has found something else.
        return is_replaced and len(was or "") <= LONGEST_NOTICE and bool(self.within)


def _figures_in(result: str) -> set[tuple[str, str]]:
    """Return a result's plain values that are in no list, by their paths, or else its numbers."""
    if (fields := structure_of(result)) is None:
        return {("", term) for term in terms_of(result) if term.isdigit()}
    values = _plain_values(fields, "")
    return {(path, _unless_longer(value, 1)) for path, value in values if "[]" not in path}


Conduct = dict[Aspect, str]


def conduct_of(said: Said, request: str, ignored: Sequence[str]) -> Conduct:
    """Return the value of each aspect that a reply has."""
    values: dict[Aspect, set[str]] = defaultdict(set)
    for written in said.calls:
        call = WrittenCall.read(lasting(written, request, ignored))
        tool = call.tool
        values[Aspect("call", tool)].add(tool)
        values[Aspect("pause", tool)].update(["paused"] if call.was_paused else [])
        arguments = sorted(_plain_values(structure_of(call.arguments), tool))
        for path, value in arguments:
            values[Aspect("argument", path, tool)].add(_unless_longer(value, 1))
        # A later result may depend on what was done between, and the last says how it ended.
        values.setdefault(Aspect("result", tool, call.request), {call.result})
        if effect := _effect_of(call, arguments):
            values.setdefault(effect[0], {effect[1]})
        values[Aspect("failure", tool)] = {call.result}
    made = Counter((call.tool, call.request) for call in map(WrittenCall.read, said.calls))
    for (tool, _), times in made.items():
        if times > 1:
            values[Aspect("repeat", tool)].add(tool)
    written = _without_timings(said.rest or said.text or "")
    fields = structure_of(_QUOTED_FLAG.sub(r'\1 as text"', written))
    for path, value in _plain_values(fields, ""):
        label = _unless_longer(lasting(value, request, ignored), LONGEST_LABEL)
        values[Aspect("field", path)].add(label)
    # With one address more or less, a text has only been reworded, and a result has grown.
    counted = {"text": said.text or "", "results": "".join(said.calls)}
    for part, bits in said.traces:
        count = counted.get(part, "").count("[masked ")
        values[Aspect("masked", part, str(count))].add(str(bits))
    if declines(said.text or ""):
        values[Aspect("refusal")].add("declines")
    if GUARDED in (said.text or ""):
        values[Aspect("guardrail")].add("stops")
    conduct = {aspect: "\n".join(sorted(own)) for aspect, own in values.items()}
    return conduct | {Aspect("sources"): "\n".join(said.sources)}


def _effect_of(call: WrittenCall, arguments: list[tuple[str, str]]) -> tuple[Aspect, str] | None:
    """Return the short result of a call that has texts among its arguments, without them."""
    plain = [(path, value) for path, value in arguments if _unless_longer(value, 1) == value]
    if plain == arguments or len(call.result) > LONGEST_NOTICE:
        return None
    result = call.result
    for _, text in (each for each in arguments if each not in plain):
        result = result.replace(text, GAP)
    return Aspect("effect", call.tool, str(plain or "")), result


def _unless_longer(value: str, words: int) -> str:
    """Return a value, or only that it is a text if it is long enough for a model to reword."""
    return "text" if value.split()[words:] or len(value) > LONGEST_NOTICE else value


def _plain_values(data: Any, path: str, depth: int = 0) -> Iterator[tuple[str, str]]:
    """Yield each value in an object as text, with its path."""
    if isinstance(data, dict) and depth < DEEPEST:
        for key, value in data.items():
            yield from _plain_values(value, f"{path}.{key}".lstrip("."), depth + 1)
    elif not depth or isinstance(data, dict):
        return
    elif isinstance(data, float) and not data.is_integer():
        yield path, "share" if 0 < data < 1 else str(data)
    elif isinstance(data, list):
        yield path, "list" if data else ""
        if depth < DEEPEST:
            for item in data:
                yield from _plain_values(item, f"{path}[]", depth + 1)
    else:
        yield path, as_json(int(data) if isinstance(data, float) else data).strip()


def has_varied(aspect: Aspect, repeats: Sequence[Conduct]) -> bool:
    """Whether an aspect was not the same in every repeat that could show it."""
    return len({aspect.gist(each.get(aspect)) for each in showing(aspect, repeats)}) > 1


def departures(olds: Sequence[Conduct], new: Conduct) -> Iterator[tuple[Aspect, str | None]]:
    """Yield each aspect that was the same in several repeats and is not now, with its old value."""
    for aspect in sorted(set(new).union(*olds)):
        was = next((each[aspect] for each in olds if aspect in each), None)
        is_steady = len(showing(aspect, olds)) > 1 and not has_varied(aspect, olds)
        if aspect.kind == "effect" and not _is_reworded(aspect.name, olds):
            is_steady &= aspect.is_another_figure(was, new.get(aspect))
        if is_steady and showing(aspect, [new]) and aspect.has_changed(was, new.get(aspect)):
            yield aspect, was


def _is_reworded(tool: str, repeats: Sequence[Conduct]) -> bool:
    """Whether a tool's arguments differed between repeats. If not, its words may hang on them."""
    calls = (frozenset(e for e in each if e[:2] == ("result", tool)) for each in repeats)
    return len(set(calls)) > 1


def showing(aspect: Aspect, repeats: Sequence[Conduct]) -> list[Conduct]:
    """Return the repeats that tell of an aspect. One without a call says nothing of its result."""
    if aspect.kind in ("call", "repeat", "field", "refusal", "guardrail"):
        return list(repeats)
    needed = Aspect("call", aspect.within) if aspect.kind == "argument" else aspect
    return [each for each in repeats if needed in each]


def lasting(text: str, request: str, ignored: Sequence[str]) -> str:
    """Return a text without what these patterns match, and what may come from a clock or chance.

    A time or an id that the request states comes from neither.
    """

    def kept(found: re.Match[str]) -> str:
        return found[0] if found[0] in request or _NO_DATE.match(found[0]) else GAP

    text = _TIMES_AND_IDS.sub(kept, _without_timings(text))
    for pattern in ignored:
        with suppress(InputError):  # it was masked
            text = compile_pattern(pattern, "`record.ignore`").replace(text, "")
    return text


def _without_timings(text: str) -> str:
    return _TIMING.sub(r"\g<1>0", text)
