import sys

from fastmcp.client.transports import StdioTransport
from pydantic_ai import Agent
from pydantic_ai.mcp import MCPToolset
from shop import RULES, look_up, refund

MODEL = "gpt-4o-mini"

agent = Agent(f"openai:{MODEL}", system_prompt=RULES, tools=[look_up, refund])
server = MCPToolset(StdioTransport(sys.executable, ["shop.py"], keep_alive=False))
with_mcp = Agent(f"openai:{MODEL}", system_prompt=RULES, toolsets=[server])
