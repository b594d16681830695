"""Issuing and charging against an empty FastAPI route, each in a uvicorn process of its own on loopback.

    python benchmarks/issuer.py [--requests N] [--connections N] [--rounds N] [--postgres]

Every request is signed beforehand, so the load generator does next to nothing while it is timed. Each chain and each
charge is flushed to the disk before it is answered. The servers take turns, and the medians are shown. A request to
issue names a new holder key. A charge adds to a count and a sum, of one client or of one of 200.
"""

import argparse
import base64
import hashlib
import itertools
import json
import os
import re
import secrets
import selectors
import socket
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from amla_caps import SigningKey
from amla_caps.client import IssuerClient
from amla_caps.issuer import init_folder, new_api_key

EMPTY_SERVER = """
import socket, fastapi, uvicorn
app = fastapi.FastAPI()

@app.get("/")
async def empty():
    return {}

listener = socket.socket(socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP)
listener.bind(("127.0.0.1", 0))
listener.listen(2048)
print(f"http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
options = dict(access_log=False, log_config=None, server_header=False, proxy_headers=False, ws="none")
uvicorn.Server(uvicorn.Config(app, **options)).run([listener])
"""
LESS = [{"method": "shop/refunds/create", "params": {"amount": ">0, <=100"}}]
CLIENTS = 200
COUNTED = """
[roles.counted]
max_ttl = "1d"
ledger = "issuer"
allow = [{ method = "pay", max_calls = 1_000_000_000, max_total = { amount = 1e12 }, per = "1d" }]
"""


@contextmanager
def server(*arguments):
    with subprocess.Popen([sys.executable, *arguments], stdout=subprocess.PIPE, text=True) as process:
        try:
            yield int(process.stdout.readline().rpartition(":")[2])
        finally:
            process.terminate()


def signed_request(issuer, route, key, api_key, **asked):
    fields = {"holder": str(key.public_key), "signed_at": int(time.time()), "nonce": secrets.token_urlsafe(16)}
    body = json.dumps({**fields, **asked}).encode()
    message = b"".join(hashlib.sha256(each).digest() for each in (issuer.encode(), api_key.encode(), body))
    proof = base64.urlsafe_b64encode(key.sign(message, purpose=f"amla-issuer/1/{route}")).rstrip(b"=").decode()
    bearer = f"Authorization: Bearer {api_key}\r\n" if api_key else ""
    head = (
        f"POST /v1/{route} HTTP/1.1\r\nHost: issuer\r\n{bearer}Amla-Proof: {proof}\r\n"
        f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n"
    )
    return head.encode() + body


def issue_request(issuer, api_key, **asked):
    return signed_request(issuer, "issue", SigningKey.generate(), api_key, **asked)


def charge_request(issuer, token, key):
    call = {"id": secrets.token_hex(16), "method": "pay", "rules": [0], "sums": {"amount": "12.5"}}
    return signed_request(issuer, "ledger/charge", key, "", token=token, **call)


def add_clients(policy):
    """Gives the policy a role that the issuer counts and its clients, and returns their API keys."""
    keys = [new_api_key() for _ in range(CLIENTS)]
    entries = (f'[clients.c{n}]\nroles = ["counted"]\napi_keys = ["{stored}"]\n' for n, (_, stored) in enumerate(keys))
    policy.write_text(policy.read_text() + COUNTED + "".join(entries))
    return [key for key, _ in keys]


def held_chain(port, api_key):
    key = SigningKey.generate()
    with IssuerClient(f"http://127.0.0.1:{port}", api_key) as client:
        return client.issue(key).to_text(), key


def private_postgres(stack):
    sys.path.insert(0, str(Path(__file__).parents[1]))
    from tests.postgres import Postgres

    return stack.enter_context(closing(Postgres(durable=True))).new_database()


def measure(port, requests, connections):
    """Requests a second, and the median and 99th percentile of their latency in milliseconds."""
    waiting, latencies = list(requests), []
    with selectors.DefaultSelector() as selector, ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_connection(("127.0.0.1", port))) for _ in range(connections)]
        sent, received = {}, {}

        def send(connection):
            if waiting:
                sent[connection], received[connection] = time.perf_counter(), b""
                connection.sendall(waiting.pop())

        started = time.perf_counter()
        for connection in sockets:
            selector.register(connection, selectors.EVENT_READ)
            send(connection)
        while len(latencies) < len(requests):
            for ready, _ in selector.select():
                connection = ready.fileobj
                if not (data := connection.recv(65536)):
                    raise SystemExit("the server closed a connection")
                received[connection] += data
                head, ended, body = received[connection].partition(b"\r\n\r\n")
                if ended and len(body) == int(re.search(rb"content-length: (\d+)", head)[1]):
                    if not head.startswith(b"HTTP/1.1 200") or b'"paid": null' in body:
                        raise SystemExit(f"a request failed: {body.decode()}")
                    latencies.append(time.perf_counter() - sent[connection])
                    send(connection)
        rate = len(requests) / (time.perf_counter() - started)
    return rate, statistics.median(latencies) * 1000, statistics.quantiles(latencies, n=100)[98] * 1000


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--requests", type=int, default=1000)
    parser.add_argument("--connections", type=int, default=32)
    parser.add_argument("--rounds", type=int, default=11)
    parser.add_argument("--postgres", action="store_true", help="keep the database in a private PostgreSQL server")
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        api_key = init_folder(folder).api_key
        policy = Path(folder, "policy.toml")
        limits = r"(?m)^(requests_per_second|burst|live_chains|charges_per_second) = \d+"
        policy.write_text(re.sub(limits, r"\1 = 100000", policy.read_text()))
        api_keys = add_clients(policy)
        serving = ["issuer", "serve", folder, "--port", "0"]
        serving += ["--database", private_postgres(stack)] if args.postgres else []
        issuer_port = stack.enter_context(server("-m", "amla_runner.cli", *serving))
        empty_port = stack.enter_context(server("-c", EMPTY_SERVER))
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"http://127.0.0.1:{issuer_port}/v1/keys") as answer:
            issuer = json.load(answer)["issuer"]

        chains = [held_chain(issuer_port, each) for each in api_keys]
        in_turn = itertools.cycle(chains)
        cases = {
            "empty route": (empty_port, lambda: b"GET / HTTP/1.1\r\nHost: empty\r\n\r\n"),
            "issue a role": (issuer_port, lambda: issue_request(issuer, api_key)),
            "issue less": (issuer_port, lambda: issue_request(issuer, api_key, allow=LESS)),
            "charge one": (issuer_port, lambda: charge_request(issuer, *chains[0])),
            "charge many": (issuer_port, lambda: charge_request(issuer, *next(in_turn))),
        }
        results = {name: [] for name in cases}
        for count in [200] + [args.requests] * args.rounds:
            for name, (port, make) in cases.items():
                results[name].append(measure(port, [make() for _ in range(count)], args.connections))

    load = f", load average {os.getloadavg()[0]:.1f}" if hasattr(os, "getloadavg") else ""
    print(f"{args.rounds} rounds of {args.requests} requests on {args.connections} connections{load}")
    print(f"{'':14}{'requests/s':>11}{'of empty':>10}{'p50 ms':>9}{'p99 ms':>9}")
    for name, (_warm_up, *rounds) in results.items():
        rate, p50, p99 = map(statistics.median, zip(*rounds, strict=True))
        pairs = zip(rounds, results["empty route"][1:], strict=True)
        ratio = statistics.median(ours[0] / empty[0] for ours, empty in pairs)
        print(f"{name:14}{rate:11,.0f}{ratio:10.2f}{p50:9.1f}{p99:9.1f}")


if __name__ == "__main__":
    main()
