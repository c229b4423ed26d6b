"""The user's side of a dialogue: a script, or a simulated user that a model or a function plays."""

import asyncio
import re
from operator import attrgetter
from typing import Any, Protocol

from msgspec.structs import replace

from seatrial.errors import FatalError, TrialError
from seatrial.model.suite import Case, Message, Turn
from seatrial.model.trial import SIMULATOR, Request, Simulation
from seatrial.plan.users import BRIEF, Simulator
from seatrial.runner.panel import JudgePanel
from seatrial.usercode.functions import SCORING_TIMEOUT, Function
from seatrial.util.wording import quote

OPENING = "(The assistant is waiting for your first message.)"

_CONFIRM = re.compile(r"(?i)[*_]*\[confirm(?:ed)?\][*_:]*")
_DONE = re.compile(r"(?i)[*_]*\[done\][*_.]*")
_MESSAGE_KEYS = ("user", "message", "content", "text")


class Speaker(Protocol):
    """Says the user's part of a conversation."""

    @property
    def simulation(self) -> Simulation | None:
        """What a trial must keep of that part, if the case does not have it."""

    async def next_turn(self, seen: list[Message]) -> Turn | None:
        """Return what the user says after these messages, or None to end."""


class Script:
    """Says a case's turns, whatever the replies are."""

    simulation = None

    def __init__(self, turns: list[Turn]) -> None:
        self._turns = iter(turns)

    async def next_turn(self, seen: list[Message]) -> Turn | None:
        return next(self._turns, None)


class SimulatedUser:
    """Pursues a case's goal, until it has no more to say or has had its turns."""

    def __init__(self, simulator: Simulator, case: Case, panel: JudgePanel, sample: int) -> None:
        self._simulator = simulator
        self._case = case
        self._panel = panel
        self._sample = sample
        self._turns: list[Turn] = []
        self._has_ended = False

    @property
    def simulation(self) -> Simulation:
        said = [turn.user for turn in self._turns]
        confirmed_in = next((at for at, turn in enumerate(self._turns) if turn.confirms), None)
        return Simulation(said, self._simulator.fingerprint, confirmed_in, self._has_ended)

    async def next_turn(self, seen: list[Message]) -> Turn | None:
        if self._has_ended or len(self._turns) == self._simulator.user.max_turns:
            return None
        try:
            turn = await self._speak(seen)
            if turn is None and not self._turns:
                raise TrialError("it ended before it had said anything.")
        except TrialError as error:
            kind = FatalError if isinstance(error, FatalError) else TrialError
            raise kind(f"{SIMULATOR} failed: {error}") from None
        if turn is None:
            self._has_ended = True
        else:
            self._turns.append(turn)
        return turn

    async def _speak(self, seen: list[Message]) -> Turn | None:
        if self._case.input and not seen:
            return Turn(self._case.text)
        if function := self._simulator.function:
            return await self._ask_function(function, seen)
        return await self._ask_model(seen)

    async def _ask_function(self, function: Function, seen: list[Message]) -> Turn | None:
        messages = [dict(each) for each in seen]
        offered = {"messages": messages, "vars": self._case.vars, "goal": self._simulator.user.goal}
        try:
            async with asyncio.timeout(SCORING_TIMEOUT):
                returned = await function(messages, offered)
        except TimeoutError:
            raise TrialError(f"it timed out after {SCORING_TIMEOUT} s.") from None
        return None if returned is None else _turn_in(returned)

    async def _ask_model(self, seen: list[Message]) -> Turn | None:
        """Ask the model, to which the user's words are its own and the assistant's are a user's."""
        messages = [
            Message(role="system", content=BRIEF.format(goal=self._simulator.user.goal)),
            Message(role="user", content=OPENING),
            *(
                Message(role="assistant" if m["role"] == "user" else "user", content=m["content"])
                for m in seen
            ),
        ]
        request = Request("", messages, {}, {}, has_choices=False)
        request = replace(request, prompt=request.as_text)
        who = self._simulator.by
        said: str = await self._panel.ask(who, request, attrgetter("text"), as_user=self._sample)
        # Parting words that come with the mark are still said, and answered.
        self._has_ended = bool(_DONE.search(said))
        confirms = bool(_CONFIRM.search(said))
        text = _CONFIRM.sub("", _DONE.sub("", said)).strip() or ("Yes." if confirms else "")
        if not (text or self._has_ended):
            raise TrialError("its message is empty.")
        return Turn(text, confirms=confirms) if text else None


def _turn_in(returned: Any) -> Turn:
    """Read what a function returned: a message, or a mapping that may mark it as a confirmation."""
    parts = returned if isinstance(returned, dict) else {"user": returned}
    text = next((parts[key] for key in _MESSAGE_KEYS if key in parts), None)
    is_known = parts.keys() <= {*_MESSAGE_KEYS, "role", "confirms"}
    if not (is_known and isinstance(text, str) and text.strip()):
        raise TrialError(
            f"it returned {quote(returned)}. It must return a message, None to end, or "
            "{'user': MESSAGE, 'confirms': True}."
        )
    return Turn(text.encode(errors="replace").decode(), confirms=bool(parts.get("confirms")))
