import pytest


# Playwright is imported late, so that the server's plain tests need only Python. These fixtures end with their module:
# while Playwright is running, its event loop keeps every other test from starting one.
@pytest.fixture(scope="module")
def browser():
    from tests.web.browser import chromium

    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def url():
    from tests.web.server import served

    with served() as url:
        yield url


@pytest.fixture
def visit(browser):
    """Opens the page. Afterwards it must have asked only for its own files, and have raised no error."""
    from tests.web.browser import Playground

    contexts, faults = [], []

    def hear(message):
        # The browser reports here what the Content-Security-Policy blocked. It also wants an icon for a text file.
        if message.type == "error" and not message.location["url"].endswith("/favicon.ico"):
            faults.append(message.text)

    def visit(url, **options):
        contexts.append(context := browser.new_context(**options))
        # The worker's code is at a blob: address, which is in the page's own memory.
        context.on("request", lambda request: request.url.startswith((url, "blob:")) or faults.append(request.url))
        context.on("weberror", lambda error: faults.append(str(error.error)))
        context.on("console", hear)
        return Playground(context.new_page(), url)

    yield visit
    for context in contexts:
        context.close()
    assert faults == []


@pytest.fixture
def playground(visit, url):
    return visit(url)
