"""SIGKILL at seeded moments, and real processes that race for one run."""

import json
import subprocess
import sys
from collections import Counter

import pytest

from tests.journal.shop import MANAGER, ROOT, TWO_REFUNDS, Shop
from tests.runner.helpers import ENV, amla, python_command

TRIALS = 90
KEYED = (10, 1000, 100000)


@pytest.mark.full
def test_killed_anywhere_no_call_is_made_or_charged_twice_and_every_run_finishes(tmp_path, journal):
    ledger = journal if journal.startswith("postgresql:") else tmp_path / "ledger.db"
    command = [sys.executable, "-m", "tests.journal.killing", tmp_path, journal, ledger, str(TRIALS)]
    done = subprocess.run(command, env=ENV, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "") and int(done.stdout) >= 200

    seen = Counter(kills=int(done.stdout))
    for trial in range(TRIALS):
        end = json.loads((tmp_path / f"{trial}.json").read_text())
        made = [line.split() for line in (tmp_path / f"{trial}.made").read_text().splitlines()]
        assert end["spent"] == 111111 and len(end["told"]) == 6, trial
        for amount, told in end["told"].items():
            keys = [key for paid, key in made if paid == amount]
            if int(amount) in KEYED:
                assert told == "ok" and len(set(keys)) == 1, (trial, amount)
                seen["repeated"] += len(keys) > 1
            else:
                assert (told, len(keys)) in (("ok", 1), ("outcome_unknown", 0), ("outcome_unknown", 1)), (trial, amount)
                seen[told, len(keys)] += 1
    print(seen)
    assert seen["repeated"] and seen["outcome_unknown", 0] and seen["outcome_unknown", 1]
    verified = amla("audit", tmp_path / "audit.jsonl", "--verify", "--key", ROOT.public_key, "--allow-unsealed")
    assert verified.returncode == 0, verified.stdout + verified.stderr


RIVAL = """
    import sys, time
    from pathlib import Path
    from amla_runner import SandboxError, Tool
    from tests.journal.shop import Shop

    def refund(amount: int):
        print("paid", amount)
        time.sleep(0.3)

    box = Shop(Path(sys.argv[1]), sys.argv[2]).box(tools={"refund": Tool(refund, idempotent=True)})
    print("ready", flush=True)
    try:
        print(box.resume("a", [sys.stdin.readline()]).ok)
    except SandboxError as error:
        print(error)
"""


@pytest.mark.full
def test_four_processes_that_resume_one_run_at_once_pay_once(tmp_path, journal):
    approval = Shop(tmp_path, journal).box().execute(TWO_REFUNDS, run_id="a").pending[0].approve(MANAGER)
    command, pipe = [*python_command(RIVAL), tmp_path, journal], subprocess.PIPE
    rivals = [subprocess.Popen(command, env=ENV, stdin=pipe, stdout=pipe, text=True) for _ in range(4)]
    assert [rival.stdout.readline() for rival in rivals] == ["ready\n"] * 4
    for rival in rivals:
        print(approval, file=rival.stdin, flush=True)
    said = Counter(line for rival in rivals for line in rival.communicate()[0].splitlines())
    assert said.pop("paid 750") == 1 and said.pop("True")
    assert said.keys() <= {'the run "a" is going on in another thread or process'}
