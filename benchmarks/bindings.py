"""What the calls in amla_runner/_guest/unwrapped.py save over wasmtime's public classes."""

from __future__ import annotations

import itertools
from typing import Any

import wasmtime
from race import Race, duration, run

from amla_runner._guest import cache, unwrapped, wasm

NEVER = 1 << 32


def start_directly() -> unwrapped.Store:
    store = unwrapped.Store(wasm.engine())
    store.set_deadline(NEVER)
    store.instantiate(cache.module(), (each for each in itertools.repeat(None)), lambda _: None)
    return store


def start_publicly() -> tuple[wasmtime.Store, Any]:
    store = wasmtime.Store(wasm.engine())
    store.set_epoch_deadline(NEVER)
    request = wasmtime.Func(store, wasmtime.FuncType([], []), lambda: None)
    return store, wasmtime.Instance(store, cache.module(), [request]).exports(store)["mailbox"]


def first_call_publicly(_: int) -> object:
    store, mailbox = start_publicly()
    return mailbox(store)


def main() -> None:
    direct, (store, mailbox) = start_directly(), start_publicly()
    for name, ours, theirs in (
        ("A new instance and its first call", lambda _: start_directly().call(b"mailbox"), first_call_publicly),
        ("One call into the guest", lambda _: direct.call(b"mailbox"), lambda _: mailbox(store)),
    ):
        timing = run(Race(name, "public", ours, theirs, mailbox(store), turns=200))
        print(f"{name}: {duration(timing.ours)}, against {duration(timing.theirs)} (ratio {timing.ratio:.2f})")


if __name__ == "__main__":
    main()
