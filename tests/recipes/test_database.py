"""The recipe for read-only SQL, against the real SQLite server."""

import sqlite3
from contextlib import closing

import pytest

from tests.recipes.harness import ANYTHING, RECIPES, REFUSALS, gateway, server
from tests.recipes.statements import HIDDEN_WRITES, WRITES

pytestmark = pytest.mark.full


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def lay_out(folder):
    for path in folder.iterdir():
        path.unlink()
    with closing(sqlite3.connect(folder / "shop.db")) as database:
        database.executescript("CREATE TABLE orders (id, total); INSERT INTO orders VALUES (1, 40), (2, 5)")
    return contents(folder)


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    data, one, other = (tmp_path_factory.mktemp(name) for name in ("data", "guarded", "open"))
    servers = server("db", "--db-path", data / "shop.db")
    with gateway(one, RECIPES["sql.toml"], servers) as guarded, gateway(other, ANYTHING, servers) as unguarded:
        yield data, guarded, unguarded


@pytest.mark.parametrize(
    ("method", "query"),
    [
        ("write_query", "delete from orders"),
        ("write_query", "/* SELECT */ DROP TABLE orders"),
        ("write_query", "WITH a AS (SELECT 1) DELETE FROM orders"),
        ("write_query", "PRAGMA user_version = 7"),
        ("write_query", "VACUUM INTO '{}/copy.db'"),
        ("write_query", "ATTACH '{}/other.db' AS other"),
        ("write_query", "ANALYZE"),
        ("create_table", "CREATE TABLE copy AS SELECT * FROM orders"),
    ],
)
def test_nothing_is_written(served, method, query):
    data, guarded, unguarded = served
    before = lay_out(data)
    assert guarded(f"db.{method}", query=query.format(data)).get("code") in REFUSALS
    assert contents(data) == before
    unguarded(f"db.{method}", query=query.format(data))
    assert contents(data) != before


def test_no_tool_takes_a_hidden_write(served):
    data, call, _ = served
    before = lay_out(data)
    for query in WRITES + HIDDEN_WRITES:
        assert (
            call("db.read_query", query=query) == call("db.write_query", query=query) == {"code": "constraint_failed"}
        )
    # The server pastes this name into a PRAGMA.
    assert "one statement" in call("db.describe_table", table_name="orders); DELETE FROM orders; --")["value"]
    assert contents(data) == before


def test_honest_calls_pass(served):
    data, call, _ = served
    before = lay_out(data)
    assert call("db.list_tables") == {"value": "[{'name': 'orders'}]"}
    assert "'total'" in call("db.describe_table", table_name="orders")["value"]
    assert call("db.read_query", query="select sum(total) as n from orders;") == {"value": "[{'n': 45}]"}
    query = "-- The large ones.\nWITH big AS (SELECT * FROM orders WHERE total > 9) SELECT id FROM big"
    assert call("db.write_query", query=query) == {"value": "[{'id': 1}]"}
    assert contents(data) == before
