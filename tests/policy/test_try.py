"""`amla policy try`."""

import json
import random
import re
from pathlib import Path

import pytest

from amla_caps import Ask, MethodCapability, SigningKey, parse_policy
from tests.policy.helpers import play, toml

ALL = "v2 | allow ** | "


def refund(amount, customer="a"):
    return ["shop/refund", {"amount": amount, "customer": customer}]


FETCH, POST = ["web/fetch", {"url": "https://a.test"}], ["mail/post", {"to": "ann@example.com", "opts": {}}]


@pytest.fixture
def trial(policy):
    def run(text, *more):
        Path("new.toml").write_text(toml(text))
        done = policy("try", "new.toml", "log", "--json", *more)
        assert done.err == ""
        report = json.loads(done.out)
        assert done.status == bool(report["changes"])
        return report

    return run


def nows(report):
    return [change["now"] for change in report["changes"]]


def test_it_shows_what_changes_and_why(policy):
    play([refund(5), refund(50), FETCH, ["shop/refund", {}]], [MethodCapability("shop/*")])
    Path("new.toml").write_text(toml(ALL + 'deny shop/refund; params.amount = ">10"'))
    done = policy("try", "new.toml", "log")
    assert done.status == 1
    assert done.out.splitlines() == [
        "shop/refund: was allowed, now denied (forbidden: deny shop/refund if amount > 10): 1 call",
        '    log:4 {"amount": 50.0, "customer": "a"}',
        "web/fetch: was denied, now allowed: 1 call",
        '    log:6 {"url": "https://a.test"}',
        "3 calls: 1 the same, 2 changed, 0 that the log cannot tell",
        "Note: Left out: 1 call that failed for a reason that no policy changes",
    ]


def test_budgets_renew_by_the_logs_own_clock(trial):
    play([refund(1)] * 4)
    days = iter(["2020-01-01", "2020-01-01", "2020-01-02", "2020-01-02"])
    log = Path("log").read_text()
    Path("log").write_text(re.sub(r'\d{4}-\d\d-\d\d(?=T[^"]*","event":"call")', lambda _: next(days), log))
    report = trial(ALL + 'budget shop/*; max_calls = 1; per = "1d"')
    assert [(each["place"], each["now"]) for each in report["changes"]] == [("log:4", "denied"), ("log:8", "denied")]


def test_each_chain_has_its_own_labels_and_unless_shared_its_own_budgets(trial):
    play([POST, FETCH, POST])
    play([POST])
    labelled = 'v2 | labels; web = ["web/*"] | allow ** | deny mail/*; after = ["web"]'
    assert nows(trial(labelled)) == nows(trial(labelled, "--shared")) == ["denied"]
    budget = ALL + "budget mail/*; max_calls = 2"
    assert (nows(trial(budget)), nows(trial(budget, "--shared"))) == ([], ["denied"])
    assert "pass --shared" in trial(budget)["notes"][0]


def test_a_logged_approval_counts_for_any_approver(trial):
    old = [MethodCapability("**"), Ask("shop/*")]
    play([refund(1), refund(9), refund(1)], old, approver=lambda request: request.params["amount"] < 5)
    asks = f'v2 | allow shop/*; approvers = ["{SigningKey.generate().public_key}"]'
    assert nows(trial(asks)) == nows(trial(asks + "; max_calls = 2")) == []
    assert [(each["was"], each["now"]) for each in trial("allow **")["changes"]] == [
        ("approved", "allowed"),
        ("asked", "allowed"),
        ("approved", "allowed"),
    ]


@pytest.mark.parametrize(
    ("text", "why"),
    [
        (ALL + 'deny shop/*; params.customer = ["b"]', "the values of customer"),
        (ALL + 'budget shop/*; max_calls = 9; by = "customer"', "a budget counts customer"),
        (ALL + 'deny shop/*; params.amount = { not = "check:ours" }', "check:ours"),
        ('v2 | sources; s = "given" | allow shop/*; params.amount = "from:s"; free = ["customer"]', "from:s"),
    ],
)
def test_it_says_what_the_log_cannot_tell(trial, text, why):
    play([refund(1), refund(50)], redact=["customer"])
    first, second = trial(text + ' | deny shop/*; params.amount = ">10"')["changes"]
    assert (first["now"], why in first["why"], second["now"]) == ("unknown", True, "denied")


def test_a_summary_is_enough_only_if_no_rule_reads_the_arguments(trial):
    play([["db/query", {"sql": "x" * 3000}]], [MethodCapability("web/*")])
    texts = ("allow web/*", "allow db/*", 'allow db/*; params.sql = "max_length:5000"')
    assert [nows(trial(text)) for text in texts] == [[], ["allowed"], ["unknown"]]


def test_doubt_about_one_call_reaches_those_that_depend_on_it(trial):
    play([FETCH, POST, refund(1)])
    text = 'v2 | labels; web = ["web/*"] | allow ** | ask web/* | deny mail/*; after = ["web"]'
    assert nows(trial(text)) == ["asked", "unknown"]


def test_a_budget_that_may_or_may_not_have_been_charged_is_not_guessed(trial):
    play([refund(1), refund(1)], redact=["customer"])
    assert nows(trial(ALL + 'budget shop/refund; params.customer = "a"; max_calls = 1')) == ["unknown"]


def test_a_default_is_used_if_known_and_else_its_lack_is_said(trial):
    play([["shop/list_orders", {}]])
    text = ALL + 'deny shop/*; params.limit = ">50"'
    without, known = trial(text), trial(text, "--tools", "tests.policy.toolset")
    assert (nows(without), "left out limit" in without["notes"][0]) == ([], True)
    assert (nows(known), known["notes"]) == (["denied"], [])


def test_logged_values_cannot_steer_the_terminal(policy):
    play([refund(1, "\x1b[2J\n\u202e")])
    Path("new.toml").write_text("allow = []")
    assert all(line.isprintable() for line in policy("try", "new.toml", "log").out.split("\n"))
    assert policy("try", "new.toml", "log", "./log").status == 2


RULES = [
    'deny shop/*; params.amount = ">40"',
    'deny shop/*; params.customer = ["b"]; after = ["web"]',
    'deny shop/*; params.amount = "check:odd"',
    'deny web/*; params.url = { not = "check:odd" }',
    'ask shop/*; params.amount = "<10"',
    'ask mail/*; after = ["web"]',
    'deny mail/*; params.to = { not = "from:c" }',
    "budget shop/refund; max_total = { amount = 120 }",
    'budget shop/refund; max_calls = 3; by = "customer"',
    'budget shop/*; params.customer = "a"; max_calls = 2',
    "budget **; max_calls = 14",
]


@pytest.mark.parametrize("seed", range(25))
def test_what_it_is_sure_of_is_what_a_real_sandbox_decides(trial, seed):
    rng = random.Random(seed)
    others = [FETCH, POST, ["mail/find_contacts", {"name": "Ann"}]]
    calls = [rng.choice([refund(rng.randrange(50), rng.choice("ab")), rng.choice(others)]) for _ in range(24)]
    play(calls, redact=rng.choice([[], [], ["customer"], ["amount"]]))
    head = (
        'v2 | sources; c = { method = "mail/find_contacts", result = "*/email" } | labels; web = ["web/*"] | allow **'
    )
    text = " | ".join([head, *rng.sample(RULES, 3)])
    checks = {"odd": lambda _: rng.random() < 0.5}
    play(calls, parse_policy(toml(text)), "real", checks=checks, approver=lambda _: rng.random() < 0.5)

    def first_entries(path):
        entries = [(n, json.loads(line)) for n, line in enumerate(Path(path).read_text().splitlines(), 1)]
        return {entry["call"]: (n, entry) for n, entry in reversed(entries) if entry["event"] == "call"}

    said = {change["place"]: change["now"] for change in trial(text)["changes"]}
    real = first_entries("real")
    for number, (line, _) in first_entries("log").items():
        code = real[number][1]["decision"]["code"]
        truth = {"allowed": "allowed", "approval_required": "asked"}.get(code, "denied")
        assert said.get(f"log:{line}", "allowed") in (truth, "unknown")
    assert list(said.values()).count("unknown") < len(calls)
