"""Tells which of a reply's numbers is its answer. Where a person would hesitate, none is."""

import re
from collections import deque
from collections.abc import Callable
from fractions import Fraction
from itertools import groupby

from seatrial.characters import legible
from seatrial.text import cues
from seatrial.text.negation import stance
from seatrial.text.numbers import (
    CITATION,
    NUMBER,
    SCALES,
    SHORT_SCALES,
    last_box,
    readable,
    value_of,
)
from seatrial.text.words import is_small_word, terms_of

Number = re.Match[str]

REACH = 60  # characters on either side of a number that say what it is
LAST_CHARACTERS = 4000  # of a reply, in which its conclusion is looked for
LAST_NUMBERS = 20  # of a sentence


def _pattern(written: str) -> re.Pattern[str]:
    return re.compile(written, re.IGNORECASE | re.MULTILINE)


# An answer that is announced
_CUE = _pattern(rf"{cues.FIRM}|{cues.LOOSE}|^####|<answer>")
_LEAD = _pattern(
    r"""(?:[\s*_`"'(\[$€£¥₹₩:=≈~약约]|\\[(\[]|[a-z] ?=|(?-i:[A-Z]{3}\b|US(?=\$))|Rs\.?"""
    r"|(?:about|approximately|roughly|around|exactly|therefore|thus|then),?){0,12}"
)
_SUM = re.compile(r"[^\n=,;]{0,15}?[-+*/×x÷] ?[($€£]{0,2}\d(?:[^\n=;.]|\.\d){0,200}[=≈]")
_SECOND_THOUGHT = _pattern(r"(?:^|[.!?] )\W{0,3}(?:but )?(?:wait|actually|correction|sorry|no,)")
_BOLD = re.compile(r"\*\*([^*\n]{1,40})\*\*")
_ALONE_AT_THE_TOP = re.compile(r"\s*([*$€£]{0,3}-?\d[\d,.]*(?<!\.)%?(?: \w+)?\**)\.?\n\n")

# Sentences
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\bvs\.)(?<!\b[A-Z]\.)\s+(?![a-z\d])|(?<=。)|\n+")
_ITEM = re.compile(r"^\s*(?:[-*•]|(?:step )?\d{1,2}[.):]) +(?=\S)", re.IGNORECASE)
_LISTED = re.compile(rf"{_ITEM.pattern}|\|", re.IGNORECASE)
_POINTS_BACK = _pattern(r"\A(?:this|that|these|it|which)\b")
_REMARK = _pattern(
    r"\A\W*(?:(?:please )?note\b|for (?:comparison|context|reference)|(?:by|in) (?:comparison"
    r"|contrast)|compared|last (?:year|quarter|month|week)|(?:a|the) (?:year|quarter) (?:before"
    r"|earlier)|the (?:old|previous|prior) |previously|let me know|참고로"
    r"|if you (?:need|want|would)|of (?:this|that|these)\b|see |excluding|without the"
    r"|(?:this|that|these|it)(?: \w+){0,2}?(?:'s| is| was| are| can be)? (?:(?:calculat|comput"
    r"|deriv|obtain|list|report|round|indicat|suggest|includ|compris|compar|represent|reflect"
    r"|consist|break)\w+|based|found|made up|comes from|up from|down from|an? (?:\S+ )?"
    r"(?:increase|decrease|rise|drop|improvement))\b)"
)
_CHECKING = _pattern(r"\A\W*(?:check|verification|to (?:check|verify))\b")
_CONCLUDING = _pattern(
    r"total|sum\b|differen|change|[di][en]crease|result|answer|left|\A(?:he|she|they|it|th[ai])"
)
_BREAKDOWN = _pattern(r"break(?:s |)down|consist|made up|compris|includ")

# The parts of a sentence
_BRACKETS = re.compile(r" ?\([^()]{1,200}\)")
_RESULT = _pattern(
    r"[=≈]|\b(?:so|therefore|for a total|(?<!after )(?:mak|leav|giv)ing|rounds (?:up |down )?to)\b"
    r"|따라서|所以"
)
_AFTERTHOUGHT = _pattern(
    r",? \b(?:(?:up|down) (?:from|by)|up \d|down \d|compared|versus|vs\b|against|including|of which"
    r"|consisting|comprising|made up|out of|instead of|rather than|whereas|because|since|based on"
    r"|as calculated|calculated|rounded to|after \w+ing"
    r"|an? (?:\S+ )?(?:increase|decrease|rise|drop))"
    r"|, (?:which|with|while|when|from|below|above|(?:mean|indicat|represent|reflect|sav)ing)\b"
    r"|: | [-—] |—|因为|其中"
)

# One number
_MONTH = (
    r"(?-i:\b(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec))"
    r"(?:r?uary|ch|il|e|y|ust|t|(?:t?em|o)ber|\.)?(?![a-z])"
)
_DAY = r"\b\d\d?(?:st|nd|rd|th)?"
_YEAR = r"(?:19|20)\d\d"
_NO_AMOUNT = _pattern(
    rf"{_MONTH} (?:{_DAY},? {_YEAR}|{_YEAR}|{_DAY})\b|{_DAY} {_MONTH}(?: {_YEAR})?"
    rf"|\b{_YEAR}-\d\d-\d\d\b|\b\d\d?/\d\d?/{_YEAR}\b"
    rf"|{_YEAR} ?[年년](?: ?\d\d?[月월](?: ?\d\d?[日일])?)?"
    r"|\b(?:in|during|since|until|fiscal|calendar|year|as of|end of|FY|[QH][1-4](?: of)?) ?"
    rf"{_YEAR}(?: ?(?:-|/|to|and) ?(?:FY ?)?(?:19|20)?\d\d)?\b(?![.,]\d| (?!is|was)[a-z]+s\b)"
    rf"|\b(?:for|from|to|and) {_YEAR}(?=,? (?:is|was|were|are|the|to|and)\b)"
    r"|\bFY ?\d\d\b|\b10-[KQ]\b|\b(?:page|line|note|section|table|step) \d[\d.]*"
    r"|\b\d\d? (?:decimal|significant)|(?<=[A-Za-z])(?<!\dx)\d\b(?![.,]\d)"
)
_ASKS_WHEN = _pattern(
    r"\b(?:what|which) (?:\w+ )?(?:year|date|day|page)\b|\Awhen\b|哪一?年|몇 ?년|언제"
)
_HEDGE = r"[^\W\d]{0,12},? (?:or|oder|ou|또는) (?:maybe |perhaps |possibly )?[$€£]?"
_EITHER = _pattern(rf"%? ?{_HEDGE}(?:about |approximately |roughly )?[$€£]?")
_RESTATED = _pattern(
    r"%?(?: \w+)?\**(?: \(|,? which is )(?:or |i\.e\.,? )?(?:about |approximately |~)?[$€£]?"
)
_PART_BEFORE = re.compile(
    r"(?:[/^√±][({]?|\d:|(?<!\d)(?<!pages )(?<!pp. )\d+-|between [$€£]?[\d.,]+ and [$€£]?|± )$"
)
_PART_AFTER = re.compile(r" ?[π√]|[:-]\d|/[\d(√π]|\^")
_OPERATOR_BEFORE = re.compile(r"\d\S{0,8}(?: \w+)? ?[-+*/×x÷] ?[($€£]{0,2}$")
_OPERATOR_AFTER = re.compile(r"\S{0,8}?(?: \w+)? ?[-+*/×x÷] ?[($€£]{0,2}\d")
_EQUALS = re.compile(r"[=≈][\s$€£]{0,3}$")
_PREPOSITION = _pattern(
    r"\b(?:in|for|over|after|before|per|on|at|from|with|across|during|among|within|than|every|each"
    r"|if|when|given) (?:\w+ )?[$€£]?\Z"
)
_STATING = _pattern(
    r"(?:\b(?:is|was|are|were|be|equals|makes?|(?:amounts|comes) to|total(?:s|ed| of)?)"
    r"|是|为|[은는]) ?(?:(?:about|approximately|roughly|around|약) )?[$€£]?\Z"
)
_LISTING = re.compile(r"\d\S{0,3}(?: \w+)?(?:,| and|, and) [$€£]?$")
_UNIT_ASKED = _pattern(r"\b(?:how many|in) ([a-z]+s)\b")
_ASKS_A_SHARE = _pattern(r"\b(?:what|the|in|as an?|by how many) (?:\w+ ){0,2}(?:percent|margin|%)")
_ASKS_A_CHANGE = _pattern(r"change|differen|[di][en]crease|gr[eo]w")
_A_CHANGE_OF = _pattern(r"\ban? (?:[di][en]crease|change|difference|rise|drop) of [$€£]?\Z")
_A_YEAR = re.compile(rf"(?<![\d$€£.,]){_YEAR}(?![.,]?\d)")
_CLAUSE = re.compile(r"(?:(?!, | and |; | from | to ).)+")
_FALL = _pattern(
    r"\b(?:decreased|declined|fell|dropped|(?:decrease|decline|loss) of)(?: by)? \$?\Z"
)
_HOURS_AND_MINUTES = _pattern(r"\b(\d{1,4}) hours?,? (?:and )?(\d\d?) minutes?")
_CENTS = _pattern(r"(?<![\d.,])(?<!and )(\d{1,4}) cents")
_SCALE_ASKED = _pattern(
    r"\bin (?:units of )?(?:\w{3} |US ?\$ ?|[$€£] ?|(?:US )?dollars? )?"
    r"(thousand|million|billion)s?\b"
    r"|\((?:\w{3} |[$€£] ?)?(thousand|million|billion)s?\)|how many (thousand|million|billion)"
    rf"|[$€£] ?({'|'.join(SHORT_SCALES)})\b"
)


def final_number(text: str, decimal: str = ".") -> Fraction | None:
    """Return the number that a text gives as its answer, or None if that is unclear."""
    return next(iter(stated_values(text, decimal)), None)


def stated_values(text: str, decimal: str = ".", question: str = "") -> list[Fraction]:
    """Return a text's answer in each form that it has, as 0.45 and 45 for "0.45, or 45%".

    Where the question asks for millions, "$640 million" is 640, and then 640,000,000.
    """
    if text.isdecimal() and len(text) < 4:  # which is most replies, and too small to scale
        return [Fraction(int(text))]
    forms = _Reading(decimal, question).of(text)
    values = [value for each in forms if (value := value_of(each, decimal)) is not None]
    if values and _is_after(_FALL, forms[0]):
        values += [-each for each in values]
    if not values or not (asked := _SCALE_ASKED.search(question)):
        return values
    name = asked[asked.lastindex or 0].lower()
    unit = 10 ** SCALES[SHORT_SCALES.get(name, name)]
    if forms[0]["scale"]:
        return [value / unit for value in values] + values
    return values + [value / unit for value in values if abs(value) >= unit]


def expected_number(text: str, decimal: str = ".", question: str = "") -> Fraction | None:
    """Read an expected value as an answer is read or, failing that, take its last number."""
    if values := stated_values(text, decimal, question):
        return values[0]
    last = deque(NUMBER.finditer(readable(text)), maxlen=1)
    return value_of(last[0], decimal) if last else None


class _Reading:
    """Finds the answer to one question: a number, and any that says it again in another form."""

    def __init__(self, decimal: str, question: str) -> None:
        self._decimal = decimal
        self._question = question[-LAST_CHARACTERS:]
        sentences = _SENTENCE_END.split(self._question.strip())
        self._asked = next((each for each in reversed(sentences) if "?" in each), sentences[-1])

    def of(self, text: str) -> list[Number]:
        """Return what is boxed, announced, set apart, or else concluded."""
        if box := last_box(text):
            numbers = list(NUMBER.finditer(readable(box[0]).rpartition("=")[2]))
            forms = self._forms(numbers[0]) if len(numbers) == 1 else []
            return self._unless_taken_back(forms, readable(text[box[1] :]))
        whole = self._in_the_unit_asked_for(readable(text))
        if stated := _announced(whole) or _at_the_top(whole):
            if self._is_a_date(stated) and re.match(r" [a-z].*\d", whole[stated.end() :]):
                return self._concluded(whole[stated.start() :])
            return self._unless_taken_back(self._forms(stated), whole[stated.end() :])
        text = CITATION.sub("", whole)
        bold = self._concluded(_in_bold(text) or "")
        if bold and not self._is_a_date(bold[0]) and self._is_of_the_kind(bold[0]):
            return bold
        return self._concluded(text if NUMBER.search(text) else whole)

    def _in_the_unit_asked_for(self, text: str) -> str:
        units = _UNIT_ASKED.findall(self._asked.lower())
        if "hours" in units:
            return _HOURS_AND_MINUTES.sub(r"\1 \2/60 hours", text)
        if "minutes" in units:
            return _HOURS_AND_MINUTES.sub(lambda e: f"{60 * int(e[1]) + int(e[2])} minutes", text)
        return _CENTS.sub(r"$\1/100", text) if "dollars" in units else text

    def _is_a_date(self, number: Number) -> bool:
        """Whether a number is a year that the question names, and does not ask for."""
        return number[0] in _A_YEAR.findall(self._asked) and not _ASKS_WHEN.search(self._asked)

    def _is_of_the_kind(self, number: Number) -> bool:
        """Whether a number is a percentage, a year or an amount, as the question wants."""
        is_a_share = number.string.startswith(("%", " %", " percent"), number.end())
        if _ASKS_A_SHARE.search(self._asked):
            return is_a_share or not (number["scale"] or _is_after(re.compile("[$€£]$"), number))
        if _ASKS_WHEN.search(self._asked):
            return not (is_a_share or number["scale"])
        return not (is_a_share and _SCALE_ASKED.search(self._asked))

    def _of_the_year(self, numbers: list[Number]) -> list[Number]:
        """Drop the figures for other years, if there is one for the year in the question."""
        asked = set(_A_YEAR.findall(self._asked))
        if len(asked) != 1 or _ASKS_A_CHANGE.search(self._asked):
            return numbers
        if not any(_years_of(each) == asked for each in numbers):
            return numbers
        return [each for each in numbers if asked <= (_years_of(each) or asked)]

    def _unless_taken_back(self, forms: list[Number], rest: str) -> list[Number]:
        rest = CITATION.sub("", rest)
        again = _SECOND_THOUGHT.search(rest)
        if not (forms and again and NUMBER.search(rest, again.end())):
            return forms
        return forms if self._value(forms[0]) in map(self._value, self._concluded(rest)) else []

    def _concluded(self, text: str) -> list[Number]:
        """Return the answer in the last sentence with an amount, remarks and breakdowns apart."""
        sentences = _SENTENCE_END.split(legible(text[-LAST_CHARACTERS:]))
        for wants_amounts in (not _ASKS_WHEN.search(self._question), False):
            if numbers := [n for each in sentences for n in _numbers_of(each, wants_amounts)]:
                break
        else:
            return []
        numbers = _narrowed(numbers, lambda n: not self._is_a_date(n))
        numbers = self._of_the_year(_narrowed(numbers, self._is_of_the_kind))
        found = [(each, list(own)) for each, own in groupby(numbers, lambda n: n.string)]
        while found[1:] and self._is_a_remark(found[-1][0], found[-2][0], "=" in text):
            found.pop()
        return self._among(self._without_a_breakdown(found)[-1][1])

    def _is_a_remark(self, sentence: str, before: str, has_working: bool) -> bool:
        """Whether a sentence only comments on the one before, which is nearer to the question."""
        if _CHECKING.search(sentence):
            return True
        if "=" in sentence or _REMARK.search(sentence):
            return "=" not in sentence
        asked = {term for term in terms_of(self._question) if not is_small_word(term)}
        own, theirs = (len(asked.intersection(terms_of(each))) for each in (sentence, before))
        if _POINTS_BACK.search(sentence):
            return theirs > own + 1
        goes_on = has_working or _RESULT.search(sentence) or _CONCLUDING.search(sentence)
        return bool(theirs and not own and not goes_on and sentence.endswith("."))

    def _without_a_breakdown(
        self, found: list[tuple[str, list[Number]]]
    ) -> list[tuple[str, list[Number]]]:
        """Drop a closing list that is called a breakdown, or that adds up to the figure above."""
        count = len(found)
        while count and _LISTED.match(text := found[count - 1][0]) and "=" not in text:
            count -= 1
        if not 0 < count < len(found) - 1:
            return found
        lead, figures = found[count - 1]
        total = sum((self._value(each[-1]) or Fraction() for _, each in found[count:]), Fraction())
        totals = (total, total * 10 ** SCALES.get(str(figures[-1]["scale"]).lower(), 0))
        adds_up = any(self._value(each) in totals for each in figures)
        return found[:count] if adds_up or _BREAKDOWN.search(lead) else found

    def _among(self, numbers: list[Number]) -> list[Number]:
        """Return the one of a sentence's numbers that it puts forward."""
        sentence = numbers[0].string
        asides = [each.span() for each in _BRACKETS.finditer(sentence)]
        units = tuple(f" {each.lower()}" for each in _UNIT_ASKED.findall(self._question))
        numbers = _narrowed(
            numbers,
            lambda n: (
                not any(a < n.start() < z for a, z in asides)
                or sentence.startswith(tuple(f"{each})" for each in units), n.end())
            ),
        )
        if _ASKS_A_CHANGE.search(self._asked) and "=" not in sentence:
            numbers = _narrowed(numbers, lambda n: _is_after(_A_CHANGE_OF, n))
        for result in reversed(list(_RESULT.finditer(sentence, 0, numbers[-1].start()))):
            if not any(a < result.start() < z for a, z in asides):
                numbers = [each for each in numbers if each.start() >= result.end()]
                break
        if (tail := _AFTERTHOUGHT.search(sentence, numbers[0].end())) and len(numbers) > 1:
            is_a_label = tail[0] == ": " and not _is_after(_STATING, numbers[0])
            if not is_a_label or sum(each.start() > tail.start() for each in numbers) > 1:
                numbers = [each for each in numbers if each.start() < tail.end() - 1] or numbers
        given = set(map(self._value, NUMBER.finditer(readable(self._question))))
        for is_likelier in (
            lambda n: (
                not (_is_after(_OPERATOR_BEFORE, n) or _OPERATOR_AFTER.match(sentence, n.end()))
            ),
            lambda n: _is_after(_EQUALS, n),
            lambda n: self._value(n) not in given,
            lambda n: sentence.startswith(units, n.end()),
            lambda n: not _is_after(_PREPOSITION, n),
            lambda n: _is_after(_STATING, n),
        ):
            numbers = _narrowed(numbers, is_likelier)
        first = self._forms(numbers[0], units)
        if {*map(self._value, numbers)} <= {*map(self._value, first)}:
            return first
        are_rivals = _is_after(_STATING, numbers[-1]) or _is_after(_LISTING, numbers[-1])
        return [] if are_rivals else self._forms(numbers[-1], units)

    def _forms(self, number: Number, units: tuple[str, ...] = ()) -> list[Number]:
        """Return a number and its restatement. One of two, or a part of something, is none."""
        text = number.string
        if _is_after(_PART_BEFORE, number) or _PART_AFTER.match(text, number.end()):
            return []
        earlier = NUMBER.finditer(text, max(number.start() - REACH, 0), number.start())
        either = [n for n in earlier if _EITHER.fullmatch(text, n.end(), number.start())]
        either += filter(None, [_number_after(_EITHER, number)])
        others = [*either, *filter(None, [_number_after(_RESTATED, number)])]
        same = [each for each in others if self._says_the_same(number, each)]
        is_asked_for = text.startswith(units, number.end())
        rivals = (n for n in either if n not in same and self._is_of_the_kind(n))
        if any(not is_asked_for or text.startswith(units, n.end()) for n in rivals):
            return []
        return [number, *same] if self._value(number) is not None else []

    def _says_the_same(self, one: Number, other: Number) -> bool:
        """Whether two numbers are one value, but for rounding or a percent sign."""
        values, steps = [], []
        for each in (one, other):
            if (value := self._value(each)) is None:
                return False
            digits = each["digits"] or ""
            places = len(digits.partition(self._decimal)[2])
            share = Fraction(1, 100) if each.string.startswith("%", each.end()) else 1
            scale = 10 ** SCALES.get(str(each["scale"]).lower(), 0)
            values.append(value * share)
            steps.append(0 if each["divisor"] else Fraction(scale, 10**places) * share)
        gap = abs(values[0] - values[1])
        return not gap or (steps[0] != steps[1] and gap <= max(steps) / 2)

    def _value(self, number: Number) -> Fraction | None:
        return value_of(number, self._decimal)


def _announced(text: str) -> Number | None:
    """Return the number that follows the last "the answer is", or the result of a sum there."""
    last = deque(_CUE.finditer(text), maxlen=1)
    if not last or stance(text, *last[0].span()) != "affirmed":
        return None
    found = _number_at(text, last[0].end())
    while found and (working := _SUM.match(text, found.end())):
        found = _number_at(text, working.end())
    return found


def _at_the_top(text: str) -> Number | None:
    """Return a number that is all of the first paragraph."""
    top = _ALONE_AT_THE_TOP.match(text)
    return top and _number_at(text, top.start(1))


def _in_bold(text: str) -> str | None:
    """Return the one number that the last line sets in bold, with its unit."""
    line = text.rstrip().rpartition("\n")[2]
    bold = [each for each in _BOLD.finditer(line) if NUMBER.search(each[1])]
    if len(bold) != 1 or not _number_at(bold[0][1], 0) or bold[0][1].endswith(":"):
        return None
    is_an_operand = "=" in line[bold[0].end() :] or re.match(r"\*\*\d+\.\*\* ", line)
    is_affirmed = stance(line, *bold[0].span()) != "denied"
    return bold[0][1] if is_affirmed and not is_an_operand else None


def _numbers_of(sentence: str, wants_amounts: bool) -> list[Number]:
    """Return the numbers that a sentence does not deny. Dates and names are no amounts."""
    if not (numbers := deque(NUMBER.finditer(sentence), maxlen=LAST_NUMBERS)):
        return []
    others = [*_NO_AMOUNT.finditer(sentence), *_ITEM.finditer(sentence)] if wants_amounts else []
    return [
        each
        for each in numbers
        if not any(other.start() < each.end() <= other.end() for other in others)
        and stance(sentence, *each.span()) != "denied"
    ]


def _years_of(number: Number) -> set[str]:
    """Return the years in a number's clause or, if that has none, in its sentence."""
    clauses = (each for each in _CLAUSE.finditer(number.string) if each.end() >= number.end())
    own = next(clauses, None)
    return set(_A_YEAR.findall(own[0] if own else "") or _A_YEAR.findall(number.string))


def _narrowed(numbers: list[Number], is_likelier: Callable[[Number], object]) -> list[Number]:
    return [each for each in numbers if is_likelier(each)] or numbers


def _is_after(pattern: re.Pattern[str], number: Number) -> bool:
    return bool(pattern.search(number.string, max(number.start() - REACH, 0), number.start()))


def _number_after(pattern: re.Pattern[str], number: Number) -> Number | None:
    between = pattern.match(number.string, number.end())
    return between and NUMBER.match(number.string, between.end())


def _number_at(text: str, position: int) -> Number | None:
    lead = _LEAD.match(text, position)
    return NUMBER.match(text, lead.end() if lead else position)
