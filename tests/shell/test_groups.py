"""Signals to process groups. The table's scripts share their group with the tests, so these are kept apart."""

import pytest

from amla_runner import Sandbox
from tests.shell.confined import real_bash

LOOP = "while :; do sleep .1; done"
FAMILY = "( (sleep .6; echo survived); : )"
CASES = [
    (f"trap 'trap - SIGTERM && kill -- -$$' SIGINT SIGTERM EXIT; {LOOP} & echo hi", 143, "hi\n"),
    ("trap 'kill 0' EXIT; ( while :; do echo x; sleep .1; done | cat > out ) & sleep .15; echo hi", 143, "hi\n"),
    ("trap '' TERM; (trap - TERM; sleep .6; echo survived) & sleep .2; kill -- -$$; wait", 0, ""),
    (f"{FAMILY} & (sleep .2; kill 0) & wait; echo never", 143, ""),
    (f"set -m; {FAMILY} & sleep .2; kill -- -$!; wait $!; echo $?", 0, "143\n"),
    (f"set -m; {FAMILY} | cat & sleep .2; kill %1; wait $!; echo $?", 0, "143\n"),
    (f"set -m; {FAMILY} & sleep .2; kill -INT %1; sleep .6; echo on", 0, "on\n"),
    (f"(set -m; {FAMILY} & sleep .2; kill -- -$!); echo on", 0, "on\n"),
    ("set -m; ( (sleep .6; echo survived) & ) & sleep .2; kill -- -$!; echo $?", 0, "0\n"),
    ("set -m; (sleep .4; echo survived) & sleep .1; kill 0", 143, "survived\n"),
    ("set -m; bash -c 'kill 0'; (kill 0); true | kill 0; echo on", 0, "on\n"),
    ("sleep .3 & kill -- -$! 2> /dev/null; echo $?; kill -0 -- -$$; echo $?", 0, "1\n0\n"),
    (f"timeout 9 bash -c '{FAMILY}; :' & sleep .2; kill -- -$!; wait $!; echo $?", 0, "143\n"),
    ("timeout 9 bash -c 'kill 0'; echo $?", 0, "143\n"),
    ("{ while kill -0 $$ 2> /dev/null; do sleep .05; done; } > /dev/null 2>&1 & echo hi", 0, "hi\n"),
]


@pytest.mark.parametrize(("script", "status", "stdout"), CASES)
def test_a_signal_reaches_its_whole_group(script, status, stdout):
    with Sandbox(capabilities=[]) as box:
        result = box.execute(script, "shell")
        assert (result.exit_code, result.stdout, result.stderr) == (status, stdout, "")


@pytest.mark.full
def test_the_expected_values_are_bashs():
    with real_bash() as run:
        assert [(script, *run(script)[:2]) for script, _, _ in CASES] == CASES


def test_a_late_signal_is_not_left_for_the_next_run():
    with Sandbox(capabilities=[]) as box:
        box.execute("(sleep .01; kill $$; kill 0) &", "shell")
        assert box.execute("true; echo on; kill -0 $$", "shell").ok
