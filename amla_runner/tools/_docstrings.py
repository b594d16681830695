"""A function's description and those of its arguments, from a Google, NumPy or Sphinx docstring."""

from __future__ import annotations

import inspect
import re
from functools import partial
from typing import NamedTuple

_ARGUMENTS = re.compile(r"(?:Args|Arguments|Parameters|Params|Keyword Args|Keyword Arguments):?")
_GOOGLE = re.compile(r"\*{0,2}(\w+)\s*(?:\(.*?\))?\s*:\s*(.*)")
_NUMPY = re.compile(r"\*{0,2}(\w+)(?:\s*:.*)?()")
_SPHINX = re.compile(r":(?:param|arg)\s+(?:[^:]*\s)?(\w+):\s*(.*)")


class Docstring(NamedTuple):
    text: str
    arguments: dict[str, str]


def read_docstring(function: object) -> Docstring:
    while isinstance(function, partial) and "__doc__" not in vars(function):
        function = function.func
    lines = (inspect.getdoc(function) or "").splitlines() if function is not None else []
    text: list[str] = []
    arguments: dict[str, str] = {}
    at = 0
    while at < len(lines):
        line = lines[at].strip()
        if _ARGUMENTS.fullmatch(line):
            underlined = _is_underlined(lines, at)
            at += 1 + underlined
            depth = _indent(lines[at]) if at < len(lines) else 0
            while at < len(lines) and not _is_underlined(lines, at):
                entry = (_NUMPY if underlined else _GOOGLE).fullmatch(lines[at].strip())
                if entry and _indent(lines[at]) == depth and entry[1] not in ("Returns", "Raises"):
                    at = _read_entry(lines, at, entry, arguments)
                elif not lines[at].strip():
                    at += 1
                else:
                    break
        elif entry := _SPHINX.fullmatch(line):
            at = _read_entry(lines, at, entry, arguments)
        else:
            if not line.startswith((":type ", ":rtype:")):
                text.append(lines[at])
            at += 1
    return Docstring("\n".join(text).strip(), arguments)


def _read_entry(lines: list[str], at: int, entry: re.Match[str], arguments: dict[str, str]) -> int:
    """Notes the entry at line `at` with the deeper lines that continue it, and gives the next line's number."""
    words, end = [entry[2]], at + 1
    while end < len(lines) and lines[end].strip() and _indent(lines[end]) > _indent(lines[at]):
        words.append(lines[end].strip())
        end += 1
    arguments[entry[1]] = " ".join(words).strip()
    return end


def _is_underlined(lines: list[str], at: int) -> bool:
    return at + 1 < len(lines) and lines[at + 1].strip().startswith("---")


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())
