"""The page's reader of policies against the Python one."""

import random
import re

import cbor2
import pytest

from amla_caps import Chain, MemoryLedger, PolicyError, PublicKey, SigningKey, Verifier, mint, parse_policy
from amla_caps._author.entries import with_host
from amla_caps._author.rules import Ask
from tests.caps import forge
from tests.web import node

pytestmark = pytest.mark.full

RULES = ['">0, <=100"', '"< 0.1"', '">=9007199254740993"', '"==1e30"', '"!=root, !=admin"', '"EUR"', '"é"', "true"]
RULES += [
    "5",
    "0.1",
    "1_000.50",
    "9007199254740993",
    '["a", 1, false]',
    '["100"]',
    '"startswith:A-"',
    '"ends_with:.csv"',
]
RULES += ['"contains:1.00000000000000001"', '"max_length:80"', '"exists:true"', '"exists:false"', '"path_under:/data"']
RULES += ['"url_under:https://a.example/v1"', '"email_domain:example.com"']
BAD_RULES = ['"<=1,000"', '"=<5"', '"100"', '"true"', '"New York"', '"https://a.example"', '[">0"]', "[]", "[[1]]"]
BAD_RULES += ["{ a = 1 }", '"path_under:/a, endswith:b"', '"path_under:/a/.."', '"contains:"', '"contains: a"', '""']
BAD_RULES += ["0.10000000000000001", "nan", "inf", "2020-01-01", '"exists:yes"', '"max_length:-1"', '">a"', '"<1e999"']
LINES = ["max_calls = 0", "max_calls = 20.0", 'max_calls = 1\nper = "15m"', "max_total = { n = 0.3 }\nper = 60"]
LINES += ['name = "shop/*"', 'name = "other"', "allowed_params = []", 'params = [{ n = ">0" }, { n = "<9" }]']
LINES += [f'approvers = ["{forge.public_text("approver")}"]', "params = {}", 'params = { "list/*/n" = 1 }']
BAD_LINES = [
    "max_calls = -1",
    "max_calls = 1.5",
    'max_calls = "5"',
    "max_total = { n = -1 }",
    'per = "1d"',
    "calls = 1",
]
BAD_LINES += [
    'approvers = ["me"]',
    "approvers = []",
    'name = ""',
    'params = { "a*" = 1 }',
    'params = "n"',
    "max_calls =",
]


RULES += ['"path_under:/data/"', '"email_domain:Example.COM"', '"url_under:https://a.example/"', '[1, 1.0, "a", "a"]']
LINES += ['allowed_params = ["\U0001f600", "\uffff", "b", "a", "a"]', "max_total = {}"]
BAD_LINES += ['allowed_params = ["a/b"]']

NEW_RULES = ['"glob:**/.env*"', '"glob:/a/"', '"host:*.A.example"', '"check:sql"', '"from:known"', '">=2027-01-15"']
NEW_RULES += ['">2027-01-15, <2027-02-01T00:00Z"', '"==2027-01-15"', '"!=2027-01-15T12:00:00.123456789+01:00"']
NEW_RULES += ["2027-01-15", "2027-01-15T12:00:00Z", "2027-01-15 12:00:00.25-05:00", "{ links = [] }", '{ in = [">0"] }']
BAD_NEW_RULES = ['"glob:*.{a,b}"', '"host:a.example:80"', '"from:unknown"', '"check:1"', '">=2027-02-30"', "2027-02-30"]
BAD_NEW_RULES += [
    '">2027-01-15T12:00"',
    "2027-01-15T12:00:00",
    "12:00:00",
    '"path_under:/a/*"',
    '["glob:*"]',
    '["!=/a"]',
]
BAD_NEW_RULES += [
    '"!=/a"',
    "{}",
    "{ any = [] }",
    "{ all = 1 }",
    '{ in = "a" }',
    "{ not = 1, in = [1] }",
    "[2027-01-15]",
]
VOIDING_RULES = [
    '"glob:*.a,*.b"',
    '"path_under:/a; /b"',
    '"startswith:a/*"',
    '"endswith:*.a"',
    '"endswith:.a|.b"',
    '["*.a"]',
]
NEW_LINES = [
    'free = ["b", "a"]',
    "free = []",
    'after = "seen"',
    'after = ["seen", "host", "seen"]',
    "after = []",
    'by = "a/b"',
]
NEW_LINES += [
    "max_calls = 2",
    "max_calls = 2",
    'max_total = { "sum/*" = 1 }',
    'allowed_params = ["n"]',
    'name = "a, b"',
]
NEW_LINES += [f'approvers = ["{forge.public_text("second approver")}", "{forge.public_text("approver")}"]']
BAD_NEW_LINES = ['after = "unknown"', 'by = "a/*"', 'free = "a"', 'free = ["*"]', "after = 1", "version = 2"]
SOURCES = [
    '{ method = "a.b" }',
    '{ method = ["a", "b"], result = "*/to" }',
    '[{ method = "a" }, { method = "b" }, { method = "a" }]',
]
BAD_SOURCES = [
    '"given"',
    "[]",
    '{ result = "a" }',
    "{ method = [] }",
    '{ method = "a", path = "b" }',
    '{ method = "a", result = 1 }',
]


def drawn_policy(chooser):
    """A policy of version 2, which may have a mistake."""

    def pick(good, bad):
        return chooser.choice(bad if chooser.random() < 0.03 else good)

    def rule(depth=0):
        key = chooser.choice(["any", "all", "not", "optional", "links"])
        if depth > 2 or chooser.random() < 0.6:
            return pick(RULES + NEW_RULES * 2, BAD_RULES + BAD_NEW_RULES)
        if key in ("any", "all"):
            return f"{{ {key} = [{', '.join(rule(depth + 1) for _ in range(chooser.randint(1, 3)))}] }}"
        return f"{{ {key} = {rule(depth + 1)} }}"

    def params():
        return (
            "{ " + ", ".join(f'"{path}" = {rule()}' for path in chooser.sample(["n", "a/b", "list/*", "*"], 2)) + " }"
        )

    kind = chooser.choice(["allow", "allow", "deny", "ask", "budget"])
    lines = [f"version = {pick(['2'] * 9 + ['2.0'], ['1', 'true', '2.5'])}", "allow = []" * (kind != "allow")]
    lines += ["[sources]", f"known = {pick(SOURCES, BAD_SOURCES)}", "[labels]", "host = []"]
    lines += ["seen = " + pick(['"a.*"', '["a", "b"]', '["a", "a"]'], ["1", '"a b"', "{}"]), f"[[{kind}]]"]
    lines += ["method = " + pick(['"a"', '["a", "mcp:b"]', '["a"]'], ["[]", "[1]"])]
    lines += ["params = " + chooser.choice(["{}", params(), params(), f"[{params()}, {params()}]"])]
    lines += [
        "max_calls = 1" * (kind == "budget"),
        *(pick(NEW_LINES, BAD_NEW_LINES) for _ in range(chooser.choice([0, 1, 1, 2]))),
    ]
    return "\n".join(lines)


def policies(rules, lines, whole):
    lines = [*lines, *(f"params = {{ n = {rule} }}" for rule in rules)]
    return [*whole, *(f'[[allow]]\nmethod = "mcp:shop.*"\n{line}\n' for line in lines)]


def policy_fields(chain):
    links = [cbor2.loads(link[2]) for link in cbor2.loads(chain.to_bytes())[1]]
    return [{key: link[key] for key in link if key == 4 or 11 <= key <= 15} for link in links]


def accepted_by_both(texts, folder):
    """Whether each is a policy. Both must sign the same fields for it, or both refuse it."""
    key, verdicts = SigningKey.generate(), []
    for text, answer in zip(texts, node.answers("policies", texts, folder), strict=True):
        try:
            entries = parse_policy(text)
        except PolicyError as error:
            assert answer is None, f"{text}\n{error}"
        else:
            assert answer is not None, text
            root = PublicKey.from_text(answer["root"])
            Verifier([root]).authenticate(answer["token"])
            entries = [
                with_host(each, root.to_bytes()) if isinstance(each, Ask) and not each.approvers else each
                for each in entries
            ]
            ours = mint(key, holder=key.public_key, capabilities=entries, ttl=60, ledger=MemoryLedger().id)
            assert policy_fields(Chain.from_text(answer["token"])) == policy_fields(ours) * 2, text
        verdicts.append(answer is not None)
    return verdicts


def test_a_policy_means_the_same_in_both_and_python_accepts_what_typescript_signs(tmp_path):
    good = policies(RULES, LINES, ["allow = []", "version = 1\nallow = []", "version = 2\nallow = []"])
    wholes = ["", "version = 3\nallow = []", "[allow]", '[[allow]]\nmethod = "a b"', "allow = []\ndeny = []"]
    bad = policies(BAD_RULES + NEW_RULES, [*BAD_LINES, "free = []"], [*wholes, '[[allow]]\nmethod = ["a", "b"]'])
    assert accepted_by_both(good + bad, tmp_path) == [True] * len(good) + [False] * len(bad)


def test_both_refuse_in_version_2_a_pattern_that_would_be_read_as_one_text(tmp_path):
    sound = ['["*"]', '["2 * 3"]', '{ in = ["*.a"] }', '"startswith:*"', '"endswith:a,b"', '"path_under:/a,b"']
    texts = [f"version = 2\n{text}" for text in policies(sound + VOIDING_RULES, [], [])]
    assert accepted_by_both(texts, tmp_path) == [True] * len(sound) + [False] * len(VOIDING_RULES)


def test_both_read_the_policies_of_the_manual_alike(tmp_path):
    pages = "".join(path.read_text("utf-8") for path in sorted((node.ROOT / "docs").glob("*.md")))
    texts = [text for text in re.findall(r"```toml[^\n]*\n(.*?)```", pages, re.S) if "[[allow]]" in text]
    assert sum(accepted_by_both(texts, tmp_path)) >= 3


def test_both_read_generated_policies_of_version_2_alike(tmp_path):
    chooser = random.Random(1)
    verdicts = accepted_by_both([drawn_policy(chooser) for _ in range(600)], tmp_path)
    assert 150 < sum(verdicts) < 450
