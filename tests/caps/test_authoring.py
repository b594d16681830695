"""Constraints, capabilities, the shorthand and policy files: what they mean, and what they refuse."""

import enum
import json
from datetime import timedelta
from decimal import Decimal

import pytest

from amla_caps import (
    AmlaError,
    ConstraintSet,
    MethodCapability,
    Param,
    PolicyError,
    SigningKey,
    canonical_method,
    load_config,
    load_policy,
    parse_constraints,
    parse_duration,
    parse_json,
    parse_policy,
)
from tests.caps import forge as f
from tests.caps.world import fails

x = Param("x")
APPROVER = SigningKey.generate().public_key


class Currency(enum.StrEnum):
    EUR = "EUR"


@pytest.mark.parametrize(
    ("spellings", "wire"),
    [
        ([x < 1, x.lt(1.0), Decimal("1.00") > x], [f.LT, "x", 1]),
        ([x <= 9.95, x.lte(Decimal("9.950"))], [f.LTE, "x", b"995e-2"]),
        ([x > -0.0, x.gt(0)], [f.GT, "x", 0]),
        ([x >= -1e30, x.gte(-(10**30))], [f.GTE, "x", b"-1e30"]),
        ([x == "EUR", x.eq(Currency.EUR)], [f.EQ, "x", "EUR"]),
        ([x != 2**53, x.ne(2.0**53)], [f.NE, "x", b"9007199254740992e0"]),
        ([x.is_in([1, True, 1.0, "1"])], [f.IN, "x", [1, True, "1"]]),
        ([x.not_in({"b", "a"}), x.not_in(iter("ab"))], [f.NOT_IN, "x", ["a", "b"]]),
        ([x.starts_with("a")], [f.STARTS_WITH, "x", "a"]),
        ([x.ends_with("a")], [f.ENDS_WITH, "x", "a"]),
        ([x.contains("a")], [f.CONTAINS, "x", "a"]),
        ([x.max_length(3)], [f.MAX_LENGTH, "x", 3]),
        ([x.path_under("/a/"), x.path_under("/a")], [f.PATH_UNDER, "x", "/a"]),
        ([x.path_under("/")], [f.PATH_UNDER, "x", "/"]),
        ([x.url_under("https://a.example/")], [f.URL_UNDER, "x", "https://a.example"]),
        ([x.email_domain("Example.com")], [f.EMAIL_DOMAIN, "x", "example.com"]),
        ([x.exists() & (x > 0) & (x < 9)], [f.ALL, [f.EXISTS, "x"], [f.GT, "x", 0], [f.LT, "x", 9]]),
        ([x.not_exists() | (x > 0) & (x < 9)], [f.ANY, [f.NOT_EXISTS, "x"], [f.ALL, [f.GT, "x", 0], [f.LT, "x", 9]]]),
    ],
)
def test_each_spelling_gives_the_constraint_of_the_specification(spellings, wire):
    assert [repr(each._wire) for each in spellings] == [repr(wire)] * len(spellings)


def test_true_is_not_one():
    assert x.eq(True) != x.eq(1)
    assert MethodCapability("a", [x.eq(True)]) != MethodCapability("a", [x.eq(1)])


def deeply_nested():
    constraint = x > 0
    for level in range(16):
        constraint = constraint & (x > 0) if level % 2 else constraint | (x > 0)


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        (lambda: 0 <= x <= 9, "no truth value"),
        (lambda: (x > 0) or (x < 9), "no truth value"),
        (lambda: x in [1, 2], "is_in"),
        (lambda: not x, "no truth value"),
        (lambda: x > 0 & x < 9, "in brackets"),
        (lambda: (x > 0) & True, "in brackets"),
        (lambda: x.is_in([]), "x in ...: the list is empty"),
        (lambda: x.is_in("EUR"), "expected a list"),
        (lambda: x.is_in([[1]]), "not a list of 1"),
        (lambda: x.eq(None), "not_exists"),
        (lambda: x <= "100", "finite number"),
        (lambda: x.lte(True), "finite number"),
        (lambda: x <= float("nan"), "finite number"),
        (lambda: x <= 10**5000, "100 significant digits"),
        (lambda: x <= Decimal("1e-401"), "exponent"),
        (lambda: x == "\ud800", "surrogate"),
        (lambda: x.starts_with(""), "not empty"),
        (lambda: x.max_length(-1), "whole number"),
        (lambda: x.path_under("C:\\data"), "plain folder"),
        (lambda: x.url_under("api.example.com"), "plain URL"),
        (lambda: x.email_domain("@example.com"), "not a domain"),
        (lambda: Param("/amount"), "not a parameter path"),
        (deeply_nested, "limit of 16"),
        (lambda: MethodCapability("a b"), "not a method pattern"),
        (lambda: MethodCapability(None), "named by text"),
        (lambda: MethodCapability("a", {"x": "<=1"}), "parse_constraints"),
        (lambda: MethodCapability("a", [True]), "expected a constraint"),
        (lambda: MethodCapability("a", [x]), "expected a constraint"),
        (lambda: MethodCapability("a", max_calls=True), "max_calls"),
        (lambda: MethodCapability("a", max_calls=-1), "max_calls"),
        (lambda: MethodCapability("a", max_total=5), "maps an argument"),
        (lambda: MethodCapability("a", max_total={"x": "5"}), "finite number"),
        (lambda: MethodCapability("a", max_total={"x": -1}), "negative"),
        (lambda: MethodCapability("a", per=60), "needs max_calls"),
        (lambda: MethodCapability("a", max_calls=1, per=1.5), "whole number"),
        (lambda: MethodCapability("a", allowed_params="amount"), "must be a list"),
        (lambda: MethodCapability("a", allowed_params=["a/b"]), "top-level"),
        (lambda: MethodCapability("a", approvers=[]), "approvers: the list is empty"),
        (lambda: MethodCapability("a", name="\ud800"), "surrogate"),
        (lambda: canonical_method("**"), "not a method name"),
        (lambda: canonical_method("mcp:mcp:x"), "not a method name"),
    ],
)
def test_a_mistake_is_refused_with_its_cause(mistake, cause):
    with fails(PolicyError, "invalid_policy", cause):
        mistake()


def test_a_capability_gives_back_what_it_was_given():
    limits = {"max_total": {"x": 0.5}, "per": timedelta(hours=1), "allowed_params": ["y", "x"], "approvers": [APPROVER]}
    one = MethodCapability("mcp:a.*", ConstraintSet([x > 0]), 3, name="n", **limits)
    assert (one.method_pattern, one.name, list(one.constraints), one.max_calls) == ("a/*", "n", [x > 0], 3)
    assert (one.max_total, one.per, one.allowed_params) == ({"x": Decimal("0.5")}, 3600, ("x", "y"))
    assert one.approvers == (APPROVER,)
    assert {one, MethodCapability("a/*", x > 0, 3, name="n", **limits)} == {one}
    bare = MethodCapability("a", name="a")
    assert (bare.name, len(bare.constraints), bare.max_calls, bare.max_total, bare.allowed_params) == (
        "a",
        0,
        None,
        {},
        None,
    )


@pytest.mark.parametrize(
    ("rule", "meaning"),
    [
        ("<=1000", [x <= 1000]),
        (" > 0 ,<= 99.95", [x > 0, x <= 99.95]),
        (">=-1e3, <5", [x >= -1000, x < 5]),
        ("!=0", [x != 0]),
        ("==5", [x == 5]),
        ("!=root, !=admin", [x != "root", x != "admin"]),
        (["EUR", 1, "<b>"], [x.is_in(["EUR", 1, "<b>"])]),
        (5, [x == 5]),
        (False, [x.eq(False)]),
        ("eu-west-1", [x == "eu-west-1"]),
        ("startswith:/api/", [x.starts_with("/api/")]),
        ("ends_with:.csv", [x.ends_with(".csv")]),
        ("contains:a, b", [x.contains("a, b")]),
        ("path_under:/data", [x.path_under("/data")]),
        ("url_under:https://a.example/v1", [x.url_under("https://a.example/v1")]),
        ("email_domain:example.com", [x.email_domain("example.com")]),
        ("max_length:10", [x.max_length(10)]),
        ("exists:true", [x.exists()]),
        ("exists:false", [x.not_exists()]),
    ],
)
def test_the_shorthand(rule, meaning):
    assert parse_constraints({"x": rule}) == ConstraintSet(meaning)


UNCERTAIN = [
    "<=1,000",
    "=<5",
    "=5",
    "<=",
    "<=5,",
    "<=1_000",
    "<=1 000",
    "<=010",
    "<=$5",
    "<=5k",
    "<=nan",
    "<=\u0665",
    "",
]
UNCERTAIN += ["\u22645", "100", "1-100", "true", "!=null", "exists", "EUR,USD", "EUR|USD", "less than 5", "*.csv", "<a"]
UNCERTAIN += [
    "regex:a",
    "https://a.example",
    "startswith:",
    "startswith: /a",
    "startswith:/a, endswith:b",
    "exists:yes",
]
UNCERTAIN += ["max_length:ten", "<=1e999", None, [], [">0", "<=9"], ["startswith:/a"], {"max": 5}, float("inf")]


@pytest.mark.parametrize("rule", UNCERTAIN, ids=ascii)
def test_what_the_shorthand_cannot_read_with_certainty_raises_and_names_the_argument(rule):
    with fails(PolicyError, match="^amount"):
        parse_constraints({"amount": rule})


POLICY = f"""# R\u00fcckerstattung
[[allow]]
method = "shop.refunds.*"
name = "refunds"
max_calls = 20
max_total = {{ amount = 300.5 }}
per = "1d"
allowed_params = ["amount", "note"]
approvers = ["{APPROVER}"]
params = [{{ amount = ">0, <=5000", note = "startswith:\u00fc" }}, {{ note = "max_length:9" }}]
"""
MEANING = MethodCapability(
    "shop/refunds/*",
    [Param("amount") > 0, Param("amount") <= 5000, Param("note").starts_with("\u00fc"), Param("note").max_length(9)],
    20,
    max_total={"amount": 300.5},
    per=86400,
    name="refunds",
    allowed_params=["amount", "note"],
    approvers=[APPROVER],
)


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_a_policy_reads_the_same_however_it_was_saved(tmp_path, encoding, newline):
    (tmp_path / "p.toml").write_text(POLICY, encoding=encoding, newline=newline)
    as_json = json.dumps(load_config(tmp_path / "p.toml"), indent=1, ensure_ascii=False)
    (tmp_path / "p.json").write_text(as_json, encoding=encoding, newline=newline)
    assert load_policy(tmp_path / "p.toml") == load_policy(tmp_path / "p.json") == [MEANING]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "there is no [[allow]] table"),
        (b"[allow]\nmethod = 'a'", "two brackets"),
        (b"[[alow]]", 'unknown key "alow"; did you mean "allow"?'),
        (b"version = 3\nallow = []", "version is 3"),
        (b"[[allow]]\nmethod = 'a'\n\n[[allow]]\nmax_call = 1", 'allow[1] at line 4: unknown key "max_call"; did you'),
        (b"[[allow]]\nname = 'a'", 'allow[0] at line 1: "method" is missing'),
        (b"[[allow]]\nmethod = 'a'\nparams.n = '<=1,000'", 'allow[0] at line 1: params: n: cannot read "<=1,000"'),
        (b"[[allow]]\nmethod = 'a'\nparams.a.b = 1", '"address/country"'),
        (b"[[allow]]\nmethod = 'a'\nparams.day = 2030-01-01", "a value of type date"),
        (b"[[allow]]\nmethod = 'a'\nmax_calls = '5'", "max_calls: expected a whole number"),
        (b"[[allow]]\nmethod = 'a'\nmax_calls = 1\nper = 'daily'", '"daily" is not a duration'),
        (b"[[allow]]\nmethod = 'a'\nmax_total.n = inf", "inf cannot be read"),
        ("[[allow]]\nmethod = \u201ca\u201d".encode(), "column 10); the character there is U+201C"),
        (b"[[allow]]\nmethod = a", "line 2, column 10"),
        (b"[[allow]]\nmethod = '\xfc'", "line 2: not valid UTF-8"),
        (b"allow = " + b"[" * 5000, "nests too deeply"),
        (b"a." * 5000 + b"a = 1", "nests too deeply"),
        (b'{"allow": [{"method": "a", "method": "**"}]}', 'the key "method" is repeated'),
        (b'{"allow": [{"method": "a", "max_calls": null}]}', "allow[0]: max_calls is null"),
        (b'{"allow": ["a"]}', "allow[0]: expected a table"),
        (b'{"allow":\n [,]}', "line 2 column 3"),
        pytest.param(b"#" * (17 << 20), "larger than 16 MiB", id="huge"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_error_names_file_place_and_cause(tmp_path, content, message):
    (tmp_path / "policy").write_bytes(content)
    with fails(PolicyError) as caught:
        load_policy(tmp_path / "policy")
    assert str(caught.value).startswith(f"{tmp_path / 'policy'}: ")
    assert message in str(caught.value)


def test_json_may_spell_whole_numbers_with_a_point_and_its_errors_are_jsons(tmp_path):
    path = tmp_path / "policy.json"
    path.write_text('{"version": 1.0, "allow": [{"method": "a", "max_calls": 2.0, "per": 60.0}]}')
    assert load_policy(path) == [MethodCapability("a", max_calls=2, per=60)]
    path.write_text("// a comment\n{}")
    with fails(PolicyError, match="invalid JSON.*line 1"):
        load_policy(path)


def test_a_policy_may_allow_nothing():
    assert parse_policy({"version": 1, "allow": []}) == []


def test_durations():
    assert [parse_duration(each) for each in (5, "5", "90s", "15m", "2 h", "7d", "1w")] == [
        5,
        5,
        90,
        900,
        7200,
        *[604800] * 2,
    ]
    for wrong in (0, -1, True, 1.5, "0s", "1.5h", "1M", "1y", "h", None):
        with fails(PolicyError, match="not a duration"):
            parse_duration(wrong)


def test_json_is_read_from_text_or_utf8_bytes():
    text = '{"a": [1, 2.5, 1e21, 9007199254740993, null], "\u00e9": "\\ud83d\\ude00"}'
    assert parse_json(text) == parse_json(text.encode()) == parse_json(memoryview(text.encode())) == json.loads(text)
    for wrong in (text.encode("utf-16"), b'"\xed\xa0\x80"', '"\ud800"', '"\\ud800"', "[" * 100_000, "1" * 5000, None):
        with fails(AmlaError, "invalid_json"):
            parse_json(wrong)
