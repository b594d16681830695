"""A function's description and those of its arguments, from a Google, NumPy or Sphinx docstring."""

from __future__ import annotations

import inspect
from functools import partial
from typing import NamedTuple

_HEADINGS = frozenset({"Args", "Arguments", "Parameters", "Params", "Other Parameters"})


class Docstring(NamedTuple):
    text: str
    """All that does not describe an argument."""
    arguments: dict[str, str]


def docstring_of(function: object) -> str:
    while isinstance(function, partial) and "__doc__" not in vars(function):
        function = function.func
    return "" if function is None else inspect.getdoc(function) or ""


def read_docstring(docstring: str) -> Docstring:
    if "\n" not in docstring:
        return Docstring(docstring.strip(), {})
    from docstring_parser import parse

    parsed = parse(docstring)
    entries = [entry for entry in parsed.params if entry.args[0] != "attribute"]
    arguments = {
        name.strip(" *"): " ".join((entry.description or "").split())
        for entry in entries
        for name in entry.arg_name.split(",")
    }
    # The parser drops paragraphs and sections that it does not know, such as a warning, which a model should read.
    # So the text is the docstring itself, less the lines that the parser took for arguments.
    taken = {entry.args[-1] for entry in entries} | _HEADINGS
    taken |= {line.strip() for entry in entries for line in (entry.description or "").splitlines()} - {""}
    lines = docstring.splitlines()
    start = len((parsed.description or "").splitlines()) if entries else len(lines)
    kept, was_taken = lines[:start], False
    for line in lines[start:]:
        words = line.strip()
        is_field = words.startswith((":param ", ":arg ", ":type ", ":rtype:"))
        is_underline = was_taken and words.startswith("---")
        was_taken = is_field or is_underline or words in taken or words.partition(":")[0].strip() in taken
        if not was_taken and (words or (kept and kept[-1])):
            kept.append(line)
    return Docstring("\n".join(kept).strip(), arguments)
