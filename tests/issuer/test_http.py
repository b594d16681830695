import socket

import pytest
from fastapi import FastAPI

from amla_caps.client import IssuerClient
from amla_caps.issuer import _http, _rates, _service, create_app, new_api_key
from amla_caps.issuer._policy import Limits
from tests.issuer.harness import Threaded, refusal

JSON = {"Content-Type": "application/json"}
TIGHT = {"requests_per_second": 1, "burst": 5}


def until_limited(send):
    response = next(response for response in (send() for _ in range(500)) if response.status_code == 429)
    assert refusal(response) == (429, "rate_limited")
    assert response.headers["retry-after"] == "1"


def first_answer(issuer, start_of_request):
    with socket.create_connection(("127.0.0.1", issuer.port), 60) as connection:
        connection.sendall(start_of_request)
        return connection.recv(65536)


def test_a_client_over_its_rate_holds_up_nobody_else(home, serve):
    second, stored = new_api_key()
    home.policy["clients"]["alice"]["api_keys"].append(stored)
    home.save(limits=TIGHT)
    issuer = serve()
    until_limited(issuer.ask)
    assert issuer.ask("bob", role="reader").status_code == 200
    assert issuer.ask(second).status_code == 200


def test_strangers_at_the_same_address_starve_nobody(home, serve):
    home.save(limits=TIGHT)
    issuer = serve()
    until_limited(lambda: issuer.ask(home.keys["alice"] + "x"))
    until_limited(lambda: issuer.call("POST", "/v1/revoke", json={}))
    assert issuer.revoke(*issuer.chain()).status_code == 200
    assert all(issuer.call("GET", "/v1/revocations").status_code == 200 for _ in range(20))


def test_a_limiter_does_not_grow_without_end():
    limiter = _rates.RateLimiter()
    for address in range(3 * _rates._MAX_BUCKETS):
        limiter.take(address, Limits())
    assert len(limiter._buckets) == _rates._MAX_BUCKETS


@pytest.mark.parametrize("route", ["issue", "inspect", "check", "revoke"])
def test_the_size_of_a_body(issuer, route):
    def post(content):
        return refusal(issuer.call("POST", f"/v1/{route}", "alice", JSON, content=content))

    assert post(b"{}".ljust(_http.MAX_BODY)) == (422, "invalid_request")
    assert post(b"{}".ljust(_http.MAX_BODY + 1)) == (413, "body_too_large")
    assert post(b" " * 1000 for _ in range(200)) == (413, "body_too_large")


def test_a_refusal_does_not_wait_for_the_end_of_the_body(issuer, monkeypatch):
    head = b"POST /v1/revoke HTTP/1.1\r\nHost: x\r\nContent-Type: application/json\r\n"
    chunked = head + b"Transfer-Encoding: chunked\r\n\r\nffffffff\r\n"
    assert first_answer(issuer, head + b"Content-Length: 99999999999\r\n\r\n").startswith(b"HTTP/1.1 413")
    assert first_answer(issuer, chunked + b" " * (_http.MAX_BODY + 1)).startswith(b"HTTP/1.1 413")
    assert first_answer(issuer, chunked.replace(b"revoke", b"issue")).startswith(b"HTTP/1.1 401")
    monkeypatch.setattr(_http, "BODY_TIMEOUT", 0.05)
    assert first_answer(issuer, chunked).startswith(b"HTTP/1.1 408")


def test_every_failure_is_a_problem(issuer, monkeypatch):
    assert refusal(issuer.call("GET", "/v2/keys")) == refusal(issuer.call("GET", "/docs")) == (404, "not_found")
    wrong_method = issuer.call("GET", "/v1/issue")
    assert (refusal(wrong_method), wrong_method.headers["allow"]) == ((405, "method_not_supported"), "POST")
    assert refusal(issuer.call("POST", "/v1/check", "alice", data={"a": "b"})) == (415, "unsupported_media_type")
    for body in (b"", b"\xff", b"[" * 50_000, b'{"token": "\\ud800"}', b'{"token": NaN}'):
        assert refusal(issuer.call("POST", "/v1/check", "alice", JSON, content=body)) == (400, "invalid_json")
    assert issuer.ask(None).headers["www-authenticate"] == "Bearer"

    monkeypatch.setattr(_service, "grant", lambda *_: {}["an inner detail"])
    failed = issuer.ask()
    assert refusal(failed) == (500, "internal_error")
    assert "inner detail" not in failed.text


def test_metrics_count_by_route_and_name_nobody(issuer):
    issuer.revoke(*issuer.chain())
    issuer.ask(None)
    issuer.admin("clients/alice/disable")
    issuer.call("GET", "/made-up")
    issuer.call("GET", "/readyz")
    text = issuer.call("GET", "/metrics").text
    for route, status in (("issue", 200), ("issue", 401), ("disable_client", 200), ("other", 404)):
        assert f'amla_issuer_requests_total{{route="{route}",status="{status}"}} 1.0' in text
    assert "amla_issuer_revoked_links 1.0" in text
    assert "alice" not in text
    assert "made-up" not in text


def test_the_app_can_be_mounted(home, started):
    service = FastAPI()
    service.mount("/platform/amla", create_app(home.path))
    url = started(Threaded(service)).url + "/platform/amla"
    with IssuerClient(url, home.keys["alice"], ledger=home.ledger) as client:
        authority = client.authority()
        assert authority.check("shop/orders/list").allowed
        client.revoke(authority.chain, by=authority)
        assert authority.check("shop/orders/list").code == "revoked"


def test_one_app_can_be_started_twice(home, started):
    app = create_app(home.path)
    for _ in range(2):
        server = started(Threaded(app))
        with IssuerClient(server.url, home.keys["alice"], ledger=home.ledger) as client:
            assert client.inspect(client.authority().chain)["budgets"][0]["left"] == 3
        server.stop()
