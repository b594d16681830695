"""Typed tools: what the model is told, and what becomes of right, wrong and forbidden calls."""

from datetime import date
from decimal import Decimal
from typing import Literal

from pydantic import BaseModel

from amla_runner import create_sandbox_tool


class Refund(BaseModel):
    amount: Decimal
    weekday: str


def refund(amount: Decimal, currency: Literal["EUR", "USD"], on: date) -> Refund:
    """Pay a customer back.

    Args:
        on: The day of payment.
    """
    return Refund(amount=amount, weekday=on.strftime("%A"))


with create_sandbox_tool([refund], constraints={"refund": {"amount": ">0, <=100"}}, max_calls=5) as tool:
    print(tool.description, end="\n\n")
    print(tool.run("return await refund({amount: 19.99, currency: 'EUR', on: '2030-01-02'})"))
    print(tool.run("return await refund({amount: 19.99, currency: 'GBP', on: 'tomorrow'})"))
    print(tool.run("tool refund --amount 100.01 --currency EUR --on 2030-01-02", language="shell"))
