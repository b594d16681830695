"""The library's verdicts against the naive model's, on texts that are built from awkward pieces."""

import random
import re
import unicodedata
from collections import Counter

import pytest

from amla_caps import MemoryLedger, PublicKey, SigningKey, Verifier
from tests.caps import forge as f
from tests.caps import model, model_text
from tests.caps.model_text import DOUBT, FAIL, PASS

NAMES = [
    "a",
    "a",
    "b",
    "repo",
    "repo",
    ".env",
    "x.py",
    "A",
    "Repo",
    "C:",
    "~",
    "\u00e9",
    "e\u0301",
    "\u00df",
    "ss",
    "\u03c2",
]
ODD = [
    ".",
    "..",
    " ",
    ":",
    ":x",
    "*",
    "**",
    "?",
    "/",
    "\\",
    "%",
    "%2e",
    "%2F",
    "%61",
    "%25",
    "%c3",
    "%20",
    "%3a",
    ";",
    "\n",
]
ODD += [
    "\u200b",
    "\u00ad",
    "\uff0f",
    "\uff0e",
    "\uff41",
    "\uff0a",
    "\u212a",
    "\u0130",
    "\u2100",
    "\u00a0",
    "\ufeff",
    "\x7f",
    "a" * 255,
]
HOSTS = [
    "a.example",
    "a.example",
    "b.a.example",
    "ba.example",
    "A.Example",
    "other.example",
    "192.0.2.1",
    "192.0.2.01",
    "0x1",
    "1",
    "[::1]",
]
HOST_ODD = [
    ".",
    "..",
    ":",
    ":443",
    "@",
    "u@",
    "?",
    "#",
    "\\",
    "/",
    "//",
    "://",
    " ",
    "%2e",
    "\u212a",
    "\u3002",
    "_",
    "-",
    "\n",
    "\u0661",
    "a" * 244,
]
SCHEMES = ["https://", "https://", "https://", "HTTP://", "", "", "//", "file://", "git+ssh://", "https:", "https:/"]
WORDS = [
    "a",
    "ab",
    "example",
    "a.example",
    "txt",
    "JS",
    "j\u017f",
    "1",
    "255",
    "1.2.3",
    "\u0661",
    "\u00e9",
    "_",
    "-",
    "http",
    "a" * 31,
]
WORDS += [
    ".",
    ".",
    ".",
    "..",
    "\\.",
    "[.]",
    "(DoT}",
    "[dot",
    "\u3002",
    "\uff0e",
    "\uff61",
    " ",
    " ",
    "\n",
    "\u00a0",
    "\ufeff",
    "\u2026",
    "\uff0c",
]
WORDS += [
    "https://",
    "//",
    "\\\\",
    "/",
    "/",
    ":",
    ":80",
    "Http:",
    "http\u017f:",
    "javascript:",
    "data:",
    "data:a/",
    "+",
    "@",
    "@a.",
    "wWw.",
    "?",
    "#",
]
WORDS += ["&#", "&#4", "&#X", "&sol;", "&Period;", "&colon;", *"<>\"'`()[]{}|*~!,;", "\u00bb", "\u2019", "\U0001f600"]


def spoilt(rng, pieces, odd):
    for _ in range(rng.choice([0, 0, 1, 1, 2, 3])):
        pieces.insert(rng.randint(0, len(pieces)), rng.choice(odd))
    return "".join(pieces)


def a_path(rng):
    pieces = [piece for _ in range(rng.randint(0, 3)) for piece in ("/", rng.choice(NAMES))]
    return spoilt(rng, pieces[rng.randint(0, 1) :], ODD)


def a_url(rng):
    rest = rng.choice(["", "", "/", "/repo", "/repo", "/Repo/a"]) + rng.choice(["", "", a_path(rng)])
    return spoilt(rng, [rng.choice(SCHEMES), rng.choice(HOSTS), rest], HOST_ODD)


def an_address(rng):
    return spoilt(rng, [rng.choice(["a", "a.b", "o'n+1", ""]), "@", rng.choice(HOSTS)], [*HOST_ODD, ",", "<"])


def a_time(rng):
    pieces = [
        rng.choice(["2024-02-28", "2024-02-29", "2024-03-01", "2023-02-29", "0001-01-01", "0000-01-01", "9999-12-31"])
    ]
    if rng.random() < 0.8:
        pieces += [rng.choice("TTt "), rng.choice(["00:00", "11:59", "12:00", "13:59", "14:00", "23:59", "24:00"])]
        pieces += [rng.choice(["", ":00", ":59", ":60", ":00.5", ":59.999999999", ":00.0000000001"])]
        pieces += [rng.choice(["", "", "Z", "z", "+01:00", "-00:01", "+23:59", "-24:00", "+01"])]
    return "".join(pieces) if rng.random() < 0.8 else spoilt(rng, pieces, ["\n", " ", "0", "\u0661", ".", "Z"])


def a_text(rng):
    return "".join(rng.choices(WORDS, k=rng.randint(1, 9)))


FOLDERS = [
    "/",
    "/repo",
    "/repo/a",
    "repo",
    "C:/a",
    "/\u00e9",
    "/ss",
    "~/a",
    "/a.",
    "/a:x",
    "/%61",
    "/\uff41",
    "/\u200b",
    "/a\uff0fb",
]
PATTERNS = [
    "**",
    "*",
    "**/.env*",
    "/repo/**/*.py",
    "/*/a",
    "a/**",
    "**/a/**/b",
    "C:/*",
    "/a*a",
    "**/*\u00e9",
    "**/*:x",
    "/**",
    "**/\uff0a",
]
BASES = [
    "https://a.example",
    "https://a.example/repo",
    "https://a.example:443/repo/a",
    "http://192.0.2.1/%61;b",
    "https://[::1]/repo",
]
MOMENTS = ["2024-02-29", "2024-02-29T00:00:00.5Z", "2024-03-01T01:00+01:00", "0001-01-01T00:00+23:59"]
KINDS = {
    "path_under": (a_path, [[f.PATH_UNDER, each] for each in FOLDERS]),
    "glob": (a_path, [[f.GLOB, each] for each in PATTERNS]),
    "host": (a_url, [[f.HOST, each] for each in ("a.example", "*.a.example", "192.0.2.1", "*.example")]),
    "url_under": (a_url, [[f.URL_UNDER, each] for each in BASES]),
    "email_domain": (an_address, [[f.EMAIL_DOMAIN, each] for each in ("a.example", "1")]),
    "times": (a_time, [[code, each] for code in (f.EARLIER, f.UNTIL, f.LATER, f.SINCE) for each in MOMENTS]),
    "links": (a_text, [[f.NO_LINKS], [f.LINKS, [f.HOST, "*.example"]]]),
}


def granted(chain, **options):
    verifier = Verifier([PublicKey(f.public("root"))], ledger=MemoryLedger(), clock=lambda: f.NOW, **options)
    return verifier.verify(chain.to_bytes(), SigningKey(f.seed(chain.holder)))


def judge_by(test):
    """Gives the library's verdict on a value, as an allow, a deny and an allow of the negation show it together."""
    constraint = f.at("x", test)
    held = granted(
        f.root(
            f.cap("allow", constraint),
            f.cap("not", [f.NOT, "x", test]),
            f.cap("deny"),
            denies=[f.cap("deny", constraint)],
        )
    )

    def verdict(value):
        passes, negation_passes, spared = (
            held.check(method, {"x": value}).allowed for method in ("allow", "not", "deny")
        )
        assert negation_passes == spared and not (passes and negation_passes), (test, value)
        return PASS if passes else FAIL if spared else DOUBT

    return verdict


@pytest.mark.parametrize("kind", KINDS)
def test_each_verdict_is_the_models_and_no_value_passes_with_its_negation(kind, seed=0, count=1200):
    rng, (make, tests), seen = random.Random(seed), KINDS[kind], Counter()
    for test in tests:
        verdict = judge_by(test)
        for value in (make(rng) for _ in range(count // len(tests))):
            expected = model.verdict(test, value)
            assert verdict(value) == expected, (test, value)
            seen[expected] += 1
    assert min(seen[FAIL], seen[DOUBT], seen[PASS]) >= 10, seen


RESPELLINGS = [
    lambda path: path.swapcase(),
    lambda path: unicodedata.normalize("NFD", path),
    lambda path: path.replace(".", "%2e"),
    lambda path: path.replace("a", "\u200ba"),
    lambda path: path + "/",
]


@pytest.mark.parametrize("kind", ["path_under", "glob"])
def test_no_other_spelling_of_a_path_that_passes_fails(kind, seed=0, count=1500):
    """This holds the specification itself to its promise, which no comparison with the model can do."""
    rng, tests, passed = random.Random(seed), KINDS[kind][1], 0
    for test in tests:
        verdict = judge_by(test)
        # The test's own operand is the likeliest start for a path that passes.
        paths = (
            rng.choice([a_path(rng), re.sub(r"\*+", lambda _: spoilt(rng, ["a"], ODD), test[1])])
            for _ in range(count // len(tests))
        )
        for path in {each for each in paths if model.verdict(test, each) == PASS}:
            passed += 1
            assert [each for respell in RESPELLINGS if verdict(each := respell(path)) == FAIL] == [], (test, path)
    assert passed > 25


def test_the_links_of_a_text_are_the_models(seed=0, count=4000):
    rng, asked, total = random.Random(seed), set(), 0
    held = granted(
        f.root(f.cap("a", [f.LINKS, "x", [f.CHECK, "note"]])), checks={"note": lambda link: asked.add(link) or True}
    )
    for text in (a_text(rng) for _ in range(count)):
        asked.clear()
        assert held.check("a", {"x": text})
        assert asked == set(model_text.links(text)), text
        total += len(asked)
    assert total > count / 4
