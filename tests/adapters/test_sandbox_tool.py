import asyncio
import copy
import json
import sys
from argparse import ArgumentParser

import pytest

from amla_caps import Authority, PolicyError
from amla_runner import MethodCapability, Param, SandboxError, SandboxTool, ToolError, create_sandbox_tool
from amla_runner.cli import mcp as mcp_command
from amla_runner.cli._terminal import UsageError
from amla_runner.cli._tools import load_tools
from amla_runner.tools import from_anthropic_tools, from_langchain, from_mcp, from_openai_tools
from amla_runner.tools._toolbox import Toolbox


def pay(amount: int):
    return amount


async def look(zip: str, n: int = 0):
    return [zip, n]


@pytest.mark.parametrize(
    ("code", "language", "shown"),
    [
        ("```js\nreturn 1\n```", None, "1"),
        ("\n```javascript\r\nreturn `a`\r\n```\n", "javascript", "a"),
        ("```bash\necho 1\n```", None, "1"),
        ("```\necho 1```", "bash", "1"),
        ("````sh\necho '```'\n````", None, "```"),
        ("return '```js\\n```'", "js", "```js\n```"),
        ("echo 1", " Shell", "1"),
        ("x", "cobol", "Error: there is no language 'cobol' here; the languages are javascript, python and shell"),
        ("```python\nprint(1)\n```", None, "1"),
    ],
)
def test_fences_and_languages(code, language, shown):
    with create_sandbox_tool() as tool:
        assert tool.run(code, language) == asyncio.run(tool.run_async(code, language)) == shown


def test_the_default_language():
    assert create_sandbox_tool(default_language="bash").run("echo $((1 + 1))") == "2"


def test_the_shell_converts_by_the_schema():
    tool = create_sandbox_tool([look])
    assert tool.run("tool look --zip 02134 --n=5", "shell") == '["02134",5]'
    assert tool.run("""echo '{"zip": "1"}' | tool look""", "shell") == '["1",0]'
    assert "Shell: tool look --zip VALUE [--n VALUE]" in tool.run("tool look --help", "shell")


def test_only_a_tool_errors_message_reaches_the_script():
    def fail(kind: str):
        raise {"tool": ToolError, "other": RuntimeError}[kind]("password hunter2")

    tool = create_sandbox_tool([fail])
    assert "hunter2" in tool.run("await fail({kind: 'tool'})")
    assert "hunter2" not in tool.run("await fail({kind: 'other'})")


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"constraints": {"pey": {"amount": "<=1"}}}, 'names "pey", which is not a tool; did you mean "pay"'),
        ({"max_calls": {"pey": 1}}, 'max_calls= names "pey"'),
        ({"constraints": {"pay": {"amont": "<=1"}}}, 'pay: there is no argument "amont"; did you mean "amount"'),
        ({"constraints": {"pay": {"amount": "<=1,000"}}}, "pay: amount"),
        ({"constraints": {"pay": {"amount": 1}, "mcp:pay": {}}}, "names pay twice"),
        ({"constraints": {"pay": "<=1"}}, "pay: "),
        ({"constraints": [Param("amount") <= 1]}, "takes a mapping"),
        ({"max_calls": {"pay": None}}, "has None for pay"),
        ({"max_calls": True}, "max_calls"),
        ({"max_calls": -1}, "max_calls"),
        ({"capabilities": [], "authority": Authority.for_capabilities([])}, "not both"),
        ({"capabilities": [MethodCapability("look")], "max_calls": {"pay": 1}}, "pay overlaps nothing"),
        ({"capabilities": [MethodCapability("**")], "tool_handler": print, "max_calls": 1}, "answers to all of"),
    ],
)
def test_limits_that_cannot_mean_what_they_seem_to(options, said):
    with pytest.raises(PolicyError, match=said):
        create_sandbox_tool([pay, look], **options)


def test_with_an_authority_the_limits_append_a_link():
    authority = Authority.for_capabilities([MethodCapability("**", max_calls=3)])
    tool = create_sandbox_tool([pay, look], authority=authority, constraints={"pay": [Param("amount") <= 5]})
    assert tool.sandbox.authority.chain.link_ids[:-1] == authority.chain.link_ids
    assert "denied by link 1" in tool.run("await pay({amount: 6})")
    shown = tool.run("await pay({amount: 5}); void await look({zip: ''})")
    assert shown == "(no output) Tool calls: pay (ok), look (ok)."
    assert authority.remaining()[0].left == 1
    assert create_sandbox_tool([pay], authority=authority).sandbox.authority is authority


def test_nothing_is_granted_by_default():
    assert "denied" in create_sandbox_tool([pay], capabilities=[]).run("await pay({amount: 1})")
    assert "denied" in create_sandbox_tool([pay], max_calls=0).run("await pay({amount: 1})")
    assert "denied" in create_sandbox_tool([pay], tool_handler=print).run("tool other", "shell")


def test_threads_share_budgets_and_no_files():
    with create_sandbox_tool([pay], max_calls=1, max_threads=2) as tool:
        tool.sandbox.files.write("/workspace/seed", "")
        assert tool.for_thread("ann").run("touch mine; tool pay --amount 1", "shell") == "1"
        assert tool.for_thread("bob").run("ls", "shell") == tool.run("ls", "shell") == "seed"
        assert "denied" in tool.for_thread("bob").run("await pay({amount: 1})")
        assert tool.for_thread("ann").run("ls", "shell") == "mine\nseed"
        bob = tool.for_thread("bob")
        tool.for_thread("cy")
        assert tool.for_thread("bob") is bob
        assert tool.for_thread("ann").run("ls", "shell") == "seed"
        tool.end_thread("bob")
        with pytest.raises(SandboxError):
            bob.run("1")
        ann = tool.for_thread("ann")
    with pytest.raises(SandboxError):
        ann.run("1")


def test_a_deep_copy_is_the_same_tool():
    tool = create_sandbox_tool()
    assert copy.deepcopy([tool])[0] is tool


@pytest.mark.parametrize(
    "options", [{"name": "a b"}, {"default_language": "c"}, {"description_size": 9}, {"max_threads": 0}]
)
def test_wrong_options(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        create_sandbox_tool(**options)


def test_the_constructor_takes_a_sandbox():
    with pytest.raises(TypeError, match="create_sandbox_tool"):
        SandboxTool([pay])


def test_dispatch_answers_in_each_apis_form():
    tool, arguments = create_sandbox_tool(), {"code": "echo 1", "language": "shell"}
    function = {"name": "sandbox", "arguments": json.dumps(arguments)}
    for call, answer in [
        ({"type": "function", "id": "a", "function": function}, {"role": "tool", "tool_call_id": "a", "content": "1"}),
        (
            {"type": "function_call", "id": "x", "call_id": "a", **function},
            {"type": "function_call_output", "call_id": "a", "output": "1"},
        ),
        (
            {"type": "tool_use", "id": "a", "name": "sandbox", "input": arguments},
            {"type": "tool_result", "tool_use_id": "a", "content": "1", "is_error": False},
        ),
    ]:
        assert tool.dispatch(call) == asyncio.run(tool.dispatch_async(call)) == answer
    assert tool.dispatch({"type": "tool_use", "id": "a", "name": "sandbox", "input": {"code": "throw 1"}})["is_error"]
    with pytest.raises(TypeError, match="'text'"):
        tool.dispatch({"type": "text"})


@pytest.mark.parametrize(
    ("name", "arguments", "said"),
    [
        ("sandbox", '{"code": "return', "must be JSON"),
        ("sandbox", '{"code": 5}', "must be JSON"),
        ("sandbox", "[]", "must be JSON"),
        ("sandbox", '{"code": "1", "language": 7}', "no language"),
        ("pay", '{"code": "1"}', "no tool named 'pay'"),
    ],
)
def test_a_models_mistake_is_an_answer(name, arguments, said):
    call = {"type": "function", "id": "a", "function": {"name": name, "arguments": arguments}}
    assert said in create_sandbox_tool().dispatch(call)["content"]


@pytest.mark.full
def test_the_responses_forms_are_the_sdks():
    from openai.types.responses import FunctionTool, ResponseFunctionToolCall
    from openai.types.responses.response_input_item import FunctionCallOutput

    tool = create_sandbox_tool()
    assert FunctionTool.model_validate(tool.as_openai_tool("responses")).parameters == tool.schema
    call = ResponseFunctionToolCall(type="function_call", call_id="a", name="sandbox", arguments='{"code": "return 1"}')
    assert FunctionCallOutput.model_validate(tool.dispatch(call)).output == "1"


NUMBER = {"type": "object", "properties": {"n": {"type": "integer"}}}


def test_a_definition_goes_to_its_handler_else_to_the_sandboxs():
    async def fallback(method, params):
        return [method, params]

    tools = from_openai_tools(
        [{"type": "function", "name": "a", "parameters": NUMBER}, {"name": "b"}], {"a": lambda n: -n}
    )
    tools += from_anthropic_tools([{"name": "c", "description": "Sees.", "input_schema": NUMBER}])
    tool = create_sandbox_tool({"x": tools}, tool_handler=fallback)
    assert tool.run("return [await x.a({n: 1}), await x.b(), await x.c({n: 2})]") == '[-1,["x/b",{}],["x/c",{"n":2}]]'
    assert "/** Sees. */\nx.c(args: {n?: number" in tool.description
    assert "n: should be number" in tool.run("await x.c({n: '2'})")
    assert "handlers= or tool_handler=" in create_sandbox_tool(tools).run("await b()")


@pytest.mark.parametrize(
    ("convert", "definitions", "handlers", "said"),
    [
        (from_openai_tools, [{"type": "web_search"}], None, "only function tools"),
        (from_openai_tools, [{"name": "a", "input_schema": NUMBER}], None, "from_anthropic_tools"),
        (from_openai_tools, [{"function": {}}], None, "has no name"),
        (from_openai_tools, ["a"], None, "is a mapping"),
        (from_openai_tools, [{"name": "a"}], {"b": print}, "handlers names b"),
        (from_anthropic_tools, [{"type": "bash_20250124", "name": "bash"}], None, "no input_schema"),
    ],
)
def test_wrong_definitions(convert, definitions, handlers, said):
    with pytest.raises(PolicyError, match=said):
        convert(definitions, handlers)


def run_mcp_command():
    parser = ArgumentParser()
    mcp_command.add_arguments(parser)
    mcp_command.run(parser.parse_args(["servers.json"]))


@pytest.mark.parametrize(
    ("module", "extra", "use"),
    [
        ("langchain_core", "langchain", lambda: create_sandbox_tool().as_langchain_tool()),
        ("langchain_core", "langchain", lambda: from_langchain([])),
        ("crewai", "crewai", lambda: create_sandbox_tool().as_crewai_tool()),
        ("mcp", "mcp", lambda: asyncio.run(from_mcp(None))),
        ("mcp", "mcp", run_mcp_command),
    ],
)
def test_a_missing_extra_names_its_command(module, extra, use, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises((ImportError, UsageError), match=rf'pip install "\.\[{extra}\]"'):
        use()


@pytest.mark.parametrize(
    ("source", "attribute", "names"),
    [
        ("from shutil import rmtree\nclass A: ...\ndef a(): ...\nasync def b(): ...\ndef _c(): ...", "", ["a", "b"]),
        ("from json import dumps\ndef a(): ...\n__all__ = ['dumps']", "", ["dumps"]),
        ("def a(): ...\ndef b(): ...\nTOOLS = {'x.y': a}", "", ["x/y"]),
        ("class Shop:\n    def a(self): ...\nshop = Shop()", ":shop", ["shop/a"]),
        ("from amla_runner import Tool\nit = Tool(print, name='say')", "", ["say"]),
    ],
)
def test_load_tools(source, attribute, names, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.chdir(tmp_path)
    monkeypatch.delitem(sys.modules, "my_tools", raising=False)
    (tmp_path / "my_tools.py").write_text(source)
    for place in (tmp_path / "my_tools.py", "my_tools"):
        assert list(Toolbox(load_tools(f"{place}{attribute}"), None).tools) == names


@pytest.mark.parametrize(
    ("source", "place", "said"),
    [
        ("", "t.py", "has no tools"),
        ("", "t.py:shop", "no attribute shop"),
        ("", "missing.py", "no such file"),
        ("", "amla_no_such_module", "No module named"),
        ("\n1 / 0", "t.py", "ZeroDivisionError.*line 2"),
        ("def", "t.py", "SyntaxError"),
    ],
)
def test_tools_that_cannot_be_loaded(source, place, said, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.chdir(tmp_path)
    (tmp_path / "t.py").write_text(source)
    with pytest.raises(UsageError, match=said):
        load_tools(place)
