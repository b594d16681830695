"""A real MCP server on either major version of the SDK: over stdio, or with "http" or "sse" on loopback."""

import os
import socket
import sys

try:
    from mcp.server import MCPServer
except ImportError:
    from mcp.server.fastmcp import FastMCP as MCPServer

server = MCPServer("upstream", log_level="ERROR")


@server.tool()
def add(a: int, b: int) -> int:
    return a + b


@server.tool()
def variable(name: str) -> str:
    return os.environ.get(name, "unset")


@server.tool()
def die() -> None:
    os._exit(1)


if len(sys.argv) == 1:
    server.run()
else:
    import uvicorn

    inner = server.sse_app() if sys.argv[1] == "sse" else server.streamable_http_app()

    async def app(scope, receive, send):
        if scope["type"] == "http" and (b"authorization", b"Bearer sesame") not in scope["headers"]:
            await send({"type": "http.response.start", "status": 401})
            await send({"type": "http.response.body"})
        else:
            await inner(scope, receive, send)

    listener = socket.create_server(("127.0.0.1", 0))
    print(listener.getsockname()[1], flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="error")).run([listener])
