"""Each file in `crossings/` is a small grammar that puts many spellings of one construct in each of many places.

The test takes a sample of each file. `python -m tests.shell.test_crossings [NAME]...` runs all of their scripts.
"""

import itertools
import random
import re
import sys
from pathlib import Path

import pytest

from tests.shell.confined import unexplained
from tests.shell.grammar import read_rules

FOLDER = Path(__file__).with_name("crossings")
NAMES = sorted(path.stem for path in FOLDER.glob("*.txt"))
assert NAMES
BLANKS = str.maketrans("↵␣⇥", "\n \t")


def scripts(name):
    """The text before the first rule is a script, in which `«rule»` stands for each of that rule's lines."""
    text = (FOLDER / f"{name}.txt").read_text("utf-8")
    rules = read_rules(text)

    def fill(line):
        pieces = re.split("«(\\w+)»", line)
        choices = [
            [filled for each in rules[piece][1] for filled in fill(each)] if at % 2 else [piece]
            for at, piece in enumerate(pieces)
        ]
        return ["".join(choice) for choice in itertools.product(*choices)]

    return [script.translate(BLANKS) for script in fill(text.split("\n== ")[0])]


@pytest.mark.full
@pytest.mark.parametrize("name", NAMES)
def test_a_script_agrees_with_bash_or_its_run_says_why_not(name):
    assert list(unexplained(random.Random(0).sample(scripts(name), 200))) == []


if __name__ == "__main__":
    for name in sys.argv[1:] or NAMES:
        texts = scripts(name)
        found = sum(not print(finding, end="\n\n", flush=True) for finding in unexplained(texts))
        print(f"{name}: {found} findings in {len(texts)} scripts")
