"""Eight processes, each under its own link, race for their root's budget of 1,000 calls."""

import subprocess
import sys
import time

import pytest

from amla_caps import MethodCapability, SigningKey, Verifier, mint, open_ledger
from tests.postgres import postgres, postgres_url  # noqa: F401

pytestmark = pytest.mark.full

BUDGET = 1000

# Writes one byte to its file for each call that it was allowed, where a tool would run.
WORKER = """
import os, sys
from amla_caps import Denied, PublicKey, SigningKey, Verifier, open_ledger

place, root, token, receipts = sys.argv[1:]
verifier = Verifier([PublicKey.from_text(root)], ledger=open_ledger(place, timeout=20))
authority = verifier.verify(token, SigningKey.from_pem(os.environ["WORKER_KEY"]))
with open(receipts, "ab", buffering=0) as file:
    print("ready", flush=True)
    sys.stdin.read()
    while True:
        try:
            authority.authorize("pay", {"amount": 0.1})
        except Denied as error:
            sys.exit(0 if error.code == "budget_exhausted" else str(error))
        file.write(b".")
"""


class Race:
    def __init__(self, place, folder, monkeypatch):
        self.place, self.receipts, self.workers, self.chains = place, folder / "receipts", [], []
        root, planner = SigningKey.generate(), SigningKey.generate()
        self.root = root.public_key
        budget = MethodCapability("pay", max_calls=BUDGET, max_total={"amount": BUDGET})
        chain = mint(root, holder=planner.public_key, capabilities=[budget], ttl=3600)
        own = MethodCapability("pay", max_calls=BUDGET + 1)
        for _ in range(8):
            key = SigningKey.generate()
            self.chains.append(chain.attenuate(planner, holder=key.public_key, capabilities=[own]))
            monkeypatch.setenv("WORKER_KEY", key.to_pem())
            command = [sys.executable, "-c", WORKER, place, str(self.root), self.chains[-1].to_text(), self.receipts]
            self.workers.append(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE))

    def start(self):
        for worker in self.workers:
            assert worker.stdout.readline().strip() == b"ready"
        for worker in self.workers:
            worker.stdin.close()

    def allowed(self):
        return self.receipts.stat().st_size

    def assert_whole(self):
        """The ledger opens, and every charge reached both links or neither."""
        with open_ledger(self.place) as ledger:
            budgets = [Verifier([self.root], ledger=ledger).remaining(chain) for chain in self.chains]
        calls, amount, _ = budgets[0]
        assert (calls.spent, amount.spent, sum(own.spent for *_, own in budgets)) == (BUDGET, BUDGET // 10, BUDGET)


@pytest.fixture(params=["sqlite", "postgres"])
def race(request, tmp_path, monkeypatch):
    place = request.getfixturevalue("postgres_url") if request.param == "postgres" else str(tmp_path / "ledger.db")
    race = Race(place, tmp_path, monkeypatch)
    yield race
    for worker in race.workers:
        with worker:
            worker.kill()


def test_they_get_exactly_the_budget(race):
    race.start()
    assert [worker.wait(300) for worker in race.workers] == [0] * 8
    assert race.allowed() == BUDGET
    race.assert_whole()


def test_with_some_killed_midway_they_never_get_more(race):
    race.start()
    victims, survivors = race.workers[:5], race.workers[5:]
    for number, victim in enumerate(victims):
        while race.allowed() < 40 * (number + 1) and survivors[0].poll() is None:
            time.sleep(0.001)
        victim.kill()
    assert [worker.wait(300) for worker in survivors] == [0] * 3
    assert -9 in [victim.wait() for victim in victims]
    # A victim may have paid for one call that it did not live to make.
    assert BUDGET - len(victims) <= race.allowed() <= BUDGET
    race.assert_whole()
