"""The bytes that pass between host and guest (specs/guest-protocol.md). Everything from the guest is checked here."""

from __future__ import annotations

import json
import struct
from collections.abc import Iterator
from typing import Any

from .._errors import CutOff
from .._files import Dir, File, Link, Node

# Frames to the guest.
RUN, RESULT, REFUSAL, TOOLS, SHELL_STATE = range(1, 6)
# Frames from the guest.
CALL, WAIT, SHELL, VALUE, ERROR, END = range(1, 7)
# Requests from the guest, in the middle of a step.
STDOUT, STDERR, STAT, LIST, READ, CATALOG, CHANGE, CONTENT, STOP, RESUME, DISCARD = range(1, 12)

# A language's place here is its number in a RUN frame.
LANGUAGE_NAMES = ("javascript", "shell", "python")
LANGUAGES = {
    **dict.fromkeys(("javascript", "js", "node", "nodejs", "typescript", "ts"), "javascript"),
    **dict.fromkeys(("shell", "bash", "sh"), "shell"),
    **dict.fromkeys(("python", "python3", "py"), "python"),
}

CLOCK = struct.Struct("<qQ")
HEADER = struct.Struct("<BII")
ROOM = struct.Struct("<qq")
RANGE = struct.Struct("<QI")


def language_name(language: str) -> str:
    """The language's own name, for any of its spellings."""
    try:
        return LANGUAGES[language.lower()]
    except (KeyError, AttributeError):
        known = "'javascript' (or 'js'), 'python' or 'shell' (or 'bash')"
        raise ValueError(f"unknown language {language!r}: use {known}") from None


def broken(what: str) -> CutOff:
    return CutOff("crash", f"the guest broke the protocol: {what}")


def out_of_memory(limit: int) -> CutOff:
    return CutOff("memory", f"the script needs more than the limit of {limit:,} bytes of memory")


def frames(answer: memoryview) -> Iterator[tuple[int, int, memoryview]]:
    start, size = 0, len(answer)
    while start < size:
        if start + HEADER.size > size:
            raise broken("a frame's header is cut short")
        kind, number, length = HEADER.unpack_from(answer, start)
        start += HEADER.size + length
        if start > size:
            raise broken("a frame is cut short")
        yield kind, number, answer[start - length : start]


def text(payload: memoryview, limit: int = 32 * 1024) -> str:
    if len(payload) > limit:
        raise broken("a text is too long")
    try:
        return str(payload, "utf-8")
    except UnicodeDecodeError:
        raise broken("text is not UTF-8") from None


def fields(payload: memoryview, limit: int, **kinds: type | tuple[type, ...]) -> list[Any]:
    """The named members of a JSON object, each of exactly its type. One that is absent is None."""
    try:
        found = json.loads(text(payload, limit))
        values = [found.get(name) for name in kinds]
        for value, kind in zip(values, kinds.values(), strict=True):
            if isinstance(value, bool) != (kind is bool) or not isinstance(value, kind):
                raise TypeError
            if isinstance(value, str):
                value.encode()
    except (ValueError, TypeError, AttributeError, RecursionError):
        raise broken(f"an object lacks {', '.join(kinds)}") from None
    return values


def entry(name: str, node: Node, stored: bool) -> dict[str, Any]:
    facts = {"name": name, "mtime": node.mtime, "size": 0, "target": "", "stored": stored, "locked": False}
    if isinstance(node, Dir):
        return facts | {"kind": "dir", "mode": node.mode, "locked": node.locked}
    if isinstance(node, Link):
        return facts | {"kind": "link", "mode": 0o777, "target": node.target}
    assert isinstance(node, File)
    return facts | {"kind": "file", "mode": node.mode, "size": node.size, "stored": isinstance(node.content, bytes)}
