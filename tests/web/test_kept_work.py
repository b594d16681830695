"""Nothing that a visitor has typed on the page is lost unasked. In Chromium."""

import pytest

pytestmark = pytest.mark.full


def test_every_version_of_a_script_that_made_way_can_be_brought_back(playground):
    page = playground.page
    page.fill("#script", "return 'mine'")
    playground.example("Allow and deny")
    page.type("#script", " ")
    second = page.input_value("#script")
    playground.press("Bring back my edits")
    assert page.input_value("#script") == "return 'mine'"
    assert playground.texts("#output, #examples [aria-current=true]") == [""]

    playground.example("Grab more power")
    page.fill("#script", "return 'third'")
    playground.example("Pipe into jq")
    assert page.inner_text("#restore") == "Bring back my edits (3 versions)"
    seen = []
    for _ in range(4):
        playground.press("Bring back my edits")
        seen.append(page.input_value("#script"))
    assert seen == ["return 'third'", "return 'mine'", second, "return 'third'"]


def test_a_chain_outlasts_the_editing_of_an_example_s_chain(playground):
    for name in ("mine", "other"):
        playground.press("Edit link 1")
        playground.sign(f'[[allow]]\nmethod = "{name}"')
        playground.example("Allow and deny")
    for name in ("other", "mine"):
        assert playground.page.is_visible("#restore")
        playground.press("Bring back my edits")
        assert playground.texts("#chain .pattern")[-1] == name


def type_a_script(playground):
    playground.page.type("#script", "1")


def type_a_command(playground):
    playground.tab("Shell")
    playground.page.type("#command", "ls")


def type_a_policy(playground):
    playground.press("Edit link 0")
    playground.page.type("#link-policy", "#")


def delegate(playground):
    playground.press("Delegate to")
    playground.page.click("dialog .primary")


def paste_a_token(playground):
    playground.tab("Inspect a token")
    playground.page.fill("#token", "amla.")


def add_a_file(playground):
    playground.page.set_input_files("#file-picker", {"name": "a", "mimeType": "text/plain", "buffer": b"1"})
    playground.page.locator("#file-note", has_text="Added").wait_for()


def test_reloading_asks_first_only_if_there_is_work_to_lose(playground):
    asked = playground.answer(True)
    for work in (type_a_script, type_a_command, type_a_policy, delegate, paste_a_token, add_a_file):
        playground.example("Allow and deny")
        playground.page.reload()
        assert asked == []
        playground.tab("JavaScript")  # A browser asks only a visitor who has touched the page.
        work(playground)
        playground.page.reload()
        assert asked == ["beforeunload"], work.__name__
        asked = playground.answer(True)


def test_the_licences_open_beside_the_page(playground):
    type_a_script(playground)
    with playground.page.expect_popup() as opened:
        playground.page.get_by_role("link", name="Licences").click()
    assert opened.value.url.endswith("licenses.txt")


def test_escape_asks_before_it_drops_a_changed_policy(playground):
    page = playground.page

    def escape(agrees):
        asked = playground.answer(agrees)
        with page.expect_event("dialog"):
            page.keyboard.press("Escape")
        assert asked == ["Discard the changes that you have not signed?"]

    playground.press("Edit link 1")
    page.fill("#link-policy", "# mine")
    for _ in range(3):  # A browser lets no page refuse Esc twice in a row.
        escape(False)
        page.locator("#link-policy").wait_for()
        assert page.input_value("#link-policy") == "# mine"
    escape(True)
    assert page.is_hidden("dialog")

    asked = playground.answer(False)
    playground.press("Edit link 1")
    page.keyboard.press("Escape")
    playground.press("Edit link 1")
    page.fill("#link-policy", "# mine")
    playground.press("Cancel")
    playground.example("Allow and deny")
    assert asked == []


def test_a_pasted_token_can_be_brought_back(playground):
    page = playground.page
    playground.press("See its token")
    token, key = page.input_value("#token") + "\n", page.input_value("#root-key") + "\n"
    playground.inspect(token, key)
    for overwriting in ("Tamper with it", "Take the playground"):
        playground.press(overwriting)
        assert page.input_value("#token") != token
        playground.press("Bring back what I pasted")
        assert (page.input_value("#token"), page.input_value("#root-key")) == (token, key)
        assert playground.texts("#verdict h3") == ["Verified"]


def test_the_arrows_of_the_prompt_lose_nothing_that_was_typed(playground):
    prompt = playground.page.locator("#command")

    def after(key):
        prompt.press(key)
        return prompt.input_value()

    playground.shell("echo one")
    prompt.fill("echo unfinished")
    assert after("ArrowUp") == "echo one"
    prompt.fill("echo one more")
    assert [after("ArrowDown"), after("ArrowUp"), after("Enter")] == ["echo unfinished", "echo one more", ""]
    playground.finish()
    assert [after("ArrowUp") for _ in range(3)] == ["echo one more", "echo unfinished", "echo one"]
