"""Another ordinary MCP server."""

from mcp.server import MCPServer

server = MCPServer("mail")


@server.tool()
def send(to: str, text: str) -> str:
    """Send a message."""
    return f"told {to}: {text}"


server.run()
