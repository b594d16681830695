"""`amla mcp init`."""

import asyncio
import json
import stat
import tomllib

import pytest

from amla_runner.cli import main
from tests.gateway.harness import answering, listed, odd, over_stdio, said

pytestmark = pytest.mark.full


@pytest.fixture
def init(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    return lambda *words: (main(["mcp", "init", *words, "--connect-timeout", "200"]), *capsys.readouterr())


def test_the_entry_that_it_prints_works(tmp_path, init):
    servers = {
        "my notes": odd(KEY="hunter2") | {"autoApprove": ["echo"]},
        "asks": odd(CALLS="${input:calls-file}"),
        "off": odd() | {"enabled": False},
        "amla": {"command": "/bin/amla", "args": ["mcp", "servers.json"]},
    }
    original = f"// Mine\n{json.dumps({'inputs': [], 'servers': servers})}"
    (tmp_path / "mcp.json").write_text(original)
    status, printed, messages = init("mcp.json")
    assert status == 0 and (tmp_path / "mcp.json").read_text() == original
    assert "autoApprove, which the gateway does not apply" in messages and "allows no tool of asks" in messages
    assert "hunter2" not in printed + messages
    written = tmp_path / "amla-mcp" / "servers.json"
    assert list(json.loads(written.read_text())["mcpServers"]) == ["my_notes", "asks"]
    assert stat.S_IMODE(written.stat().st_mode) == 0o600
    entry = json.loads(printed)["servers"]["amla"]
    assert entry["env"] == {"AMLA_INPUT_CALLS_FILE": "${input:calls-file}"}

    async def use():
        words, env = [entry["command"], *entry["args"]], {"AMLA_INPUT_CALLS_FILE": "calls"}
        async with over_stdio(tmp_path, words, env, elicitation_callback=answering(True)) as client:
            assert await said(client, "my_notes__echo") == "{}"
            assert {name.partition("__")[0] for name in await listed(client)} == {"my_notes"}

    asyncio.run(use())
    before = written.read_text()
    status, _, messages = init("mcp.json")
    assert (status, "exists already" in messages, written.read_text()) == (2, True, before)


def test_a_file_in_toml_gets_an_entry_in_toml(tmp_path, init):
    (tmp_path / "config.toml").write_text('[mcp_servers.a]\ncommand = "/no/such/program"\nargs = ["${HOME}"]')
    status, printed, _ = init("config.toml", "out")
    assert status == 0 and tomllib.loads(printed)["mcp_servers"]["amla"]["env"] == {"HOME": "${HOME}"}
    assert main(["policy", "check", "out/policy.toml"]) == 0


def test_a_wrong_file_leaves_nothing_behind(tmp_path, init):
    (tmp_path / "mcp.json").write_text('{"mcpServers": {"a": {"command": "${AMLA_UNSET}", "args": "b"}}}')
    status, _, messages = init("mcp.json")
    assert (status, "args must be a list" in messages, (tmp_path / "amla-mcp").exists()) == (2, True, False)
    assert "init does not take --policy" in init("mcp.json", "--policy", "p.toml")[2]
