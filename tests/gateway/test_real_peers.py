"""The official Python and TypeScript clients, in both modes, in front of the filesystem, git and everything servers."""

import asyncio
import json
import shutil
import subprocess
import tomllib
from types import SimpleNamespace

import pytest

from amla_caps import SigningKey
from tests.gateway.harness import (
    ROOT,
    answering,
    command,
    installed,
    listed,
    over_http,
    over_stdio,
    serving,
    variables,
)
from tests.issuer.harness import Home, InThread
from tests.recipes.harness import git, server

pytestmark = pytest.mark.full
POLICY = """
version = 2
[[allow]]
method = "files/read_text_file"
params.path = "glob:{repo}/*.json"
[[allow]]
method = ["git/git_log", "all/get-sum", "all/get-tiny-image", "all/trigger-long-running-operation"]
[[ask]]
method = "all/get-sum"
approvers = ["{approver}"]
"""


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    folder = tmp_path_factory.mktemp("peers")
    (repo := folder / "repo").mkdir()
    (repo / "a.json").write_text('{"version": 1.10}')
    (repo / ".env").write_text("secret")
    for words in (["init"], ["add", "a.json"], ["commit", "-m", "The first"]):
        git(repo, *words)
    node = installed("reference/bin/node")
    servers = server("files", repo)["mcpServers"] | server("git")["mcpServers"]
    servers["all"] = {"command": node, "args": [installed("mcp-everything/node_modules/.bin/mcp-server-everything")]}
    (folder / "approver.pem").write_text((approver := SigningKey.generate()).to_pem())
    shutil.copy(ROOT / "tests/gateway/node/client.mjs", folder)
    (folder / "node_modules").symlink_to(installed("mcp-everything/node_modules"))

    home, policy = Home(folder / "issuer"), POLICY.format(repo=repo, approver=approver.public_key)
    home.policy["roles"]["support"] |= tomllib.loads(policy)
    home.save()
    issuer = InThread(home)
    options = ["--mode", "both", "--approver-key", "approver.pem"]
    team = command(folder, servers, *options, "--http", 0, "--issuer", issuer.url, "--ledger", home.ledger)
    read = {"path": str(repo / "a.json")}
    script = f"""console.log((await files.read_text_file({json.dumps(read)})).content);
        console.log((await git.git_log({{repo_path: {json.dumps(str(repo))}}})).includes("The first"));
        console.log(await all["get-sum"]({{a: 3, b: 4}}));
        return (await all["get-tiny-image"]())[1]"""
    calls = [
        ("sandbox", {"code": script}),
        ("sandbox", {"code": f"tool files.read_text_file --path {repo}/.env", "language": "shell"}),
        ("files__read_text_file", read),
        ("files__read_text_file", {"path": str(repo / ".env")}),
        ("git__git_log", {"repo_path": str(repo)}),
        ("all__get-sum", {"a": 1, "b": 2}),
        ("all__get-tiny-image", {}),
        ("all__trigger-long-running-operation", {"duration": 0.3, "steps": 3}),
    ]
    with serving(folder, team) as url:
        alone = command(folder, servers, *options, policy=policy)
        yield SimpleNamespace(folder=folder, node=node, url=url, key=home.keys["alice"], alone=alone, calls=calls)
    issuer.stop()


def with_python(world, transport, era):
    user, steps = answering(True, True), []

    async def progress(*step):
        steps.append(step)

    async def main():
        options = {"mode": "legacy" if era == "legacy" else "auto", "elicitation_callback": user}
        if transport == "http":
            connection = over_http(world.url, world.key, **options)
        else:
            connection = over_stdio(world.folder, world.alone, **options)
        async with connection as client:
            results = [await client.call_tool(*call, progress_callback=progress) for call in world.calls]
            assert (client.protocol_version == era) == (era != "legacy")
            return [each.model_dump(by_alias=True) for each in results], list(await listed(client))

    results, tools = asyncio.run(main())
    return {"results": results, "tools": tools, "asked": len(user.asked), "progress": len(steps)}


def with_typescript(world, transport, era):
    plan = {"era": era, "calls": world.calls}
    plan |= {"url": world.url, "credential": world.key} if transport == "http" else {"command": world.alone}
    words = [world.node, "client.mjs", json.dumps(plan)]
    done = subprocess.run(words, cwd=world.folder, env=variables(), capture_output=True, text=True, timeout=500)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("era", ["legacy", "2026-07-28"])
@pytest.mark.parametrize("transport", ["stdio", "http"])
@pytest.mark.parametrize("drive", [with_python, with_typescript])
def test_a_client_drives_both_modes(world, drive, transport, era):
    outcome = drive(world, transport, era)
    script, denied_script, read, denied, log, added, image, _ = results = outcome["results"]
    assert [bool(each.get("isError")) for each in results] == [False, True, False, True, False, False, False, False]
    assert script["content"][0]["text"].startswith('{"version": 1.10}\ntrue\nThe sum of 3 and 4 is 7.')
    assert script["content"][1]["data"] == image["content"][1]["data"] and image["content"][1]["type"] == "image"
    assert all("is denied" in each["content"][0]["text"] for each in (denied, denied_script))
    assert read["structuredContent"] == {"content": '{"version": 1.10}'}
    assert "The first" in log["content"][0]["text"] and "is 3" in added["content"][0]["text"]
    assert set(outcome["tools"]) == {name for name, _ in world.calls}
    # A client may drop the last step, which comes together with the result.
    assert outcome["asked"] == 2 and outcome["progress"] in (2, 3)
