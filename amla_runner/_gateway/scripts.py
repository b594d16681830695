"""Code mode: one client's sandbox, whose tools and chain change under it, and whose scripts may overlap.

A sandbox runs one script at a time. A script that arrives while another is running therefore gets a fork, and its
changes to files are carried back. Its variables cannot be, so scripts that share any take turns instead.
"""

from __future__ import annotations

import asyncio
import binascii
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from amla_caps import Authority

from .._files import Tree
from .._files.merging import Trouble, differs, merge
from .._result import joined, shorten
from .._sandbox.sandbox import Sandbox, take_over, tree_of
from ..adapters._replies import Replier, language_asked
from ..adapters._sandbox_tool import SandboxTool
from ..tools._mcp import Definition
from .asking import Reply, approver, text_reply, with_notes
from .catalog import Catalog, Offer
from .direct import cut
from .settings import Holder, Settings

NAME = "sandbox"
_MAX_FORKS = 3
_TROUBLES_SHOWN = 10


def definition(settings: Settings, authority: Authority, offer: Offer | None, instructions: str = "") -> Definition:
    """It is made from a sandbox that runs nothing, since the client's own may be busy."""
    options: dict[str, Any] = settings.sandbox | {"record": None, "snapshot": None, "audit": None, "audit_key": None}
    with Sandbox(authority=authority, tools=offer and offer.for_scripts.tools, **options) as sandbox:
        size = settings.description_size
        tool = SandboxTool(sandbox, name=NAME, default_language=settings.default_language, description_size=size)
        more = cut(instructions, size - len(tool.description) - 2)
        return {"name": NAME, "description": f"{tool.description}\n\n{more}".strip(), "inputSchema": tool.schema}


class Scripts:
    def __init__(self, settings: Settings, holder: Holder, catalog: Catalog) -> None:
        self._settings, self._holder, self._catalog = settings, holder, catalog
        self._home: Sandbox | None = None
        self._offer: Offer | None = None
        self._turn = asyncio.Lock()
        self._forks = 0
        self._has_globals = False
        # Neither a mount's changes nor a recording can be put together from several sandboxes.
        self._can_fork = not settings.sandbox["mounts"] and not settings.sandbox["record"]

    def open(self) -> Sandbox:
        """The sandbox, made anew if the tools or the authority are. No script may be running in it."""
        old, authority, offer = self._home, self._holder.authority, self._catalog.offer
        if (
            old is not None
            and old.authority is authority
            and (self._offer is offer or self._settings.sandbox["record"])
        ):
            return old
        options: dict[str, Any] = self._settings.sandbox | ({} if old is None else {"snapshot": None, "record": None})
        new = Sandbox(authority=authority, tools=offer.for_scripts.tools, approver=approver, **options)
        if old is not None:
            take_over(new, old)
            old.close()
            if self._settings.sandbox["record"]:
                self._settings.warn("the recording has ended, since the token is now for another key")
        self._home, self._offer = new, offer
        return new

    async def run(self, arguments: dict[str, Any]) -> Reply:
        code = arguments.get("code")
        words = set(re.findall(r"[\w-]+", code)) if isinstance(code, str) else set()
        await self._catalog.wait(names=[name for name in self._catalog.starting() if name in words])
        language = self._settings.default_language
        sets_globals = "globalThis" in words or language_asked(arguments, language) == "python"
        had_globals, self._has_globals = self._has_globals, self._has_globals or sets_globals
        home = self._home
        is_current = (
            home is not None and home.authority is self._holder.authority and self._offer is self._catalog.offer
        )
        if home and is_current and self._turn.locked() and self._may_fork():
            return await self._run_beside(home, arguments)
        async with self._turn:
            home, sandbox = self._home, self.open()
            is_new = had_globals and home is not None and sandbox is not home
            notes = ["The tools have changed, so earlier globals are gone. Files stay."] if is_new else []
            return with_notes(await _run(sandbox, arguments, language), notes)

    def _may_fork(self) -> bool:
        return self._can_fork and not self._has_globals and self._forks < _MAX_FORKS

    async def _run_beside(self, home: Sandbox, arguments: dict[str, Any]) -> Reply:
        self._forks += 1
        try:
            with home.fork() as fork:
                before, after, troubles = Tree(fork.limits, {}), tree_of(fork), []
                before.copy_from(after)
                reply = await _run(fork, arguments, self._settings.default_language)
            if differs(after, before):
                async with self._turn:
                    ours, suffix = tree_of(self._home or home), os.urandom(3).hex()
                    troubles = merge(ours, before, after, suffix, had_base=True, limited=True)
        finally:
            self._forks -= 1
        notes = ["This script ran beside another, so the variables that it set and its `cd` do not last."]
        notes += [f"Warning: {_words(trouble)}." for trouble in troubles[:_TROUBLES_SHOWN]]
        if len(troubles) > _TROUBLES_SHOWN:
            notes.append(f"There are {len(troubles) - _TROUBLES_SHOWN:,} more such files.")
        return with_notes(reply, notes)

    def close(self) -> None:
        if self._home is not None:
            self._home.close()


def _words(trouble: Trouble) -> str:
    if trouble.lost:
        return f"the change to {trouble.path} is lost: {trouble.lost}"
    outcome = f"so this one's version is {trouble.kept_at}" if trouble.kept_at else "and its version stays"
    return f"another script changed {trouble.path} meanwhile, {outcome}"


async def _run(sandbox: Sandbox, arguments: dict[str, Any], default_language: str) -> Reply:
    reply = await Replier(sandbox, NAME, default_language).reply_async(arguments)
    result = reply.result
    if result is None or not result.ok or not (media := list(_media_in(result.value))):
        return text_reply(reply.text, is_error=reply.is_error)
    numbers = {block["data"]: number for number, block in enumerate(media, 1)}

    def marked(found: re.Match[str]) -> str:
        return f'"data":"(attachment {numbers[found[1]]})"' if found[1] in numbers else found[0]

    printed = re.sub(r'"data":"([^"]*+)"', marked, joined(result.stdout, result.stderr))
    return {"content": [{"type": "text", "text": shorten(printed.rstrip("\n"), sandbox.limits.shown)}, *media]}


def _media_in(value: Any) -> Iterator[dict[str, str]]:
    """The image and audio blocks that a script returned, at any depth."""
    if isinstance(value, dict) and value.get("type") in ("image", "audio"):
        data, kind = value.get("data"), value.get("mimeType")
        with suppress(ValueError):
            if isinstance(data, str) and isinstance(kind, str) and binascii.a2b_base64(data, strict_mode=True):
                yield {"type": value["type"], "data": data, "mimeType": kind}
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _media_in(item)
