"""The output modes, as the `sqlite3` program of release 3.50 has them."""

import html
import json
import re
import sqlite3
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import zip_longest

type Row = Sequence[object]

# For each: the rules above, below the header and at the end, as left, line, crossing and right; and a row's bars.
_FRAMES = {
    "table": ("+-++", "+-++", "+-++", "|"),
    "box": ("┌─┬┐", "├─┼┤", "└─┴┘", "│"),
    "markdown": ("", "|-||", "", "|"),
}
MODES = ("ascii", "column", "csv", "html", "insert", "json", "line", "list", "quote", "tabs", *_FRAMES)


@cache
def _scratch() -> sqlite3.Connection:
    return sqlite3.connect(":memory:")


def _real(value: float, digits: int) -> str:
    return _scratch().execute(f"select printf('%!.{digits}g', ?)", [value]).fetchone()[0]


def _exact(value: float) -> str:
    """The shortest form that reads back as the same number."""
    if abs(value) == float("inf"):
        return "9.0e+999" if value > 0 else "-9.0e+999"
    return text if "." in (text := repr(value)) else text.replace("e", ".0e")


def literal(value: object, escaped: str = r"[\0-\x1f]") -> str:
    """Text that holds one of the `escaped` characters is written with `unistr`."""
    if isinstance(value, str):
        text = "'{}'".format(value.replace("'", "''"))
        if not re.search(escaped, text):
            return text
        return "unistr({})".format(re.sub(r"[\0-\x1f]", lambda c: f"\\u{ord(c[0]):04x}", text.replace("\\", "\\\\")))
    if isinstance(value, bytes):
        return f"X'{value.hex()}'"
    return "NULL" if value is None else _exact(value) if isinstance(value, float) else str(value)


def quoted(name: str) -> str:
    return '"{}"'.format(name.replace('"', '""'))


@cache
def identifier(name: str) -> str:
    """It is quoted only if it has to be."""
    try:
        if re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) and _scratch().execute(f"select 1 as {name}"):
            return name
    except sqlite3.Error:
        pass  # It is a keyword.
    return quoted(name)


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(0 if unicodedata.combining(c) else 2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text)


def _json(value: object) -> str:
    if isinstance(value, bytes):
        return json.dumps(value.decode("latin-1"))
    return _exact(value) if isinstance(value, float) else json.dumps(value, ensure_ascii=False)


@dataclass
class Format:
    mode: str = "list"
    headers: bool | None = None
    """None until it has been set, since choosing `column` then turns it on."""
    between: str = "|"
    after: str = "\n"
    null: str = ""
    table: str = "table"
    widths: list[int] = field(default_factory=list)

    def choose(self, mode: str) -> None:
        separators = {"list": "|\n", "tabs": "\t\n", "csv": ",\r\n", "quote": ",\n", "ascii": "\x1f\x1e"}
        if mode in separators:
            self.between, self.after = separators[mode][0], separators[mode][1:]
        elif mode in ("column", "line"):
            self.after = "\n"
        if mode == "column" and self.headers is None:
            self.headers = True
        self.mode = mode

    def text(self, value: object) -> str:
        if isinstance(value, bytes):
            return value.partition(b"\0")[0].decode(errors="surrogateescape")
        return self.null if value is None else _real(value, 15) if isinstance(value, float) else str(value)

    def lines(self, names: list[str], rows: Iterable[Row]) -> Iterator[str]:
        """`rows` must not be empty."""
        if self.mode == "json":
            keys = [_json(name) for name in names]
            for number, row in enumerate(rows):
                members = ",".join(f"{key}:{_json(value)}" for key, value in zip(keys, row, strict=True))
                yield f"{',\n' if number else '['}{{{members}}}"
            yield "]\n"
        elif self.mode == "line":
            width = max(5, *map(len, names))
            for number, row in enumerate(rows):
                yield self.after * bool(number)
                for name, value in zip(names, row, strict=True):
                    yield f"{name:>{width}} = {self.text(value)}{self.after}"
        elif self.mode == "insert":
            columns = f"({','.join(map(identifier, names))})" if self.headers else ""
            for row in rows:
                yield f"INSERT INTO {identifier(self.table)}{columns} VALUES({','.join(map(literal, row))});\n"
        elif self.mode == "column" or self.mode in _FRAMES:
            yield from self._columns(names, [[self.text(value) for value in row] for row in rows])
        else:
            if self.headers:
                yield self._row(names, "TH")
            yield from (self._row(row, "TD") for row in rows)

    def _row(self, row: Row, tag: str) -> str:
        if self.mode == "html":
            cells = (html.escape(self.text(value)).replace("&#x27;", "&#39;") for value in row)
            return f"<TR>{''.join(f'<{tag}>{cell}</{tag}>\n' for cell in cells)}</TR>\n"
        forms = {"csv": self._csv, "quote": lambda value: literal(value, r"[\0-\x08\x0b\x0c\x0e-\x1f]|\r(?!\n)")}
        return self.between.join(map(forms.get(self.mode, self.text), row)) + self.after

    def _csv(self, value: object) -> str:
        text = self.text(value)
        is_plain = value is None or (re.fullmatch(r"[!#-&(-~]+", text) and self.between not in text)
        return text if is_plain else quoted(text)

    def _columns(self, names: list[str], rows: list[list[str]]) -> Iterator[str]:
        given = [*self.widths, *[0] * len(names)][: len(names)]
        head = [_wrapped(name, abs(width))[0] for name, width in zip(names, given, strict=True)]
        cells = ([_wrapped(text, abs(width)) for text, width in zip(row, given, strict=True)] for row in rows)
        blocks = [[*zip_longest(*row, fillvalue="")] for row in cells]
        every = zip(head, *(line for block in blocks for line in block), strict=True)
        widths = [max(abs(width), *map(_width, column)) for column, width in zip(every, given, strict=True)]
        top, middle, bottom, bar = _FRAMES.get(self.mode, ("", "", "", ""))

        def line(texts: Sequence[str], centred: bool = False) -> str:
            padded = []
            for text, width, wish in zip(texts, widths, given, strict=True):
                spare = width - _width(text)
                before = spare // 2 if centred else spare if wish < 0 else 0
                padded.append(" " * before + text + " " * (spare - before))
            return f"{bar} {f' {bar} '.join(padded)} {bar}\n" if bar else "  ".join(padded) + "\n"

        def rule(parts: str) -> str:
            return parts and f"{parts[0]}{parts[2].join(parts[1] * (width + 2) for width in widths)}{parts[3]}\n"

        if bar:
            yield rule(top) + line(head, centred=True) + rule(middle)
        elif self.headers:
            yield line(head) + line(["-" * width for width in widths])
        has_tall_row = any(len(block) > 1 for block in blocks)
        gap = "" if not has_tall_row or self.mode == "markdown" else rule(middle) or "\n"
        for number, block in enumerate(blocks):
            yield gap * bool(number) + "".join(map(line, block))
        yield rule(bottom)


def plan(rows: list[Row], parent: object = 0, indent: str = "") -> Iterator[str]:
    """The answer to EXPLAIN QUERY PLAN, as a tree."""
    children = [row for row in rows if row[1] == parent]
    for row in children:
        branch, stem = ("`--", "   ") if row is children[-1] else ("|--", "|  ")
        yield f"{indent}{branch}{row[3]}\n"
        yield from plan(rows, row[0], indent + stem)


def _wrapped(text: str, width: int) -> list[str]:
    lines = text.replace("\r\n", "\n").removesuffix("\n").expandtabs().split("\n")
    if not width:
        return lines
    return [line[at : at + width] for line in lines for at in range(0, len(line) or 1, width)]
