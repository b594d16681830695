"""Damaged and foreign journals, failing databases, cancelled runs, and two that want one run."""

import asyncio
import random
import shutil
import sqlite3
import threading
from contextlib import closing

import pytest

from amla_caps import open_ledger
from amla_runner import CallContext, Sandbox, SandboxError, Tool
from amla_runner._history.journal import store
from tests.journal.shop import MANAGER, TWO_REFUNDS, Shop, issued, policy, spent
from tests.runner.helpers import python

TABLES = ("amla_journal", "amla_journal_runs", "amla_journal_batches", "amla_journal_files")


def sql(journal, *statements):
    if journal.startswith("postgresql:"):
        import psycopg

        connection = psycopg.connect(journal, autocommit=True)
    else:
        connection = sqlite3.connect(journal, isolation_level=None)
    with closing(connection):
        cursors = map(connection.execute, statements)
        return [sorted(cursor.fetchall(), key=repr) if cursor.description else None for cursor in cursors]


def contents(journal):
    return sql(journal, *(f"SELECT * FROM {table}" for table in TABLES))


def waiting_shop(tmp_path, journal):
    shop = Shop(tmp_path, journal)
    box = shop.box()
    box.files.write("file", "content")
    [request] = box.execute(TWO_REFUNDS, run_id="a").pending
    box.close()
    return shop, [request.approve(MANAGER)]


@pytest.mark.parametrize(
    "damage",
    [
        "DELETE FROM amla_journal_batches WHERE number = 2",
        "DELETE FROM amla_journal_batches WHERE number > 1",
        "DELETE FROM amla_journal_batches",
        "DELETE FROM amla_journal_runs",
        "DELETE FROM amla_journal_files",
        "UPDATE amla_journal_batches SET number = -number",
        "UPDATE amla_journal_batches SET events = substr(events, 2) WHERE number = 3",
        "UPDATE amla_journal_files SET snapshot = substr(snapshot, 2)",
        "UPDATE amla_journal_runs SET batches = 1",
    ],
)
def test_a_damaged_run_is_named_and_left_as_it_was(tmp_path, journal, damage):
    shop, approvals = waiting_shop(tmp_path, journal)
    sql(journal, damage)
    before = contents(journal)
    for attempt in (lambda box: box.resume("a", approvals), lambda box: box.execute(TWO_REFUNDS, run_id="a")):
        with pytest.raises(SandboxError, match=r'the run "a" in the .*journal.* is damaged'):
            attempt(shop.box())
    assert contents(journal) == before and shop.paid == [20]
    assert shop.box().execute("return 1", run_id="b").ok


def test_a_run_that_was_copied_to_another_owner_is_refused(tmp_path, file):
    shop, approvals = waiting_shop(tmp_path, file)
    stranger = shop.box(issued(shop.ledger, "other"))
    key = store.Entry(None, stranger.execute(TWO_REFUNDS).pending[0]._ticket.owner, "a").key
    [[(old,)]] = sql(file, "SELECT key FROM amla_journal_runs WHERE id = 'a'")
    sql(file, *(f"UPDATE {table} SET key = x'{key.hex()}' WHERE key = x'{old.hex()}'" for table in TABLES[1:]))
    with pytest.raises(SandboxError, match="is damaged"):
        stranger.resume("a", approvals)


def test_a_later_version_is_refused(tmp_path, journal):
    shop, _ = waiting_shop(tmp_path, journal)
    sql(journal, "UPDATE amla_journal SET version = 2")
    with pytest.raises(SandboxError, match="has version 2, and this release reads 1"):
        shop.box()


@pytest.mark.parametrize("kind", ["text", "database", "ledger"])
def test_a_foreign_file_is_left_as_it_was(tmp_path, kind):
    path = tmp_path / "theirs"
    if kind == "text":
        path.write_text("a letter\n" * 200)
    elif kind == "database":
        sql(str(path), "CREATE TABLE orders (id)")
    else:
        open_ledger(path).close()
    before = path.read_bytes()
    with pytest.raises(SandboxError, match=r"not a database|some other database"):
        Sandbox(capabilities=[], journal=path)
    assert path.read_bytes() == before and [*tmp_path.iterdir()] == [path]


def test_a_changed_byte_anywhere_is_refused_or_harmless(tmp_path, file):
    shop, approvals = waiting_shop(tmp_path, file)
    whole, chance, outcomes = (tmp_path / "runs.db").read_bytes(), random.Random(18), set()
    used = [place for place, byte in enumerate(whole) if byte]
    for number in range(60):
        changed = bytearray(whole)
        changed[chance.choice(used)] ^= 1 << chance.randrange(8)
        (copy := tmp_path / f"{number}.db").write_bytes(changed)
        shop.paid.clear()
        try:
            with Sandbox(authority=issued(open_ledger(f"{copy}.ledger")), tools=shop.tools, journal=copy) as box:
                outcomes.add(box.resume("a", approvals).ok)
        except SandboxError:
            outcomes.add("refused")
            assert shop.paid == []
        assert shop.paid in ([], [750])
    assert {True, "refused"} <= outcomes


def test_of_many_that_resume_one_run_only_one_goes_on(tmp_path, journal):
    shop, approvals = waiting_shop(tmp_path, journal)
    inside, leave = threading.Event(), threading.Event()

    def refund(amount: int):
        inside.set()
        leave.wait(60)
        return shop.refund(amount)

    first = shop.box(tools={"refund": Tool(refund, idempotent=True)})
    thread = threading.Thread(target=first.resume, args=("a", approvals))
    thread.start()
    assert inside.wait(60)
    for rival in (shop.box(), first.fork()):
        with pytest.raises(SandboxError, match="is going on in another thread or process"):
            rival.resume("a", approvals)
    leave.set()
    thread.join()
    assert shop.box().resume("a").value == {"refunded": 750} and shop.paid == [20, 750]


def test_a_process_that_has_lost_its_lock_and_its_run_makes_no_further_call(tmp_path, journal):
    shop, rivals = Shop(tmp_path, journal), []

    def note():
        if journal.startswith("postgresql:"):
            sql(
                journal,
                "SELECT pg_terminate_backend(pid, 30000) FROM pg_locks WHERE locktype = 'advisory'"
                " AND database = (SELECT oid FROM pg_database WHERE datname = current_database())",
            )
        else:
            shutil.rmtree(f"{journal}-locks")
        rivals.append(shop.box().resume("a"))

    script = "const code = await note({}).catch(error => error.code); await refund({amount: 5}); return code"
    loser = shop.box(tools={"note": note}).execute(script, run_id="a")
    assert (loser.error.kind, rivals[0].value, shop.paid) == ("crash", "outcome_unknown", [5])
    assert shop.box().resume("a") == rivals[0]


@pytest.mark.parametrize("failing", range(1, 7))
@pytest.mark.parametrize("is_stored", [False, True])
def test_when_a_write_fails_the_run_stops_and_nothing_is_paid_or_charged_twice(
    tmp_path, file, monkeypatch, failing, is_stored
):
    shop, append, writes = Shop(tmp_path, file), store.Entry.append, []
    script = "for (const amount of [1, 10]) await refund({amount}).catch(error => console.log(error.code))"

    def flaky(*arguments):
        writes.append(1)
        if len(writes) != failing or is_stored:
            append(*arguments)
        if len(writes) == failing:
            raise SandboxError("the connection broke")

    monkeypatch.setattr(store.Entry, "append", flaky)
    first = shop.box().execute(script, run_id="a")
    assert len(writes) == failing and (first.ok if failing == 6 else first.error.kind == "crash")
    later = shop.box()
    result = later.execute(script, run_id="a")
    # The even writes are calls, and the odd ones after the first are their results.
    is_in_doubt = failing in ((2, 4) if is_stored else (3, 5))
    assert result.stdout == "outcome_unknown\n" * is_in_doubt and spent(later.authority) == [11]
    assert shop.paid == {2: [10], 4: [1]}.get(failing if is_stored else 0, [1, 10])


@pytest.mark.parametrize("then, now", [(True, True), (True, False), (False, True)])
def test_a_cancelled_call_is_repeated_only_if_its_tool_was_and_is_idempotent(tmp_path, file, then, now):
    shop, keys = Shop(tmp_path, file), []
    script = "return refund({amount: 5}).catch(error => error.code)"

    async def main():
        inside = asyncio.Event()

        async def hang(amount: int, context: CallContext):
            keys.append(context.idempotency_key)
            inside.set()
            await asyncio.sleep(60)

        box = shop.box(tools={"refund": Tool(hang, idempotent=then)})
        task = asyncio.create_task(box.execute_async(script, run_id="a"))
        await inside.wait()
        box.close()
        assert (await task).error.kind == "cancelled"

    def refund(amount: int, context: CallContext):
        keys.append(context.idempotency_key)
        return "done"

    asyncio.run(main())
    later = shop.box(tools={"refund": Tool(refund, idempotent=now)})
    is_repeated = then and now
    assert later.resume("a").value == ("done" if is_repeated else "outcome_unknown")
    assert keys == keys[:1] * (1 + is_repeated) and spent(later.authority) == [5]


def test_a_repeat_that_is_denied_is_still_of_unknown_outcome(tmp_path, file):
    shop = Shop(tmp_path, file)

    def refund(amount: int):
        raise KeyboardInterrupt

    tools = {"refund": Tool(refund, idempotent=True)}
    with pytest.raises(KeyboardInterrupt):
        shop.box(tools=tools).execute("await refund({amount: 5})", run_id="a")
    [call] = shop.box(issued(shop.ledger, capabilities=policy()[1:]), tools).resume("a").calls
    assert (call.outcome, call.code, call.allowed) == ("abandoned", "outcome_unknown", True)


@pytest.mark.full
def test_while_postgresql_is_down_no_tool_runs_and_afterwards_the_run_goes_on(tmp_path, postgres, postgres_url):
    shop = Shop(tmp_path, postgres_url)
    box = shop.box(tools={"note": lambda: postgres.stop("immediate")})
    script = "await note({}).catch(() => 0); await refund({amount: 5})"
    assert box.execute(script, run_id="a").error.kind == "crash"
    with pytest.raises(SandboxError, match="the PostgreSQL journal cannot be used"):
        box.resume("a")
    postgres.start()
    assert shop.paid == [] and box.resume("a").ok and shop.paid == [5]


@pytest.mark.full
def test_a_child_that_was_forked_while_a_lock_was_being_taken_can_close_its_sandbox(postgres_url):
    program = """
        import os, signal, sys
        from amla_runner import Sandbox

        box = Sandbox(capabilities=[], journal=sys.argv[1])
        with box._config.journal._locks._lock:
            if os.fork() == 0:
                signal.alarm(30)
                box.close()
                os._exit(0)
        print(os.wait()[1])
    """
    assert python(program, postgres_url) == "0"
