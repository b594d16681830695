"""Each script of the table gives, in the guest, the stdout and status that bash and the GNU tools give."""

import re
from functools import cache

import pytest

from amla_runner import Sandbox
from tests import table

CASES = table.cases("shell")
DATA = table.data("shell")
expected = cache(table.expected)


@pytest.mark.parametrize("case", CASES, ids=str)
def test_script(case):
    with Sandbox(capabilities=[]) as box:
        for name, content in DATA.items():
            box.files.write(name, content)
        result = box.execute(case.script, "shell")
    found, wanted = [result.exit_code, result.stdout], expected("shell", case.file)[case.name]
    if case.differs:
        assert found != wanted, "it agrees now: remove its mark"
        assert case.differs in (table.TESTS.parent / "docs" / "commands.md").read_text("utf-8")
    else:
        assert found == wanted, result.stderr or result.error


def test_each_difference_in_the_docs_has_a_script():
    page = (table.TESTS.parent / "docs" / "commands.md").read_text("utf-8")
    keys = set(re.findall(r"^\| .*? \| ([a-z][a-z0-9-]+) \|", page.split("## Known differences")[1], re.M))
    assert keys == {case.differs for case in CASES} - {None}


@pytest.mark.full
@pytest.mark.parametrize("file", sorted({case.file for case in CASES}))
def test_expected_values_are_the_real_programs(file):
    assert table.regenerate("shell", file) == expected("shell", file)
