"""Reads the command's options, and then SQL and dot commands."""

import inspect
import os
import re
import sqlite3
import sys
from collections.abc import Iterable, Iterator
from itertools import chain
from urllib.parse import quote

from . import tables
from .formats import MODES, Format, plan
from .tables import Refusal

_USAGE = """\
Usage: sqlite3 [OPTIONS] [FILE [SQL ...]]
Options: -bail -batch -cmd COMMAND -header -noheader -init FILE -newline TEXT -nullvalue TEXT -readonly -separator TEXT
  -version -ascii -box -column -csv -html -json -line -list -markdown -quote -table -tabs
Commands: .bail .dump .exit .headers .help .import .indexes .mode .nullvalue .once .open .output .print .quit .read
  .schema .separator .tables .timeout .width"""
# A semicolon within any of the others ends no statement.
_TOKEN = re.compile(r"""'[^']*(?:'|\Z)|"[^"]*(?:"|\Z)|`[^`]*(?:`|\Z)|\[[^\]]*(?:\]|\Z)|--.*|/\*(?s:.*?)(?:\*/|\Z)|;""")
_BLANK = re.compile(r"(?:\s|--.*|/\*(?s:.*?)\*/)*+")
_PLAN = re.compile(r"explain\s+query\s+plan\b", re.IGNORECASE)
_WORD = re.compile(r"""'([^']*)'|"((?:\\.|[^"\\])*)"|(\S+)""")
_ESCAPES = {"t": "\t", "n": "\n", "r": "\r"}


def _statements(sql: str) -> Iterator[str]:
    start = 0
    for token in _TOKEN.finditer(sql):
        if token[0] == ";" and sqlite3.complete_statement(sql[start : token.end()]):
            yield sql[start : token.end()]
            start = token.end()
    yield sql[start:]


def _unescaped(word: str) -> str:
    return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), word)


def _switch(word: str) -> bool:
    if word.lower() not in ("on", "yes", "true", "1", "off", "no", "false", "0"):
        raise Refusal(f'not a boolean value: "{word}"')
    return word.lower() in ("on", "yes", "true", "1")


class Shell:
    def __init__(self) -> None:
        self.style, self.out = Format(), sys.stdout
        self.database: sqlite3.Connection | None = None
        self.is_read_only = self.bails = self.has_failed = self._is_once = False

    def run_lines(self, lines: Iterable[str]) -> None:
        """As input is run: an error stops only the rest of its line."""
        held: list[str] = []
        first = 0
        for number, line in enumerate(lines, 1):
            if not held and (line.startswith("#") or _BLANK.fullmatch(line)):
                continue
            first = first if held else number
            held.append(line)
            is_command = len(held) == 1 and line.startswith(".")
            if is_command or (";" in line and sqlite3.complete_statement("".join(held))):
                self.attempt("".join(held), f" near line {first}")
                held.clear()
        if held:
            self.attempt("".join(held), f" near line {first}")

    def attempt(self, text: str, place: str = "") -> None:
        try:
            if text.startswith("."):
                self._command(*(single or _unescaped(double) or bare for single, double, bare in _WORD.findall(text)))
            else:
                self._sql(text, ends_once=bool(place))
        except BrokenPipeError:
            raise
        except (Refusal, sqlite3.Error, OSError, ValueError) as error:
            sys.stdout.flush()
            advice = ": use WITH RECURSIVE" * str(error).endswith("table: generate_series")
            print(f"Error{place}: {error}{advice}", file=sys.stderr)
            self.has_failed = True
            if self.bails or not place:
                is_sql_argument = not place and not text.startswith(".")
                raise SystemExit(getattr(error, "sqlite_errorcode", 1) & 255 if is_sql_argument else 1) from None

    def _sql(self, sql: str, ends_once: bool) -> None:
        try:
            for statement in _statements(sql):
                cursor = self.database.execute(statement)
                if _PLAN.match(statement, _BLANK.match(statement).end()):
                    self.out.writelines(["QUERY PLAN\n", *plan(rows)] if (rows := cursor.fetchall()) else [])
                elif cursor.description and (row := cursor.fetchone()):
                    self.out.writelines(
                        self.style.lines([each[0] for each in cursor.description], chain([row], cursor))
                    )
        finally:
            # The real program forgets to after an argument.
            if ends_once:
                self._end_once()

    def _end_once(self) -> None:
        if self._is_once:
            self.dot_output()

    def _command(self, name: str, *words: str) -> None:
        # As in the real program, the start of a name will do.
        known = [each for each in dir(self) if each.startswith(f"dot_{name[1:]}")]
        if len(known) != 1:
            raise Refusal(f'unknown command: "{name[1:]}". Enter ".help" for those that there are')
        command = getattr(self, known[0])
        try:
            inspect.signature(command).bind(*words)
        except TypeError:
            raise Refusal(f"wrong arguments for {name}") from None
        if (lines := command(*words)) is not None:
            self.out.writelines(lines)
            self._end_once()

    def dot_open(self, path: str = ":memory:") -> None:
        if self.database:
            self.database.close()
        if self.is_read_only and not path.startswith("file:") and path != ":memory:":
            path = f"file:{quote(path)}?mode=ro"
        self.database = sqlite3.connect(path, timeout=0, isolation_level=None, uri=True)
        self.database.text_factory = lambda text: text.decode(errors="surrogateescape")
        self.database.create_function("regexp", 2, _regexp, deterministic=True)
        self.database.create_function("readfile", 1, _readfile)

    def dot_output(self, path: str = "stdout") -> None:
        if path.startswith(("|", "-")):
            raise Refusal("the output can go only to a file")
        if self.out is not sys.stdout:
            self.out.close()
        self.out, self._is_once = sys.stdout, False
        if path != "stdout":
            self.out = open(path, "w", encoding="utf-8", errors="surrogateescape", newline="")  # noqa: SIM115

    def dot_once(self, path: str) -> None:
        self.dot_output(path)
        self._is_once = True

    def dot_mode(self, mode: str | None = None, table: str | None = None) -> list[str] | None:
        if mode is None:
            return [f"current output mode: {self.style.mode}\n"]
        found = [each for each in ("tabs", *MODES) if each.startswith(mode) or mode == f"{each}s"]
        if not found or (table and found[0] != "insert"):
            raise Refusal(f"mode should be one of: {' '.join(sorted(MODES))}")
        self.style.choose(found[0])
        self.style.table = table or "table"
        return None

    def dot_headers(self, switch: str) -> None:
        self.style.headers = _switch(switch)

    def dot_separator(self, between: str, after: str | None = None) -> None:
        self.style.between, self.style.after = _unescaped(between), _unescaped(after or self.style.after)

    def dot_nullvalue(self, text: str) -> None:
        self.style.null = text

    def dot_width(self, *widths: str) -> None:
        self.style.widths = [*map(int, widths)]

    def dot_bail(self, switch: str) -> None:
        self.bails = _switch(switch)

    def dot_timeout(self, millis: str) -> None:
        self.database.execute(f"pragma busy_timeout = {int(millis)}")

    def dot_read(self, path: str) -> None:
        with open(path, encoding="utf-8-sig") as file:
            self.run_lines(file)

    def dot_import(self, *words: str) -> None:
        tables.import_file(self.database, self.style, *words)

    def dot_tables(self, pattern: str = "%") -> Iterator[str]:
        return tables.names(self.database, "'table', 'view'", pattern)

    def dot_indexes(self, pattern: str = "%") -> Iterator[str]:
        return tables.names(self.database, "'index'", pattern)

    def dot_schema(self, pattern: str = "%") -> Iterator[str]:
        return tables.schema(self.database, pattern)

    def dot_dump(self, *patterns: str) -> Iterator[str]:
        return tables.dump(self.database, *patterns)

    def dot_print(self, *words: str) -> None:
        print(*words, file=self.out)

    def dot_help(self, *words: str) -> None:
        print(_USAGE, file=self.out)

    def dot_exit(self, status: str = "0") -> None:
        raise SystemExit(int(status) or int(self.has_failed))

    dot_quit = dot_exit


def _regexp(pattern: object, text: object) -> bool | None:
    return None if pattern is None or text is None else bool(re.search(str(pattern), str(text), re.ASCII))


def _readfile(path: object) -> bytes | None:
    try:
        with open(str(path), "rb") as file:
            return file.read()
    except OSError:
        return None


def _options(shell: Shell, args: list[str]) -> tuple[list[str], list[str]]:
    """The commands that options give, and the operands."""
    style, first, operands, rest = shell.style, [], [], iter(args)
    for word in rest:
        option = word.removeprefix("-").removeprefix("-") if word.startswith("-") else None
        if option in ("cmd", "init", "separator", "newline", "nullvalue") and (value := next(rest, None)) is None:
            raise SystemExit(f"sqlite3: Error: missing argument to {word}")
        match option:
            case None:
                operands.append(word)
            case "cmd" | "init":
                first.append(value if option == "cmd" else f".read '{value}'")
            case "separator" | "newline" | "nullvalue":
                setattr(style, {"separator": "between", "newline": "after", "nullvalue": "null"}[option], value)
            case "header" | "headers" | "noheader":
                style.headers = option != "noheader"
            case "csv":
                style.mode, style.between = "csv", ","
            case "tabs" | "quote" | "ascii":
                style.choose(option)
            case _ if option in MODES and option != "insert":
                style.mode = option
            case "bail":
                shell.bails = True
            case "readonly":
                shell.is_read_only = True
            case "batch":
                pass
            case "version" | "help":
                print(sqlite3.sqlite_version if option == "version" else _USAGE)
                raise SystemExit
            case _:
                raise SystemExit(f"sqlite3: Error: unknown option: {word}\nUse -help for a list of options.")
    return first, operands


def main(args: list[str]) -> None:
    shell = Shell()
    sys.stdin.reconfigure(encoding="utf-8-sig", newline=None)
    sys.stdout.reconfigure(errors="surrogateescape")
    first, operands = _options(shell, args)
    path, *commands = operands or [":memory:"]
    try:
        shell.dot_open(path)
    except sqlite3.Error as error:
        raise SystemExit(f'Error: unable to open database "{path}": {error}') from None
    try:
        try:
            for command in (*first, *commands):
                shell.attempt(command)
            if not commands:
                shell.run_lines(sys.stdin)
        except UnicodeDecodeError:
            raise SystemExit("Error: the input is not UTF-8 text: convert it with iconv") from None
        finally:
            # This rolls back what was not committed, and so leaves no journal behind.
            shell.database.close()
            shell.out.flush()
    except BrokenPipeError:
        os._exit(141)
    raise SystemExit(int(shell.has_failed))
