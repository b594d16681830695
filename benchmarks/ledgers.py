"""Charges a second on each ledger: all on one hot budget, and spread over many.

    python benchmarks/ledgers.py [--seconds S] [--processes N ...] [--no-postgres]

A charge is one `authorize` on a verified chain whose root link has a budget of calls and one of a sum. SQLite and a
private PostgreSQL on loopback both flush each charge to the disk, so the disk's own rate of flushes is shown too.
Afterwards the ledger must hold exactly as many charges as the workers counted.
"""

import argparse
import multiprocessing
import os
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, closing
from itertools import cycle
from pathlib import Path

from amla_caps import MemoryLedger, MethodCapability, PublicKey, SigningKey, Verifier, mint, open_ledger

sys.path.insert(0, str(Path(__file__).parents[1]))

MANY = 200
BUDGET = MethodCapability("pay", max_calls=10**12, max_total={"amount": 10**15})


def charge(ledger, root, chains, key, seconds, ready=None):
    verifier = Verifier([root], ledger=ledger)
    authorities = [verifier.verify(chain, key) for chain in chains]
    if ready is not None:
        ready.wait()
    start = time.perf_counter()
    for count, authority in enumerate(cycle(authorities), 1):
        authority.authorize("pay", {"amount": 25})
        if (elapsed := time.perf_counter() - start) >= seconds:
            return count, elapsed


def worker(place, root, chains, pem, seconds, ready):
    with open_ledger(place, timeout=20) as ledger:
        return charge(ledger, PublicKey(root), chains, SigningKey.from_pem(pem), seconds, ready)


def rate(place, budgets, processes, seconds):
    root, key = SigningKey.generate(), SigningKey.generate()
    chains = [mint(root, holder=key.public_key, capabilities=[BUDGET], ttl=3600) for _ in range(budgets)]
    with open_ledger(place) if place else MemoryLedger() as ledger:
        if place is None:
            results = [charge(ledger, root.public_key, chains, key, seconds)]
        else:
            context = multiprocessing.get_context("spawn")
            with context.Manager() as manager, ProcessPoolExecutor(processes, context) as pool:
                ready, public = manager.Barrier(processes), root.public_key.to_bytes()
                shares = [chains[n::processes] if budgets > 1 else chains for n in range(processes)]
                jobs = [pool.submit(worker, place, public, each, key.to_pem(), seconds, ready) for each in shares]
                results = [job.result() for job in jobs]
        verifier = Verifier([root.public_key], ledger=ledger)
        stored = sum(verifier.remaining(chain)[0].spent for chain in chains)
    counted = sum(count for count, _ in results)
    if stored != counted:
        raise SystemExit(f"the workers counted {counted} charges, and the ledger holds {stored}")
    return counted / max(elapsed for _, elapsed in results)


def flush_rate(path, seconds):
    with open(path, "wb", buffering=0) as file:
        count, start = 0, time.perf_counter()
        while (elapsed := time.perf_counter() - start) < seconds:
            file.write(bytes(4096))
            os.fsync(file.fileno())
            count += 1
    return count / elapsed


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--seconds", type=float, default=2, help="for each figure")
    parser.add_argument("--processes", type=int, nargs="+", default=[1, 4])
    parser.add_argument("--no-postgres", action="store_true")
    args = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        rows = [("memory", None, 1), *(("SQLite", str(folder / "ledger.db"), n) for n in args.processes)]
        if not args.no_postgres:
            from tests.postgres import Postgres

            url = stack.enter_context(closing(Postgres(durable=True))).new_database()
            rows += [("PostgreSQL", url, n) for n in args.processes]
        print(f"| Ledger | Processes | One hot budget | {MANY} budgets |\n|---|---|---|---|")
        for name, place, processes in rows:
            hot, many = (rate(place, budgets, processes, args.seconds) for budgets in (1, MANY))
            print(f"| {name} | {processes} | {hot:,.0f} | {many:,.0f} |", flush=True)
        flushes = flush_rate(folder / "flushes", args.seconds)
        print(f"\nCharges a second, on {os.cpu_count()} cores. The disk flushes {flushes:,.0f} appends a second.")


if __name__ == "__main__":
    main()
