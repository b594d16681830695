"""Sync, async and manual driving: where tools run, and how runs are stopped."""

import asyncio
import contextvars
import signal
import sqlite3
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from amla_runner import MethodCapability, Param, Sandbox, SandboxError, ToolError
from amla_runner._sandbox import turns
from tests.runner.helpers import ENV, EVERYTHING, output, python, python_command, sandbox

USER = contextvars.ContextVar("user")


def run_sync(box, code, **options):
    return box.execute(code, **options)


def run_async(box, code, **options):
    return asyncio.run(box.execute_async(code, **options))


def run_sync_inside_a_loop(box, code, **options):
    async def notebook_cell():
        return box.execute(code, **options)

    return asyncio.run(notebook_cell())


either = pytest.mark.parametrize("run", [run_sync, run_async, run_sync_inside_a_loop])


@either
def test_async_tools_overlap(run):
    everyone = asyncio.Barrier(50)

    async def meet():
        return await everyone.wait()

    result = run(sandbox([meet]), "return await Promise.all(Array.from({length: 50}, () => meet()))")
    assert sorted(result.value) == list(range(50))


def test_no_more_tools_run_at_once_than_the_limit():
    running, peak = [], []

    async def work():
        running.append(1)
        peak.append(len(running))
        await asyncio.sleep(0.02)
        running.pop()

    output(sandbox([work], limits={"concurrency": 3}), "await Promise.all(Array.from({length: 20}, () => work()))")
    assert (len(peak), max(peak)) == (20, 3)


@either
def test_tools_see_the_callers_context_variables(run):
    async def later():
        return USER.get()

    def call():
        USER.set("ada")
        tools = {"now": lambda: USER.get(), "later": later, "wrapped": lambda: later()}
        return run(sandbox(tools), "return [await now(), await later(), await wrapped()]").value

    assert contextvars.copy_context().run(call) == ["ada"] * 3


def test_a_sync_tool_runs_on_the_callers_thread():
    database = sqlite3.connect(":memory:")
    assert output(sandbox({"q": lambda: database.execute("select 7").fetchone()[0]}), "return await q()") == "7"
    database.close()


def test_the_deadline_strikes_when_a_sync_tool_returns():
    box = sandbox({"slow": lambda: time.sleep(0.4)}, limits={"timeout": 0.3})
    result = box.execute("await Promise.all([slow(), slow()])")
    assert (result.error.kind, [call.outcome for call in result.calls]) == ("timeout", ["ok"])


@either
def test_a_hung_async_tool_is_cancelled_at_the_deadline(run):
    cancelled = threading.Event()

    async def hang():
        try:
            await asyncio.Event().wait()
        finally:
            cancelled.set()

    result = run(sandbox([hang], limits={"timeout": 0.3}), "await hang()")
    assert (result.error.kind, result.calls[0].outcome) == ("timeout", "abandoned")
    assert cancelled.wait(30)


def test_a_hung_sync_tools_late_result_reaches_no_later_run():
    release = threading.Event()

    def fresh():
        release.set()
        time.sleep(0.05)
        return "fresh"

    box = sandbox({"hang": lambda: release.wait() and "stale", "fresh": fresh}, limits={"timeout": 0.7})
    assert run_async(box, "await hang()").error.kind == "timeout"
    assert run_async(box, "return await fresh()").value == "fresh"


def test_an_async_tool_that_exits_or_is_cancelled_only_fails():
    async def leave():
        raise SystemExit

    async def cancelled():
        raise asyncio.CancelledError

    box = sandbox([leave, cancelled])
    assert [box.execute(f"await {name}()").calls[0].outcome for name in ("leave", "cancelled")] == ["failed"] * 2


def test_the_event_loop_runs_during_a_busy_script_and_cancelling_stops_it():
    async def main():
        box, spinning = sandbox(limits={"timeout": 3600}), asyncio.Event()
        task = asyncio.create_task(box.execute_async("console.log(1); for (;;);", on_output=lambda *_: spinning.set()))
        await spinning.wait()
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        return await asyncio.wait_for(box.execute_async("return 1"), 30)

    assert asyncio.run(main()).value == 1


def test_an_async_output_callback_is_awaited_in_order():
    heard = []

    async def hear(stream, text):
        await asyncio.sleep(0.05 if text == "1\n" else 0)
        heard.append(text)

    run_async(sandbox(), "console.log(1); console.log(2)", on_output=hear)
    assert heard == ["1\n", "2\n"]


@pytest.mark.parametrize(
    "script",
    ["for (;;);", "for (;;) fs.existsSync(`/tmp/${Math.random()}`)", "await new Promise(r => setTimeout(r, 1e7))"],
)
def test_ctrl_c_stops_a_run_and_leaves_the_sandbox_usable(script):
    program = f"""
        import signal
        from amla_runner import Limits, Sandbox
        signal.signal(signal.SIGINT, signal.default_int_handler)
        box = Sandbox(capabilities=[], limits=Limits(timeout=3600))
        try:
            box.execute("console.log(1);" + {script!r}, on_output=lambda *_: print("going", flush=True))
        except KeyboardInterrupt:
            print(box.execute("return 'usable'"))
    """
    with subprocess.Popen(python_command(program), env=ENV, stdout=-1, stderr=-2, text=True) as child:
        assert child.stdout.readline() == "going\n"
        time.sleep(0.1)
        child.send_signal(signal.SIGINT)
        assert (child.communicate(timeout=30)[0], child.returncode) == ("usable\n", 0)


def test_closing_from_another_thread_cancels_the_run():
    box = sandbox(limits={"timeout": 3600})
    result = box.execute("console.log(1); for (;;);", on_output=lambda *_: threading.Thread(target=box.close).start())
    assert (result.error.kind, result.stdout) == ("cancelled", "1\n")


def test_runs_on_one_sandbox_queue():
    box, code = (
        sandbox(),
        "const n = globalThis.n ?? 0; await new Promise(r => setTimeout(r, 2)); return globalThis.n = n + 1",
    )

    async def together():
        return await asyncio.gather(*(box.execute_async(code) for _ in range(8)))

    with ThreadPoolExecutor(8) as pool:
        results = [*pool.map(box.execute, [code] * 8), *asyncio.run(together())]
    assert sorted(result.value for result in results) == list(range(1, 17))


@either
def test_a_tool_that_runs_its_own_sandbox_is_refused_and_does_not_hang(run):
    def again():
        with pytest.raises(SandboxError, match="inside its own run"):
            box.execute("1")
        return "refused"

    box = sandbox([again])
    assert run(box, "return await again()").value == "refused"


def test_a_tool_that_waits_for_its_own_sandbox_through_a_thread_does_not_hang(monkeypatch):
    monkeypatch.setattr(turns, "_OVERDUE", 0)
    with ThreadPoolExecutor(1) as pool:
        box = sandbox({"again": lambda: pool.submit(box.execute, "1").result()}, limits={"timeout": 0.3})
        result = box.execute("await again()")
    assert (result.error.kind, result.calls[0].outcome) == ("timeout", "failed")


def test_a_sync_tool_that_exits_only_fails_but_a_signal_that_exits_is_obeyed():
    box = sandbox({"leave": lambda: sys.exit(2), "signalled": lambda: signal.raise_signal(signal.SIGTERM)})
    assert box.execute("await leave()").calls[0].outcome == "failed"
    usual = signal.signal(signal.SIGTERM, lambda *_: sys.exit(3))
    try:
        with pytest.raises(SystemExit):
            box.execute("await signalled()")
    finally:
        signal.signal(signal.SIGTERM, usual)


def test_an_async_tool_may_run_a_child_with_async_tools():
    async def leaf():
        return "leaf"

    async def branch():
        return box.delegate(EVERYTHING).execute("return await leaf()").value

    box = sandbox([leaf, branch])
    assert output(box, "return await branch()") == "leaf"


def test_a_small_thread_stack_and_a_forked_child_work_limits_included():
    program = """
        import os, threading, warnings
        from amla_runner import Limits, Sandbox
        def exercise(box):
            deep = box.execute("const f = () => f(); try { f() } catch (e) { return e.name }").value
            box.execute("JSON.parse('['.repeat(1e6))")
            print(deep, box.execute("for (;;);").error.kind, box.execute("return 1").value, flush=True)
        box = Sandbox(capabilities=[], limits=Limits(timeout=0.5))
        threading.stack_size(256 * 1024)
        thread = threading.Thread(target=exercise, args=[box])
        thread.start(); thread.join()
        warnings.simplefilter("ignore")
        if os.fork() == 0:
            exercise(box); exercise(Sandbox(capabilities=[], limits=Limits(timeout=0.5))); os._exit(0)
        assert os.wait()[1] == 0
    """
    assert python(program).splitlines() == ["RangeError timeout 1"] * 3


class TestByHand:
    def box(self, **limits):
        return sandbox(capabilities=[MethodCapability("shop/*", [Param("n") < 10])], limits=limits)

    def test_the_caller_sees_only_calls_that_passed_the_gate(self):
        run = self.box().start("""
            await shop.a({n: 99}).catch(() => {}); await new Promise(r => setTimeout(r, 5))
            return await Promise.all([shop.a({n: 1}), shop.b({n: 2})])""")
        seen = []
        while run.has_work():
            assert run.result is None
            call = run.step()
            seen.append((call.method, call.params))
            run.resume(call.params["n"] * 10)
        assert seen == [("shop/a", {"n": 1}), ("shop/b", {"n": 2})]
        assert (run.result.value, run.step()) == ([10, 20], None)
        with pytest.raises(SandboxError, match="has ended"):
            run.resume(1)

    @pytest.mark.parametrize(
        ("error", "message"), [("no", "no"), (ToolError("no"), "no"), (KeyError("secret"), "shop.a failed")]
    )
    def test_fail_throws_in_the_script(self, error, message):
        run = self.box().start("return await shop.a({n: 1}).catch(e => e.message)")
        run.fail(error)
        assert run.result.value == message

    def test_listed_tools_are_not_called(self):
        run = Sandbox(capabilities=EVERYTHING, tools={"f": lambda: pytest.fail("called")}).start("tool f", "shell")
        run.resume("by hand")
        assert run.result.stdout == "by hand\n"

    def test_an_open_run_keeps_the_sandbox_until_it_is_cancelled(self):
        box = self.box()
        with box.start("await shop.a({n: 1})") as run, pytest.raises(SandboxError, match="still going"):
            box.execute("1")
        assert (run.result.error.kind, run.result.calls[0].outcome) == ("cancelled", "abandoned")
        assert output(box, "return 1") == "1"

    def test_a_forgotten_run_times_out(self):
        box = self.box(timeout=0.3)
        run = box.start("await shop.a({n: 1})")
        time.sleep(0.35)
        assert output(box, "return 1") == "1"
        run.resume("too late")
        assert run.result.error.kind == "timeout"
