"""What counts as JSON in a call, and what the host cannot bend: names, decimals and the clock."""

import collections
import decimal
import enum
from decimal import Decimal

import pytest

from amla_caps import (
    Denied,
    MethodCapability,
)
from tests.caps.refunds import ANYTHING, amount
from tests.caps.world import fails


class Sly(str):
    def __eq__(self, other):
        return True

    def __hash__(self):
        return hash("a")


def nest(depth):
    return {"x": nest(depth - 1)} if depth > 1 else {}


def circular():
    params = {}
    params["x"] = params
    return params


NOT_JSON = [
    float("nan"),
    float("-inf"),
    Decimal("NaN"),
    Decimal("1e401"),
    10**100 + 1,
    -(10**100) - 1,
    10**5000,
    b"x",
    (1,),
]
NOT_JSON += [Sly("a"), enum.IntEnum("E", "A").A, collections.OrderedDict(), {1: 1}, {"\ud800": 1}, ["\ud800"], nest(64)]


@pytest.mark.parametrize("value", [*NOT_JSON, circular()], ids=lambda value: type(value).__name__)
def test_what_is_not_json_denies_even_where_no_rule_looks(world, value):
    with fails(Denied, "invalid_call", "must be JSON"):
        world.grant(ANYTHING).authorize("a", {"fine": 1, "x": value})


def test_what_is_json_is_allowed_up_to_its_limits(world):
    assert world.grant(ANYTHING).check(
        "a", {"\u00e9": [10**100 - 1, 10**400, Decimal("1e-400"), 1.5e308], "x": nest(63)}
    )


def test_a_name_that_equals_everything_is_still_one_name(world):
    authority = world.grant(MethodCapability("a"))
    assert [authority.check(name).allowed for name in ("a", Sly("b"), Sly("a"), "b")] == [True, False, True, False]


def test_the_threads_decimal_context_does_not_round_a_budget(world):
    with decimal.localcontext(prec=2, traps=[decimal.FloatOperation, decimal.Inexact]):
        authority = world.grant(MethodCapability("a", [amount > -1234.5], max_total={"amount": 1000.01}))
        authority.delegate([MethodCapability("a", [amount > -1234.25])]).authorize("a", {"amount": 1000.005})
        assert not authority.check("a", {"amount": 0.006})
        assert authority.remaining()[0].left == Decimal("0.005")


def test_a_clock_that_gives_nan_refuses(world):
    authority = world.grant(ANYTHING)
    world.now = float("nan")
    assert authority.check("a").code == "expired"
