"""A PostgreSQL database that many machines share."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future, wait
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import TransactionStatus

from .._threads import in_thread
from .base import POLL, Database, DatabaseError, DiskFull, Rows, Session, Statement, Wait, WrongDatabase

_T = TypeVar("_T")

_BEGIN_READ = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
_BEGIN_WRITE = "BEGIN ISOLATION LEVEL READ COMMITTED"
# Settings are made for each transaction, which also works behind a pooler. The second limit frees the locks of a client
# that froze. With `synchronous_commit` off, the server would acknowledge a commit that a crash can still undo; each of
# its other values is at least as safe as a local flush, and stays.
_SETTINGS = (
    "SELECT set_config('statement_timeout', '{0}', true),"
    " set_config('idle_in_transaction_session_timeout', '{0}', true),"
    " CASE current_setting('synchronous_commit') WHEN 'off' THEN set_config('synchronous_commit', 'on', true) END"
)


class PostgresDatabase(Database):
    """The database at `url`, which messages call `name`."""

    def __init__(self, url: str, name: str, *, connections: int, timeout: float) -> None:
        milliseconds = math.ceil(timeout * 1000)
        defaults = {"connect_timeout": math.ceil(timeout), "tcp_user_timeout": milliseconds, "keepalives_idle": 10}
        try:
            self._options: dict[str, Any] = {**defaults, **conninfo_to_dict(url)}
        except (psycopg.Error, ValueError):
            # libpq's own message would quote the password.
            raise WrongDatabase(f"the URL of {name} is not valid") from None
        # What follows a stray "@" or "/" in a password is taken for the host or port, which errors would then quote.
        if "@" in self._options.get("host", "")[1:] or not re.fullmatch(r"[0-9,]*", self._options.get("port", "")):
            raise WrongDatabase(f"the URL of {name} is not valid; percent-encode the password")
        super().__init__(name, connections, timeout)

    def _new_session(self) -> Session:
        return _Session(self.name, self._options, self._timeout)


class _Connection(psycopg.Connection[Any]):
    """Calls `while_waiting` as long as no answer has come, so that it can give up by raising.

    A server that has frozen enforces no timeout of its own, and its kernel keeps the TCP connection alive.
    """

    while_waiting: Callable[[], None]

    def wait(self, gen: Generator[Any, Any, _T], *_: Any, **options: Any) -> _T:
        return super().wait(self._watched(gen), **{**options, "interval": POLL})

    def _watched(self, steps: Generator[Any, Any, _T]) -> Generator[Any, Any, _T]:
        # psycopg resumes an operation after each interval, even if nothing has arrived.
        try:
            awaited = next(steps)
            while True:
                ready = yield awaited
                if not ready:
                    self.while_waiting()
                awaited = steps.send(ready)
        except StopIteration as done:
            result: _T = done.value
            return result


class _Session(Session):
    def __init__(self, name: str, options: dict[str, Any], timeout: float) -> None:
        self._name = name
        self._options = options
        self._timeout = timeout
        self._settings = _SETTINGS.format(math.ceil(timeout * 1000))
        self._connection: _Connection | None = None
        self._cancelled: Callable[[], bool] | None = None
        self._writing = False
        # The statements that open the transaction travel with its first batch, which saves a round trip.
        self._opening: list[Statement] = []
        # Connecting and hanging up cannot be interrupted, so a thread does them. A session has one at a time.
        self._helper: Future[Any] | None = None

    def begin(self, *, write: bool, lock: str | None, cancelled: Callable[[], bool] | None) -> None:
        self._cancelled, self._writing = cancelled, write
        self._opening = [(_BEGIN_WRITE if write else _BEGIN_READ, ()), (self._settings, ())]
        if write and lock is not None:
            self._opening.append(("SELECT pg_advisory_xact_lock(hashtext(?))", (lock,)))

    def batch(self, statements: Sequence[Statement], *, commit: bool = False) -> list[Rows]:
        opening, self._opening = self._opening, []
        whole = [*opening, *statements, *([("COMMIT", ())] if commit else [])]
        # The server may have restarted while the connection lay idle. A second try is safe if nothing was stored.
        may_retry = bool(opening) and self._connection is not None and not (commit and self._writing)
        while True:
            try:
                return self._exchange(whole)[len(opening) :][: len(statements)]
            except psycopg.Error as error:
                if not (may_retry and self._connection is not None and self._connection.broken):
                    kind = DiskFull if isinstance(error, psycopg.errors.DiskFull) else DatabaseError
                    raise kind(f"{self._name} cannot be used: " + str(error).partition("\n")[0]) from None
            may_retry = False
            self.disconnect()

    def end(self, *, commit: bool) -> None:
        self._opening = []
        if self._connection is not None and self._connection.pgconn.transaction_status != TransactionStatus.IDLE:
            self.run("COMMIT" if commit else "ROLLBACK")

    def disconnect(self) -> None:
        connection, self._connection = self._connection, None
        if connection is None:
            return
        if connection.pgconn.transaction_status == TransactionStatus.ACTIVE:
            self._helper = in_thread(partial(_hang_up, connection, self._timeout), "amla-postgres")
        else:
            connection.close()

    def changes(self, statement: str, *values: object) -> int:
        return int(self.rows(f"WITH changed AS ({statement} RETURNING 1) SELECT count(*) FROM changed", *values)[0][0])

    def has_table(self, name: str) -> bool:
        # Unlike `to_regclass`, a query is sure to see a table that was made while this transaction waited for a lock.
        query = "SELECT 1 FROM pg_tables WHERE tablename = ? AND schemaname = ANY(current_schemas(false))"
        return bool(self.rows(query, name))

    def _exchange(self, statements: Sequence[Statement]) -> list[Rows]:
        connection = self._connection or self._connect()
        # A server that works reports its own timeout first.
        patience = Wait(self._timeout + 1, self._cancelled)
        connection.while_waiting = partial(patience.check, self._name, "the server does not answer")
        text = ";".join(text for text, _ in statements).replace("%", "%%").replace("?", "%s")
        cursor = psycopg.ClientCursor(connection).execute(text, [each for _, values in statements for each in values])
        results = []
        for _ in statements:
            has_rows = cursor.pgresult is not None and cursor.pgresult.ntuples > 0
            results.append(cursor.fetchall() if has_rows else [])
            cursor.nextset()
        return results

    def _connect(self) -> _Connection:
        self._wait_for_helper(self._timeout)
        connect = partial(_Connection.connect, autocommit=True, prepare_threshold=None, **self._options)
        connecting: Future[_Connection] = in_thread(connect, "amla-postgres")
        self._helper = connecting
        try:
            self._wait_for_helper(math.inf)  # `connect_timeout` limits it, for each of the URL's hosts.
        except BaseException:
            connecting.add_done_callback(_close_unwanted)
            raise
        self._connection = connecting.result()
        return self._connection

    def _wait_for_helper(self, seconds: float) -> None:
        patience = Wait(seconds, self._cancelled)
        while self._helper is not None and not wait([self._helper], POLL).done:
            patience.check(self._name, "the server does not answer")
        self._helper = None


def _hang_up(connection: _Connection, timeout: float) -> None:
    # A server that waits for a lock does not notice that its client has gone, and would keep the connection's place.
    with suppress(psycopg.Error):
        connection.cancel_safe(timeout=timeout)
    connection.close()


def _close_unwanted(connecting: Future[_Connection]) -> None:
    if connecting.exception() is None:
        connecting.result().close()
