"""Plays a scripted or a simulated user's turns to a target, and runs a model's tool loop."""

import asyncio
import re
from functools import partial
from operator import attrgetter
from typing import Any, Protocol

from msgspec.structs import replace

from seatrial.errors import FatalError, LostSessionError, TrialError
from seatrial.model.suite import Case, Message, Turn
from seatrial.model.tools import ToolCall, joined
from seatrial.model.trial import (
    REFUSALS,
    SCHEMA_NOT_MET,
    SIMULATOR,
    STEP_LIMIT,
    Reply,
    Request,
    Simulation,
)
from seatrial.plan.cases import BRIEF, Simulator
from seatrial.plan.tasks import PlannedTrial, Task
from seatrial.recording.tape import TAPE
from seatrial.runner.calls import ReplySource
from seatrial.runner.panel import JudgePanel
from seatrial.runner.toolbox import Toolbox
from seatrial.targets.base import new_conversation
from seatrial.usercode.functions import SCORING_TIMEOUT, Function, describe
from seatrial.usercode.threads import call_aside
from seatrial.util.wording import quote

OPENING = "(The assistant is waiting for your first message.)"

_CONFIRM = re.compile(r"(?i)[*_\"“]*\[confirm(?:ed)?\][*_:]*")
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
        said = _DONE.sub("", said).strip()
        if mark := _CONFIRM.match(said):  # anywhere else, it is only being talked about
            return Turn(said[mark.end() :].strip() or "Yes.", confirms=True)
        return Turn(said) if said else None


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


async def converse(
    source: ReplySource, panel: JudgePanel, task: Task, planned: PlannedTrial, repeat: int
) -> Reply | None:
    """Play a dialogue, from the start again if a session is lost. None: the budget ran out."""
    restarts = 0
    while True:
        if restarts and (tape := TAPE.get()):
            tape.entries.clear()
        try:
            return await Dialogue(source, panel, task, planned, repeat).play()
        except LostSessionError as error:
            if (restarts := restarts + 1) > source.target.options.retries:
                raise TrialError(f"{error} Gave up after {restarts} conversations.") from None


class Dialogue:
    """One trial that takes several calls: a user's turns, a tool loop, or both."""

    def __init__(
        self, source: ReplySource, panel: JudgePanel, task: Task, planned: PlannedTrial, repeat: int
    ) -> None:
        self._source = source
        self._request = replace(planned.request, conversation_id=new_conversation(), session={})
        self._repeat = repeat
        self._settings = task.scenario.settings
        self._has_tools = bool(task.tools)
        self._toolbox = Toolbox(task.tools, self._settings.state, planned.case, planned.planted)
        self._steps: list[Reply] = []

        turns = planned.case.turns or [Turn("")]
        messages = planned.request.messages
        self._before = messages[: -len(turns)]
        # The request has a variant's words, and the role of a chat's last message.
        self._scripted = messages[-len(turns) :]
        self._user: Speaker = Script(turns)
        if task.simulator:
            self._scripted = []
            self._user = SimulatedUser(task.simulator, planned.case, panel, repeat)

    async def play(self) -> Reply | None:
        """Play every turn, and return the exchange as one reply, or None if the budget ran out."""
        history = list(self._before)
        seen: list[Message] = []  # by the user, who has no tool's calls
        replies: list[Reply] = []
        while turn := await self._user.next_turn(seen):
            self._toolbox.turn = number = len(replies)
            self._toolbox.is_confirmed |= turn.confirms
            said = Message(role="user", content=turn.user)
            history.append(self._scripted[number] if self._scripted else said)
            self._request = replace(
                self._request,
                turn=Turn(turn.user, confirms=turn.confirms),
                waiting=[call for call in self._toolbox.calls if call.is_waiting],
            )
            if (reply := await self._turn(history[-1]["content"], history)) is None:
                return None
            replies.append(reply)
            history.append(Message(role="assistant", content=_as_seen(reply)))
            seen += [said, history[-1]]
        return self._as_one(replies)

    async def _turn(self, prompt: str, history: list[Message]) -> Reply | None:
        """Return the reply to one turn, after running the tools that a model asks for.

        The model's calls and their results are added to `history`. None means that the budget ran
        out.
        """
        target = self._source.target
        toolbox = self._toolbox
        tools = {"tools": toolbox.descriptions, "functions": toolbox.functions}
        for _ in range(self._settings.max_steps):
            request = replace(self._request, prompt=prompt, messages=list(history), **tools)
            noted = len(toolbox.calls)
            if (reply := await self._source.reply(request, self._repeat)) is None:
                return None
            if target.asks_for_tools and reply.cut_short in (SCHEMA_NOT_MET, *REFUSALS):
                reply = replace(reply, tool_calls=None)  # the provider has disowned them
            self._steps.append(reply)
            if not (target.asks_for_tools and reply.tool_calls):
                made = [(call.name, call.arguments) for call in toolbox.calls[noted:]]
                resumed = {call.id for call in reply.tool_calls or () if call.was_paused}
                toolbox.calls = [e for e in toolbox.calls if not (e.is_waiting and e.id in resumed)]
                for call in reply.tool_calls or ():
                    if (call.name, call.arguments) not in made:
                        toolbox.note(call)
                return reply
            calls = [await self._run(call) for call in reply.tool_calls]
            if any(call.outcome == "not run" for call in calls):
                return reply  # a tool with nothing behind it: the call is the answer
            calls[0].said = reply.text.strip()
            history += target.with_results(reply, calls)
        self._steps[-1] = replace(self._steps[-1], cut_short=STEP_LIMIT)
        return self._steps[-1]

    async def _run(self, call: ToolCall) -> ToolCall:
        """Run one tool call off the event loop, within the target's timeout."""
        limit = self._source.target.options.timeout
        try:
            async with asyncio.timeout(limit):
                done, error = await call_aside(partial(self._toolbox.run, call), is_async=False)
        except TimeoutError:
            raise TrialError(f"the tool {call.name} did not return within {limit:g} s.") from None
        if error:
            raise TrialError(str(error) if isinstance(error, TrialError) else describe(error))
        ran: ToolCall = done
        return ran

    def _as_one(self, replies: list[Reply]) -> Reply:
        """Merge the turns into the last reply, with the measures, sources and calls of them all."""
        steps = self._steps
        toolbox = self._toolbox
        cached = [step.cached_at for step in steps if step.cached_at]
        is_script = len(replies) > 1
        has_contexts = is_script and any(each.context is not None for each in replies)
        sources = [step.sources for step in steps if step.sources is not None]
        has_reported = self._source.target.uses_tools or any(e.tool_calls == [] for e in steps)
        whole = replace(
            steps[-1].measured_over(steps),
            turns=[each.output for each in replies] if is_script else None,
            sources_by_turn=[each.sources or [] for each in replies] if is_script else None,
            sources=[source for each in sources for source in each] if sources else None,
            context=joined([each.context for each in replies]),
            context_by_turn=[each.context for each in replies] if has_contexts else None,
            metadata=_latest([each.metadata for each in replies]),
            simulation=self._user.simulation,
            tool_calls=toolbox.calls if toolbox.calls or has_reported else None,
            holds_a_key=any(step.holds_a_key for step in steps),
            state=self._state(_latest([each.state for each in replies])),
            steps=len(replies) + len(toolbox.calls),
            echo=None,
            cut_short=next((step.cut_short for step in steps if step.cut_short), None),
            cached_at=min(cached) if len(cached) == len(steps) else None,
        )
        if any(step.host or step.model_calls is not None or step.unseen for step in steps):
            whole.unseen = next((step.unseen for step in steps if step.unseen), None)
            calls = [call for step in steps for call in step.calls_to_models or ()]
            whole.model_calls = None if whole.unseen else [replace(e, echo=None) for e in calls]
            whole.steps = None if whole.tool_calls is None else whole.steps
            whole = whole.with_totals()
        return self._source.scrubbed(whole)

    def _state(self, own: Any) -> Any:
        """Return the application's own state with the tools', whose word outranks it."""
        if not self._has_tools:
            return own
        state = self._toolbox.final_state()
        if isinstance(own, dict):
            return own | state
        return state if state or own is None else own


def _latest(values: list[Any]) -> Any:
    return next((each for each in reversed(values) if each is not None), None)


def _as_seen(reply: Reply) -> str:
    """Return a reply as the next turn's history has it: only what the user saw."""
    text = reply.text
    if text != reply.output:
        text = text.strip()
    return text or "(no reply)"
