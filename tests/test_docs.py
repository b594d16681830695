"""The examples in the manual run, and its links lead somewhere."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("specs/**/*.md"))]
BLOCK = re.compile(r'^```(\w*)(?: title="([^"]+)")?\n(.*?)^```$', re.M | re.S)
# These import an agent framework, which only the full set installs.
FRAMEWORKS = re.compile(r"^(from|import) (lang|mcp|openai|anthropic|psycopg)|as_langchain_tool\(", re.M)


def program(page):
    """One Python program that does what the page's blocks say, in order."""
    steps = []
    for language, title, code in BLOCK.findall(page.read_text("utf-8")):
        if title:
            steps.append(f"__import__('pathlib').Path({title!r}).write_text({code!r}, 'utf-8')")
        elif language == "python":
            steps.append(code)
        elif language == "sh":
            steps.append(f"__import__('subprocess').run(['bash', '-e', '-c', {code!r}], check=True)")
    return "\n".join(steps)


def name(page):
    return page.relative_to(ROOT).as_posix()


EXAMPLES = [
    pytest.param(code, id=name(page), marks=[pytest.mark.full] if FRAMEWORKS.search(code) else [])
    for page in PAGES
    if (code := program(page))
]


@pytest.mark.parametrize("code", EXAMPLES)
def test_examples_run(code, tmp_path):
    (tmp_path / "page.py").write_text(code, "utf-8")
    (tmp_path / "folder").mkdir()
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = {**os.environ, "PATH": path, "PYTHONPATH": str(ROOT), "XDG_STATE_HOME": str(tmp_path / "state")}
    command = [sys.executable, tmp_path / "page.py"]
    done = subprocess.run(command, cwd=tmp_path / "folder", env=environment, input="", capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(
        r"\]\((?!https?:)([^)#\s]*)(?:#([^)]+))?\)", re.sub("`.*?`", "", BLOCK.sub("", page.read_text("utf-8")))
    ):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_readme_lists_every_page():
    listed = (ROOT / "README.md").read_text("utf-8")
    assert [page.name for page in ROOT.glob("docs/*.md") if name(page) not in listed] == []
