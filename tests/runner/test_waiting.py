"""Runs that wait for their sandbox, scripts that wait for `on_output`, and tools that nobody waits for any more."""

import asyncio
import gc
import itertools
import queue
import threading
import time
import weakref

import pytest

from amla_caps import SigningKey
from amla_runner import MethodCapability, SandboxError
from amla_runner._threads import inbox
from tests.runner.helpers import EVERYTHING, sandbox

LINES = "for (let n = 0; n < 3000; n++) console.log(n)"


def run_sync(box, code, **options):
    return box.execute(code, **options)


def run_async(box, code, **options):
    return asyncio.run(box.execute_async(code, **options))


either = pytest.mark.parametrize("run", [run_sync, run_async])


def test_waiting_runs_are_served_in_order_and_take_no_thread():
    async def main():
        release, threads = asyncio.Event(), threading.active_count()
        box = sandbox({"hold": release.wait})
        first = asyncio.create_task(box.execute_async("globalThis.n = 0; await hold()"))
        rest = [asyncio.create_task(box.execute_async("return n++")) for _ in range(500)]
        await asyncio.sleep(0.1)
        assert threading.active_count() <= threads + 3
        for task in rest[::5]:
            task.cancel()
        release.set()
        await asyncio.wait([first, *rest])
        assert threading.active_count() <= threads + 8
        return [task.result().value for task in rest if not task.cancelled()]

    assert asyncio.run(main()) == list(range(400))


def test_a_sync_run_on_the_event_loop_gets_its_turn_behind_async_ones():
    async def main():
        box = sandbox()
        code = "await new Promise(r => setTimeout(r, 20)); return globalThis.n = (globalThis.n ?? 0) + 1"
        tasks = [asyncio.create_task(box.execute_async(code)) for _ in range(3)]
        await asyncio.sleep(0)
        return [box.execute(code).value, *[(await task).value for task in tasks]]

    assert asyncio.run(main()) == [4, 1, 2, 3]


def test_closing_sends_the_waiters_away():
    async def main():
        box, going = sandbox(), asyncio.Event()
        running = asyncio.create_task(box.execute_async("console.log(); for (;;);", on_output=lambda *_: going.set()))
        waiting = asyncio.create_task(box.execute_async("1"))
        await going.wait()
        box.close()
        with pytest.raises(SandboxError, match="closed"):
            await waiting
        assert (await running).error.kind == "cancelled"

    asyncio.run(main())


def test_a_sandbox_that_ran_async_is_freed_with_its_last_reference():
    gc.disable()
    try:
        box = sandbox({"f": lambda: 1})
        assert run_async(box, "await f()", on_output=print).ok
        gone = threading.Event()
        weakref.finalize(box, gone.set)
        del box
        assert gone.wait(10)
    finally:
        gc.enable()


def test_a_slow_output_callback_holds_the_script_back_and_is_cancelled_with_it():
    heard, tasks = [], []

    async def main():
        box, enough, cancelled = sandbox(), asyncio.Event(), asyncio.Event()

        async def hear(stream, text):
            heard.append(text)
            tasks.append(len(asyncio.all_tasks()))
            await asyncio.sleep(0.005)
            if len(heard) == 10:
                enough.set()
                try:
                    await asyncio.Event().wait()
                finally:
                    cancelled.set()

        task = asyncio.create_task(box.execute_async(LINES + "; fs.writeFileSync('done', '')", on_output=hear))
        await enough.wait()
        task.cancel()
        await asyncio.wait_for(cancelled.wait(), 10)
        return (await box.execute_async("return fs.existsSync('done')")).value

    assert asyncio.run(main()) is False
    assert (len(heard), max(tasks)) == (10, 3)


@either
def test_a_slow_output_callback_counts_against_the_timeout(run):
    heard = []

    async def hear(stream, text):
        heard.append(text)
        await asyncio.sleep(0.005)

    result = run(sandbox(limits={"timeout": 0.3}), LINES, on_output=hear)
    assert result.error.kind == "timeout"
    assert len(result.stdout.split()) - 1 <= len(heard) <= 61


@either
@pytest.mark.parametrize("is_async", [False, True])
def test_an_output_callback_that_raises_undoes_the_run_and_its_error_comes_out(run, is_async):
    def hear(stream, text):
        raise KeyError(text)

    async def hear_later(stream, text):
        hear(stream, text)

    box = sandbox({"f": lambda: pytest.fail("reached")})
    with pytest.raises(KeyError, match="1"):
        run(box, "fs.writeFileSync('a', ''); console.log(1); await f()", on_output=hear_later if is_async else hear)
    assert (box.files.list(), box.execute("return 2").value) == ([], 2)


def test_abandoned_tools_are_bounded_and_further_calls_are_refused_uncharged():
    release, inside = threading.Event(), []

    def hang():
        inside.append(1)
        release.wait()

    async def quick():
        return 1

    box = sandbox([hang, quick], [MethodCapability("*", max_calls=100)], {"concurrency": 4})

    async def main():
        try:
            task = asyncio.create_task(box.execute_async("await Promise.all([1, 2, 3, 4, 5].map(() => hang()))"))
            while len(inside) < 4:
                await asyncio.sleep(0.005)
            task.cancel()
            for each in (box, box.delegate(EVERYTHING)):
                result = await asyncio.wait_for(each.execute_async("await quick(); await hang()"), 5)
                await box.execute_async("")
                assert [(call.outcome, call.code) for call in result.calls] == [
                    ("ok", None),
                    ("refused", "tools_stuck"),
                ]
            assert (len(inside), box.authority.remaining()[0].spent) == (4, 6)
        finally:
            release.set()
        while not (await box.execute_async("await hang()")).ok:
            time.sleep(0.005)

    asyncio.run(main())


def test_abandoned_approvers_count_too():
    release, asked = threading.Event(), []
    policy = [MethodCapability("f", approvers=[SigningKey.generate().public_key])]

    async def f():
        pytest.fail("reached")

    def approver(request):
        asked.append(1)
        release.wait()

    box = sandbox([f], policy, {"concurrency": 1, "timeout": 0.3, "approval": 0}, approver=approver)
    try:
        results = [run_async(box, "await f()") for _ in range(3)]
    finally:
        release.set()
    assert (len(asked), "the approver was not asked" in results[-1].error.message) == (1, True)


def test_a_wait_ends_although_its_thread_was_held_up_past_the_deadline(monkeypatch):
    readings = itertools.count(step=10)
    monkeypatch.setattr(inbox, "monotonic", lambda: next(readings))
    box = inbox.Inbox()
    box.put(1)
    assert box.get(timeout=1) == 1
    with pytest.raises(queue.Empty):
        box.get(timeout=1)


def test_very_short_waits_all_end():
    """With `queue.SimpleQueue`, one of these would last for ever."""
    for _ in range(50_000):
        with pytest.raises(queue.Empty):
            inbox.Inbox().get(timeout=1e-7)
