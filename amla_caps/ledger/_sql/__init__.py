"""Connections to SQLite and PostgreSQL, for everything that amla stores in either.

A transaction that commits is on the disk. Every wait has a time limit and can be cancelled, a forked child makes
connections of its own, and a SQLite database whose files were replaced is refused. `sqlite` and `postgres` hold the two
kinds of `Database`; import one only when it is needed, since psycopg is optional and slow to load.
"""

from __future__ import annotations

import re

from ..._wire.errors import PolicyError
from .base import Database, DatabaseError, DiskFull, Session, Statement, WrongDatabase, inserts, marks

__all__ = [
    "Database",
    "DatabaseError",
    "DiskFull",
    "Session",
    "Statement",
    "WrongDatabase",
    "inserts",
    "marks",
    "sqlite_path",
]


def sqlite_path(place: str, noun: str) -> str | None:
    """The file that `place` names, or None if it is a PostgreSQL URL. `noun` is what messages call the database."""
    if place.startswith(("postgresql://", "postgres://")):
        return None
    path = place.removeprefix("sqlite:///")
    forms = f'a {noun} is a path, "sqlite:///PATH" or "postgresql://..."'
    # Only the scheme is quoted, since the rest may hold a password.
    if scheme := re.match(r"[A-Za-z][A-Za-z0-9+.-]+:/", path):
        raise PolicyError(f'{forms}, not "{scheme[0]}..."')
    if "://" in path or "password=" in path:
        raise PolicyError(forms)
    return path
