"""A team's gateway, with a real issuer."""

import asyncio
import socket
import ssl
import subprocess
from contextlib import ExitStack

import pytest

from amla_caps import SigningKey
from amla_caps.issuer import new_api_key
from tests.gateway.harness import answering, command, listed, odd, over_http, said, serving, until
from tests.issuer.harness import HTTP, Home, InThread, eventually

pytestmark = pytest.mark.full
HELLO = {
    "jsonrpc": "2.0",
    "id": 1,
    "method": "initialize",
    "params": {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}},
}
PING = {"jsonrpc": "2.0", "id": 2, "method": "ping"}


@pytest.fixture(scope="module")
def issuer(tmp_path_factory):
    home = Home(tmp_path_factory.mktemp("team") / "issuer")
    home.approver = SigningKey.generate()
    home.policy["roles"]["support"] |= {
        "version": 2,
        "labels": {"seen": ["s/secret"]},
        "allow": [{"method": "s/echo", "max_calls": 2, "per": "5200w"}, {"method": ["s/secret", "s/pid", "s/cut"]}],
        "deny": [{"method": "s/pid", "after": ["seen"]}],
        "ask": [{"method": "s/cut", "approvers": [str(home.approver.public_key)]}],
    }
    once = {"method": "s/pid", "max_calls": 1, "per": "5200w"}
    home.policy["roles"]["reader"] = {"max_ttl": 600, "ledger": "issuer", "allow": [once]}
    for name in ("carol", "dave", "erin", "frank"):
        home.keys[name], hashed = new_api_key()
        home.policy["clients"][name] = {"roles": ["support"], "api_keys": [hashed]}
    home.save()
    server = InThread(home)
    server.options = ["--http", 0, "--issuer", server.url, "--ledger", home.ledger, "--refresh", 0.2]
    yield server
    server.stop()


@pytest.fixture(scope="module")
def url(issuer):
    folder = issuer.home.path.parent
    (folder / "approver.pem").write_text(issuer.home.approver.to_pem())
    options = ["--mode", "both", "--origin", "https://app.example.com", "--approver-key", "approver.pem"]
    with serving(folder, command(folder, {"s": odd()}, *issuer.options, *options)) as address:
        yield address


def post(url, credential, body=HELLO, **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    headers |= {"Accept": "application/json, text/event-stream"}
    headers |= {"Authorization": f"Bearer {credential}"} if credential else {}
    return HTTP.post(url, json=body, headers=headers)


def test_two_clients_share_no_files_labels_or_budgets(url, issuer):
    keys = issuer.home.keys

    async def main():
        async with over_http(url, keys["alice"]) as alice, over_http(url, keys["carol"], mode="auto") as carol:
            await said(alice, "sandbox", code="fs.writeFileSync('mine', 'a'); globalThis.x = await s.secret()")
            assert await said(carol, "sandbox", code="return [fs.readdirSync('.'), typeof x]") == '[[],"undefined"]'
            assert "Error (forbidden)" in await said(alice, "s__pid") and (await said(carol, "s__pid")).isdigit()
            for client in (alice, carol):
                answers = [await said(client, "s__echo") for _ in range(3)]
                assert answers[:2] == ["{}", "{}"] and "budget_exhausted" in answers[2]
        async with over_http(url, keys["alice"]) as again:
            assert "Error (forbidden)" in await said(again, "s__pid")
            assert await said(again, "sandbox", code="cat mine", language="shell") == "a"
        async with over_http(url, keys["alice"], {"Amla-Conversation": "next"}) as fresh:
            assert (await said(fresh, "s__pid")).isdigit() and "budget_exhausted" in await said(fresh, "s__echo")
        async with over_http(url, keys["bob"], {"Amla-Role": "reader"}) as bob:
            assert (await listed(bob)).keys() == {"sandbox", "s__pid"}
            assert (await said(bob, "s__pid")).isdigit() and "budget_exhausted" in await said(bob, "s__pid")

    asyncio.run(main())


@pytest.mark.parametrize("era", ["legacy", "auto"])
def test_the_users_answer_is_signed_with_the_approvers_key(url, issuer, era):
    async def main():
        user = answering(False, True)
        async with over_http(url, issuer.home.keys["dave"], mode=era, elicitation_callback=user) as client:
            assert "approval_required" in await said(client, "s__cut")
            assert (await said(client, "s__cut")).startswith("half")

    asyncio.run(main())


def test_who_is_turned_away(url, issuer):
    keys = issuer.home.keys
    assert post(url, None).headers["www-authenticate"] == "Bearer"
    assert [post(url, each).status_code for each in (None, new_api_key()[0], "a b", keys["admin"])] == [401] * 3 + [403]
    origins = ("https://app.example.com", "https://other.example.com", "null")
    assert [post(url, keys["alice"], Origin=each).status_code for each in origins] == [200, 403, 403]
    assert post(url, keys["alice"], Amla_Role="reader").status_code == 403
    assert post(url, keys["alice"], Amla_Conversation="a b").status_code == 400
    assert post(url, keys["alice"], HELLO | {"fill": "x" * (4 << 20)}).status_code == 413
    session = post(url, keys["alice"]).headers["mcp-session-id"]
    assert [post(url, keys[who], PING, Mcp_Session_Id=session).status_code for who in ("alice", "carol")] == [200, 404]


def test_a_revocation_stops_one_client(url, issuer):
    keys = issuer.home.keys
    session = post(url, keys["erin"]).headers["mcp-session-id"]
    issuer.admin("clients/erin/disable")
    eventually(lambda: post(url, keys["erin"], PING, Mcp_Session_Id=session).status_code == 403)
    assert post(url, keys["carol"]).status_code == 200


def test_limits_on_clients_and_rate_over_tls(tmp_path, issuer):
    certify = "openssl req -x509 -newkey ed25519 -nodes -keyout key.pem -out cert.pem -subj /CN=test -addext"
    subprocess.run([*certify.split(), "subjectAltName=IP:127.0.0.1"], cwd=tmp_path, check=True, capture_output=True)
    options = ["--tls-cert", "cert.pem", "--tls-key", "key.pem", "--max-clients", 2, "--rate", 2, "--mode", "direct"]
    keys = issuer.home.keys
    with serving(tmp_path, command(tmp_path, {"s": odd()}, *issuer.options, *options)) as url, ExitStack() as stack:
        assert url.startswith("https://127.0.0.1:")
        idle = stack.enter_context(socket.create_connection(("127.0.0.1", int(url.split(":")[2][:-4])), 200))
        trust = ssl.create_default_context(cafile=tmp_path / "cert.pem")
        idle = stack.enter_context(trust.wrap_socket(idle, server_hostname="127.0.0.1"))

        async def main():
            async with over_http(url, keys["dave"], verify=trust, elicitation_callback=answering()) as client:
                assert "no --approver-key that this rule accepts" in await said(client, "s__cut")

        asyncio.run(main())
        eventually(lambda: "refused" in post(url, new_api_key()[0]).json()["error"]["message"].rpartition(" ")[2])
        eventually(lambda: post(url, keys["alice"]).status_code == 200)
        assert "--max-clients" in post(url, keys["carol"]).text
        eventually(lambda: post(url, keys["dave"], PING).status_code == 429)
        assert post(url, keys["alice"]).status_code == 200
        assert idle.recv(1) == b""


def test_a_client_that_was_idle_loses_its_seat_but_not_its_labels(issuer, monkeypatch):
    from amla_caps.client import IssuerClient
    from amla_runner import Limits
    from amla_runner._gateway.catalog import Catalog
    from amla_runner._gateway.seats import Identity, Seats
    from amla_runner._gateway.settings import Settings

    def connect(credential):
        return IssuerClient(issuer.url, credential, ledger=issuer.home.ledger)

    async def main():
        settings = Settings("direct", 8000, {"limits": Limits(), "redact": ()}, None, None, print)
        seats, who = Seats(settings, Catalog([], {}, 1, print), connect, 1), Identity(b"frank", None, "")
        first = await seats.seat_of(who, issuer.home.keys["frank"])
        first.authority.raise_label("seen")
        monkeypatch.setattr("amla_runner._gateway.seats.IDLE_SECONDS", -1)
        seats.sweep()
        await until(first.task.done)
        second = await seats.seat_of(who, issuer.home.keys["frank"])
        assert second is not first and second.authority.labels() == {"seen": True}
        await seats.close()

    asyncio.run(main())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--http 0 --policy p.toml", "--http needs --issuer"),
        ("--http 0 --issuer ISSUER --token t", "--issuer does not go with --token"),
        ("--origin https://a.example --policy p.toml", "--origin needs --http"),
        ("--mode direct --record r --policy p.toml", "--record is for scripts"),
        ("--http 0 --issuer ISSUER --host 0.0.0.0", "beyond loopback"),
        ("--http 0 --issuer ISSUER --origin *", "--origin takes a scheme and a host"),
        ("--http 0 --issuer ISSUER --rate 0", "--rate must be above 0"),
    ],
)
def test_wrong_options(tmp_path, monkeypatch, capsys, issuer, options, message):
    from amla_runner.cli import main

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    command(tmp_path, {"s": odd()})
    assert main(["mcp", "servers.json", *options.replace("ISSUER", issuer.url).split()]) == 2
    assert message in capsys.readouterr().err
