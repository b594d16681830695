"""A worker is killed while a refund waits for its manager. A new one, under a new chain, finishes the run.

python examples/waiting_refund.py
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from amla_caps import Ask, MethodCapability, Param, PublicKey, SigningKey, Verifier, mint, open_ledger
from amla_runner import Sandbox

SCRIPT = """
await refund({amount: 20});
await refund({amount: 750});
return "both refunds are made";
"""


def refund(amount: int) -> None:
    print("refunded", amount, flush=True)


def worker(folder: Path) -> None:
    """It does the same at every start. Here it mints its own chain, where a real one would ask an issuer."""
    root, key = SigningKey.load(folder / "root.pem"), SigningKey.generate()
    policy = [
        MethodCapability("refund", Param("amount") > 0, max_total={"amount": 1000}, per=365 * 86400),
        Ask("refund", Param("amount") > 100, approvers=[PublicKey.load(folder / "manager.pub")]),
    ]
    chain = mint(root, holder=key.public_key, capabilities=policy, ttl=600, pool="support")
    authority = Verifier([root.public_key], ledger=open_ledger(folder / "ledger.db")).verify(chain, key)

    with Sandbox(authority=authority, tools=[refund], journal=folder / "runs.db") as box:
        result = box.execute(SCRIPT, run_id="ticket-17")
    for request in result.pending:
        print("waiting for the manager:", request.method, request.params, flush=True)
        time.sleep(3600)
    print(f"result: {result}; {authority.remaining()[0].spent} of the budget is spent")


def amla(*words: object) -> str:
    return subprocess.check_output([sys.executable, "-m", "amla_runner.cli", *map(str, words)], text=True)


def main(folder: Path) -> None:
    manager = SigningKey.generate()
    manager.save(folder / "manager.pem")
    (folder / "manager.pub").write_text(manager.public_key.to_pem())
    SigningKey.generate().save(folder / "root.pem")
    command = [sys.executable, __file__, str(folder)]

    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as first:
        for line in first.stdout:
            print(line, end="")
            if line.startswith("waiting"):
                first.kill()

    [call] = json.loads(amla("runs", "show", folder / "runs.db", "ticket-17", "--json"))["waiting"]
    amla("runs", "approve", folder / "runs.db", "ticket-17", call["id"], "--key", folder / "manager.pem")
    print("the worker was killed, and the manager has approved", flush=True)
    subprocess.run(command, check=True)


if __name__ == "__main__":
    if len(sys.argv) > 1:
        worker(Path(sys.argv[1]))
    else:
        with tempfile.TemporaryDirectory() as name:
            main(Path(name))
