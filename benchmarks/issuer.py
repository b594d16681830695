"""Issuance on SQLite against an empty FastAPI route, each in a uvicorn process of its own on loopback.

    python benchmarks/issuer.py [--requests N] [--connections N] [--rounds N]

Every request names a new holder key and is signed beforehand, so the load generator does next to nothing while it is
timed. Each chain is flushed to the disk before it is handed out. The servers take turns, and the medians are shown.
"""

import argparse
import base64
import hashlib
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
from contextlib import ExitStack, contextmanager
from pathlib import Path

from amla_caps import SigningKey
from amla_caps.issuer import init_folder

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


@contextmanager
def server(*arguments):
    with subprocess.Popen([sys.executable, *arguments], stdout=subprocess.PIPE, text=True) as process:
        try:
            yield int(process.stdout.readline().rpartition(":")[2])
        finally:
            process.terminate()


def issue_request(issuer, api_key, **asked):
    key = SigningKey.generate()
    fields = {"holder": str(key.public_key), "signed_at": int(time.time()), "nonce": secrets.token_urlsafe(16)}
    body = json.dumps({**fields, **asked}).encode()
    message = b"".join(hashlib.sha256(each).digest() for each in (issuer.encode(), api_key.encode(), body))
    proof = base64.urlsafe_b64encode(key.sign(message, purpose="amla-issuer/1/issue")).rstrip(b"=").decode()
    head = (
        f"POST /v1/issue HTTP/1.1\r\nHost: issuer\r\nAuthorization: Bearer {api_key}\r\nAmla-Proof: {proof}\r\n"
        f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n"
    )
    return head.encode() + body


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
                    if not head.startswith(b"HTTP/1.1 200"):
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
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        api_key = init_folder(folder).api_key
        policy = Path(folder, "policy.toml")
        limits = r"(?m)^(requests_per_second|burst|live_chains) = \d+"
        policy.write_text(re.sub(limits, r"\1 = 100000", policy.read_text()))
        issuer_port = stack.enter_context(server("-m", "amla_runner.cli", "issuer", "serve", folder, "--port", "0"))
        empty_port = stack.enter_context(server("-c", EMPTY_SERVER))
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"http://127.0.0.1:{issuer_port}/v1/keys") as answer:
            issuer = json.load(answer)["issuer"]

        cases = {
            "empty route": (empty_port, lambda: b"GET / HTTP/1.1\r\nHost: empty\r\n\r\n"),
            "issue a role": (issuer_port, lambda: issue_request(issuer, api_key)),
            "issue less": (issuer_port, lambda: issue_request(issuer, api_key, allow=LESS)),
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
