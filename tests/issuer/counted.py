"""A role that the issuer counts, requests to its ledger written from the specification, and a faulty network."""

import secrets
import socket
import socketserver
import sqlite3
import threading
from contextlib import closing, suppress

import pytest

from amla_caps import Denied, SigningKey
from amla_caps.issuer import new_api_key

APPROVER = SigningKey(bytes(range(32)))
LONG = "5200w"  # A period that no test run can cross the end of.
ROLE = {
    "version": 2,
    "max_ttl": 900,
    "max_depth": 4,
    "ledger": "issuer",
    "sources": {"contacts": {"method": "contacts/search", "result": "*"}},
    "labels": {"untrusted": ["web/get"]},
    "allow": [
        {"method": "pay", "max_calls": 1000, "max_total": {"amount": 100}, "per": LONG, "free": ["note"]},
        {"method": "mail/send", "params": {"to": "from:contacts"}},
        {"method": ["contacts/search", "web/get", "web/post", "credit", "wipe", "look"]},
    ],
    "deny": [{"method": "web/post", "after": ["untrusted"]}],
    "ask": [{"method": "wipe", "approvers": [str(APPROVER.public_key)]}],
    "budget": [{"name": "goodwill", "method": "credit", "max_total": {"amount": 10}, "by": "customer", "per": LONG}],
}


def count_at_the_issuer(home, **changes):
    """Gives alice and bob that role, and adds the client shop, which is a tool server."""
    if "shop" not in home.keys:
        home.keys["shop"], home.hashes["shop"] = new_api_key()
    clients = {name: {"roles": ["counted"], "api_keys": [home.hashes[name]]} for name in ("alice", "bob")}
    clients["shop"] = {"serves": ["shop"], "api_keys": [home.hashes["shop"]]}
    limits = home.policy["limits"] | {"charges_per_second": 10**6}
    home.save(roles=home.policy["roles"] | {"counted": ROLE | changes}, clients=clients, limits=limits)
    return home


def code_of(action, *arguments):
    with pytest.raises(Denied) as caught:
        action(*arguments)
    return caught.value.code


def spent(authority):
    return [budget.spent for budget in authority.remaining()]


def signed_for(server, route, chain, key, **fields):
    about = {"token": chain.to_text(), "nonce": secrets.token_urlsafe(16)}
    return server.signed(f"ledger/{route}", None, key, **about | fields)


def post(server, route, chain, key, **fields):
    return server.call("POST", f"/v1/ledger/{route}", **signed_for(server, route, chain, key, **fields))


def paying(amount, rules=(0,), **fields):
    return {"id": secrets.token_hex(16), "method": "pay", "rules": list(rules), "sums": {"amount": amount}, **fields}


def stored_rows(home):
    """The tree and the total of each row of the issuer's ledger, by its key."""
    with closing(sqlite3.connect(home.path / "issuer.db")) as db:
        return {key: (tree, total) for key, tree, total, _ in db.execute("SELECT * FROM amla_issuer_ledger_rows")}


class Relay(socketserver.ThreadingTCPServer):
    """Passes each connection to the port that `choose` gives, and records what was sent.

    `fate` is asked about each answer to a charge, and gives "pass", "drop" to hang up, or "hold" to stay silent.
    """

    daemon_threads = True

    def __init__(self, choose, fate=lambda: "pass"):
        super().__init__(("127.0.0.1", 0), _Relaying)
        self.choose, self.fate, self.sent, self.dropped = choose, fate, [], 0
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def stop(self, *, wait=True):
        self.shutdown()
        self.server_close()


class _Relaying(socketserver.BaseRequestHandler):
    def handle(self):
        self.is_charge = False
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.server.choose())) as upstream:
            for each in (upstream, self.request):
                each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=self.forward, args=(upstream,), daemon=True).start()
            fate = "pass"
            while data := upstream.recv(65536):
                if data.startswith(b"HTTP/"):
                    fate = self.server.fate() if self.is_charge else "pass"
                if fate == "drop":
                    self.server.dropped += 1
                    return
                if fate == "pass":
                    self.request.sendall(data)

    def forward(self, upstream):
        with suppress(OSError):
            while data := self.request.recv(65536):
                if data.startswith((b"POST ", b"GET ")):
                    self.is_charge = data.startswith((b"POST /v1/ledger/charge", b"POST /v1/ledger/spend"))
                self.server.sent.append(data)
                upstream.sendall(data)
            upstream.shutdown(socket.SHUT_RDWR)
