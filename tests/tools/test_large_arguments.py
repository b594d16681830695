"""A large call, right or wrong, costs the host no more than a stated amount."""

import json
import subprocess
import sys
import tracemalloc
from datetime import date
from pathlib import Path
from uuid import UUID

import pytest
from pydantic import BaseModel, model_validator

from amla_runner import MethodCapability, Sandbox, Tool, ToolError
from amla_runner._values import MAX_CONTAINERS, MAX_VALUES, read_arguments
from amla_runner.tools._fail_fast import REACHES_NESTED_MODELS
from tests.tools import large


class Item(BaseModel):
    sku: str
    count: int


def order(items: list[Item]):
    return len(items)


def test_too_many_objects_are_refused_before_they_are_made():
    with Sandbox(capabilities=[MethodCapability("order")], tools=[order]) as box:
        (call,) = box.execute("await order({items: Array(300000).fill({})})").calls
    assert (call.code, "200,000 may be objects or lists" in call.message) == ("invalid_arguments", True)


@pytest.mark.parametrize(("element", "most"), [(b"[]", MAX_CONTAINERS - 1), (b'"a"', MAX_VALUES)])
def test_the_limits_are_where_they_are_said_to_be(element, most):
    assert len(read_arguments(b"[" + b",".join([element] * most) + b"]")) == most
    with pytest.raises(ToolError, match="several calls"):
        read_arguments(b"[" + b",".join([element] * (most + 1)) + b"]")


def test_punctuation_in_text_does_not_count():
    value = {"a": "\\", "b": '"[{' * MAX_CONTAINERS}
    assert read_arguments(json.dumps(value).encode()) == value


def test_validation_of_a_large_list_stops_at_its_first_mistake():
    seen = []

    class Counted(Item):
        @model_validator(mode="before")
        @classmethod
        def count_it(cls, given):
            seen.append(given)
            return given

    class Basket(BaseModel):
        items: list[Counted]

    def f(basket: Basket): ...

    with pytest.raises(
        ToolError, match=r"basket\.items\.0\.sku: required" if REACHES_NESTED_MODELS else "20,000 values"
    ):
        Tool(f).prepare({"basket": {"items": [{}] * 50_000}})
    assert len(seen) == (1 if REACHES_NESTED_MODELS else 0)


def test_errors_do_not_each_hold_a_copy_of_a_large_object():
    def f(item: large.Item): ...

    tool, sent = Tool(f), {"item": {"x": "a" * 1_000_000}}
    assert tool.schema
    tracemalloc.start()
    with pytest.raises(ToolError, match="field0: required"):
        tool.prepare(sent)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 5_000_000


def test_a_large_call_is_converted_as_a_small_one_is():
    class Node(BaseModel, strict=True):
        when: date | str
        below: list["Node"] = []

    def f(node: Node, padding: str):
        return node

    node = {"when": "2030-01-02", "below": [{"when": "soon"}]}
    small, big = (Tool(f).prepare({"node": node, "padding": "x" * size}) for size in (1, 100_000))
    assert (big[0]["node"], big.defaults, big[1]()) == (small[0]["node"], small.defaults, small[1]())
    with pytest.raises(ToolError, match="below"):
        Tool(f).prepare({"node": node | {"below": [{"when": "a", "admin": 1}]}, "padding": "x" * 100_000})


@pytest.mark.parametrize(
    ("taken", "spelt"),
    [
        (set[int], list),
        (set[UUID], lambda ns: [str(UUID(int=n)) for n in ns]),
        (dict[int, int], lambda ns: dict.fromkeys(map(str, ns), 0)),
    ],
)
def test_numbers_with_one_hash_are_refused(taken, spelt):
    def f(ids: taken):
        return len(ids)

    assert Tool(f).prepare({"ids": spelt([n * 2**61 for n in range(4000)])})[1]() == 4000
    with pytest.raises(ToolError, match="one hash"):
        Tool(f).prepare({"ids": spelt([n * (2**61 - 1) for n in range(4000)])})


@pytest.mark.full
@pytest.mark.parametrize("kind", ["typed", "schema", "mcp"])
def test_the_largest_calls_fit_in_a_gigabyte_and_half_a_minute(kind):
    command = [sys.executable, "-m", "tests.tools.large", kind]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    found = [json.loads(line) for line in done.stdout.splitlines()]
    assert [each["name"] for each in found] == list(large.CALLS)
    for each in found:
        is_past_the_old_limit = not REACHES_NESTED_MODELS and "upgrade to pydantic" in (each["said"] or "")
        assert (each["outcome"], each["code"]) == (
            ("ok", None) if each["is_right"] and not is_past_the_old_limit else ("refused", "invalid_arguments")
        )
        # These are processor times, which a busy machine does not lengthen.
        assert each["peak"] < large.CAP and each["cpu"] < 30 and each["pause"] < 2, each
