"""Each model-written script gives, in the sandbox, the stdout and status that CPython and sqlite3 give.

`python -m tests.python.test_table` has the real programs write the expected values.
"""

import json
import shlex
from functools import cache

import pytest

from amla_runner import Sandbox
from tests import table

CASES = table.cases("python")
FILES = sorted({case.file for case in CASES})
DATA = table.data("python")
IN_THE_SHELL = ("python3", "sqlite3")
REAL = table.REFERENCE.parents[1] / "python" / "bin"
expected = cache(table.expected)


@pytest.mark.parametrize("case", CASES, ids=str)
def test_script(case):
    with Sandbox(capabilities=[]) as box:
        for name, content in DATA.items():
            box.files.write(name, content)
        result = box.execute(case.script, "shell" if case.file in IN_THE_SHELL else "python")
    assert [result.exit_code, result.stdout] == expected("python", case.file)[case.name], result.stderr


def regenerate(file):
    assert (REAL / "sqlite3").exists(), "run `make reference`"
    results = {}
    for case in (case for case in CASES if case.file == file):
        script = case.script if file in IN_THE_SHELL else f"python3 -c {shlex.quote(case.script)}"
        status, stdout = table.run_real("shell", script, DATA, [REAL])
        results[case.name] = [status, stdout.decode("utf-8", "replace")]
    return results


@pytest.mark.full
@pytest.mark.parametrize("file", FILES)
def test_expected_values_are_the_real_programs(file):
    assert regenerate(file) == expected("python", file)


if __name__ == "__main__":
    for file in FILES:
        rows = (f"{json.dumps(name)}: {json.dumps(row)}" for name, row in regenerate(file).items())
        (table.TESTS / "python" / "expected" / f"{file}.json").write_text("{\n" + ",\n".join(rows) + "\n}\n", "utf-8")
