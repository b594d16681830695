"""The list of servers, in any of the files in which MCP clients keep one."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field
from typing import Any

from amla_caps import PolicyError, read_text
from amla_caps._author.config import decode_table
from amla_caps._wire import own_files

VARIABLE = re.compile(r"\$\{(?:(?:env:)?([A-Za-z_][A-Za-z0-9_]*)(?::-([^}]*))?|((?:input|command|config):[^}]*))\}")
"""A variable of the environment and its default, or else one that only an editor can fill."""
TABLES = ("mcpServers", "servers", "mcp.servers", "context_servers", "mcp_servers")
KEYS = ("type", "command", "args", "env", "cwd", "url", "headers")

_OTHER_NAMES = {"serverUrl": "url", "httpUrl": "url", "http_headers": "headers"}
_HTTP = ("http", "streamable-http", "streamableHttp", "streamable_http")
# Text in quotes is matched first, so that nothing in it is taken for a comment or a last comma.
_QUOTED = r'("(?:[^"\\\n]|\\.)*+"?)'
_COMMENT = re.compile(rf"{_QUOTED}|//[^\n]*|/\*(?s:.*?\*/|(.*))")
_LAST_COMMA = re.compile(rf"{_QUOTED}|,(?=\s*+[}}\]])")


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
    servers = []
    for name, entry in read_entries(path)[1].items():
        try:
            servers.append(server_of(name, entry))
        except PolicyError as error:
            raise PolicyError(f"{path}: server {name!r}: {error}") from None
    return servers


def read_entries(path: str) -> tuple[str, dict[str, dict[str, Any]]]:
    """The name of the file's table, and its enabled servers. Other keys belong to the client, and are left alone."""
    config = _table_in(path)
    own_files.note_secret(path)  # Its `env` and `headers` hold the servers' credentials.
    if isinstance(config.get("mcp"), dict) and "servers" in config["mcp"]:
        config["mcp.servers"] = config["mcp"]["servers"]
    table_name = next((name for name in TABLES if name in config), "")
    if not table_name or not isinstance(config[table_name], dict):
        raise PolicyError(f'{path}: expected {{"mcpServers": {{"NAME": {{"command": ..., "args": [...]}}}}}}')
    entries: dict[str, dict[str, Any]] = {}
    for key, entry in config[table_name].items():
        # One segment, so that no server's tools fall under a pattern that was written for another's.
        name = re.sub(r"[^A-Za-z0-9_-]", "_", key) or "_"
        try:
            if not isinstance(entry, dict):
                raise PolicyError("expected an object with a command or a url")
            if not _is_enabled(entry):
                continue
            if name in entries:
                raise PolicyError(f"another server is also called {name}")
        except PolicyError as error:
            raise PolicyError(f"{path}: server {key!r}: {error}") from None
        entries[name] = {_OTHER_NAMES.get(each) or each: value for each, value in entry.items()} | {
            each: entry[each] for each in KEYS if each in entry
        }
    if not entries:
        raise PolicyError(f"{path}: it lists no server that is enabled")
    return table_name, entries


def _table_in(path: str) -> dict[str, Any]:
    text = read_text(path)
    if text.lstrip().startswith(("{", "//", "/*")):
        # Editors allow comments and last commas. Blanks take their place, so that an error names the right line.
        for pattern in (_COMMENT, _LAST_COMMA):
            text = pattern.sub(lambda found: found[0] if found.lastindex else re.sub(r"[^\n]", " ", found[0]), text)
    try:
        table = decode_table(text, path)
    except PolicyError as error:
        raise PolicyError(f"{path}: {error}") from None
    return table if isinstance(table, dict) else {}


def _is_enabled(entry: dict[str, Any]) -> bool:
    if not isinstance(entry.get("enabled", True), bool):
        raise PolicyError("enabled must be true or false, without quotes")
    return entry.get("enabled", True) and not entry.get("disabled")


def server_of(name: str, entry: dict[str, Any]) -> ServerEntry:
    if ("command" in entry) == ("url" in entry):
        raise PolicyError("it needs either a command or a url")
    transport = entry.get("type", "stdio" if "command" in entry else "http")
    if "command" in entry and transport == "stdio":
        args = entry.get("args", [])
        if not isinstance(args, list):
            raise PolicyError("args must be a list")
        if entry["command"] == "":
            raise PolicyError("command is empty")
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
        return ServerEntry(name, "sse" if transport == "sse" else "http", url=url, headers=_headers(entry))
    raise PolicyError(f'type is "stdio" with a command, or "http" or "sse" with a url, not {transport!r}')


def _headers(entry: dict[str, Any]) -> dict[str, str]:
    headers = {name: value.strip() for name, value in _table(entry, "headers").items()}
    for name, value in headers.items():
        # The HTTP library's own complaint would quote the value, which is usually a secret.
        if odd := re.search(r"[^\t -~]", name + value):
            raise PolicyError(f"headers.{name} holds U+{ord(odd[0]):04X}, which a header cannot")
    return headers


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
        if found[3] is not None:
            raise PolicyError(
                f"{what} holds ${{{found[3]}}}, which only an editor can fill: name an environment variable instead, "
                "or let `amla mcp init` convert the file"
            )
        # As in a shell, the default also stands in for a variable that is empty.
        text = os.environ.get(found[1]) if found[2] is None else os.environ.get(found[1]) or found[2]
        if text is None:
            raise PolicyError(f"{what} names the environment variable {found[1]}, which is not set")
        return text

    return VARIABLE.sub(expanded, value)
