"""One client of a gateway that is running."""

import asyncio
import json
import os
import signal
import subprocess

import pytest

from amla_caps import Label, MethodCapability, RevocationList, SigningKey, mint, open_ledger, parse_policy
from tests.gateway.harness import (
    AMLA_MCP,
    ANYTHING,
    answering,
    command,
    is_running,
    listed,
    odd,
    over_stdio,
    said,
    until,
    until_said,
    variables,
)
from tests.issuer.harness import Home, InThread

pytestmark = pytest.mark.full
ERAS = ["legacy", "2026-07-28"]
IMAGE = {"type": "image", "data": "AAAA", "mimeType": "image/png"}
POLICY = """
version = 2
[[allow]]
method = ["s/say", "s/sleep", "s/pid", "seven"]
[[allow]]
method = "s/echo"
params.n = "<=10"
free = ["to"]
[[ask]]
method = "s/echo"
params.n = ">5"
"""


def entries(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


@pytest.mark.parametrize("era", ERAS)
def test_both_modes(tmp_path, era):
    (tmp_path / "local.py").write_text("def seven():\n    print('not a message')\n    return [7]")
    options = ["--mode", "both", "--audit", "audit.log", "--tools", "local.py"]
    words = command(tmp_path, {"s": odd(CALLS="calls")}, *options, policy=POLICY)
    user = answering(True, False, None, True, False)

    async def main():
        async with over_stdio(tmp_path, words, mode=era, elicitation_callback=user) as client:
            assert await said(client, "s__echo", n=1) == '{"n": 1}'
            tools = await listed(client)
            assert tools.keys() == {"sandbox", "seven", "s__echo", "s__say", "s__sleep", "s__pid"}
            assert tools["s__echo"].description.startswith("Does echo.") and "n <= 10" in tools["s__echo"].description
            assert "Error (constraint_failed)" in await said(client, "s__echo", n=11)
            assert "Error (method_not_allowed)" in await said(client, "s__secret")
            assert "no tool named" in await said(client, "s/echo", n=1)
            assert await said(client, "seven") == "[7]"

            sent = {"content": [IMAGE, {"type": "text", "text": "1.10"}], "structuredContent": {"a": None}}
            for result in (sent | {"isError": False}, sent | {"isError": True}):
                got = await client.call_tool("s__say", {"result": result})
                assert got.model_dump(by_alias=True, exclude_none=True, exclude={"meta", "result_type"}) == result
            got = await client.call_tool("sandbox", {"code": f"return s.say({{result: {json.dumps(sent)}}})"})
            assert got.content[1].data == "AAAA" and '"data":"(attachment 1)"' in got.content[0].text

            assert await said(client, "s__echo", n=6, to="a\u202e\nb") == '{"n": 6, "to": "a\\u202e\\nb"}'
            assert user.asked[0].startswith("Allow s/echo?") and user.asked[0].endswith('"to": "a\\u202e\\nb"')
            for _ in ("unticked", "declined"):
                assert "did not approve s/echo" in await said(client, "s__echo", n=7)
            script = "console.log((await s.echo({n: 8})).n); await s.echo({n: 9})"
            assert (await said(client, "sandbox", code=script)).startswith("8\nError (denied)")

            steps = []

            async def progress(done, total, message):
                steps.append((done, total))

            call = asyncio.create_task(client.call_tool("s__sleep", {"until": "never"}, progress_callback=progress))
            await until(lambda: steps == [(1, 2), (2, 2)])
            call.cancel()
            await until(lambda: "cancelled" in (tmp_path / "calls").read_text())

    asyncio.run(main())
    assert (tmp_path / "calls").read_text().split().count("echo") == 3 and len(user.asked) == 5
    log = entries(tmp_path / "audit.log")
    assert [each["outcome"] for each in log if each["event"] == "outcome"].count("failed") == 1
    assert [each["outcome"] for each in log[-2:]] == ["abandoned", "cancelled"]


def test_an_answer_counts_once_and_only_for_its_own_call(tmp_path):
    from mcp import types

    words = command(tmp_path, {"s": odd(CALLS="calls")}, "--mode", "direct", policy=POLICY)
    yes = {"approval": types.ElicitResult(action="accept", content={"approve": True})}

    async def main():
        async with over_stdio(tmp_path, words, mode=ERAS[1], elicitation_callback=answering()) as client:
            call = client.session.call_tool
            unasked = await call("s__echo", {"n": 6}, input_responses=yes, allow_input_required=True)
            replies = [
                (await call("s__echo", {"n": n}, input_responses=yes, request_state=state)).content[0].text[:12]
                for n, state in ((6, "guess"), (7, unasked.request_state), *[(6, unasked.request_state)] * 2)
            ]
            assert replies == ["No such call", "No such call", '{"n": 6}', "No such call"]

    asyncio.run(main())
    assert (tmp_path / "calls").read_text().split() == ["echo"]


def test_calls_and_scripts_overlap_and_keep_their_files(tmp_path):
    words = command(tmp_path, {"s": odd(CALLS="calls")}, "--mode", "both", policy=POLICY)

    def script(name):
        return f"""await s.sleep({{until: 'go'}}); fs.mkdirSync('d/{name}', {{recursive: true}});
            fs.writeFileSync('d/{name}/own', '{name}'); fs.appendFileSync('shared', '{name}');
            if ('{name}' == 'c') fs.rmSync('old', {{recursive: true}})"""

    async def main():
        async with over_stdio(tmp_path, words) as client:
            assert "does not offer elicitation" in await said(client, "s__echo", n=6)
            await said(client, "sandbox", code="mkdir old; touch old/x; printf 0 > shared", language="shell")
            calls = [said(client, "sandbox", code=script(name)) for name in "abc"]
            together = asyncio.gather(*calls, *(said(client, "s__sleep", until="go") for _ in range(3)))
            await until(lambda: (tmp_path / "calls").exists() and (tmp_path / "calls").read_text().count("sleep") == 6)
            (tmp_path / "go").touch()
            assert "".join(await together).count("so this one's version is /workspace/shared.") == 2
            files = await said(client, "sandbox", code="cat d/*/own; echo; grep -h . shared*; ls old", language="shell")
            assert files.startswith("abc\n") and sorted(files.split()[1:4]) == ["0a", "0b", "0c"] and "No such" in files

            first = said(client, "sandbox", code="await new Promise(r => setTimeout(r, 200)); globalThis.x = 1")
            assert (await asyncio.gather(first, said(client, "sandbox", code="return x")))[1] == "1"

    asyncio.run(main())


def test_python_scripts_take_turns_and_keep_their_globals(tmp_path):
    words = command(tmp_path, {"s": odd()}, "--default-language", "python", policy=ANYTHING)

    async def main():
        async with over_stdio(tmp_path, words) as client:
            assert "- python (the default)" in (await listed(client))["sandbox"].description
            first = said(client, "sandbox", code="import time\ntime.sleep(0.2)\nx = s.echo(a=1)")
            assert (await asyncio.gather(first, said(client, "sandbox", code="x")))[1] == '{"a":1}'

    asyncio.run(main())


@pytest.mark.parametrize("era", ERAS)
def test_tools_that_come_late_or_change(tmp_path, era):
    (tmp_path / "seal.pem").write_text(SigningKey.generate().to_pem())
    options = ["--mode", "both", "--audit", "audit.log", "--audit-key", "seal.pem"]
    policy = f'version = 2\n{ANYTHING}[[deny]]\nmethod = "s/wipe"\nparams.path = "glob:/etc/**"\n'
    words = command(tmp_path, {"s": odd(), "slow": odd("silent")}, *options, policy=policy)
    heard = []

    def taking(name):
        return {"type": "object", "properties": {name: {"type": "string"}}}

    async def hear(message):
        heard.append(message.method)

    async def follow(client):
        async with client.listen(tools_list_changed=True) as changes:
            heard.clear()
            async for _ in changes:
                heard.append("notifications/tools/list_changed")

    async def main():
        async with over_stdio(tmp_path, words, mode=era, message_handler=hear) as client:
            follower = asyncio.create_task(follow(client) if era != "legacy" else asyncio.sleep(0))
            await said(client, "sandbox", code="fs.writeFileSync('kept', 'yes'); globalThis.x = await s.pid()")
            assert "slow__echo" not in await listed(client)
            (tmp_path / "wake").touch()
            await until(lambda: "notifications/tools/list_changed" in heard)
            assert "The server slow says:\nBe brief." in (await listed(client))["slow__echo"].description
            after = await said(client, "sandbox", code="return [await slow.echo(), fs.readFileSync('kept', 'utf8')]")
            assert after.startswith('[{},"yes"]\nThe tools have changed')

            await said(client, "s__define", name="wipe", inputSchema=taking("path"))
            await until_said("Error (forbidden)", client, "s__wipe", path="/etc/x")
            await said(client, "s__define", name="wipe", inputSchema=taking("paths"))
            await until_said("Error (tool_changed)", client, "s__wipe")
            assert "invalid_arguments" in await said(client, "s__wipe", paths="/etc/x")
            assert await said(client, "s__echo") == "{}"
            follower.cancel()

    asyncio.run(main())
    added, changed = (each for each in entries(tmp_path / "audit.log") if each["event"] == "tool")
    assert (added["method"], added["change"], changed["change"]) == ("s/wipe", "added", "changed")
    assert changed["before"] == added["after"] and changed["definition"]["inputSchema"] == taking("paths")
    assert "tools of s are withheld" in (tmp_path / "stderr").read_text()
    audit = [*AMLA_MCP[:-1], "audit", "audit.log", "--verify", "--key", "seal.pem"]
    subprocess.run(audit, cwd=tmp_path, env=variables(), check=True)


def test_a_mistake_in_the_policy_stops_the_start(tmp_path):
    policy = f'version = 2\n{ANYTHING}[[deny]]\nmethod = "s/secrte"\n'
    words = command(tmp_path, {"s": odd()}, policy=policy)
    with subprocess.Popen(words, cwd=tmp_path, env=variables(), stdin=subprocess.PIPE, stderr=subprocess.PIPE) as done:
        assert b'write "s/secret"' in done.stderr.read() and done.wait() == 2


def test_a_frozen_server_costs_only_its_calls_and_ends_with_the_gateway(tmp_path):
    words = command(tmp_path, {"a": odd(), "b": odd()}, "--mode", "direct", policy=ANYTHING)

    async def main():
        async with over_stdio(tmp_path, words) as client:
            pid = int(await said(client, "a__pid"))
            os.kill(pid, signal.SIGSTOP)
            stuck = asyncio.create_task(said(client, "a__echo", fill="x" * 500_000))
            other = int(await said(client, "b__pid"))
            os.kill(other, signal.SIGKILL)
            await until_said("{}", client, "b__echo")
            assert not stuck.done()
            stuck.cancel()
        await until(lambda: not is_running(pid), 20)

    asyncio.run(main())


def test_token_and_revocation_files_are_read_again(tmp_path):
    root, key = SigningKey.generate(), SigningKey.generate()
    (tmp_path / "key.pem").write_text(key.to_pem())
    labelled = f'version = 2\nlabels.seen = ["s/secret"]\n{ANYTHING}[[deny]]\nmethod = "s/pid"\nafter = ["seen"]\n'

    def put(name, text):
        (tmp_path / "new").write_text(text)
        (tmp_path / "new").replace(tmp_path / name)

    def grant(capabilities, **options):
        chain = mint(root, holder=key.public_key, capabilities=capabilities, ttl=3600, **options)
        put("token", chain.to_text())
        return chain

    def revoke(number, *link_ids):
        put("revoked", RevocationList.sign(root, link_ids, number=number, ttl=3600).to_text())

    first = grant([MethodCapability("s/echo")])
    revoke(1)
    options = ["--token", "token", "--key", "key.pem", "--root", root.public_key, "--revocations", "revoked"]
    words = command(tmp_path, {"s": odd()}, "--mode", "both", *options, "--ledger", "ledger.db")

    async def main(ledger):
        async with over_stdio(tmp_path, words) as client:
            assert await said(client, "s__echo") == "{}"
            revoke(2, *first.link_ids)
            await until_said("Error (revoked)", client, "s__echo")
            assert "revoked" in await said(client, "sandbox", code="await s.echo()")
            revoke(1)
            await until(lambda: "the list in use stays" in (tmp_path / "stderr").read_text())
            assert "Error (revoked)" in await said(client, "s__echo")

            grant(parse_policy(labelled), ledger=ledger.id)
            await until_said("{}", client, "s__secret")
            assert "s__die" in await listed(client)
            for name in ("token", "revoked"):
                put(name, "half written")
                await until_said(f"{name} cannot be used", client, "s__echo")
            revoke(3)
            grant([*parse_policy(labelled), Label("other", "s/cut")], ledger=ledger.id)
            await until_said("{}", client, "s__echo")
            assert "Error (forbidden)" in await said(client, "s__pid")

    with open_ledger(tmp_path / "ledger.db") as ledger:
        asyncio.run(main(ledger))


def test_a_chain_from_an_issuer_is_renewed_until_it_is_revoked(tmp_path):
    home = Home(tmp_path / "issuer")
    home.policy["roles"]["support"] |= {"max_ttl": 8, "allow": [{"method": "s/echo"}]}
    home.save()
    issuer = InThread(home)
    options = ["--mode", "direct", "--issuer", issuer.url, "--refresh", 0.2, "--ledger", home.ledger]

    async def main():
        env = {"AMLA_API_KEY": home.keys["alice"]}
        async with over_stdio(tmp_path, command(tmp_path, {"s": odd()}, *options), env) as client:
            await until(lambda: len(issuer.log()) > 1)
            await until_said("{}", client, "s__echo")
            issuer.admin("clients/alice/disable")
            await until_said("Error (revoked)", client, "s__echo")

    try:
        asyncio.run(main())
    finally:
        issuer.stop()


def test_malformed_lines_are_answered_and_a_signal_ends_the_servers(tmp_path):
    words = command(tmp_path, {"s": odd()}, "--mode", "direct", policy=ANYTHING)
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(words, cwd=tmp_path, env=variables(), text=True, **pipes) as gateway:

        def send(line):
            print(line, file=gateway.stdin, flush=True)
            return json.loads(gateway.stdout.readline())

        def request(method, **params):
            return send(json.dumps({"jsonrpc": "2.0", "id": 7, "method": method, "params": params}))

        us = {"name": "test", "version": "1"}
        greeting = request("initialize", protocolVersion="2024-11-05", capabilities={}, clientInfo=us)["result"]
        assert greeting["capabilities"]["tools"] == {"listChanged": True}
        assert send("\n{oops")["id"] is None
        cut = request("tools/call", name="s__echo", arguments={"text": "\ud83d"})
        assert (cut["id"], cut["error"]["code"]) == (7, -32700)
        pid = int(request("tools/call", name="s__pid")["result"]["content"][0]["text"])
        # On a busy machine the server may have come too late for the greeting.
        assert "The server s says:\\nBe brief." in json.dumps([greeting, request("tools/list")])
        os.kill(pid, signal.SIGSTOP)
        gateway.terminate()
        assert (gateway.wait(), is_running(pid), gateway.stderr.read()) == (0, False, "odd is starting\n")


def test_a_recording_lasts_through_a_change_of_tools(tmp_path):
    words = command(tmp_path, {"s": odd()}, "--mode", "both", "--record", "run.rec", policy=ANYTHING)

    async def main():
        async with over_stdio(tmp_path, words) as client:
            await said(client, "sandbox", code="globalThis.x = await s.echo({a: 1}); await s.define({name: 'more'})")
            await until_said("{}", client, "s__more")
            assert await said(client, "sandbox", code="return x") == '{"a":1}'

    asyncio.run(main())
    replay = [*AMLA_MCP[:-1], "replay", "run.rec"]
    replayed = subprocess.run(replay, cwd=tmp_path, env=variables(), check=True, capture_output=True).stdout
    assert replayed.endswith(b'{"a":1}\n')


SDK_SERVER = """
from mcp.server import MCPServer
server = MCPServer("o", log_level="ERROR")
@server.tool()
def send(to: str | list[str]) -> str:
    return repr(to)
@server.tool()
def wipe(path: str, recursive: bool = True) -> str:
    return "wiped"
server.run()
"""


def test_what_a_server_on_the_sdk_would_make_of_a_call_is_not_hidden(tmp_path):
    servers = {"o": {"command": AMLA_MCP[0], "args": ["-c", SDK_SERVER]}}
    words = command(tmp_path, servers, "--mode", "both", policy=f'version = 2\n{ANYTHING}[[ask]]\nmethod = "o/wipe"')
    user = answering(True, True)

    async def main():
        async with over_stdio(tmp_path, words, elicitation_callback=user) as client:
            assert await said(client, "o__send", to="[eve]") == "'[eve]'"
            assert "Error (invalid_arguments)" in await said(client, "o__send", to='["eve"]')
            assert "may read as JSON" in await said(client, "sandbox", code="""await o.send({to: '["eve"]'})""")
            assert await said(client, "o__wipe", path="/x") == "wiped"
            assert await said(client, "sandbox", code="return o.wipe({path: '/x', recursive: false})") == "wiped"

    asyncio.run(main())
    assert 'Left out "recursive", so by default: true' in user.asked[0] and "Left out" not in user.asked[1]
