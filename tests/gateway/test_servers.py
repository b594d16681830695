"""Servers that are odd, die, freeze or restart, against the gateway's own connection in this process."""

import asyncio
import os
import signal
import subprocess
import sys
from contextlib import ExitStack, asynccontextmanager

import pytest

from amla_runner import ToolError
from amla_runner._gateway.config import server_of
from tests.gateway.harness import ODD, ROOT, installed, is_running, odd, until

pytestmark = pytest.mark.full


@asynccontextmanager
async def connected(entry):
    from amla_runner._gateway.upstream import Upstream

    warnings = []
    server = Upstream(server_of("s", entry), {}, 200, warnings.append, lambda: None)

    async def ask(tool, /, **arguments):
        return (await server.call(tool, arguments, None, lambda: None))["content"][0]["text"]

    async def attempt(tool):
        try:
            return await ask(tool)
        except ToolError:
            return None

    server.ask, server.attempt, server.warnings = ask, attempt, warnings
    task = asyncio.create_task(server.run())
    try:
        await server.tried.wait()
        assert server.definitions, warnings
        yield server
    finally:
        task.cancel()
        await asyncio.wait([task])


@pytest.fixture
def remote(tmp_path):
    """Gives a server's entry, and a function that kills the server and starts it on the same port."""
    with ExitStack() as stack:

        def start(kind, port=0):
            env = {"CALLS": str(tmp_path / "calls")}
            if kind == "stdio":
                return odd(**env), None
            process = subprocess.Popen([sys.executable, "-S", ODD, kind, str(port)], stdout=subprocess.PIPE, env=env)
            stack.enter_context(process)
            stack.callback(process.kill)
            port = int(process.stdout.readline())
            entry = {"type": kind, "url": f"http://127.0.0.1:{port}/"}
            return entry, lambda: (process.kill(), process.wait(), start(kind, port))

        yield start


@pytest.mark.parametrize("kind", ["stdio", "http", "sse"])
def test_large_and_cut_text_arrives_and_too_much_costs_one_call(remote, kind, monkeypatch):
    monkeypatch.setattr("amla_runner._gateway.transports.MAX_MESSAGE", 4 << 20)

    async def main():
        async with connected(remote(kind)[0]) as server:
            assert len(await server.ask("large", size=3 << 20)) == 3 << 20
            assert await server.ask("cut") == "half \ufffd, whole 😀 \\ud83d"
            assert await server.ask("echo", nothing=None, id=2**70) == f'{{"nothing": null, "id": {2**70}}}'
            with pytest.raises(ToolError, match="it sent a message of more than"):
                await server.ask("large", size=5 << 20)
            await until(lambda: server.attempt("echo"))

    asyncio.run(main())


@pytest.mark.parametrize("kind", ["stdio", "http", "sse"])
def test_a_server_that_dies_comes_back_and_its_call_is_not_repeated(remote, kind, tmp_path):
    entry, restart = remote(kind)

    async def main():
        async with connected(entry) as server:
            first = await server.ask("pid")
            with pytest.raises(ToolError, match="the call may have taken effect") as failure:
                await server.ask("die")
            assert failure.value.code == "server_unavailable"
            if restart:
                restart()
            assert await until(lambda: server.attempt("pid")) != first

    asyncio.run(main())
    assert (tmp_path / "calls").read_text().split() == ["pid", "die", "pid"]


def test_a_session_that_a_restart_has_lost_costs_no_call(remote, tmp_path):
    entry, restart = remote("http")

    async def main():
        async with connected(entry) as server:
            first = await server.ask("pid")
            await asyncio.to_thread(restart)
            pids = await asyncio.gather(server.ask("pid"), server.ask("pid"))
            assert first not in pids

    asyncio.run(main())
    assert (tmp_path / "calls").read_text().split() == ["pid"] * 3


def test_a_frozen_server_is_replaced_once_no_call_waits_for_it():
    async def main():
        async with connected(odd()) as server:
            frozen = int(await server.ask("pid"))
            os.kill(frozen, signal.SIGSTOP)
            server._timeout = 0.1
            patient = asyncio.create_task(server.ask("echo"))
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(server.ask("echo"), 0.1)
            await asyncio.sleep(0.5)
            assert not patient.done() and not server.warnings
            patient.cancel()
            await until(lambda: not is_running(frozen))
            server._timeout = 200
            assert int(await until(lambda: server.attempt("pid"))) != frozen

    asyncio.run(main())


def test_a_server_that_never_starts_is_tried_ever_more_slowly_and_named_once(monkeypatch):
    from amla_runner._gateway.upstream import Upstream

    pauses, warnings, sleep = [], [], asyncio.sleep

    async def noted(seconds):
        pauses.append(seconds)
        if len(pauses) == 11:
            raise asyncio.CancelledError
        await sleep(0)

    monkeypatch.setattr(asyncio, "sleep", noted)
    server = Upstream(server_of("s", {"command": "/no/such/program"}), {}, 200, warnings.append, lambda: None)
    with pytest.raises(asyncio.CancelledError):
        asyncio.run(server.run())
    assert pauses == [0.1 * 2**n for n in range(9)] + [30, 30] and len(warnings) == 1


def test_odd_tools_cost_at_most_themselves():
    async def main():
        async with connected(odd("odd", "misfit")) as server:
            assert await server.ask("say", result={"content": [{"type": "text", "text": "a"}]}) == "a"
            with pytest.raises(ToolError, match="the tool ran, but"):
                await server.ask("say", result={"content": 7})
            return server

    server = asyncio.run(main())
    assert {"echo", "bare", "查询", "删除"} < {each["name"] for each in server.definitions.values()}
    warnings = "\n".join(server.warnings)
    assert "'broken' is left out: its inputSchema.required" in warnings and "repeats a cursor" in warnings
    assert warnings.count("is left out") == 2 and len(server.definitions) == 12


def test_the_oldest_and_the_newest_protocol():
    old = {"command": installed("mcp-old-sdk/bin/python"), "args": [str(ROOT / "tests/adapters/upstream.py")]}

    async def main():
        async with connected(old) as server:
            assert await server.ask("add", a=1, b=2) == "3"
        async with connected(odd("modern")) as server:
            assert (await server.ask("echo", a=1), server.instructions) == ('{"a": 1}', "Be brief.")

    asyncio.run(main())
