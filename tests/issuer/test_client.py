import asyncio
import gc
import json
import socket
import subprocess
import sys
import time
import weakref

import pytest
from fastapi import FastAPI, Response

from amla_caps import InvalidToken, MethodCapability, Param, PolicyError, SigningKey
from amla_caps._wire import forks
from amla_caps.client import AsyncIssuerClient, IssuerClient, IssuerError
from amla_caps.issuer import create_app, rotate_key
from amla_runner import Sandbox
from tests.issuer.harness import REFUND, Threaded, eventually

LIST = "shop/orders/list"


@pytest.fixture
def connect(home):
    clients = []

    def connect(server, who="alice", **options):
        options = {"ledger": home.ledger, "refresh": 0.1, "timeout": 60, **options}
        clients.append(IssuerClient(server.url, home.keys.get(who, who), **options))
        return clients[-1]

    yield connect
    for client in clients:
        client.close()


def code_of(action):
    with pytest.raises((IssuerError, InvalidToken)) as caught:
        action()
    return caught.value.code


def test_any_capability_can_be_asked_for(issuer, connect):
    either = (Param("amount") == 5) | Param("note").starts_with("ok")
    authority = connect(issuer).authority(capabilities=[MethodCapability(REFUND, [either])])
    calls = [{"amount": 5}, {"amount": 6}, {"amount": 6, "note": "ok"}, {"amount": 600, "note": "ok"}]
    assert [authority.check(REFUND, each).allowed for each in calls] == [True, False, True, False]


def test_a_refusal_has_the_issuers_code(issuer, connect):
    assert code_of(lambda: connect(issuer).authority("reader")) == "role_not_allowed"
    assert code_of(connect(issuer, "amla_key_wrong").authority) == "unauthenticated"
    assert code_of(lambda: connect(issuer).disable_client("bob")) == "forbidden"


def test_renewal_is_in_place_refills_nothing_and_stops_at_a_revocation(issuer, connect, caplog):
    authority = connect(issuer).authority(ttl=900)
    first = authority.chain
    for _ in range(3):
        authority.authorize(REFUND, {"amount": 1})

    client = connect(issuer, refresh=3600)
    short = client.authority()
    before = short.chain
    assert before.expires_at - 460 < client._renewals[short].due < before.expires_at - 290
    client._renewals[short].due = 0
    eventually(lambda: short.chain != before)
    assert short.check(REFUND, {"amount": 1}).code == "budget_exhausted"

    # This client has not heard of the revocation, so it is the issuer that must refuse.
    issuer.admin(f"links/{before.link_ids[-1]}/revoke")
    client._renewals[short].due = 0
    eventually(lambda: "will not be renewed" in caplog.text)
    assert len(issuer.log()) == 3
    client.refresh()
    assert short.check(LIST).code == "revoked"
    assert (authority.chain, authority.check(LIST).allowed) == (first, True)


@pytest.mark.full
def test_an_authority_outlives_its_chains_and_an_outage(serve, connect):
    issuer = serve()
    client = connect(issuer)
    authority, once = client.authority(ttl=4), client.authority(ttl=4, renew=False)
    own_budget = client.authority(ttl=4, capabilities=[MethodCapability(LIST, max_calls=1)])
    eventually(lambda: once.check(LIST).code == own_budget.check(LIST).code == "expired")
    eventually(lambda: authority.check(LIST).allowed)
    issuer.stop()
    eventually(lambda: authority.check(LIST).code == "expired")
    serve(port=issuer.port)
    eventually(lambda: authority.check(LIST).allowed)


def test_an_authority_that_nobody_holds_is_let_go(issuer, connect):
    gone = weakref.ref(connect(issuer).authority())
    assert eventually(lambda: gc.collect() is not None and gone() is None)


def test_a_revocation_reaches_a_running_sandbox_within_one_refresh(spawn, connect):
    issuer = spawn()
    client = connect(issuer, refresh=0.2)
    authority = client.authority()
    acknowledged, refreshes, late_calls = [], [], []
    fetch = client._trust.refresh

    def note_refresh(**options):
        started_after = bool(acknowledged)
        fetch(**options)
        refreshes.append(started_after)

    client._trust.refresh = note_refresh

    def ask_for_revocation():
        acknowledged.append(issuer.admin(f"links/{authority.chain.link_ids[0]}/revoke").raise_for_status())

    def tick():
        late_calls.append(any(refreshes))
        time.sleep(0.01)

    tools = {"shop/orders/revoke": ask_for_revocation, LIST: tick}
    script = """
        await shop.orders.list({});
        await shop.orders.revoke({});
        try { for (;;) await shop.orders.list({}) } catch (error) { return error.code }
    """
    with Sandbox(authority=authority, tools=tools) as box:
        assert box.execute(script).value == "revoked"
    # One call may have passed the gate just before the list landed.
    assert sum(late_calls) <= 1


def test_a_runner_verifies_and_runs_with_the_issuer_stopped(spawn, connect, home, tmp_path):
    issuer = spawn()
    options = {"roots": [home.root], "cache": tmp_path / "revocations"}
    planner = connect(issuer, **options)
    authority, key = planner.authority(), SigningKey.generate()
    good, bad = (authority.delegate_to(key.public_key, [MethodCapability(LIST)]) for _ in range(2))
    planner.revoke(bad, by=authority)
    issuer.stop()

    started_in_the_outage = connect(issuer, None, **options)
    for each in (authority, started_in_the_outage.verify(good, key)):
        with Sandbox(authority=each, tools={LIST: lambda: [7]}) as box:
            assert box.execute("return await shop.orders.list({})").value == [7]
    assert started_in_the_outage.verifier().check(bad, LIST).code == "revoked"
    assert (
        code_of(lambda: connect(issuer, None, roots=[home.root], retries=0).verify(good, key)) == "issuer_unreachable"
    )


@pytest.mark.full
def test_a_runner_stops_when_its_list_expires_and_goes_on_with_the_next(home, serve, connect):
    home.save(revocation_ttl=3)
    issuer = serve()
    authority = connect(issuer, refresh=3600).authority()
    issuer.stop()
    eventually(lambda: authority.check(LIST).code == "revocations_unavailable")
    serve(port=issuer.port)
    eventually(lambda: authority.check(LIST).allowed)


def test_pinned_roots_are_all_that_is_trusted(issuer, connect, home):
    assert code_of(connect(issuer, roots=[SigningKey.generate().public_key]).authority) == "untrusted_root"
    pinned, following = connect(issuer, roots=[home.root]), connect(issuer, refresh=3600)
    old = [pinned.authority(), following.authority()]
    new_root = rotate_key(home.path, after=0)
    issuer.wait_for_keys(2)

    assert code_of(pinned.authority) == "untrusted_root"
    assert following.authority().chain.root == new_root
    assert connect(issuer, roots=[home.root, new_root]).authority().chain.root == new_root
    assert [each.check(LIST).allowed for each in old] == [True, True]
    issuer.admin("clients/alice/disable")
    eventually(lambda: old[0].check(LIST).code == "revoked")


def test_a_damaged_cache_is_ignored_and_one_without_roots_refused(issuer, connect, home, tmp_path):
    (cache := tmp_path / "cache").write_bytes(b"\xff amla-revocations.AAAA")
    assert connect(issuer, roots=[home.root], cache=cache).authority().check(LIST).allowed
    with pytest.raises(PolicyError, match="cache needs roots"):
        connect(issuer, cache=cache)


def test_a_credential_in_a_file_is_read_for_each_request(issuer, connect, home, tmp_path):
    client = connect(issuer, file := tmp_path / "token")
    for who in ("alice", "bob"):
        file.write_text(home.keys[who] + "\r\n", "utf-16")
        assert client.authority("support").chain.links[0].pool == f"test/{who}"


def test_retries_are_bounded_and_signed_afresh(home, started, connect):
    real, proofs, failures = create_app(home.path), [], []

    async def flaky(scope, receive, send):
        if scope.get("path") == "/v1/issue":
            proofs.append(dict(scope["headers"])[b"amla-proof"])
            if failures:
                return await failures.pop()(scope, receive, send)
        await real(scope, receive, send)

    client = connect(started(Threaded(flaky)), retries=1)
    for answers, attempts, code in (
        ([Response(status_code=502)] * 5, 2, "issuer_unreachable"),
        ([Response(status_code=429, headers={"Retry-After": "3600"})], 1, "issuer_unreachable"),
        ([Response(status_code=307, headers={"Location": "/v1/keys"})], 1, "bad_answer"),
        ([Response("<html>")], 1, "bad_answer"),
        ([Response(json.dumps({"token": 5}))], 1, "bad_answer"),
    ):
        failures[:], proofs[:] = answers, []
        assert (code_of(client.authority), len(set(proofs))) == (code, attempts)
    failures[:] = [Response(status_code=503)]
    assert client.authority().check(LIST).allowed


def test_a_server_that_never_answers_times_out():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        with IssuerClient(url, "key", timeout=0.05, retries=0) as client, pytest.raises(IssuerError, match="timed out"):
            client.authority()


def test_another_service_is_not_taken_for_an_issuer(started, connect):
    assert code_of(connect(started(Threaded(FastAPI()))).authority) == "bad_answer"


@pytest.mark.parametrize(
    "url", ["http://issuer.invalid", "http://127.0.0.1.invalid", "https://u:hunter2@issuer.invalid", "issuer:80", ""]
)
def test_a_url_that_would_give_the_credential_away_is_refused(url):
    with pytest.raises(PolicyError) as caught:
        IssuerClient(url, "key")
    assert "hunter2" not in str(caught.value)


def test_no_error_shows_the_credential(issuer, connect):
    client = connect(issuer, "hunter2\nX-Header: 1")
    with pytest.raises(PolicyError) as caught:
        client.authority()
    assert "hunter2" not in f"{caught.value} {client!r}"


def test_a_client_that_brings_no_more_revocations_verifies_nothing_more(issuer, connect, monkeypatch):
    client, key = connect(issuer), SigningKey.generate()
    chain = client.authority().delegate_to(key.public_key, [MethodCapability(LIST)])
    monkeypatch.setattr(forks, "generation", forks.generation + 1)
    with pytest.raises(PolicyError, match="before a fork"):
        client.verify(chain, key)
    client.close()
    with pytest.raises(PolicyError, match="closed"):
        client.verify(chain, key)


def test_the_async_client(issuer, home):
    async def main():
        async with (
            AsyncIssuerClient(issuer.url, home.keys["alice"], ledger=home.ledger, refresh=0.1) as alice,
            AsyncIssuerClient(issuer.url, home.keys["admin"]) as admin,
        ):
            authorities = await asyncio.gather(*(alice.authority() for _ in range(4)))
            assert (await alice.check(authorities[0].chain, LIST))["allowed"]
            assert (await admin.inspect(authorities[0].chain))["in_force"]
            assert len([entry async for entry in admin.log("alice")]) == 4
            assert await admin.disable_client("alice") == 4
            # This blocks the loop, and the revocations still arrive.
            eventually(lambda: all(each.check(LIST).code == "revoked" for each in authorities))

    asyncio.run(main())
    assert [name for name in dir(AsyncIssuerClient) if name[0] != "_"] == [n for n in dir(IssuerClient) if n[0] != "_"]


def test_the_client_works_without_the_servers_packages(issuer, home):
    program = """
import sys
sys.modules.update(dict.fromkeys(["fastapi", "starlette", "uvicorn", "pydantic", "jwt", "wasmtime"]))
from amla_caps.client import IssuerClient
print(IssuerClient(sys.argv[1], input(), audience="docs").authority("reader").check("docs/read").code)
from amla_runner.cli import main
sys.exit(main(["issuer", "check", "."]))
"""
    command = [sys.executable, "-c", program, issuer.url]
    done = subprocess.run(command, input=home.keys["bob"], capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stdout) == (2, "allowed\n")
    assert 'pip install ".[issuer]"' in done.stderr
