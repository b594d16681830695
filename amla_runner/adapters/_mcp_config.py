"""The `mcpServers` JSON that MCP clients share."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field
from typing import Any

from amla_caps import PolicyError, load_config
from amla_caps._wire import own_files

_VARIABLE = re.compile(r"\$\{(?:env:)?([A-Za-z_][A-Za-z0-9_]*)(?::-([^}]*))?\}")
_HTTP = ("http", "streamable-http", "streamableHttp", "streamable_http")


@dataclass(frozen=True)
class ServerEntry:
    name: str
    """The first segment of its tools' names."""
    transport: str
    # The rest may hold secrets.
    command: str = field(default="", repr=False)
    args: list[str] = field(default_factory=list, repr=False)
    env: dict[str, str] = field(default_factory=dict, repr=False)
    cwd: str | None = field(default=None, repr=False)
    url: str = field(default="", repr=False)
    headers: dict[str, str] = field(default_factory=dict, repr=False)


def read_servers(path: str) -> list[ServerEntry]:
    """Other keys belong to the clients that share the file, and are left alone."""
    config = load_config(path)
    own_files.note_secret(path)  # Its `env` and `headers` hold the servers' credentials.
    table = config.get("mcpServers", config.get("servers"))
    if not isinstance(table, dict):
        raise PolicyError(f'{path}: expected {{"mcpServers": {{"NAME": {{"command": ..., "args": [...]}}}}}}')
    servers: dict[str, ServerEntry] = {}
    for key, entry in table.items():
        # One segment, so that no server's tools fall under a pattern that was written for another's.
        name = re.sub(r"[^A-Za-z0-9_-]", "_", key) or "_"
        try:
            if not isinstance(entry, dict):
                raise PolicyError("expected an object with a command or a url")
            if entry.get("disabled"):
                continue
            if name in servers:
                raise PolicyError(f"another server is also called {name}")
            servers[name] = _server(name, entry)
        except PolicyError as error:
            raise PolicyError(f"{path}: server {key!r}: {error}") from None
    if not servers:
        raise PolicyError(f"{path}: it lists no server that is enabled")
    return list(servers.values())


def _server(name: str, entry: dict[str, Any]) -> ServerEntry:
    if ("command" in entry) == ("url" in entry):
        raise PolicyError("it needs either a command or a url")
    transport = entry.get("type", "stdio" if "command" in entry else "http")
    if "command" in entry and transport == "stdio":
        args = entry.get("args", [])
        if not isinstance(args, list):
            raise PolicyError("args must be a list")
        return ServerEntry(
            name,
            "stdio",
            command=_text(entry["command"], "command"),
            args=[_text(arg, "each of args") for arg in args],
            env=_table(entry, "env"),
            cwd=_text(entry["cwd"], "cwd") if "cwd" in entry else None,
        )
    if "url" in entry and (transport in _HTTP or transport == "sse"):
        url = _text(entry["url"], "url")
        if not url.startswith(("http://", "https://")):
            raise PolicyError("url must start with http:// or https://")
        return ServerEntry(name, "sse" if transport == "sse" else "http", url=url, headers=_table(entry, "headers"))
    raise PolicyError(f'type is "stdio" with a command, or "http" or "sse" with a url, not {transport!r}')


def _table(entry: dict[str, Any], key: str) -> dict[str, str]:
    table = entry.get(key, {})
    if not isinstance(table, dict):
        raise PolicyError(f"{key} must be an object")
    return {name: _text(value, f"{key}.{name}") for name, value in table.items()}


def _text(value: object, what: str) -> str:
    """With ${NAME} and ${NAME:-default} taken from the environment, so that the file need hold no secret."""
    if not isinstance(value, str):
        raise PolicyError(f"{what} must be text")

    def expanded(found: re.Match[str]) -> str:
        text = os.environ.get(found[1], found[2])
        if text is None:
            raise PolicyError(f"{what} names the environment variable {found[1]}, which is not set")
        return text

    return _VARIABLE.sub(expanded, value)
