"""A shop's refunds, and a worker who may make small ones."""

from amla_caps import (
    MethodCapability,
    Param,
)

amount = Param("amount")
ANYTHING = MethodCapability("**")
REFUNDS = MethodCapability(
    "shop/refunds/*", [amount > 0, amount <= 5000, Param("currency").is_in(["EUR"])], 20, max_total={"amount": 300}
)
SMALL = MethodCapability("shop/refunds/create", [amount <= 100], name="small")
CREATE = "shop/refunds/create"
LIMITS = 'amount > 0, amount <= 100, currency in ["EUR"], at most 20 calls in all, total amount at most 300 in all'


def euros(value):
    return {"amount": value, "currency": "EUR"}
