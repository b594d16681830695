"""Direct mode: each tool that the chain permits is one of the gateway's own."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Collection, Mapping
from functools import partial
from typing import Any

from amla_caps import Authority, PolicyError

from .._errors import ToolError, log_failure
from .._gate import direct
from .._gate.gate import GateConfig
from .._values import read_result
from ..tools._mcp import Definition, short_hash
from ..tools._mcp_results import script_value
from ..tools._results import encode_result
from .asking import Reply, text_reply
from .catalog import Offer

_MAX_NAME = 64
# The rest of a definition speaks of tasks and resources, which the gateway does not pass on.
_PASSED_ON = ("title", "inputSchema", "outputSchema", "annotations", "icons")


def methods_by_name(methods: Collection[str], taken: Collection[str]) -> dict[str, str]:
    """Models' APIs take names of up to 64 letters, digits, "_" and "-". So `git/log` is `git__log`."""
    plain = {method: method.replace("/", "__") for method in methods}
    uses = Counter([*plain.values(), *taken])
    return {
        name if len(name) <= _MAX_NAME and uses[name] == 1 else f"{name[: _MAX_NAME - 9]}_{short_hash(method)}": method
        for method, name in plain.items()
    }


def listing(
    names: Mapping[str, str], offer: Offer, authority: Authority, size: int, instructions: dict[str, str]
) -> list[Definition]:
    """Each server's `instructions` are added to its first tool, and are taken out of that table."""
    tools = []
    for name, method in names.items():
        if not authority.permits(method):
            continue
        tool = offer.for_clients.tools[method]
        try:
            definition = offer.definitions.get(method) or {"inputSchema": {"type": "object", **tool.schema}}
        except PolicyError as error:
            log_failure(f"the tool {method} cannot be offered", error)
            continue
        limits = f"Limits: {limits}." if (limits := authority.explain(method)) else ""
        about = "\n\n".join(filter(None, (tool.description, instructions.pop(method.partition("/")[0], ""))))
        limits = cut(limits, size)
        description = "\n\n".join(filter(None, (cut(about, size - len(limits) - 2), limits)))
        tools.append(
            {"name": name, "description": description} | {k: definition[k] for k in _PASSED_ON if k in definition}
        )
    return tools


def cut(text: str, size: int) -> str:
    """At most `size` characters, ending with a whole word if there is one."""
    if len(text) <= size:
        return text
    return "" if size < 5 else f"{text[: size - 4].rpartition(' ')[0] or text[: size - 4]} ..."


async def call(config: GateConfig, method: str, arguments: Mapping[str, Any], definition: Definition | None) -> Reply:
    """`definition` is None for a tool of `--tools`."""
    try:
        read = None if definition is None else partial(script_value, definition=definition)
        value = await direct.call_async(config, method, arguments, read)
        if definition is None:
            value = read_result(encode_result(value))
            return text_reply(
                value if isinstance(value, str) else json.dumps(value, ensure_ascii=False), is_error=False
            )
    except (direct.NotCalled, ToolError) as error:
        return text_reply(f"Error ({error.code}): {error}")
    except Exception as error:
        log_failure(f"the tool {method} failed", error)
        return text_reply(f"Error (tool_failed): {method} failed")
    reply: Reply = value
    # The protocol of 2026 allows any value here, but a client of an earlier one could be sent only an object.
    if not isinstance(structured := reply.get("structuredContent"), dict | None):
        return reply | {"structuredContent": {"result": structured}}
    return reply
