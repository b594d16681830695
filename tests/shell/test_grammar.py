"""Generated scripts give what the real bash gives, and damaged ones never make the guest trap.

`python -m tests.shell.test_grammar compare 20000` and `... fuzz 600` are the long runs, of scripts and of seconds.
"""

import itertools
import random
import re
import subprocess
import sys
import time

import pytest

from amla_runner import Limits, Sandbox
from tests import table
from tests.shell import grammar
from tests.shell.confined import real_bash

MARKS = r"""' " ` \ ( ) { } [ ] < > | & ; # ! * ? ~ = é $( $(( )) ${ ${! ${# [@] [-1] << <<- <<< >& <( ;; =( += [[ ]] =~
$' \x {1..9} :: :- // @Q @A !( +( ** -- &> %*.*s %( $'\xff' 0 -1 4294967296 9223372036854775807 -9223372036854775808"""
WORDS = """local declare -A -n -i -a unset eval return break exit trap shift exec set read mapfile printf getopts
wait kill coproc alias pushd let select function"""
PIECES = [*MARKS.split(), "\n", "\0", *(f"{gap} {word} " for word in WORDS.split() for gap in " ;")]
FUZZ_LIMITS = Limits(timeout=1, memory=128 << 20)


def differences(seeds):
    with real_bash() as real:
        for seed in seeds:
            script = grammar.PRELUDE + grammar.script(seed)
            try:
                status, stdout, stderr = real(script)
            except subprocess.TimeoutExpired:
                yield f"seed {seed} is not compared: bash does not finish it, as when an array doubles in a loop"
                continue
            with Sandbox(capabilities=[]) as box:
                result = box.execute(script, "shell")
            if (result.exit_code, result.stdout) != (status, stdout):
                how = "with a warning" if "sandbox: warning:" in result.stderr else "with no warning"
                answers = f"bash: {status} {stdout!r} {stderr!r}\nours: {result!r}"
                yield f"seed {seed} differs {how}\n{grammar.script(seed)}\n{answers}"


def damaged(seed, samples):
    chance = random.Random(seed)
    text = chance.choice(samples) if seed % 2 else grammar.script(seed)
    tokens = re.findall(r"\w+|.", text, re.S)
    for _ in range(chance.choice([1, 1, 2, 3, 8])):
        at, length = chance.randrange(len(tokens) + 1), chance.choice([0, 0, 1, 1, 5])
        start = chance.randrange(len(tokens) + 1)
        stolen = tokens[start : start + chance.randrange(1, 8)] * chance.choice([1, 1, 1, 2, 300])
        tokens[at : at + length] = chance.choice([[], [chance.choice(PIECES)], [chance.choice(PIECES)], stolen])
    return grammar.PRELUDE + "".join(tokens)


def traps(seeds):
    samples = [case.script for case in table.cases("shell") if case.file in ("builtins", "nesting", "printf")]
    for seed in seeds:
        with Sandbox(capabilities=[], limits=FUZZ_LIMITS) as box:
            error = box.execute(script := damaged(seed, samples), "shell").error
        # Running out of native stack is reported as a limit, but the shell's own checks must strike first.
        if error and (error.kind not in ("script", "timeout", "memory", "limit") or "stack" in error.message):
            yield f"seed {seed}: {error}\n{script[len(grammar.PRELUDE) :][:2000]}"


@pytest.mark.full
def test_generated_scripts_agree_with_bash():
    assert list(differences(range(400))) == []


@pytest.mark.full
@pytest.mark.parametrize("separators", [":", "IFS=:", "IFS=", "IFS=': '"])
def test_lists_in_a_here_document_agree_with_bash(separators):
    operators = ["", ":1", ":0:3", "#z", "/z/y", "^", "@Q", "@U", "@A", "@k", "-u", ":+$*"]
    names = ["*", "@", "a[*]", "a[@]", "l[@]", "!r", "!q"]
    forms = [f"${{{name}{operator}}}" for name in names for operator in operators]
    forms += ["${!a[*]}", "${!a[@]}", "${!x*}", "${!x@}", "${u-$*}", '${u-"$*"}', '${u-"$@"}', "${u=$*}", "${u=$@}"]
    forms += ["${x/a/$*}", "${x/a/$@}", '$(echo "$*")', "$x", "$u"]
    script = f"set -- '' 'p  1' '' q:r ''; a=('' 'a  1' '' b:c) l=() x='a  :b' xy=1 r='*' q='a[*]'; {separators}\n"
    script += 'show() { read -r -d ""; printf "<%s>\\n" "$REPLY"; unset u; }\n'
    for form, around in itertools.product(forms, ["%s", "%s $@", "$*%s", "%s$*${l[@]}."]):
        script += f"show <<E\n{around % form}\nE\n"
    with real_bash() as real, Sandbox(capabilities=[]) as box:
        assert box.execute(script, "shell").stdout.split(">") == real(script)[1].split(">")


@pytest.mark.full
@pytest.mark.parametrize("separators", ["IFS=:", "IFS="])
def test_lists_in_a_word_that_is_not_split_agree_with_bash(separators):
    forms = ["${b[@]}", "${b[@]:0}", "${b[@]#z}", "${b[@]/z/y}", "${b[@]^}", "${b[@]@Q}", "${!b[@]}", "${!v@}", "$@"]
    forms += ["${@:1}", "${u-${b[@]:0}}", "${u-${b[@]#z}}"]
    places = ["r=%s", "declare r=%s", "read -r r <<< %s", "unset r; : ${r=%s}", 'unset r; : "${r=%s}"']
    places += ["q=([0]=%s); r=$q", "m=([0]=%s); r=$m", "m=(0 %s); r=$m", "[[ %s =~ .* ]]; r=$BASH_REMATCH"]
    script = f"b=(x y) vx=1 vy=1; set -- x y; declare -A m; {separators}\n"
    for place, form, quote in itertools.product(places, forms, ["", '"']):
        script += f'{place % (quote + form + quote)}; echo "$r"\n'
    with real_bash() as real, Sandbox(capabilities=[]) as box:
        assert box.execute(script, "shell").stdout.split("\n") == real(script)[1].split("\n")


def test_a_damaged_script_never_traps():
    assert list(traps(range(300))) == []


def main(kind, amount, first="0"):
    end, count = time.monotonic() + int(amount), itertools.count(int(first))
    seeds = itertools.takewhile(lambda _: time.monotonic() < end, count)
    findings = traps(seeds) if kind == "fuzz" else differences(itertools.islice(count, int(amount)))
    found = sum(not print(finding, end="\n\n", flush=True) for finding in findings)
    print(f"{found} findings in {next(count) - int(first) - (kind == 'fuzz')} scripts")


if __name__ == "__main__":
    main(*sys.argv[1:])
