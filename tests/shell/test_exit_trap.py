"""What an EXIT trap finds of arguments, variables and redirections depends on how the shell ended, and where."""

import itertools
import random
import shlex

import pytest

from amla_runner import Sandbox
from tests.shell.confined import real_bash

TRAP = """trap 'echo "bye $? <$*> <${v-}> <${FUNCNAME[*]}>"' EXIT; """
ENDINGS = [
    *["exit 3", "exit 3 >own", ": ${u?}", ": ${u?} >own", "set -u; : $u", "kill $BASHPID; sleep 1"],
    *(f"set -e; {failure}" for failure in ["false", "false >own", "((0))", "(false)", ": | false", ": ${u?}"]),
    *["set -e; : ${u!}", "set -e; UID=1", "trap 'exit 4' ERR; false"],
]
PLACES = [
    "{{ {0}; }} >o{1}",
    "for i in 1; do {0}; done >o{1}",
    "f{1}() {{ local v={1}; {0}; }}; f{1} a{1}",
    "f{1}() {{ local v={1}; {0}; }}; f{1} a{1} >o{1}",
    "eval {2}",
    "eval {2} >o{1}",
    "echo {2} >s{1}; . ./s{1} b{1}",
]
STARTS = ["bash -c {1} _ z", "echo {1} >s; bash s z", "({0})", 'echo "$({0})"', "echo \\({1}\\) >s; bash s z"]


def script(start, places, ending):
    for number, place in enumerate(places):
        ending = place.format(ending, number, shlex.quote(ending))
    whole = start.format(TRAP + ending, shlex.quote(TRAP + ending))
    return whole + '; echo "status $?"; grep bye o* own'


def scripts(count):
    nestings = [places for depth in range(4) for places in itertools.product(PLACES, repeat=depth)]
    chance = random.Random(0)
    return [script(*choice) for choice in chance.sample(list(itertools.product(STARTS, nestings, ENDINGS)), count)]


@pytest.mark.full
def test_the_exit_trap_finds_what_bash_leaves_it_or_the_run_says_that_it_does_not():
    with real_bash() as real:
        for text in scripts(400):
            with Sandbox(capabilities=[]) as box:
                result = box.execute(text, "shell")
            assert result.stdout == real(text)[1] or "bash would leave the EXIT trap" in result.stderr, text
