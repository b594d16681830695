"""A verified chain in its holder's hands. Every decision is made by its verifier's `Judge`."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from .._author.capability import MethodCapability
from .._author.signing import MAX_BYTES_IN_PROCESS, counts_anything, link_fields
from .._decide.constraints import valued_paths
from .._decide.facts import Trust
from .._decide.plan import conditions
from .._wire.chain import MAX_BYTES
from .._wire.errors import PolicyError
from .._wire.keys import PublicKey, SigningKey
from .._wire.link import LEDGER
from .._wire.patterns import canonical_method
from .._words.explain import Budget
from .._words.limits import limit_words
from .._words.parts import render
from ..ledger._memory import MemoryLedger
from .chain import Chain, extend, needs_ledger
from .decision import Decision, Denied
from .judge import Approvals, Judge, Verified

if TYPE_CHECKING:
    from datetime import timedelta

_A_CENTURY = 100 * 365 * 86400


class Authority:
    """What `Verifier.verify` returns: the only thing that can authorize a call in this process. Thread-safe."""

    __slots__ = ("__weakref__", "_judge", "_key", "_verified")

    def __init__(self, verifier: Judge, verified: Verified, key: SigningKey) -> None:
        self._judge = verifier
        self._verified = verified
        self._key = key

    @classmethod
    def for_capabilities(cls, capabilities: Iterable[MethodCapability]) -> Authority:
        """Grant `capabilities` within this process: a throw-away root and chain, with budgets counted in memory."""
        root, holder, ledger = SigningKey.generate(), SigningKey.generate(), MemoryLedger()
        fields = link_fields(holder.public_key, capabilities, _A_CENTURY, time.time, ledger=ledger.id)
        chain = extend(None, root, fields, time.time, MAX_BYTES_IN_PROCESS)
        roots = frozenset([root.public_key.to_bytes()])
        trust = Trust(roots, None, ledger.id, require_revocations=False, lists={}, revoked=frozenset())
        judge = Judge(trust, ledger, time.time)
        return Authority(judge, judge.verify(chain, holder), holder)

    @property
    def chain(self) -> Chain:
        return self._verified.chain

    @property
    def audience(self) -> str | None:
        """The verifier's audience, which an approval must name."""
        return self._judge.trust.audience

    def authorize(
        self,
        method: str,
        params: dict[str, Any] | None = None,
        approvals: Approvals = (),
        *,
        defaults: dict[str, Any] | None = None,
        cancelled: Callable[[], bool] | None = None,
    ) -> Decision:
        """Charge this call to every link's budgets, or raise `Denied` and charge nothing.

        `defaults` holds what the tool uses for arguments that are left out, in the shape of `params`. A rule that
        tests such an argument's value judges its default. A wait for the ledger ends once `cancelled()` is true.
        """
        decision = self._judge.decide(self._verified, method, params, defaults, approvals, True, cancelled)
        if not decision.allowed:
            raise Denied(decision)
        return decision

    def check(
        self,
        method: str,
        params: dict[str, Any] | None = None,
        approvals: Approvals = (),
        *,
        defaults: dict[str, Any] | None = None,
    ) -> Decision:
        """What `authorize` would decide now. Charges nothing, so it is never a reason to run the tool."""
        return self._judge.decide(self._verified, method, params, defaults, approvals, charge=False)

    def permits(self, method: str) -> bool:
        """Whether every link has a capability whose pattern matches. Arguments, budgets and time may still deny."""
        try:
            return all(self._verified.plans.get(method).by_link)
        except PolicyError:
            return False

    def remaining(self) -> list[Budget]:
        """What is left of each budget of each link. Raises `LedgerError` if the ledger cannot be read."""
        return self._judge.remaining(self._judge.admit(self.chain))

    def explain(self, method: str | None = None) -> str:
        """The chain in plain words, with what is left of its budgets, and warnings.

        With `method`: one line of the limits that all links together put on it, or "" if they put none.
        """
        if method is None:
            return self._judge.explain(self._judge.admit(self.chain))
        if not self.permits(method):
            return "not allowed"
        return render(limit_words(self._verified.admitted.links, canonical_method(method)))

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
        return Authority(self._judge, self._judge.verify(chain, key), key)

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
        return self.chain.prove(self._key, method, params, audience=audience, clock=self._judge.clock)

    def _extend(
        self,
        holder: PublicKey,
        capabilities: Iterable[MethodCapability],
        ttl: float | timedelta | None,
        audience: str | None,
        max_depth: int | None,
        max_bytes: int,
    ) -> Chain:
        judge, verified = self._judge, self._verified
        judge.require_usable(verified)
        fields = link_fields(holder, capabilities, ttl, judge.clock, audience=audience, max_depth=max_depth)
        # The link names the ledger, or else the new holder could take the chain to an empty one and count from zero.
        if counts_anything(fields) or needs_ledger(verified.chain):
            fields[LEDGER] = judge.trust.ledger_id
        return extend(verified.chain, self._key, fields, judge.clock, max_bytes)

    def __deepcopy__(self, memo: object) -> Authority:
        # Frameworks copy their tools' state. A copy with counters of its own would double every budget.
        return self

    def __repr__(self) -> str:
        return f"<Authority of {self.chain!r}>"


def key_of(authority: Authority) -> SigningKey:
    """The holder's key, with which the issuer's client asks for a renewal or a revocation."""
    return authority._key


def renew(authority: Authority, chain: Chain) -> None:
    """Verifies `chain` for the same holder, and has `authority` use it from now on."""
    authority._verified = authority._judge.verify(chain, authority._key)


def tested_paths(authority: Authority, method: str) -> set[str]:
    """The paths at or below which some rule for `method` tests a value. A default elsewhere is never judged."""
    rules = authority._verified.plans.get(method).rules
    return valued_paths(tree for rule in rules for tree in conditions(rule.capability))
