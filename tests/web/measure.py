"""Prints the figures of docs/playground.md and takes its screenshot: `python -m tests.web.measure [--write]`."""

import argparse
import gzip
import os
import platform
import re
import statistics

from tests.web.browser import Playground, chromium
from tests.web.node import ROOT
from tests.web.server import served

LOADS, RUNS = 5, 20


def download(paths):
    contents = [path.read_bytes() for path in paths]
    plain, packed = sum(map(len, contents)), sum(len(gzip.compress(content)) for content in contents)
    return f"{plain / 1e6:.2f} MB, or {packed / 1e6:.2f} MB with gzip"


def timings(browser, url):
    """The page's own measures, in milliseconds, from a browser context with nothing cached."""
    with browser.new_context() as context:
        playground = Playground(context.new_page(), url)
        for _ in range(RUNS):
            assert playground.javascript("return 6 * 7") == "42"
        durations = "name => performance.getEntriesByName(name).map(entry => entry.duration)"
        return {name: playground.page.evaluate(durations, name) for name in ("compile", "instantiate", "run")}


def figures(browser, url):
    loads = [timings(browser, url) for _ in range(LOADS)]

    def median(name, part=slice(None)):
        return f"{statistics.median(time for load in loads for time in load[name][part]):.1f} ms"

    best = min(time for load in loads for time in load["instantiate"])
    page_files = [path for path in (ROOT / "amla_runner/playground").iterdir() if path.suffix != ".txt"]
    rows = {
        "Download: the page, with its fonts": download(page_files),
        "Download: the guest": download([ROOT / "amla_runner/guest.wasm"]),
        "Compile the guest, once": median("compile"),
        "Instantiate the compiled guest": f"{median('instantiate')}; at best {best:.1f} ms",
        "A whole run of `return 6 * 7`: the first": median("run", slice(1)),
        "The same, later": median("run", slice(1, None)),
    }
    table = "".join(f"| {name} | {figure} |\n" for name, figure in rows.items())
    machine = f"Chromium {browser.version.partition('.')[0]}, headless, on {os.cpu_count()} {platform.machine()} cores"
    return f"| Measure | Figure |\n|---|---|\n{table}\nMedians of {LOADS} loads of {RUNS} runs each. {machine}.\n"


def screenshot(browser, url):
    with browser.new_context(viewport={"width": 1280, "height": 836}, reduced_motion="reduce") as context:
        playground = Playground(context.new_page(), url)
        for _ in range(2):  # The browser compiles as it goes, so the first run's time is not the usual one.
            playground.example("Allow and deny")
        playground.page.screenshot(path=ROOT / "docs/playground.png")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", action="store_true", help="update docs/playground.md and docs/playground.png")
    write = parser.parse_args().write
    with served() as url, chromium() as browser:
        print(text := figures(browser, url))
        if write:
            page = ROOT / "docs/playground.md"
            page.write_text(re.sub(r"\| Measure \|.*? cores\.\n", text, page.read_text("utf-8"), flags=re.S), "utf-8")
            screenshot(browser, url)


if __name__ == "__main__":
    main()
