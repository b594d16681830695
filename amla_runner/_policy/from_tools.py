"""Drafts a policy from tools' schemas: reads are allowed, and all else asks."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from amla_caps._author.review.names import AMOUNT, PATH, RECIPIENT, SQL, URL, role_of, seems_to_read
from amla_caps._author.review.shapes import locate

from ..tools._tool import Tool
from . import toml
from .facts import Facts

_HEAD = (
    "A draft from the tools' schemas, for you to edit. Tools that only read are allowed, and the others need an "
    "approval for each call. No argument is limited yet, and a read can reach a secret or carry data out: fill in "
    "and uncomment the tests below. Quoted words and hints are the tools' own, and only as true as their authors. "
    "Then run `amla policy check`."
)
_EXAMPLES: dict[str | None, tuple[str, Any]] = {
    PATH: ("string", {"all": ["path_under:/FOLDER", "check:no_symlinks"]}),
    URL: ("string", "host:example.com"),
    RECIPIENT: ("string", "email_domain:example.com"),
    SQL: ("string", "check:read_only_sql"),
    AMOUNT: ("number", ">0, <=100"),
}


def draft_from_tools(tools: Mapping[str, Tool]) -> str:
    blocks, asked = [[*toml.comment(_HEAD), "version = 2"]], []
    for method, tool in sorted(tools.items()):
        facts = Facts(tool)
        roles = _roles(method, tool)
        reads, why = _reads(method, facts, roles)
        about = f"{method}: {toml.quoted(tool.description)}" if tool.description else method
        allow = toml.table("allow", {"method": method})
        blocks.append([*toml.comment(about), *toml.comment(why), *allow, *_examples(facts, roles)])
        asked += [] if reads else [method]
    if asked:
        methods = ["method = [", *(f"    {toml.value(method)}," for method in asked), "]"]
        blocks.append([*toml.comment("Take a tool off this list once its tests make it safe."), "[[ask]]", *methods])
    return toml.document(blocks)


def _roles(method: str, tool: Tool) -> dict[str, str | None]:
    roles = {name: role_of(name, method) for name in locate(tool.schema, "").members}
    # A query is words to search for, unless the tool speaks of SQL.
    return roles | {"query": SQL} if "query" in roles and "SQL" in tool.description else roles


def _reads(method: str, facts: Facts, roles: dict[str, str | None]) -> tuple[bool, str]:
    if facts.read_only is not None:
        said = "It says that it only reads." if facts.read_only else "It says that it changes things, so it asks."
        return facts.read_only, said
    if seems_to_read(method) and {SQL, URL, RECIPIENT, AMOUNT}.isdisjoint(roles.values()):
        return True, "Only its name suggests that it reads. If it does more, add it to an [[ask]]."
    return False, "Nothing shows that it only reads, so it asks."


def _examples(facts: Facts, roles: dict[str, str | None]) -> list[str]:
    """Tests for the arguments whose names tell what they hold, as comments that are valid once uncommented."""
    top = locate(facts.schema, "")
    names, required = [name for name in top.members if toml.can_be_named(name) and len(name) < 250], top.required
    tests, free = {}, []
    for name in names:
        path = f"{name}/*" if locate(facts.schema, name).types == {"array"} else name
        wanted, test = _EXAMPLES.get(roles[name], ("", None))
        if wanted in locate(facts.schema, path).types:
            tests[path] = test if name in required else {"optional": test}
        else:
            free.append(name)
    if not tests:
        return toml.comment(f"Its arguments: {', '.join(map(toml.quoted, names[:30]))}") if names else []
    lines = toml.table("allow", {"params": tests} | ({"free": free} if free else {}))[1:]
    return [f"# {line}" for line in lines]
