"""Plays a user's turns to a target, and runs the tool loop for a model."""

import asyncio
from functools import partial
from typing import Any

from msgspec.structs import replace

from seatrial.errors import LostSessionError, TrialError
from seatrial.model.context import joined
from seatrial.model.suite import Message, Turn
from seatrial.model.tools import ToolCall
from seatrial.model.trial import REFUSALS, SCHEMA_NOT_MET, STEP_LIMIT, Reply
from seatrial.plan.tasks import PlannedTrial, Task
from seatrial.runner.calls import ReplySource
from seatrial.runner.panel import JudgePanel
from seatrial.runner.toolbox import Toolbox
from seatrial.runner.users import Script, SimulatedUser, Speaker
from seatrial.targets.base import new_conversation
from seatrial.usercode.functions import describe
from seatrial.usercode.threads import call_aside


async def converse(
    source: ReplySource, panel: JudgePanel, task: Task, planned: PlannedTrial, repeat: int
) -> Reply | None:
    """Play a dialogue, from the start again if a session is lost. None: the budget ran out."""
    restarts = 0
    while True:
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
        self._request = replace(planned.request, conversation_id=new_conversation())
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
        whole = replace(
            steps[-1].measured_over(steps),
            turns=[each.output for each in replies] if is_script else None,
            sources_by_turn=[each.sources or [] for each in replies] if is_script else None,
            sources=[source for step in steps for source in step.sources or ()] or None,
            context=joined([each.context for each in replies]),
            context_by_turn=[each.context for each in replies] if has_contexts else None,
            metadata=_latest([each.metadata for each in replies]),
            simulation=self._user.simulation,
            tool_calls=toolbox.calls,
            state=self._state(_latest([each.state for each in replies])),
            steps=len(replies) + len(toolbox.calls),
            echo=None,
            cut_short=next((step.cut_short for step in steps if step.cut_short), None),
            cached_at=min(cached) if len(cached) == len(steps) else None,
        )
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
