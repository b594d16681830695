"""Each script of the table gives, in the guest, the stdout and status that Node gives."""

import re
from functools import cache

import pytest

from amla_runner import Sandbox
from tests import table

CASES = table.cases("node")
DATA = table.data("node")
expected = cache(table.expected)


@pytest.mark.parametrize("case", CASES, ids=str)
def test_script(case):
    with Sandbox(capabilities=[]) as box:
        for name, content in DATA.items():
            box.files.write(name, content)
        result = box.execute(case.script)
    found, wanted = [result.exit_code, result.stdout], expected("node", case.file)[case.name]
    if case.differs:
        assert found != wanted, "it agrees now: remove its mark"
    else:
        assert found == wanted, result.error


def test_at_least_150_scripts_agree():
    assert sum(case.differs is None for case in CASES) >= 150


def test_each_difference_is_on_the_docs_page():
    page = (table.TESTS.parent / "docs" / "javascript.md").read_text("utf-8")
    listed = re.findall(r"^\| `([\w-]+)` \|", page.split("## Known differences")[1], re.M)
    assert {case.differs for case in CASES if case.differs} <= set(listed)


@pytest.mark.full
@pytest.mark.parametrize("file", sorted({case.file for case in CASES}))
def test_expected_values_are_nodes(file):
    assert table.regenerate("node", file) == expected("node", file)
