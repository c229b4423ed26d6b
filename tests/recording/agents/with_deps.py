"""An agent of each framework whose tool is given a typed context."""

from dataclasses import dataclass

import agents
import pydantic_ai
from langchain.agents import create_agent
from langchain.tools import ToolRuntime


@dataclass
class Customer:
    name: str
    orders: int


def count(customer):
    return f"{customer.name} has {customer.orders + 1}"


pydantic = pydantic_ai.Agent("openai:gpt-4o-mini", deps_type=Customer)


@pydantic.tool(name="look_up")
def for_pydantic(ctx: pydantic_ai.RunContext[Customer]) -> str:
    return count(ctx.deps)


@agents.function_tool(name_override="look_up")
def for_sdk(ctx: agents.RunContextWrapper[Customer]) -> str:
    return count(ctx.context)


def look_up(runtime: ToolRuntime[Customer]) -> str:
    """Count the orders."""
    return count(runtime.context)


sdk = agents.Agent[Customer](name="shop", model="gpt-4o-mini", tools=[for_sdk])
graph = create_agent("openai:gpt-4o-mini", [look_up], context_schema=Customer)
