"""A verified chain in its holder's hands. Every decision is made by its verifier's `Judge`."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

from .._author.entries import Policy, as_entries
from .._author.given import Clock, expiry_after
from .._author.rules import Entry
from .._author.signing import MAX_BYTES_IN_PROCESS, counts_anything, identity_field, link_fields, next_link
from .._decide.constraints import conditions, valued_paths
from .._decide.facts import Trust
from .._wire.cbor import Fields
from .._wire.chain import MAX_BYTES
from .._wire.constraints import EQ, Leaf
from .._wire.declarations import Identity
from .._wire.errors import AmlaError, PolicyError
from .._wire.keys import PublicKey, SigningKey
from .._wire.link import EXPIRES, LEDGER, ORIGINAL
from .._wire.patterns import canonical_method
from .._wire.rules import ASK, DENY
from .._words.explain import Budget
from .._words.limits import is_outright, limit_words
from .._words.parts import render
from ..ledger._memory import MemoryLedger
from .chain import Chain, approve, extend, needs_ledger
from .checks import Check, with_built_in
from .conversation import declared_labels
from .decision import Decision, Denied
from .judge import Approvals, Judge, Verified
from .link import Link
from .renewal import latest_expiry, moved_below, renewed

if TYPE_CHECKING:
    from datetime import timedelta

_A_CENTURY = 100 * 365 * 86400


class Authority:
    """What `Verifier.verify` returns: the only thing that can authorize a call in this process. Thread-safe."""

    __slots__ = ("__weakref__", "_ends", "_judge", "_key", "_parent", "_root", "_verified", "_workers", "_written")

    def __init__(self, verifier: Judge, verified: Verified, key: SigningKey) -> None:
        self._judge = verifier
        self._verified = verified
        self._key = key
        self._root: SigningKey | None = None
        """The signer of the one link, if that was made in this process and has a conversation."""
        self._written: Mapping[int, list[Entry]] = {}
        """The policies of the links that were made in this process, as they were written, by the links' numbers."""
        self._ends: Mapping[int, int] = {}
        """When the `ttl` of each link that `delegate` made is up. The link itself ends no later than its parent."""
        self._workers: WeakValueDictionary[int, Authority] | None = None
        """Those that renew with this authority. None if it is not renewed itself."""
        self._parent: Authority | None = None
        """The one with which this worker renews. The issuer's client renews only what something still refers to."""

    @classmethod
    def for_capabilities(cls, capabilities: Policy, *, checks: Mapping[str, Check] | None = None) -> Authority:
        """Grant `capabilities` within this process: a throw-away root and chain, with budgets counted in memory.

        `checks` is as for `Verifier`.
        """
        return in_process(capabilities, checks, time.time)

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
        """Whether every link has a capability that matches, and none forbids the method outright.

        Arguments, budgets, labels and time may still deny a call.
        """
        try:
            plan = self._verified.plans.get(method)
        except PolicyError:
            return False
        denies = (clause.rule for clause in plan.restrictions if clause.rule.kind == DENY)
        return all(plan.capabilities) and not any(map(is_outright, denies))

    def approve(self, method: str, params: dict[str, Any] | None = None) -> str:
        """The host's own approval of one call. It satisfies an `Ask` that names no approvers, and no other."""
        judge = self._judge
        return approve(judge.host_key(), self.chain, method, params, audience=self.audience, clock=judge.clock)

    def labels(self) -> dict[str, bool]:
        """Each label that the chain declares, and whether it is raised. Raises `LedgerError` if that cannot be read."""
        raised = self._judge.raised_labels(self._verified)
        return {name: name in raised for name in declared_labels(self._verified.admitted)}

    def raise_label(self, name: str) -> None:
        """Marks the conversation, as when the host itself shows the agent untrusted text. It cannot be undone."""
        self._judge.raise_label(self._verified, name)

    def new_conversation(self, ttl: float | timedelta = 30 * 86400) -> Authority:
        """The same authority and budgets, with sources and labels that start afresh, for `ttl` seconds.

        A chain that declares neither has nothing to keep apart, and gives itself. Only the signer of a declaring link
        can begin a conversation, so any other chain must come from `for_capabilities`.
        """
        links = self._verified.admitted.links
        if all(link.grant.conversation is None for link in links):
            return self
        if self._root is None:
            raise PolicyError(
                "this chain has sources or labels, which two conversations must not share, and only the signer of "
                "their link can begin another: get a chain for each conversation from the issuer, mint or delegate"
            )
        holder, judge = SigningKey.generate(), self._judge
        original = links[0].grant.original or Identity(links[0].id, links[0].ends)
        fields = link_fields(
            holder.public_key, self.chain.links[0].capabilities, ttl, judge.clock, ledger=judge.trust.ledger_id
        )
        fields |= {EXPIRES: min(fields[EXPIRES], original.end), ORIGINAL: identity_field(original)}
        return _minted(judge, self._root, holder, fields, self._written[0])

    def remaining(self) -> list[Budget]:
        """What is left of each budget that has no `by`. Raises `LedgerError` if the ledger cannot be read."""
        return self._judge.remaining(self._verified)

    def explain(self, method: str | None = None) -> str:
        """The chain in plain words, with what is left of its budgets, and warnings.

        With `method`: one line of the limits that all links together put on it, or "" if they put none.
        """
        if method is None:
            return self._judge.explain(self._verified)
        if not self.permits(method):
            return "not allowed"
        return render(limit_words(self._verified.admitted.links, canonical_method(method)))

    def delegate(
        self,
        capabilities: Policy,
        ttl: float | timedelta | None = None,
        *,
        max_depth: int | None = None,
    ) -> Authority:
        """A narrower authority in this process, under a fresh key. It shares this one's budgets and ends with it.

        If this one is renewed by an issuer whose role renews workers, then so is the new one, within `ttl`.
        """
        key, entries, workers = SigningKey.generate(), as_entries(capabilities), self._workers
        chain = self._extend(key.public_key, entries, ttl, None, max_depth, in_process=True)
        child, number = relative_of(self, self._judge.verify(chain, key), key), len(chain.links) - 1
        child._written = {**self._written, number: entries}
        if ttl is not None:
            child._ends = {**self._ends, number: expiry_after(ttl, self._judge.clock)}
        if workers is not None and child._verified.admitted.links[-1].renewable is not None:
            will_renew(child)
            child._parent, workers[id(child)] = self, child
            _follow(child, self)  # A renewal may have come since the link was signed.
        return child

    def delegate_to(
        self,
        holder: PublicKey,
        capabilities: Policy,
        ttl: float | timedelta | None = None,
        *,
        audience: str | None = None,
        max_depth: int | None = None,
    ) -> Chain:
        """A narrower chain for a worker in another process, which verifies it with its own key and the same ledger.

        It is not renewed: it ends with the chain that this authority holds now.
        """
        return self._extend(holder, capabilities, ttl, audience, max_depth, in_process=False)

    def prove(self, method: str, params: dict[str, Any] | None = None, *, audience: str | None = None) -> str:
        """`Chain.prove` with this authority's key, for a tool server that makes its own decision."""
        return self.chain.prove(self._key, method, params, audience=audience, clock=self._judge.clock)

    def _extend(
        self,
        holder: PublicKey,
        capabilities: Policy,
        ttl: float | timedelta | None,
        audience: str | None,
        max_depth: int | None,
        *,
        in_process: bool,
    ) -> Chain:
        judge, verified = self._judge, self._verified
        judge.require_usable(verified)
        host = _host(judge) if in_process else None
        fields = link_fields(holder, capabilities, ttl, judge.clock, audience=audience, max_depth=max_depth, host=host)
        # The link names the ledger, or else the new holder could take the chain to an empty one and count from zero.
        if counts_anything(fields) or needs_ledger(verified.chain):
            fields[LEDGER] = judge.ledger_id(verified)
        links, now = verified.admitted.links, judge.clock()
        renews = in_process and self._workers is not None
        latest = latest_expiry(links, self._parent is not None, now) if renews else None
        link = next_link(links, self._key, fields, now, MAX_BYTES_IN_PROCESS if in_process else MAX_BYTES, latest)
        return Chain((*verified.chain.links, Link(link)))

    def __deepcopy__(self, memo: object) -> Authority:
        # Frameworks copy their tools' state. A copy with counters of its own would double every budget.
        return self

    def __repr__(self) -> str:
        return f"<Authority of {self.chain!r}>"


def _host(judge: Judge) -> Callable[[], bytes]:
    return lambda: judge.host_key().public_key.to_bytes()


def in_process(policy: Policy, checks: Mapping[str, Check] | None, clock: Clock) -> Authority:
    """`Authority.for_capabilities` by any clock, such as that of an audit log."""
    root, holder, ledger = SigningKey.generate(), SigningKey.generate(), MemoryLedger()
    roots = frozenset([root.public_key.to_bytes()])
    trust = Trust(roots, None, ledger.id, ledger.quota, require_revocations=False, lists={}, revoked=frozenset())
    judge, entries = Judge(trust, ledger, clock, with_built_in(checks)), as_entries(policy)
    fields = link_fields(holder.public_key, entries, _A_CENTURY, clock, ledger=ledger.id, host=_host(judge))
    return _minted(judge, root, holder, fields, entries)


def _minted(judge: Judge, root: SigningKey, holder: SigningKey, fields: Fields, written: list[Entry]) -> Authority:
    """The authority of a chain of one link that stays in this process."""
    verified = judge.verify(extend(None, root, fields, judge.clock, MAX_BYTES_IN_PROCESS), holder)
    authority = Authority(judge, verified, holder)
    authority._written = {0: written}
    if verified.admitted.links[0].grant.conversation is not None:
        authority._root = root
    return authority


def relative_of(authority: Authority, verified: Verified, key: SigningKey) -> Authority:
    """The authority of a chain that begins with the links of `authority`."""
    relative = Authority(authority._judge, verified, key)
    relative._written, relative._ends = authority._written, authority._ends
    return relative


def meant_end(authority: Authority, number: int) -> int | None:
    return authority._ends.get(number)


def key_of(authority: Authority) -> SigningKey:
    """The holder's key, with which the issuer's client asks for a renewal or a revocation."""
    return authority._key


def will_renew(authority: Authority) -> None:
    """Says that `renew` is going to be called, so that workers which are delegated from now on can renew with it."""
    authority._workers = WeakValueDictionary()


def renew(authority: Authority, chain: Chain) -> list[str]:
    """Verifies `chain` for the same holder, and has `authority` and its workers use it from now on.

    Gives a line for each worker that is left behind although its own time is not up.
    """
    authority._verified = renewed(authority._judge, authority._verified, chain, authority._key)
    return _renew_workers(authority)


def _renew_workers(parent: Authority) -> list[str]:
    # Unlike iterating, `valuerefs` is safe while another thread delegates.
    workers = [] if parent._workers is None else [each() for each in parent._workers.valuerefs()]
    return [line for worker in workers if worker is not None for line in _follow(worker, parent)]


def _follow(worker: Authority, parent: Authority) -> list[str]:
    """Brings `worker` below the chain that `parent` has now. It looks again afterwards, since threads may race."""
    try:
        while (old := worker._verified).chain.links[-2] != (above := parent.chain).links[-1]:
            worker._verified = renewed(worker._judge, old, moved_below(above, parent._key, old.chain), worker._key)
    except AmlaError as error:
        # Any other refusal is for good. So a revoked worker stays ended even if its id should leave the list.
        if error.code != "revocations_unavailable" and parent._workers is not None:
            parent._workers.pop(id(worker), None)
            worker._parent = worker._workers = None
        name = worker.chain.link_ids[-1][:8]
        return [] if error.code in ("expired", "revoked") else [f"the worker {name} was not renewed: {error}"]
    return _renew_workers(worker)


def tested_paths(authority: Authority, method: str) -> set[str]:
    """The paths at or below which some rule for `method` tests a value. A default elsewhere is never judged."""
    rules = [clause.rule for clause in authority._verified.plans.get(method).clauses]
    by = [Leaf(EQ, rule.by) for rule in rules if rule.by is not None]
    return valued_paths([*by, *(tree for rule in rules for tree in conditions(rule))])


def asks_the_host(authority: Authority, denial: Decision) -> bool:
    """Whether the approval that `denial` lacks is the one that `Authority.approve` gives."""
    return authority._judge.host_key().public_key in denial.approvers


def most_approvals(authority: Authority, method: str) -> int:
    """How many approvals one call can need: one for each link's capability, and one for each ask that matches."""
    plan = authority._verified.plans.get(method)
    return len(plan.capabilities) + sum(clause.rule.kind == ASK for clause in plan.restrictions)


def written_here(authority: Authority) -> Mapping[int, list[Entry]]:
    """The entries of each link that this process made for itself. Unlike a token's, they know their place in a file."""
    return authority._written


def checks_of(authority: Authority) -> Mapping[str, Check]:
    return authority._judge.checks
