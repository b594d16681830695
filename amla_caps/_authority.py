"""A verified chain in its holder's hands. Every decision is its verifier's."""

from __future__ import annotations

import time
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from ._capability import MethodCapability
from ._chain import MAX_BYTES, MAX_BYTES_IN_PROCESS, Chain, extend, link_fields
from ._decision import Budget, Decision
from ._errors import Denied, PolicyError
from ._keys import PublicKey, SigningKey
from ._link import CAPABILITIES, LEDGER, needs_ledger
from ._patterns import canonical_method
from ._words import render
from .ledger._memory import MemoryLedger

if TYPE_CHECKING:
    from datetime import timedelta

    from ._verifier import Approvals, Verified, Verifier

_A_CENTURY = 100 * 365 * 86400


class Authority:
    """What `Verifier.verify` returns: the only thing that can authorize a call in this process. Thread-safe."""

    __slots__ = ("__weakref__", "_key", "_verified", "_verifier")

    def __init__(self, verifier: Verifier, verified: Verified, key: SigningKey) -> None:
        self._verifier = verifier
        self._verified = verified
        self._key = key

    @classmethod
    def for_capabilities(cls, capabilities: Iterable[MethodCapability]) -> Authority:
        """Grant `capabilities` within this process: a throw-away root and chain, with budgets counted in memory."""
        from ._verifier import Verifier  # It imports this module.

        root, holder, ledger = SigningKey.generate(), SigningKey.generate(), MemoryLedger()
        fields = link_fields(holder.public_key, capabilities, _A_CENTURY, None, None, None, ledger.id, time.time)
        chain = extend(None, root, fields, time.time, MAX_BYTES_IN_PROCESS)
        return Verifier([root.public_key], ledger=ledger).verify(chain, holder)

    @property
    def chain(self) -> Chain:
        return self._verified.chain

    @property
    def audience(self) -> str | None:
        """The verifier's audience, which an approval must name."""
        return self._verifier.audience

    def authorize(self, method: str, params: dict[str, Any] | None = None, approvals: Approvals = ()) -> Decision:
        """Charge this call to every link's budgets, or raise `Denied` and charge nothing."""
        decision = self._verifier._decide(self._verified, method, params, approvals, True)
        if not decision.allowed:
            raise Denied(decision)
        return decision

    def check(self, method: str, params: dict[str, Any] | None = None, approvals: Approvals = ()) -> Decision:
        """What `authorize` would decide now. Charges nothing, so it is never a reason to run the tool."""
        return self._verifier._decide(self._verified, method, params, approvals, False)

    def permits(self, method: str) -> bool:
        """Whether every link has a capability whose pattern matches. Arguments, budgets and time may still deny."""
        try:
            return all(self._verified.plan(method).rules)
        except PolicyError:
            return False

    def remaining(self) -> list[Budget]:
        """What is left of each budget of each link. Raises `LedgerError` if the ledger cannot be read."""
        return self._verifier.remaining(self.chain)

    def explain(self, method: str | None = None) -> str:
        """The chain in plain words, with what is left of its budgets, and warnings.

        With `method`: one line of the limits that all links together put on it, or "" if they put none.
        """
        if method is None:
            return self._verifier.explain(self.chain)
        from ._explain import limit_words

        return (
            render(limit_words(self.chain._links, canonical_method(method))) if self.permits(method) else "not allowed"
        )

    def delegate(
        self,
        capabilities: Iterable[MethodCapability],
        ttl: float | timedelta | None = None,
        *,
        max_depth: int | None = None,
    ) -> Authority:
        """A narrower authority in this process, under a fresh key. It shares this one's budgets and ends with it."""
        key = SigningKey.generate()
        chain = self._extend(key.public_key, capabilities, ttl, None, max_depth, MAX_BYTES_IN_PROCESS)
        return self._verifier.verify(chain, key)

    def delegate_to(
        self,
        holder: PublicKey,
        capabilities: Iterable[MethodCapability],
        ttl: float | timedelta | None = None,
        *,
        audience: str | None = None,
        max_depth: int | None = None,
    ) -> Chain:
        """A narrower chain for a worker in another process, which verifies it with its own key and the same ledger."""
        return self._extend(holder, capabilities, ttl, audience, max_depth, MAX_BYTES)

    def prove(self, method: str, params: dict[str, Any] | None = None, *, audience: str | None = None) -> str:
        """`Chain.prove` with this authority's key, for a tool server that makes its own decision."""
        return self.chain.prove(self._key, method, params, audience=audience, clock=self._verifier._clock)

    def _extend(
        self,
        holder: PublicKey,
        capabilities: Iterable[MethodCapability],
        ttl: float | timedelta | None,
        audience: str | None,
        max_depth: int | None,
        max_bytes: int,
    ) -> Chain:
        verifier, links = self._verifier, self.chain._links
        verifier._require_usable(self._verified)
        fields = link_fields(holder, capabilities, ttl, audience, max_depth, None, None, verifier._clock)
        # Otherwise the new holder could take the chain to an empty ledger, and count from zero.
        counted = needs_ledger(fields[CAPABILITIES]) or any(link._needs_ledger() for link in links)
        if counted and verifier.ledger is not None:
            fields[LEDGER] = verifier.ledger.id
        return extend(self.chain, self._key, fields, verifier._clock, max_bytes)

    def __deepcopy__(self, memo: object) -> Authority:
        # Frameworks copy their tools' state. A copy with counters of its own would double every budget.
        return self

    def __repr__(self) -> str:
        return f"<Authority of {self.chain!r}>"
