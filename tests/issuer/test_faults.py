"""Kills, replicas and outages, against real processes."""

import os
import signal
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from threading import Event

import httpx
import psycopg
import pytest

from amla_caps import SigningKey, Verifier
from amla_caps.issuer import rotate_key
from tests.issuer.harness import eventually, refusal

pytestmark = pytest.mark.full


@contextmanager
def load(*steps):
    """Repeats each step in a thread of its own while the block runs."""
    done = Event()

    def repeat(step):
        while not done.is_set():
            with suppress(httpx.TransportError):
                step()

    with ThreadPoolExecutor(len(steps)) as pool:
        running = [pool.submit(repeat, step) for step in steps]
        try:
            yield
        finally:
            done.set()
    for each in running:
        each.result()


class Witness:
    """Remembers what an issuer acknowledged."""

    def __init__(self):
        self.issued, self.revoked = set(), set()

    def issue(self, server):
        response = server.ask()
        if response.status_code != 200:
            assert refusal(response) in ((503, "database_unavailable"), (403, "client_disabled"))
            return None
        self.issued.add(link_id := response.json()["link_ids"][-1])
        return link_id

    def issue_and_revoke(self, server):
        if (link_id := self.issue(server)) and server.admin(f"links/{link_id}/revoke").status_code == 200:
            self.revoked.add(link_id)

    def wait_for_more(self):
        issued, revoked = len(self.issued) + 60, len(self.revoked) + 5
        eventually(lambda: len(self.issued) >= issued and len(self.revoked) >= revoked)

    def steps(self, *servers):
        acts = (self.issue, self.issue, self.issue, self.issue_and_revoke)
        return [lambda act=act, server=server: act(server) for act in acts for server in servers]

    def confirm(self, server):
        log = server.log()
        assert self.issued <= {each["link_id"] for each in log}
        assert [each["entry"] for each in log] == list(range(1, len(log) + 1))
        assert self.revoked <= server.revoked()


def test_nothing_acknowledged_is_lost_to_sigkill_under_load(spawn, database):
    witness = Witness()
    for _ in range(3):
        server = spawn("--database", database)
        witness.confirm(server)
        with load(*witness.steps(server, server)):
            witness.wait_for_more()
            server.stop()
    witness.confirm(spawn("--database", database))


def test_two_replicas_agree(spawn, home, postgres_url):
    home.save(revocation_ttl="7d")
    with ThreadPoolExecutor(2) as pool:  # They meet at the empty database.
        one, two = pool.map(lambda _: spawn("--database", postgres_url), range(2))

    request = one.signed("issue", "alice", SigningKey.generate())
    assert one.call("POST", "/v1/issue", "alice", **request).status_code == 200
    assert refusal(two.call("POST", "/v1/issue", "alice", **request)) == (403, "proof_replayed")

    new_root = rotate_key(home.path, after=0)
    assert one.wait_for_keys(2) == two.wait_for_keys(2)
    verifier = Verifier([home.root, new_root])
    for here, there in ((one, two), (two, one)) * 3:
        chain, key = here.chain()
        there.revoke(chain, key).raise_for_status()
        for each in here.lists() + there.lists():
            assert chain.link_ids[-1] in each.link_ids
            verifier.update_revocations(each)

    # A reader that follows the log misses no entry, though both replicas write.
    witness, followed = Witness(), []

    def follow():
        after = followed[-1]["entry"] if followed else 0
        followed.extend(one.call("GET", "/v1/log", "admin", params={"after": after, "limit": 500}).json()["entries"])

    with load(follow, *witness.steps(one, two)):
        witness.wait_for_more()
    assert [each["entry"] for each in followed] == list(range(1, len(followed) + 1))
    witness.confirm(one)
    assert one.log() == two.log()
    eventually(lambda: len({each.call("GET", "/v1/revocations").headers["etag"] for each in (one, two)}) == 1, 5)

    # Whatever is handed out while the client is being disabled is revoked with the rest.
    for _ in range(3):
        with load(*[lambda server=server: witness.issue(server) for server in (one, two) * 4]):
            target = len(witness.issued) + 30
            eventually(lambda target=target: len(witness.issued) >= target)
            one.admin("clients/alice/disable").raise_for_status()
            assert refusal(two.ask()) == (403, "client_disabled")
        assert witness.issued <= two.revoked()
        two.admin("clients/alice/enable").raise_for_status()


def test_with_the_database_down_it_answers_503_and_recovers(spawn, postgres, postgres_url):
    server, witness = spawn("--database", postgres_url), Witness()
    chain, key = server.chain()
    with load(*witness.steps(server)):
        witness.wait_for_more()
        postgres.stop("immediate")
    started_in_the_outage = spawn("--database", postgres_url)

    for each in (server, started_in_the_outage):
        gets = [each.call("GET", path, "admin") for path in ("/readyz", "/v1/revocations", "/v1/log")]
        for response in (each.ask(), each.revoke(chain, key), each.admin("clients/alice/disable"), *gets):
            assert (refusal(response), response.headers["retry-after"]) == ((503, "database_unavailable"), "1")
        assert [each.call("GET", path).status_code for path in ("/healthz", "/v1/keys", "/metrics")] == [200] * 3

    postgres.start()
    for each in (server, started_in_the_outage):
        each.chain()
        witness.confirm(each)

    # Connections that lay idle through a restart cost no request.
    postgres.stop()
    postgres.start()
    server.chain()
    witness.confirm(server)


def test_a_database_that_hangs_or_is_locked_gives_503_in_bounded_time(spawn, home, postgres_url):
    on_postgres, on_sqlite = spawn("--database", postgres_url), spawn()
    on_postgres.chain()
    with psycopg.connect(postgres_url) as db:
        others = "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"
        frozen = [pid for (pid,) in db.execute(others)]
    try:
        for pid in frozen:
            os.kill(pid, signal.SIGSTOP)
        with closing(sqlite3.connect(home.path / "issuer.db")) as lock, ThreadPoolExecutor(2) as pool:
            lock.execute("BEGIN IMMEDIATE")
            answers = list(pool.map(lambda server: refusal(server.ask()), (on_postgres, on_sqlite)))
    finally:
        for pid in frozen:
            os.kill(pid, signal.SIGCONT)
    assert answers == [(503, "database_unavailable")] * 2
    for server in (on_postgres, on_sqlite):
        eventually(lambda server=server: server.ask().status_code == 200)
