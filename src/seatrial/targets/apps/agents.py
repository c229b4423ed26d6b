"""Agents of pydantic-ai, LangGraph and the OpenAI Agents SDK, asked as they stand.

None of the three is a dependency: each is imported only once the user's agent is one of its own.
"""

from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from importlib import import_module
from types import NoneType
from typing import Any, get_args

import msgspec

from seatrial.errors import InputError, TrialError
from seatrial.model.suite import look_up
from seatrial.model.trial import Request
from seatrial.targets.apps.app_reply import is_of
from seatrial.targets.base import conversation_of
from seatrial.targets.recorder import WATCH
from seatrial.targets.recorder.formats import Results
from seatrial.targets.wire.base import text_in
from seatrial.usercode.columns import as_declared, types_in

DEPS = "deps"  # the variable with what an agent's tools are given


class Agent:
    """Asks one framework's agent. Between turns, its own history is in the request's `session`."""

    def __init__(self, agent: Any) -> None:
        self.agent = agent

    @asynccontextmanager
    async def connected(self) -> AsyncIterator[None]:
        """Hold its MCP servers open."""
        async with AsyncExitStack() as held:
            for each in self._connections():
                await held.enter_async_context(each)
            yield

    def _connections(self) -> Iterator[Any]:
        yield from ()

    @property
    def deps_type(self) -> Any:
        """The type of what its tools are given, if it declares one."""
        return None

    def _deps(self, variables: dict[str, Any]) -> Any:
        """Return what its tools are given: the variable for that, or one for each of its fields."""
        kind = self.deps_type
        if (given := look_up(variables, DEPS)) is not None:
            return as_declared(given, kind, DEPS)
        types = types_in(kind) if kind else {}
        fields = {
            name: as_declared(value, types[name], name)
            for name in types
            if (value := look_up(variables, name)) is not None
        }
        return as_declared(fields, kind, DEPS) if fields else None

    async def answer(self, request: Request) -> dict[str, Any]:
        return {
            "output": await self._ask(request, request.session if request.conversation_id else {})
        }

    async def _ask(self, request: Request, session: dict[str, Any]) -> Any:
        raise NotImplementedError


class PydanticAgent(Agent):
    """An `Agent` of pydantic-ai."""

    def _connections(self) -> Iterator[Any]:
        yield self.agent

    @property
    def deps_type(self) -> Any:
        return None if self.agent.deps_type in (NoneType, object) else self.agent.deps_type

    async def _ask(self, request: Request, session: dict[str, Any]) -> Any:
        deps = self._deps(request.vars)
        *before, last = request.messages
        if before and not session:
            session["history"] = await self._as_history(before, deps)
        result = await self.agent.run(
            last["content"], message_history=session.get("history"), deps=deps
        )
        session["history"] = result.all_messages()
        return result.output

    async def _as_history(self, messages: list[Any], deps: Any) -> list[Any]:
        """Return a case's chat in its types, with the system prompt, which it would leave out."""
        own = import_module("pydantic_ai.messages")
        system = await self.agent.system_prompt_parts(deps=deps)
        history = [own.ModelRequest(system)] if system else []
        for each in messages:
            if each["role"] == "assistant":
                history.append(own.ModelResponse([own.TextPart(each["content"])]))
            else:
                part = own.UserPromptPart if each["role"] == "user" else own.SystemPromptPart
                history.append(own.ModelRequest([part(each["content"])]))
        return history


class Graph(Agent):
    """A graph of LangGraph's, whose state has `messages`."""

    def __init__(self, agent: Any) -> None:
        super().__init__(agent if hasattr(agent, "ainvoke") else agent.compile())
        if "messages" not in self.agent.channels:
            raise InputError(
                "this graph's state has no `messages`, so seatrial cannot tell what to give it. "
                "Name a function that invokes it."
            )

    @property
    def deps_type(self) -> Any:
        return getattr(self.agent, "context_schema", None)

    async def _ask(self, request: Request, session: dict[str, Any]) -> Any:
        finished: list[Any] = []
        config = {"configurable": {"thread_id": conversation_of(request)}}
        context = {} if (deps := self._deps(request.vars)) is None else {"context": deps}
        watched = config | {"callbacks": [_on_each_result(finished.append)]}
        state = await self.agent.ainvoke(self._given(request, session), watched, **context)
        nodes = (await self.agent.aget_state(config)).next if self.agent.checkpointer else ()
        session.update(state=state, next_nodes=nodes)
        interrupts = state.get("__interrupt__")
        if watch := WATCH.get():
            watch.is_paused = bool(interrupts or nodes)
            watch.results = _results_in([*state.get("messages", ()), *finished])
        if interrupts:
            return interrupts[0].value
        structured = state.get("structured_response")
        return state["messages"][-1] if structured is None else structured

    def _given(self, request: Request, session: dict[str, Any]) -> Any:
        """Return what starts the graph, goes on with its conversation, or resumes it."""
        if not (request.turn and (state := session.get("state"))):
            return {"messages": request.messages}
        if state.get("__interrupt__"):
            return import_module("langgraph.types").Command(resume=_decision_in(request.turn.user))
        if nodes := session["next_nodes"]:
            if not request.turn.confirms:
                raise TrialError(
                    f"the graph has paused before `{nodes[0]}`. To go on, give the next turn "
                    "`confirms: true`. For any other decision, name a function that invokes it."
                )
            return None
        earlier = [] if self.agent.checkpointer else state["messages"]
        return {"messages": [*earlier, request.messages[-1]]}


def _on_each_result(note: Callable[[Any], None]) -> Any:
    """Return a callback for each tool that ends. The state lacks one that ran beside a pause."""
    handler = import_module("langchain_core.callbacks").BaseCallbackHandler()
    handler.run_inline = True
    handler.on_tool_end = lambda output, **_: note(output)
    return handler


def _results_in(messages: list[Any]) -> Results:
    """Return the result of each call among LangChain's messages that has one."""
    results: Results = {}
    for message in messages:
        for call in getattr(message, "tool_calls", None) or ():  # a server may use an id twice
            results.pop(call["id"] if isinstance(call, dict) else call.id, None)
        if id := getattr(message, "tool_call_id", None):
            results[id] = text_in(message.content), message.status == "error"
    return results


def _decision_in(turn: str) -> Any:
    """Return a turn as a graph is resumed with it: as a value if it is JSON, but for a number."""
    with suppress(ValueError, RecursionError):
        text = turn.lower() if turn.isalpha() else turn
        return msgspec.json.decode(text, type=bool | str | list[Any] | dict[str, Any])
    return turn


class SdkAgent(Agent):
    """An `Agent` of the OpenAI Agents SDK."""

    def _connections(self) -> Iterator[Any]:
        agents = [self.agent]
        servers: dict[int, Any] = {}
        for agent in agents:  # which grows by those that it may hand off to
            servers |= {id(each): each for each in agent.mcp_servers}
            others = (each for each in agent.handoffs if hasattr(each, "mcp_servers"))
            agents += [each for each in others if not any(each is seen for seen in agents)]
        return (each for each in servers.values() if getattr(each, "session", None) is None)

    @property
    def deps_type(self) -> Any:
        return next(iter(get_args(getattr(self.agent, "__orig_class__", None))), None)

    async def _ask(self, request: Request, session: dict[str, Any]) -> Any:
        sdk = import_module("agents")
        agent, given = self.agent, list(request.messages)
        if earlier := session.get("result"):
            agent, given = earlier.last_agent, [*earlier.to_input_list(), given[-1]]
        # By default it would upload each trial's trace to OpenAI.
        config = sdk.RunConfig(tracing_disabled=True)
        context = self._deps(request.vars)
        session["result"] = await sdk.Runner.run(agent, given, context=context, run_config=config)
        if getattr(session["result"], "interruptions", None):
            raise TrialError(
                "the agent stopped for the approval of a call. Name a function that runs it, and "
                "decides on approvals."
            )
        return session["result"].final_output


_ADAPTERS = {
    ("pydantic_ai", "AbstractAgent"): PydanticAgent,
    ("langgraph", "Pregel"): Graph,
    ("langgraph", "StateGraph"): Graph,
    ("agents", "Agent"): SdkAgent,
}


def adapter_for(value: Any) -> type[Agent] | None:
    """Return the class that can ask this, if it is an agent."""
    return next((adapter for kind, adapter in _ADAPTERS.items() if is_of(value, *kind)), None)
