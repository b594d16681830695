"""The SDK is slow to import, so each test that needs it does that, and only when it is selected."""

import asyncio
import contextlib
import json
import subprocess
import sys
from pathlib import Path

import pytest

from amla_caps import MethodCapability, PolicyError, SigningKey, mint
from amla_runner import create_sandbox_tool
from amla_runner.tools import from_mcp
from tests.adapters.places import crewai_python
from tests.runner.helpers import ROOT

UPSTREAM = str(Path(__file__).with_name("upstream.py"))
STDIO = {"command": sys.executable, "args": [UPSTREAM]}
AMLA_MCP = ["-m", "amla_runner.cli", "mcp", "servers.json", "--connect-timeout", "200"]


def text(words):
    return {"type": "text", "text": words}


IMAGE = {"type": "image", "data": "AA==", "mimeType": "image/png"}
ANSWERS = {
    "array": ({"content": [text("[1]")]}, [1]),
    "zip": ({"content": [text("02134")]}, "02134"),
    "brace": ({"content": [text("{not json")]}, "{not json"),
    "several": ({"content": [text("a"), text("{}"), IMAGE]}, ["a", {}, IMAGE]),
    "nothing": ({"content": []}, None),
    "structured": ({"content": [text('{"a": null}')], "structuredContent": {"a": None}}, {"a": None}),
    "beside": ({"content": [IMAGE], "structuredContent": {"a": 1}}, {"a": 1, "_content": [IMAGE]}),
    "failing": ({"content": [text("no such order")], "isError": True}, "tool_error: no such order"),
    "odd name!": ({"content": [text("odd")]}, "odd"),
}


def paged_server(*, endless=False):
    from mcp import types
    from mcp.server.lowlevel import Server

    async def list_tools(context, params):
        page = int(params.cursor) if params and params.cursor else 0
        tools = [types.Tool(name=name, input_schema={"type": "object"}) for name in list(ANSWERS)[page : page + 3]]
        return types.ListToolsResult(tools=tools, next_cursor=str(page + 3) if endless or tools else None)

    async def call_tool(context, params):
        return types.CallToolResult.model_validate(ANSWERS[params.name][0])

    return Server("paged", on_list_tools=list_tools, on_call_tool=call_tool)


@pytest.mark.full
@pytest.mark.parametrize("bare_session", [False, True])
def test_from_mcp(bare_session):
    from mcp import Client

    calls = "return Promise.all(Object.values(s).map(f => f().catch(e => `${e.code}: ${e.message}`)))"
    expected = [ANSWERS[name][1] for name in sorted(ANSWERS)]

    async def main():
        async with Client(paged_server()) as client:
            box = create_sandbox_tool(await from_mcp(client.session if bare_session else client, prefix="s")).sandbox
            assert (await box.execute_async(calls)).value == expected
            assert (await asyncio.to_thread(box.execute, calls)).value == expected
            assert (await box.execute_async("return s.odd_name_()")).value == "odd"
        assert (await box.execute_async("await s.zip()")).calls[0].code == "server_unavailable"
        return box

    assert asyncio.run(main()).execute("await s.zip()").calls[0].code == "server_unavailable"


@pytest.mark.full
def test_a_result_that_misfits_its_schema_says_that_the_tool_ran():
    from mcp import Client, types
    from mcp.server.lowlevel import Server

    async def list_tools(context, params):
        returns = {"type": "object", "required": ["id"]}
        return types.ListToolsResult(
            tools=[types.Tool(name="f", input_schema={"type": "object"}, output_schema=returns)]
        )

    async def call_tool(context, params):
        return types.CallToolResult(content=[], structured_content={})

    async def main():
        async with Client(Server("s", on_list_tools=list_tools, on_call_tool=call_tool)) as client:
            return await create_sandbox_tool(await from_mcp(client)).run_async("await f()")

    assert "the tool ran, but its result does not fit" in asyncio.run(main())


@pytest.mark.full
def test_a_list_without_end_is_refused():
    from mcp import Client

    async def main():
        async with Client(paged_server(endless=True)) as client:
            with pytest.raises(PolicyError, match="has not ended"):
                await from_mcp(client)

    asyncio.run(main())


@contextlib.asynccontextmanager
async def gateway(folder, servers, *options, env=None):
    """The SDK's client over stdio, as a function from code to (is_error, text). Messages go to the file "stderr"."""
    from mcp import Client, StdioServerParameters, stdio_client

    from amla_runner._guest import cache

    (folder / "servers.json").write_text(json.dumps({"mcpServers": servers}))
    env = {"AMLA_CACHE_DIR": str(cache.folder()), "PYTHONPATH": str(ROOT), **(env or {})}
    command = StdioServerParameters(command=sys.executable, args=[*AMLA_MCP, *options], cwd=folder, env=env)
    with (folder / "stderr").open("w") as errors:
        async with Client(stdio_client(command, errors)) as client:

            async def run(code, **more):
                answer = await client.call_tool("sandbox", {"code": code, **more})
                return answer.is_error, answer.content[0].text

            yield run, (await client.list_tools()).tools


@pytest.mark.full
def test_two_servers_under_a_token_and_one_dies(tmp_path):
    root, key = SigningKey.generate(), SigningKey.generate()
    grants = [
        MethodCapability("new/*"),
        MethodCapability("old_sdk/add", max_calls=2),
        MethodCapability("old_sdk/variable"),
    ]
    chain = mint(root, holder=key.public_key, capabilities=grants, ttl=3600)
    env = {"AMLA_TOKEN": chain.to_text(), "AMLA_KEY": key.to_pem(), "AMLA_ROOT": str(root.public_key), "WORD": "hello"}
    servers = {
        "new": STDIO,
        "old.sdk": {"command": crewai_python(), "args": [UPSTREAM], "env": {"GIVEN": "${WORD}"}},
        "broken": {"command": "amla-no-such-command"},
        "itself": {"command": sys.executable, "args": [*AMLA_MCP, "--policy", "unread.toml"]},
    }

    async def main():
        options = ["--ledger", "ledger.db", "--audit", "audit.log", "--redact", "name"]
        async with gateway(tmp_path, servers, *options, env=env) as (run, (offered,)):
            assert offered.name == "sandbox"
            described = (await run("tools describe old_sdk.add; tools", language="shell"))[1]
            assert "at most 2 calls" in described and "old_sdk.die" not in described
            assert await run("return old_sdk.add({a: await tools.new.add({a: 1, b: 2}), b: 4})") == (False, "7")
            assert await run("tool old_sdk.variable --name GIVEN", language="shell") == (False, "hello")
            assert await run("return old_sdk.variable({name: 'AMLA_KEY'})") == (False, "unset")
            assert "Error (denied)" in (await run("await old_sdk.die()"))[1]
            assert "a: should be number" in (await run("await old_sdk.add({a: 'x', b: 1})"))[1]
            failed, said = await run("await tools.new.die()")
            assert failed and "the MCP server new cannot be reached" in said
            assert await run("return old_sdk.add({a: 1, b: 1})") == (False, "2")
            assert "Error (denied)" in (await run("await old_sdk.add({a: 1, b: 1})"))[1]
            await run("return 'this waits for the server itself'")

    asyncio.run(main())
    messages, log = (tmp_path / "stderr").read_text(), (tmp_path / "audit.log").read_text()
    assert "server broken is left out" in messages and "lists amla mcp itself" in messages
    assert "Traceback" not in messages
    assert "old_sdk/die" in log and "budget_exhausted" in log and '"name":"GIVEN"' not in log.replace(" ", "")


@pytest.mark.full
def test_servers_over_http(tmp_path):
    (tmp_path / "policy.toml").write_text('[[allow]]\nmethod = "**"')

    (tmp_path / "local.py").write_text("print('loading')\ndef seven():\n    print('called')\n    return 7")
    options = ["--policy", "policy.toml", "--tools", "local.py", "--mount", "/here=."]

    async def main(servers):
        async with gateway(tmp_path, servers, *options, env={"KEY": "sesame"}) as (run, _):
            assert await run("tool seven; ls /here/*.py", language="shell") == (False, "7\n/here/local.py")
            assert await run("seven() * 6", language="python") == (False, "42")
            assert await run("return [await http.add({a: 1, b: 2}), await sse.add({a: 3, b: 4})]") == (False, "[3,7]")
            for call in ("http.die()", "http.add({a: 1, b: 1})"):
                failed, said = await run(f"await {call}")
                assert failed and "the MCP server http cannot be reached" in said
            assert await run("return sse.add({a: 1, b: 1})") == (False, "2")
            await run("return 'this waits for the server stranger'")

    with contextlib.ExitStack() as stack:
        servers, processes = {}, {}
        for kind in ("http", "sse"):
            command = [sys.executable, UPSTREAM, kind]
            processes[kind] = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
            stack.callback(processes[kind].kill)
        for kind, path in (("http", "mcp"), ("sse", "sse")):
            url = f"http://127.0.0.1:{int(processes[kind].stdout.readline())}/{path}"
            servers[kind] = {"type": kind, "url": url, "headers": {"Authorization": "Bearer ${KEY}"}}
        servers["stranger"] = {"type": "sse", "url": servers["sse"]["url"] + "?key=hunter2"}
        asyncio.run(main(servers))
    messages = (tmp_path / "stderr").read_text()
    assert "server stranger is left out" in messages and "401" in messages and "hunter2" not in messages


@pytest.mark.full
def test_with_no_server_that_answers_it_exits(tmp_path):
    silent = {"command": sys.executable, "args": ["-c", "import sys; sys.stdin.read()"]}
    (tmp_path / "servers.json").write_text(json.dumps({"mcpServers": {"silent": silent}}))
    (tmp_path / "policy.toml").write_text("allow = []")
    command = [sys.executable, *AMLA_MCP, "--connect-timeout", "0.2", "--policy", "policy.toml"]
    done = subprocess.run(command, cwd=tmp_path, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.splitlines() == [
        "amla: the MCP server silent is left out: it did not answer within 0.2 s",
        "amla: none of the MCP servers could be reached",
    ]
