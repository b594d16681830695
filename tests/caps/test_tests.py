"""What each test of a version 2 policy says of a value, as an allow and a deny each show it."""

import tomllib
from datetime import UTC, date, datetime

import pytest

from amla_caps import Authority, Deny, MethodCapability, Param, PolicyError, parse_constraints, parse_policy
from amla_caps._decide.links import links_in
from tests.caps.world import fails

ABSENT = object()
CHECKS = {"even": lambda n: n % 2 == 0, "shy": lambda _: None, "truthy": lambda _: 1}


def read(rule, path="x"):
    return parse_constraints({path: tomllib.loads(f"rule = {rule}")["rule"]}, version=2)


def verdict(constraints, value):
    params = {} if value is ABSENT else {"x": value}
    allowing = Authority.for_capabilities([MethodCapability("a", constraints)], checks=CHECKS).check("a", params)
    denying = Authority.for_capabilities([MethodCapability("a"), Deny("a", constraints)], checks=CHECKS).check(
        "a", params
    )
    assert allowing.code in ("allowed", "constraint_failed") and denying.code in ("allowed", "forbidden")
    assert (allowing.reason + denying.reason).isprintable()
    return {(True, False): "pass", (False, False): "doubt", (False, True): "fail"}[allowing.allowed, denying.allowed]


# A rule, and the values that pass, that are in doubt, and that fail.
TABLE = [
    (
        '"glob:**/.env*"',
        [".env", "/repo/.env.local", "/repo/.env/", "services/api/.env", ".env/key", "C:/r/.env"],
        [
            "/r/.ENV",
            "docs/../.env",
            "./a",
            "a//b",
            "a\\b",
            "/r/%2eenv",
            "/r/.e\u200cnv",
            "/r/.en*",
            ":/a",
            " .env",
            "",
            5,
        ],
        [
            "/repo/README.md",
            "env",
            "a.env",
            "/r/app/[id].tsx",
            "/r/50%.txt",
            "/r/a%20b",
            "/r/r\u00e9sum\u00e9",
            "/",
            None,
        ],
    ),
    (
        '"glob:/repo/*/key"',
        ["/repo/a/key", "/repo/.a/key/below"],
        ["repo/a/key", "b", "~/a", "/repo/a/key.", "/repo/a/key ", "/repo/a/key::$DATA", "/repo/a/\u212aey"],
        ["/repo/key", "/repo/a/b/key", "/repo/a/keys", ABSENT],
    ),
    (
        '"path_under:/repo/secrets"',
        ["/repo/secrets", "/repo/secrets/", "/repo/secrets/a"],
        ["secrets/a", "/Repo/secrets", "/repo/secrets./a", "/repo/x/../secrets", "/repo/\uff53ecrets", "/" + "a" * 256],
        ["/repo/secrets2", "/repo", "/etc"],
    ),
    ('"path_under:docs"', ["docs/a"], ["/repo/docs/a", "~/docs", "DOCS"], ["src/docs"]),
    (
        '"host:*.example.com"',
        ["example.com", "https://a.b.example.com/x?y=@z", "HTTP://Example.COM", "example.com/\u00e9", "example.com?a"],
        [
            *("example.com.", "example.com:8080", "https://example.com@evil.test", "https://example.com\\@evil.test"),
            *("https://example.com#@evil.test", "file://example.com/etc", "//example.com", "example.com/ evil.test"),
            *("example.com/?u=http://evil.test", "ex\u0430mple.com", "%65xample.com", "http://0x7f.1", "http://[::1]"),
        ],
        ["https://example.com.evil.test", "notexample.com", "evil.test/example.com", "evil.test:1", "10.0.0.1"],
    ),
    ('"host:10.0.0.1"', ["http://10.0.0.1/"], ["010.0.0.1", "167772161", "10.1"], ["10.0.0.2", "a.example.com"]),
    (
        '"url_under:https://example.com/admin"',
        ["https://example.com/admin/a"],
        [
            *("http://example.com/admin", "https://example.com:443/admin", "https://example.com./admin"),
            *("https://example.com/ADMIN", "https://example.com//admin", "https://example.com/%61dmin"),
            *("https://example.com/admin;x", "https://u@example.com/admin", "example.com/admin"),
        ],
        ["https://example.com/administer", "https://example.com", "https://other.test/admin"],
    ),
    (
        '"email_domain:example.com"',
        ["a@Example.com"],
        ["a@example.com.", "A <a@example.com>", "a@b.test, a@example.com", ["a@example.com"]],
        ["a@mail.example.com", "a@b.test"],
    ),
    (
        '">=2026-01-01"',
        ["2026-01-01", "2026-01-01T00:00:00Z", "2025-12-31T23:30:00-01:00", "2026-01-01 14:00"],
        ["2026-01-01 09:00", "2026-1-1", "2026-02-30", "01/02/2026", 20260101],
        ["2025-12-31", "2026-01-01T00:30+02:00", "2025-12-31T23:59:59.999999999Z"],
    ),
    ('"<=2026-01-31"', ["2026-01-31T23:59:59Z"], [], ["2026-02-01"]),
    ('">2026-01-31T12:00Z"', ["2026-01-31T12:00:01Z"], ["2026-01-31"], ["2026-01-31T13:00+01:00", ABSENT]),
    ("2026-01-31", ["2026-01-31T10:00Z"], [], ["2026-01-30", "2026-02-01"]),
    ("true", [True], ["true", 1, [True]], [False, None, ABSENT]),
    ('{ not = ["main"] }', ["dev"], [5, ["main"]], ["main", None, ABSENT]),
    ('{ not = "glob:**/.env" }', ["a"], [".ENV"], [".env", ABSENT]),
    ('{ optional = "<=5" }', [5, None, ABSENT], ["5", []], [6]),
    ('{ any = ["<0", "startswith:a"] }', [-1, "ab"], [1, "b"], [ABSENT]),
    ('{ any = ["exists:false", false] }', [False, ABSENT], [0], [True]),
    ('{ not = { all = [">0", "<9"] } }', [0, 9], ["5"], [5]),
    ('{ in = ["host:db1", ">5"] }', ["host:db1", ">5"], [6], ["db1"]),
    ('"check:even"', [2], ["text"], [3, ABSENT]),
    ('"check:shy"', [], [1], [None]),
    ('"check:truthy"', [], [1], []),
    ('"check:unknown"', [], [1], []),
    (
        '{ links = "host:*.example.com" }',
        ["no link, e.g. 3.14", "see [it](https://www.example.com/a?b), or example.com.", "a.b@example.com has a.pdf"],
        [
            "bit[.]ly/x",
            "https://example.com'@2130706433",
            "&#104;i",
            "&bsol;&bsol;evil%2etest",
            '[x](https://example.com"@evil%2etest/)',
            "//2130706433",
            "example.com/?u=https://b.test",
            5,
        ],
        [
            "evil.test",
            "[a](https://example.com/a),[b](https://evil.test)",
            "see...evil.test",
            "a@evil.test",
            "evil.test@a.",
            "evil.test@a.b",
            "www.evil.test@example.com",
            "1.2.3.4",
        ],
    ),
    ("{ links = [] }", ["", "// a comment", "\u4f60\u597d\u3002\u518d\u89c1"], [1], ["example.com", "evil\u3002test"]),
]


@pytest.mark.parametrize(("rule", "passing", "doubtful", "failing"), TABLE, ids=[row[0] for row in TABLE])
def test_verdicts(rule, passing, doubtful, failing):
    constraints = read(rule)
    for expected, values in (("pass", passing), ("doubt", doubtful), ("fail", failing)):
        assert [(value, verdict(constraints, value)) for value in values] == [(value, expected) for value in values]


@pytest.mark.parametrize(
    ("rule", "value", "expected"),
    [
        ('{ any = ["<0", ">9"] }', [-1, 10], "pass"),
        ('{ any = ["<0", ">9"] }', [-1, 5], "doubt"),  # An allow needs each element, and a deny needs only one.
        ('">0, <9"', [-1, 10], "fail"),  # No single element meets both.
        ('">0"', [], "fail"),
        ('{ not = ">0" }', [], "fail"),
        ('{ optional = ">0" }', [], "pass"),
        ('{ optional = ">0" }', 1, "doubt"),
        ('"exists:false"', [], "pass"),
        ('"exists:false"', [1], "fail"),
    ],
)
def test_elements(rule, value, expected):
    assert verdict(read(rule, "x/*"), value) == expected


def test_every_test_has_a_spelling_in_python():
    x = Param("x")
    for rule, constraint in {
        '"glob:a/*"': x.glob("a/*"),
        '"host:Example.com"': x.host("example.com"),
        '"check:even"': x.check("even"),
        '"from:contacts"': x.from_source("contacts"),
        '">=2026-01-01"': x >= date(2026, 1, 1),
        '"<2026-01-01T09:00:00+00:00"': x < datetime(2026, 1, 1, 9, tzinfo=UTC),
        '"!=2026-01-01"': x != date(2026, 1, 1),
        '{ not = ">0, <9" }': ~((x > 0) & (x < 9)),
        '{ optional = { any = [1, "a"] } }': x.optional(x.any(x == 1, x == "a")),
        '{ links = "host:a.test" }': x.links(x.host("a.test")),
        "{ links = [] }": x.links(),
    }.items():
        assert list(read(rule)) == [constraint]


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        ('"glob:*.{pem,key}"', "no wildcards but"),
        ('"glob:**.pem"', "no wildcards but"),
        ('"glob:./a"', "not a pattern"),
        ('"host:https://example.com"', "no scheme, port or path"),
        ('"path_under:/proj/**"', 'write "path_under:/proj", or "glob:/proj/\\*\\*"'),
        ('"!=.env"', r'write \{ not = \[".env"\] \}'),
        ('["glob:a", "glob:b"]', "looks like a rule"),
        ('["**/.env*", "a"]', "looks like a pattern"),
        ('["*@example.com"]', "looks like a pattern"),
        ('"glob:**/*.pem, *.key"', "read as one pattern"),
        ('"glob:**/*.(pem|key)"', "read as one pattern"),
        ('"path_under:/a,/b"', "read as one exact text"),
        ('"startswith:docs/*"', "read as one exact text"),
        ('"endswith:*.pem"', "read as one exact text"),
        ('"endswith:.pem,.key"', "read as one exact text"),
        ('">=2026-13-01"', "not a date"),
        ('">=2026-01-01T09:00"', "with a zone"),
        ("2026-01-01T09:00:00", "with a zone"),
        ("{ any = [] }", "one or more tests"),
        ('{ any = "<5" }', "one or more tests"),
        ("{ not = 1, optional = 2 }", "exactly one key"),
        ("{ bcc = 1 }", "by its path"),
        ('{ not = "exists:true" }', "exists:false"),
        ("{ links = { links = [] } }", "within another"),
        ("{ not = " * 40 + "1" + " }" * 40, "limit of 16"),
    ],
)
def test_what_cannot_mean_what_it_seems_to_is_refused(rule, cause):
    with fails(PolicyError, match=cause):
        read(rule)


@pytest.mark.parametrize(
    "table",
    [
        'method = ["a"]',
        'method = "a"\nfree = []',
        'method = "a"\nparams.x = "glob:a"',
        'method = "a"\n[[deny]]\nmethod = "a"',
    ],
)
def test_version_1_has_none_of_it(table):
    with fails(PolicyError, match="needs version = 2"):
        parse_policy(f"[[allow]]\n{table}")
    assert list(parse_constraints({"x": ["host:db1"]})) == [Param("x").is_in(["host:db1"])]


@pytest.mark.parametrize(
    "piece", ["a", "a.", "/", "\\", "a:", "a+", "[.]", "a@", "http:", ".", "&#", "data:a", 'http:"', "a.b/:", "a@a"]
)
def test_a_link_is_found_after_any_long_run(piece):
    """A scan that went back over such a run would take hours."""
    assert links_in(piece * (200_000 // len(piece)) + " evil.test")[-1] == "evil.test"
