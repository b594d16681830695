"""One budget of 100, spent by a sub-agent, by a worker in another process, and by their parent."""

import subprocess
import sys
import tempfile
from pathlib import Path

from amla_caps import MethodCapability, Param, PublicKey, SigningKey, Verifier, mint, open_ledger
from amla_runner import Sandbox
from amla_runner.tools import subagent_tool

SPEND = """
let paid = 0;
try { for (;;) paid += await refund({amount: 10}) } catch (error) { return `paid ${paid}, then ${error.code}` }
"""


def refund(amount: int) -> int:
    return amount


def agent(task, tool):
    """Where a model would write code for the task, with `tool` as its only tool."""
    return tool.run(SPEND)


def worker(root, ledger_path):
    """Its private key never leaves this process: the public key goes out, and a chain comes back."""
    key = SigningKey.generate()
    print(key.public_key, flush=True)
    with open_ledger(ledger_path) as ledger:
        authority = Verifier([PublicKey.from_text(root)], ledger=ledger).verify(input(), key)
        with Sandbox(authority=authority, tools=[refund]) as box:
            print(box.execute(SPEND))


def parent(ledger_path):
    root, key = SigningKey.generate(), SigningKey.generate()
    grant = [MethodCapability("refund", max_total={"amount": 100}), MethodCapability("subagent", max_calls=3)]
    chain = mint(root, holder=key.public_key, capabilities=grant, ttl=600)
    with open_ledger(ledger_path) as ledger:
        authority = Verifier([root.public_key], ledger=ledger).verify(chain, key)
        with Sandbox(authority=authority, tools=[refund, subagent_tool(agent)]) as box:
            start = "return await subagent({task: 'Refund', allow: [{method: 'refund', max_calls: 2}]})"
            print("Sub-agent:", box.execute(start))

            command = [sys.executable, __file__, str(root.public_key), ledger_path]
            with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
                holder = PublicKey.from_text(process.stdout.readline().strip())
                less = MethodCapability("refund", [Param("amount") <= 10], max_calls=5)
                narrower = authority.delegate_to(holder, [less], ttl=300)
                print("Worker:", process.communicate(narrower.to_text())[0].strip())

            print("Parent:", box.execute(SPEND))


if len(sys.argv) > 1:
    worker(*sys.argv[1:])
else:
    with tempfile.TemporaryDirectory() as folder:
        parent(str(Path(folder, "ledger.db")))
