"""A journalled run that the issuer counts waits in one process's client, and goes on in another's."""

import pytest

from amla_caps import MethodCapability
from amla_runner import CallContext, Sandbox, Tool
from tests.issuer.counted import APPROVER, LONG, count_at_the_issuer, spent

SCRIPT = "await contacts.search({}); await pay({amount: 20}); await pay({amount: 750}); return mail.send({to: 'ann'})"


@pytest.fixture
def home(home):
    allow = [
        {"method": "pay", "max_total": {"amount": 1000}, "per": LONG},
        {"method": "mail/send", "params": {"to": "from:contacts"}},
        {"method": "contacts/search"},
    ]
    ask = [{"method": "pay", "params": {"amount": ">100"}, "approvers": [str(APPROVER.public_key)]}]
    return count_at_the_issuer(home, allow=allow, ask=ask, budget=[])


@pytest.mark.parametrize("is_delegated", [False, True])
def test_a_resumed_run_is_charged_once(issuer, client_of, tmp_path, is_delegated):
    paid = []
    tools = {"pay": lambda amount: paid.append(amount), "contacts/search": lambda: ["ann"], "mail/send": lambda to: to}

    def fresh():
        authority = client_of(issuer).authority()
        others = MethodCapability(["contacts/search", "mail/send"])
        return (
            authority.delegate([MethodCapability("pay", max_total={"amount": 800}), others])
            if is_delegated
            else authority
        )

    first, second = fresh(), fresh()
    first.authorize("pay", {"amount": 5})
    with Sandbox(authority=first, tools=tools, journal=tmp_path / "runs.db") as box:
        [request] = box.execute(SCRIPT, run_id="a").pending
    with Sandbox(authority=second, tools=tools, journal=tmp_path / "runs.db") as box:
        assert box.resume("a", [request.approve(APPROVER)]).value == "ann"
    assert paid == [20, 750]
    assert spent(second) == [775, 775][: 1 + is_delegated]


def test_a_repeated_call_is_charged_once_to_a_new_delegated_link_below_a_budget_with_by(
    home, serve, client_of, tmp_path
):
    count_at_the_issuer(home)
    issuer, keys = serve(), []

    def credit(customer: str, amount: int, context: CallContext):
        keys.append(context.idempotency_key)
        if len(keys) == 1:
            raise KeyboardInterrupt

    def box():
        worker = client_of(issuer).authority().delegate([MethodCapability("credit", max_total={"amount": 100})])
        return Sandbox(authority=worker, tools=[Tool(credit, idempotent=True)], journal=tmp_path / "runs.db")

    with box() as first, pytest.raises(KeyboardInterrupt):
        first.execute("await credit({customer: 'ann', amount: 7})", run_id="a")
    with box() as second:
        assert second.resume("a").ok and keys == keys[:1] * 2
        assert spent(second.authority)[-1] == 7
