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
_KINDS = (*_WRITERS, gzip.GzipFile, zipfile._ZipWriteFile, zipfile.ZipFile, sqlite3.Cursor, sqlite3.Connection)
# After this query a cursor holds no lock, fails to fetch with these words, and can still run another.
_ENDED = "select 1 union all select json_extract(0, 'this query ended with its run, so execute it again')"


def settle() -> None:
    if _system.open_files() <= 0:
        return
    for reference in getattr(sys.modules.get("logging"), "_handlerList", [])[::-1]:
        with contextlib.suppress(AttributeError, OSError, ValueError):
            reference().flush()
    kinds = (*_KINDS, *_tar_files())
    found = [each for each in gc.get_objects() if issubclass(type(each), kinds)]
    try:
        _close_archives(found)
        _release_databases(found)
    finally:
        _flush([each for each in found if isinstance(each, _WRITERS)])


def _release_databases(found: list[object]) -> None:
    for cursor in (each for each in found if isinstance(each, sqlite3.Cursor)):
        # A query that has rows left holds a lock.
        is_reading = any(type(part).__name__ == "Statement" for part in gc.get_referents(cursor))
        if is_reading and _files_of(cursor.connection):
            sqlite3.Cursor.execute(cursor, _ENDED)
    for database in (each for each in found if isinstance(each, sqlite3.Connection)):
        _let_go(database)


def _tar_files() -> tuple[type, ...]:
    """The module is not in the image, and few scripts import it."""
    return (sys.modules["tarfile"].TarFile,) if "tarfile" in sys.modules else ()


def _close_archives(found: list[object]) -> None:
    """One that is being written cannot be read until it has its end."""
    for each in found:
        if (
            isinstance(each, _tar_files())
            # One that could not be opened lacks its attributes, and an exception that was kept still holds it.
            and not getattr(each, "closed", True)
            and each.mode != "r"
            and (not each._extfileobj or _is_unfinished(each.fileobj))
        ):
            each.close()
    for each in found:
        if isinstance(each, io.TextIOWrapper) and is_open(each) and _is_unfinished(each.buffer):
            each.close()
    for each in sorted(filter(_is_unfinished, found), key=lambda each: isinstance(each, zipfile.ZipFile)):
        each.close()


def _is_unfinished(file: object) -> bool:
    if isinstance(file, gzip.GzipFile):
        return file.myfileobj is not None and file.mode == gzip.WRITE
    if isinstance(file, zipfile._ZipWriteFile):
        return not file.closed and _is_unfinished(file._zipfile)
    return isinstance(file, zipfile.ZipFile) and file.fp is not None and not file._filePassed and file.mode != "r"


def _files_of(database: sqlite3.Connection) -> dict[str, str]:
    """By the quoted name of their schemas. There are none for a database that is in memory, or closed."""
    try:
        schemas = [(os.fsdecode(name), os.fsdecode(path)) for _, name, path in _ask(database, "pragma database_list")]
    except sqlite3.Error:
        return {}
    return {'"{}"'.format(name.replace('"', '""')): path for name, path in schemas if path}


def _ask(database: sqlite3.Connection, sql: str) -> list[tuple[object, ...]]:
    """A cursor that is made like this has none of the connection's `row_factory`."""
    return sqlite3.Cursor(database).execute(sql).fetchall()


def _let_go(database: sqlite3.Connection) -> None:
    """Gives up its locks and all that it remembers of its files, which others may change or replace."""
    if not (files := _files_of(database)):
        return
    if database.in_transaction:
        changed = [path for schema, path in files.items() if _may_have_changed(database, schema, path)]
        for path in changed:
            print(f"Warning: changes to {path} were not committed, and have been rolled back", file=sys.stderr)
        # Rows that are only in memory last, as they do in a connection that has no file.
        ending = "rollback" if changed else "commit"
        if database.autocommit is True:
            _ask(database, ending)
        else:
            getattr(database, ending)()
    _ask(database, "pragma locking_mode = normal")
    for schema in files:
        # An exclusive lock is given up at the next reading.
        with contextlib.suppress(sqlite3.Error):
            _ask(database, f"pragma {schema}.schema_version")
    for pragma in ("shrink_memory", "writable_schema = reset"):
        _ask(database, f"pragma {pragma}")


def _may_have_changed(database: sqlite3.Connection, schema: str, path: str) -> bool:
    ((mode,),) = _ask(database, f"pragma {schema}.journal_mode")
    return os.path.exists(f"{path}-journal") or os.fsdecode(mode) in ("memory", "off")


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
