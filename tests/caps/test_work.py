"""The work of judging one call is counted, and a call that is past the limit is refused before any test is made."""

import pytest

from amla_caps import Authority, Deny, MethodCapability, Param, SharedBudget, Source
from amla_caps._decide import call, work


def holding(constraints, **more):
    return Authority.for_capabilities([MethodCapability("**")]).delegate([MethodCapability("a", constraints, **more)])


def test_thousands_of_constraints_over_a_long_list_are_refused_untested(monkeypatch):
    monkeypatch.setattr(call, "unmet", lambda *_: pytest.fail("a test was made"))
    decision = holding([Param("x/*") <= n for n in range(3000)]).check("a", {"x": [0] * 50_000})
    assert decision.code == "too_costly"
    assert "limit of 2,000,000 steps" in decision.reason


@pytest.mark.parametrize(
    ("rule", "x"),
    [
        (Deny("a", Param("x/*").path_under("/a" * 30_000)), ["/b"] * 1000),
        (Deny("a", Param("x/*").url_under("https://a.example" + "/a" * 30_000)), ["https://a.example/b"] * 1000),
        (SharedBudget("a", max_total={f"n{n}": 1 for n in range(16)}, by="x"), "a" * 8_000_000),
    ],
    ids=["folder", "base URL", "by"],
)
def test_long_operands_and_long_values_of_by_count(rule, x):
    assert Authority.for_capabilities([MethodCapability("a"), rule]).check("a", {"x": x}).code == "too_costly"


@pytest.mark.parametrize(
    ("constraint", "within", "past"),
    [
        (Param("x/*") >= 0, [0] * 50, [0] * 51),
        (Param("x/*/y").exists() | Param("x").exists(), [{}] * 33, [{}] * 34),
        (Param("x").contains("a"), "a" * 64 * 99, "a" * (64 * 99 + 1)),
        (Param("x").path_under("/a"), "/a/" + "b" * (4 * 84 - 3), "/a/" + "b" * (4 * 84 - 2)),
    ],
)
def test_the_limit_is_exact(monkeypatch, constraint, within, past):
    monkeypatch.setattr(work, "MAX_WORK", 100)
    authority = holding([constraint])
    assert [authority.check("a", {"x": x}).code for x in (within, past)] == ["allowed", "too_costly"]


def test_sums_count_and_untested_arguments_do_not(monkeypatch):
    monkeypatch.setattr(work, "MAX_WORK", 100)
    authority = holding([Param("text").starts_with("a")], max_total={"x/*": 5})
    assert authority.check("a", {"x": [0] * 50, "text": "a" * 10_000, "rows": [0] * 10_000})
    assert authority.check("a", {"x": [0] * 51, "text": "a"}).code == "too_costly"


def test_a_denial_names_only_the_first_tools_of_a_source():
    source = Source("s", [f"t{n}" for n in range(100)])
    reason = (
        Authority.for_capabilities([MethodCapability("a", Param("x").from_source("s")), source])
        .check("a", {"x": 1})
        .reason
    )
    assert "or t15 first" in reason
