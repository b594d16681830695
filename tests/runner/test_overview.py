"""The whole path, from a minted chain to a tool, as a program would write it."""

import subprocess
import sys

import pytest

from amla_caps import (
    Denied,
    InvalidToken,
    MemoryLedger,
    MethodCapability,
    Param,
    PolicyError,
    SigningKey,
    Verifier,
    mint,
)
from amla_runner import Limits, Sandbox, create_sandbox_tool
from tests.runner.helpers import ENV, ROOT, python


def refund(amount: int, currency: str):
    return {"id": f"re_{amount}"}


def test_mint_narrow_verify_and_run():
    root, planner, worker = (SigningKey.generate() for _ in range(3))
    refunds = MethodCapability(
        method_pattern="shop/refunds/*",
        constraints=[Param("amount") > 0, Param("amount") <= 5000, Param("currency").is_in(["EUR"])],
        max_calls=20,
        max_total={"amount": 30_000},
    )
    chain = mint(root, holder=planner.public_key, capabilities=[refunds], ttl=3600)
    small = MethodCapability("shop/refunds/create", constraints=[Param("amount") <= 100])
    narrow = chain.attenuate(planner, holder=worker.public_key, capabilities=[small], ttl=300)

    verifier = Verifier([root.public_key], ledger=MemoryLedger())
    authority = verifier.verify(narrow.to_text(), worker)
    authority.authorize("shop/refunds/create", {"amount": 40, "currency": "EUR"})
    assert not authority.check("shop/refunds/create", {"amount": 400}).allowed
    helper = authority.delegate([small], ttl=60)
    with pytest.raises(Denied, match="link 1"):
        helper.authorize("shop/refunds/create", {"amount": 400, "currency": "EUR"})

    with Sandbox(authority=authority, tools={"shop/refunds/create": refund}, limits=Limits(timeout=5)) as box:
        box.files.write("/workspace/orders.csv", "id\n1\n")
        result = box.execute("return await shop.refunds.create({amount: 40, currency: 'EUR'})")
        assert result.value == {"id": "re_40"}
        result = box.execute("tool shop.refunds.create --amount 40 --currency EUR | jq .id", language="shell")
        assert result.stdout == '"re_40"\n'
        child = box.delegate([small], ttl=60)
        assert child.execute("await shop.refunds.create({amount: 1, currency: 'EUR'})").ok
    assert [budget.spent for budget in authority.remaining()] == [4, 121]

    tool = create_sandbox_tool(tools=[refund], constraints={"refund": {"amount": "<=100"}}, max_calls={"refund": 5})
    assert tool.run("console.log('hi')", language="javascript") == "hi"

    with pytest.raises(InvalidToken, match="is held by"):
        verifier.verify(chain, worker)
    with pytest.raises(PolicyError, match="<=1,000"):
        create_sandbox_tool(tools=[refund], constraints={"refund": {"amount": "<=1,000"}})


def test_imports_stay_light():
    program = """
        import sys
        heavy = {"wasmtime", "pydantic", "fastapi", "asyncio", "httpx"}
        import amla_caps, amla_runner.cli
        print(sorted(heavy & set(sys.modules)))
        assert amla_runner.Sandbox(capabilities=[]).execute("1").ok
        print(sorted(heavy & set(sys.modules)))
    """
    assert python(program) == "[]\n['wasmtime']"


@pytest.mark.parametrize("megabytes", [1, pytest.param(50, marks=pytest.mark.full)])
def test_the_sales_example_finds_the_top_products_in_both_languages(megabytes):
    command = [sys.executable, ROOT / "examples" / "top_products.py", str(megabytes)]
    done = subprocess.run(command, env=ENV, capture_output=True, text=True)
    assert (done.returncode, done.stdout.count(" product-")) == (0, 6), done.stdout + done.stderr
