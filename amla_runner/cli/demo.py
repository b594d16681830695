"""`amla demo`: an operator, a planner and two workers. Everything shown is computed as it is shown."""

from __future__ import annotations

import argparse
import textwrap
import time

from amla_caps import Authority, MemoryLedger, MethodCapability, Param, SigningKey, Verifier, mint

from .._limits import Limits
from .._sandbox.sandbox import Sandbox


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "It needs no key and no network."


class Refunds:
    def __init__(self) -> None:
        self.paid: list[int] = []

    def create(self, amount: int, currency: str) -> dict[str, object]:
        """Pay a refund."""
        self.paid.append(amount)
        return {"id": f"re_{len(self.paid)}", "amount": amount, "currency": currency}


def _heading(text: str) -> None:
    print(f"\n== {text}\n")


def _show(box: Sandbox, script: str, language: str = "javascript") -> None:
    print(textwrap.indent(script, "  js> " if language == "javascript" else "  sh$ "), flush=True)
    result = box.execute(script, language)
    print(textwrap.indent(result.stdout, "      "), end="")
    if result.error:
        message = f"{result.error.kind}: {result.error.message}"
        print(textwrap.fill(message, 110, initial_indent="      ", subsequent_indent="        "))


def _grant() -> Authority:
    operator, planner = SigningKey.generate(), SigningKey.generate()
    rules = [Param("amount") > 0, Param("amount") <= 500, Param("currency").is_in(["EUR"])]
    refunds = MethodCapability("shop/refunds/*", constraints=rules, max_total={"amount": 600})
    chain = mint(operator, holder=planner.public_key, capabilities=[refunds], ttl=3600)
    return Verifier([operator.public_key], ledger=MemoryLedger()).verify(chain.to_text(), planner)


def _up_to(amount: int) -> list[MethodCapability]:
    return [MethodCapability("shop/refunds/create", constraints=[Param("amount") <= amount])]


def run(args: argparse.Namespace) -> int:
    refunds = Refunds()
    with Sandbox(
        authority=_grant(), tools={"shop/refunds/create": refunds.create}, limits=Limits(timeout=1)
    ) as planner:
        small, large = planner.delegate(_up_to(100), ttl=300), planner.delegate(_up_to(300), ttl=300)

        _heading("An operator grants refunds to a planner, which delegates less to two workers. Worker A's chain:")
        print(textwrap.indent(small.authority.explain(), "  "))

        _heading("Worker A makes a call that every link allows")
        _show(small, "return await shop.refunds.create({amount: 80, currency: 'EUR'})")

        _heading("A prompt injection asks it for more. Its own link refuses")
        _show(small, "return await shop.refunds.create({amount: 450, currency: 'EUR'})")

        _heading("Worker B's link says nothing of currencies, but the root's still holds, in the shell too")
        _show(large, "tool shop.refunds.create --amount 20 --currency USD", "shell")

        _heading("The workers share the root's budget. B drains it, and then it is gone for A as well")
        drain = "for n in 300 200; do tool shop.refunds.create --amount $n --currency EUR | jq -c '{id, amount}'; done"
        _show(large, drain, "shell")
        _show(small, "return await shop.refunds.create({amount: 80, currency: 'EUR'})")

        _heading("An endless loop costs one run, and the sandbox carries on")
        began = time.monotonic()
        _show(small, "console.log('spinning'); while (true) {}")
        print(f"      (stopped after {time.monotonic() - began:.2f} s)")
        _show(small, "return 6 * 7")

        _heading(f"The tool was reached {len(refunds.paid)} times, and paid {sum(refunds.paid)} EUR")
        for budget in planner.authority.remaining():
            print(f"  {budget.left} of the root's {budget.limit} is left")
    return 0
