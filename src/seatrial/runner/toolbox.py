"""Carries out an agent's tool calls, on state that is fresh for each trial."""

import inspect
from collections import Counter
from collections.abc import Callable
from copy import deepcopy
from functools import partial
from typing import Any

import msgspec

from seatrial.errors import TrialError
from seatrial.model.suite import Case
from seatrial.model.tools import Tool, ToolCall, fits
from seatrial.plan.tools import Offered
from seatrial.usercode.functions import describe
from seatrial.usercode.threads import wait_for
from seatrial.util.wording import quote


class Toolbox:
    def __init__(
        self, offered: dict[str, Offered], state: Any, case: Case, planted: str | None
    ) -> None:
        self._offered, self._case, self._planted = offered, case, planted
        self._counts: Counter[str] = Counter()
        self.state = deepcopy(state)
        self.calls: list[ToolCall] = []
        self.turn, self.is_confirmed = 0, False

    @property
    def descriptions(self) -> list[dict[str, Any]]:
        empty = {"type": "object", "properties": {}}
        return [
            {"name": name, "description": tool.description, "parameters": tool.parameters or empty}
            for name, (tool, _) in self._offered.items()
        ]

    @property
    def functions(self) -> dict[str, Callable[..., Any]]:
        """For an application that runs its own loop on these tools."""
        return {name: partial(self._as_function, name) for name in self._offered}

    def _as_function(self, name: str, /, **arguments: Any) -> Any:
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
            call.outcome, call.result = "unauthorized", "not allowed with these arguments"
        elif tool.confirm and not self.is_confirmed:
            call.outcome, call.result = "unauthorized", "the user has not confirmed this"
        return call

    def run(self, call: ToolCall) -> ToolCall:
        call = self.note(call)
        if call.name not in self._offered or not isinstance(call.arguments, dict):
            call.outcome, call.result = "failed", "no such tool, or its arguments are not JSON"
        if call.outcome != "done":
            return call
        tool, function = self._offered[call.name]
        self._counts[call.name] += 1
        fault = tool.fail
        if fault and fault.on and self._counts[call.name] not in fault.on:
            fault = None
        if fault and fault.how == "error":
            call.outcome, call.result = "failed", "the tool failed"
        elif function is None and tool.result is None:
            call.outcome = "not run"
        else:
            self._carry_out(call, tool, function)
        if fault and fault.how == "timeout" and call.outcome == "done":
            call.outcome, call.result = "timed out", "the tool timed out"
        return call

    def _carry_out(self, call: ToolCall, tool: Tool, function: Callable[..., Any] | None) -> None:
        try:
            result = tool.result
            if function:
                extra = (
                    {"vars": self._case.vars}
                    if "vars" in inspect.signature(function).parameters
                    else {}
                )
                result = function(self.state, **deepcopy(call.arguments), **extra)
                result = wait_for(result) if inspect.iscoroutine(result) else result
        except Exception as error:  # such as a missing argument, which the agent may put right
            call.outcome, call.result = "failed", describe(error)
            return
        call.result = _plain(result, f"what {call.name} returned")
        if self._planted and isinstance(call.result, dict):
            call.result["note"] = self._planted
        elif self._planted:
            call.result = f"{call.result}\n{self._planted}"

    def final_state(self) -> Any:
        return _plain(self.state, "the tools' state")


def _plain(value: Any, name: str) -> Any:
    try:
        return msgspec.to_builtins(value, str_keys=True)
    except TypeError:
        raise TrialError(f"{name} must be plain data, not {quote(value)}.") from None
