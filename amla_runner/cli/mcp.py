"""`amla mcp`: an MCP server whose one tool runs code that calls other servers' tools, under a chain."""

from __future__ import annotations

import argparse
import asyncio
import contextlib
import os
import sys
from collections.abc import Iterator
from typing import Any

from .._errors import SandboxError
from .._sandbox.sandbox import config_of
from ..adapters._mcp_config import ServerEntry, read_servers
from ..adapters._sandbox_tool import create_sandbox_tool
from ..tools._extras import require
from ._credentials import authority_from
from ._sandboxes import add_sandbox_arguments, sandbox_options
from ._terminal import UsageError, complain

# The files that the `amla mcp` processes above this one have read.
_ANCESTORS = "AMLA_MCP_ANCESTORS"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("servers", metavar="SERVERS", help="a JSON file with the usual mcpServers")
    add_sandbox_arguments(parser)
    parser.add_argument(
        "--connect-timeout",
        metavar="SECONDS",
        type=float,
        default=30,
        help="after which a server that has not answered is left out (default: %(default)s)",
    )
    parser.add_argument(
        "--description-size",
        metavar="CHARACTERS",
        type=int,
        default=8000,
        help="the most that the tool's description takes (default: %(default)s)",
    )


def run(args: argparse.Namespace) -> int:
    try:
        require("mcp", "mcp")
    except ModuleNotFoundError as error:
        raise UsageError(str(error)) from None
    if args.token == "-":
        raise UsageError("standard input is the MCP client's: name the token's file, or set AMLA_TOKEN")
    if not args.connect_timeout > 0:
        raise UsageError("--connect-timeout must be above 0")
    ancestors = [*filter(None, os.environ.get(_ANCESTORS, "").split(os.pathsep)), os.path.realpath(args.servers)]
    if ancestors[-1] in ancestors[:-1]:
        raise UsageError(f"{args.servers} lists amla mcp itself: keep the servers behind it in a file of their own")
    servers = read_servers(args.servers)
    env = {_ANCESTORS: os.pathsep.join(ancestors)}
    return asyncio.run(_serve(servers, env, args.connect_timeout, _options(args)))


def _options(args: argparse.Namespace) -> dict[str, Any]:
    """For `create_sandbox_tool`. They are read first, so that a wrong one starts no server."""
    # Standard output is the client's, so a module of tools must not print there.
    with contextlib.redirect_stdout(sys.stderr), _as_usage_error():
        return {**sandbox_options(args, authority_from(args)), "description_size": args.description_size}


@contextlib.contextmanager
def _as_usage_error() -> Iterator[None]:
    try:
        yield
    except (ValueError, SandboxError) as error:
        raise UsageError(str(error)) from None


async def _serve(servers: list[ServerEntry], env: dict[str, str], timeout: float, options: dict[str, Any]) -> int:
    from ..adapters._mcp_server import serve_stdio
    from ..adapters._mcp_upstream import connected

    async with connected(servers, env, timeout, complain) as tools:
        if not tools:
            complain("none of the MCP servers could be reached")
            return 1
        options["tools"] += tools.values()
        with _as_usage_error():
            tool = create_sandbox_tool(**options)
        with tool:
            if not config_of(tool.sandbox).gate.toolbox.permitted(tool.sandbox.authority):
                example = f'method = "{next(iter(tools))}/**"'
                complain(f"the chain allows none of the servers' tools; a policy names them as in {example}")
            await serve_stdio(tool)
    return 0
