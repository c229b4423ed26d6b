import sys

from agents import Agent, function_tool
from agents.mcp import MCPServerStdio
from shop import RULES, look_up, refund

MODEL = "gpt-4o-mini"

tools = [function_tool(look_up), function_tool(refund)]
agent = Agent(name="shop", instructions=RULES, model=MODEL, tools=tools)
careful = agent.clone(tools=[function_tool(look_up, needs_approval=True)])
server = MCPServerStdio(
    {"command": sys.executable, "args": ["shop.py"]},
    cache_tools_list=True,
    client_session_timeout_seconds=60,
)
with_mcp = Agent(name="shop", instructions=RULES, model=MODEL, mcp_servers=[server])
