"""A script's timers stand still while its run is suspended, though its clock does not."""

import time

import pytest

from amla_caps import Ask, MethodCapability, SigningKey
from amla_runner import Sandbox
from amla_runner._sandbox import driver

DAY = 86400


@pytest.mark.parametrize(
    ("language", "script"),
    [
        (
            "python",
            "import asyncio, time\nstart = time.time()\nfor _ in range(8): await asyncio.wait_for(pay(), 5)\n"
            "print(round((time.time() - start) / 86400), time.process_time() < 3600)",
        ),
        (
            "shell",
            "timeout 5 bash -c 'for i in {1..8}; do tool pay; done' > /dev/null && echo $((SECONDS / 86400)) True",
        ),
    ],
)
def test_days_of_waiting_for_approvals_pass_no_timeout(tmp_path, monkeypatch, language, script):
    paid, days = [], 0
    monkeypatch.setattr(driver, "time_ns", lambda: time.time_ns() + days * DAY * 10**9)
    key = SigningKey.generate()
    rules = [MethodCapability("pay"), Ask("pay", approvers=[key.public_key])]
    box = Sandbox(capabilities=rules, tools={"pay": lambda: paid.append(1)}, journal=tmp_path / "runs.db")
    result = box.execute(script, language, run_id="r")
    while result.pending:
        days += 1
        result = box.resume("r", approvals=[result.pending[0].approve(key)])
    assert (result.stdout, result.stderr, len(paid)) == ("8 True\n", "", 8)
