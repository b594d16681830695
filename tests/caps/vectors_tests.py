"""Vectors for the three verdicts of each test, and for defaults and work."""

from tests.caps import forge as f
from tests.caps.forge import at, cap, label, root, source, talk
from tests.caps.vectors_base import call, vector

LEFT_OUT = object()
UNMET = "constraint_failed"
A, SMALL = [f.EQ, "a"], [f.LTE, 5]


def vectors():
    return [*_plain(), *_combined(), *_paths(), *_hosts(), *_times(), *_links(), *_defaults(), *_work()]


def verdicts(name, test, passing=(), doubtful=(), failing=(), path="x", **declared):
    """The method allow needs a pass, and the method deny needs a fail, so together they show the verdict."""
    constraint, actions = at(path, test), []
    for values, allowed, spared in ((passing, True, False), (doubtful, False, False), (failing, False, True)):
        for value in values:
            params = {} if value is LEFT_OUT else {"x": value}
            actions.append(call(params, method="allow") if allowed else call(params, UNMET, "allow", link=0))
            actions.append(call(params, method="deny") if spared else call(params, "forbidden", "deny", link=0))
    chain = root(cap("allow", constraint), cap("deny"), denies=[cap("deny", constraint)], **declared)
    return vector(f"verdicts of {name}", chain, *actions)


def _plain():
    absent = [LEFT_OUT, None]
    for name, code, passing, failing in (
        ("lt", f.LT, 4, 5),
        ("lte", f.LTE, 5, 6),
        ("gt", f.GT, 6, 5),
        ("gte", f.GTE, 5, 4),
    ):
        yield verdicts(name, [code, 5], [passing], ["5", True, [5]], [failing, *absent])
    yield verdicts("eq", [f.EQ, True], [True], [1, "true", [True], {}], [False, *absent])
    yield verdicts("ne", [f.NE, 0], [1], [False, "0"], [0, 0.0, *absent])
    yield verdicts("in", [f.IN, ["a", 1]], ["a", 1.0], [True, ["a"]], ["1", 2, *absent])
    yield verdicts("not_in", [f.NOT_IN, ["root"]], ["ada"], [["root"], 0], ["root", *absent])
    for name, code in (("starts_with", f.STARTS_WITH), ("ends_with", f.ENDS_WITH), ("contains", f.CONTAINS)):
        yield verdicts(name, [code, "a"], ["a"], [1, ["a"]], ["A", *absent])
    yield verdicts("max_length", [f.MAX_LENGTH, 1], ["a", []], [1, {}], ["ab", [1, 2], *absent])
    yield verdicts("exists", [f.EXISTS], [[0], [False, ""]], ["a", {}, [0, None]], [[], [None], *absent], "x/*")
    yield verdicts("not_exists", [f.NOT_EXISTS], [[None], *absent], [[], "a", [0, None]], [[0]], "x/*")
    yield verdicts(
        "each element", A, [["a", "a"]], [["a", "b"], ["b", 1], "a", {"0": "b"}], [["b", None], [], *absent], "x/*"
    )
    yield verdicts("a path through a scalar", A, [{"y": "a"}], ["b", 1, [{"y": "b"}]], [{}, {"y": "b"}], "x/y")
    answers = {'"yes"': True, '"no"': False, '"unsure"': None, "[1,2]": True, "3": False}
    checks = {"checks": {"mine": answers}}
    yield verdicts("check", [f.CHECK, "mine"], ["yes", [1, 2]], ["unsure", "other"], ["no", 3, *absent]) | checks
    yield verdicts("an unknown check", [f.CHECK, "other"], [], ["yes", "no"], absent) | checks
    yield verdicts("not of a check", [f.NOT, [f.CHECK, "mine"]], ["no"], ["unsure", "other"], ["yes"]) | checks
    given = {"sources": [source("s", given=["a", 1, b"5e-1"])], **talk()}
    yield verdicts("from given values", [f.FROM, "s"], ["a", 1.0, 0.5], [True, ["a"]], ["A", "1", 2, *absent], **given)
    filled = {"sources": [source("s", "find", given=["a"])], **talk()}
    yield verdicts("from a source with origins", [f.FROM, "s"], ["a"], ["b", 2, True], absent, **filled)
    yield verdicts("from an empty source", [f.FROM, "s"], [], [True], ["a"], sources=[source("s")], **talk())


def _combined():
    absent = [LEFT_OUT, None]
    yield verdicts("not", [f.NOT, A], ["b"], [1], ["a", *absent])
    yield verdicts("not of not", [f.NOT, [f.NOT, A]], ["a"], [1], ["b", *absent])
    yield verdicts("not of each element", [f.NOT, A], [["b"]], [["a", "b"], "b"], [["a"], [], [None]], "x/*")
    yield verdicts("not of exists", [f.NOT, [f.EXISTS]], [], [], [1, *absent])
    yield verdicts("not of not_exists", [f.NOT, [f.NOT_EXISTS]], [[1]], [1], [[], *absent], "x/*")
    yield verdicts("not of optional", [f.NOT, [f.OPTIONAL, A]], ["b"], [1], ["a", *absent])
    yield verdicts("optional", [f.OPTIONAL, A], ["a", *absent], [1, []], ["b"])
    yield verdicts("optional elements", [f.OPTIONAL, A], [[], ["a", None], *absent], ["a", ["b", None]], [["b"]], "x/*")
    yield verdicts("any_of", [f.ANY_OF, A, SMALL], ["a", 5], ["b", 6, True], absent)
    yield verdicts("all_of", [f.ALL_OF, A, SMALL], [], ["a", 5, True], ["b", 6, *absent])
    yield verdicts("all_of one type", [f.ALL_OF, [f.GT, 0], SMALL], [[1, 5]], [[1, 6]], [[0, 6]], "x/*")
    yield verdicts("any_of for each element", [f.ANY_OF, A, [f.EQ, "b"]], [["a", "b"]], [["a", "c"]], [["c"]], "x/*")
    yield verdicts(
        "any_of with not_exists", [f.ANY_OF, A, [f.NOT_EXISTS]], [["a", None], *absent], [[]], [["b"]], "x/*"
    )
    # all and any join whole constraints, so different elements may meet their parts.
    low, high = [f.LT, "x/*", 0], [f.GT, "x/*", 9]
    yield vector(
        "all and any in a deny",
        [root(cap(), denies=[cap("pay", [code, low, high])]) for code in (f.ALL, f.ANY)],
        call({"x": [-1, 10]}, "forbidden", link=0),
        call({"x": ["a"]}, "forbidden", link=0),
        call({"x": [-1, 5]}),
        call({"x": [-1, 5]}, "forbidden", token=1, link=0),
        call({"x": [5]}, token=1),
    )


def _paths():
    unplain = ["/repo/../etc", "/other/../repo", "//repo", "/other/./a", "/other\\a", "/other\n", "/other/ ", 1]
    respelt = ["/Repo/a", "/repo./a", "/repo /a", "/ repo/a", "/repo:stream", "/%72epo", "/\uff52epo", "/re\u200bpo"]
    respelt += ["/other/%2e%2e/repo", "/other\uff0f..\uff0frepo", "/other%5ca", "/other%00", "/other%2572"]
    unknowable = [
        "",
        "repo/a",
        "other",
        "~/a",
        "C:/other",
        " /other",
        "/oth*",
        "/oth?",
        "/other%c3%a9",
        "/" + "a" * 256,
    ]
    longest = ("/" + "a" * 255) * 16
    yield verdicts(
        "path_under",
        [f.PATH_UNDER, "/repo"],
        ["/repo", "/repo/", "/repo/*", "/repo/%2e%2e", "/repo" + longest],
        [*unplain, *respelt, *unknowable, longest + "/"],
        ["/", "/other", "/repository", "/other/repo", "/other/", "/100%", "/a%20b", "/\u00e9", longest, LEFT_OUT],
    )
    yield verdicts(
        "path_under a relative folder",
        [f.PATH_UNDER, "out"],
        ["out/a"],
        ["/out", "/a", "~", "c:a", ":a", "OUT"],
        ["a/out", "1:a"],
    )
    yield verdicts("path_under the top folder", [f.PATH_UNDER, "/"], ["/", "/a"], ["a", "/.."], [None])
    yield verdicts("path_under a name of 255 characters", [f.PATH_UNDER, "/" + "a" * 255], [], [], ["/b"])
    yield verdicts("path_under a longer name", [f.PATH_UNDER, "/" + "a" * 256], ["/" + "a" * 256], ["/b"])
    yield verdicts("path_under a drive", [f.PATH_UNDER, "C:/a"], ["C:/a/b"], ["c:/a", "D:/b", "/a"], ["c:/b"])
    folded = [
        "/cafe\u0301/stra\u00dfe",
        "/caf\u00e9/STRASSE",
        "/CAF\u00c9/stra\u1e9ee",
        "/caf\u00e9/\u017ftra\u00adsse",
    ]
    yield verdicts(
        "path_under, folded",
        [f.PATH_UNDER, "/caf\u00e9/stra\u00dfe"],
        ["/caf\u00e9/stra\u00dfe"],
        folded,
        ["/cafe/strasse"],
    )
    yield verdicts(
        "glob at any depth",
        [f.GLOB, "**/.env*"],
        [".env", "/a/.env.local", "a/b/.env/c", "~/.env", "C:/a/.env", "/a/.env/", "/a/.env "],
        ["/a/.ENV", "/a/ .env", "/a/%2eenv", "/a/\uff0eenv", "/a/.e*", "/a/../b", "", ":(top)a", "/.env" + longest, 1],
        ["/a/env", "a.env", "/a/b.txt", "/", "~", "C:/a", None],
    )
    yield verdicts(
        "glob with an anchor",
        [f.GLOB, "/repo/*.py"],
        ["/repo/a.py", "/repo/.py", "/repo/.a.py", "/repo/a.py/b", "/repo/*.py"],
        ["repo/a.py", "a.txt", "/repo/a.PY", "/repo/a.py.", "/repo/a.py::$DATA", "/repo/**"],
        ["/repo", "/repo/a/b.py", "/repo/a.pyc", "/a/repo/a.py"],
    )
    yield verdicts(
        "glob with no anchor", [f.GLOB, "*/a"], ["b/a", "b/a/c", "*/a"], ["/b/a", "~/a", "c:/a", "**/a"], ["a", "b/c/a"]
    )
    yield verdicts(
        "glob with ** between",
        [f.GLOB, "/a/**/b"],
        ["/a/b", "/a/x/y/b/c", "/a/**/b"],
        ["/a/x/B"],
        ["/a", "/a/x/bb", "/b"],
    )
    yield verdicts("glob after a colon", [f.GLOB, "*.sql"], ["12:00.sql"], ["12:00.SQL", "12:00%2esql"], ["12:00.txt"])
    yield verdicts(
        "glob with a name that folds to two", [f.GLOB, "/*/a"], ["/b%2fc/a"], ["/b%2fc/A", "/b\uff0fc/A"], ["/b/c/a"]
    )
    yield verdicts("glob of anything", [f.GLOB, "**"], ["a", "/a", "~"], ["", ".."], ["/"])

    base = "https://api.example.com"
    same = [
        ":443/v1",
        "./v1",
        "/V1",
        "//v1",
        "/v1;a",
        "/%76%31",
        "/v1./a",
        "/other/../v1",
        "/other/%2e%2e/v1",
        "/other b",
    ]
    yield verdicts(
        "url_under",
        [f.URL_UNDER, base + "/v1"],
        [base + "/v1/a"],
        [
            *(base + each for each in same),
            "http://api.example.com/v1",
            "https://a@other.example/v1",
            "other.example",
            "https://1/v1",
        ],
        [
            base,
            base + "/v10",
            base + "/other?/v1",
            "https://other.example/v1",
            "https://a.api.example.com/v1",
            "http://other.example:1",
            "https://a@other.example/v2",
        ],
    )
    yield verdicts(
        "email_domain",
        [f.EMAIL_DOMAIN, "example.com"],
        ["a@EXAMPLE.com"],
        ["a@example.com.", "A <a@other.example>", "a@other.example, b@example.com", "a@1", "a@a..b", "a", "", 1],
        ["a@other.example", "a@sub.example.com", "a@OTHER.example", "a@1.2.3.4", None],
    )


def _hosts():
    passing = [
        "example.com",
        "EXAMPLE.com/a",
        "HTTPS://example.com",
        "git://example.com/a@b",
        "example.com?a=b",
        "example.com#a/b@c",
    ]
    passing += [f"{scheme}://example.com/" for scheme in ("http", "ws", "wss", "ftp", "ftps", "sftp", "ssh")]
    passing += ["https://example.com/\u00e9?u=https://other.example"]
    doubtful = ["example.com.", "example.com:443", "example.com:", "file://example.com", "//example.com", "", 1]
    doubtful += ["https://a@example.com", "https://example.com@other.example", "https://other.example\\@example.com"]
    doubtful += [
        "example.com?@other.example",
        "example.com/?u=https://other.example",
        "other.example/ a",
        "other.example/\u00a0",
    ]
    doubtful += [
        "other.example\n",
        "\uff45xample.com",
        "%65xample.com",
        "a..example",
        ".example.com",
        "mailto:a",
        "[::1]",
        "a" * 254,
    ]
    failing = ["other.example", "a.example.com", "example.com.other.example", "notexample.com", "other.example.:80/a"]
    failing += ["file://other.example", "other.example/example.com", "other.example..", "localhost", "a" * 253, None]
    yield verdicts("host", [f.HOST, "example.com"], passing, doubtful, failing)
    yield verdicts(
        "host and below",
        [f.HOST, "*.example.com"],
        ["example.com", "a.b_c.example.com/d"],
        ["a.example.com:1"],
        ["aexample.com", "com"],
    )
    spelt = ["3221225985", "0xc0000201", "192.0.513", "192.0.2.01", "0xC0.0.2.1", "192.0.2.256", "192.0.2.1."]
    yield verdicts(
        "host, an address", [f.HOST, "192.0.2.1"], ["http://192.0.2.1/"], spelt, ["192.0.2.10", "192.0.2.1.example"]
    )


def _times():
    day, wrong = (
        "2026-03-10",
        ["2026-02-30", "2026-03-10T24:00Z", "2026-03-10T00:00:60Z", "10.3.2026", "2027-01-01\n", 1],
    )
    before = [
        "2026-03-09",
        "2026-03-09T23:59:59.999999999Z",
        "2026-03-10T00:59+01:00",
        "2026-03-09T11:59:59.999999999",
        "0001-01-01T00:00",
    ]
    from_start = [day, "2026-03-10t00:00z", "2026-03-09 23:00-01:00", "2026-03-10T14:00", "9999-12-31T23:59"]
    astride = ["2026-03-09T12:00", "2026-03-10T13:59:59.999999999", *wrong]
    yield verdicts("since", [f.SINCE, day], from_start, astride, [*before, None])
    yield verdicts("earlier", [f.EARLIER, day], before, astride, [*from_start, None])
    to_end = [day, "2026-03-10T23:59:59.999999999Z", "2026-03-10T11:59:59.999999999"]
    after = ["2026-03-11", "2026-03-11T00:00Z", "2026-03-10T23:30-00:30", "2026-03-11T14:00"]
    astride = ["2026-03-10T12:00", "2026-03-11T13:59", *wrong]
    yield verdicts("until", [f.UNTIL, day], to_end, astride, [*after, None])
    yield verdicts("later", [f.LATER, day], after, astride, [*to_end, None])
    instant, same = "2026-03-10T12:00:00.5Z", "2026-03-10T13:00:00.500+01:00"
    yield verdicts("since an instant", [f.SINCE, instant], [same], [day], ["2026-03-10T12:00:00.499999999Z"])
    yield verdicts("later than an instant", [f.LATER, instant], ["2026-03-10T12:00:00.500000001Z"], [day], [same])


def _links():
    linkless = [
        "",
        "Hello. Bye.",
        "e.g. 3.14 or v1.2.3",
        "a.PDF and b.1.json",
        "wait...what",
        "a // b",
    ]
    linkless += [
        "evil . com",
        "evil dot com",
        "data: 5",
        "a.b",
        "a._b a.-b",
        "1.2.3.4.5",
        "\u597d\u3002\u597d\u597d",
        "a &amp; b",
        "//.",
    ]
    linking = ["notes.md", "done.Thanks", "&#x2e;", "a@b.example", "//a", "http:a", "a\u3002com", "1.2.3.4"]
    yield verdicts("no_links", [f.NO_LINKS], linkless, [1, ["a"]], [*linking, None])
    yield verdicts(
        "links",
        [f.LINKS, [f.HOST, "*.example.com"]],
        [
            "none",
            "See https://example.com/a, or (www.example.com).",
            "[a](https://example.com/b)",
            "ann.lee@example.com",
        ],
        [
            1,
            "example.com:8080",
            "https://example.com@other.example",
            "other[.]example",
            "javascript:a",
            "example.com &#46;",
            "example.com/?u=https://other.example",
        ],
        [
            "example.com and other.example",
            "&#46; other.example",
            "[example.com](https://other.example)",
            None,
        ],
    )
    yield verdicts(
        "not of links", [f.NOT, [f.LINKS, [f.HOST, "a.example"]]], ["b.example"], ["a.example:1"], ["a.example", "none"]
    )

    # A text has exactly these links if they pass as a set, and no longer do when any one is taken away.
    for text, links in {
        "Go to https://a.example/b?c=d#e.": ["https://a.example/b?c=d#e"],
        '<img src="//a.example/b"><a href=\\\\c.example>': ["//a.example/b", "\\\\c.example"],
        "**git+ssh://u@a.example:1**, HTTP:b and data:text/html,c": [
            "git+ssh://u@a.example:1",
            "HTTP:b",
            "data:text/html,c",
        ],
        "[a](https://a.example/b)[c](d.example/e)": ["https://a.example/b", "d.example/e"],
        "https://a.example/b|c.example/d'e.example": ["https://a.example/b", "c.example/d", "e.example"],
        "a.example/?u=//b.example": ["a.example/?u=//b.example"],
        "a.example..b.example...c.example:80/d!": ["a.example", "b.example", "c.example:80/d"],
        ".a.example. b.example:c": ["a.example", "b.example"],
        "a[.]example b(DOT)example c{dot]example d\\.example": [
            "a[.]example",
            "b(DOT)example",
            "c{dot]example",
            "d\\.example",
        ],
        "\u770b\uff1aa\uff0eexample\uff0c\u00e9.example\u3002": ["a\uff0eexample", "\u00e9.example"],
        "a.example\ufeffb.example\u00a0c.example": ["a.example\ufeffb.example", "c.example"],
        "ann.lee@a.example bob.lee@localhost": ["a.example", "bob.lee"],
        "ann.lee@a.1 c.example@a. WWW.b.example@a.example": [
            "ann.lee",
            "c.example",
            "WWW.b.example",
            "a.example",
        ],
        "a&period;b &colon; &sol; &#47; &#X2f;": ["&period;", "&colon;", "&sol;", "&#4", "&#X"],
        "10.0.0.1/a, a.zip.txt and a.txt/b.example": ["10.0.0.1/a", "a.zip.txt", "b.example"],
    }.items():
        sets = [links, *([other for other in links if other != each] or ["none"] for each in links)]
        chain = root(*(cap(f"m{n}", [f.LINKS, "x", [f.IN, each]]) for n, each in enumerate(sets)))
        fewer = (call({"x": text}, UNMET, f"m{n}", link=0) for n in range(1, len(sets)))
        yield vector(f"the links of {text!a}", chain, call({"x": text}, method="m0"), *fewer)


def _defaults():
    def completed(name, rule, passing, failing):
        actions = [call(sent, defaults=defaults) for sent, defaults in passing]
        actions += [call(sent, UNMET, defaults=defaults, link=0) for sent, defaults in failing]
        return vector(f"defaults: {name}", root(rule), *actions)

    def rule(*constraints, **fields):
        return cap("pay", *constraints, **fields)

    one, nine, absent = {"x": 1}, {"x": 9}, [f.NOT_EXISTS, "x"]
    yield completed(
        "a value",
        rule(at("x", SMALL)),
        [({}, one), (one, nine)],
        [({}, nine), (nine, one), ({"x": None}, one), ({}, {})],
    )
    yield completed(
        "objects are merged by key",
        rule(at("x/y", SMALL)),
        [({}, {"x": {"y": 1}}), ({"x": {"z": 9}}, {"x": {"y": 1}})],
        [({"x": {}}, {"x": {"y": 9}}), ({"x": []}, {"x": {"y": 1}}), ({"x": None}, {"x": {"y": 1}})],
    )
    yield completed(
        "arrays are merged by index",
        rule(at("x/*/y", SMALL)),
        [({"x": [{}]}, {"x": [{"y": 1}, {"y": 9}]}), ({"x": [{}, {"y": 1}]}, {"x": [{"y": 1}]})],
        [({"x": [{}, {}]}, {"x": [{"y": 1}]}), ({"x": []}, {"x": [{"y": 1}]}), ({}, {"x": [{"y": 1}, {"y": 9}]})],
    )
    yield completed("exists judges what was sent", rule([f.EXISTS, "x"], at("x", SMALL)), [(one, nine)], [({}, one)])
    yield completed(
        "exists as a test judges the default", rule([f.ALL_OF, "x", [f.EXISTS], SMALL]), [({}, one)], [({}, {})]
    )
    yield completed("not_exists alone", rule(absent), [({}, nine)], [(one, {})])
    yield completed("not_exists beside another path", rule(absent, at("xy", SMALL)), [({"xy": 1}, nine)], [])
    yield completed(
        "absent or small",
        rule([f.ANY, absent, at("x", SMALL)]),
        [({}, one), ({}, {"x": None}), ({"x": None}, nine)],
        [({}, nine)],
    )
    below = rule([f.ANY, absent, at("x/*", SMALL)])
    yield completed(
        "absent or small below", below, [({}, {"x": []}), ({}, {"x": [1]})], [({}, {"x": [9]}), ({"x": []}, {})]
    )
    yield completed("not_exists beside a sum", rule(absent, max_total=[["x", 9]]), [], [({}, one)])
    yield completed("optional", rule([f.OPTIONAL, "x", SMALL]), [({}, one), ({}, {})], [({}, nine)])
    yield completed("allowed params", rule(at("x", SMALL), allowed_params=[]), [({}, one)], [(one, {})])
    yield vector(
        "defaults: in a deny",
        [
            root(cap(), denies=[rule(each)])
            for each in ([f.GT, "x", 5], [f.EXISTS, "x"], absent, [f.ALL, absent, [f.GT, "x", 5]])
        ],
        call({}, "forbidden", defaults=nine, link=0),
        call(one, defaults=nine),
        call({}, token=1, defaults=nine),
        call({}, "forbidden", token=2, defaults=nine, link=0),
        call({}, token=3, defaults=nine),
    )
    yield vector(
        "defaults: sums and by",
        root(cap(), budgets=[rule(max_total=[["x", 9]], by="who")]),
        call({}, defaults={"x": 9, "who": "ann"}),
        call({"x": 1, "who": "ann"}, "budget_exhausted", link=0),
        call({"who": "bob"}, defaults={"x": 9, "who": "ann"}),
    )
    chain = root(rule(at("x", SMALL), approvers=[f.public("approver")]))
    yield vector(
        "defaults: an approval signs what was sent",
        chain,
        call({}, "invalid_approval", approvals=[chain.approval("pay", one)], defaults=one),
        call({}, approvals=[chain.approval("pay", {})], defaults=one),
    )


def _work():
    """Each chain has ballast, whose cost is known, and a rule that takes the rest of the 2,000,000 steps."""
    # One glob of 125 names costs 64, and 125 for a character, and not costs 1. So 15 of them cost 975 + 1,875 c.
    ballast = cap("pay", [f.NOT_EXISTS, "never"], *[[f.NOT, "ballast", [f.GLOB, "/".join("a" * 125)]]] * 15)
    room = 2_000_000 - 975 - 1875 * 1065

    def edge(name, rules, x, steps, expect="ok", **more):
        # The filler costs 1 + 1 for each element, and 1 + 1/64 for each character of its text.
        filler = cap("pay", [f.EXISTS, "list/*"], [f.CONTAINS, "text", "a"])
        pairs, rest = divmod(room - steps - 2, 2)
        params = {"ballast": "b" * 1065, "list": [0] * int(pairs), "text": "a" * int(64 * (rest + 1))} | x
        chain = root(cap("pay"), ballast, filler, *rules.pop("capabilities", ()), **rules)
        past = params | {"text": params["text"] + "a"}
        linked = {} if expect == "ok" else {"link": 0}
        return vector(f"work: {name}", chain, call(params, expect, **linked, **more), call(past, "too_costly", **more))

    def costing(name, constraint, value, steps, **declared):
        return edge(name, {"capabilities": [cap("pay", constraint)], **declared}, {"x": value}, steps)

    eight, sources = "\U0001f600" * 8, {"sources": [source("s", given=["a"])], **talk()}
    yield costing("a plain test with no * is free", [f.ALL_OF, "x/y", A, A], {"y": eight}, 0)
    yield costing("each result, and each / of the path", at("x/*/y", A), [{}, 1, {"y": eight}], 3 * 3)
    yield costing("an empty array is one result", at("x/*", A), [], 2)
    yield costing("tests within tests", [f.OPTIONAL, "x/*", [f.ANY_OF, A, [f.NOT, A]]], [1, 2], 6 * 2)
    yield costing("each part of any", [f.ANY, at("x/*", A), [f.EXISTS, "x/*"], at("x", A)], [1, 2], 2 * 2 * 2)
    yield costing("glob", [f.GLOB, "x", "/a/b"], eight, 16 + 3 * 8)
    yield costing("no_links", [f.NO_LINKS, "x"], eight, 16 + 8)
    yield costing("within links", [f.LINKS, "x", [f.NOT, [f.HOST, "a"]]], eight, 16 + 8 * (1 + 1 / 16 + 1 / 4 + 1))
    yield costing("from", [f.FROM, "x", "s"], eight, 64 + 2, **sources)
    yield costing("check", [f.CHECK, "x", "c"], eight, 256 + 4 * 8)
    yield costing("check of an object", [f.CHECK, "x", "c"], {"ab": ["cde", 1]}, 256 + 4 * (2 + 3 + 1 + 2))
    yield costing("a check beside another test", [f.ALL, [f.CHECK, "x", "c"], [f.NO_LINKS, "x"]], ["abc"], 272 + 5 * 4)
    yield costing("an array without a check", [f.NO_LINKS, "x"], ["abc"], 16)
    places = [[f.PATH_UNDER, "/a"], [f.URL_UNDER, "https://a"], [f.HOST, "a"], [f.EMAIL_DOMAIN, "a"]]
    places += [[code, "2026-01-01"] for code in (f.EARLIER, f.UNTIL, f.LATER, f.SINCE)]
    yield costing("places and times", [f.ANY_OF, "x", *places], eight, 1 + 8 * (16 + 2))
    long = [
        [f.PATH_UNDER, "a" * 63],
        [f.PATH_UNDER, "\U0001f600" * 64],
        [f.URL_UNDER, "https://" + "a" * 120],
        [f.GLOB, "a" * 64],
    ]
    yield costing("long operands", [f.ANY_OF, "x", *long], 0, 1 + 16 + 32 + 48 + 32)
    by = cap("pay", max_calls=1, max_total=[["list/0", 0]], by="x")
    yield edge("by, for each counter", {"budgets": [by]}, {"x": "a" * 128}, 2 * (1 + 2))
    each, three = [f.EQ, "x/*", 0], {"x": [1, 2, 3]}
    yield edge("a rule of another method is free", {"capabilities": [cap("other", each)]}, three, 0)
    yield edge("a sum", {"capabilities": [cap("pay", max_total=[["x/*", 9]])]}, three, 6)
    rules = {"denies": [cap("pay", each, after=["a"])], "asks": [cap("pay", each, approvers=[f.public("approver")])]}
    rules |= {"budgets": [cap("pay", each, max_total=[["x/*", 9]])], "labels": [label("a")], **talk()}
    yield edge("every kind of rule", rules, three, 4 * 6)
    yield edge("the completed arguments", {"capabilities": [cap("pay", each)]}, {}, 6, defaults=three)
    yield edge("before a deny", {"denies": [cap()]}, {}, 0, "forbidden")
    yield vector(
        "work: over every link, and before expiry",
        root(cap(), ballast).then(cap(), ballast),
        call({"ballast": "b" * 532}),
        call({"ballast": "b" * 533}, "too_costly"),
        call({"ballast": "b" * 533}, "too_costly", now=f.NOW + 86400),
    )
