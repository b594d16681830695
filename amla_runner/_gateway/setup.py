"""From a client's own configuration: the servers' file, a drafted policy, and the entry that takes their place."""

from __future__ import annotations

import json
import os
import re
import sys
from pathlib import Path
from typing import Any, NamedTuple

from amla_caps import PolicyError

from .._policy import toml
from .._policy.from_tools import draft_from_tools
from .._values import with_leaves
from ..tools._mcp import Warn
from ..tools._toolbox import Toolbox
from .catalog import tools_of
from .config import KEYS, VARIABLE, read_entries, server_of

FILES = ("servers.json", "policy.toml")
# These say only how the client shows a server, or that it is in use.
_HARMLESS = {
    "enabled",
    "disabled",
    "description",
    "source",
    "gallery",
    "version",
    "serverUrl",
    "httpUrl",
    "http_headers",
}


class Setup(NamedTuple):
    entry: str
    """The text to paste into the client's file."""
    unlisted: list[str]
    """The servers whose tools the policy lacks."""


async def set_up(config: str, folder: Path, env: dict[str, str], timeout: float, warn: Warn) -> Setup:
    """Writes only new files. It starts each server once, to list its tools."""
    table_name, entries = read_entries(config)
    servers_file, policy_file = (folder.absolute() / name for name in FILES)
    for path in (servers_file, policy_file):
        if os.path.lexists(path):
            raise PolicyError(f"{path} exists already, and is left as it is: name another folder")
    variables: dict[str, str] = {}
    moved, startable = {}, []
    for name, entry in entries.items():
        if _is_the_gateway(entry):
            warn(f"the server {name} is amla mcp itself, and is left out")
            continue
        moved[name] = _converted({key: entry[key] for key in KEYS if key in entry}, variables)
        if lost := sorted(entry.keys() - {*KEYS} - _HARMLESS):
            warn(f"the server {name} has {', '.join(lost)}, which the gateway does not apply")
        try:
            # A variable that is set only for the client must not hide a fault in the entry.
            server_of(name, _with_stand_ins(moved[name]))
        except PolicyError as error:
            raise PolicyError(f"{config}: server {name!r}: {error}") from None
        try:
            startable.append(server_of(name, moved[name]))
        except PolicyError as error:
            warn(f"the server {name} is not started: {error}")
    if not moved:
        raise PolicyError(f"{config}: it lists no server but amla mcp")
    tools = await tools_of(startable, env, timeout, warn)
    unlisted = [name for name in moved if name not in tools]
    found = Toolbox(list(tools.values()), None).tools
    policy = draft_from_tools(found) if found else "version = 2\nallow = []\n"
    if unlisted:
        words = f"The tools of {', '.join(unlisted)} could not be listed, so nothing here allows them."
        policy = "\n".join([*toml.comment(words), "", policy])
    folder.mkdir(parents=True, exist_ok=True)
    _write_new(servers_file, json.dumps({"mcpServers": moved}, indent=2, ensure_ascii=False) + "\n")
    _write_new(policy_file, policy)
    arguments = [
        servers_file,
        "--mode",
        "direct",
        "--policy",
        policy_file,
        "--audit",
        servers_file.with_name("audit.log"),
    ]
    return Setup(_entry(table_name, list(map(str, arguments)), variables, config), unlisted)


def _is_the_gateway(entry: dict[str, Any]) -> bool:
    arguments = entry.get("args")
    words = [Path(str(entry.get("command"))).stem, *(arguments if isinstance(arguments, list) else ())]
    return any(words[at : at + 2] in (["amla", "mcp"], ["amla_runner.cli", "mcp"]) for at in range(len(words)))


def _converted(entry: dict[str, Any], variables: dict[str, str]) -> dict[str, Any]:
    """The client goes on filling in its variables and prompts, and hands them to the gateway in its environment."""

    def handed_on(found: re.Match[str]) -> str:
        name = found[1] or "AMLA_" + re.sub(r"[^A-Z0-9]", "_", found[3].upper())
        while found[3] and variables.get(name, found[0]) != found[0]:
            name += "_"
        # The default stays in the servers' file, since each use may have its own.
        variables.setdefault(name, found[0] if found[2] is None else found[0].partition(":-")[0] + ":-}")
        return found[0] if found[1] else f"${{{name}}}"

    converted: dict[str, Any] = with_leaves(
        entry, lambda leaf, _: VARIABLE.sub(handed_on, leaf) if type(leaf) is str else leaf
    )
    return converted


def _with_stand_ins(entry: dict[str, Any]) -> Any:
    return with_leaves(entry, lambda leaf, _: VARIABLE.sub("https://", leaf) if type(leaf) is str else leaf)


def _write_new(path: Path, text: str) -> None:
    """Only its owner may read it, since the servers' file holds their credentials."""
    with open(path, "x", encoding="utf-8", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(text)


def _entry(table_name: str, arguments: list[str], variables: dict[str, str], config: str) -> str:
    entry: dict[str, Any] = {"type": "stdio"} if table_name in ("servers", "mcp.servers") else {}
    # With -P, a folder that the client happens to start in cannot stand in for our modules.
    entry |= {"command": sys.executable, "args": ["-P", "-m", "amla_runner.cli", "mcp", *arguments]}
    entry |= {"env": variables} if variables else {}
    if config.lower().endswith(".toml"):
        return "\n".join([f"[{table_name}.amla]", *(f"{key} = {toml.value(value)}" for key, value in entry.items())])
    document: dict[str, Any] = {"amla": entry}
    for key in reversed(table_name.split(".")):
        document = {key: document}
    return json.dumps(document, indent=2)
