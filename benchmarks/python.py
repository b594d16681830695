"""Python in the sandbox against eryx, which also runs CPython in wasmtime. eryx needs Python 3.13 on the host."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from pathlib import Path

import eryx
import race
from race import Race

from amla_caps import MethodCapability, Param
from amla_runner import Limits, Sandbox

COMPUTING = {
    "Calls": "def fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)\nprint(fib(28))",
    "Dictionaries and sorting": """
counts = {}
for n in range(300_000):
    key = f"k{n * 7919 % 10007}"
    counts[key] = counts.get(key, 0) + n
print(sorted(counts.items(), key=lambda item: -item[1])[0])""",
    "JSON and patterns": r"""
import json, re
text = json.dumps([{"id": n, "mail": f"user{n}@example.com", "price": n / 7} for n in range(40_000)])
print(len(json.loads(text)), len(re.findall(r"\w+7@\w+", text)))""",
}
STREAMING = "import csv\nsum(int(row[0]) for row in csv.reader(open('/data/a.csv')))"


def refund(amount: int) -> int:
    return amount


def races() -> Iterator[Race]:
    allowed = [MethodCapability("refund", [Param("amount") <= 50])]

    def ours(code: str) -> str:
        with Sandbox(capabilities=allowed, tools=[refund]) as box:
            return box.execute(code, "python").stdout.strip()

    def theirs(code: str) -> str:
        return str(eryx.Sandbox(callbacks=[{"name": "refund", "fn": refund}]).execute(code).stdout_text).strip()

    call = "print(await refund(amount=40))"
    plain = call.replace("await ", "")
    yield Race("New sandbox, one tool call, close", "eryx", lambda _: ours(plain), lambda _: theirs(call), "40", 10)
    yield Race("The same, with `await`", "eryx", lambda _: ours(call), lambda _: theirs(call), "40", 10)
    for name, code in COMPUTING.items():
        yield Race(name, "eryx", lambda _, c=code: ours(c), lambda _, c=code: theirs(c), theirs(code), rounds=5)


def least_memory(megabytes: int) -> int:
    """The lowest limit, in MiB, under which a CSV file of that size is summed."""
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "a.csv").write_text(f'7,"a, b",{"x" * 90}\n' * 10_000 * megabytes)
        for limit in range(16, 1024):
            with Sandbox(capabilities=[], mounts={"/data": folder}, limits=Limits(memory=limit << 20)) as box:
                if box.execute(STREAMING, "python").value == 70_000 * megabytes:
                    return limit
    raise SystemExit("the file could not be summed")


def main() -> None:
    print("| Workload | Ours | Peer | Its time | Ratio |\n|---|--:|---|--:|--:|")
    for each in races():
        timing = race.run(each)
        ours, theirs = race.duration(timing.ours), race.duration(timing.theirs)
        print(f"| {each.name} | {ours} | {each.peer} | {theirs} | {timing.ratio:.2f} |", flush=True)
    for megabytes in (1, 50):
        print(f"A CSV file of {megabytes} MB streams within {least_memory(megabytes)} MiB.")


if __name__ == "__main__":
    main()
