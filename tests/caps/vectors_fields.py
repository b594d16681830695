"""Vectors for the bytes of denies, asks, shared budgets, declarations, identities and the operators from 20 on."""

from tests.caps import forge as f
from tests.caps.forge import NOW, at, cap, label, public, root, source, talk
from tests.caps.vectors_tokens import bad, good

APPROVERS = [public("approver")]
SEEN = {"labels": [label("seen")], **talk()}
ORIGINAL = {1: bytes(32), 2: NOW + 86400}
ONE, TEXT = [f.EQ, 1], [f.CONTAINS, "a"]
KINDS = {"denies": {}, "asks": {"approvers": APPROVERS}, "budgets": {"max_calls": 1}}
KIND_NAMES = {"denies": "a deny", "asks": "an ask", "budgets": "a shared budget"}


def vectors():
    return [*_rules(), *_declarations(), *_identities(), *_operators(), *_operands(), *_ledgers()]


def malformed(name, chain):
    return bad(name, chain, "malformed", "4")


def link(**fields):
    return root(cap(), **fields)


def having(test):
    return root(cap("a", at("x", test)))


def _rules():
    yield good("two patterns, and a repeated one", root(cap(["b", "a/**"]), cap(["a", "a"])))
    for name, patterns in {
        "no patterns": [],
        "one pattern in an array": ["a"],
        "a wrong second pattern": ["a", "a.b"],
    }.items():
        yield malformed(name, root(cap(patterns)))
    yield malformed("patterns within patterns", root(cap([["a", "b"], "c"])))
    yield malformed("a name that is the joined patterns", root(cap(["a", "b"], name="a, b")))
    yield good("a name that is the first of two patterns", root(cap(["a", "b"], name="a")))

    fields = {"max_calls": 1, "max_total": [["n", 1]], "allowed_params": [], "approvers": APPROVERS, "by": "x"}
    fields |= {"per": 60, "after": ["seen"], "name": "n"}
    own = {"denies": (), "asks": ("approvers",), "budgets": ("max_calls", "max_total", "per", "by")}
    for kind, least in KINDS.items():
        what, keys = KIND_NAMES[kind], (*own[kind], "after", "name")
        every = cap(["a", "b"], at("x", ONE), **{key: fields[key] for key in keys})
        yield good(f"{what} with the fewest fields", link(**{kind: [cap(**least)]}))
        yield good(f"{what} with every field, twice", link(**{kind: [every, every]}, **SEEN))
        for key in (key for key in fields if key not in keys):
            yield malformed(f"{what} with {key}", link(**{kind: [cap(**least, **{key: fields[key]})]}, **SEEN))
        yield malformed(f"no {kind} in their array", link(**{kind: []}))
        yield malformed(f"{what} that is not in an array", link(**{kind: cap(**least)}))
        yield malformed(f"{what} with key 11", link(**{kind: [cap(**least) | {11: 1}]}))
        yield malformed(
            f"{what} without patterns", link(**{kind: [{k: v for k, v in cap(name="n", **least).items() if k != 1}]})
        )
        yield malformed(
            f"{what} after a label that is not declared", link(**{kind: [cap(after=["other"], **least)]}, **SEEN)
        )
        yield malformed(
            f"{what} from a source that is not declared",
            link(**{kind: [cap("a", [f.FROM, "x", "seen"], **least)]}, **SEEN),
        )
    for key in ("by", "after"):
        yield malformed(f"a capability with {key}", root(cap(max_calls=1, **{key: fields[key]}), **SEEN))
    yield malformed("an ask without approvers", link(asks=[cap()]))
    yield malformed("an ask with no approver in its array", link(asks=[cap(approvers=[])]))
    yield malformed("a shared budget without a budget", link(budgets=[cap(by="x")]))
    for by in ("*", "x/*", "", "x//y", 1):
        yield malformed(f"by {by!r}", link(budgets=[cap(max_calls=1, by=by)]))
    yield good("after 16 labels, all the same", link(denies=[cap(after=["seen"] * 16)], **SEEN))
    for name, after in {"17 labels": ["seen"] * 17, "no label": [], "text": "seen", "another case": ["Seen"]}.items():
        yield malformed(f"after {name}", link(denies=[cap(after=after)], **SEEN))
    yield malformed("key 18 in a link", link(edit=lambda fields: fields | {18: 1}))

    hourly = cap(max_calls=1, per=3600)
    yield good("a pool with a capability and a shared budget of one name", root(hourly, budgets=[hourly], pool="p"))
    yield malformed("a pool with a shared budget that has no per", link(budgets=[cap(max_calls=1)], pool="p"))
    yield malformed(
        "a pool with two shared budgets of one name",
        link(budgets=[hourly, cap("a", max_calls=2, per=60, name="**")], pool="p"),
    )


def _declarations():
    every = source("s", "a", (["a", "b/*"], "*/email"), given=["", "a", "a", 1, b"5e-1"])
    yield good("sources with every field and with none", link(sources=[every, source("t")], **talk()))
    yield good(
        "labels with every field and with none",
        link(labels=[label("a", "a"), label("b", ["a", "b"]), label("c")], **talk()),
    )
    yield good("a source and a label of one name", link(sources=[source("seen")], **SEEN))
    yield good("a name of 64 characters", link(labels=[label("a" + "Z9_-" * 15 + "aaa")], **talk()))
    yield good("16 origins", link(sources=[source("s", *"a" * 16)], **talk()))
    for kind in ("sources", "labels"):
        yield good(f"32 {kind}", link(**{kind: [{1: f"n{n}"} for n in range(32)]}, **talk()))
        yield malformed(f"33 {kind}", link(**{kind: [{1: f"n{n}"} for n in range(33)]}, **talk()))
        yield malformed(f"no {kind} in their array", link(**{kind: []}, **talk()))
        yield malformed(f"two {kind} of one name", link(**{kind: [{1: "a"}, {1: "a"}]}, **talk()))
        yield malformed(f"{kind} without a name", link(**{kind: [{}]}, **talk()))
        yield malformed(f"{kind} without a conversation", link(**{kind: [{1: "a"}]}, ledger=f.LEDGER_ID))
        yield malformed(f"{kind} without a ledger", link(**{kind: [{1: "a"}]}, conversation=talk()["conversation"]))
        for name in ("", "1a", "_a", "a b", "a\n", "\u00e9", "a" * 65, 1):
            yield malformed(f"{kind} with the name {name!r}", link(**{kind: [{1: name}]}, **talk()))
    for name, wrong in {
        "no given value in the array": source("s", given=[]),
        "a given bool": source("s", given=[True]),
        "a given array": source("s", given=[["a"]]),
        "a given number in another form": source("s", given=[b"10e0"]),
        "given text that is not in an array": source("s", given="a"),
        "no origin in the array": {1: "s", 3: []},
        "17 origins": source("s", *"a" * 17),
        "an origin without patterns": {1: "s", 3: [{2: "x"}]},
        "an origin with one pattern in an array": source("s", (["a"], "x")),
        "an origin with an empty path": source("s", ("a", "")),
        "an origin with key 3": {1: "s", 3: [{1: "a", 3: "x"}]},
        "a source with key 4": {1: "s", 4: 1},
    }.items():
        yield malformed(name, link(sources=[wrong], **talk()))
    for name, wrong in {
        "key 3": {1: "a", 3: "a"},
        "no patterns in the array": label("a", []),
        "a wrong pattern": label("a", "a**"),
    }.items():
        yield malformed(f"a label with {name}", link(labels=[wrong], **talk()))

    above = link(sources=[source("s")], **SEEN)
    yield malformed("a label that only the parent declares", above.then(cap(), denies=[cap(after=["seen"])]))
    yield malformed("a source that only the parent declares", above.then(cap("a", [f.FROM, "x", "s"])))
    deep = [f.ANY, at("x", ONE), [f.LINKS, "x", [f.NOT, [f.ANY_OF, ONE, [f.FROM, "t"]]]]]
    yield malformed(
        "a source that is not declared, deep in a test", root(cap("a", deep), sources=[source("s")], **talk())
    )
    yield malformed(
        "a ledger that only the parent names",
        above.then(cap(), labels=[label("a")], conversation=talk(1)["conversation"]),
    )


def _identities():
    yield malformed("a conversation without sources or labels", link(**talk()))
    yield good("an original", link(original=ORIGINAL))
    yield good("an original beside a pool", link(original=ORIGINAL, pool="p"))
    yield malformed("an original in a second link", link().then(cap(), original=ORIGINAL))
    for key, size in (("conversation", 16), ("original", 32)):
        for name, wrong in {
            "that ends before its link": {1: bytes(size), 2: NOW + 86399},
            "with a short id": {1: bytes(size - 1), 2: NOW + 86400},
            "with a long id": {1: bytes(size + 1), 2: NOW + 86400},
            "with text for an id": {1: "a" * size, 2: NOW + 86400},
            "without an id": {2: NOW + 86400},
            "without an end": {1: bytes(size)},
            "with an end past the last time": {1: bytes(size), 2: 253402300800},
            "with key 3": {1: bytes(size), 2: NOW + 86400, 3: 0},
            "that is an array": [bytes(size), NOW + 86400],
        }.items():
            yield malformed(f"{key} {name}", link(**SEEN | {key: wrong}))


def wrapped(depth, code=f.NOT):
    test = ONE
    for _ in range(depth - 1):
        test = [code, test] if code == f.NOT else [code, ONE, test]
    return test


def _operators():
    tests = [
        [f.LT, 1],
        [f.LTE, 1],
        [f.GT, 1],
        [f.GTE, b"5e-1"],
        [f.EQ, True],
        [f.NE, "a"],
        [f.IN, [1]],
        [f.NOT_IN, ["a"]],
    ]
    tests += [[f.STARTS_WITH, "a"], [f.ENDS_WITH, "a"], TEXT, [f.EXISTS], [f.NOT_EXISTS], [f.MAX_LENGTH, 1]]
    tests += [[f.PATH_UNDER, "/a"], [f.URL_UNDER, "https://a.example"], [f.EMAIL_DOMAIN, "a.example"]]
    new = [[f.NOT, ONE], [f.OPTIONAL, ONE], [f.ALL_OF, ONE, ONE], [f.ANY_OF, ONE, ONE, ONE], [f.GLOB, "*"]]
    new += [[f.HOST, "a"], [f.LINKS, TEXT], [f.NO_LINKS], [f.CHECK, "c"], [f.FROM, "s"]]
    new += [[code, "2026-01-01"] for code in (f.EARLIER, f.UNTIL, f.LATER, f.SINCE)]

    def declaring(*constraints):
        return root(cap("a", *constraints), sources=[source("s")], **talk())

    yield good("each operator from 20 on", declaring(*(at("x", each) for each in new)))
    yield good("each operator as a test", declaring([f.ANY_OF, "x", *tests, *new]))
    for test in new:
        yield malformed(f"operator {test[0]} with a number too many", declaring(at("x", [*test, 1])))
        yield malformed(f"operator {test[0]} without its path", declaring(test))
        if len(test) > 1:
            yield malformed(f"operator {test[0]} with only its path", declaring([test[0], "x"]))
            yield malformed(f"operator {test[0]} with a bool for its operand", declaring([test[0], "x", True]))
    for name, test in {
        "operator 34": [34, "a"],
        "operator 34 as a test": [f.NOT, [34, "a"]],
        "an empty test": [f.NOT, []],
        "a test with a path": [f.NOT, at("x", ONE)],
        "all as a test": [f.NOT, [f.ALL, at("x", ONE), at("x", ONE)]],
        "any of tests as a test": [f.NOT, [f.ANY, ONE, ONE]],
        "not of two tests": [f.NOT, ONE, ONE],
        "optional of two tests": [f.OPTIONAL, ONE, ONE],
        "links of two tests": [f.LINKS, TEXT, TEXT],
        "all_of one test": [f.ALL_OF, ONE],
        "any_of one test": [f.ANY_OF, ONE],
        "a wrong operand in a test": [f.NOT, [f.PATH_UNDER, "/a/"]],
        "links within links": [f.LINKS, [f.LINKS, TEXT]],
        "no_links deep within links": [f.LINKS, [f.ANY_OF, TEXT, [f.NOT, [f.NO_LINKS]]]],
        "not, 17 deep": wrapped(17),
        "any_of, 17 deep": wrapped(17, f.ANY_OF),
    }.items():
        yield malformed(name, having(test))
    yield good("not, 16 deep", having(wrapped(16)))
    yield good("any_of, 16 deep", having(wrapped(16, f.ANY_OF)))
    yield malformed("tests 16 deep within any", root(cap("a", [f.ANY, at("x", wrapped(16)), at("x", ONE)])))


def _operands():
    def operands(what, code, right, wrong):
        yield good(f"{what}s of every form", root(cap("a", *([code, "x", each] for each in right))))
        for each in wrong:
            yield malformed(
                f"the {what} {ascii(each) if len(each) < 60 else f'of {len(each)} characters'}", having([code, each])
            )

    right = ["**", "*", "/a/**/b*c*", "**/.env*", "a b/\u00e9!~", "C:/a", "\U0001f600" * 256]
    wrong = ["", "/", "!a", "~/a", "a/", "a?", "[a", "a]", "{a", "a}", "a**", "**a/b", "***", "a//b", "a/../b", "./a"]
    yield from operands("path pattern", f.GLOB, right, [*wrong, "a\\b", "a\n", "a/ ", "a" * 257])
    right = ["localhost", "*.example.com", "a_b-c.example", "10.0.0.255", "*.com", "1.example", "*." + "a" * 253]
    wrong = ["", "*", "*.", "*.*.a", "a*.b", "A.example", "a.example.", "a..b", "a:80", "a/b", "\u00e9.example", "a\n"]
    yield from operands(
        "host pattern", f.HOST, right, [*wrong, "1", "1.2.3", "1.2.3.256", "1.2.3.04", "a.0x", "a.0x1f", "a" * 254]
    )
    right = [
        "0001-01-01",
        "9999-12-31",
        "2024-02-29",
        "2000-02-29",
        "2026-01-01T00:00Z",
        "2026-01-01 23:59:59.123456789-23:59",
    ]
    right += ["2026-01-01t00:00:00z", "0001-01-01T00:00+23:59"]
    wrong = [
        "",
        "0000-01-01",
        "2026-02-29",
        "1900-02-29",
        "2026-13-01",
        "2026-1-1",
        "20260101",
        "2026-01-01Z",
        "2026-01-01\n",
    ]
    wrong += [
        "2026-01-01T" + each for each in ("00:00", "24:00Z", "00:60Z", "00:00:60Z", "00Z", "00:00.5Z", "00:00:00.Z")
    ]
    wrong += ["2026-01-01T00:00" + each for each in (":00.1234567890Z", "+0100", "+24:00", "+00:60")]
    yield from operands("time operand", f.SINCE, right, [*wrong, "\u0662026-01-01"])
    yield from operands("check name", f.CHECK, ["a", "No-links_2", "a" * 64], ["", "1a", "a.b", "a" * 65])


def _ledgers():
    yield good("a deny needs no ledger", link(denies=[cap("a")]), ledger=None)
    yield good("an original needs no ledger", link(original=ORIGINAL), ledger=None)
    for kind in ("asks", "budgets"):
        yield bad(
            f"{KIND_NAMES[kind]} needs a ledger",
            link(**{kind: [cap("a", **KINDS[kind])]}),
            "ledger_required",
            ledger=None,
        )
    yield bad("a label needs a ledger", link(**SEEN), "ledger_required", ledger=None)
    yield bad("a label needs its own ledger", link(**SEEN), "wrong_ledger", ledger="another")
