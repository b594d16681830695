"""What the host spends on one call's arguments, at a tenth of the largest size and at the largest.

python benchmarks/arguments.py

Each figure is from a new process, which reads, converts and judges one call with no guest. It needs Linux.
"""

from __future__ import annotations

import contextlib
import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from pydantic import BaseModel

from amla_caps import Authority, MethodCapability
from amla_runner import Tool, ToolError
from amla_runner._values import MAX_CONTAINERS, MAX_VALUES, read_arguments


class Item(BaseModel):
    sku: str
    count: int = 1


def order(items: list[Item] | None = None, ids: list[int] | None = None) -> None: ...


# The argument, one element of it, the most elements that a call may hold, and whether the call is right.
CASES = {
    "objects": ("items", '{"sku":"a"}', MAX_CONTAINERS - 2, True),
    "wrong objects": ("items", "{}", MAX_CONTAINERS - 2, False),
    "numbers": ("ids", "1000", MAX_VALUES - 3, True),
    "wrong numbers": ("ids", '"x"', MAX_VALUES - 3, False),
}


def megabytes(field: str) -> float:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1000


def cost(kind: str, case: str, share: int) -> tuple[float, float]:
    """Processor seconds, and megabytes by which the process's peak grew."""
    tool = Tool(order) if kind == "typed" else Tool(order, schema=Tool(order).schema)
    authority = Authority.for_capabilities([MethodCapability("order")])
    key, element, most, is_right = CASES[case]

    def call(sent: bytes) -> bool:
        with contextlib.suppress(ToolError):
            prepared = tool.prepare(read_arguments(sent))
            return authority.authorize("order", prepared[0], defaults=prepared.defaults).allowed
        return False

    call(b'{"ids":["' + b"x" * 100_000 + b'"]}')  # Schemas and validators are built at their first use.
    sent = f'{{"{key}":[{f"{element}," * (most // share - 1)}{element}]}}'.encode()
    Path("/proc/self/clear_refs").write_text("5")  # This resets the peak.
    before, began = megabytes("VmRSS"), time.process_time()
    if call(sent) != is_right:
        raise SystemExit(f"the {kind} tool misjudged the {case}")
    return time.process_time() - began, megabytes("VmHWM") - before


def main() -> None:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        for kind in ("typed", "schema"):
            for case, (_, _, most, _) in CASES.items():
                small, large = (pool.submit(cost, kind, case, share).result() for share in (10, 1))
                print(
                    f"{most:,} {case} to a {kind} tool: {large[0]:.2f} s and {large[1]:.0f} MB, which is "
                    f"{large[0] / small[0]:.1f} and {large[1] / small[1]:.1f} times what a tenth of them take"
                )


if __name__ == "__main__":
    main()
