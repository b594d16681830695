"""`amla policy check`, and the same checks when a sandbox starts."""

import gc
import json
import logging
import subprocess
import sys
import weakref
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from amla_caps import (
    Authority,
    Deny,
    MethodCapability,
    Param,
    PolicyError,
    SigningKey,
    Verifier,
    load_policy,
    mint,
    parse_policy,
)
from amla_caps._author.review import CODES, review
from amla_runner import Sandbox, Tool, create_sandbox_tool
from amla_runner._policy import checking, start
from amla_runner._policy.facts import Facts, QuickFacts
from amla_runner.tools._toolbox import Toolbox
from tests.policy.helpers import toml
from tests.policy.toolset import TOOLS
from tests.runner.helpers import ENV, amla

WITH_TOOLS = ("--tools", "tests.policy.toolset")
KEY = SigningKey(bytes(32)).public_key


ALL = "v2 | allow ** | "
# A policy, the level and code of its one finding, and a part of the mend.
WRONG = [
    ("allow git/git_shwo", "mistake unknown_method", '"git/git_show"'),
    (ALL + 'deny fs/read_file; params.path = "check:no_symlinks"', "mistake weak_exclusion", "{ not = "),
    (
        ALL + 'deny fs/read_file; params.path = { all = ["glob:**/.env", "glob:**/*.pem"] }',
        "warning joined_tests",
        "any",
    ),
    (ALL + "deny git_push", "mistake unknown_method", '"git/git_push"'),
    (ALL + "deny git/gti_p*", "mistake unknown_method", '"git/git_p*"'),
    (ALL + "deny bank/**", "mistake unknown_method", "fs/read_file"),
    ('v2 | labels; untrusted = ["wbe/**"] | allow **', "mistake unknown_method", '"web/**"'),
    ('allow mail/send; params.bbc = "exists:false"', "mistake unknown_argument", '"bcc"'),
    ('allow mail/post; params."opts.bcc" = "exists:false"', "mistake unknown_argument", '"opts/bcc"'),
    ('allow mail/post; params.bcc = "exists:false"', "mistake unknown_argument", '"opts/bcc"'),
    (ALL + 'deny shop/refund; params.sum = ">100"', "warning unknown_argument", "amount"),
    (ALL + "budget shop/refund; max_total = { amonut = 5 }", "mistake unknown_argument", '"amount"'),
    (ALL + "budget shop/*; max_total = { amount = 5 }", "mistake unknown_argument", "leave shop/list_orders out"),
    ('v2 | allow fs/read_file; params.path = "path_under:/a"; free = ["haed"]', "mistake unknown_argument", '"head"'),
    (ALL + 'deny shop/refund; params.speed = "instnat"', "mistake unknown_value", '"instant"'),
    ('allow mail/send; params."to/*" = "email_domain:example.com"', "warning unnamed_argument", '"cc/*"'),
    ('allow shop/refund; params.amount = ">0, <=9"', "advice unnamed_argument", '"speed"'),
    (
        'v2 | allow mail/post; params."opts/cc/*" = "email_domain:a.com"; free = ["to"]',
        "warning unnamed_argument",
        '"opts/bcc/*"',
    ),
    (
        'v2 | allow git/git_add; params."files/*" = "startswith:docs/"; free = ["repo_path"]',
        "mistake weak_prefix",
        '"path_under:docs"',
    ),
    ('allow web/fetch; params.url = "startswith:https://a.com"', "mistake weak_prefix", '"url_under:https://a.com"'),
    ('allow db/query; params.sql = "startswith:SELECT"', "warning weak_prefix", "read_only_sql"),
    (ALL + 'deny db/query; params.sql = "contains:DROP"', "warning weak_prefix", "read_only_sql"),
    ('allow mail/post; params.to = "endswith:@a.com"', "warning weak_prefix", "email_domain:a.com"),
    ('v2 | allow fs/read_file; params.path = { not = [".env"] }', "mistake weak_exclusion", "glob:**/.env*"),
    ('allow fs/read_file; params.path = "!=secrets.txt"', "mistake weak_exclusion", "glob:"),
    (ALL + 'deny git/git_push; params."args/*" = ["--force", "-f"]', "warning weak_exclusion", "a list of the flags"),
    ('v2 | allow fs/read_file | deny fs/*; params.path = "glob:.env"', "warning weak_exclusion", "glob:**/.env"),
    (ALL + 'deny mail/send; params.subject = { links = "host:evil.test" }', "warning weak_exclusion", "{ not = {"),
    (ALL + 'deny mail/post; params.to = "email_domain:evil.test"', "advice weak_exclusion", "allow the domains"),
    ('allow fs/read_file; params.path = "path_under:/proj/**"', "mistake wildcard_folder", '"path_under:/proj"'),
    ('allow fs/write_file; params.path = "path_under:/docs"', "warning symlinks", "check:no_symlinks"),
    (f'allow fs/* | allow fs/delete; approvers = ["{KEY}"]', "mistake voided", "[[ask]]"),
    (f'allow fs/*; max_calls = 9 | allow fs/delete; approvers = ["{KEY}"]', "mistake voided", "[[ask]]"),
    (
        f'allow fs/read_*; params.path = "path_under:docs" | allow fs/read_file; approvers = ["{KEY}"]',
        "warning voided",
        "[[ask]]",
    ),
    (
        ALL + 'deny fs/read_*; params.path = "glob:**/.env*"; params."paths/*" = "glob:**/.env*"',
        "mistake joined_tests",
        "a table of its own",
    ),
    (
        ALL + 'ask mail/send; params."to/*" = ["x@a.com"]; params."bcc/*" = ["x@a.com"]',
        "warning joined_tests",
        "a table of its own",
    ),
    (ALL + 'ask mail/send; params."to/*" = { not = "email_domain:a.com" }', "warning other_spelling", '"cc/*"'),
    (ALL + 'deny shop/refund; params.customer = "<2026-01-01, >2026-06-01"', "mistake joined_tests", "{ any = "),
    (ALL + 'deny shop/refund; params.amount = "<0, >100"', "mistake joined_tests", "{ any = "),
    ("allow shop/refund; max_calls = 5 | allow **", "mistake voided", "[[budget]]"),
    ('allow fs/read_file; params.path = "path_under:/a/b" | allow fs/read_*', "mistake voided", "[[deny]]"),
    (
        "allow shop/refund; max_total = { amount = 1000 } | "
        f'allow shop/refund; max_total = {{ amount = 1000 }}; approvers = ["{KEY}"]',
        "warning budgets_add_up",
        "[[budget]]",
    ),
    ("allow shop/refund; max_calls = 5 | allow shop/*; max_calls = 100", "warning budgets_add_up", "[[budget]]"),
    ('v2 | allow fs/read_* | deny fs/**; params.path = "glob:**/.env*"', "mistake other_spelling", '"paths/*"'),
    ('allow shop/list_orders; params.limit = ["10"]', "mistake wrong_type", "a number"),
    (ALL + 'deny mail/send; params.to = "endswith:.test"', "mistake wrong_type", '"to/*"'),
    (ALL + 'deny mail/post; params."to/*" = "endswith:.test"', "mistake wrong_type", '"to"'),
    ('allow shop/list_orders; params.limit = "<=100"', "advice no_lower_bound", '">=0"'),
    ('v2 | allow shop/refund; params.amount = ">0, <=9"', "mistake refused_argument", "customer"),
    ('v2 | allow fs/delete; params.path = "check:no_symlink"', "mistake unknown_check", "check:no_symlinks"),
    (
        'v2 | sources; c = { method = "mail/find_contacts", result = "email" } | allow **',
        "mistake wrong_result",
        "*/email",
    ),
    (
        'v2 | sources; c = { method = "mail/find_contacts", result = "*/emial" } | allow **',
        "mistake wrong_result",
        "*/email",
    ),
    (ALL + 'budget shop/refund; max_calls = 1; by = "customer"', "warning unbounded_by", "without by"),
]
RIGHT = [
    ALL + 'ask shop/refund; params.amount = ">=5, <=5"; params.customer = ">=2026-01-01T09:00Z, <=2026-01-01"',
    "allow **",
    "allow shop/* | allow shop/refund",
    ALL + 'deny mail/send; params.subject = { not = { links = { not = "host:evil.test" } } }',
    'allow fs/read_*; params.path = "path_under:/a" | allow fs/read_files',
    'allow web/fetch; params.url = "startswith:https://a.com/"',
    'allow mail/send; params."to/*" = "email_domain:a.com"; allowed_params = ["to", "subject"]',
    'allow shop/list_orders; params.limit = "<=100"; max_total = { limit = 500 }',
    f'allow shop/list_orders; params.limit = ">0, <=9" | allow shop/list_orders; approvers = ["{KEY}"]',
    f'allow fs/delete; max_calls = 3 | allow fs/delete; approvers = ["{KEY}"]',
    'v2 | allow shop/refund; params.customer = "a"; max_calls = 1; free = ["amount"] | '
    'allow shop/refund; params.customer = "b"; max_calls = 1; free = ["amount"]',
    "v2 | allow shop/refund; max_calls = 5 | allow shop/*; max_calls = 9 | budget shop/*; max_calls = 9",
    'v2 | allow fs/read_*; params.path = "path_under:/a"; free = ["head"] | deny fs/**; params.path = "glob:**/.env*"',
    'v2 | allow fs/read_* | deny fs/**; params.path = "glob:**/.env*" | deny fs/**; params."paths/*" = "glob:**/.env*"',
    'v2 | allow git/* | deny git/*; params."files/*" = "glob:**/.env*"',
    'v2 | allow fs/write_file; params.path = { all = ["path_under:/a", "check:no_symlinks"] }; free = ["content"]',
    'v2 | allow git/git_add; params."files/*" = "path_under:docs"; free = ["repo_path"]',
    ALL + 'budget shop/refund; max_calls = 1; by = "customer" | budget shop/*; max_calls = 50',
    ALL + 'budget shop/refund; max_calls = 1; by = "speed"',
    'v2 | sources; c = { method = "mail/find_contacts", result = "*/email" }; named = "given" | '
    'labels; untrusted = ["web/**"] | allow web/**,mail/find_* | ask mail/send; after = ["untrusted"] | '
    'allow mail/send; params."to/*" = { any = ["from:c", "from:named"] }; '
    'params."cc/*" = { optional = "email_domain:a.com" }; params.subject = { links = "host:*.a.com" }',
]


@pytest.fixture(autouse=True)
def nothing_seen():
    start._seen.cache_clear()


def written(text):
    Path("p.toml").write_text(toml(text))
    return "p.toml"


@pytest.mark.parametrize(("text", "kind", "mend"), WRONG)
def test_each_fault_is_found_once_with_its_mend(policy, text, kind, mend):
    done = policy("check", written(text), *WITH_TOOLS, "--json")
    [finding] = json.loads(done.out)["findings"]
    assert (done.status, f"{finding['level']} {finding['code']}") == (1, kind)
    assert mend in finding["mend"]
    assert policy("check", "p.toml", *WITH_TOOLS, "--ignore", finding["code"]).status == 0


@pytest.mark.parametrize("text", RIGHT)
def test_a_right_policy_is_left_in_peace(policy, caplog, text):
    done = policy("check", written(text), *WITH_TOOLS)
    assert (done.status, done.out, done.err) == (0, "Nothing found, against 15 tools\n", "")
    caplog.set_level(logging.INFO)
    Sandbox(capabilities=load_policy("p.toml", given={"named": []} if "given" in text else None), tools=TOOLS)
    assert caplog.messages == []


def test_every_code_has_a_case():
    absent_or_ours = Param("cc").not_exists() | Param("cc/*").email_domain("a.com")
    [finding] = review([MethodCapability("mail/send", absent_or_ours)], {}, (), all_tools=False)
    assert {kind.split()[1] for _, kind, _ in WRONG} | {finding.code} == set(CODES)


def test_a_finding_has_its_file_and_line(policy):
    done = policy("check", written("v2 | allow fs/* | deny fs/delte"), *WITH_TOOLS)
    assert done.out.splitlines() == [
        "p.toml:4: mistake: fs/delte matches no tool [unknown_method]",
        '    To mend it, write "fs/delete"',
        "1 mistake, against 15 tools",
    ]


def test_without_tools_it_checks_what_it_can_and_says_so(policy):
    done = policy("check", written("allow a/b; max_calls = 1 | allow a/*"))
    assert (done.status, "[voided]" in done.out, "are not checked" in done.err) == (1, True, True)


def test_the_hosts_own_check_can_be_declared(policy):
    path = written('v2 | allow web/fetch; params.url = "check:ours"')
    assert [policy("check", path, *WITH_TOOLS, *more).status for more in ((), ("--check", "ours"))] == [1, 0]
    Sandbox(capabilities=load_policy(path), tools=TOOLS, checks={"ours": bool})
    with pytest.raises(PolicyError, match="there is no check ours"):
        Sandbox(capabilities=load_policy(path), tools=TOOLS)


@pytest.mark.parametrize("text", [text for text, *_ in WRONG])
def test_annotations_alone_give_the_same_findings_as_pydantics_schemas(text):
    tools, entries = Toolbox(TOOLS, None).tools, parse_policy(toml(text))
    full, quick = (
        review(entries, {name: kind(tool) for name, tool in tools.items()}, ["no_symlinks"], all_tools=True)
        for kind in (Facts, QuickFacts)
    )
    assert quick == full != []


MISSPELT = 'allow mail/send; params.bbc = "exists:false"'


def test_a_mistake_in_version_2_stops_the_sandbox_each_time():
    entries = parse_policy(toml(f"v2 | {MISSPELT}"))
    for make in (Sandbox, Sandbox, create_sandbox_tool):
        with pytest.raises(PolicyError, match=r'allow\[0\] at line 2: mail/send has no argument "bbc".*"bcc"'):
            make(capabilities=entries, tools=TOOLS)


def test_a_mistake_in_the_new_python_forms_stops_the_sandbox():
    entries = [MethodCapability("**"), Deny("git/git_psuh")]
    with pytest.raises(PolicyError, match=r"Deny\(git/git_psuh\)"):
        Sandbox(capabilities=entries, tools=TOOLS)
    with pytest.raises(PolicyError, match="link 1, Deny"):
        Sandbox(authority=Authority.for_capabilities(entries[:1]).delegate(entries), tools=TOOLS)


def signed_by_another():
    root, holder = SigningKey.generate(), SigningKey.generate()
    chain = mint(root, holder=holder.public_key, capabilities=parse_policy(toml(f"v2 | {MISSPELT}")), ttl=60)
    return Verifier([root.public_key]).verify(chain, holder)


@pytest.mark.parametrize(
    "authority",
    [
        lambda: Authority.for_capabilities(parse_policy(toml(MISSPELT))),
        lambda: Authority.for_capabilities([MethodCapability("mail/send", Param("bbc").not_exists())]),
        signed_by_another,
    ],
)
def test_older_forms_and_others_chains_are_warned_of_once(caplog, authority):
    one = authority()
    for _ in range(2):
        Sandbox(authority=one, tools=TOOLS)
    [record] = caplog.records
    assert (record.levelname, '"bbc"' in record.message) == ("WARNING", True)


@pytest.mark.parametrize("rule", ["deny bank/**", 'deny **; params.iban = "exists:true"', "deny fs/write_files"])
def test_a_standing_policy_may_name_what_this_sandbox_lacks(rule):
    box = Sandbox(capabilities=parse_policy(toml(ALL + rule)), tools=TOOLS)
    assert box.authority.permits("fs/write_file")


def test_a_handler_may_answer_to_any_name(caplog):
    Sandbox(capabilities=parse_policy(toml("v2 | allow git/git_shwo")), tools=TOOLS, tool_handler=print)
    assert caplog.messages == []


def test_what_another_link_tests_is_not_unnamed(caplog):
    first = MethodCapability("mail/send", Param("to/*").email_domain("a.com"))
    second = MethodCapability("mail/send", allowed_params=["to", "subject"])
    Sandbox(authority=Authority.for_capabilities([first]).delegate([second]), tools=TOOLS)
    assert caplog.messages == []


def test_the_same_policy_and_tools_are_reviewed_once_and_other_tools_again(monkeypatch):
    reviews, enforce = [], checking.enforce
    monkeypatch.setattr(checking, "enforce", lambda *given: reviews.append(1) or enforce(*given))
    text = toml(ALL + 'deny fs/delete; params.path = "glob:/etc"')
    for _ in range(3):
        Sandbox(capabilities=parse_policy(text), tools=[type(each)() for each in TOOLS])
    assert len(reviews) == 1

    def right(path: str): ...

    def wrong(paht: str): ...

    Sandbox(capabilities=parse_policy(text), tools={"fs/delete": right})
    with pytest.raises(PolicyError, match="paht"):
        Sandbox(capabilities=parse_policy(text), tools={"fs/delete": wrong})
    held = weakref.ref(right)
    del right
    gc.collect()
    assert held() is None


def test_starting_does_not_import_pydantic():
    policy = toml('allow mail/post; params."opts.bcc" = "exists:false"')
    program = f"""if True:
        import sys, amla_caps, amla_runner, tests.policy.toolset as toolset
        amla_runner.Sandbox(capabilities=amla_caps.parse_policy({policy!r}), tools=toolset.TOOLS)
        assert "pydantic" not in sys.modules"""
    done = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, env=ENV, cwd=Path(__file__).parents[2]
    )
    assert (done.returncode, "opts/bcc" in done.stderr) == (0, True), done.stderr


def test_amla_run_refuses_or_warns(tmp_path):
    tools = Path(__file__).with_name("toolset.py")
    for version, status in (("", 0), ("v2 | ", 2)):
        (tmp_path / "p.toml").write_text(toml(version + MISSPELT))
        done = amla("run", "-", "--language", "js", "--policy", tmp_path / "p.toml", "--tools", tools, stdin="1")
        assert (done.returncode, 'write "bcc"' in done.stderr) == (status, True)


WORDS = st.sampled_from(["a", "b", "object", "array", "string", "#", "#/properties/a", "#/$defs/a", "\x1b[2J"])
KEYWORDS = st.sampled_from(
    [
        "a",
        "b",
        "type",
        "properties",
        "items",
        "required",
        "enum",
        "const",
        "anyOf",
        "allOf",
        "$ref",
        "$defs",
        "prefixItems",
    ]
)
JUNK = st.recursive(
    WORDS | st.none() | st.booleans() | st.integers(0, 1),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYWORDS, inner, max_size=4),
)


@settings(max_examples=150)
@given(st.dictionaries(WORDS, JUNK, max_size=3), st.dictionaries(KEYWORDS, JUNK, max_size=3))
def test_no_schema_breaks_a_review_or_steers_a_terminal(properties, more):
    schema = {"properties": properties} | more
    text = (
        'v2 | sources; s = { method = "t", result = "a/*/b" } | allow t; params."a/b" = "<5" | '
        'deny *; params."b/*/a" = ["x"] | budget t; max_calls = 1; by = "a"'
    )
    tools = {"t": Facts(Tool(name="t", schema=schema, returns=schema))}
    for finding in review(parse_policy(toml(text)), tools, (), all_tools=True):
        assert (finding.problem + finding.mend).isprintable()
