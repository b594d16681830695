"""Runs one script again and again, in processes that are killed at seeded moments, and says what was paid.

    python -m tests.journal.killing FOLDER JOURNAL LEDGER TRIALS

Each amount is another power of ten, so the digits of the ledger's total say how often each call was charged.
"""

import asyncio
import json
import os
import random
import signal
import sys
import threading
import time
import traceback
from pathlib import Path

from amla_caps import Ask, MethodCapability, Param, open_ledger
from amla_runner import CallContext, Sandbox, Tool
from tests.journal.shop import MANAGER, ROOT, issued, spent

SCRIPT = """
const told = {}, tell = (tool, amount) =>
    tool({amount, at: Date.now() + Math.random()}).then(() => told[amount] = 'ok', error => told[amount] = error.code);
await tell(pay, 1);
await tell(keyed, 10);
await Promise.all([tell(pay, 100), tell(keyed, 1000), tell(pay, 10000)]);
await tell(keyed, 100000);
return told"""
RULES = [
    MethodCapability(["pay", "keyed"], max_total={"amount": 10**7}, per=10**10),
    Ask("*", Param("amount") >= 10000, approvers=[MANAGER.public_key]),
]


def finish(folder, journal, ledger, trial):
    """What a service does at each start: it takes the run as far as it goes, and gets each approval that it lacks."""

    def pay(amount: int, at: float, context: CallContext):
        with open(folder / f"{trial}.made", "a") as made:
            made.write(f"{amount} {context.idempotency_key}\n")

    authority = issued(open_ledger(ledger), f"client-{trial}", RULES)
    tools = [pay, Tool(pay, name="keyed", idempotent=True)]
    box = Sandbox(authority=authority, tools=tools, journal=journal, audit=folder / "audit.jsonl", audit_key=ROOT)
    yield
    result = asyncio.run(box.execute_async(SCRIPT, run_id="run")) if trial % 2 else box.execute(SCRIPT, run_id="run")
    while result.pending:
        result = box.resume("run", [request.approve(MANAGER) for request in result.pending])
    yield
    (folder / f"{trial}.json").write_text(json.dumps({"told": result.value, "spent": spent(authority)[0]}))


def attempt(work, kill_at=None, kill_after=None):
    """Whether the process was killed: before its `kill_at`th call of a C function, or `kill_after` seconds of CPU."""
    if (child := os.fork()) == 0:
        calls, began = 0, 0.0

        def count(frame, event, argument):
            nonlocal calls
            if event == "c_call" and (calls := calls + 1) == kill_at:
                os.kill(os.getpid(), signal.SIGKILL)

        try:
            next(work)
            began = time.process_time()
            threading.setprofile(count)
            sys.setprofile(count)
            if kill_after:
                # Nothing handles this signal, so it too ends the process at once, and it can strike inside a commit.
                signal.setitimer(signal.ITIMER_PROF, kill_after)
            next(work)
            sys.setprofile(None)
            signal.setitimer(signal.ITIMER_PROF, 0)
            os.write(measures[1], json.dumps([calls, time.process_time() - began]).encode().ljust(64))
            next(work, None)
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status in (0, -signal.SIGKILL, -signal.SIGPROF), status
    return None if status else json.loads(os.read(measures[0], 64))


if __name__ == "__main__":
    folder, journal, ledger, trials = Path(sys.argv[1]), sys.argv[2], sys.argv[3], int(sys.argv[4])
    measures, chance, kills = os.pipe(), random.Random(1), 0
    for trial in (-4, -3):  # These load all that the others need, so that no moment falls into an import.
        list(finish(folder, journal, ledger, trial))
    calls, seconds = attempt(finish(folder, journal, ledger, -2))
    for trial in range(trials):
        for _ in range(3):
            share = chance.uniform(0.001, 0.7)
            moment = {"kill_at": int(share * calls) + 1} if trial % 5 else {"kill_after": share * seconds}
            kills += attempt(finish(folder, journal, ledger, trial), **moment) is None
        assert attempt(finish(folder, journal, ledger, trial))
    print(kills)
