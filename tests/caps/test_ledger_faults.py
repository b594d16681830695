"""A ledger refills nothing when its server crashes, its files are swapped or a clock jumps, and its waits can end."""

import contextlib
import os
import random
import shutil
import signal
import sqlite3
import subprocess
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from amla_caps import Denied, LedgerError, MemoryLedger, MethodCapability, open_ledger
from amla_caps.issuer import init_folder
from amla_caps.ledger._sweeping import Reckoning
from amla_caps.ledger.bill import Bill, Debit, Payment, Shortfall
from tests.caps.test_ledgers import backends, count_allowed, denial_code, make, place, sql  # noqa: F401
from tests.caps.world import World, fails
from tests.issuer.harness import eventually
from tests.postgres import Postgres, postgres, postgres_url  # noqa: F401

# ruff: noqa: F811 - pytest finds the imported fixtures by the names of the tests' parameters.

DAY = 86_400


@pytest.mark.full
def test_a_crash_of_a_server_without_synchronous_commit_refills_nothing():
    # The slow writer makes sure that the server does not happen to flush the charges in time.
    server = Postgres(synchronous_commit="off", wal_writer_delay="10s")
    with contextlib.closing(server), open_ledger(server.url()) as ledger:
        sql(server.url(), "CHECKPOINT")
        authority = World(ledger).grant(MethodCapability("pay", max_calls=5))
        assert count_allowed(authority, 5) == 5
        server.stop("immediate")
        server.start()
        assert count_allowed(authority, 5) == 0


def test_every_sqlite_file_is_flushed_past_the_drives_cache(tmp_path, monkeypatch):
    query = "SELECT file, fullfsync, synchronous FROM pragma_database_list, pragma_fullfsync, pragma_synchronous"
    found = set()

    class Reporting(sqlite3.Connection):
        def close(self):
            found.update(row for row in self.execute(query) if row[0])
            super().close()

    monkeypatch.setattr(sqlite3, "connect", partial(sqlite3.connect, factory=Reporting))
    init_folder(tmp_path)
    assert found == {(str(tmp_path.resolve() / name), 1, 2) for name in ("issuer.db", "ledger.db")}


@pytest.mark.parametrize("ending", ["", "-wal", "-shm"])
@pytest.mark.parametrize("replaced", [False, True])
@pytest.mark.parametrize("name", ["ledger.db", "link"])
def test_a_ledger_that_lost_a_file_refuses_from_then_on(tmp_path, ending, replaced, name):
    (tmp_path / "link").symlink_to("ledger.db")
    file = tmp_path / f"ledger.db{ending}"
    with open_ledger(tmp_path / name) as ledger:
        authority = World(ledger).grant(MethodCapability("pay", max_calls=5))
        authority.authorize("pay")
        if replaced:
            shutil.copy(file, tmp_path / "copy").replace(file)
        else:
            file.unlink()
        for _ in range(2):
            with fails(Denied, "ledger_unavailable", "deleted or replaced"):
                authority.authorize("pay")
            assert authority.check("pay").code == "ledger_unavailable"


def test_a_ledger_whose_locks_were_dropped_does_not_count_by_itself(tmp_path):
    path = tmp_path / "ledger.db"
    with open_ledger(path) as ledger:
        world = World(ledger)
        held = world.mint(MethodCapability("pay", max_calls=5))
        authority = world.verifier.verify(*held)
        assert count_allowed(authority, 2) == 2
        # Closing a file drops this process's locks on it, so the next process to leave deletes the side files.
        for each in tmp_path.iterdir():
            each.read_bytes()
        visit = "import sys, amla_caps; amla_caps.open_ledger(sys.argv[1]).close()"
        subprocess.run([sys.executable, "-c", visit, path], check=True)
        assert denial_code(authority) == "ledger_unavailable"
    assert sql(str(path), "SELECT spent FROM amla_ledger_rows") == [("2",)]


def bill(key=b"row", limit=5, expires=DAY, tree=b"tree"):
    return Bill(tree, [[Payment(0, [Debit(key, 1, limit, expires)])]])


def cancel_a_charge(ledger):
    """The charge must keep asking while it waits, and stop at the first True."""
    answers = iter([False] * 5 + [True])
    with fails(LedgerError, "ledger_unavailable", "cancelled"):
        ledger._charge(bill(), 0, lambda: next(answers))
    assert list(answers) == []


def assert_only_the_first_charge_was_made(ledger):
    ledger._charge(bill(), 0, lambda: False)
    assert ledger._read([b"row"]) == {b"row": 2}


def test_a_wait_for_the_memory_ledgers_lock_can_be_cancelled():
    ledger = MemoryLedger()
    ledger._charge(bill(), 0)
    with ledger._lock:
        cancel_a_charge(ledger)
    assert_only_the_first_charge_was_made(ledger)


@contextlib.contextmanager
def locked(place, table="amla_ledger_trees"):
    if place.startswith("postgresql:"):
        import psycopg

        connection, statement = psycopg.connect(place), f"SELECT * FROM {table} FOR UPDATE"
    else:
        connection, statement = sqlite3.connect(place), "BEGIN IMMEDIATE"
    with contextlib.closing(connection):
        connection.execute(statement)
        yield


@pytest.mark.parametrize("table", ["amla_ledger_trees", "amla_ledger_rows"])
def test_a_wait_for_the_databases_lock_can_be_cancelled(place, table):
    with open_ledger(place, timeout=20) as ledger:
        ledger._charge(bill(), 0)
        with locked(place, table):
            for _ in range(3):
                cancel_a_charge(ledger)
            if place.startswith("postgresql:"):
                eventually(lambda: len(backends(place)) == 1, 10)  # No abandoned wait stays behind on the server.
        assert_only_the_first_charge_was_made(ledger)


def test_a_wait_for_a_free_connection_can_be_cancelled(place):
    count = 8 if place.startswith("postgresql:") else 1
    waiting, give_up = set(), threading.Event()

    def cancelled():
        waiting.add(threading.get_ident())
        return give_up.is_set()

    with open_ledger(place, timeout=20) as ledger, ThreadPoolExecutor(count) as pool:
        ledger._charge(bill(), 0)
        with locked(place):
            others = [pool.submit(ledger._charge, bill(), 0, cancelled) for _ in range(count)]
            eventually(lambda: len(waiting) == count)
            cancel_a_charge(ledger)
            give_up.set()
            assert all(isinstance(each.exception(), LedgerError) for each in others)
        assert_only_the_first_charge_was_made(ledger)


@pytest.mark.full
def test_a_wait_for_a_frozen_server_can_be_cancelled(postgres, postgres_url):
    with open_ledger(postgres_url, timeout=20) as ledger, open_ledger(postgres_url, timeout=20) as unconnected:
        ledger._charge(bill(), 0)
        unconnected._database.disconnect()
        [backend] = eventually(lambda: len(found := backends(postgres_url)) == 1 and found)
        with contextlib.ExitStack() as thaw:
            for pid in (backend, postgres.pid):
                os.kill(pid, signal.SIGSTOP)
                thaw.callback(os.kill, pid, signal.SIGCONT)
            for each in (ledger, ledger, unconnected, unconnected):
                cancel_a_charge(each)
        assert_only_the_first_charge_was_made(ledger)


def keep_busy(world, calls=140):
    """Adds enough rows for any ledger to sweep."""
    authority = world.grant(MethodCapability("look"))
    for _ in range(calls):
        world.verifier.authorize(authority.chain, authority.prove("look"), "look")


def daily(world, pool):
    return world.grant(MethodCapability("pay", max_calls=3, per=DAY), pool=pool)


@pytest.mark.parametrize("jump", [2 * DAY, 4000 * DAY])
def test_a_clock_that_jumps_ahead_and_back_refills_nothing_and_locks_nobody_out(make, jump):
    world = World(make())
    world.now = today = world.now // DAY * DAY + 3600
    remote = world.grant(MethodCapability("look"))
    proof = remote.prove("look")
    world.verifier.authorize(remote.chain, proof, "look")
    assert count_allowed(daily(world, "early"), 2) == 2

    # A process that starts while the clock is wrong has never seen the right time.
    for ledger in (world.ledger, make() if make.place else world.ledger):
        astray = World(ledger)
        for astray.now in (today + jump, today + jump + 200):
            keep_busy(astray, 70)

    assert count_allowed(daily(world, "early"), 5) == 1
    assert count_allowed(daily(world, "late"), 5) == 3
    with fails(Denied, "proof_replayed"):
        world.verifier.authorize(remote.chain, proof, "look")
    keep_busy(world, 3)


def test_a_tree_that_filled_its_quota_during_a_jump_is_refused_and_no_other(make):
    world = World(make(quota=1))
    assert count_allowed(daily(world, "full"), 3) == 3
    world.now += 2 * DAY
    assert count_allowed(daily(world, "full"), 1) == 1
    world.now -= 2 * DAY
    with fails(Denied, "ledger_unavailable", "clock"):
        daily(world, "full").authorize("pay")
    assert count_allowed(daily(world, "other"), 5) == 3


def test_a_clock_that_creeps_ahead_and_comes_back_is_refused_what_was_swept(make):
    world = World(make())
    authority = world.grant(MethodCapability("pay", max_calls=1), ttl=100)
    authority.authorize("pay")
    world.now += 250
    keep_busy(world)
    world.now -= 250
    with fails(Denied, "ledger_unavailable", "clock"):
        authority.authorize("pay")
    assert count_allowed(world.grant(MethodCapability("pay", max_calls=1), ttl=101), 2) == 1


def test_no_wandering_of_the_clock_lets_a_row_pass_its_limit(make):
    chance, ledger, paid, now = random.Random(9), make(quota=12), Counter(), 10 * DAY
    refusals = Counter()
    for _ in range(1200):
        now += chance.choices([3, 200, -200, 2 * DAY, -2 * DAY], [90, 5, 3, 1, 1])[0]
        tree, per = bytes([chance.randrange(4)]), chance.choice([10, 100, 1000, DAY])
        end = (now // per + 1) * per
        key = b"%b %d %d" % (tree, per, end)
        try:
            ledger._charge(bill(key, 2, end, tree), now)
            paid[key] += 1
        except (Shortfall, LedgerError) as error:
            refusals["swept" if "clock" in str(error) else "other"] += 1
    assert max(paid.values()) == 2
    assert min(len(paid), refusals["swept"]) > 20


def test_a_clock_that_stays_ahead_for_a_day_is_believed():
    reckoning = Reckoning(moment=0, ticks=50)
    # The first reading comes after a long silence, which says nothing about how long the clock has been ahead.
    for ticks, believed in ((9 * DAY, False), (10 * DAY - 1, False), (10 * DAY, True), (10 * DAY + 1, True)):
        reckoning = reckoning.after(1000 * DAY + ticks, ticks)
        assert reckoning.moment == (1000 * DAY + ticks if believed else ticks - 50)


def test_sweeping_follows_time_that_really_passes(make, monkeypatch):
    monkeypatch.setattr("amla_caps.ledger._sweeping._LARGEST_STEP", 0)
    ledger = make()
    ledger._charge(bill(expires=1000), 1059.9)
    time.sleep(0.2)
    for number in range(70):
        ledger._charge(bill(b"%d" % number), 1060)
    assert ledger._read([b"row", b"0"]) == {b"0": 1}


def test_a_ledger_without_the_tables_for_sweeping_gains_them_and_keeps_its_counts(place):
    with open_ledger(place) as ledger:
        ledger._charge(bill(), 0)
    for table in ("amla_ledger_swept", "amla_ledger_clock"):
        sql(place, f"DROP TABLE {table}")
    with open_ledger(place) as again:
        assert again.id == ledger.id
        assert_only_the_first_charge_was_made(again)


@pytest.mark.full
def test_a_role_that_may_not_add_the_tables_for_sweeping_is_told_what_to_do(postgres_url):
    open_ledger(postgres_url).close()
    role = f"runner_{postgres_url.rpartition('/')[2]}"
    restricted, grant = postgres_url.replace("amla@", f"{role}@"), f"GRANT ALL ON ALL TABLES IN SCHEMA public TO {role}"
    sql(postgres_url, "DROP TABLE amla_ledger_swept, amla_ledger_clock; REVOKE CREATE ON SCHEMA public FROM PUBLIC")
    sql(postgres_url, f"CREATE ROLE {role} LOGIN; {grant}")
    with fails(LedgerError, match="permission denied.* a user who may add tables"):
        open_ledger(restricted)
    open_ledger(postgres_url).close()
    sql(postgres_url, grant)
    with open_ledger(restricted) as ledger:
        ledger._charge(bill(), 0)
        assert_only_the_first_charge_was_made(ledger)
