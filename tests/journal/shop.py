"""A shop whose refunds above 100 need its manager. Each `box()` is what a new process would make."""

from amla_caps import Ask, MethodCapability, Param, SigningKey, Verifier, mint, open_ledger
from amla_runner import Sandbox

ROOT, MANAGER = SigningKey(bytes([1]) * 32), SigningKey(bytes([2]) * 32)
TWO_REFUNDS = "await refund({amount: 20}); console.log('small'); return await refund({amount: 750})"


def policy(most=1000, approvers=(MANAGER.public_key,), per=10**10):
    return [
        MethodCapability("refund", Param("amount") > 0, max_total={"amount": most}, per=per),
        MethodCapability("note"),
        Ask("refund", Param("amount") > 100, approvers=approvers or None),
    ]


def issued(ledger, pool="shop", capabilities=None, root=ROOT, **options):
    """A new chain for a new key, as an issuer hands one to each process of a client."""
    key = SigningKey.generate()
    chain = mint(root, holder=key.public_key, capabilities=capabilities or policy(), ttl=600, pool=pool)
    return Verifier([root.public_key], ledger=ledger, **options).verify(chain, key)


def spent(authority):
    return [budget.spent for budget in authority.remaining()]


class Shop:
    def __init__(self, folder, journal):
        self.journal, self.paid, self.notes = journal, [], []
        self.ledger = open_ledger(folder / "ledger.db")
        self.tools = {"refund": self.refund, "note": self.note}

    def refund(self, amount: int):
        self.paid.append(amount)
        return {"refunded": amount}

    def note(self, text: str = ""):
        self.notes.append(text)

    def box(self, authority=None, tools=None, **options):
        if "capabilities" not in options:
            options["authority"] = authority or issued(self.ledger)
        return Sandbox(tools=self.tools | (tools or {}), journal=self.journal, **options)
