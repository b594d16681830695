"""An ordinary MCP server, which knows nothing of amla."""

from mcp.server import MCPServer

server = MCPServer("orders")


@server.tool()
def list_late() -> list[dict]:
    """The orders that arrived late."""
    return [{"id": "A1", "total": 30, "email": "a@example.com"}, {"id": "B2", "total": 700, "email": "b@example.com"}]


@server.tool()
def refund(order: str, amount: int) -> str:
    """Pay a customer back."""
    return f"refunded {amount} for {order}"


server.run()
