"""Vectors for names, values, paths and constraints. Values are JSON text."""

import json

from tests.caps import forge as f
from tests.caps.forge import NOW, cap, root
from tests.caps.vectors_base import call, vector


def vectors():
    return [*_methods(), *_numbers_and_text(), *_paths(), *_places(), *_json(), *_links()]


def judged(name, constraint, passing, failing):
    """The argument x with each value. None leaves it out."""

    def params(value):
        return "{}" if value is None else f'{{"x": {value}}}'

    actions = [call(params(value)) for value in passing]
    actions += [call(params(value), "constraint_failed", link=0) for value in failing]
    return vector(name, root(cap("pay", constraint)), *actions)


def quoted(*texts):
    return [json.dumps(each) for each in texts]


def _methods():
    for pattern, matching, others in [
        ("a/b", ["a/b", "a.b", "mcp:a.b"], ["a", "a/b/c", "A/b", "a/bb", "x/a/b"]),
        ("shop/*", ["shop/list"], ["shop", "shop/orders/list", "shops/list"]),
        ("shop/**", ["shop", "shop/a", "shop/a/b"], ["shopping/list", "a/shop"]),
        ("**/get_*", ["get_", "a/b/get_one"], ["get_one/more", "get", "forget_it"]),
        ("a/**/b/c/**/a", ["a/b/c/a", "a/b/b/c/x/a"], ["a", "a/b/a", "a/b/c", "a/c/b/a", "a/b/x/c/a"]),
        ("a/**/a", ["a/a", "a/x/y/a"], ["a"]),
        ("ab*ba", ["abba", "ab-ba"], ["aba", "ab/ba"]),
        ("*a*a*a", ["aaa", "xaxaxa"], ["aa", "aaax"]),
        ("**", ["a", "a" * 256], []),
    ]:
        actions = [call(method=name) for name in matching]
        actions += [call(method=name, expect="method_not_allowed", link=0) for name in others]
        yield vector(f"what {pattern} matches", root(cap(pattern)), *actions)
    names = ["", "**", "a/*", "mcp:mcp:x", "mcp:", "a//b", "a..b", "/a", "a/", "a b", "a\n", "\u0430", "a" * 257]
    yield vector("names that are no method", root(cap()), *(call(method=n, expect="invalid_call") for n in names))


def _numbers_and_text():
    others = ["true", '"500"', "[5]", "null", None, '{"x": 5}']
    yield judged("lte", [f.LTE, "x", 10000], ["10000", "1e4", "9999.5", "-5"], ["10001", "10000.000000001", *others])
    yield judged("lt", [f.LT, "x", 1], ["0", "0.9999999999999999"], ["1", "1.0", "false"])
    yield judged("gt", [f.GT, "x", 0], ["1", "5e-324"], ["0", "-0", "-0.0", "true"])
    yield judged("gte", [f.GTE, "x", b"1e-1"], ["0.1", "0.10", "1"], ["0.09999999999999999", "0"])
    yield judged("a bound of 2^53", [f.LTE, "x", f.number(2**53)], [str(2**53), f"{2**53}.0"], [str(2**53 + 1)])
    yield judged("a float is its shortest decimal", [f.EQ, "x", b"1e23"], ["1e23", str(10**23)], [str(int(1e23))])
    yield judged("a bound finer than a float", [f.LT, "x", b"100000000000000000000000000000001e-33"], ["0.1"], ["0.2"])
    yield judged("eq a number", [f.EQ, "x", 1], ["1", "1.0", "10e-1"], ["true", '"1"', "[1]", "2", None])
    yield judged("eq a bool", [f.EQ, "x", False], ["false"], ["0", "true", '""', "null", None])
    yield judged("eq text", [f.EQ, "x", "\u00e9"], quoted("\u00e9"), quoted("e\u0301", "\u00c9", "\u00e9 "))
    yield judged("eq text with a BOM", [f.EQ, "x", "\ufeffa"], quoted("\ufeffa"), quoted("a"))
    yield judged("ne a number", [f.NE, "x", 0], ["1", "0.5"], ["0", "0.0", "true", '"1"', "null", None])
    yield judged("ne a bool", [f.NE, "x", True], ["false"], ["true", "0", None])
    yield judged("in", [f.IN, "x", ["EUR", 1, b"25e-1"]], ['"EUR"', "1.0", "2.50"], ['"eur"', "true", '["EUR"]', None])
    yield judged(
        "not_in", [f.NOT_IN, "x", ["root"]], ['"ada"', '""'], ['"root"', '["root"]', "0", "true", "null", None]
    )
    yield judged("not_in of two types", [f.NOT_IN, "x", ["root", 0]], ['"0"', "1"], ['"root"', "0.0", "false"])
    yield judged("starts_with", [f.STARTS_WITH, "x", "1."], quoted("1.", "1.x"), ["1.5", '"11"', '"x1."', '["1."]'])
    yield judged("ends_with", [f.ENDS_WITH, "x", ".csv"], quoted("a.csv"), quoted("a.csv\n", "a.CSV", ".csv.exe"))
    yield judged("contains", [f.CONTAINS, "x", "b"], quoted("abc"), ['"ac"', '["b"]', '{"b": 1}', None])
    yield judged("exists", [f.EXISTS, "x"], ["0", "false", '""', "[]", "{}"], ["null", None])
    yield judged("not_exists", [f.NOT_EXISTS, "x"], ["null", None], ["0", "false", '""', "[]", "{}"])
    short = ['"ab"', "[1, 2]", "[]", *quoted("\U0001f600\U0001f600")]
    yield judged("max_length", [f.MAX_LENGTH, "x", 2], short, ['"abc"', "[1, 2, 3]", "1", "{}", None])
    between = [f.ALL, [f.GT, "x", 0], [f.LT, "x", 9]]
    yield judged("all and any", [f.ANY, between, [f.NOT_EXISTS, "x"]], ["5", None], ["0", "9", '"5"'])


def _paths():
    yield judged("a nested key", [f.EQ, "x/a", 1], ['{"a": 1}'], ['{"a": 2}', "{}", '[{"a": 1}]', '"a"', None])
    yield judged("an index", [f.EQ, "x/1", 1], ["[0, 1]", '{"1": 1}'], ["[1]", "[1, 0]", "[]", '"11"'])
    yield judged("index 0", [f.EQ, "x/0", 1], ["[1]"], ["[]", "[0, 1]"])
    yield judged("no index with a leading zero", [f.EQ, "x/01", 1], ['{"01": 1}'], ["[1, 1]"])
    yield judged("no negative index", [f.EQ, "x/-1", 1], [], ["[1]"])
    yield judged("no index in other digits", [f.EQ, "x/\u0661", 1], [], ["[1, 1]"])
    failing = ["[]", '[{"p": 1}, {"p": 6}]', '[{"p": 1}, {}]', '[{"p": 1}, null]', '{"a": {"p": 1}}', '{"*": {"p": 1}}']
    yield judged("every element", [f.LTE, "x/*/p", 5], ['[{"p": 1}, {"p": 5}]'], [*failing, None])
    yield judged(
        "every element of every element",
        [f.LTE, "x/*/*", 5],
        ["[[1], [2, 3]]"],
        ["[[6], [1]]", "[[], [1]]", "[[1], 2]"],
    )
    absent = [None, "null", "{}", '{"a": null}']
    yield judged("not_exists below", [f.NOT_EXISTS, "x/a/b"], absent, ['{"a": {"b": 0}}', '"a"', "[]", '{"a": 1}'])
    yield judged("not_exists past the end", [f.NOT_EXISTS, "x/1"], ["[]", "[0]"], ["[0, 0]"])
    yield judged(
        "not_exists in every element", [f.NOT_EXISTS, "x/*/a"], ["[{}]", None], ["[]", '[{}, {"a": 1}]', "[1]"]
    )
    yield judged("exists below", [f.EXISTS, "x/a"], ['{"a": 0}'], ["1", "[]", "{}"])
    yield judged("no key is inherited", [f.EXISTS, "x/constructor"], ['{"constructor": 1}'], ["{}", "[]"])
    yield judged("__proto__ is a key", [f.NOT_EXISTS, "x/__proto__"], ["{}"], ['{"__proto__": {}}'])
    yield judged("an array has no length key", [f.EXISTS, "x/length"], [], ["[1]", '"a"'])
    star = root(cap("pay", [f.EXISTS, "*"]))
    yield vector("the arguments are no array", star, call({"*": 1}, "constraint_failed", link=0))
    dotted = root(cap("pay", [f.EQ, "a.b", 1]))
    yield vector("a dot is part of a key", dotted, call({"a.b": 1}), call({"a": {"b": 1}}, "constraint_failed", link=0))


def _places():
    inside = quoted("/data", "/data/", "/data/a/b.csv", "/data/.hidden", "/data/..a", "/data/%2e%2e", "/data/a b")
    outside = quoted("/data/../etc/x", "/database", "/data/a\\..\\..\\x", "/data/a\0", "/data/..", "/data/./a", "/")
    outside += quoted("/data//etc", "data/a", "/data/.. /x", "/data/a\n", "/data/\x7f", "/Data/a", "")
    yield judged("path_under", [f.PATH_UNDER, "x", "/data"], inside, [*outside, '["/data"]', None])
    yield judged("path_under the top", [f.PATH_UNDER, "x", "/"], quoted("/", "/a"), quoted("a", "//host", "/..", ""))
    yield judged("path_under, relative", [f.PATH_UNDER, "x", "out"], quoted("out/a"), quoted("/out/a", "../out/a"))

    base = "https://api.example.com"
    inside = quoted(*(base + rest for rest in ("/v1", "/v1/", "/v1/a%20b", "/v1?next=/../%2e", "/v1#x", "/v1/.known")))
    inside += quoted("HTTPS://API.Example.com/v1/a")
    rests = ["@other.example/v1", ".other.example/v1", "/v1/%2e%2e/admin", "/v10", ":8443/v1", ":443/v1", "/v1/a\tb"]
    rests += ["/v1/../admin", "/v1/..;/admin", "/v1/.", "/v1/./a", "/v1/.;a", "/v1/%2E./a", "/v1/a%2Fb", "/v1/%5c"]
    rests += ["/v1/%252e", "/v1/%00", "/v1/%1F", "/v1/%7f", "/v1/%c0%ae", "/v1/%", "/v1/%zz", "/v1\\..", "/v1/\u00e9"]
    rests += ["", "/V1", "?/v1", "#/v1", "./v1", "/v1\n", "/v1?a b"]
    outside = quoted(*(base + rest for rest in rests), "http://api.example.com/v1", "//api.example.com/v1", "/v1")
    outside += quoted("https://user@api.example.com/v1", " https://api.example.com/v1")
    yield judged("url_under", [f.URL_UNDER, "x", base + "/v1"], inside, [*outside, "1", None])
    inside, outside = quoted(base, base + "/", base + "/a", base + "?a"), quoted(base + "x", base + ":1")
    yield judged("url_under a host", [f.URL_UNDER, "x", base], inside, outside)

    inside = quoted("a@example.com", "a.b+c@EXAMPLE.com", "o'neil@example.com", "a" * 242 + "@example.com")
    outside = quoted("a@example.com.other.example", "a@other.example, b@example.com", "a@example.com\n", "@example.com")
    outside += quoted("a@other.example\r\nb@example.com", "a@sub.example.com", "a@other.example@example.com")
    outside += quoted("A <a@example.com>", "a%other.example@example.com", "other!a@example.com", '"a"@example.com')
    outside += quoted("a..b@example.com", "a@example.com.", "example.com", "a" * 243 + "@example.com")
    yield judged("email_domain", [f.EMAIL_DOMAIN, "x", "example.com"], inside, [*outside, '["a@example.com"]', None])
    yield judged("email_domain in ASCII", [f.EMAIL_DOMAIN, "x", "k.example"], [], quoted("a@\u212a.example"))


def _json():
    anything = root(cap())
    for name, texts in {
        "a repeated key": ['{"amount": 5, "amount": 5000}', '{"a": 1, "\\u0061": 1}', '{"x": [{"a": 1, "a": 1}]}'],
        "NaN and the infinities": [f'{{"x": {word}}}' for word in ("NaN", "Infinity", "-Infinity", "1e999", "-1e999")],
        "a number that would be rounded": [
            f'{{"x": {each}}}' for each in ("1e-999", "0.10000000000000001", "9007199254740993.0", "1e" + "9" * 30)
        ],
        "an integer of 101 digits": ['{"x": 1' + "0" * 100 + "}"],
        "a lone surrogate": ['{"x": "\\ud800"}', '{"\\uDC00": 1}', '{"x": ["\\udc00\\ud800"]}'],
        "nesting 65 deep": ['{"x": ' + "[" * 64 + "]" * 64 + "}"],
        "text that is not JSON": ["", "{", "{} {}", '{"x": 01}', '{"x": 1,}', "\ufeff{}", '{"x": "\n"}'],
    }.items():
        yield vector(name, anything, *(call(text, "invalid_json") for text in texts))
    fine = [
        '{"x": ' + "[" * 63 + "]" * 63 + ', "y": []}',
        '{"x": -' + "9" * 100 + "}",
        '{"x": "\\ud83d\\ude00\\\\ud800"}',
    ]
    yield vector("JSON at its limits", anything, *map(call, fine), call(' {"x": [1.50, 1E+2, 0e999]}\n'))
    yield vector("arguments that are no object", anything, *(call(each, "invalid_call") for each in ("[]", "1", '"a"')))


def _links():
    def upto(bound, **more):
        return cap("pay", [f.LTE, "n", bound], **more)

    chain = root(upto(100)).then(upto(10)).then(upto(50))
    yield vector(
        "the first link that objects is named",
        chain,
        call({"n": 10}, paid_by=["pay"] * 3),
        call({"n": 11}, "constraint_failed", link=1),
        call({"n": 101}, "constraint_failed", link=0),
    )
    yield vector("an empty link allows nothing", root(cap()).then(), call(expect="method_not_allowed", link=1))
    yield vector(
        "a child's wider pattern and bound gain nothing",
        root(upto(100)).then(cap()),
        call({"n": 100}, paid_by=["pay", "**"]),
        call({"n": 101}, "constraint_failed", link=0),
        call({"n": 1}, "method_not_allowed", method="other", link=0),
    )
    yield vector(
        "capabilities are alternatives, in order",
        root(cap("other"), cap("p*", [f.LTE, "n", 1]), upto(5), cap("*", [f.LTE, "n", 9])),
        *(call({"n": n}, paid_by=[name]) for n, name in ((1, "p*"), (5, "pay"), (9, "*"))),
        call({"n": 10}, "constraint_failed", link=0),
    )
    yield vector(
        "allowed params",
        [root(cap(allowed_params=["a", "b"])), root(cap(allowed_params=[]))],
        call({"a": {"c": 1}}),
        call(),
        call({"a": 1, "c": None}, "constraint_failed", link=0),
        call(token=1),
        call({"a": 1}, "constraint_failed", token=1, link=0),
    )
    yield vector(
        "a middle link expires, and a later expiry gains nothing",
        root(cap()).then(cap(), expires=NOW + 10).then(cap(), expires=NOW + 999_999),
        call(),
        call(now=NOW + 9.5),
        call(expect="expired", now=NOW + 10, link=1),
        call(expect="expired", method="other", now=NOW + 86400, link=0),
    )
    yield vector(
        "not before",
        root(cap(), not_before=NOW + 5).then(cap(), not_before=NOW + 10).then(cap(), not_before=0),
        call(expect="not_yet_valid", link=0),
        call(expect="not_yet_valid", now=NOW + 5, link=1),
        call(expect="not_yet_valid", now=NOW + 9.5, link=1),
        call(now=NOW + 10),
    )
