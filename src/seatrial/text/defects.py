"""The ways in which a reply is plainly broken, whatever the right answer is.

Real replies have lookalikes, such as a template that was asked for or a poem with no full stop, so
each test errs towards sound.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain

from seatrial.characters import legible
from seatrial.text.words import is_small_word, terms_of

KINDS = {
    "empty": "is empty",
    "canned": "is one that unrelated inputs get too",
    "off_subject": "is about something else",
    "placeholder": "has an unfilled placeholder",
    "language": "is in another language",
    "loop": "repeats itself in a loop",
    "unfinished": "stops in mid-sentence",
    "raw": "has a program's raw output",
}
FEWEST_CANNED = 3  # inputs with one reply
LONGEST_CANNED = 600  # characters, up to which one is known in other words too
ANOTHERS = 0.25  # likeness to a case, from which a reply is about it
FEWEST_SHARED = 5  # rare words. Two replies that ramble have fewer in common by chance
RARE = 20  # cases, at most, that share a word by which one can be told from another

_CODE = re.compile(r"```.*?(?:```|\Z)|`[^`\n]+`|\$\$.*?\$\$|\\\[.*?\\\]", re.DOTALL)
_NOTHING = re.compile(r"(?i)[\s!-/:-@[-`{-~…]*(?:none|null|nil|undefined|nan)?[\s!-/:-@[-`{-~…]*")
_MARKUP = re.compile(r"</?(?:p|br|div|span) ?/?>|&nbsp;")
_NAME = r"[^\W\d][\w.|' -]{0,40}"
_FIELD = (
    "names?|number|date|address|company|link|url|amount|e-?mail|phone|id|here|title|signature"
    "|product|customer|agent|recipient|nombre|nom|nome|naam|kundenname"
)
_GREETED = r"(?i:\b(?:(?:dear|hi|hello|hey|thanks,?) |(?:regards|sincerely|wishes),\s+))"

# Each pattern is beside a mark that it needs, which is far quicker to look for.
_VARIABLES = [
    ("{{", rf"\{{\{{\s*[#/]?{_NAME}\s*\}}\}}"),
    ("{", rf"[$#]\{{{_NAME}\}}|(?<![\w^}}\\])\{{[a-zA-Z]{{2}}[\w.]+\}}"),
    ("%", rf"\{{%\s*\w[^%]{{0,60}}%\}}|<%=?\s*{_NAME}%>|%\(\w+\)s|(?<![\w%])%s\b|%[A-Z_]{{3,}}%"),
    ("_", r"(?<![\w\]])[<\[][A-Za-z]+(?:_[A-Za-z]+)+[>\]](?![(\w])"),
    ("_", rf"(?<!\w)\$[A-Z]{{2,}}_[A-Z_]+|\b__[A-Z][A-Z_]+__\b|{_GREETED}[A-Z]+_[A-Z_]+\b"),
    ("*|", r"\*\|\w+\|\*"),
    ("<<", rf"<< ?{_NAME}>>"),
    ("[[", rf"\[\[{_NAME}\]\]"),
    *((word, rf"{_GREETED}{word}+\b") for word in ("None", "null", "undefined", "NaN", "XXX")),
    *((word, rf"\b{word}: ") for word in ("TODO", "FIXME", "TBD")),
    ("undefined", r"\Aundefined[,:]"),
    ("psum", r"(?i)lorem ipsum dolor"),
]
_BLANKS = [  # which a template that was asked for has too
    (
        "[",
        rf"(?i)(?<![\w\]])\[(?!masked )(?:[\w'’/-]+ ){{0,3}}(?:{_FIELD})(?: \w+){{0,2}}\](?![(\[])",
    ),
    ("[", r"(?i)\[(?:insert|enter|add|placeholder|todo|tbd)\b[^\[\]\n]{0,60}\](?!\()"),
    ("<", r"(?i:<(?:insert [\w ]{1,60}|(?:[a-z']+ ){1,2}(?:name|number|date|here))>)"),
    ("<", r"<(?:NAME|DATE|CUSTOMER|COMPANY)>"),
    ("____", r"[a-z] _{4,}[ .,]"),
    ("(", r"\((?i:insert [^()\n]{0,40} here)\)"),
    *(
        (bracket, r"[\[【]\w{0,6}(?:姓名|名称|名前|氏名|[Ии]мя|이름)[\w ]{0,10}[\]】]")
        for bracket in "[【"
    ),
]
_BYTE = r"[\x80-\xbf€‚ƒ„…†‡ˆ‰Š‹ŒŽ‘’“”•–—˜™š›œžŸ\ufffd]"  # after the first of a character
_MISREAD = {  # how UTF-8 starts when it is read in a Western encoding, and what follows
    "Ã": rf"(?:(?<=[a-z].){_BYTE}|[¡-º¼][a-z])",
    "â": rf"[€\x80]{_BYTE}",
    **dict.fromkeys("ÐØ", rf"{_BYTE}[Ð-Ù]{_BYTE}"),
    **dict.fromkeys("àãäåæëì", rf"{_BYTE}{{2}}[à-í]{_BYTE}{{2}}"),
}
_RAW = [
    ("Traceback", r"Traceback \(most recent"),
    ('File "', r'(?m)^\s*File ".*", line \d+'),
    ("at ", r"\n[ \t]+at [\w.$<>/ ]+\(?[\w./\\:-]+:\d+(?::\d+)?\)?(?:\n|\Z)"),
    ("goroutine", r"goroutine \d+ \["),
    (".rb:", r"\.rb:\d+:in"),
    ("Exception", r"(?m)Exception in thread|^[\w.]+Exception(?:: |\()"),
    ("Error", r"(?m)^(?:Uncaught )?[\w.]*[a-zI]Error(?:: |\()|\bError code: \d{3}"),
    (" error", r"(?:Fatal|Parse) error(?:</b>)?:"),
    *((said, rf"\A.{{0,20}}{said}") for said in ("Server Error", "Bad Gateway", "e Unavailable")),
    ("[", r"SQLSTATE\[|\[Errno \d+\]|\[object \w+\]|\[/?(?:INST|TOOL_CALLS|THINK)\]"),
    ("<", r"(?i)\A\s*(?:<!doctype html|<html)|<[\w. ]+ at 0x[0-9a-f]{6,}>"),
    ("<", r"</?(?:think(?:ing)?|reasoning|scratchpad|tool_[a-z]+|function_calls?)>"),
    ("<", r"<(?:function|invoke|parameter)[= ]|<[|｜][\w▁]+[|｜]>|<\w+_of_turn>|</s>\s*\Z"),
    ("{", r"""\A\s*\{\s*["'](?:error|detail|choices|role)["']\s*:|["']tool_calls["']\s*:"""),
    ("{", r'\{\s*"(?:name|tool)"\s*:\s*"[\w.-]+"\s*,\s*"(?:arguments|parameters|args)"\s*:'),
    ("=", r"\b(?:additional_kwargs|response_metadata|finish_reason)="),
    ("Action Input:", r"(?m)^Action Input:"),
    ("=", r"\bto=functions\.|\b(?:ChatCompletion|AIMessage|TextBlock)\w*\("),
    *((mark, mark + rest) for mark, rest in _MISREAD.items()),
]
_TO_COMPOSE = re.compile(
    r"\b(?:templates?|examples?|samples?|outline|format|script)\b|"
    r"(?:^|[.?!,]\s+|\b(?:please|you|me|to|and)\s+)"
    r"(?:write|rewrite|draft|compose|create|design|generate|make|craft|prepare|structure|edit|phrase)\b",
    re.IGNORECASE | re.MULTILINE,
)
_STUCK = re.compile(r"\A(?![-=_*#~ |]+\Z)(.{1,8}?)\1{9,}.{0,8}\Z(?<=.{80})", re.DOTALL)
_MARKER = re.compile(r"\A(?:[-*•]|\d+[.)]|[a-z][.)])\s+")  # of an item in a list
_DANGLING = re.compile(r"\A(?:[-*•]|\d+\.|#+)\Z|[^\W\d]{2}[*]{0,2}:[*]{0,2}\Z|\w \([\w ,]*\Z")
_STOP = re.compile(r"""[.!?。！？।؟…]["'”’)*]*(?:\s|$)|[。！？]""")
_TAIL = re.compile(r"(?:[#@]\w+|https?://\S+|www\.\S+|\S+\.\w{2,4})$")


def has_defect(kind: str, request: str, reply: str) -> bool:
    """Whether a reply shows a kind of defect by itself. What the request has too is none."""
    if len(reply.strip()) < 40 and _NOTHING.fullmatch(_MARKUP.sub("", legible(reply))):
        return kind == "empty"
    if kind == "loop":
        prose = _without_code(reply)
        words = [each for each in terms_of(prose) if not each.isdigit()]
        return bool(_STUCK.search(prose.rstrip()[-80:])) or _is_a_loop(words)
    if kind == "unfinished":
        return _is_unfinished(reply)
    return _fault_in(kind, request, reply) is not None


def _fault_in(kind: str, request: str, reply: str) -> re.Match[str] | None:
    patterns = {"placeholder": _VARIABLES + _BLANKS, "raw": _RAW}.get(kind, [])
    for mark, pattern in patterns:
        match = re.search(pattern, _without_code(reply)) if mark in reply else None
        is_asked_for = match and (mark, pattern) in _BLANKS and _TO_COMPOSE.search(request)
        if match and not (is_asked_for or re.search(pattern, request)):
            return match
    return None


def _without_code(reply: str) -> str:
    return _CODE.sub(" ", reply) if any(map(reply.__contains__, ("`", "$$", "\\["))) else reply


def example_of(kind: str, request: str, reply: str) -> str:
    """Return the part of a reply that shows its defect."""
    if match := _fault_in(kind, request, reply):
        start = max(match.start() - 20, 0)
        if start:  # at a word, where the script has spaces
            start = max(start, match.string.find(" ", start - 1, match.start()) + 1)
        return "…" * bool(start) + match.string[start:]
    return f"…{reply.rstrip()[-60:]}" if kind in ("loop", "unfinished") and reply[60:] else reply


def _is_a_loop(words: Sequence[str]) -> bool:
    """Whether a few words come four times running, or a sentence three, with twelve repeats."""
    triples = list(zip(words, words[1:], words[2:], strict=False))
    if len(triples) - len(set(triples)) < 10:
        return False
    last: dict[tuple[str, ...], int] = {}
    period = run = 0
    for at, triple in enumerate(triples):
        if run and words[at] == words[at - period]:
            run += 1
        else:
            period = at - last.get(triple, at)
            run = int(period > 0)
        last[triple] = at
        if run >= max((3 if period < 8 else 2) * period - 2, 12) and any(
            map(_is_a_word, words[at - period : at])
        ):
            return True
    return False


def _is_a_word(term: str) -> bool:
    """Whether a term is no part of a table of figures, a tune or a drawing."""
    return term.isalpha() and (len({*term}) > 1 or not term.isascii())


def _is_unfinished(reply: str) -> bool:
    """Whether a reply ends within a sentence, a list or a block of code."""
    if reply.count("```") % 2:
        return True
    *above, last = [line.strip() for line in reply.splitlines() if line.strip()]
    if len(reply.split()) < 6 and reply.isascii():
        return False
    if _DANGLING.search(last[-200:]) or last.count("**") % 2:
        return True
    if not (last[-1].isalnum() or last[-1] in ",，、") or _TAIL.search(last[-200:]):
        return False
    text = _MARKER.sub("", last)
    words = terms_of(_STOP.split(text)[-1])
    if 3 * text.count(",") > len(terms_of(text)) > 3 or not words:  # a list of words
        return False
    is_a_name = len(words) <= 4 and last.split()[-1][0].isupper()
    if _STOP.search(text) or last[-1] == "," or (is_small_word(words[-1]) and not is_a_name):
        return not is_a_name
    # A line with no stop is a fault only where those of its kind above it have one.
    alike = [line for line in above if bool(_MARKER.match(line)) == (text != last)][-3:]
    ended = [bool(_STOP.search(line[-4:]) or line.endswith((":", "**"))) for line in alike]
    return not is_a_name and "=" not in last and (all(ended) if alike else len(words) >= 6)


class Canned:
    """The replies that several different requests got: as they are, or as a template."""

    def __init__(self, replies: Iterable[tuple[str, str]]) -> None:
        """`replies` has each request and its reply."""
        self._requests: dict[object, set[str]] = defaultdict(set)
        for request, reply in replies:
            for form in filter(None, (reply.strip(), _template_of(request, reply))):
                self._requests[form].add(request)

    def has(self, request: str, reply: str) -> bool:
        return self._is_shared(request, reply.strip())

    def has_its_template(self, request: str, reply: str) -> bool:
        return self._is_shared(request, _template_of(request, reply))

    def _is_shared(self, request: str, form: object) -> bool:
        others = self._requests.get(form, ())
        return len(others) + (request not in others) >= FEWEST_CANNED


def _template_of(request: str, reply: str) -> tuple[str, ...] | None:
    """Return a short reply without its numbers and its request's words, if most of it is left."""
    words = terms_of(reply) if len(reply) <= LONGEST_CANNED else ()
    own = {word for word in terms_of(request) if not is_small_word(word)} if words else ()
    rest = tuple(word for word in words if word not in own and not word.isdigit())
    return rest if len(rest) >= max(6, 0.7 * len(words)) else None


class Subjects:
    """What each case is about, by the words that are rare among the others."""

    def __init__(self, texts: Sequence[str], repeats: Iterable[str]) -> None:
        """`repeats` has more that was said of each case, which shows a stock phrase to be one."""
        words = [set(terms_of(text)) for text in texts]
        every = (own.union(terms_of(more)) for own, more in zip(words, repeats, strict=True))
        counts = Counter(chain.from_iterable(every))
        most = max(min(len(texts) / 5, RARE), 1)
        self._weights = {w: math.log(1 + len(texts) / n) for w, n in counts.items() if n <= most}
        self._cases: dict[str, list[int]] = defaultdict(list)
        self._sizes = []
        for at, own in enumerate(words):
            self._sizes.append(self._size(rare := own & self._weights.keys()))
            for word in rare:
                self._cases[word].append(at)

    def _size(self, words: set[str]) -> float:
        return math.hypot(*map(self._weights.__getitem__, words)) or 1e-9

    def is_of_another(self, at: int, reply: str) -> bool:
        """Whether a reply has much in common with another case, and little with its own."""
        words = set(terms_of(reply)) & self._weights.keys()
        size = self._size(words)

        def likeness(case: int) -> float:
            shared = {word for word in words if case in self._cases[word]}
            return self._size(shared) ** 2 / size / self._sizes[case]

        if (own := likeness(at)) >= ANOTHERS:
            return False
        counts = Counter(chain.from_iterable(self._cases[word] for word in words))
        nearest = (case for case, count in counts.most_common(3) if count >= FEWEST_SHARED)
        return max(map(likeness, nearest), default=0) >= max(ANOTHERS, 4 * own)
