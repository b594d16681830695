"""How far one machine goes: many sandboxes, two threads, and ten times the data. It reads /proc, so it needs Linux.

python benchmarks/scale.py
"""

from __future__ import annotations

import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import amla_runner
from amla_caps import Authority
from amla_runner import Limits, Sandbox

sys.path.append(str(Path(__file__).resolve().parents[1] / "examples"))
from top_products import JAVASCRIPT, SHELL, make_sales

AUTHORITY = Authority.for_capabilities([])


def kilobytes(field: str) -> int:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field))


def seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def checked(box: Sandbox, code: str, language: str, stdout: str) -> Sandbox:
    if (result := box.execute(code, language)).stdout != stdout:
        raise SystemExit(f"{code[:40]!r} gave {result}")
    return box


def idle(code: str, language: str) -> None:
    before, tables = kilobytes("RssAnon"), kilobytes("VmPTE")
    boxes = [checked(Sandbox(authority=AUTHORITY), code, language, "2\n") for _ in range(10_000)]
    private, tables = (kilobytes("RssAnon") - before) / len(boxes), (kilobytes("VmPTE") - tables) / len(boxes)
    print(f"10,000 live after `{code}`: {private:.0f} KB of private memory and {tables:.0f} KB of page tables each")
    for box in boxes:
        checked(box, code, language, "2\n").close()


def threads() -> None:
    boxes = [Sandbox(authority=AUTHORITY) for _ in range(2)]

    def work(box: Sandbox) -> None:
        checked(box, "let sum = 0; for (let n = 0; n < 1e7; n++) sum ^= n; return sum", "js", "0\n")

    with ThreadPoolExecutor(2) as pool:
        rates = [seconds(lambda: [*map(work, boxes)]) / seconds(lambda: [*pool.map(work, boxes)]) for _ in range(9)]
    print(f"Two threads on guest-bound work: {statistics.median(rates):.2f} times one thread's rate")


def snapshots() -> None:
    def restoring(files: int) -> float:
        box = Sandbox(authority=AUTHORITY)
        for number in range(files):
            box.files.write(f"{number % 100}/{number}", bytes(2000))
        snapshot = box.snapshot()
        return statistics.median(seconds(lambda: Sandbox(authority=AUTHORITY, snapshot=snapshot)) for _ in range(5))

    small, large = restoring(5_000), restoring(50_000)
    print(f"Restoring 5,000 files of 2 KB takes {small:.3f} s, 50,000 {large:.3f} s: {large / small:.1f} times")


def sales(megabytes: int) -> None:
    data, top_three = make_sales(megabytes)
    for language, code in (("shell", SHELL), ("javascript", JAVASCRIPT)):
        with Sandbox(authority=AUTHORITY, limits=Limits(timeout=600, memory=4 << 30, files=1 << 30)) as box:
            box.files.write("sales.csv", data)
            before, began = kilobytes("RssAnon"), time.perf_counter()
            checked(box, code, language, top_three)
            taken, grown = time.perf_counter() - began, (kilobytes("RssAnon") - before) >> 10
            print(f"Top products of {megabytes} MB, {language}: {taken:.2f} s, {grown} MiB of guest memory")


if __name__ == "__main__":
    print(f"The guest has {Path(amla_runner.__file__).with_name('guest.wasm').stat().st_size / 1e6:.2f} MB")
    checked(Sandbox(authority=AUTHORITY), "return 2", "js", "2\n")
    idle("return 2", "js")
    idle("echo 2", "shell")
    threads()
    snapshots()
    sales(50)
    sales(500)
