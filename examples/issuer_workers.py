"""An issuer, a planner and two worker processes, one of which is revoked midway.

The workers run sandboxed scripts that refund until they are refused. Both draw on the planner's budget of 20.
"""

import multiprocessing
import subprocess
import sys
import tempfile
import time

from amla_caps import MethodCapability, Param, PublicKey, SigningKey
from amla_caps.client import IssuerClient
from amla_caps.issuer import init_folder
from amla_runner import Sandbox

REFUND = "shop/refunds/create"
SCRIPT = """
let refunds = 0;
try {
  for (;;) {
    await shop.refunds.create({amount: 40, currency: "EUR"});
    refunds++;
  }
} catch (error) {
  return `${refunds} refunds, then ${error.code}`;
}
"""


def worker(url, root, ledger, planner):
    """Has no credential. It makes its own key, and is handed a chain for it."""
    key = SigningKey.generate()
    planner.send(str(key.public_key))
    with IssuerClient(url, roots=[PublicKey.from_text(root)], ledger=ledger, refresh=0.2) as issuer:
        authority = issuer.verify(planner.recv(), key)
        refunds = []

        def refund(amount: int, currency: str) -> None:
            refunds.append((amount, currency))
            # A real worker would not wait here. This makes the example come out the same each time.
            if len(refunds) == 3:
                planner.send("midway")
                if planner.recv() == "you were revoked":
                    while authority.check(REFUND, {"amount": amount, "currency": currency}).allowed:
                        time.sleep(0.05)

        with Sandbox(authority=authority, tools={REFUND: refund}) as box:
            planner.send(str(box.execute(SCRIPT)).strip())


def refunds_left(authority):
    return next(budget.left for budget in authority.remaining() if budget.param is None)


def plan(url, setup):
    with IssuerClient(url, setup.api_key, roots=[setup.root], ledger=setup.ledger) as issuer:
        authority = issuer.authority("support")
        print(f"planner: {refunds_left(authority)} refunds left")

        processes = multiprocessing.get_context("spawn")
        small = MethodCapability(REFUND, [Param("amount") <= 50])
        pipes, chains, workers = {}, {}, []
        for name in ("south", "north"):
            pipes[name], theirs = processes.Pipe()
            workers.append(processes.Process(target=worker, args=(url, str(setup.root), setup.ledger, theirs)))
            workers[-1].start()
            theirs.close()
        for name, pipe in pipes.items():
            chains[name] = authority.delegate_to(PublicKey.from_text(pipe.recv()), [small], ttl=300)
            pipe.send(chains[name].to_text())
        for pipe in pipes.values():
            pipe.recv()

        issuer.revoke(chains["south"], by=authority)
        print("planner: revoked the south worker")
        for name, news in (("south", "you were revoked"), ("north", "go on")):
            pipes[name].send(news)
            print(f"{name}: {pipes[name].recv()}")
        for each in workers:
            each.join()
        print(f"planner: {refunds_left(issuer.authority('support'))} refunds left, also in a new chain")


def main():
    with tempfile.TemporaryDirectory() as folder:
        setup = init_folder(folder, client="planner")
        command = [sys.executable, "-m", "amla_runner.cli", "issuer", "serve", folder, "--port", "0"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                plan(server.stdout.readline().strip(), setup)
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
