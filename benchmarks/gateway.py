"""`amla mcp --mode direct` against calls straight to the server, and its memory while it serves many clients.

    python benchmarks/gateway.py [--calls N] [--rounds N] [--clients N] [--waves N]

The client is the official Python one. Every call is judged by a rule that tests an argument, and is written to the
audit log. The two ways take turns, and the medians are shown. Memory and processor time are read from /proc.
"""

import argparse
import asyncio
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import AsyncExitStack, ExitStack
from pathlib import Path

import httpx2
from mcp import Client, StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client

from amla_caps.issuer import init_folder, new_api_key

TOOLS = Path(__file__).absolute().parents[1] / ".tools"
AMLA = [sys.executable, "-m", "amla_runner.cli"]
PYTHON_SERVER = """
import socket, sys, uvicorn
from mcp.server import MCPServer
server = MCPServer("echo", log_level="ERROR")
@server.tool()
async def echo(message: str) -> str:
    return f"Echo: {message}"
if len(sys.argv) == 1:
    server.run()
else:
    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    print(f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", flush=True)
    uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="error")).run([listener])
"""
SERVERS = {
    "Python": [sys.executable, "-c", PYTHON_SERVER],
    "Node": [f"{TOOLS}/reference/bin/node", f"{TOOLS}/mcp-everything/node_modules/.bin/mcp-server-everything"],
}
ALLOW = [{"method": "s/echo", "params": {"message": ["hello", "goodbye"]}}]


def gateway(folder, server, *options):
    path = folder / f"{server}.json"
    path.write_text(json.dumps({"mcpServers": {"s": {"command": SERVERS[server][0], "args": SERVERS[server][1:]}}}))
    return [*AMLA, "mcp", str(path), "--mode", "direct", "--audit", str(folder / "audit.log"), *map(str, options)]


def started(stack, command):
    """A process that prints its URL."""
    process = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
    stack.callback(process.terminate)
    return process, process.stdout.readline().strip()


async def over_stdio(stack, command):
    parameters = StdioServerParameters(command=command[0], args=command[1:], env={"PYTHONPATH": str(TOOLS.parent)})
    return await stack.enter_async_context(Client(stdio_client(parameters, subprocess.DEVNULL), mode="legacy"))


async def over_http(stack, url, key=""):
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    http = await stack.enter_async_context(httpx2.AsyncClient(headers=headers, timeout=300, verify=False))
    return await stack.enter_async_context(Client(streamable_http_client(url, http_client=http), mode="legacy"))


async def seconds_each(client, name, calls):
    times = []
    for _ in range(calls):
        began = time.perf_counter()
        result = await client.call_tool(name, {"message": "hello"})
        times.append(time.perf_counter() - began)
        if result.content[0].text != "Echo: hello":
            raise SystemExit(f"{name} answered {result.content[0].text}")
    return statistics.median(times)


async def race(title, straight, through, args):
    await seconds_each(straight, "echo", 20), await seconds_each(through, "s__echo", 20)
    rounds = [
        (await seconds_each(straight, "echo", args.calls), await seconds_each(through, "s__echo", args.calls))
        for _ in range(args.rounds)
    ]
    alone, gated = (1000 * statistics.median(each) for each in zip(*rounds, strict=True))
    ratio = statistics.median(ours / theirs for theirs, ours in rounds)
    print(f"{title:28} {alone:6.2f} ms straight {gated:6.2f} ms through the gateway {ratio:5.2f}x", flush=True)


def resident(process):
    status = dict(line.split(":", 1) for line in Path(f"/proc/{process.pid}/status").read_text().splitlines())
    return int(status["VmRSS"].split()[0]) / 1024


def processor_seconds(process):
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


async def wave(url, keys, calls):
    """Each client opens a session, waits until all have, makes its calls and leaves."""
    all_here = asyncio.Barrier(len(keys))

    async def one(key):
        async with AsyncExitStack() as stack:
            client = await over_http(stack, url, key)
            await all_here.wait()
            await seconds_each(client, "s__echo", calls)

    await asyncio.gather(*map(one, keys))


def issuer_with(folder, clients):
    new, pairs = init_folder(folder), [new_api_key() for _ in range(clients)]
    policy = {
        "issuer": "benchmark",
        "roles": {"member": {"max_ttl": 3600, "allow": ALLOW}},
        "clients": {f"c{n}": {"roles": ["member"], "api_keys": [hashed]} for n, (_, hashed) in enumerate(pairs)},
    }
    (folder / "policy.toml").write_text(json.dumps(policy))
    return new.ledger, [key for key, _ in pairs]


async def main(args, folder):
    (folder / "policy.json").write_text(json.dumps({"allow": ALLOW}))
    for server, command in SERVERS.items():
        async with AsyncExitStack() as stack:
            through = await over_stdio(stack, gateway(folder, server, "--policy", folder / "policy.json"))
            await race(f"stdio, a server in {server}", await over_stdio(stack, command), through, args)

    ledger, keys = issuer_with(folder / "issuer", args.clients)
    with ExitStack() as processes:
        _, issuer = started(processes, [*AMLA, "issuer", "serve", folder / "issuer", "--port", "0"])
        options = ["--http", 0, "--issuer", issuer, "--ledger", ledger, "--rate", 10**6, "--max-clients", args.clients]
        process, url = started(processes, gateway(folder, "Python", *options, "--timeout", 300))
        async with AsyncExitStack() as stack:
            straight = await over_http(stack, started(processes, [*SERVERS["Python"], "http"])[1])
            await race("HTTP, a server in Python", straight, await over_http(stack, url, keys[0]), args)
        print(f"\nThe gateway's memory with one client: {resident(process):.0f} MiB")
        for number in range(1, args.waves + 1):
            before = processor_seconds(process)
            await wave(url, keys, 10)
            each = 1000 * (processor_seconds(process) - before) / (10 * len(keys))
            figures = f"{resident(process):.0f} MiB, {each:.1f} ms of its processor time a call, sessions included"
            print(f"{len(keys)} clients at once, wave {number}: {figures}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--calls", type=int, default=100, help="in each round")
    parser.add_argument("--rounds", type=int, default=11)
    parser.add_argument("--clients", type=int, default=100)
    parser.add_argument("--waves", type=int, default=6, help="in each, every client makes ten calls in a new session")
    with tempfile.TemporaryDirectory() as temporary:
        asyncio.run(main(parser.parse_args(), Path(temporary)))
