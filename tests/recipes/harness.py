"""Runs the policies of docs/recipes.md, as they stand there, in front of real tools."""

import json
import os
import subprocess
import sys
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path

from amla_caps import parse_policy
from amla_runner import Sandbox
from tests.test_docs import BLOCK, ROOT

RECIPES = {title: text for _, title, text in BLOCK.findall((ROOT / "docs/recipes.md").read_text("utf-8")) if title}
ANYTHING = '[[allow]]\nmethod = "**"\n'
REFUSALS = ("method_not_allowed", "constraint_failed", "forbidden")
_PROGRAMS = {
    "files": "mcp-filesystem/node_modules/.bin/mcp-server-filesystem",
    "git": "mcp-git/bin/mcp-server-git",
    "db": "mcp-sqlite/bin/mcp-server-sqlite",
}


def _call(method, params):
    """An expression for `{value}` or `{code}`."""
    return f"await {method}({json.dumps(params)}).then(value => ({{value}}), error => ({{code: error.code}}))"


def server(name, *arguments):
    """A servers' file with one real server."""
    program = ROOT / ".tools" / _PROGRAMS[name]
    assert program.exists(), f"{program} is missing: `make test-all` sets it up"
    path = f"{ROOT / '.tools/reference/bin'}{os.pathsep}{os.environ['PATH']}"
    entry = {"command": str(program), "args": [str(each) for each in arguments], "env": {"PATH": path}}
    return {"mcpServers": {name: entry}}


def write_setup(folder, policy, servers):
    (folder / "servers.json").write_text(json.dumps(servers))
    (folder / "policy.toml").write_text(policy)


@contextmanager
def gateway(folder, policy, servers):
    """A function that makes one call from a script, through `amla mcp`."""
    from anyio.from_thread import start_blocking_portal
    from mcp import Client, StdioServerParameters, stdio_client

    write_setup(folder, policy, servers)
    arguments = ["-m", "amla_runner.cli", "mcp", "servers.json", "--policy", "policy.toml", "--connect-timeout", "200"]
    command = StdioServerParameters(command=sys.executable, args=arguments, cwd=folder, env=dict(os.environ))

    @asynccontextmanager
    async def connect():
        with (folder / "stderr").open("w") as errors:
            async with Client(stdio_client(command, errors)) as client:
                yield client

    with start_blocking_portal() as portal, portal.wrap_async_context_manager(connect()) as client:

        def call(method, **params):
            code = f"console.log(JSON.stringify({_call(method, params)}))"
            answer = portal.call(client.call_tool, "sandbox", {"code": code})
            assert not answer.is_error, answer.content[0].text
            return json.JSONDecoder().raw_decode(answer.content[0].text)[0]

        yield call


def sandbox(policy, tools, **options):
    """The same, through a `Sandbox`. `policy` is a policy's text, or an authority."""
    grant = {"capabilities": parse_policy(policy)} if isinstance(policy, str) else {"authority": policy}
    box = Sandbox(tools=tools, **grant, **options)

    def call(method, **params):
        result = box.execute(f"return {_call(method, params)}")
        assert result.error is None, result.error
        return result.value

    return call


def git(folder, *arguments):
    own = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    command = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com", *map(str, arguments)]
    return subprocess.run(command, cwd=folder, env=os.environ | own, capture_output=True, text=True, check=True).stdout


def write_files(folder, files):
    for name, text in files.items():
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, name).write_text(text)
