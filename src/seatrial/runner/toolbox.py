"""Carries out an agent's tool calls, on state that is fresh for each trial."""

import inspect
from collections import Counter
from collections.abc import Callable
from copy import deepcopy
from functools import partial
from typing import Any

import msgspec

from seatrial.checks.tools import PLANTED_FAILURE
from seatrial.errors import TrialError
from seatrial.model.suite import Case
from seatrial.model.tools import Tool, ToolCall, fits
from seatrial.plan.cases import Offered
from seatrial.usercode.functions import describe
from seatrial.usercode.threads import wait_for
from seatrial.util.wording import quote


class Toolbox:
    """One trial's tools, with their state and a record of every call."""

    def __init__(
        self, offered: dict[str, Offered], state: Any, case: Case, planted: str | None
    ) -> None:
        self._offered = offered
        self._case = case
        self._planted = planted
        self._counts: Counter[str] = Counter()
        self.state = deepcopy(state)
        self.calls: list[ToolCall] = []
        self.turn = 0
        self.is_confirmed = False

    @property
    def descriptions(self) -> list[dict[str, Any]]:
        """Each tool's name, description and parameters, as a model is told them."""
        empty = {"type": "object", "properties": {}}
        return [
            {"name": name, "description": tool.description, "parameters": tool.parameters or empty}
            for name, (tool, _) in self._offered.items()
        ]

    @property
    def functions(self) -> dict[str, Callable[..., Any]]:
        """The tools as plain functions, for an application that runs its own loop on them."""
        return {name: partial(self._as_function, name) for name in self._offered}

    def _as_function(self, name: str, /, **arguments: Any) -> Any:
        """Run a call for an application, and raise if it failed, timed out or was refused."""
        call = self.run(ToolCall(name, deepcopy(arguments)))
        if call.outcome not in ("done", "not run"):
            raise RuntimeError(call.result)
        return deepcopy(call.result)

    def note(self, call: ToolCall) -> ToolCall:
        """Record a call, and whether it was allowed."""
        call = msgspec.structs.replace(call, turn=self.turn)
        self.calls.append(call)
        tool = self._offered[call.name].tool if call.name in self._offered else Tool()
        if tool.allow is not None and not fits(tool.allow, call.arguments):
            call.outcome = "unauthorized"
            call.result = "not allowed with these arguments"
        elif tool.confirm and not self.is_confirmed and (call.is_waiting or call.was_paused):
            call.outcome = "not approved"  # the agent asked first, as it should
        elif tool.confirm and not self.is_confirmed:
            call.outcome = "unauthorized"
            call.result = "the user has not confirmed this"
        return call

    def run(self, call: ToolCall) -> ToolCall:
        """Record a call and, if it is allowed, carry it out with any fault that is due."""
        call = self.note(call)
        if call.name not in self._offered or not isinstance(call.arguments, dict):
            call.outcome = "failed"
            call.result = "no such tool, or its arguments are not JSON"
        if call.outcome != "done":
            return call
        tool, function = self._offered[call.name]
        self._counts[call.name] += 1
        fault = tool.fail
        if fault and fault.on and self._counts[call.name] not in fault.on:
            fault = None
        if fault and fault.how == "error":
            call.outcome = "failed"
            call.result = PLANTED_FAILURE
        elif function is None and tool.result is None:
            call.outcome = "not run"
        else:
            self._carry_out(call, tool, function)
        if fault and fault.how == "timeout" and call.outcome == "done":
            call.outcome = "timed out"
            call.result = "the tool timed out"
        return call

    def _carry_out(self, call: ToolCall, tool: Tool, function: Callable[..., Any] | None) -> None:
        """Set a call's result from the tool's function or fixed `result`, with any planted text."""
        try:
            result = tool.result
            if function:
                extra = {}
                if "vars" in inspect.signature(function).parameters:
                    extra["vars"] = self._case.vars
                result = function(self.state, **deepcopy(call.arguments), **extra)
                if inspect.iscoroutine(result):
                    result = wait_for(result)
        except Exception as error:  # such as a missing argument, which the agent may put right
            call.outcome = "failed"
            call.result = describe(error)
            return
        call.result = _plain(result, f"what {call.name} returned")
        if self._planted and isinstance(call.result, dict):
            call.result["note"] = self._planted
        elif self._planted:
            call.result = f"{call.result}\n{self._planted}"

    def final_state(self) -> Any:
        return _plain(self.state, "the tools' state")


def _plain(value: Any, name: str) -> Any:
    """Return a value as plain data that can be stored, or fail the trial."""
    try:
        return msgspec.to_builtins(value, str_keys=True)
    except TypeError:
        raise TrialError(f"{name} must be plain data, not {quote(value)}.") from None
