"""The route guard, in a real FastAPI application under uvicorn on loopback."""

import json
import logging
import socket
import threading
from typing import Annotated

import httpx
import pytest
import uvicorn
from fastapi import Depends, FastAPI
from pydantic import BaseModel

from amla_caps import MemoryLedger, MethodCapability, Param, PolicyError, RevocationList, SigningKey, Verifier, approve
from amla_caps.guard import AuthorizedCall, guard
from tests.caps.world import World
from tests.nginx import nginx_before

BOSS = SigningKey.generate()
SMALL = MethodCapability("refund", [Param("amount") <= 100], max_calls=2)


class Refund(BaseModel):
    amount: int


class Shop(World):
    def __init__(self):
        super().__init__(audience="shop")
        self.served, self.app = [], FastAPI()
        allowed = Annotated[AuthorizedCall, Depends(guard(self.verifier, "refund", max_body=1000))]
        closed = MemoryLedger()
        closed.close()
        broken = Verifier([self.root.public_key], ledger=closed, audience="shop", clock=self.clock)

        @self.app.post("/refunds")
        @self.app.post("/orders/{order}/refunds")
        def refund(call: allowed):
            self.served.append(call.params)
            return {"holder": str(call.chain.holder), "paid_by": call.decision.paid_by}

        @self.app.post("/typed")
        def typed(body: Refund, call: allowed):
            self.served.append(body.amount)

        @self.app.post("/broken", dependencies=[Depends(guard(broken, "refund"))])
        def unreachable():
            self.served.append("without a ledger")

    def headers(self, authority, params):
        proof = authority.prove("refund", params, audience="shop")
        return {"Authorization": f"Amla {authority.chain.to_text()}", "Amla-Proof": proof}

    def post_in_body(self, authority, params, path="/refunds", sent=None, **more):
        headers = {
            "Content-Type": "application/vnd.amla.call",
            "Amla-Proof": self.headers(authority, params)["Amla-Proof"],
        }
        content = f"{authority.chain.to_text()}\r\n{sent or json.dumps(params)}"
        return self.client.post(path, content=content, headers=headers | more)

    def post(self, authority, params, path="/refunds", **more):
        return self.client.post(path, json=params, headers=self.headers(authority, params) | more)


@pytest.fixture(scope="module")
def running():
    shop = Shop()
    server = uvicorn.Server(uvicorn.Config(shop.app, log_config=None, ws="none"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        address = f"http://127.0.0.1:{listener.getsockname()[1]}"
        with httpx.Client(base_url=address, timeout=60, trust_env=False) as shop.client:
            yield shop
        server.should_exit = True
        thread.join()


@pytest.fixture
def shop(running):
    running.served.clear()
    return running


def refusal(response):
    return response.status_code, response.json()["detail"]["code"]


def test_a_call_is_served_once_for_each_proof_until_the_budget_ends(shop):
    authority = shop.grant(SMALL)
    headers = shop.headers(authority, {"amount": 5})
    first, again = (shop.client.post("/refunds", json={"amount": 5}, headers=headers) for _ in range(2))
    assert first.json() == {"holder": str(authority.chain.holder), "paid_by": ["refund"]}
    assert (refusal(again), again.headers["www-authenticate"]) == ((401, "proof_replayed"), "Amla")
    assert shop.post(authority, {"amount": 6}, "/typed").status_code == 200
    assert refusal(shop.post(authority, {"amount": 7})) == (403, "budget_exhausted")
    assert shop.served == [{"amount": 5}, 6]


def test_a_denial_carries_link_and_rule(shop):
    detail = shop.post(shop.grant(SMALL), {"amount": 500}).json()["detail"]
    assert (detail["code"], detail["link"], detail["rule"]) == ("constraint_failed", 0, "amount <= 100")
    assert "amount is 500" in detail["message"]


def test_path_parameters_are_arguments_too(shop):
    authority = shop.grant(MethodCapability("refund", [Param("order") == "7"]))

    def send(order, proved, body=b""):
        return shop.client.post(f"/orders/{order}/refunds", content=body, headers=shop.headers(authority, proved))

    assert refusal(send(8, {"order": "7"})) == (401, "invalid_proof")
    assert refusal(send(8, {"order": "8"})) == (403, "constraint_failed")
    assert refusal(send(8, {"order": "7"}, b'{"order": "7"}')) == (400, "invalid_call")
    assert send(7, {"order": "7"}).status_code == 200
    assert shop.served == [{"order": "7"}]


def test_approvals_travel_in_headers(shop):
    authority = shop.grant(MethodCapability("refund", approvers=[BOSS.public_key]))
    assert shop.post(authority, {}).json()["detail"]["approvers"] == [str(BOSS.public_key)]
    approvals = [
        approve(key, authority.chain, "refund", audience="shop", clock=shop.clock) for key in (shop.root, BOSS)
    ]
    assert shop.post(authority, {}, **{"Amla-Approval": ", ".join(approvals)}).status_code == 200


def test_nothing_else_reaches_the_route(shop):
    authority, revoked, params = shop.grant(SMALL), shop.grant(SMALL), {"amount": 5}
    shop.verifier.update_revocations(RevocationList.sign(shop.root, revoked.chain.link_ids, number=1, ttl=60))
    good, body = shop.headers(authority, params), json.dumps(params)
    for path, headers, content, expected in [
        ("/refunds", {}, body, (401, "no_credentials")),
        ("/refunds", {"Authorization": good["Authorization"]}, body, (401, "no_credentials")),
        ("/refunds", [*good.items(), ("Amla-Proof", "x")], body, (401, "no_credentials")),
        ("/refunds", good | {"Authorization": "Bearer x"}, body, (401, "no_credentials")),
        ("/refunds", good | {"Authorization": b"Amla \xff"}, body, (401, "malformed")),
        ("/refunds", shop.headers(World().grant(SMALL), params), body, (401, "untrusted_root")),
        ("/refunds", shop.headers(revoked, params), body, (401, "revoked")),
        ("/refunds", good, '{"amount": 6}', (401, "invalid_proof")),
        ("/typed", good | {"Content-Type": "application/json"}, '{"amount": 5, "amount": 5000}', (400, "invalid_json")),
        ("/refunds", good, "[5]", (400, "invalid_call")),
        ("/refunds?amount=5000", good, body, (400, "invalid_call")),
        ("/refunds", good, body + " " * 1000, (413, "too_large")),
        ("/broken", good, body, (503, "ledger_unavailable")),
    ]:
        assert refusal(shop.client.post(path, headers=headers, content=content)) == expected
    assert shop.served == []
    assert authority.remaining()[0].spent == 0


def test_a_token_in_the_body_is_held_to_the_same_rules(shop):
    authority, params = shop.grant(SMALL), {"amount": 5}
    assert refusal(shop.post_in_body(authority, params, sent='{"amount": 6}')) == (401, "invalid_proof")
    assert refusal(shop.post_in_body(World().grant(SMALL), params, sent="not JSON")) == (401, "untrusted_root")
    assert refusal(shop.post_in_body(authority, params, sent=json.dumps(params).ljust(1001))) == (413, "too_large")
    assert refusal(shop.post_in_body(authority, params, **shop.headers(authority, params))) == (401, "no_credentials")
    assert shop.post_in_body(authority, params, "/typed").status_code == 422
    assert shop.served == []
    assert shop.post_in_body(authority, params, sent=json.dumps(params).ljust(1000)).status_code == 200
    assert shop.served == [params]


@pytest.mark.full
def test_the_largest_chain_passes_nginx_with_its_default_settings(shop):
    def grant(size):
        return shop.grant(MethodCapability("refund", [Param("note") != "x" * size]))

    size = 60_000 + (64 << 10) - len(grant(60_000).chain.to_bytes())
    with pytest.raises(PolicyError, match="the limit is 65,536"):
        grant(size + 1)
    with nginx_before(shop.client.base_url.port) as url:
        assert shop.post(grant(5000), {"note": "short"}, f"{url}/refunds").status_code == 200
        assert "Too Large" in shop.post(grant(6400), {"note": "long"}, f"{url}/refunds").text
        assert shop.post_in_body(grant(size), {"note": "largest"}, f"{url}/refunds").status_code == 200
    assert shop.served == [{"note": "short"}, {"note": "largest"}]


def test_a_body_that_never_ends_times_out_without_a_traceback(shop, monkeypatch, caplog):
    monkeypatch.setattr("amla_caps.guard._BODY_TIMEOUT", 0.2, raising=False)
    half = b"POST /refunds HTTP/1.1\r\nHost: x\r\nAuthorization: Amla x\r\nAmla-Proof: x\r\nContent-Length: 9\r\n\r\n{"
    address = "127.0.0.1", shop.client.base_url.port
    with socket.create_connection(address) as gone:
        gone.sendall(half)
    with socket.create_connection(address, 10) as silent, silent.makefile("rb") as answer:
        silent.sendall(half)
        assert answer.read().startswith(b"HTTP/1.1 408")
    assert [record for record in caplog.records if record.levelno >= logging.ERROR] == []
