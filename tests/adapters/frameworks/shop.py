"""One policy for every framework: a refund of 20 is allowed, one of 500 needs an approval, and 5000 is denied."""

from typing import Annotated

from pydantic import AfterValidator

from amla_runner import Ask, MethodCapability, Param

POLICY = [MethodCapability("refund", [Param("amount") <= 1000]), Ask("refund", [Param("amount") > 100])]
Cents = Annotated[int, AfterValidator(lambda euros: euros * 100)]
SCRIPT = "return [await refund({amount: 20}), await refund({amount: 5000}).catch(error => error.code)]"


def decisions(log):
    return [(each["params"].get("amount"), each["decision"]["allowed"]) for each in log if each["event"] == "call"]


ONE_REFUND = [MethodCapability("refund", max_calls=1), Ask("refund", [Param("amount") > 100])]
ASK_FOR_SCRIPTS = [MethodCapability("sandbox"), Ask("sandbox")]
