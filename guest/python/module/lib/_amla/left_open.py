"""The files that a run leaves open. Its globals last, but its files must be as the end of a process leaves them."""

import contextlib
import gc
import gzip
import io
import os
import sqlite3
import sys
import zipfile

import _system

from .streams import is_open

_WRITERS = (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom)
_KINDS = (*_WRITERS, gzip.GzipFile, zipfile.ZipFile, sqlite3.Cursor, sqlite3.Connection)


def settle() -> None:
    if _system.open_files() <= 0:
        return
    found = [each for each in gc.get_objects() if issubclass(type(each), _KINDS)]
    _close_archives(found)
    for cursor in (each for each in found if isinstance(each, sqlite3.Cursor)):
        # A query that has rows left holds a lock.
        is_reading = any(type(part).__name__ == "Statement" for part in gc.get_referents(cursor))
        if is_reading and _files_of(cursor.connection):
            cursor.close()
    for database in (each for each in found if isinstance(each, sqlite3.Connection)):
        _let_go(database)
    _flush([each for each in found if isinstance(each, _WRITERS)])


def _close_archives(found: list[object]) -> None:
    """One that is being written cannot be read until it has its end."""
    for each in found:
        if isinstance(each, io.TextIOWrapper) and is_open(each) and _is_unfinished(each.buffer):
            each.close()
    for each in filter(_is_unfinished, found):
        each.close()


def _is_unfinished(file: object) -> bool:
    if isinstance(file, gzip.GzipFile):
        return file.myfileobj is not None and file.mode == gzip.WRITE
    return isinstance(file, zipfile.ZipFile) and file.fp is not None and not file._filePassed and file.mode != "r"


def _files_of(database: sqlite3.Connection) -> list[str]:
    """None for a database that is in memory, or closed."""
    try:
        return [os.fsdecode(row[2]) for row in sqlite3.Cursor(database).execute("pragma database_list") if row[2]]
    except sqlite3.Error:
        return []


def _let_go(database: sqlite3.Connection) -> None:
    """Gives up its locks and all that it remembers of its files, which others may change or replace."""
    if not (paths := _files_of(database)):
        return
    if database.in_transaction:
        for path in paths:
            if os.path.exists(f"{path}-journal"):
                print(f"Warning: changes to {path} were not committed, and have been rolled back", file=sys.stderr)
        if database.autocommit is True:
            sqlite3.Cursor(database).execute("rollback")
        else:
            database.rollback()
    for pragma in ("shrink_memory", "writable_schema = reset"):
        sqlite3.Cursor(database).execute(f"pragma {pragma}")


def _flush(files: list[io.IOBase]) -> None:
    failure = None
    for file in filter(is_open, files):
        try:
            file.flush()
        except OSError as error:
            # It is closed, or every later run would fail in the same way.
            with contextlib.suppress(OSError):
                file.close()
            if not isinstance(error, BrokenPipeError):
                failure = OSError(error.errno, error.strerror, getattr(file, "name", None))
    if failure:
        raise failure
