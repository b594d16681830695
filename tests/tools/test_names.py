"""What `tools=` takes, and the names under which scripts reach it."""

import functools
import gc
import json
import os
import subprocess
import sys
import weakref

import pytest
from pydantic import BaseModel

from amla_caps import PolicyError
from amla_runner import MethodCapability, Sandbox, Tool, create_sandbox_tool
from amla_runner.tools._names import RESERVED, javascript_name
from amla_runner.tools._toolbox import Toolbox


def ping():
    return "pong"


class HTTPOrderDesk(BaseModel):
    hook: object = print

    def listOrders(self):
        return [1]

    async def cancel(self):
        return "cancelled"

    @staticmethod
    @functools.cache
    def rates():
        return 2

    @property
    def explodes(self):
        raise AssertionError

    def _private(self): ...


class Named:
    name = "crm"

    def find(self): ...


@pytest.mark.parametrize(
    ("tools", "names"),
    [
        (None, []),
        ([ping, functools.partial(json.dumps, indent=1)], ["ping", "dumps"]),
        ([HTTPOrderDesk()], ["http_order_desk/listOrders", "http_order_desk/cancel", "http_order_desk/rates"]),
        ([Named(), Named().find], ["crm/find", "find"]),
        (
            {"a.b": ping, "mcp:c/d": Tool(ping), "e": Named(), "f": [ping], "g": {"h": ping}},
            ["a/b", "c/d", "e/find", "f/ping", "g/h"],
        ),
        ([[Tool(ping, name="x.y")], {"z": ping}], ["x/y", "z"]),
        ((each for each in [ping]), ["ping"]),
    ],
)
def test_names(tools, names):
    assert list(Toolbox(tools, None).tools) == names


@pytest.mark.parametrize(
    ("tools", "said"),
    [
        *(({name: ping}, "not a method name") for name in ("**", "a/*", "mcp:mcp:x", "", "a b", "é", "a..b", "a\n")),
        ({"a.b": ping, "a/b": ping}, "two tools are named a/b"),
        ([ping, ping], "two tools are named ping"),
        ([lambda: 1], "a lambda has no name"),
        ([Named], "is a class"),
        ([os], "is a module"),
        (["ping"], "type str is not a tool"),
        ([None], "not a tool"),
        ({1: ping}, "named by text"),
        ([{"type": "function", "function": {"name": "f"}}], "from_openai_tools"),
    ],
)
def test_refused_at_registration(tools, said):
    with pytest.raises(PolicyError, match=said):
        Sandbox(capabilities=[], tools=tools)


AWKWARD = [
    "get-x",
    "get_x",
    "fs",
    "delete",
    "__proto__",
    "tools",
    "console",
    "shell",
    "then",
    "constructor",
    "2fa",
    "JSON",
    "a",
    "a/name",
    "a/b-c/1",
    "a/__proto__",
    "a/call",
    "process/exit",
    "undefined",
    "await",
]


def test_each_awkward_name_works_in_the_form_that_the_model_is_shown():
    with create_sandbox_tool({name: functools.partial(lambda name: name, name) for name in AWKWARD}) as tool:
        for name in AWKWARD:
            assert f"\n{javascript_name(name)}(): " in tool.description
            assert tool.run(f"console.log(await {javascript_name(name)}())") == name
            assert tool.run(f"tool {name.replace('/', '.')}", "shell") == name
        assert tool.run("await fs.writeFile('a', 'b'); return JSON.stringify(await fs.readFile('a'))") == '"b"'


def test_no_tool_can_hide_one_of_the_guests_globals():
    with Sandbox(capabilities=[]) as box:
        names = box.execute("return [globalThis, Object.prototype].flatMap(Object.getOwnPropertyNames)").value
    assert "console" in names
    # The guest's fetch only explains that there is no network, and a tool of that name is common.
    # A tool could be named path before that was a global, and keeps the name: `require("path")` is still there.
    assert set(names) - RESERVED <= {"fetch", "path"}
    assert create_sandbox_tool({"path": ping}).run("return await path()") == "pong"
    assert create_sandbox_tool({"fetch": ping}).run("return await fetch()") == "pong"


def test_one_name_is_checked_for_both_languages():
    with Sandbox(capabilities=[MethodCapability("a/b", max_calls=2)], tools={"a.b": ping}) as box:
        results = [box.execute("await a.b()"), box.execute("tool a.b", "shell"), box.execute("tool a/b", "shell")]
    assert [(call.method, call.outcome) for each in results for call in each.calls] == [("a/b", "ok")] * 2 + [
        ("a/b", "denied")
    ]


def test_a_forbidden_tool_is_denied_and_not_described():
    def secret_plan(code_word: int):
        """Launches."""

    with Sandbox(capabilities=[MethodCapability("ping")], tools=[ping, secret_plan]) as box:
        assert box.execute("await secret_plan({wrong: 1})").error.kind == "denied"
        for script in ("tools", "tools search launches", "tool secret_plan --help", "tool secret_plam"):
            text = str(box.execute(script, "shell"))
            assert "code_word" not in text and "Launches" not in text and "mean secret_plan" not in text


def test_an_unknown_tool_suggests_a_near_one():
    assert "did you mean ping?" in create_sandbox_tool([ping]).run("tool pign", "shell")


@pytest.mark.parametrize("name", ["*", "a b", "\x00", "x" * 100_000, "mcp:mcp:ping", "pong"])
def test_the_catalog_has_nothing_for_a_bad_name(name):
    box = Sandbox(capabilities=[MethodCapability("**")], tools=[ping])
    assert box._config.gate.toolbox.catalog(box.authority, name) == []


def test_a_child_has_its_own_catalog():
    with create_sandbox_tool({"a": ping, "b": ping}) as tool:
        assert tool.run("tools", "shell") == "a\nb"
        assert str(tool.sandbox.delegate([MethodCapability("b")]).execute("tools", "shell")) == "b"


def test_endless_names_do_not_fill_the_hosts_memory():
    box = Sandbox(capabilities=[MethodCapability("**")], tool_handler=print)
    for number in range(2000):
        assert box._config.gate.toolbox.catalog(box.authority, f"t{number}")
    assert (
        len(box._config.gate.toolbox._passed_through) + len(box._config.gate.toolbox._catalogs[box.authority][1]) < 600
    )


def test_the_cache_keeps_no_function_alive():
    def f(n: list[int]): ...

    Tool(f).prepare({"n": [1]})
    alive = weakref.ref(f)
    del f
    gc.collect()
    assert alive() is None


def test_plain_tools_load_no_heavy_library():
    program = """
import sys
from amla_runner import create_sandbox_tool
def add(a: int, b: float = 0): return {"sum": a + b}
assert create_sandbox_tool([add]).run("return await add({a: 1, b: 2})") == '{"sum":3}'
print(sorted({"pydantic", "pydantic_core", "asyncio", "langchain_core", "mcp"} & set(sys.modules)))
"""
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout == "[]\n"
