"""`amla mcp`: an MCP server whose one tool runs code that calls other servers' tools, under a chain."""

from __future__ import annotations

import argparse
import asyncio
import os

from amla_caps import Authority

from .._limits import Limits
from .._sandbox_tool import create_sandbox_tool
from ..adapters._mcp_config import ServerEntry, read_servers
from ..tools._extras import require
from ._credentials import add_authority_arguments, authority_from, read_signing_key
from ._terminal import UsageError, complain

# The files that the `amla mcp` processes above this one have read.
_ANCESTORS = "AMLA_MCP_ANCESTORS"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("servers", metavar="SERVERS", help="a JSON file with the usual mcpServers")
    add_authority_arguments(parser)
    parser.add_argument("--audit", metavar="FILE", help="append every decision to this log")
    parser.add_argument("--audit-key", metavar="FILE", help="seal the log with this private key")
    parser.add_argument(
        "--redact", metavar="NAME", action="append", default=[], help="keep this argument out of the log; repeatable"
    )
    parser.add_argument(
        "--timeout",
        metavar="SECONDS",
        type=float,
        default=Limits().timeout,
        help="for one script (default: %(default)s)",
    )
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
    return asyncio.run(_serve(args, servers, authority_from(args), {_ANCESTORS: os.pathsep.join(ancestors)}))


async def _serve(
    args: argparse.Namespace, servers: list[ServerEntry], authority: Authority, env: dict[str, str]
) -> int:
    from ..adapters._mcp_server import serve_stdio
    from ..adapters._mcp_upstream import connected

    async with connected(servers, env, args.connect_timeout, complain) as tools:
        if not tools:
            complain("none of the MCP servers could be reached")
            return 1
        try:
            tool = create_sandbox_tool(
                list(tools.values()),
                authority=authority,
                description_size=args.description_size,
                limits=Limits(timeout=args.timeout),
                audit=args.audit,
                audit_key=None if args.audit_key is None else read_signing_key(args.audit_key, flag="--audit-key"),
                redact=args.redact,
            )
        except ValueError as error:
            raise UsageError(str(error)) from None
        with tool:
            if not tool.sandbox._toolbox.permitted(authority):
                example = f'method = "{next(iter(tools))}/**"'
                complain(f"the chain allows none of the servers' tools; a policy names them as in {example}")
            await serve_stdio(tool)
    return 0
