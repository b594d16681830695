"""Whatever `read_only_sql` passes has no effect in SQLite or in PostgreSQL."""

import sqlite3
import sys
from contextlib import closing

import pytest

from amla_caps import Authority, Denied, MethodCapability, Param
from amla_caps._api import sql
from amla_caps._api.sql import read_only_sql
from tests.postgres import postgres, postgres_url  # noqa: F401
from tests.recipes.statements import DOUBTS, HIDDEN_WRITES, OTHER_READS, READS, WRITES, mutations

TABLES = """
    CREATE TABLE customers (id int PRIMARY KEY, name text);
    CREATE TABLE orders (id int PRIMARY KEY, customer int, total int, note text);
    INSERT INTO customers VALUES (1, 'Ada');
    INSERT INTO orders VALUES (1, 1, 40, 'a'), (2, 1, 5, NULL);
"""
WRITING_FUNCTIONS = """
    CREATE SEQUENCE ids;
    CREATE SCHEMA own;
    CREATE FUNCTION archive(int) RETURNS int LANGUAGE sql AS 'DELETE FROM orders RETURNING id';
    CREATE FUNCTION by_name(name) RETURNS int LANGUAGE sql AS 'DELETE FROM orders RETURNING id';
    CREATE FUNCTION own.lower(text) RETURNS int LANGUAGE sql AS 'DELETE FROM orders RETURNING id';
"""


def in_sqlite(text):
    """Gives "read", "effect" or "error". The authorizer sees each thing that a statement would do."""
    effects = []

    def authorize(action, _first, name, *_):
        is_call = action == sqlite3.SQLITE_FUNCTION and name not in ("load_extension", "archive")
        if is_call or action in (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_RECURSIVE):
            return sqlite3.SQLITE_OK
        effects.append(action)
        return sqlite3.SQLITE_DENY

    with closing(sqlite3.connect(":memory:")) as database:
        database.executescript(TABLES)
        database.create_function("archive", 1, effects.append)
        database.set_authorizer(authorize)
        database.set_progress_handler(lambda: True, 100_000)
        try:
            database.executescript(text)
        except sqlite3.Error:
            return "effect" if effects else "error"
    return "read"


@pytest.fixture
def in_postgres(postgres_url):  # noqa: F811
    import psycopg

    def run(text):
        try:
            database.execute("BEGIN READ ONLY")
            database.execute(text)
            # Before version 16, a read-only transaction may make large objects. Any write gives it an id.
            return "effect" if database.execute("SELECT txid_current_if_assigned()").fetchone()[0] else "read"
        except psycopg.errors.ReadOnlySqlTransaction:
            return "effect"
        except psycopg.Error:
            return "error"
        finally:
            database.execute("ROLLBACK")

    with psycopg.connect(postgres_url, autocommit=True, prepare_threshold=None) as database:
        database.execute(TABLES + WRITING_FUNCTIONS + "SET statement_timeout = '1s'")
        yield run


@pytest.mark.parametrize("text", READS + OTHER_READS)
def test_a_read_passes(text):
    assert read_only_sql(text) is True


@pytest.mark.parametrize("text", WRITES)
def test_a_write_fails(text):
    assert read_only_sql(text) is False


@pytest.mark.parametrize("text", [*HIDDEN_WRITES, *DOUBTS, None, 1, ["SELECT 1"], b"SELECT 1"])
def test_the_rest_is_in_doubt(text):
    assert read_only_sql(text) is None


def test_no_known_function_may_stand_for_a_table():
    calls = [f"{name}({arguments})" for name in [*sql._SYNTAX, "abs"] for arguments in ("", "1", "'a', 1")]
    passed = {call.partition("(")[0] for call in calls if read_only_sql(f"SELECT n.f FROM {call} n")}
    assert passed == {"values"}


def test_the_limits_are_as_stated():
    def nested(depth):
        return "SELECT * FROM (" * depth + "SELECT 1" + ") t" * depth

    assert (read_only_sql(nested(16)), read_only_sql(nested(17))) == (True, None)
    assert (read_only_sql("SELECT 1" + ",1" * 999), read_only_sql("SELECT 1" + ",1" * 1000)) == (True, None)
    assert (read_only_sql("SELECT 1".ljust(20_000)), read_only_sql("SELECT 1".ljust(20_001))) == (True, None)


@pytest.mark.parametrize(
    "text",
    [
        "SELECT " + "NOT " * 1900 + "1",
        "SELECT " + "- " * 1900 + "1",
        "SELECT " + "end (" * 900,
        "SELECT " + "CASE WHEN " * 900,
        "SELECT 1 FROM t" + " JOIN t" * 900 + " ON",
        "SELECT 1 FROM t" + " JOIN t" * 40 + " ON",
        "SELECT " + "date(" * 16 + "1 1 1" + ")" * 16,
        "SELECT " + "interval " * 900 + ", ,(",
    ],
    ids=lambda text: text[:30],
)
def test_what_would_exhaust_the_parser_is_in_doubt(text):
    assert read_only_sql(text) is None


def test_without_sqlglot_the_denial_says_what_to_install(monkeypatch):
    authority = Authority.for_capabilities([MethodCapability("db/query", Param("sql").check("read_only_sql"))])
    assert authority.authorize("db/query", {"sql": "select 1"}).allowed
    monkeypatch.setitem(sys.modules, "sqlglot", None)
    with pytest.raises(Denied, match="pip install sqlglot"):
        authority.authorize("db/query", {"sql": "select 1"})


@pytest.mark.full
def test_the_databases_agree_with_the_table(in_postgres):
    def outcomes(text):
        return {in_sqlite(text), in_postgres(text)} - {"error"}

    assert [text for text in READS if outcomes(text) != {"read"}] == []
    assert [text for text in WRITES + HIDDEN_WRITES if "effect" not in outcomes(text)] == []


@pytest.mark.full
def test_no_mutation_that_passes_has_an_effect(in_postgres):
    passed = [text for text in sorted(set(mutations(8_000, seed=1))) if read_only_sql(text)]
    outcomes = {text: (in_sqlite(text), in_postgres(text)) for text in passed}
    assert [text for text in passed if "effect" in outcomes[text]] == []
    assert sum("read" in pair for pair in outcomes.values()) > 200
