"""Eight processes, each under its own link, race for their root's budgets and against its labels."""

import contextlib
import subprocess
import sys
import time
from collections import Counter

import pytest

from amla_caps import Deny, Label, MethodCapability, SharedBudget, SigningKey, Verifier, mint, open_ledger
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


# It prints each call that it was allowed, and whether the label that forbids it was known to be raised beforehand.
TALKER = """
import os, sys
from amla_caps import Denied, PublicKey, SigningKey, Verifier, open_ledger

place, root, token, folder = sys.argv[1:]
verifier = Verifier([PublicKey.from_text(root)], ledger=open_ledger(place, timeout=20))
authority = verifier.verify(token, SigningKey.from_pem(os.environ["WORKER_KEY"]))


def attempt(method, n, denial):
    was_raised = os.path.exists(f"{folder}/{n}")
    try:
        authority.authorize(f"{method}/{n}", {"to": n})
    except Denied as error:
        assert error.code == denial, error
        return False
    print(method, n, was_raised and denial == "forbidden")
    return True


print("ready", flush=True)
sys.stdin.read()
for n in range(20):
    attempt("post", n, "forbidden")
    if attempt("read", n, "forbidden"):
        open(f"{folder}/{n}", "w").close()
    attempt("post", n, "forbidden")
    attempt("pay", n, "budget_exhausted")
"""


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_none_gets_past_a_raised_label_or_overspends_a_value_of_by(kind, request, tmp_path, monkeypatch):
    place = request.getfixturevalue("postgres_url") if kind == "postgres" else str(tmp_path / "ledger.db")
    anything, root, planner = MethodCapability("**"), SigningKey.generate(), SigningKey.generate()
    # A read forbids itself too, so exactly one of the eight can come before its label.
    rules = [anything, SharedBudget("pay/*", max_calls=3, by="to")]
    rules += [
        each
        for n in range(20)
        for each in (Label(f"n{n}", f"read/{n}"), Deny([f"read/{n}", f"post/{n}"], after=f"n{n}"))
    ]
    with open_ledger(place) as ledger:
        chain = mint(root, holder=planner.public_key, capabilities=rules, ttl=3600, ledger=ledger.id)
    with contextlib.ExitStack() as stack:
        workers = []
        for key in (SigningKey.generate() for _ in range(8)):
            token = chain.attenuate(planner, holder=key.public_key, capabilities=[anything]).to_text()
            monkeypatch.setenv("WORKER_KEY", key.to_pem())
            command = [sys.executable, "-c", TALKER, place, str(root.public_key), token, tmp_path]
            workers.append(
                stack.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True))
            )
            stack.callback(workers[-1].kill)
        assert [worker.stdout.readline() for worker in workers] == ["ready\n"] * 8
        for worker in workers:
            worker.stdin.close()
        allowed = Counter(tuple(line.split()) for worker in workers for line in worker.stdout)
        assert [worker.wait(300) for worker in workers] == [0] * 8
    assert [each for each in allowed if each[2] == "True"] == []
    for n in map(str, range(20)):
        assert (allowed["read", n, "False"], allowed["pay", n, "False"]) == (1, 3)
        assert 1 <= allowed["post", n, "False"] <= 8
