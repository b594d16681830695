"""A line break, a comment or a stray word in any gap of a command does what it does in bash."""

import random

import pytest

from tests.shell.confined import unexplained

COMMANDS = """if true ; then echo a ; elif : ; then : ; else : ; fi
for i in a b ; do echo $i ; done
for i ; do echo $i ; done
for (( i=0 ; i<1 ; i++ )) ; do echo $i ; done
until true ; do break ; done > /dev/null
case a in ( a | b ) echo a ;; * ) ;; esac
f ( ) { echo a ; } ; f
function f { echo a ; } ; f
[[ ! ( a == b || -n a ) && 1 -lt 2 ]]
a=( b [2]=c ) ; echo ${a[@]} ${1##p} ${u:-a} {1..2} ~/a
a=( 1 ) ; a+=2 ; x=$a printenv x
! true && echo a || echo b | cat >> f ; cat f
( echo $( echo a ) $(( 1 )) "b" 2>&1 ) ; { echo b ; }
time -p :
cat <( echo a ) - <<< b"""
LINES = COMMANDS.splitlines()
FILLINGS = ["", "\n", " \\\n", " # c\n", "#c\n", ";", "\n\n", " >/dev/null ", " '' ", " ! ", " } ", " x=1 "]


def framed(before, filling, after):
    return f"set -- p\n{before}{filling}{after}\necho $?"


@pytest.mark.full
def test_each_gap_takes_what_it_takes_in_bash():
    halves = [(line[:at], line[at + 1 :]) for line in LINES for at, each in enumerate(line) if each == " "]
    scripts = [framed(before, filling, after) for before, after in halves for filling in FILLINGS]
    assert list(unexplained(random.Random(0).sample(scripts, 400))) == []


@pytest.mark.full
def test_a_backslash_joins_two_lines_anywhere():
    scripts = [framed(line[:at], "\\\n", line[at:]) for line in LINES for at in range(len(line))]
    assert list(unexplained(scripts)) == []
