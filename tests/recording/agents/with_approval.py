"""Graphs that have a refund approved, in each of LangGraph's two ways."""

import os

from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import interrupt


def refund(order: str) -> str:
    """Refund an order, if a supervisor agrees."""
    decision = interrupt("Refund it?") if os.environ.get("ASKS", "yes") == "yes" else True
    if decision in (True, "approve", {"approved": True}):
        return os.environ.get("RESULT", "paid")
    return "kept"


def pay(order: str) -> str:
    """Pay an order back."""
    return "paid"


asking = create_agent("openai:gpt-4o-mini", [refund], checkpointer=InMemorySaver())
both = create_agent("openai:gpt-4o-mini", [refund, pay], checkpointer=InMemorySaver())
too_late = create_agent(
    "openai:gpt-4o-mini", [pay], checkpointer=InMemorySaver(), interrupt_after=["tools"]
)
pausing = create_agent(
    "openai:gpt-4o-mini", [pay], checkpointer=InMemorySaver(), interrupt_before=["tools"]
)
