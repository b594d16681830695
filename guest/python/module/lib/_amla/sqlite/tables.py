"""The dot commands that fill a table or describe the database."""

import csv
import re
import sqlite3
import sys
from collections import Counter
from collections.abc import Iterator
from itertools import batched, islice

from .formats import Format, identifier, literal, quoted


class Refusal(Exception):
    """A dot command cannot be carried out."""


def names(database: sqlite3.Connection, kinds: str, pattern: str = "%") -> Iterator[str]:
    """In columns that fill 80 characters."""
    query = f"""
        select name from (select * from sqlite_schema union all select * from sqlite_temp_schema)
        where type in ({kinds}) and (type = 'index' or name not like 'sqlite\\_%' escape '\\') and tbl_name like ?
        order by 1"""
    if found := [name for (name,) in database.execute(query, [pattern])]:
        width = max(map(len, found))
        height = -(-len(found) // max(1, 80 // (width + 2)))
        for row in range(height):
            yield "  ".join(name.ljust(width) for name in found[row::height]) + "\n"


def _statement(sql: str) -> str:
    sql = re.sub(r"""^CREATE TABLE (?=['"])""", "CREATE TABLE IF NOT EXISTS ", sql)
    return f"{sql};\n" if sqlite3.complete_statement(f"{sql};") else f"{sql}\n;\n"


def schema(database: sqlite3.Connection, pattern: str = "%") -> Iterator[str]:
    test = "glob lower(?)" if re.search(r"[*?[]", pattern) else "like ?"
    query = f"select type, name, sql from sqlite_schema where sql is not null and lower(tbl_name) {test} order by rowid"
    for kind, name, sql in database.execute(query, [pattern]).fetchall():
        if kind == "view" or sql.startswith("CREATE VIRTUAL"):
            columns = ",".join(identifier(row[1]) for row in database.execute(f"pragma table_info({quoted(name)})"))
            sql += f"\n/* {identifier(name)}({columns}) */"
        yield _statement(sql)


def dump(database: sqlite3.Connection, *patterns: str) -> Iterator[str]:
    test = " or ".join("name like ?" for _ in patterns) or "1"
    query = f"""
        select type, name, sql from sqlite_schema where sql is not null and ({test})
        order by type != 'table', name = 'sqlite_sequence', iif(type = 'table', '', type) desc, rowid"""
    entries = database.execute(query, patterns).fetchall()
    if virtual := next((name for _, name, sql in entries if sql.startswith("CREATE VIRTUAL")), None):
        raise Refusal(f"{virtual} is a virtual table, which .dump cannot write here: copy the database's file")
    yield "PRAGMA foreign_keys=OFF;\nBEGIN TRANSACTION;\n"
    for kind, name, sql in entries:
        if name == "sqlite_sequence":
            yield "DELETE FROM sqlite_sequence;\n"
        elif name.startswith("sqlite_stat"):
            yield "ANALYZE sqlite_schema;\n"
        else:
            yield _statement(sql)
        if kind == "table":
            columns = ",".join(quoted(row[1]) for row in database.execute(f"pragma table_info({quoted(name)})"))
            for row in database.execute(f"select {columns} from {quoted(name)}"):
                yield f"INSERT INTO {identifier(name)} VALUES({','.join(map(literal, row))});\n"
    yield "COMMIT;\n"


def import_file(database: sqlite3.Connection, style: Format, *words: str) -> None:
    separator, skip, operands, rest = style.between, 0, [], iter(words)
    for word in rest:
        if word in ("-csv", "--csv"):
            separator = ","
        elif word in ("-skip", "--skip"):
            skip = int(next(rest, ""))
        elif word.startswith("-"):
            raise Refusal(f'unknown option: "{word}". Usage: .import [--csv] [--skip N] FILE TABLE')
        else:
            operands.append(word)
    if len(operands) != 2 or len(separator) != 1 or style.after not in ("\n", "\r\n"):
        raise Refusal("Usage: .import [--csv] [--skip N] FILE TABLE, with one character between columns")
    path, table = operands
    if style.mode == "csv" and not {"-csv", "--csv"}.intersection(words):
        # The real program does this for its input's sake, and scripts rely on the output that follows.
        style.after = "\n"
    csv.field_size_limit(2**30)
    try:
        with open(path, encoding="utf-8-sig", newline="") as file:
            _import_rows(database, csv.reader(file, delimiter=separator), skip, path, table)
    except OSError:
        raise Refusal(f'cannot open "{path}"') from None
    except UnicodeDecodeError:
        raise Refusal(f"{path} is not UTF-8 text, so nothing was imported: convert it with iconv") from None


def _import_rows(database: sqlite3.Connection, reader: Iterator[list[str]], skip: int, path: str, table: str) -> None:
    rows = (row or [""] for row in islice(reader, skip, None))
    database.execute("savepoint import")
    try:
        if not (count := len(database.execute(f"pragma table_info({quoted(table)})").fetchall())):
            if not (header := next(rows, None)):
                raise Refusal(f"{path}: empty file")
            count, typed = len(header), (f"{quoted(name)} TEXT" for name in _distinct(header))
            columns = ",\n ".join(map(", ".join, batched(typed, 4, strict=False)))
            database.execute(f"CREATE TABLE {quoted(table)}(\n{columns})")
        insert = f"insert into {quoted(table)} values({','.join('?' * count)})"
        for row in rows:
            if len(row) != count:
                outcome = "filling the rest with NULL" if len(row) < count else "extras ignored"
                _warn(f"{path}:{reader.line_num}: expected {count} columns but found {len(row)} - {outcome}")
                row = [*row, *[None] * count][:count]
            try:
                database.execute(insert, row)
            except sqlite3.IntegrityError as error:
                _warn(f"{path}:{reader.line_num}: INSERT failed: {error}")
    except BaseException:
        if database.in_transaction:
            database.execute("rollback to import")
        raise
    finally:
        if database.in_transaction:
            database.execute("release import")


def _distinct(header: list[str]) -> list[str]:
    header = [name or "?" for name in header]
    uses = Counter(name.lower() for name in header)
    renamed = [name if uses[name.lower()] == 1 else f"{name}_{number}" for number, name in enumerate(header, 1)]
    if changes := [f'"{old}" to "{new}"' for old, new in zip(header, renamed, strict=True) if old != new]:
        _warn(f"Columns renamed during .import due to duplicates: {', '.join(changes)}")
    return renamed


def _warn(message: str) -> None:
    print(message, file=sys.stderr)
