"""What the calls in amla_runner/_guest/unwrapped.py save over wasmtime's public classes."""

from __future__ import annotations

import wasmtime
from race import Race, duration, run

from amla_runner._guest import cache, unwrapped, wasm


def main() -> None:
    store = wasmtime.Store(wasm._engine())
    store.set_epoch_deadline(1 << 32)
    request = wasmtime.Func(store, wasmtime.FuncType([], []), lambda: None)
    instance = wasmtime.Instance(store, cache.module(), [request])

    def find_directly(_: int) -> int:
        exports = unwrapped.Exports(store, instance)
        return len([exports.memory(), *map(exports.function, (b"mailbox", b"reserve", b"step"))])

    def find_publicly(_: int) -> int:
        instance._exports = None  # It remembers them, and a new instance would not.
        exports = instance.exports(store)
        return len([exports[name] for name in ("memory", "mailbox", "reserve", "step")])

    direct = unwrapped.Exports(store, instance)
    ours, theirs = direct.function(b"mailbox"), instance.exports(store)["mailbox"]
    address = theirs(store)
    for name, *sides, answer in (
        ("Finding the exports", find_directly, find_publicly, 4),
        ("One call into the guest", lambda _: direct.call(ours), lambda _: theirs(store), address),
    ):
        timing = run(Race(name=name, peer="public", ours=sides[0], theirs=sides[1], answer=answer, turns=200))
        print(f"{name}: {duration(timing.ours)}, against {duration(timing.theirs)} (ratio {timing.ratio:.2f})")


if __name__ == "__main__":
    main()
