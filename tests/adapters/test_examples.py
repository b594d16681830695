import re
import sys

import pytest

from tests.adapters.places import EXAMPLES, ROOT, crewai_python, output_of


def example(name):
    return output_of(sys.executable, EXAMPLES / name)


def test_typed_tools():
    shown = example("typed_tools.py")
    assert '{"amount":"19.99","weekday":"Wednesday"}' in shown
    assert "currency: should be 'EUR' or 'USD'" in shown
    assert "amount is 100.01" in shown


def test_one_budget_is_shared_with_a_subagent_and_another_process():
    assert example("subagents.py").splitlines() == [
        "Sub-agent: paid 20, then budget_exhausted",
        "Worker: paid 50, then budget_exhausted",
        "Parent: paid 30, then budget_exhausted",
    ]


def test_the_docs_give_the_measured_context_cost():
    table = example("context_cost.py").partition("\n\n")[0]
    assert table.count("\n") == 3
    assert table in (ROOT / "docs" / "frameworks.md").read_text(encoding="utf-8")


@pytest.mark.full
def test_an_injected_worker_is_stopped_by_its_own_link_while_the_other_finishes():
    shown = example("langgraph_supervisor.py")
    assert "A1: [success] refunded 12\n" in shown
    assert re.search(r"B2: \[error\] .*denied by link 1 .*amount is 900", shown)
    assert shown.endswith("Refunds made: [('A1', 12)]\n")


@pytest.mark.full
def test_existing_tools():
    assert example("existing_tools.py") == "[14,-7,8,49]\n"


@pytest.mark.full
def test_model_apis():
    assert example("model_apis.py") == "OpenAI: There are 42.\nAnthropic: There are 42.\n"


@pytest.mark.full
def test_mcp_gateway():
    tools, done, denied = example("mcp_gateway/client.py").splitlines()
    assert (tools, done) == ("Tools: ['sandbox']", "told a@example.com: refunded 30 for A1")
    assert denied.startswith("B2: ") and "amount is 700" in denied


# In the example's process, since CrewAI takes many seconds to import.
MORE_OF_CREWAI = """
import asyncio, runpy, sys
runpy.run_path(sys.argv[1])
from amla_runner import create_sandbox_tool
from amla_caps import PolicyError

tool = create_sandbox_tool().as_crewai_tool()
count = "return globalThis.n = (globalThis.n ?? 0) + 1"
print(tool.run(code=count), tool.model_copy().run(code=count), asyncio.run(tool.arun(code=count)))
print(tool.run(code="echo hi", language="shell"), tool.cache_function({}, ""))
try:
    create_sandbox_tool([tool])
except PolicyError as error:
    print(error)
"""


@pytest.mark.full
def test_crewai(tmp_path):
    script = EXAMPLES / "crewai_crew.py"
    shown = output_of(crewai_python(), "-c", MORE_OF_CREWAI, script, CREWAI_STORAGE_DIR=str(tmp_path))
    assert shown.splitlines()[-6:] == [
        "Refunded 100, which is the most that I may.",
        "Refunds made: [100]",
        "Failures that the crew recorded: 1",
        "1 2 3",
        "hi False",
        "a CodeTool belongs to a framework: pass its function",
    ]
