"""The user's own function as a check."""

from numbers import Real
from typing import Any, Self

from msgspec import Struct

from seatrial.checks.base import Check, CheckContext, Grade
from seatrial.errors import TrialError
from seatrial.model.trial import OF_A_TRIAL
from seatrial.settings.build import Share, build_short, typed
from seatrial.usercode.functions import Function
from seatrial.usercode.project import Project
from seatrial.util.digest import further
from seatrial.util.wording import quote

OFFERED = (*OF_A_TRIAL, "argument")
MOST_SCORES = 100

_EXTRAS = set(OF_A_TRIAL) - {"expected", "input", "vars", "choices", "data"}


class _Settings(Struct):
    """The settings of `python`, as a suite writes them."""

    use: Any
    argument: Any = None
    min: Share | None = None


class Python(Check, frozen=True):
    """Scores a reply with a function of the user's, or of a plugin's."""

    name = "python"
    is_self_contained = False
    function: Function
    min: float | None = None
    argument: Any = None
    plugin: str | None = None

    @classmethod
    def create(cls, argument: Any, project: Project) -> list[Self]:
        settings = build_short(_Settings, argument, "`python`")
        return [
            cls(project.function(settings.use, OFFERED), settings.min, typed(settings.argument))
        ]

    @classmethod
    def from_plugin(cls, name: str, function: Any, argument: Any) -> Self:
        return cls(Function(function, OFFERED), None, typed(argument), name)

    @property
    def label(self) -> str:
        return self.plugin or self.name

    @property
    def reads_expected(self) -> bool:
        return "expected" in self.function.wants

    @property
    def reads_extras(self) -> bool:
        return not _EXTRAS.isdisjoint(self.function.wants)

    @property
    def metric(self) -> str:
        return self.plugin or self.function.name.strip("<>")

    @property
    def pass_mark(self) -> float | None:
        return self.min

    @property
    def identity(self) -> object:
        rest = further(self, ("function", "min", "argument", "plugin"))
        return [self.function.fingerprint, self.min, self.argument, *rest]

    @property
    def identity_by_code(self) -> object:
        function = self.function  # whose file is not known in a notebook, or for a plugin
        own = function.code.reached if function.code.is_known else function.fingerprint
        return [own, function.closed_over, self.min, self.argument]

    def reported(self, ctx: CheckContext) -> dict[str, bool]:
        reply = ctx.reply
        given = {"sources": reply.sources, "context": ctx.context}
        given["tool_calls"] = None if reply.unseen else reply.tool_calls
        given["model_calls"] = reply.calls_to_models
        return {name: given[name] is not None for name in self.function.wants if name in given}

    async def examine(self, ctx: CheckContext) -> Grade:
        text = ctx.final if self.reads_expected else ctx.whole
        offered = ctx.offered(self.function.wants) | {"argument": self.argument}
        return self._finding(await self.function.on_reply(f"check {self.metric}", text, offered))

    def _finding(self, returned: Any) -> Grade:
        """Turn what the function returned into a grade.

        It may be a boolean or a score, a pair of that and a reason, or a mapping with `passed`,
        `pass` or `score`, and perhaps `scores`.
        """
        value = returned
        reason = scores = None
        if isinstance(returned, tuple) and len(returned) == 2:
            value, reason = returned
        elif isinstance(returned, dict):
            value = returned.get("passed", returned.get("pass", returned.get("score")))
            reason = returned.get("reason")
            scores = self._scores(returned.get("scores") or {})
        if getattr(value, "shape", None) == ():  # from NumPy
            value = value.item()
        if not isinstance(value, Real) or not 0 <= float(value) <= 1:
            raise TrialError(
                f"check {self.metric} returned {quote(returned)}. "
                "It must return True, False or a score from 0 to 1."
            )
        reason = str(reason or f"{self.metric} returned {value}")
        return Grade(float(value), reason, is_graded=not isinstance(value, bool), scores=scores)

    def _scores(self, given: Any) -> dict[str, float] | None:
        if not isinstance(given, dict) or len(given) > MOST_SCORES:
            raise TrialError(f"check {self.metric} must return `scores` as a short mapping.")
        stated = {str(name): value for name, value in given.items() if value is not None}
        for name, value in stated.items():
            if not isinstance(value, Real) or not 0 <= float(value) <= 1:
                raise TrialError(
                    f"check {self.metric} returned {quote(value)} as its score `{name}`. A score "
                    "runs from 0 to 1. For an amount, add a function under `metrics`."
                )
        return {name: float(value) for name, value in stated.items()} or None
