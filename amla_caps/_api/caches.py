"""The caches of a verifier. Each holds answers that can never change, and no decision.

| Cache | Kept by | Holds | Bound |
|---|---|---|---|
| `KnownLinks` | A verifier | Links whose signature is good | `MAX_LINK_BYTES` of payload |
| `Plans` | An authority | The rules of its chain that bear on a method | `MAX_PLAN_PARTS` parts of rules |

The package has one more, `remembered` in `_wire/cbor.py`, which holds decoded rules.

A full cache is emptied. Threads may race here, and the worst that can come of it is a miscount or work done twice.
"""

from __future__ import annotations

from .._decide.facts import Admitted
from .._decide.plan import Clause, Plan
from .._wire.constraints import every_test
from .._wire.link import SignedLink, has_good_signature, read_link
from .._wire.patterns import canonical_method
from .link import Link, signed_link

MAX_LINK_BYTES = 1 << 20  # Decoded, a payload takes some tens of times its own size.
MAX_PLAN_PARTS = 1 << 18


class KnownLinks:
    """A link is known by all that its signature covers, and by that signature."""

    def __init__(self) -> None:
        self._links: dict[tuple[bytes | None, bytes, bytes], Link] = {}
        self._bytes = 0

    def read(self, parent: SignedLink | None, payload: bytes, signature: bytes) -> Link:
        """Step 4, unless it has been taken before."""
        known = self._links.get((parent and parent.id, payload, signature))
        return known or Link(read_link(parent, payload, signature))

    def is_signed(self, link: SignedLink) -> bool:
        """Step 6, unless it has been taken before."""
        return (link.parent_id, link.payload, link.signature) in self._links or has_good_signature(link)

    def add(self, link: Link) -> None:
        """`link` must have passed step 6."""
        signed = signed_link(link)
        key = signed.parent_id, signed.payload, signed.signature
        if key not in self._links:
            if self._bytes > MAX_LINK_BYTES:
                self._links, self._bytes = {}, 0
            self._links[key] = link
            self._bytes += len(signed.payload)

    def __len__(self) -> int:
        return len(self._links)


class Plans:
    def __init__(self, chain: Admitted) -> None:
        self._chain = chain
        self._plans: dict[str, Plan] = {}
        self._parts = 0

    def get(self, method: str) -> Plan:
        """`method` may be in any spelling. Raises `PolicyError` if it is no method's name."""
        if type(method) is not str:  # A subclass could claim to equal a name in the cache.
            method = canonical_method(method)
        plan = self._plans.get(method)
        if plan is None:
            if self._parts >= MAX_PLAN_PARTS:
                self._plans, self._parts = {}, 0
            plan = self._plans[method] = Plan(self._chain, canonical_method(method))
            self._parts += 1 + len(plan.labels) + sum(map(_parts, plan.clauses))
        return plan

    def __len__(self) -> int:
        return len(self._plans)


def _parts(clause: Clause) -> int:
    """About how much a clause holds: its tests, the members of their sets, and its rows."""
    operands = (test.operand for test in every_test(clause.rule.constraints))
    tests = sum(len(operand) if type(operand) is tuple else 1 for operand in operands)
    return 1 + tests + len(clause.counters) + len(clause.escapes) + len(clause.rule.allowed_params or ())
