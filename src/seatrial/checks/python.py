"""The user's own function as a check."""

import asyncio
from numbers import Real
from typing import Any, Self

from msgspec import Struct

from seatrial.checks.base import Answer, Check, Finding
from seatrial.core.errors import TrialError, quote
from seatrial.core.functions import Function, Project
from seatrial.core.settings import Share, build_short

OFFERED = ("expected", "input", "vars", "choices", "sources", "tool_calls")
TIMEOUT = 120


class _Settings(Struct):
    use: Any
    min: Share | None = None


class Python(Check, frozen=True):
    name = "python"
    function: Function
    min: float | None = None

    @classmethod
    def create(cls, argument: Any, project: Project) -> list[Self]:
        settings = build_short(_Settings, argument, "`python`")
        return [cls(project.function(settings.use, OFFERED), settings.min)]

    @property
    def reads_expected(self) -> bool:
        return "expected" in self.function.wants

    @property
    def metric(self) -> str:
        return self.function.name.strip("<>")

    @property
    def pass_mark(self) -> float | None:
        return self.min

    @property
    def identity(self) -> object:
        return [self.function.fingerprint, self.min]

    async def examine(self, answer: Answer) -> Finding:
        case, reply = answer.case, answer.reply
        expected = case.answers[0] if len(case.answers) == 1 else case.answers
        values = (expected, case.input, case.vars, case.choices, reply.sources, reply.tool_calls)
        text = answer.final if self.reads_expected else answer.whole
        try:
            async with asyncio.timeout(TIMEOUT):
                returned = await self.function(text, dict(zip(OFFERED, values, strict=True)))
        except TrialError as error:
            raise TrialError(f"check {self.metric} failed: {error}") from None
        except TimeoutError:
            raise TrialError(f"check {self.metric} timed out after {TIMEOUT} s.") from None
        return self._finding(returned)

    def _finding(self, returned: Any) -> Finding:
        value, reason = returned, None
        if isinstance(returned, tuple) and len(returned) == 2:
            value, reason = returned
        elif isinstance(returned, dict):
            value = returned.get("passed", returned.get("pass", returned.get("score")))
            reason = returned.get("reason")
        if getattr(value, "shape", None) == ():  # from NumPy
            value = value.item()
        if not isinstance(value, Real) or not 0 <= float(value) <= 1:
            raise TrialError(
                f"check {self.metric} returned {quote(returned)}. "
                "It must return True, False or a score from 0 to 1."
            )
        reason = str(reason or f"{self.metric} returned {value}")
        return Finding(float(value), reason, is_graded=not isinstance(value, bool))
