"""`amla mcp`: an MCP server in front of others, which lets their tools be called only as a chain allows."""

from __future__ import annotations

import argparse
import asyncio
import contextlib
import math
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from amla_caps import Authority

from .._errors import SandboxError
from .._gateway.config import ServerEntry, read_servers
from .._gateway.settings import Settings
from .._guest.protocol import LANGUAGE_NAMES
from .._history.audit import Audit
from .._sandbox.sandbox import Sandbox
from ..adapters._sandbox_tool import SandboxTool
from ..tools._extras import require
from ._credentials import read_signing_key
from ._mcp_authority import holder_from, issuer_for
from ._sandboxes import add_sandbox_arguments, sandbox_options
from ._terminal import UsageError, complain

# The files that the `amla mcp` processes above this one have read.
_ANCESTORS = "AMLA_MCP_ANCESTORS"
_MAX_CLIENTS, _RATE = 200, 50
# The options that need each of these two, and those that do not go with it.
_NEEDS = {
    "issuer": ("http", "role", "credential", "ca_file", "refresh"),
    "http": ("host", "tls_cert", "tls_key", "behind_proxy", "origin", "max_clients", "rate"),
}
_EXCLUDES = {"issuer": ("policy", "given", "token", "key", "revocations"), "http": ("credential", "record")}
_FOR_SCRIPTS = ("mount", "record", "snapshot", "default_language")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s SERVERS [options]\n       %(prog)s init CLIENT_CONFIG [FOLDER] [--connect-timeout SECONDS]"
    add = parser.add_argument
    add("servers", metavar="SERVERS", help="a JSON file with the usual mcpServers")
    add("config", metavar="CLIENT_CONFIG", nargs="?", help="after init: the client's own file, which is only read")
    add("folder", metavar="FOLDER", nargs="?", help="after init: where to write the new files (default: amla-mcp)")
    add(
        "--mode",
        choices=("code", "direct", "both"),
        default="code",
        help="offer one tool that runs scripts, each permitted tool by itself, or both (default: %(default)s)",
    )
    add_sandbox_arguments(parser)
    add(
        "--connect-timeout",
        metavar="SECONDS",
        type=float,
        default=30,
        help="after which a server that has not answered is started again (default: %(default)s)",
    )
    add(
        "--description-size",
        metavar="CHARACTERS",
        type=int,
        default=8000,
        help="the most that a tool's description takes (default: %(default)s)",
    )
    add(
        "--default-language",
        choices=LANGUAGE_NAMES,
        help="that of a script which names none, and in which tools are declared (default: javascript)",
    )
    add("--approver-key", metavar="FILE", help="sign the approvals of a client's user, for rules that name this key")

    add = parser.add_argument_group("a chain from an issuer, which is renewed").add_argument
    add("--issuer", metavar="URL", help="in place of --policy or --token")
    add("--credential", metavar="FILE", help="holds an API key or an OIDC token (default: $AMLA_API_KEY)")
    add("--role", metavar="NAME", help="needed if the client has several")
    add("--refresh", metavar="SECONDS", type=float, help="how often revocations are fetched (default: 10)")
    add("--ca-file", metavar="FILE", help="trust these certificates for the issuer's TLS")

    add = parser.add_argument_group("serving a team, whose members send their own credentials").add_argument
    add("--http", metavar="PORT", type=int, help="serve Streamable HTTP, and print the URL; 0 takes a free port")
    add("--host", help="where to listen (default: 127.0.0.1)")
    add("--tls-cert", metavar="FILE", help="the certificate chain, as PEM")
    add("--tls-key", metavar="FILE", help="its private key, as PEM")
    add("--behind-proxy", action="store_true", default=None, help="a proxy provides TLS, so allow any --host")
    add("--origin", action="append", help="accept requests with this Origin header; repeat for several")
    add("--max-clients", metavar="N", type=int, help=f"how many are served at a time (default: {_MAX_CLIENTS})")
    add("--rate", metavar="N", type=float, help=f"requests a second for each credential (default: {_RATE})")


def run(args: argparse.Namespace) -> int:
    try:
        require("mcp", "mcp")
    except ModuleNotFoundError as error:
        raise UsageError(str(error)) from None
    _check(args)
    if args.config is not None:
        return _init(args)
    env = _ancestry(args.servers)
    servers = read_servers(args.servers)
    from .._gateway.catalog import NoServers

    try:
        asyncio.run((_serve_one if args.http is None else _serve_team)(args, servers, env))
    except NoServers as error:
        complain(str(error))
        return 1
    return 0


def _check(args: argparse.Namespace) -> None:
    def flag(name: str) -> str:
        return "--" + name.replace("_", "-")

    given = {name for name, value in vars(args).items() if value is not None}
    if args.config is not None and args.servers != "init":
        raise UsageError(f"amla mcp takes one file of servers, and {args.config} is a second")
    if args.config is None and args.servers == "init" and not os.path.exists("init"):
        raise UsageError("name the client's file, as in: amla mcp init claude_desktop_config.json")
    for needed, names in _NEEDS.items():
        for name in given.intersection(names) if needed not in given else ():
            raise UsageError(f"{flag(name)} needs {flag(needed)}")
    for chosen, names in _EXCLUDES.items():
        for name in given.intersection(names) if chosen in given else ():
            raise UsageError(f"{flag(chosen)} does not go with {flag(name)}")
    for name in given.intersection(_FOR_SCRIPTS) if args.mode == "direct" else ():
        raise UsageError(f"{flag(name)} is for scripts, and --mode direct runs none")
    if args.token == "-":
        raise UsageError("standard input is the MCP client's: name the token's file, or set AMLA_TOKEN")
    for name in given.intersection(("connect_timeout", "max_clients", "rate")):
        if not getattr(args, name) > 0 or (name == "rate" and math.isinf(args.rate)):
            raise UsageError(f"{flag(name)} must be above 0")


def _ancestry(servers: str) -> dict[str, str]:
    """For the servers' environment, so that a file which lists `amla mcp` itself does not start it without end."""
    ancestors = [*filter(None, os.environ.get(_ANCESTORS, "").split(os.pathsep)), os.path.realpath(servers)]
    if ancestors[-1] in ancestors[:-1]:
        raise UsageError(f"{servers} lists amla mcp itself: keep the servers behind it in a file of their own")
    return {_ANCESTORS: os.pathsep.join(ancestors)}


def _init(args: argparse.Namespace) -> int:
    from .._gateway.setup import FILES, set_up

    bare = argparse.ArgumentParser()
    add_arguments(bare)
    for name, default in vars(bare.parse_args(["init"])).items():
        if name not in ("config", "folder", "connect_timeout") and getattr(args, name) != default:
            raise UsageError(f"init does not take --{name.replace('_', '-')}: add it to the entry that is printed")
    folder = Path(args.folder or "amla-mcp")
    setup = asyncio.run(set_up(args.config, folder, _ancestry(args.config), args.connect_timeout, complain))
    print(setup.entry)
    complain(f"wrote {' and '.join(str(folder / name) for name in FILES)}, and left {args.config} as it is")
    if setup.unlisted:
        complain(f"the policy allows no tool of {', '.join(setup.unlisted)}: `amla policy draft --servers` drafts more")
    complain("read the policy, then put the entry above in place of the client's servers")
    return 0


def _settings(args: argparse.Namespace, authority: Authority | None) -> tuple[Settings, Any]:
    """With the tools of --tools. All is tried out first, so that a wrong option starts no server."""
    # Standard output is the client's, so a module of tools must not print there.
    with contextlib.redirect_stdout(sys.stderr), _as_usage_error():
        options = sandbox_options(args, authority or Authority.for_capabilities([]))
        trial: dict[str, Any] = options | {"record": None, "tools": None}
        if authority is None:  # Whether a mount's labels are declared depends on each client's chain.
            trial["mounts"] = {path: mount[0] for path, mount in options["mounts"].items()}
        with Sandbox(**trial) as sandbox:
            SandboxTool(sandbox, description_size=args.description_size)
    tools = options.pop("tools")
    del options["authority"], options["approver"]
    audit = Audit(args.audit, options["audit_key"], frozenset(options["redact"])) if args.audit else None
    key = read_signing_key(args.approver_key) if args.approver_key else None
    language = args.default_language or "javascript"
    return Settings(args.mode, args.description_size, options, audit, key, complain, language), tools


@contextlib.contextmanager
def _as_usage_error() -> Iterator[None]:
    try:
        yield
    except (ValueError, SandboxError) as error:
        raise UsageError(str(error)) from None


async def _serve_one(args: argparse.Namespace, servers: list[ServerEntry], env: dict[str, str]) -> None:
    from .._gateway import serving
    from .._gateway.catalog import Catalog

    holder, reread = holder_from(args)
    settings, tools = _settings(args, holder.authority)
    check = serving.policy_check(holder)
    catalog = Catalog(servers, env, args.connect_timeout, complain, tools, check, settings.log_changes)
    await serving.run(catalog, lambda: serving.serve_one(settings, catalog, holder, reread))


async def _serve_team(args: argparse.Namespace, servers: list[ServerEntry], env: dict[str, str]) -> None:
    connect = issuer_for(args)
    from .._gateway import http, serving
    from .._gateway.catalog import Catalog
    from .._gateway.seats import Seats

    connect(None).close()  # A wrong URL or option shows now, and not with the first client.
    settings, tools = _settings(args, None)
    tls, origins = (args.tls_cert, args.tls_key), args.origin or []
    host, rate = args.host or "127.0.0.1", args.rate or _RATE
    options = http.HttpOptions(host, args.http, *tls, bool(args.behind_proxy), origins, rate, args.role)
    catalog = Catalog(servers, env, args.connect_timeout, complain, tools, report=settings.log_changes)
    seats = Seats(settings, catalog, connect, args.max_clients or _MAX_CLIENTS)

    async def serve() -> None:
        await serving.settle(catalog, serving.LIST_WITHIN)
        await http.serve(listener, options, seats, complain)

    with http.listener_for(options) as listener:
        await serving.run(catalog, serve)
