"""The `amla` command. Each subcommand is a module with `add_arguments(parser)` and `run(args) -> int`."""

from __future__ import annotations

import argparse
import importlib
import io
import os
import sys
from collections.abc import Sequence

from amla_caps import AmlaError, PolicyError

from .._errors import SandboxError
from ._terminal import UsageError, complain

# Only the chosen command's module is imported, so `amla key` loads neither wasmtime nor FastAPI.
_COMMANDS = {
    "demo": "watch a chain narrow, allow, deny and run out of budget",
    "key": "make a signing key, or show its public half",
    "policy": "check a policy against its tools, draft one, or try one on an audit log",
    "mint": "sign a new chain from a policy file",
    "attenuate": "append a narrower link to a chain",
    "inspect": "show what a chain allows",
    "check": "ask whether a chain allows a call, without charging it",
    "revoke": "add links to a signed revocation list",
    "run": "run a script in the sandbox",
    "shell": "open an interactive prompt in the sandbox",
    "runs": "list, show, approve, refuse or prune the runs in a journal",
    "audit": "read or verify an audit log",
    "replay": "recompute a recording without its tools",
    "issuer": "set up, serve or use an issuer",
    "mcp": "serve MCP servers' tools under a chain, or set that up",
    "playground": "serve the browser playground on loopback",
    "precompile": "fill the compile cache",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Exit 0 for success, 1 for a refusal or a failed script, 2 for a wrong call."""
    words = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser(prog="amla", description="Limited authority for AI agents.", allow_abbrev=False)
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, summary in _COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if words[:1] == [name]:
            module = importlib.import_module(f"{__name__}.{name}")
            module.add_arguments(command)
            command.set_defaults(_run=module.run)
    args = parser.parse_args(words)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A script can print what the console's encoding lacks.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status: int = args._run(args)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader left, as `head` does. Python would flush again at exit and complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (UsageError, PolicyError) as error:
        complain(str(error))
        return 2
    except OSError as error:
        complain(f"{error.filename}: {error.strerror}" if error.filename else str(error))
        return 2
    except (AmlaError, SandboxError) as error:
        complain(str(error))
        return 1
    except KeyboardInterrupt:
        return 130
    return status


def precompile_main() -> int:
    return main(["precompile", *sys.argv[1:]])
