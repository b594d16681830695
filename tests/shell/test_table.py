"""Each script of the table gives, in the guest, the stdout and status that bash and the GNU tools give."""

import re
from functools import cache

import pytest

from amla_runner import Sandbox
from tests import table

CASES = table.cases("shell")
DATA = table.data("shell")
expected = cache(table.expected)
DIFFERENCES = (table.TESTS.parent / "docs" / "commands.md").read_text("utf-8").split("## Known differences")[1]
KINDS = dict(re.findall(r"^\| .*? \| ([a-z][a-z0-9-]+) \| (.*?) \|", DIFFERENCES, re.M))


def may_be_silent(key):
    """Only where our answer is right too. In the shell itself, even a fault of bash's gives a warning."""
    if f"| {key} |" in DIFFERENCES.split("### Files")[0]:
        return KINDS[key] == "Open"
    return bool({"open", "theirs", "lenient"} & set(KINDS[key].lower().split(", ")))


@pytest.mark.parametrize("case", CASES, ids=str)
def test_script(case):
    with Sandbox(capabilities=[]) as box:
        for name, content in DATA.items():
            box.files.write(name, content)
        result = box.execute(case.script, "shell")
    found, wanted = [result.exit_code, result.stdout], expected("shell", case.file)[case.name]
    if case.differs:
        assert found != wanted, "it agrees now: remove its mark"
        assert result.stderr or may_be_silent(case.differs), "make it agree, fail or warn"
    else:
        assert found == wanted, result.stderr or result.error


def test_each_difference_in_the_docs_has_a_script():
    assert set(KINDS) == {case.differs for case in CASES} - {None}


@pytest.mark.full
@pytest.mark.parametrize("file", sorted({case.file for case in CASES}))
def test_expected_values_are_the_real_programs(file):
    assert table.regenerate("shell", file) == expected("shell", file)
