"""The shell's `tool` and `tools`."""

import json
from typing import Literal

import pytest

from amla_runner import MethodCapability, Param
from tests.runner.helpers import output, sandbox


def lookup(
    zip: str = "",
    n: int = 0,
    note: str | None = None,
    dry_run: bool = False,
    tags: list[str] | None = None,
    sizes: list[int] | None = None,
    where: dict[str, int] | None = None,
    grade: Literal["1", "2"] | None = None,
):
    """Find an address by its postal code."""
    return {name: value for name, value in locals().items() if value}


@pytest.fixture
def box():
    allowed = [MethodCapability("lookup"), MethodCapability("mail/send", [Param("n") < 3]), MethodCapability("ping")]
    return sandbox(
        {"lookup": lookup, "mail/send": lambda n: n, "mail/purge": lambda: 0, "ping": lambda: "pong"}, allowed
    )


@pytest.mark.parametrize(
    ("command", "received"),
    [
        ("tool lookup --zip 02134", {"zip": "02134"}),
        ("tool lookup --zip 12345 --note null --grade 1", {"zip": "12345", "note": "null", "grade": "1"}),
        ("tool lookup --n=5", {"n": 5}),
        ("tool lookup --n -5 --zip=--x", {"n": -5, "zip": "--x"}),
        ("tool lookup --n 9007199254740993", {"n": 9007199254740993}),
        ("tool lookup --dry-run --n 1", {"dry_run": True, "n": 1}),
        ("tool lookup --dry_run false", {}),
        ("tool lookup --tags 1 --tags b --sizes 3", {"tags": ["1", "b"], "sizes": [3]}),
        ("""tool lookup --sizes '[1, 2]' --where '{"a": 1}'""", {"sizes": [1, 2], "where": {"a": 1}}),
        ("""tool lookup --json '{"n": 1}' --zip 'a "b"'""", {"n": 1, "zip": 'a "b"'}),
        ("""tool lookup '{"n": 1}'""", {"n": 1}),
        ("""echo '{"n": 2}' | tool lookup""", {"n": 2}),
        ("""tool lookup --json - <<< '{"n": 3}'""", {"n": 3}),
        ("tool lookup", {}),
    ],
)
def test_arguments_are_converted_by_the_schema(box, command, received):
    assert json.loads(output(box, command, "shell")) == received


def test_without_a_schema_what_looks_like_json_is_json():
    box = sandbox(tool_handler=lambda method, params: params)
    found = json.loads(output(box, "tool f --a 5 --b 007 --c true --d '[1]' --e text --f", "shell"))
    assert found == {"a": 5, "b": "007", "c": True, "d": [1], "e": "text", "f": True}


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("tool", "which tool"),
        ("tool lookup 02134", "--key value"),
        ("tool lookup --zip", "needs a value"),
        ("tool lookup --n 1 --n 2", "more than once"),
        ("tool lookup --n five", "integer"),
        ("tool lookup --nope 1", "nope"),
        ("tool lookup --json '{'", "bad JSON"),
        ("tool lookup --json '[]'", "one object"),
        ("tool mail.purge --help", "no tool named"),
        ("tools search zebra", "nothing matches"),
    ],
)
def test_a_mistake_says_what_is_wrong(box, command, words):
    result = box.execute(command, "shell")
    assert not result.ok
    assert words in result.stderr
    assert not any(call.allowed for call in result.calls)


def test_a_call_does_not_eat_the_input_of_the_loop_around_it(box):
    loop = "seq 2 | while read n; do tool mail.send --n $n; tool ping; node -p $n+10; done"
    assert output(box, loop, "shell").split() == ["1", "pong", "11", "2", "pong", "12"]


def test_tools_shows_only_what_the_chain_allows(box):
    assert sorted(line.split()[0] for line in output(box, "tools", "shell").splitlines()) == [
        "lookup",
        "mail.send",
        "ping",
    ]
    assert output(box, "tools search POSTAL", "shell").startswith("lookup  Find an address")
    assert "n < 3" in output(box, "tools describe mail.send", "shell")
    assert "--zip" in output(box, "tool lookup --help", "shell")
