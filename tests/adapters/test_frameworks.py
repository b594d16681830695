"""Runs the tests in frameworks/ with the Python that has their frameworks."""

import pytest

from tests.adapters.places import ROOT, frameworks_python, output_of

FOLDER = ROOT / "tests" / "adapters" / "frameworks"


@pytest.mark.full
@pytest.mark.parametrize("framework", ["openai_agents", "pydantic_ai", "claude_agent", "adk"])
def test_framework(framework):
    options = ["-q", "-p", "no:cacheprovider", f"--confcutdir={FOLDER.parent}"]
    shown = output_of(frameworks_python(), "-m", "pytest", *options, FOLDER / f"with_{framework}.py")
    assert " passed" in shown
    assert "skipped" not in shown
