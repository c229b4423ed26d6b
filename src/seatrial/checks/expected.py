"""Checks that compare the answer with the case's `expected`."""

from fractions import Fraction
from typing import Literal

from seatrial.checks.base import Check, CheckContext, Grade
from seatrial.errors import InputError
from seatrial.model.suite import Case
from seatrial.settings.build import Amount
from seatrial.text.numbers import written
from seatrial.text.objects import is_the_answer
from seatrial.text.stated_number import expected_number, final_number, stated_values
from seatrial.util.wording import quote


class _Comparison(Check, frozen=True):
    """A pass-or-fail check that needs the case's `expected`."""

    reads_expected = True

    def category(self, ctx: CheckContext) -> str:
        return "wrong answer"


def _compared(is_right: bool, got: str, case: Case) -> Grade:
    if is_right:
        return Grade(1, "as expected")
    return Grade(0, f"expected {' or '.join(map(quote, case.answers[:3]))}, got {quote(got)}")


class Exact(_Comparison, frozen=True):
    """Passes an answer that equals an expected one, but for the spaces around it."""

    name = "exact"

    async def examine(self, ctx: CheckContext) -> Grade:
        got = ctx.final.strip()
        return _compared(got in map(str.strip, ctx.case.answers), got, ctx.case)


class Match(_Comparison, frozen=True):
    """Passes an answer that differs from an expected one only in form, such as case or articles.

    An expected JSON object or list is compared as JSON.
    """

    name = "match"

    async def examine(self, ctx: CheckContext) -> Grade:
        is_right = any(is_the_answer(ctx.final, expected) for expected in ctx.case.answers)
        return _compared(is_right, ctx.final, ctx.case)


class Choice(_Comparison, frozen=True):
    """Passes a reply that picks an expected option."""

    name = "choice"

    def validate(self, case: Case) -> None:
        super().validate(case)
        if not case.choices:
            raise InputError("`choice` needs `choices`, on the case or on its scenario.")

    def category(self, ctx: CheckContext) -> str:
        return "unreadable answer" if ctx.option is None else super().category(ctx)

    async def examine(self, ctx: CheckContext) -> Grade:
        if ctx.option is None:
            return Grade(0, f"{quote(ctx.final)} picks no one option", readable=False)
        return _compared(ctx.option in ctx.case.answers, ctx.option, ctx.case)


class Number(_Comparison, frozen=True):
    """Passes an answer whose final number is within `tolerance` of an expected one."""

    name = "number"
    tolerance: Amount = 0.0
    decimal: Literal[".", ","] = "."

    def validate(self, case: Case) -> None:
        super().validate(case)
        for expected in case.answers:
            if expected_number(expected, self.decimal) is None:
                raise InputError(
                    f"`number` cannot read a number in the expected {quote(expected)}. "
                    'For a decimal comma, write `number: {decimal: ","}`.'
                )

    def canonical(self, final: str) -> str:
        number = final_number(final, self.decimal)
        return "" if number is None else written(number)

    async def examine(self, ctx: CheckContext) -> Grade:
        question = ctx.case.text
        if not (got := stated_values(ctx.final, self.decimal, question)):
            return Grade(0, f"no clear final number in {quote(ctx.final)}", readable=False)
        right = [
            expected_number(each, self.decimal, question) or Fraction() for each in ctx.case.answers
        ]
        if min(abs(form - each) for form in got for each in right) <= Fraction(str(self.tolerance)):
            return Grade(1, "as expected")
        return Grade(0, f"expected {' or '.join(map(written, right))}, got {written(got[0])}")
