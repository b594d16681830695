"""Drives the page in the Chromium that is on PATH."""

import contextlib
import shutil

from playwright.sync_api import expect, sync_playwright

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]

# Generous, for a loaded machine. Nothing waits this long when all is well.
expect.set_options(timeout=60_000)


@contextlib.contextmanager
def chromium():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "chromium is not on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=[*QUIET, "--no-first-run"])


class Playground:
    """What a visitor does on the page."""

    def __init__(self, page, url):
        self.page = page
        page.set_default_timeout(60_000)
        page.goto(url)
        expect(page.locator("#status")).to_have_text("Ready")

    def press(self, name):
        self.page.get_by_role("button", name=name).click()

    def tab(self, name):
        self.page.get_by_role("tab", name=name).click()

    def finish(self):
        expect(self.page.locator("#run")).to_have_text("Run")

    def example(self, title):
        self.press(title)
        self.finish()

    def start(self, script):
        self.tab("JavaScript")
        self.page.fill("#script", script)
        self.page.click("#run")

    def javascript(self, script):
        self.start(script)
        self.finish()
        return self.page.inner_text("#output").strip()

    def shell(self, command):
        """What the command printed."""
        self.tab("Shell")
        self.page.fill("#command", command)
        self.page.press("#command", "Enter")
        self.finish()
        return self.page.locator("#transcript .printed").last.text_content()

    def replay(self):
        """Replays the last run to its end, and gives the verdict."""
        self.press("Replay")
        self.press("To the end")
        expect(self.page.locator("#replay-next")).to_be_hidden()
        return self.page.inner_text("#replay-note")

    def sign(self, policy):
        """Signs the policy in the open dialog, and gives the error, if there is one."""
        self.page.fill("#link-policy", policy)
        self.page.click("dialog .primary")
        return self.page.text_content("#link-error")

    def inspect(self, token, key):
        """The inspector's headline and its reason."""
        self.page.fill("#token", token)
        self.page.fill("#root-key", str(key))
        return self.texts("#verdict h3, #verdict p")

    def answer(self, agrees):
        """Answers the browser's next question so. The list that it gives will hold the question."""
        asked = []

        def reply(dialog):
            asked.append(dialog.message or dialog.type)
            return dialog.accept() if agrees else dialog.dismiss()

        self.page.once("dialog", reply)
        return asked

    def assert_no_markup(self):
        assert self.page.locator("main img, main script").count() == 0
        assert self.page.title() == "amla playground"

    def calls(self):
        """The verdict and the reason of each."""
        return list(zip(self.texts("#calls .verdict"), self.texts("#calls .reason"), strict=True))

    def texts(self, selector):
        return self.page.locator(selector).all_text_contents()
