"""Outputs that are already in the case file, as a target."""

from typing import Any

import msgspec

from seatrial.core.errors import InputError, suggest
from seatrial.core.settings import Share, convert
from seatrial.core.suite import Case, look_up
from seatrial.core.trial import Reply, Request
from seatrial.targets.base import Options, Surroundings, Target


class ReplayOptions(Options, kw_only=True):
    confidence: str | None = None


class ReplayTarget(Target):
    options_type = ReplayOptions
    is_live = False

    def __init__(
        self, name: str, subject: str, options: ReplayOptions, surroundings: Surroundings
    ) -> None:
        super().__init__(name, subject, options, surroundings)
        self._column, self._confidence = subject, options.confidence

    @property
    def replayed(self) -> list[str]:
        return [column for column in (self._column, self._confidence) if column]

    def validate(self, case: Case) -> None:
        for column in self.replayed:
            if case.var(column) is None and (column == self._column or column not in case.vars):
                cure = suggest(column, case.vars) if column not in case.vars else "It is null."
                raise InputError(f"this case has no `{column}` to replay. {cure}")
        self._recorded(case.vars)

    async def call(self, request: Request) -> Reply:
        return self._recorded(request.vars)

    def _recorded(self, row: dict[str, Any]) -> Reply:
        output = look_up(row, self._column)
        reply = Reply(output if isinstance(output, str) else msgspec.json.encode(output).decode())
        if self._confidence and (figure := look_up(row, self._confidence)) not in (None, ""):
            # A share has no thousands, so its comma can only be a decimal one.
            text = str(figure).strip().replace(",", ".")
            if text.endswith("%"):
                text = text[:-1].strip() + "e-2"
            reply.confidence = convert(text, Share, f"`{self._confidence}`")
        return reply
