"""The page's chain in Chromium: what it decides, and editing it."""

import json
import time

import pytest

from tests.web.samples import REFUND

pytestmark = pytest.mark.full


def test_each_call_shows_the_link_and_the_rule_that_decided(playground):
    playground.example("Allow and deny")
    assert playground.calls() == [
        ("Allowed", "link 0: shop/refunds/*  ·  link 1: shop/refunds/create"),
        ("Denied", "link 1: amount is 400, but the rule is amount <= 100"),
    ]
    assert playground.texts("#output .failure")[0].startswith("denied line 5: link 1 refuses")
    assert playground.texts("#chain .link.denied .tag, #chain .rule.denied") == ["Link 1", "amount <= 100"]
    assert playground.texts("#chain .figure") == ["9 of 10 left", "960 of 1000 left", "210 of 250 left"]
    playground.page.click("#calls .allowed")
    assert playground.texts("#chain .capability.allowed .pattern") == ["shop/refunds/*", "shop/refunds/create"]

    playground.page.get_by_label("Run as Support agent").check()
    assert json.loads(playground.javascript(REFUND % 400)) == {"order": "A-101", "refunded": 400}
    playground.javascript(REFUND % "'40'")
    assert playground.calls() == [("Mistake", "the tool takes exactly {order: string, amount: number}")]
    assert playground.texts("#chain .figure") == ["8 of 10 left", "560 of 1000 left", "210 of 250 left"]

    playground.example("Grab more power")
    assert playground.texts("#output") == ["method_not_allowed\nmethod_not_allowed\nconstraint_failed\n"]


def test_editing_and_delegating(playground):
    page = playground.page
    playground.javascript(REFUND % 40)
    playground.press("Edit link 1")
    page.fill("#link-policy", wrong := '[[allow]]\nmethod = "shop/**"\nparams = { amount = "<=1,000" }')
    page.click("dialog .primary")
    assert 'cannot read "<=1,000"' in page.inner_text("#link-error")
    assert page.input_value("#link-policy") == wrong
    page.fill("#link-policy", wrong.replace(",", ""))
    page.click("dialog .primary")
    playground.javascript(REFUND % 900)
    assert playground.calls() == [("Denied", "link 0: amount is 900, but the rule is amount <= 500")]

    playground.press("Delegate to")
    page.click("dialog .primary")
    playground.javascript(script := "for (;;) await shop.refunds.create({order: 'A-101', amount: 0.1})")
    assert playground.calls()[2:] == [
        ("Denied", "link 2: the call needs 1 with 0 left, but the rule is at most 2 calls")
    ]
    assert playground.texts("#chain .figure") == (left := ["7 of 10 left", "959.8 of 1000 left", "0 of 2 left"])
    widths = [card.bounding_box()["width"] for card in page.locator("#chain .card").all()]
    assert widths[0] > widths[1] > widths[2]

    playground.example("Allow and deny")
    playground.press("Bring back my edits")
    assert (playground.texts("#chain .figure"), page.input_value("#script")) == (left, script)
    playground.press("Edit link 2")
    playground.press("Remove this link")
    assert playground.texts("#chain .tag") == ["Link 0", "Link 1"]


def test_signing_a_link_leaves_the_choice_of_holder_alone(playground):
    page = playground.page
    page.get_by_label("Run as Support agent").check()
    for link in (0, 1):
        playground.press(f"Edit link {link}")
        page.click("dialog .primary")
        assert page.inner_text("#acting") == "Support agent"
        assert page.locator(f"#edit-{link}:focus").count() == 1
    assert json.loads(playground.javascript(REFUND % 400))["refunded"] == 400

    playground.example("Allow and deny")
    playground.press("Bring back my edits")
    assert page.inner_text("#acting") == "Support agent"
    playground.press("Delegate to")
    page.click("dialog .primary")
    assert page.inner_text("#acting") == "Sub-agent"


def test_a_budget_with_a_period_is_seen_to_fill_up_again(playground):
    page = playground.page
    page.clock.set_fixed_time(now := time.time())
    playground.press("Edit link 1")
    playground.sign('[[allow]]\nmethod = "**"\nmax_calls = 3\nper = "1m"')
    playground.javascript(REFUND % 1)
    assert playground.texts("#chain .figure")[-1] == "2 of 3 left"
    page.clock.set_fixed_time(now + 60)
    page.locator("#chain .figure", has_text="3 of 3 left").wait_for()


def test_an_integer_keeps_every_digit_from_the_script_to_the_tool_and_back(playground):
    exact, rounded = 1234567890123456789, 1234567890123456800
    playground.press("Edit link 0")
    playground.sign(f'[[allow]]\nmethod = "**"\nparams = {{ amount = [{exact}] }}')
    playground.page.get_by_label("Run as Support agent").check()
    refund = "tool shop.refunds.create --order A-101 --amount %d"
    assert json.loads(playground.shell(refund % exact)) == {"order": "A-101", "refunded": exact}
    assert str(exact) in playground.texts("#calls code")[0]
    assert playground.replay().startswith("Identical: ")
    assert str(exact) in playground.texts("#transcript .printed")[-1]
    playground.shell(refund % rounded)
    assert playground.calls() == [("Denied", f"link 0: amount is {rounded}, but the rule is amount in [{exact}]")]


def test_bytes_do_not_pass_for_text(playground):
    playground.javascript("await shop.orders.get({id: Buffer.from('A-101')})")
    assert playground.calls() == [("Mistake", "the tool takes exactly {id: string}")]


def test_a_slip_in_a_policy_is_named_in_plain_words(playground):
    playground.press("Edit link 1")
    brackets = "write [[allow]], with two brackets on each side"
    for policy, words in {
        '[allow]\nmethod = "**"': brackets,
        '[allow]\nmethod = "a"\n[allow]\nmethod = "b"': brackets,
        '[[allow]]\nmethod = "a"\n[allow]\nmethod = "b"': brackets,
        'method = "**"': '"method" is outside any rule',
        "[[allow]]\nmethod = “**”": "line 2 has curly quotes",
        '[[allow]]\nmethod =\xa0"**"': "line 2 has an invisible character",
        '[[allow]]\nmethod = "a"\nmethod = "b"': "line 3 sets something twice",
        "[[allow]]\nmethod = shop/*": "line 2, method = shop/*, cannot be read. Write key = value",
        '[[allow]]\nmethod = "shop orders"': "method: write a tool's name",
        '[[allow]]\nmethod = "a"\nparams = "amount"': "params: expected names and values in braces",
        '[[allow]]\nmethod = "a"\nmax_total = { n = 0.12345678901234567891 }': "has too many digits",
    }.items():
        assert words in playground.sign(policy), policy


def test_a_bigint_passes_whole_and_a_number_that_may_be_rounded_is_refused(playground):
    playground.press("Edit link 0")
    playground.sign('[[allow]]\nmethod = "**"')
    playground.page.get_by_label("Run as Support agent").check()
    assert json.loads(playground.javascript(REFUND % "1234567890123456789n"))["refunded"] == 1234567890123456789
    assert playground.replay().startswith("Identical: ")
    playground.javascript(REFUND % 1234567890123456789)
    [(verdict, reason)] = playground.calls()
    assert (verdict, reason.partition(";")[0]) == ("Mistake", "a Number past 2^53 may have been rounded")
