"""What a model is told about the tools that a chain allows."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any

from amla_caps import PolicyError
from amla_caps._api.chain import signed_links
from amla_caps._wire.patterns import covers

from ._names import example_of, javascript_name
from ._python import signature
from ._typescript import clipped, comment, listed, properties_of, type_of, with_members

if TYPE_CHECKING:
    from amla_caps import Authority

    from ._tool import Tool


def shortened(text: str, size: int) -> str:
    """`clipped`, but after a whole word: half of a number or a name would be read as another."""
    whole = clipped(text, size + 4)
    if len(whole) <= size:
        return whole
    start = whole[: size - 2].rpartition(" ")[0]
    # Some languages have no spaces.
    return f"{start}..." if len(start) > size // 2 else clipped(text, size)


def summary(tool: Tool, size: int = 160) -> str:
    return shortened(tool.description.strip().partition("\n\n")[0], size)


def declaration(method: str, tool: Tool, authority: Authority, *, room: int, in_python: bool = False) -> str:
    """A comment and a signature. `room` is the characters for the description; 0 keeps only the limits."""
    words = [shortened(tool.description, room)] if room and tool.description else []
    if limits := authority.explain(method):
        words.append(f"Limits: {limits}.")
    if labels := _labels_raised_by(method, authority):
        words.append(f"A call labels the conversation {' and '.join(labels)}.")
    schema = tool.schema
    if in_python:
        heading = f"# {' '.join(' '.join(words).splitlines())}\n" if words else ""
        return heading + signature(method, schema, tool.returns, notes=room // 4)
    arguments = type_of(schema, notes=room // 4)
    arguments = "" if arguments == "{}" else f"args: {arguments}"
    result = type_of(tool.returns, notes=room // 4)
    heading = f"/** {comment(' '.join(words))} */\n" if words else ""
    return f"{heading}{javascript_name(method)}({arguments}): Promise<{result}>"


def _labels_raised_by(method: str, authority: Authority) -> list[str]:
    """A model that knows what closes a door can go through it first."""
    labels = (label for link in signed_links(authority.chain) for label in link.grant.labels)
    return sorted({label.name for label in labels if any(covers(pattern, method) for pattern in label.method)})


def catalog_entries(tools: dict[str, Tool], patterns: list[str], authority: Authority) -> list[dict[str, Any]]:
    entries = [{"name": method.replace("/", "."), "summary": summary(tool)} for method, tool in tools.items()]
    for pattern in patterns:
        limits = authority.explain(example_of(pattern))
        entries.append({"name": pattern.replace("/", "."), "summary": clipped(f"Any name of this form. {limits}", 400)})
    return entries


def catalog_entry(method: str, tool: Tool, authority: Authority) -> dict[str, Any]:
    name = method.replace("/", ".")
    try:
        schema = json.loads(json.dumps(with_members(tool.schema), default=str), parse_constant=lambda constant: None)
        required = listed(schema.get("required"))
        flags = [f"--{key} VALUE" if key in required else f"[--{key} VALUE]" for key in properties_of(schema)]
        usage = clipped(" ".join(["tool", name, *flags]), 2000)
        text = f"{declaration(method, tool, authority, room=8000)}\nShell: {usage}\n"
    except PolicyError as error:
        schema, text = {}, f"{name} cannot be called: {error}\n"
    return {"name": name, "summary": summary(tool), "help": text, "schema": schema}
