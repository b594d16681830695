"""Sandboxes and runs leave nothing behind. These read /proc, so they belong to the full set."""

import pytest

from tests.runner.helpers import python

PROGRAM = """
    import asyncio, gc, os, sys, threading
    from amla_caps import Authority, MethodCapability
    from amla_runner import Sandbox

    def usage():
        private = next(int(line.split()[1]) for line in open("/proc/self/status") if line.startswith("RssAnon"))
        return private, threading.active_count(), len(os.listdir("/proc/self/fd"))

    async def later():
        return 2

    authority, tools = Authority.for_capabilities([MethodCapability("*")]), {"now": lambda: 1, "later": later}
    scripts = [
        ("fs.writeFileSync('f', 'x'); console.log(await now(), await later())", "js"),
        ("x=$RANDOM; tool now > f; cat f", "sh"),
        ("setTimeout(() => {}, 1e6); throw new Error(Math.random())", "js"),
    ]
    one = Sandbox(authority=authority, tools=tools, audit=sys.argv[2])

    def many_sandboxes(n):
        with Sandbox(authority=authority, tools=tools, audit=sys.argv[2]) as box:
            return box.execute(*scripts[n % 3])

    def never_closed(n):
        return Sandbox(authority=authority, tools=tools).execute(*scripts[n % 3])

    def many_runs(n):
        return asyncio.run(one.execute_async(*scripts[n % 3])) if n % 10 == 0 else one.execute(*scripts[n % 3])

    work = globals()[sys.argv[1]]
    for n in range(12_000):
        assert work(n).ok == (n % 3 < 2)
        if n == 2_000:
            before = usage()
    print(*(after - start for start, after in zip(before, usage())))
"""


@pytest.mark.full
@pytest.mark.parametrize("work", ["many_sandboxes", "never_closed", "many_runs"])
def test_ten_thousand_leave_memory_threads_and_descriptors_flat(work, tmp_path):
    kilobytes, threads, descriptors = map(int, python(PROGRAM, work, tmp_path / "log").split())
    # JavaScript's collector first runs at 8 MiB of cycles; a leak of 1 KB a turn would be more than that.
    assert kilobytes < 9_000
    assert threads <= 2
    assert descriptors <= 0
