"""Empties the bodies of bashkit's commands that the shell never registers, so that wasm-opt can drop what they use.

The linker cannot: bashkit builds its table of commands at run time, and filters it afterwards. They are a fifth of the
module.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

# The types behind the names in src/shell/programs.rs and src/shell/kept.rs. A test runs each of those commands.
_USED = """Alias B2sum Bracket Break Bunzip2 Bzcat Bzip2 Caller Cd Cksum Colon Compgen Continue Dirs Disown Echo Env
    Eval Exit Export Factor False Fmt Hash Id Jobs Kill Local Mapfile Popd Printenv Printf Pushd Pwd Read Readonly
    Return RunAs Set ShellOnly Shift Shopt Source Strings Test Trap True Tsort Type Umask Unalias Unset Wait Which
    Whoami"""
_COMMAND = re.compile(
    rb"_ZN\d+_\$LT\$bashkit\.\.builtins\.\.(?:\w+\.\.)+(\w+)\$u20\$as\$u20\$bashkit\.\.builtins\.\.(?:Builtin|PlanDriver)"
    rb"\$GT\$\d+(?:execute|execution_plan|next)28_"
)
# These modules serve nothing else, and much of their code is reached through function pointers.
_UNUSED_MODULE = re.compile(rb"_ZN7bashkit8builtins(?:3awk(?!5regex)|4find|4make|2rg)\d")
_CODE, _FUNCTION_NAMES, _IMPORTS = 10, 1, 1
# The compiler merges identical functions, so a small one may serve a command that it is not named after.
_SMALL = 500
_TRAP = b"\x00\x00\x0b"


def _number(data: bytes, at: int) -> tuple[int, int]:
    """An unsigned LEB128, and where it ends."""
    value = shift = 0
    while True:
        value, shift, at = value | (data[at] & 0x7F) << shift, shift + 7, at + 1
        if data[at - 1] < 0x80:
            return value, at


def _encoded(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _encoded(value >> 7)


def _sized(data: bytes, at: int) -> tuple[bytes, int]:
    size, at = _number(data, at)
    return data[at : at + size], at + size


def _sections(data: bytes, at: int) -> Iterator[tuple[int, bytes]]:
    while at < len(data):
        kind = data[at]
        content, at = _sized(data, at + 1)
        yield kind, content


def _names(sections: list[tuple[int, bytes]]) -> Iterator[tuple[int, bytes]]:
    (custom,) = (content for kind, content in sections if kind == 0 and content.startswith(b"\x04name"))
    table = dict(_sections(custom, 5))[_FUNCTION_NAMES]
    count, at = _number(table, 0)
    for _ in range(count):
        index, at = _number(table, at)
        name, at = _sized(table, at)
        yield index, name


def prune(module: bytes) -> bytes:
    sections, used = list(_sections(module, 8)), _USED.encode().split()
    unused = {
        index
        for index, name in _names(sections)
        if _UNUSED_MODULE.match(name) or ((found := _COMMAND.match(name)) and found[1] not in used)
    }
    if not unused:
        raise SystemExit("no unused command was found: has the compiler's way of naming functions changed?")
    pruned = [module[:8]]
    for kind, content in sections:
        if kind == _CODE:
            count, at = _number(content, 0)
            bodies = [_encoded(count)]
            for index in range(_IMPORTS, _IMPORTS + count):
                body, at = _sized(content, at)
                body = _TRAP if index in unused and len(body) > _SMALL else body
                bodies += _encoded(len(body)), body
            content = b"".join(bodies)
        pruned += bytes([kind]), _encoded(len(content)), content
    return b"".join(pruned)
