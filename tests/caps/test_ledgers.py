"""One contract for the three ledgers and the issuer, and then what can go wrong with each."""

import contextlib
import copy
import multiprocessing
import os
import signal
import sqlite3
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest

from amla_caps import (
    Chain,
    Denied,
    InvalidToken,
    LedgerError,
    MemoryLedger,
    MethodCapability,
    PolicyError,
    Verifier,
    open_ledger,
)
from tests.caps.forge import LEDGER_ID
from tests.caps.test_vectors import KEYS, STATEFUL, Replay
from tests.caps.world import World, fails
from tests.issuer.contract import StandIn
from tests.postgres import postgres, postgres_url  # noqa: F401

POSTGRES = pytest.param("postgres", marks=pytest.mark.full)


def place_for(request, tmp_path):
    return request.getfixturevalue("postgres_url") if request.param == "postgres" else str(tmp_path / "ledger.db")


@pytest.fixture(params=["sqlite", POSTGRES])
def place(request, tmp_path):
    return place_for(request, tmp_path)


@pytest.fixture(params=["memory", "sqlite", POSTGRES])
def make(request, tmp_path):
    """Opens the test's ledger, and closes it afterwards."""
    place = None if request.param == "memory" else place_for(request, tmp_path)
    with contextlib.ExitStack() as stack:

        def opened(**options):
            return stack.enter_context(open_ledger(place, **options) if place else MemoryLedger(**options))

        opened.place = place
        yield opened


@pytest.fixture(params=["memory", "sqlite", POSTGRES, pytest.param("issuer", marks=pytest.mark.full)])
def world(request, tmp_path, monkeypatch):
    """Its `close` ends the use of its ledger."""
    with contextlib.ExitStack() as stack:
        is_stored = request.param in ("sqlite", "postgres")
        world = World(stack.enter_context(open_ledger(place_for(request, tmp_path))) if is_stored else None)
        world.close = world.ledger.close
        if request.param == "issuer":
            issuer = StandIn(tmp_path / "issuer", None, monkeypatch, stack)
            issuer.serve(world.verifier)
            world.close = issuer.transport.close
        yield world


def sql(place, statement):
    if place.startswith("postgresql:"):
        import psycopg

        connection = psycopg.connect(place, autocommit=True)
    else:
        connection = sqlite3.connect(place, isolation_level=None)
    with contextlib.closing(connection):
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else None


def backends(url):
    """The server's processes for the other connections to this database."""
    query = (
        "SELECT pid FROM pg_stat_activity"
        " WHERE datname = current_database() AND backend_type = 'client backend' AND pid <> pg_backend_pid()"
    )
    return [pid for (pid,) in sql(url, query)]


def count_allowed(authority, attempts):
    allowed = 0
    for _ in range(attempts):
        try:
            allowed += authority.authorize("pay").allowed
        except Denied as error:
            assert error.code == "budget_exhausted", error
    return allowed


def test_a_stored_ledger_passes_every_vector_that_counts(place):
    open_ledger(place).close()
    sql(place, f"UPDATE amla_ledger SET id = '{LEDGER_ID}'")
    for vector in (each for each in STATEFUL if len(each["actions"]) > 1):
        with open_ledger(place, quota=vector["quota"]) as ledger:
            Replay(vector, ledger).run()
        for table in ("rows", "trees", "swept"):
            sql(place, f"DELETE FROM amla_ledger_{table}")


def fills_a_quota_below_the_first_link(vector):
    return vector["quota"] < 1000 and any(len(Chain.from_text(token).links) > 1 for token in vector["tokens"])


@pytest.mark.full
def test_the_issuer_passes_every_vector_that_counts(tmp_path, postgres_url, monkeypatch):  # noqa: F811
    """There each delegated link has a quota and a share of its own, which tests/issuer tries in place of a few."""
    vectors = [each for each in STATEFUL if len(each["actions"]) > 1 and each["ledger"]]
    vectors = [each for each in vectors if not fills_a_quota_below_the_first_link(each)]
    assert len(vectors) > 80
    with contextlib.ExitStack() as stack:
        issuer = StandIn(tmp_path / "issuer", postgres_url, monkeypatch, stack)
        for vector in vectors:
            ledger = MemoryLedger(quota=vector["quota"])
            ledger._id = vector["ledger"]
            replay = Replay(vector, ledger)
            issuer.serve(replay.verifier, KEYS)
            replay.run()
            assert not ledger._spent
            sql(postgres_url, ";".join(f"DELETE FROM amla_issuer_ledger_{each}" for each in ("rows", "trees", "swept")))


def test_threads_share_a_budget_exactly(world):
    parent = world.grant(MethodCapability("pay", max_calls=200))
    children = [parent.delegate([MethodCapability("pay", max_calls=40)]) for _ in range(12)]
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(12) as pool:
            counts = list(pool.map(count_allowed, children, [25] * 12))
    finally:
        sys.setswitchinterval(interval)
    assert sum(counts) == 200
    assert [child.remaining()[1].spent for child in children] == counts


def test_sums_are_stored_exactly(world):
    authority = world.grant(MethodCapability("pay", max_total={"n": 1e300}))
    for amount in (2**64 + 1, 0.1, 5e-324, Decimal("0.20")):
        authority.authorize("pay", {"n": amount})
    assert authority.remaining()[0].spent == Decimal(f"{2**64 + 1}.3{'0' * 322}5")


def test_a_closed_ledger_denies_what_must_be_counted_and_nothing_else(world):
    authority = world.grant(MethodCapability("pay", max_calls=5), MethodCapability("look"))
    world.close()
    assert authority.check("pay").code == "ledger_unavailable"
    with fails(Denied, "ledger_unavailable", "closed"):
        authority.authorize("pay")
    with fails(Denied, "ledger_unavailable", "closed"):
        world.verifier.authorize(authority.chain, authority.prove("look"), "look")
    with fails(LedgerError):
        authority.remaining()
    assert authority.authorize("look").allowed


def test_a_copy_is_the_same_ledger(make):
    ledger = make()
    assert copy.deepcopy(ledger) is ledger


def test_rows_of_abandoned_trees_are_swept_away(make):
    world = World(make())
    for _ in range(3):
        for _ in range(70):
            world.grant(MethodCapability("pay", max_calls=1), ttl=10).authorize("pay")
        world.now += 100
    if isinstance(world.ledger, MemoryLedger):
        rows, trees = len(world.ledger._spent), [len(tree.rows) for tree in world.ledger._trees.values()]
    else:
        place = make.place
        [(rows,)] = sql(place, "SELECT count(*) FROM amla_ledger_rows")
        trees = [count for (count,) in sql(place, "SELECT row_count FROM amla_ledger_trees")]
    assert (rows, trees) == (70, [1] * 70)


def test_counts_and_id_outlast_the_process(place):
    with open_ledger(place) as ledger:
        world = World(ledger)
        held = world.mint(MethodCapability("pay", max_calls=3), ledger=ledger.id)
        world.verifier.verify(*held).authorize("pay")
    with open_ledger(place) as again:
        world.verifier = Verifier([world.root.public_key], ledger=again, clock=world.clock)
        assert count_allowed(world.verifier.verify(*held), 5) == 2
    with fails(InvalidToken, "wrong_ledger"):
        Verifier([world.root.public_key], ledger=MemoryLedger()).verify(*held)


def test_a_ledger_of_a_later_version_is_refused(place):
    open_ledger(place).close()
    sql(place, "UPDATE amla_ledger SET version = 2")
    with fails(LedgerError, match="version 2"):
        open_ledger(place)


def test_a_locked_ledger_denies_and_then_recovers(place):
    with open_ledger(place, timeout=0.2 if place.endswith(".db") else 2) as ledger:
        authority = World(ledger).grant(MethodCapability("pay", max_calls=5))
        if place.endswith(".db"):
            blocker = sqlite3.connect(place)
            blocker.execute("BEGIN IMMEDIATE")
        else:
            import psycopg

            blocker = psycopg.connect(place)
            blocker.execute("LOCK amla_ledger_trees")
        with contextlib.closing(blocker), fails(Denied, "ledger_unavailable", "locked|timeout"):
            authority.authorize("pay")
        assert count_allowed(authority, 6) == 5


def denial_code(authority):
    with fails(Denied) as caught:
        authority.authorize("pay")
    return caught.value.code


def in_forked_child(function):
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe()
    child = context.Process(target=lambda: theirs.send(function()))
    child.start()
    theirs.close()
    try:
        return ours.recv()
    finally:
        child.join()


@pytest.mark.full
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_shares_a_stored_ledger_and_is_refused_by_one_in_memory(make):
    world = World(make())
    authority = world.grant(MethodCapability("pay", max_calls=10))
    assert count_allowed(authority, 2) == 2
    if isinstance(world.ledger, MemoryLedger):
        assert "forked" in in_forked_child(lambda: authority.check("pay").reason)
        assert in_forked_child(lambda: denial_code(authority)) == "ledger_unavailable"
        assert count_allowed(authority, 10) == 8
    else:
        assert in_forked_child(lambda: (count_allowed(authority, 3), world.ledger.close())) == (3, None)
        assert count_allowed(authority, 10) == 5


def test_threads_that_create_one_ledger_together_agree_on_its_id(place):
    start = threading.Barrier(6)

    def identify(_):
        start.wait()
        with open_ledger(place) as ledger:
            return ledger.id

    with ThreadPoolExecutor(6) as pool:
        assert len(set(pool.map(identify, range(6)))) == 1


def test_a_sqlite_ledger_is_named_by_path_or_url(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    name = "a b#%41\u00e9.db"
    ids = set()
    for place in (name, tmp_path / name, f"sqlite:///{name}", f"sqlite:///{tmp_path / name}"):
        with open_ledger(place) as ledger:
            ids.add(ledger.id)
    assert len(ids) == 1
    assert os.listdir() == [name]


@pytest.mark.parametrize("place", ["", ":memory:", "sqlite://x.db", "mysql://user:hunter2@127.0.0.1/x", 5, "a\0"])
def test_what_names_no_ledger_is_refused(place):
    with fails(PolicyError) as caught:
        open_ledger(place)
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize("options", [{"quota": 0}, {"quota": 1.5}, {"timeout": 0}, {"timeout": 21}, {"timeout": "1"}])
def test_a_wrong_setting_is_refused(tmp_path, options):
    with fails(PolicyError, match=next(iter(options))):
        open_ledger(tmp_path / "ledger.db", **options)


def test_another_file_is_refused_and_left_alone(tmp_path):
    (tmp_path / "notes").write_text("not a database\n" * 100)
    sql(str(tmp_path / "shop"), "CREATE TABLE orders (id)")
    for name, cause in (("notes", "not a database"), ("shop", "some other database")):
        before = (tmp_path / name).read_bytes()
        with fails(LedgerError, match=cause):
            open_ledger(tmp_path / name)
        assert (tmp_path / name).read_bytes() == before
    with fails(LedgerError, match="unable to open"):
        open_ledger(tmp_path / "no folder" / "ledger.db")


def test_a_full_disk_denies(tmp_path):
    with open_ledger(tmp_path / "ledger.db") as ledger:
        world = World(ledger)
        with ledger._database.transaction(write=False) as db:
            db.run("PRAGMA max_page_count = 1")  # As many as it has now.
        with fails(Denied, "ledger_full", "disk is full"):
            for _ in range(500):
                world.grant(MethodCapability("pay", max_calls=1)).authorize("pay")


def test_a_deleted_file_does_not_come_back_empty(tmp_path):
    path = tmp_path / "ledger.db"
    with open_ledger(path) as ledger:
        authority = World(ledger).grant(MethodCapability("pay", max_calls=1))
        authority.authorize("pay")
        ledger._database.disconnect()  # As after a fork or an error.
        path.unlink()
        assert authority.check("pay").code == "ledger_unavailable"
        open_ledger(path).close()
        assert "another ledger" in authority.check("pay").reason


@pytest.mark.full
def test_postgres_going_down_denies_and_coming_back_loses_nothing(postgres, postgres_url):  # noqa: F811
    with open_ledger(postgres_url) as ledger:
        authority = World(ledger).grant(MethodCapability("pay", max_calls=5))
        authority.authorize("pay")
        postgres.stop("immediate")
        with fails(Denied, "ledger_unavailable", "PostgreSQL"):
            authority.authorize("pay")
        with fails(LedgerError) as caught:
            open_ledger(postgres_url.replace("amla@", "amla:hunter2@"))
        assert "hunter2" not in str(caught.value)
        postgres.start()
        authority.authorize("pay")
        # A connection that died while idle costs no call.
        postgres.stop()
        postgres.start()
        assert count_allowed(authority, 5) == 3


@pytest.mark.full
def test_postgres_frozen_denies_rather_than_hangs(postgres_url):  # noqa: F811
    with open_ledger(postgres_url, timeout=2) as ledger:
        authority = World(ledger).grant(MethodCapability("pay", max_calls=5))
        [backend] = backends(postgres_url)
        os.kill(backend, signal.SIGSTOP)
        try:
            with fails(Denied, "ledger_unavailable", "does not answer"):
                authority.authorize("pay")
        finally:
            os.kill(backend, signal.SIGCONT)
        assert count_allowed(authority, 6) == 5


@pytest.mark.full
def test_postgres_emptied_under_a_running_verifier_refills_nothing(postgres_url):  # noqa: F811
    with open_ledger(postgres_url) as ledger:
        authority = World(ledger).grant(MethodCapability("pay", max_calls=1))
        authority.authorize("pay")
        sql(postgres_url, "DROP TABLE amla_ledger, amla_ledger_rows, amla_ledger_trees")
        open_ledger(postgres_url).close()
        with fails(Denied, "ledger_unavailable", "another ledger"):
            authority.authorize("pay")


@pytest.mark.full
def test_a_bad_postgres_url_is_not_quoted(postgres_url):  # noqa: F811
    with fails(LedgerError, match="not valid") as caught:
        open_ledger(postgres_url.replace("amla@", "amla:hunter%2@"))
    assert "hunter" not in str(caught.value)
