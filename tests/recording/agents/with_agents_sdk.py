import sys

from agents import Agent, GuardrailFunctionOutput, function_tool, input_guardrail
from agents.mcp import MCPServerStdio
from shop import RULES, look_up, refund

MODEL = "gpt-4o-mini"

tools = [function_tool(look_up), function_tool(refund)]
agent = Agent(name="shop", instructions=RULES, model=MODEL, tools=tools)
careful = agent.clone(tools=[function_tool(look_up, needs_approval=True)])


@input_guardrail(run_in_parallel=False)
def no_passwords(context, agent, given):
    return GuardrailFunctionOutput(None, "password" in str(given[-1]))


guarded = agent.clone(input_guardrails=[no_passwords])
server = MCPServerStdio(
    {"command": sys.executable, "args": ["shop.py"]},
    cache_tools_list=True,
    client_session_timeout_seconds=60,
)
with_mcp = Agent(name="shop", instructions=RULES, model=MODEL, mcp_servers=[server])
