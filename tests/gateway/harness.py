"""`amla mcp` as a process, and the official Python client. The SDK is slow to import, so only its users do that."""

import asyncio
import json
import subprocess
import sys
import time
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path

from tests.issuer.harness import environment

ROOT = Path(__file__).parents[2]
ODD = str(Path(__file__).with_name("odd.py"))
AMLA_MCP = [sys.executable, "-m", "amla_runner.cli", "mcp"]
PATIENT = ["--connect-timeout", "300", "--timeout", "300"]
ANYTHING = '[[allow]]\nmethod = "**"\n'


def installed(path):
    assert (ROOT / ".tools" / path).exists(), f".tools/{path} is missing: `make test-all` sets it up"
    return str(ROOT / ".tools" / path)


def odd(*quirks, **env):
    return {"command": sys.executable, "args": ["-S", ODD, "stdio", *quirks], "env": env}


def variables(**more):
    from amla_runner._guest import cache

    return environment(AMLA_CACHE_DIR=str(cache.folder()), PYTHONPATH=str(ROOT), **more)


def command(folder, servers, *options, policy=None):
    (folder / "servers.json").write_text(json.dumps({"mcpServers": servers}))
    if policy is not None:
        (folder / "policy.toml").write_text(policy)
    return [
        *AMLA_MCP,
        "servers.json",
        *PATIENT,
        *map(str, options),
        *["--policy", "policy.toml"] * (policy is not None),
    ]


@asynccontextmanager
async def over_stdio(folder, words, env=None, **options):
    """The gateway's messages go to the file "stderr"."""
    from mcp import Client, StdioServerParameters, stdio_client

    parameters = StdioServerParameters(command=words[0], args=words[1:], cwd=folder, env=variables(**env or {}))
    options.setdefault("mode", "legacy")
    with (folder / "stderr").open("w") as errors:
        async with Client(stdio_client(parameters, errors), cache=None, **options) as client:
            yield client
    assert "Traceback" not in (folder / "stderr").read_text()


@contextmanager
def serving(folder, words, **env):
    """Gives the URL of a gateway over HTTP."""
    with (folder / "stderr").open("w") as errors:
        process = subprocess.Popen(words, cwd=folder, env=variables(**env), stdout=subprocess.PIPE, stderr=errors)
    with process:
        try:
            url = process.stdout.readline().decode().strip()
            assert url, (folder / "stderr").read_text()
            yield url
        finally:
            process.terminate()
    assert process.returncode == 0 and "Traceback" not in (folder / "stderr").read_text()


@asynccontextmanager
async def over_http(url, credential, headers=None, verify=False, **options):
    import httpx2
    from mcp import Client
    from mcp.client.streamable_http import streamable_http_client

    headers = {"Authorization": f"Bearer {credential}", **(headers or {})}
    options.setdefault("mode", "legacy")
    async with (
        httpx2.AsyncClient(headers=headers, timeout=300, trust_env=False, verify=verify) as http,
        Client(streamable_http_client(url, http_client=http), cache=None, **options) as client,
    ):
        yield client


async def said(client, tool, /, **arguments):
    """All the text of a call's result."""
    return "\n".join(each.text for each in (await client.call_tool(tool, arguments)).content if each.type == "text")


async def listed(client):
    return {tool.name: tool for tool in (await client.list_tools()).tools}


async def until(condition, seconds=200):
    deadline = time.monotonic() + seconds
    while True:
        result = condition()
        if result := await result if asyncio.iscoroutine(result) else result:
            return result
        assert time.monotonic() < deadline, "the condition never came true"
        await asyncio.sleep(0.05)


async def until_said(words, client, tool, /, **arguments):
    async def is_said():
        return words in await said(client, tool, **arguments)

    await until(is_said)


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def answering(*answers):
    """An elicitation callback that gives these answers in turn, and keeps its questions in `asked`."""
    from mcp import types

    async def callback(context, params):
        callback.asked.append(params.message)
        answer = answers[len(callback.asked) - 1]
        if answer is None:
            return types.ElicitResult(action="decline")
        return types.ElicitResult(action="accept", content={"approve": answer})

    callback.asked = []
    return callback
