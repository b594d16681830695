"""How the cost of sources and of the tests of text grows: each is timed at one size and at ten times that."""

from __future__ import annotations

import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from race import duration

from amla_caps import (
    Authority,
    Constraint,
    Deny,
    Ledger,
    MemoryLedger,
    MethodCapability,
    Param,
    SigningKey,
    Source,
    Verifier,
    mint,
    open_ledger,
)

TEXT = "See https://docs.example.com/a/b, or write to ann@example.com about the report.pdf. "


def fastest(work: Callable[[], object], times: int) -> float:
    spans = []
    for _ in range(times):
        began = time.perf_counter()
        if not work():
            raise SystemExit("a call that should be allowed was denied")
        spans.append(time.perf_counter() - began)
    return min(spans)


def sources(ledger: Ledger, values: int) -> tuple[float, float]:
    """The time to take in a result of so many values, and then to judge a call by them."""
    root, key = SigningKey.generate(), SigningKey.generate()
    policy = [
        Source("seen", "list", "*"),
        MethodCapability("list"),
        MethodCapability("use", Param("x").from_source("seen")),
    ]
    chain = mint(root, holder=key.public_key, capabilities=policy, ttl=3600, ledger=ledger.id)
    authority = Verifier([root.public_key], ledger=ledger).verify(chain, key)
    result, decision = [f"{number}@example.com" for number in range(values)], authority.authorize("list")
    taking = fastest(lambda: decision.report(result) is None, 1)
    return taking, fastest(lambda: authority.authorize("use", {"x": result[-1]}), 2000)


def judging(forbidden: Constraint, value: object) -> float:
    authority = Authority.for_capabilities([MethodCapability("a"), Deny("a", forbidden)])
    return fastest(lambda: authority.check("a", {"x": value}), 5)


def row(name: str, small: float, large: float) -> None:
    print(f"| {name} | {duration(small)} | {duration(large)} | {large / small:.1f} |", flush=True)


def main() -> None:
    print("| Work | Time | At ten times the size | Ratio |\n|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder, open_ledger(Path(folder, "ledger")) as stored:
        for name, ledger in (("memory", MemoryLedger()), ("SQLite", stored)):
            small, large = sources(ledger, 10_000), sources(ledger, 100_000)
            row(f"Taking in a result of 10,000 values, in {name}", small[0], large[0])
            row("`from:` a source of those", small[1], large[1])
    text, paths = Param("x"), Param("x/*")
    outside = ~text.links(text.host("*.example.com"))
    row("`links` in 50 KB of text", *(judging(outside, TEXT * count) for count in (600, 6000)))
    row("`glob:` on 2,000 paths", *(judging(paths.glob("**/.env*"), ["/repo/src/main.py"] * n) for n in (2000, 20_000)))


if __name__ == "__main__":
    main()
