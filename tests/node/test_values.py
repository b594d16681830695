"""What a model is shown of a script that prints nothing."""

import pytest

from amla_runner import MethodCapability, Sandbox


@pytest.fixture
def box():
    tools = {"mail.send": lambda: None, "find": lambda: {"id": 2**60}, "wipe": lambda: None}
    with Sandbox(capabilities=[MethodCapability("mail/*"), MethodCapability("find")], tools=tools) as box:
        yield box


@pytest.mark.parametrize(
    ("script", "language", "calls"),
    [
        ("await mail.send()", "js", "mail.send (ok)"),
        ("const found = await find(); await wipe().catch(() => {})", "js", "find (ok), wipe (denied)"),
        ("tool find > f", "shell", "find (ok)"),
        ("for (let n = 0; n < 12; n++) await find()", "js", "find (ok), " * 10 + "and 2 more"),
    ],
)
def test_a_run_with_nothing_to_show_names_its_calls(box, script, language, calls):
    result = box.execute(script, language)
    assert (str(result), result.stdout) == (f"(no output) Tool calls: {calls}.", "")
