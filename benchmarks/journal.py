"""What a journal costs: flushes for a call, resuming against running live, and memory for suspended runs.

    python benchmarks/journal.py [--calls N] [--runs N] [--no-postgres]

Both databases flush each commit to the disk. The tool does nothing, and the budget is counted in memory, so a resumed
run is also charged anew. Each resumed run must end with the sum of all its calls' results, and call no tool twice.
"""

import argparse
import gc
import os
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path

from amla_runner import Ask, Limits, MethodCapability, Sandbox
from amla_runner._history.journal.store import Entry

sys.path.insert(0, str(Path(__file__).parents[1]))

POLICY = [MethodCapability("*", max_calls=10**9), Ask("confirm")]
LIMITS = Limits(timeout=3600, calls=10**7)
SCRIPT = "let sum = 0; for (let n = 0; n < %d; n++) sum += await echo({n}); await confirm({}); return sum"
commits = 0


def counted(append):
    def count(*arguments):
        global commits
        commits += 1
        append(*arguments)

    return count


def sandbox(journal, made):
    def echo(n: int) -> int:
        made[0] += 1
        return n

    return Sandbox(capabilities=POLICY, tools={"echo": echo, "confirm": lambda: None}, limits=LIMITS, journal=journal)


def live_and_resumed(journal, calls):
    made, before, began = [0], commits, time.perf_counter()
    with sandbox(journal, made) as box:
        waiting = box.execute(SCRIPT % calls)
    live, flushes, began = time.perf_counter() - began, commits - before, time.perf_counter()
    with sandbox(journal, made) as box:
        result = box.resume(waiting.run_id, [waiting.pending[0].approve()])
    resumed = time.perf_counter() - began
    if (result.value, made) != (calls * (calls - 1) // 2, [calls]):
        raise SystemExit(f"wrong answer: {result}")
    return flushes, live, resumed


def resident():
    gc.collect()
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def suspended_runs(journal, runs):
    sizes = []
    with sandbox(journal, [0]) as box:
        for number in range(1, runs + 1):
            if not box.execute(SCRIPT % 0).pending:
                raise SystemExit("a run was not suspended")
            if number in (runs // 10, runs):
                held = len(os.listdir("/proc/self/fd")), len(os.listdir("/proc/self/task"))
                sizes.append(f"{resident():.1f} MB, {held[0]} descriptors and {held[1]} threads at {number:,}")
    return sizes


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--calls", type=int, default=10_000)
    parser.add_argument("--runs", type=int, default=10_000)
    parser.add_argument("--no-postgres", action="store_true")
    args = parser.parse_args()
    Entry.append = counted(Entry.append)
    with ExitStack() as stack:
        places = {"SQLite": Path(stack.enter_context(tempfile.TemporaryDirectory())) / "runs.db"}
        if not args.no_postgres:
            from tests.postgres import Postgres

            places["PostgreSQL"] = stack.enter_context(closing(Postgres(durable=True))).new_database()
        for name, journal in places.items():
            print(f"{name}, suspended runs: {'; '.join(suspended_runs(journal, args.runs))}", flush=True)
        print("\n| Journal | Calls | Flushes | Live | Resumed | Resumed / live |\n|---|--:|--:|--:|--:|--:|")
        for name, journal in places.items():
            for calls in (args.calls, 10 * args.calls):
                flushes, live, resumed = live_and_resumed(journal, calls)
                times = f"{live:.2f} s | {resumed:.2f} s | {resumed / live:.2f}"
                print(f"| {name} | {calls:,} | {flushes:,} | {times} |", flush=True)


if __name__ == "__main__":
    main()
