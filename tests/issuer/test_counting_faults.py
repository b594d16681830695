"""Eight runner processes spend one budget at two replicas, while answers are lost and processes are killed.

For a longer run, set AMLA_TEST_ROUNDS to the number of times that a replica and a runner are to be killed.
"""

import os
import random
import subprocess
import sys

import pytest

from tests.issuer.counted import LONG, Relay, code_of, count_at_the_issuer, spent
from tests.issuer.harness import environment, eventually

pytestmark = pytest.mark.full

ROUNDS = int(os.environ.get("AMLA_TEST_ROUNDS", "3"))
BUDGET = 400

# It notes each call in a file before it asks, and again when it has the answer. Until the file `go` exists, most
# of its calls pay 0, so that the budget lasts through all the faults.
RUNNER = """
import os, sys, time
from amla_caps import Denied, MethodCapability
from amla_caps.client import IssuerClient, IssuerError

url, notes, go = sys.argv[1], open(sys.argv[2], "a", buffering=1), sys.argv[3]
client = IssuerClient(url, os.environ["AMLA_API_KEY"], refresh=1, retries=6, timeout=60)
while True:
    try:
        planner = client.authority()
        break
    except IssuerError:
        pass
holders, number, tries = [planner, planner.delegate([MethodCapability("pay")])], 0, []
client._transport._http.event_hooks["request"].append(lambda request: tries.append(request.url.path))
while True:
    number += 1
    holder, amount = holders[number % 2], int(os.path.exists(go) or number % 50 == 0)
    notes.write(f"asked {amount}\\n")
    tries.clear()
    try:
        holder.authorize("pay", {"amount": amount})
        notes.write(f"allowed {amount} {holder.chain.link_ids[0]}\\n")
    except Denied as error:
        # The chain may expire between a try that was counted and the next.
        is_sure = error.code == "budget_exhausted" or "/v1/ledger/charge" not in tries
        notes.write(f"{'refused' if is_sure else 'doubt'} {error.code}\\n")
        if error.code == "budget_exhausted":
            break
    time.sleep(0.02)
"""


def test_nothing_is_overspent_lost_or_counted_twice(home, spawn, started, client_of, postgres_url, tmp_path):
    allow = [{"method": "pay", "max_calls": 10**9, "max_total": {"amount": BUDGET}, "per": LONG}]
    count_at_the_issuer(home, allow=allow, max_ttl=10, renew_workers="1h")
    chance, is_stormy = random.Random(1), True
    replicas = [spawn("--database", postgres_url) for _ in range(2)]
    relay = started(
        Relay(lambda: chance.choice(replicas).port, lambda: "drop" if is_stormy and chance.random() < 0.1 else "pass")
    )
    files, runners = [], []

    def start_runner():
        files.append(tmp_path / f"notes-{len(files)}")
        files[-1].touch()
        command = [sys.executable, "-c", RUNNER, relay.url, files[-1], tmp_path / "go"]
        variables = environment(AMLA_API_KEY=home.keys["alice"])
        runners.append(subprocess.Popen(command, env=variables, stderr=subprocess.DEVNULL))

    def notes(kind):
        lines = [line.split() for file in files for line in file.read_text().splitlines()]
        return [words for words in lines if words[0] == kind]

    def await_progress():
        done = len(notes("allowed"))
        eventually(lambda: len(notes("allowed")) > done + 40, 300)

    try:
        for _ in range(8):
            start_runner()
        eventually(lambda: all("allowed" in file.read_text() for file in files), 300)
        for number in range(ROUNDS):
            await_progress()
            replicas[number % 2].stop()
            runners[number].kill()
            start_runner()
            replicas[number % 2] = spawn("--database", postgres_url)
        eventually(lambda: len({words[2] for words in notes("allowed")}) > 2 * len(runners), 300)
        (tmp_path / "go").touch()
        await_progress()
        replicas[0].stop()
        replicas[0] = spawn("--database", postgres_url)
        assert [each.wait(300) for each in runners[ROUNDS:]] == [0] * 8
    finally:
        for each in runners:
            each.kill()
            each.wait()

    calls, total = spent(client_of(replicas[0]).authority())
    allowed = notes("allowed")
    # Only a call whose runner was killed, or which gave up, may have been counted without being acknowledged.
    in_doubt = len(notes("asked")) - len(allowed) - len(notes("refused"))
    paid = sum(int(words[1]) for words in allowed)
    print(f"{calls} counted, {len(allowed)} acknowledged, {in_doubt} in doubt, {relay.dropped} answers dropped")
    assert total == BUDGET and BUDGET - in_doubt <= paid <= BUDGET
    assert len(allowed) <= calls <= len(allowed) + in_doubt
    assert relay.dropped > in_doubt  # Or else charges that were counted twice could hide among those in doubt.
    assert [each["spent"] for each in client_of(replicas[0]).usage() if each["budget"] == "pay"] in (
        [calls, total],
        [total, calls],
    )


def test_with_its_database_down_counted_calls_are_denied_and_then_go_on(home, spawn, client_of, postgres, postgres_url):
    count_at_the_issuer(home)
    issuer = spawn("--database", postgres_url)
    authority = client_of(issuer, retries=0).authority()
    authority.authorize("pay", {"amount": 60})
    postgres.stop("immediate")
    assert code_of(authority.authorize, "pay", {"amount": 1}) == "ledger_unavailable" and authority.authorize("look")
    postgres.start()
    issuer.stop()
    assert code_of(authority.authorize, "pay", {"amount": 1}) == "ledger_unavailable" and authority.authorize("look")
    spawn("--database", postgres_url, port=issuer.port)
    eventually(lambda: authority.check("pay", {"amount": 40}))
    assert spent(authority) == [1, 60]
