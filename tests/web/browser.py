"""Starts the playground's server, and the Chromium that is on PATH."""

import contextlib
import shutil
import subprocess
import sys

from playwright.sync_api import expect, sync_playwright

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
AMLA = [sys.executable, "-c", "import sys; from amla_runner.cli import main; sys.exit(main())"]

# Generous, for a loaded machine. Nothing waits this long when all is well.
expect.set_options(timeout=60_000)


@contextlib.contextmanager
def served(command=AMLA, **options):
    with subprocess.Popen([*command, "playground", "--port", "0"], stdout=subprocess.PIPE, text=True, **options) as server:
        try:
            url = server.stdout.readline().strip()
            assert url.startswith("http://127.0.0.1:"), "the server did not start"
            yield url
        finally:
            server.terminate()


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

    def calls(self):
        """The verdict and the reason of each."""
        return list(zip(self.texts("#calls .verdict"), self.texts("#calls .reason"), strict=True))

    def texts(self, selector):
        return self.page.locator(selector).all_text_contents()
