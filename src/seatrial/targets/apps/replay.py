"""Outputs that are already in the case file, as a target."""

from contextlib import suppress
from typing import Any

import msgspec

from seatrial.errors import InputError, TrialError
from seatrial.model.suite import Case, look_up
from seatrial.model.tools import as_json
from seatrial.model.trial import Reply, Request
from seatrial.settings.build import Share, convert, fold_key, listed
from seatrial.targets.apps.app_reply import OPEN_KEYS, reply_from
from seatrial.targets.base import Options, Spec, Target, TargetContext
from seatrial.usercode.templates import as_written
from seatrial.util.wording import suggest


class ReplayOptions(Options, kw_only=True):
    """The options of a `replay:` target. Each names a column that holds more of the reply."""

    confidence: str | None = None
    sources: str | None = None
    tool_calls: str | None = None
    context: str | None = None
    state: str | None = None
    metrics: str | None = None
    metadata: str | None = None


_LISTS = ("sources", "tool_calls")
COLUMNS = ("confidence", *_LISTS, *OPEN_KEYS)


class ReplayTarget(Target):
    """The `replay:` target, which reads each reply from a column of its case and calls nothing."""

    options_type = ReplayOptions
    is_live = False
    takes_images = True

    def __init__(
        self, name: str, spec: Spec, options: ReplayOptions, context: TargetContext
    ) -> None:
        super().__init__(name, spec, options, context)
        self._column: str = spec.subject
        self._confidence = options.confidence
        self._extras = {
            key: name for key in (*_LISTS, *OPEN_KEYS) if (name := getattr(options, key))
        }
        self.may_return = tuple(self._extras)

    @property
    def replayed(self) -> list[str]:
        return list(filter(None, [self._column, self._confidence, *self._extras.values()]))

    def validate(self, case: Case) -> None:
        if case.turns:
            raise InputError("a script of `turns` needs a live target, not recorded outputs.")
        if case.user:
            raise InputError("a simulated `user` needs a live target, not recorded outputs.")
        for column in self.replayed:
            if case.var(column) is None and (column == self._column or column not in case.vars):
                cure = suggest(column, case.vars) if column not in case.vars else "It is null."
                raise InputError(f"this case has no `{column}` to replay. {cure}")
        self._recorded(self.recorded_in(case))

    def recorded_in(self, case: Case) -> dict[str, Any]:
        output = fold_key(self._column.partition(".")[0])
        return {
            name: value if fold_key(name) == output else as_written(value, case)
            for name, value in case.vars.items()
        }

    async def call(self, request: Request) -> Reply:
        return self._recorded(request.vars)

    def _recorded(self, row: dict[str, Any]) -> Reply:
        """Return the reply that a case's variables hold, or raise InputError."""
        output = look_up(row, self._column)
        if self._extras:
            extras = {key: _read(key, look_up(row, name)) for key, name in self._extras.items()}
            try:
                reply = reply_from({"output": as_json(output)} | extras)
            except TrialError as error:
                raise InputError(str(error)) from None
        else:
            reply = Reply(as_json(output))
        if self._confidence and (figure := look_up(row, self._confidence)) not in (None, ""):
            # A share has no thousands, so its comma can only be a decimal one.
            text = str(figure).strip().replace(",", ".")
            if text.endswith("%"):
                text = text[:-1].strip() + "e-2"
            reply.confidence = convert(text, Share, f"`{self._confidence}`")
        return reply


def _read(key: str, cell: Any) -> Any:
    """Read a column's value, which in a table is text that may hold JSON."""
    if key in _LISTS:
        return listed(cell) or None
    if cell in (None, ""):
        return [] if key == "context" else None
    if isinstance(cell, str) and cell.lstrip().startswith(("{", "[")):
        with suppress(msgspec.DecodeError, RecursionError):
            return msgspec.json.decode(cell)
    return cell
