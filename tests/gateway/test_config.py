import json

import pytest

from amla_caps import PolicyError
from amla_runner._gateway.config import read_servers


def servers_in(config, tmp_path):
    (tmp_path / "servers.json").write_text(json.dumps(config))
    return read_servers(str(tmp_path / "servers.json"))


def test_the_configuration(tmp_path, monkeypatch):
    monkeypatch.setenv("WORD", "sesame")
    entry = {"command": "a", "args": ["${WORD}", "${AMLA_UNSET:-b}", "$WORD"], "autoApprove": []}
    (server,) = servers_in({"servers": {"my server": entry, "off": {"disabled": True}}, "theme": "dark"}, tmp_path)
    assert (server.name, server.args) == ("my_server", ["sesame", "b", "$WORD"])
    assert "sesame" not in repr(server)


@pytest.mark.parametrize(
    ("servers", "said"),
    [
        (None, "mcpServers"),
        ({}, "no server"),
        ({"a": "b"}, "server 'a': expected an object"),
        ({"a": {}}, "either a command or a url"),
        ({"a": {"command": "b", "args": "c"}}, "args must be a list"),
        ({"a": {"command": "b", "env": {"N": 1}}}, "env.N must be text"),
        ({"a": {"command": "${AMLA_UNSET}"}}, "AMLA_UNSET, which is not set"),
        ({"a": {"command": "b", "type": "sse"}}, "type is"),
        ({"a": {"command": "b", "env": {"K": "${input:pat}"}}}, r"env.K holds \$\{input:pat\}, which only an editor"),
        ({"a": {"command": "b", "enabled": "false"}}, "enabled must be true or false"),
        ({"a": {"command": ""}}, "command is empty"),
        ({"a": {"url": "https://a", "headers": {"K": "Bearer\xa0key"}}}, "K holds U.00A0, which a header cannot$"),
        ({"a": {"url": "localhost"}}, "must start with http"),
        ({"a.b": {"command": "c"}, "a_b": {"command": "c"}}, "also called a_b"),
    ],
)
def test_a_wrong_configuration(servers, said, tmp_path):
    with pytest.raises(PolicyError, match=said):
        servers_in({"mcpServers": servers}, tmp_path)


EDITOR = """// The team's servers
{
  "servers": { /* "gone": {"command": "x"}, */
    "web": {"url": "https://example.com/a//b/*,]", "headers": {"K": "${EMPTY:-d}\\",}"},},  // a "remark
    "off": {"command": "x", "enabled": false},
  },
}
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_editors_file_with_comments(tmp_path, monkeypatch, encoding):
    monkeypatch.setenv("EMPTY", "")
    (tmp_path / "mcp.json").write_text(EDITOR, encoding, newline="\r\n")
    (server,) = read_servers(str(tmp_path / "mcp.json"))
    assert (server.name, server.url, server.headers) == ("web", "https://example.com/a//b/*,]", {"K": 'd",}'})


@pytest.mark.parametrize("text", ['// a\n/* b\n*/ {"servers": x}', '// a\n{"servers": {}}\n/* never closed'])
def test_an_error_after_comments_names_its_line(tmp_path, text):
    (tmp_path / "mcp.json").write_text(text)
    with pytest.raises(PolicyError, match="line 3"):
        read_servers(str(tmp_path / "mcp.json"))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("settings.json", '{"mcp": {"servers": {"a": {"url": "https://example.com"}}}}'),
        ("settings.json", '{"context_servers": {"a": {"url": "https://example.com"}}}'),
        ("mcp_config.json", '{"mcpServers": {"a": {"serverUrl": "https://example.com"}}}'),
        ("settings.json", '{"mcpServers": {"a": {"httpUrl": "https://example.com"}}}'),
        ("config.toml", '[mcp_servers.a]\nurl = "https://example.com"'),
    ],
)
def test_other_clients_names(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    (server,) = read_servers(str(tmp_path / name))
    assert (server.name, server.transport, server.url) == ("a", "http", "https://example.com")
