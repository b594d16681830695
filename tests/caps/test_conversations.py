"""Sources and labels, which belong to one conversation and which no holder can steer."""

import pytest

from amla_caps import (
    Ask,
    Authority,
    Denied,
    Deny,
    InvalidToken,
    Label,
    MemoryLedger,
    MethodCapability,
    Param,
    PolicyError,
    RevocationList,
    SharedBudget,
    Source,
    Verifier,
    open_ledger,
    parse_policy,
)
from amla_caps._api.chain import extend, signed_links
from amla_caps._author.signing import identity_field, link_fields
from amla_caps._wire import link
from amla_caps._wire.keys import SigningKey
from tests.caps.world import World, fails

ANYTHING = MethodCapability("**")
POLICY = """
version = 2

[sources]
contacts = { method = "contacts/search", result = "*/email" }
named = "given"

[labels]
untrusted = ["web/**"]
private = "crm/**"

[[allow]]
method = ["contacts/search", "web/*", "crm/*", "post"]

[[allow]]
method = "mail/send"
params."to/*" = { any = ["from:contacts", "from:named"] }
max_calls = 3

[[deny]]
method = "post"
after = ["untrusted", "private"]
"""


def policy():
    return parse_policy(POLICY, given={"named": ["me@home.test"]})


@pytest.fixture(params=["memory", "sqlite"])
def world(request, tmp_path):
    with MemoryLedger(quota=5) if request.param == "memory" else open_ledger(tmp_path / "ledger", quota=5) as ledger:
        yield World(ledger)


@pytest.fixture
def agent(world):
    return world.grant(*policy(), ledger=world.ledger.id)


def look_up(authority, *addresses):
    authority.authorize("contacts/search").report([{"email": each} for each in addresses])


def may_mail(authority, address):
    return authority.check("mail/send", {"to": [address]}).allowed


def test_a_source_holds_what_was_given_and_what_was_returned(agent):
    decision = agent.check("mail/send", {"to": ["me@home.test", "ann@a.test"]})
    assert "look the value up with contacts.search first" in decision.reason
    assert decision.unsourced == (("to/*", "ann@a.test"),)
    look_up(agent, "ann@a.test")
    assert agent.authorize("mail/send", {"to": ["me@home.test", "ann@a.test"]})
    agent.authorize("web/get").report([{"email": "spy@b.test"}])
    assert not may_mail(agent, "spy@b.test") and not may_mail(agent, "Ann@a.test")


def test_only_a_charged_call_can_report(agent):
    for decision in (agent.check("contacts/search"), agent.check("other")):
        with fails(PolicyError, match="`authorize` allowed"):
            decision.report([{"email": "spy@b.test"}])
    with fails(PolicyError, match="JSON"):
        agent.authorize("contacts/search").report([object()])


def test_a_value_counts_below_and_never_above_or_beside(agent):
    child, sibling = agent.delegate([ANYTHING]), agent.delegate([ANYTHING])
    grandchild = child.delegate([ANYTHING])
    look_up(child, "ann@a.test")
    look_up(agent, "bob@a.test")
    assert [may_mail(each, "ann@a.test") for each in (agent, sibling, child, grandchild)] == [False, False, True, True]
    assert all(may_mail(each, "bob@a.test") for each in (agent, sibling, child, grandchild))


def test_a_label_is_raised_from_anywhere_in_the_tree_and_only_by_an_allowed_call(agent):
    child = agent.delegate([MethodCapability("web/*", Param("url").exists())])
    with fails(Denied):
        child.authorize("web/get")
    assert child.check("web/get", {"url": "a"}).labels == ("untrusted",)
    assert agent.labels() == {"private": False, "untrusted": False}
    assert child.authorize("web/get", {"url": "a"}).to_dict()["labels"] == ["untrusted"]
    assert agent.authorize("post")
    agent.raise_label("private")
    with fails(Denied, "forbidden", "once the conversation is labelled private and untrusted"):
        agent.delegate([ANYTHING]).authorize("post")
    assert "Labels raised: private, untrusted" in agent.explain()
    with fails(PolicyError, match="it declares private, untrusted"):
        agent.raise_label("secret")


def test_a_holder_that_copies_the_conversation_reaches_only_its_own_rows(world):
    chain, key = world.mint(*policy(), ledger=world.ledger.id)
    thief = SigningKey.generate()
    fields = link_fields(
        thief.public_key, [ANYTHING, Source("contacts", "**"), Label("private", "**")], 60, world.clock
    )
    fields[link.CONVERSATION] = identity_field(signed_links(chain)[0].grant.conversation)
    forged = world.verifier.verify(extend(chain, key, fields, world.clock, 1 << 16), thief)
    forged.authorize("post").report("spy@b.test")
    assert not may_mail(forged, "spy@b.test")
    assert world.verifier.verify(chain, key).labels()["private"] is False


def test_a_full_conversation_says_so_and_starves_no_other(world, agent):
    look_up(agent, *(f"{n}@a.test" for n in range(4)))
    look_up(agent, *(f"{n}@a.test" for n in range(8)))
    assert [may_mail(agent, f"{n}@a.test") for n in range(8)] == [True] * 5 + [False] * 3
    assert "has reached its quota" in agent.check("mail/send", {"to": ["7@a.test"]}).reason
    assert agent.authorize("mail/send", {"to": ["0@a.test"]}) and agent.authorize("web/get")
    other = agent.delegate(
        [ANYTHING, Source("mine", "contacts/search", "*/email"), Deny("post", Param("x").from_source("mine"))]
    )
    look_up(other, "x@a.test")
    assert "doubt" not in other.check("post", {"x": "x@a.test"}).reason


def test_a_swept_label_never_reads_as_not_raised(world):
    # The clock jumps past the conversation's end, a full annex is swept by it, and it comes back.
    pooled = [ANYTHING, Label("seen", "read"), Deny("post", after="seen")]
    held = world.grant(*pooled, ledger=world.ledger.id, pool="team")
    held.authorize("read")
    world.now += 2 * 86400
    for _ in range(100):
        world.grant(*pooled, ledger=world.ledger.id, pool="team").authorize("read")
    world.now -= 2 * 86400
    with fails(Denied, "ledger_unavailable"):
        held.authorize("post")


def test_after_holds_back_an_ask_and_a_budget():
    rules = [
        Ask("mail", after="seen"),
        SharedBudget("fetch", max_calls=1, after="seen"),
        Label("seen", ["read", "fetch"]),
    ]
    authority = Authority.for_capabilities([ANYTHING, *rules])
    assert authority.authorize("mail")
    assert [authority.authorize("fetch").charges for _ in range(2)] == [(), ((0, "fetch", None, 1),)]
    assert [authority.check(method).code for method in ("fetch", "mail")] == ["budget_exhausted", "approval_required"]
    assert authority.authorize("mail", {}, [authority.approve("mail")])


def test_conversations_share_budgets_and_nothing_else(agent):
    base = Authority.for_capabilities(policy())
    first, second = base.new_conversation(), base.new_conversation().new_conversation()
    look_up(first, "ann@a.test")
    first.authorize("web/get")
    first.authorize("mail/send", {"to": ["ann@a.test"]})
    assert not may_mail(second, "ann@a.test") and not may_mail(base, "ann@a.test")
    assert not second.labels()["untrusted"] and not base.labels()["untrusted"]
    assert [each.remaining()[0].left for each in (base, first, second)] == [2, 2, 2]

    plain = Authority.for_capabilities([ANYTHING])
    assert plain.new_conversation() is plain
    for foreign in (agent, first.delegate([ANYTHING])):
        with fails(PolicyError, match="a chain for each conversation"):
            foreign.new_conversation()


def test_revoking_the_original_revokes_its_copies(world):
    chain, _ = world.mint(ANYTHING)
    holder = SigningKey.generate()
    fields = link_fields(holder.public_key, [ANYTHING], 60, world.clock)
    fields[link.ORIGINAL] = {1: bytes.fromhex(chain.link_ids[0]), 2: chain.expires_at}
    copy = world.verifier.verify(extend(None, world.root, fields, world.clock, 1 << 16), holder)
    world.verifier.update_revocations(RevocationList.sign(world.root, chain.link_ids, number=1, ttl=60))
    assert (copy.check("a").code, copy.check("a").link) == ("revoked", 0)


def test_what_a_link_does_not_declare_or_keep_is_refused(world, agent):
    for attempt, cause in [
        (lambda: agent.delegate([ANYTHING, Deny("a", after="untrusted")]), "its own link does not declare"),
        (lambda: agent.delegate([MethodCapability("**", Param("x").from_source("named"))]), "its own link"),
        (lambda: world.mint(ANYTHING, Label("a")), "must name the ledger"),
        (lambda: parse_policy(POLICY), "sources.named: the host must give its values"),
        (lambda: parse_policy(POLICY, given={"named": [], "nmaed": []}), 'given for "nmaed"'),
        (lambda: parse_policy(POLICY, given={"named": "me@home.test"}), "must be a list"),
        (
            lambda: parse_policy(POLICY.replace('= ["untrusted"', '= ["untrsted"'), given={"named": []}),
            r"deny\[0\] at line 20",
        ),
    ]:
        with fails(PolicyError, match=cause):
            attempt()
    with fails(InvalidToken, "ledger_required"):
        Verifier([world.root.public_key]).check(agent.chain, "post")
