"""Real issuers on loopback, and requests written from the specification alone, without the client."""

import base64
import hashlib
import json
import os
import secrets
import socket
import subprocess
import sys
import threading
import time

import httpx
import uvicorn

from amla_caps import Chain, RevocationList, SigningKey, load_config
from amla_caps.issuer import create_app, init_folder, new_api_key

AMLA = [sys.executable, "-m", "amla_runner.cli"]
REFUND = "shop/refunds/create"
# The harness talks plain HTTP, and loading certificates would take most of a test's time.
HTTP = httpx.Client(verify=False, trust_env=False, timeout=60)


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return result


def environment(**variables):
    return {**{name: value for name, value in os.environ.items() if not name.startswith("AMLA_")}, **variables}


def write_settled(path, text):
    """Replace a file, dated a while ago so that the issuer need not wait for it to lie still."""
    new = path.with_name(".new")
    new.write_text(text)
    os.utime(new, (time.time() - 10,) * 2)
    new.replace(path)


def refusal(response):
    """The status and code of a problem, which must be well-formed."""
    assert response.headers["content-type"] == "application/problem+json", response.text
    problem = response.json()
    assert problem.keys() == {"type", "title", "status", "code", "detail"}
    assert problem["status"] == response.status_code
    return response.status_code, problem["code"]


class Home:
    """An issuer's folder with the clients alice and bob, and an admin."""

    def __init__(self, path):
        new = init_folder(path)
        self.path, self.root, self.ledger = path, new.root, new.ledger
        self.keys, self.hashes = {}, {}
        for name in ("alice", "bob", "admin"):
            self.keys[name], self.hashes[name] = new_api_key()
        self.ledger_id = load_config(path / "policy.toml")["roles"]["support"]["ledger"]
        # A period that no test run can cross the end of.
        refunds = {"method": REFUND, "params": {"amount": ">0, <=100"}, "max_calls": 3, "per": "5200w"}
        self.policy = {
            "issuer": "test",
            "limits": {"requests_per_second": 10**6, "burst": 10**6},
            "roles": {
                "support": {
                    "max_ttl": 900,
                    "max_depth": 2,
                    "ledger": self.ledger_id,
                    "allow": [refunds, {"method": "shop/orders/*"}],
                },
                "reader": {"max_ttl": 600, "audience": "docs", "allow": [{"method": "docs/**"}]},
            },
            "clients": {
                "alice": {"roles": ["support"], "api_keys": [self.hashes["alice"]]},
                "bob": {"roles": ["support", "reader"], "api_keys": [self.hashes["bob"]]},
            },
            "admins": {"admin": {"api_keys": [self.hashes["admin"]]}},
        }
        self.save()

    def save(self, **changes):
        self.policy.update(changes)
        write_settled(self.path / "policy.toml", json.dumps(self.policy))

    def key_id(self, name):
        return self.hashes[name].removeprefix("sha256:")[:16]


def proof(key, purpose, issuer, bearer, body):
    message = b"".join(hashlib.sha256(each).digest() for each in (issuer.encode(), bearer.encode(), body))
    return base64.urlsafe_b64encode(key.sign(message, purpose=f"amla-issuer/1/{purpose}")).rstrip(b"=").decode()


class Server:
    home: Home
    url: str
    skew = 0

    def now(self):
        return time.time() + self.skew

    def call(self, method, path, who=None, headers=None, **options):
        """`who` is a name in the folder, or a credential itself."""
        bearer = {} if who is None else {"Authorization": f"Bearer {self.home.keys.get(who, who)}"}
        return HTTP.request(method, self.url + path, headers={**bearer, **(headers or {})}, **options)

    def signed(self, purpose, who, key, **fields):
        """The content and headers of a request that `key` signs."""
        nonce = {"nonce": secrets.token_urlsafe(16)} if purpose == "issue" else {}
        body = json.dumps({"holder": str(key.public_key), "signed_at": int(self.now()), **nonce, **fields}).encode()
        signature = proof(key, purpose, self.home.policy["issuer"], self.home.keys.get(who, who or ""), body)
        return {"content": body, "headers": {"Content-Type": "application/json", "Amla-Proof": signature}}

    def ask(self, who="alice", key=None, **fields):
        return self.call("POST", "/v1/issue", who, **self.signed("issue", who, key or SigningKey.generate(), **fields))

    def chain(self, who="alice", key=None, **fields):
        key = key or SigningKey.generate()
        response = self.ask(who, key, **fields)
        assert response.status_code == 200, response.text
        return Chain.from_text(response.json()["token"]), key

    def revoke(self, chain, key, **fields):
        return self.call("POST", "/v1/revoke", **self.signed("revoke", None, key, token=chain.to_text(), **fields))

    def admin(self, path, who="admin"):
        return self.call("POST", f"/v1/admin/{path}", who)

    def lists(self):
        return [RevocationList.from_text(each["list"]) for each in self.call("GET", "/v1/revocations").json()["lists"]]

    def revoked(self):
        return set(self.lists()[0].link_ids)

    def log(self, who="admin", limit=500):
        entries, after = [], 0
        while after is not None:
            page = self.call("GET", "/v1/log", who, params={"after": after, "limit": limit}).json()
            entries, after = entries + page["entries"], page["next"]
        return entries

    def wait_for_keys(self, count):
        return eventually(lambda: len(keys := self.call("GET", "/v1/keys").json()["keys"]) == count and keys)

    def change_policy(self, **changes):
        before = self.call("GET", "/readyz").json()["policy"]
        self.home.save(**changes)
        eventually(lambda: self.call("GET", "/readyz").json()["policy"] != before)


class Threaded:
    """Any ASGI app under uvicorn, in a thread."""

    def __init__(self, app, port=0):
        self._listener = socket.create_server(("127.0.0.1", port))
        self._listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.port = self._listener.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self._server = uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False, ws="none"))
        self._thread = threading.Thread(target=self._server.run, args=([self._listener],), daemon=True)
        self._thread.start()

    def stop(self, *, wait=True):
        self._server.should_exit = True
        if wait:
            self._thread.join(60)


class InThread(Threaded, Server):
    """Quick to start, and its clock can be moved with `skew`."""

    def __init__(self, home, database=None, port=0):
        self.home = home
        super().__init__(create_app(home.path, database=database, clock=self.now), port)


class Process(Server):
    """`amla issuer serve`, as an operator runs it."""

    def __init__(self, home, *arguments, port=0, **variables):
        self.home = home
        self.stderr = home.path.parent / f"stderr-{secrets.token_hex(4)}"
        command = [*AMLA, "issuer", "serve", home.path, "--port", str(port), *arguments]
        with self.stderr.open("w") as stderr:
            self.process = subprocess.Popen(
                command, stdout=subprocess.PIPE, stderr=stderr, text=True, env=environment(**variables)
            )
        self.url = self.process.stdout.readline().strip()
        assert self.url, self.stderr.read_text()
        self.port = int(self.url.rpartition(":")[2])

    def stop(self, *, wait=True):
        """Kills it: nothing may depend on a clean exit."""
        self.process.kill()
        self.process.wait()
        self.process.stdout.close()
