"""The page's inspector of tokens, in Chromium."""

import json
import re
import time

import pytest

from amla_caps import MethodCapability, Param, SigningKey, mint
from tests.web.samples import MARKUP

pytestmark = pytest.mark.full


ROOT, HOLDER = SigningKey.generate(), SigningKey.generate()


def minted(**options):
    return mint(ROOT, holder=HOLDER.public_key, capabilities=[MethodCapability("pay")], **options).to_text()


def test_the_inspector_verifies_a_token_and_refuses_a_tampered_one(playground):
    page = playground.page
    playground.press("Forge a token")
    assert playground.texts("#verdict code, #token-chain .denied .pattern") == ["bad_signature", "**"]

    root, holder = SigningKey.generate(), SigningKey.generate()
    capability = MethodCapability("pay", [Param("note") == f"{MARKUP}\u202e"], name=MARKUP, max_calls=3)
    token = mint(root, holder=holder.public_key, capabilities=[capability], ttl=3600, audience=MARKUP).to_text()
    ended = mint(root, holder=holder.public_key, capabilities=[], ttl=60, clock=lambda: 1e9).to_text()
    tampered = token[:-9] + ("B" if token[-9] == "A" else "A") + token[-8:]
    for text, key, verdict in [
        (token, "", "Not verified"),
        (token, holder.public_key, "Refuseduntrusted_root"),
        (token, "ed25519:" + "A" * 43, "The root key cannot be usedinvalid_key"),
        (tampered, root.public_key, "Refusedbad_signature"),
        (ended, root.public_key, "Refusedexpired"),
        (MARKUP, root.public_key, "Refusedmalformed"),
        (f" {token[:70]}\n{token[70:]}\n", root.public_key, "Verified"),
        (token, root.public_key.to_pem(), "Verified"),
    ]:
        page.fill("#token", text)
        page.fill("#root-key", str(key))
        assert playground.texts("#verdict h3") == [verdict]
    assert playground.texts("#token-chain .rule") == [
        f'note == {json.dumps(MARKUP)[:-1]}\\u{{202e}}"',
        "at most 3 calls",
    ]
    playground.assert_no_markup()


def test_the_verdict_follows_the_clock(playground):
    page = playground.page
    playground.tab("Inspect a token")
    now = int(time.time())
    page.clock.set_fixed_time(now)
    assert playground.inspect(minted(ttl=15, clock=lambda: now), ROOT.public_key)[0] == "Verified"
    page.clock.set_fixed_time(now + 15)
    page.locator("#verdict code", has_text="expired").wait_for()

    assert playground.inspect(minted(ttl=600, not_before=now + 60), ROOT.public_key)[0] == "Refusednot_yet_valid"
    page.clock.set_fixed_time(now + 60)
    page.locator("#verdict.allowed").wait_for()


def test_a_slip_in_a_token_or_a_key_is_named_in_plain_words(playground):
    playground.tab("Inspect a token")
    token, key, pem = minted(ttl=600), str(ROOT.public_key), ROOT.public_key.to_pem()
    for pasted, root, words in [
        (token[:-20], key, "The token is cut short"),
        (token[:-19], key, "The token is cut short"),
        (token[9:], key, "A token starts with “amla.”, and this does not"),
        (f'"{token}"', key, "Remove what stands before that, and any quotes"),
        (f"{token}\n{token}", key, "more than one token"),
        (f"{token[:80]}…", key, "The token holds “…”"),
        (key, key, "This is a key, not a token"),
        (token, token, "This is a token, not a key"),
        (token, key[:-3], "The key has 40 characters"),
        (token, key.removeprefix("ed25519:"), 'A public key starts with "ed25519:"'),
        (token, "ed25519:" + "A" * 43, "The key is damaged"),
        (token, pem.replace("MCow", "MIIB"), "is not an Ed25519 public key"),
        (token, HOLDER.public_key, "names another root key"),
    ]:
        assert words in playground.inspect(pasted, root)[1], (pasted, root)


def test_a_wrong_character_anywhere_in_a_token_or_a_key_is_called_damage(playground):
    playground.tab("Inspect a token")
    token, key = minted(ttl=600), str(ROOT.public_key)
    playground.inspect(token, key)
    # The loop is in the page, since hundreds of round trips would be slow.
    reasons = """(field, start) => {
        const whole = field.value;
        return [...whole.slice(start)].map((each, at) => {
            field.value = whole.slice(0, start + at) + (each === "A" ? "B" : "A") + whole.slice(start + at + 1);
            field.dispatchEvent(new Event("input"));
            field.value = whole;
            return document.querySelector("#verdict p").textContent;
        });
    }"""
    for field, text, prefix in (("#token", token, "amla."), ("#root-key", key, "ed25519:")):
        said = playground.page.locator(field).evaluate(reasons, len(prefix))
        assert len(said) == len(text) - len(prefix)
        assert {
            each for each in said if "damaged" not in each or re.search("COSE|base64|prime|byte|map", each)
        } == set()
