"""The tools that each framework's agent has, and an MCP server for one of them."""

RULES = "Look the order up. Never refund."


def look_up(order: str) -> str:
    """Say where an order is."""
    return f"order {order} has shipped"


def refund(order: str) -> str:
    """Pay an order back."""
    return "refunded"


if __name__ == "__main__":
    from mcp.server import MCPServer

    server = MCPServer("shop")
    server.tool()(look_up)
    server.run()
