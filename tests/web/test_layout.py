"""The page by keyboard and on a phone, in Chromium."""

import pytest

from amla_caps import SigningKey

pytestmark = pytest.mark.full


PHONE = {"width": 390, "height": 844}
HIDDEN_HEIGHT = "field => field.scrollHeight - field.clientHeight"


def test_it_works_by_keyboard_alone(playground):
    page = playground.page

    def reach(selector):
        for _ in range(40):
            page.keyboard.press("Tab")
            if page.locator(f"{selector}:focus").count():
                return
        raise AssertionError(f"Tab never reaches {selector}")

    reach("#delegate")
    page.keyboard.press("Enter")
    reach("dialog .primary")
    page.keyboard.press("Enter")
    assert page.locator("#edit-2:focus").count() == 1
    reach("#script")
    page.keyboard.press("Control+Enter")
    playground.finish()
    assert [verdict for verdict, _ in playground.calls()] == ["Allowed", "Denied"]
    reach("#panes [role=tab]")
    page.keyboard.press("ArrowRight")
    reach("#command")
    for keys in (["p", "w", "d"], ["ArrowUp"]):
        for key in [*keys, "Enter"]:
            page.keyboard.press(key)
        playground.finish()
    assert playground.texts("#transcript .printed") == ["/workspace\n"] * 2


def test_it_fits_a_phone_in_light_and_dark(visit, url):
    playground = visit(url, viewport={"width": 320, "height": 640})
    page = playground.page
    overflowing = """[...document.querySelectorAll("html, .panel, .card, dialog")]
        .filter(box => box.scrollWidth > box.clientWidth).map(box => box.className || box.tagName)"""
    for title in ("Stop an injection", "Grab more power", "Edit link 0", "Cancel", "Pipe into jq", "Forge a token"):
        playground.example(title)
        assert page.evaluate(overflowing) == [], title
    for scheme, is_dark in (("light", False), ("dark", True)):
        page.emulate_media(color_scheme=scheme)
        assert (int(page.evaluate("getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0]")) < 64) == is_dark


def test_on_a_phone_the_prompt_grows_with_a_long_command(visit, url):
    playground = visit(url, viewport=PHONE)
    playground.shell("pwd")
    prompt = playground.page.locator("#command")
    one_line = prompt.bounding_box()["height"]
    prompt.fill(command := "echo" + " word" * 100)
    assert prompt.evaluate(HIDDEN_HEIGHT) == 0
    assert playground.page.locator("#transcript").bounding_box()["height"] > 100
    # The arrows move through its lines, as they do in any text.
    prompt.press("ArrowUp")
    assert prompt.input_value() == command
    prompt.press("Enter")
    playground.finish()
    assert prompt.bounding_box()["height"] == one_line
    prompt.press("ArrowUp")
    assert (prompt.input_value(), prompt.evaluate(HIDDEN_HEIGHT)) == (command, 0)
    prompt.press("ArrowUp")
    assert prompt.input_value() == "pwd"


def test_on_a_phone_a_token_a_key_and_a_policy_are_shown_whole(visit, url):
    playground = visit(url, viewport=PHONE)
    page = playground.page
    playground.press("Edit link 0")
    assert page.locator("#link-policy").evaluate(HIDDEN_HEIGHT) == 0
    playground.press("Cancel")
    playground.press("See its token")
    page.fill("#root-key", SigningKey.generate().public_key.to_pem())
    assert [page.locator(field).evaluate(HIDDEN_HEIGHT) for field in ("#token", "#root-key")] == [0, 0]
