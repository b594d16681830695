import dataclasses
import enum
import uuid
from collections import ChainMap
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest
from pydantic import BaseModel, Field, SecretStr

from amla_runner import MethodCapability, Sandbox, Tool


class Colour(enum.Enum):
    RED = "red"


@dataclasses.dataclass
class Point:
    x: float


class User(BaseModel):
    user_id: float = Field(serialization_alias="id")
    password: SecretStr = SecretStr("hunter2")


def returned(value):
    with Sandbox(capabilities=[MethodCapability("f")], tools={"f": lambda: value}) as box:
        return box.execute(
            "try { return {value: await f()} } catch (e) { return {code: e.code, said: e.message} }"
        ).value


@pytest.mark.parametrize(
    ("value", "seen"),
    [
        ({"é": [1, 2.5, None, True, (1,)]}, {"é": [1, 2.5, None, True, [1]]}),
        (User(user_id=1), {"id": 1, "password": "**********"}),
        ([Point(1)], [{"x": 1}]),
        (datetime(2030, 1, 2, tzinfo=UTC), "2030-01-02T00:00:00Z"),
        (Decimal("0.10"), "0.10"),
        (uuid.UUID(int=1), "00000000-0000-0000-0000-000000000001"),
        (Colour.RED, "red"),
        ({3}, [3]),
        ({date(2030, 1, 2): 1, 5: 2}, {"2030-01-02": 1, "5": 2}),
        (ChainMap({"a": 1}), {"a": 1}),
        ({"a": 1}.values(), [1]),
        ([iter([1, 2]), {date(2030, 1, 2): 1}], [[1, 2], {"2030-01-02": 1}]),
    ],
)
def test_a_result_arrives_as_json(value, seen):
    assert returned(value) == {"value": seen}


CYCLE: list = []
CYCLE.append(CYCLE)


@pytest.mark.parametrize(
    ("value", "said"),
    [
        (float("nan"), "NaN"),
        ({"a": [float("inf")]}, "infinity"),
        (Point(float("nan")), "NaN"),
        (User(user_id=float("nan")), "NaN"),
        (object(), "type object"),
        ({"a": Point(object())}, "type object"),
        ("\ud800", "UTF-8"),
        ({b"\xff": 1}, "UTF-8"),
        (CYCLE, "JSON"),
        ((1 + each for each in (1, "a")), "JSON"),
    ],
    ids=lambda each: type(each).__name__,
)
def test_what_json_cannot_hold_is_a_catchable_error(value, said):
    error = returned(value)
    assert error["code"] == "invalid_result"
    assert said in error["said"]


def test_the_declared_result_has_the_keys_that_arrive():
    def f() -> User: ...

    assert list(Tool(f).returns["properties"]) == list(returned(User(user_id=1))["value"])
