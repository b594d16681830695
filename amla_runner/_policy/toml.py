"""Writes TOML in ASCII. Names and values come from strangers, and reach a file or a terminal only through here."""

from __future__ import annotations

import re
import textwrap
from typing import Any

from amla_caps._wire.numbers import exact, spell

_WIDTH = 120
_MOST_QUOTED = 100


def comment(text: str) -> list[str]:
    safe = re.sub(r"[^ -~]", lambda found: ascii(found[0])[1:-1], text)
    return [f"# {line}" for line in textwrap.wrap(safe, _WIDTH - 2, break_on_hyphens=False)]


def quoted(text: str) -> str:
    """A stranger's text within a comment: short, and marked off from ours."""
    short = " ".join(text[: 4 * _MOST_QUOTED].split()).replace('"', "'")
    return f'"{short[:_MOST_QUOTED]}"' + "..." * (len(short) > _MOST_QUOTED)


def key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else value(name)


def value(thing: Any) -> str:
    if isinstance(thing, str):
        # The policy's reader takes a very long run of dotted words for a key that nests too deeply.
        unsafe = r'[^ -~]|["\\.]' if thing.count(".") > 30 else r'[^ -~]|["\\]'
        return '"' + re.sub(unsafe, lambda found: _escape(found[0]), thing) + '"'
    if isinstance(thing, bool):
        return "true" if thing else "false"
    if isinstance(thing, list):
        return f"[{', '.join(map(value, thing))}]"
    if isinstance(thing, dict):
        return "{ " + ", ".join(f"{key(name)} = {value(each)}" for name, each in thing.items()) + " }"
    number = exact(thing)
    assert number is not None
    return spell(number)


def _escape(character: str) -> str:
    if character in '"\\':
        return "\\" + character
    return f"\\u{ord(character):04X}" if ord(character) <= 0xFFFF else f"\\U{ord(character):08X}"


def table(kind: str, fields: dict[str, Any]) -> list[str]:
    lines = [f"[[{kind}]]"]
    for name, each in fields.items():
        if name == "params":
            lines += [f"params.{key(path)} = {value(test)}" for path, test in each.items()]
        else:
            lines.append(f"{name} = {value(each)}")
    return lines


def document(blocks: list[list[str]]) -> str:
    return "\n\n".join("\n".join(block) for block in blocks if block) + "\n"


def can_be_named(name: str) -> bool:
    """Whether a rule can name an argument, or a member of one."""
    return 0 < len(name) <= 256 and re.search(r"[/*\ud800-\udfff]", name) is None
