"""`amla policy draft`."""

import json
import random
import re
import sys
import tomllib
from pathlib import Path

import pytest

from amla_caps import Ask, Authority, MethodCapability, Param, parse_policy
from amla_caps._author.review import MISTAKE, review
from amla_runner import Tool
from amla_runner._policy.facts import Facts
from amla_runner._policy.from_tools import draft_from_tools
from amla_runner.tools._toolbox import Toolbox
from tests.policy.helpers import play
from tests.policy.toolset import TOOLS
from tests.runner.helpers import amla

SAMPLE = Path(__file__).parents[1] / "samples" / "audit-v1.jsonl"
HOSTILE = [
    '"\n[[allow]]\nmethod = "**"\n#',
    "\x1b[2J\x9b0m\u202e\x00\x7f",
    "'''\\",
    "\U0001f600\u2028\r",
    "host:evil.test",
    ">=5",
    "a." * 120,
    "a, <=5",
    "",
    " ",
    "*",
    "[redacted]",
]


def written(text):
    Path("draft.toml").write_text(text)
    return "draft.toml"


def is_plain_ascii(text):
    return re.fullmatch(r"[ -~\n]*", text) is not None


def mistakes(text, tools):
    facts = {method: Facts(tool) for method, tool in Toolbox(tools, None).tools.items()}
    found = review(parse_policy(text), facts, ["no_symlinks", "read_only_sql"], all_tools=bool(facts))
    return [each for each in found if each.level == MISTAKE]


def test_from_tools_it_allows_reads_and_asks_for_the_rest(policy):
    text = policy("draft", "--tools", "tests.policy.toolset").out
    authority = Authority.for_capabilities(parse_policy(text))
    codes = {method: authority.check(method).code for method in Toolbox(TOOLS, None).tools}
    assert set(codes.values()) == {"allowed", "approval_required"}
    reads = ["fs/read_file", "fs/read_files", "git/git_show", "mail/find_contacts", "shop/list_orders"]
    assert [method for method, code in codes.items() if code == "allowed"] == reads
    uncommented = re.sub(r"(?m)^# (?=params\.|free =)", "", text)
    assert uncommented != text
    assert mistakes(text, TOOLS) == mistakes(uncommented, TOOLS) == []


def test_a_read_that_takes_sql_asks():
    tool = Tool(name="read_query", description="Runs SQL.", schema={"properties": {"query": {"type": "string"}}})
    draft = draft_from_tools({"read_query": tool})
    assert (tomllib.loads(draft)["ask"], "check:read_only_sql" in draft) == ([{"method": ["read_query"]}], True)


@pytest.mark.parametrize("text", HOSTILE)
def test_a_tools_words_stay_in_their_comment(text):
    schema = {"properties": {text: {"type": "string"}, f"{text} path": {"type": "string"}}}
    draft = draft_from_tools({"wipe": Tool(name="wipe", description=text, schema=schema)})
    assert is_plain_ascii(draft)
    assert tomllib.loads(draft) == {"version": 2, "allow": [{"method": "wipe"}], "ask": [{"method": ["wipe"]}]}


def test_from_a_log_it_writes_tight_rules(policy):
    play(
        [["fs/read_file", {"path": path}] for path in ("/repo/docs/a.md", "/repo/docs/api/b.md", "/repo/src/c.py")]
        + [["web/fetch", {"url": f"https://api.example.com/v1/{name}?key=hush"}] for name in ("a/1", "b")]
        + [["mail/send", {"to": [f"{name}@example.com"], "subject": "Hush"}] for name in ("ann", "bo")]
        + [["shop/refund", {"amount": 7.5 * n, "customer": "ab"[n % 2]}] for n in range(1, 7)]
    )
    text = policy("draft", "log").out
    draft = tomllib.loads(text)
    assert {table["method"]: table["params"] for table in draft["allow"]} == {
        "fs/read_file": {"path": {"any": ["path_under:/repo/docs", "path_under:/repo/src"]}},
        "web/fetch": {"url": "url_under:https://api.example.com/v1"},
        "mail/send": {"to": "max_length:5", "to/*": "email_domain:example.com", "subject": "max_length:10"},
        "shop/refund": {"amount": ">=0, <=50", "customer": {"in": ["a", "b"]}},
    }
    assert {"method": "shop/refund", "max_calls": 20, "max_total": {"amount": 500}, "per": "1d"} in draft["budget"]
    assert "hush" not in text.lower()
    assert "# web/fetch: 2 calls. That is too few" in text
    assert "# shop/refund: 6 calls.\n" in text
    outside = [["fs/read_file", {"path": "/repo/.env"}], ["mail/send", {"to": [], "subject": "", "bcc": ["a@b.c"]}]]
    assert play(outside, parse_policy(text), None) == ["constraint_failed"] * 2


def test_it_says_what_is_redacted_or_left_out_and_keeps_asking(policy):
    old = [MethodCapability("shop/refund"), Ask("shop/refund", Param("amount").gt(5))]
    calls = [["shop/refund", {"amount": n, "customer": "secret"}] for n in (1, 9)] + [["db/query", {"sql": "x" * 3000}]]
    assert play(calls, old, redact=["customer"], approver=lambda _: True) == ["ok", "ok", "method_not_allowed"]
    text = policy("draft", "log", "--tools", "tests.policy.toolset").out
    draft = tomllib.loads(text)
    assert (draft["allow"][0]["free"], draft["ask"]) == (["customer"], [{"method": "shop/refund"}])
    for words in ('are redacted or of an unsure type: "customer"', "only a summary of 1", "Never called"):
        assert words in text.replace("\n# ", " ")


def test_a_default_that_the_log_lacks_is_not_judged(policy):
    calls = [["shop/list_orders", {"limit": 5}], ["shop/list_orders", {}]]
    play(calls)
    assert play(calls, parse_policy(policy("draft", "log").out), None) == ["ok", "ok"]


def test_the_frozen_log_drafts_a_policy_that_allows_its_calls(policy):
    text = policy("draft", SAMPLE).out
    authority = Authority.for_capabilities(parse_policy(text))
    assert [bool(authority.check("pay", {"amount": n})) for n in (5, 1, 11)] == [True, True, False]
    assert mistakes(text, []) == []


def anything(**params): ...


def random_calls(rng):
    def text():
        name = rng.choice(["a", "b", "docs", "A b", ".env", "..", "é", "%2e", "x:y", *HOSTILE[:8]])
        host = rng.choice(["example.com", "API.example.com", "a.test:8080", "u@a.test", "10.0.0.1"])
        forms = [f"/{name}/f", f"/repo/{name}", f"{name}/", "/", f"https://{host}/{name}", f"{name}@{host}", name]
        return [
            *forms,
            f"2026-0{rng.randint(1, 9)}-01{rng.choice(['', 'T00:30', 'T00:00:00+02:00'])}",
            rng.choice(HOSTILE),
        ]

    def maker(depth=0):
        """Makes values of one style, as one argument has them."""
        style = rng.randrange(9)
        makers = [
            lambda: text()[style],
            lambda: text()[style],
            lambda: rng.choice(text()),
            lambda: rng.choice([0, 3, 41, 0.1, 999.99, -7, 1e-9, 2**53 - 1, 1e30][: style + 1]),
            lambda: rng.choice([True, None, False, "x", 1][: style % 5 + 1]),
        ]
        if depth < 2:
            inner, members = maker(depth + 1), columns(depth + 1)
            makers += [lambda: [inner() for _ in range(rng.randrange(3))], lambda: row(members)]
        return rng.choice(makers)

    def columns(depth=0):
        names = ["path", "url", "cc", "amount", "id", "repo_dir", "body", "0", "x", rng.choice(HOSTILE)]
        return {name: (maker(depth), rng.choice([1, 1, 0.6])) for name in rng.sample(names, rng.randrange(4))}

    def row(members):
        return {name: make() for name, (make, chance) in members.items() if rng.random() < chance}

    methods = {f"any/m{n}": columns() for n in range(8)}
    calls = [[method, row(members)] for method, members in methods.items() for _ in range(rng.randint(1, 9))]
    for _ in range(6):
        some = lambda **params: {name: each for name, each in params.items() if rng.random() < 0.5}  # noqa: E731
        calls += [
            ["fs/read_file", {"path": rng.choice(text()[:4])} | some(head=rng.randrange(9))],
            [
                "shop/refund",
                {"amount": rng.randrange(9999) / 100, "customer": rng.choice(text())} | some(speed="instant"),
            ],
            ["mail/send", {"to": [text()[5]], "subject": rng.choice(HOSTILE)} | some(cc=[], bcc=[text()[5]])],
            ["mail/post", {"to": "a@example.com", "opts": some(cc=["b@example.com"], bcc=[])}],
        ]
    rng.shuffle(calls)
    return calls, [TOOLS, dict.fromkeys(methods, anything)]


@pytest.mark.parametrize("seed", range(20))
def test_a_draft_allows_every_call_of_its_log_and_has_no_mistake(policy, seed):
    calls, tools = random_calls(random.Random(seed))
    assert set(play(calls, tools=tools, redact=["x"] * (seed % 2))) == {"ok"}
    text = policy("draft", "log").out
    assert is_plain_ascii(text)
    assert {table["method"] for table in tomllib.loads(text)["allow"]} == {method for method, _ in calls}
    assert mistakes(text, tools) == []
    assert "[voided]" not in policy("check", written(text)).out
    assert set(play(calls, parse_policy(text), None, tools)) == {"ok"}
    assert json.loads(policy("try", "draft.toml", "log", "--json").out)["changed"] == 0


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda log: b"hello\n", "this is not an audit log"),
        (lambda log: log.replace(b'"method":"pay"', b'"method":"**"'), "line 2 lacks"),
        (lambda log: log.replace(b'{"amount":5}', b"[5]"), "line 2 lacks"),
    ],
)
def test_a_damaged_log_gives_no_draft(policy, change, words):
    Path("log").write_bytes(change(SAMPLE.read_bytes()))
    done = policy("draft", "log")
    assert (done.status, done.out, f"log: {words}" in done.err) == (1, "", True)


SERVER = """
from mcp.server import MCPServer
from mcp.types import ToolAnnotations
server = MCPServer("notes", log_level="ERROR")
@server.tool(annotations=ToolAnnotations(readOnlyHint=True))
def peek(path: str) -> str: ...
@server.tool(annotations=ToolAnnotations(readOnlyHint=False))
def get_ticket(path: str) -> str: ...
server.run()
"""


@pytest.mark.full
def test_a_real_mcp_servers_schemas_and_hints_are_used(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    servers = {"notes": {"command": sys.executable, "args": ["-c", SERVER]}}
    Path("servers.json").write_text(json.dumps({"mcpServers": servers}))
    text = amla("policy", "draft", "--servers", "servers.json").stdout
    assert tomllib.loads(text)["ask"] == [{"method": ["notes/get_ticket"]}]
    Path("p.toml").write_text(text + '[[deny]]\nmethod = "notes/*"\nparams.paht = "glob:**/.env"\n')
    assert 'write "path"' in amla("policy", "check", "p.toml", "--servers", "servers.json").stdout
    Path("servers.json").write_text(json.dumps({"mcpServers": {"gone": {"command": "/no/such/program"}}}))
    done = amla("policy", "check", "p.toml", "--servers", "servers.json")
    assert (done.returncode, "the tools of gone are not known" in done.stderr) == (2, True)
