"""The trust decision. Step numbers are those of specs/token.md (5 to 11) and specs/authorization.md (C and R).

Invariants:
- An `Authority` exists only for a chain that passed steps 1 to 11 here, with its holder's key.
- Every call, local or remote, charged or not, goes through `Verifier._decide`.
- What is cached is that a link's bytes decode and that its signature is good, which can never change. Roots, time,
  revocations and budgets are looked at on every call.
- No link is compared with its parent: each judges the call by itself.
"""

from __future__ import annotations

import threading
import time
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from . import _ed25519, _forks
from ._authority import Authority
from ._capability import as_list
from ._chain import Chain, Clock, read_chain
from ._decision import Budget, Decision, Refused
from ._denials import refused
from ._errors import Denied, InvalidToken, LedgerError, PolicyError
from ._evaluator import Plan, budgets, evaluate, plan_for, tree_of
from ._keys import PublicKey, SigningKey, require_signing_key, strong_bytes
from ._link import AUDIENCE, HOLDER, LEDGER, MAX_DEPTH, NOT_BEFORE, Link
from ._patterns import canonical_method
from ._proofs import APPROVAL, PROOF, SignedCall, params_fault, verify_call
from ._revocation import RevocationList
from ._values import call_digest, show
from ._words import time_words
from .ledger._base import Ledger, Shortfall

Approvals = Sequence[str | bytes]

_MAX_APPROVALS = 32
_CACHE_BYTES = 1 << 20  # Of payloads. Decoded and prepared, they take some tens of times that.
_CACHE_PLANS = 2048


class _Trust(NamedTuple):
    """Replaced whole, so that a call sees one consistent state without taking a lock."""

    roots: frozenset[bytes]
    lists: dict[bytes, RevocationList]
    revoked: frozenset[bytes]


class Verified:
    """A chain that passed steps 1 to 9, with what has been prepared for judging its calls."""

    __slots__ = ("chain", "ends", "plans", "root", "starts")

    def __init__(self, chain: Chain, starts: int) -> None:
        self.chain = chain
        self.root = chain._links[0]._signer
        self.starts = starts
        self.ends = chain._links[-1]._ends
        self.plans: dict[str, Plan] = {}

    def plan(self, method: str) -> Plan:
        """Raises `PolicyError` if `method` is no method's name."""
        if type(method) is not str:  # A subclass could claim to equal a name in the cache.
            method = canonical_method(method)
        plan = self.plans.get(method)
        if plan is None:
            if len(self.plans) >= _CACHE_PLANS:
                self.plans.clear()
            plan = self.plans[method] = plan_for(self.chain._links, canonical_method(method))
        return plan


class Verifier:
    """Accepts chains that begin with one of `roots`. It works offline, and may be shared between threads.

    `ledger` counts budgets and remembers proofs and approvals. `audience` is this verifier's name, for chains and
    proofs that state one. With `require_revocations`, a chain is refused unless its root's list is here and fresh.
    """

    def __init__(
        self,
        roots: Iterable[PublicKey],
        *,
        ledger: Ledger | None = None,
        audience: str | None = None,
        clock: Clock = time.time,
        require_revocations: bool = False,
    ) -> None:
        if ledger is not None and not isinstance(ledger, Ledger):
            raise PolicyError(f"ledger must be a MemoryLedger or come from open_ledger(), but is {show(ledger)}")
        if audience is not None and (type(audience) is not str or not 0 < len(audience) <= 256):
            raise PolicyError("audience must be text of 1 to 256 characters")
        self._trust = _Trust(_root_keys(roots), {}, frozenset())
        self._ledger = ledger
        self._audience = audience
        self._clock = clock
        self._require_revocations = require_revocations
        self._known: dict[bytes, Link] = {}
        self._known_bytes = 0

    @property
    def roots(self) -> tuple[PublicKey, ...]:
        return tuple(map(PublicKey._unchecked, sorted(self._trust.roots)))

    @property
    def ledger(self) -> Ledger | None:
        return self._ledger

    @property
    def audience(self) -> str | None:
        return self._audience

    def verify(self, chain: Chain | str | bytes, key: SigningKey) -> Authority:
        """The authority of `chain`, for the holder of `key`.

        Raises `InvalidToken`, or `Denied` if the chain is sound but has expired or been revoked.
        """
        require_signing_key(key, "the holder's key")
        verified = self._admit(chain)

        # 10. The caller holds the last link.
        if key._public_key._bytes != verified.chain._links[-1]._fields[HOLDER]:
            raise InvalidToken(f"the chain is held by {verified.chain.holder}, not by {key.public_key}", "not_holder")

        self._require_usable(verified)
        return Authority(self, verified, key)

    def authorize(
        self,
        chain: Chain | str | bytes,
        proof: str | bytes,
        method: str,
        params: dict[str, Any] | None = None,
        approvals: Approvals = (),
    ) -> Decision:
        """Charge a remote caller's call, or raise `InvalidToken` or `Denied`. `proof` comes from `Chain.prove`."""
        verified = self._admit(chain)
        params = {} if params is None else params
        decision = self._spend_proof(verified, proof, method, params)
        if decision is None:
            decision = self._decide(verified, method, params, approvals, True)
        if not decision.allowed:
            raise Denied(decision)
        return decision

    def check(
        self, chain: Chain | str | bytes, method: str, params: dict[str, Any] | None = None, approvals: Approvals = ()
    ) -> Decision:
        """What the holder of `chain` would be told. A dry run: it charges nothing and shows nobody to be the holder."""
        return self._decide(self._admit(chain), method, params, approvals, False)

    def require_in_force(self, chain: Chain | str | bytes) -> None:
        """Raise `InvalidToken` or `Denied` unless the holder of `chain` could use it here and now."""
        refusal = self._standing(self._admit(chain), "", self._clock())
        if refusal is not None:
            raise Denied(refusal)

    def remaining(self, chain: Chain | str | bytes) -> list[Budget]:
        """What is left of each budget of `chain`."""
        return budgets(self._admit(chain).chain._links, self._ledger, self._clock())

    def explain(self, chain: Chain | str | bytes) -> str:
        """`Chain.explain`, with what is left of each budget and whether the chain is in force."""
        from ._explain import explain_chain

        verified, now = self._admit(chain), self._clock()
        text = explain_chain(verified.chain._links, budgets(verified.chain._links, self._ledger, now))
        refusal = self._standing(verified, "", now)
        return text if refusal is None else f"{text}\n\nNot in force: {refusal.reason}"

    def authenticate(self, chain: Chain | str | bytes) -> Chain:
        """`chain`, if it really descends from a trusted root; else `InvalidToken`. Steps 1 to 7.

        It may be expired, revoked, meant for another audience or in a stranger's hands.
        """
        if not isinstance(chain, Chain):
            chain = read_chain(chain, self._known)
        links = chain._links

        # 5. The root is trusted.
        if links[0]._signer not in self._trust.roots:
            raise InvalidToken(f"the chain's root, {chain.root}, is not a trusted root", "untrusted_root")

        # 6. Each link is signed by the holder of the one before, over that link's id.
        for link in links:
            if link._id + link._signature not in self._known:
                if not _ed25519.verify(link._signer, link._signed, link._signature):
                    raise InvalidToken(f"link {link._index} is not signed by {link.signer}", "bad_signature")
                self._remember(link)

        # 7. No key holds two links, and no link has more after it than it allows.
        if len({link._fields[HOLDER] for link in links}) != len(links):
            raise InvalidToken("one key holds two links of the chain", "repeated_holder")
        for link in links:
            if MAX_DEPTH in link._fields and len(links) - 1 - link._index > link._fields[MAX_DEPTH]:
                raise InvalidToken(f"{link._title()} has max_depth {link.max_depth}, and more links follow", "too_deep")
        return chain

    def update_roots(self, roots: Iterable[PublicKey]) -> None:
        """Trust exactly these roots from now on, also for authorities in use. What was revoked stays revoked."""
        keys = _root_keys(roots)
        with _updating:
            self._trust = self._trust._replace(roots=keys)

    def update_revocations(self, signed_list: RevocationList | str | bytes) -> None:
        """Apply a trusted root's list from now on, also to authorities in use. An older one raises `InvalidToken`."""
        new = signed_list if isinstance(signed_list, RevocationList) else RevocationList(signed_list)
        root = new.root._bytes
        with _updating:
            trust = self._trust
            if root not in trust.roots:
                raise InvalidToken(f"the revocation list is from {new.root}, not a trusted root", "untrusted_root")
            if (old := trust.lists.get(root)) is not None:
                if new.number < old.number or (new.number == old.number and new._ids != old._ids):
                    message = f"revocation list {new.number} is not newer than list {old.number}, which is in use"
                    raise InvalidToken(message, "stale_revocations")
                if new.number == old.number and new.expires_at <= old.expires_at:
                    return
            lists = {**trust.lists, root: new}
            self._trust = _Trust(trust.roots, lists, frozenset().union(*(each._ids for each in lists.values())))

    def _remember(self, link: Link) -> None:
        # Threads may race here. The worst that can come of it is a miscount, or a link verified twice.
        if self._known_bytes > _CACHE_BYTES:
            self._known.clear()
            self._known_bytes = 0
        self._known[link._id + link._signature] = link
        self._known_bytes += len(link._payload)

    def _admit(self, given: Chain | str | bytes) -> Verified:
        """Steps 1 to 9."""
        chain = self.authenticate(given)
        starts = 0
        for link in chain._links:
            fields = link._fields
            # 8. A stated audience is ours.
            if AUDIENCE in fields and fields[AUDIENCE] != self._audience:
                ours = "has none" if self._audience is None else f"is {show(self._audience)}"
                message = f"{link._title()} is for the audience {show(link.audience)}, and this verifier {ours}"
                raise InvalidToken(message, "wrong_audience")
            # 9. What must be counted can be, and in the ledger that was named.
            if self._ledger is None:
                if LEDGER in fields or link._needs_ledger():
                    raise InvalidToken(
                        f"{link._title()} must be counted in a ledger: {_PASS_LEDGER}", "ledger_required"
                    )
            elif LEDGER in fields and fields[LEDGER] != self._ledger.id:
                message = f"{link._title()} is counted in the ledger {show(link.ledger)}, not in {self._ledger!r}"
                raise InvalidToken(message, "wrong_ledger")
            if NOT_BEFORE in fields:
                starts = max(starts, fields[NOT_BEFORE])
        return Verified(chain, starts)

    def _require_usable(self, verified: Verified) -> None:
        # 11. The chain can still be of use. One whose time has not come yet can.
        refusal = self._standing(verified, "", self._clock())
        if refusal is not None and refusal.code != "not_yet_valid":
            raise Denied(refusal)

    def _standing(self, verified: Verified, method: str, now: float) -> Refused | None:
        """Step C2: why the chain is not in force at `now`, or None."""
        trust, links = self._trust, verified.chain._links
        if verified.root not in trust.roots:
            return refused("untrusted_root", method, "its root is no longer trusted", links[0], "root")
        if not trust.revoked.isdisjoint(verified.chain._ids):
            link = next(link for link in links if link._id in trust.revoked)
            return refused("revoked", method, "the link has been revoked", link, "revocation")
        if not now < verified.ends:  # So written, a clock that gives NaN refuses.
            link = next(link for link in links if not now < link.expires_at)
            return refused("expired", method, f"the link expired at {time_words(link.expires_at)}", link, "expiry")
        if self._require_revocations:
            current = trust.lists.get(verified.root)
            if current is None or now >= current.expires_at:
                state = "has not arrived" if current is None else f"expired at {time_words(current.expires_at)}"
                return refused("revocations_unavailable", method, f"the root's revocation list {state}")
        if now < verified.starts:
            link = next(link for link in links if now < (link.not_before or 0))
            why = f"the link is not good before {time_words(link.not_before or 0)}"
            return refused("not_yet_valid", method, why, link, "not_before")
        return None

    def _decide(
        self, verified: Verified, method: str, params: dict[str, Any] | None, approvals: Approvals, spend: bool
    ) -> Decision:
        # C1. The call is a method's name and a JSON object.
        try:
            plan = verified.plan(method)
        except PolicyError as error:
            return refused("invalid_call", "", str(error))
        if params is None:
            params = {}
        elif fault := params_fault(params):
            return refused("invalid_call", plan.method, fault)

        # C2. The chain is in force.
        now = self._clock()
        if (refusal := self._standing(verified, plan.method, now)) is not None:
            return refusal

        # C3. Each approval that came with the call is sound.
        try:
            approved = self._approvals(verified.chain, approvals, plan.method, params, now) if approvals else ()
        except InvalidToken as error:
            return refused("invalid_approval", plan.method, str(error))

        # C4 and C5. Every link allows the call, and pays for it.
        try:
            return evaluate(plan, params, approved, self._ledger, now, spend)
        except LedgerError as error:
            return refused(error.code, plan.method, str(error))

    def _approvals(
        self, chain: Chain, given: Approvals, method: str, params: dict[str, Any], now: float
    ) -> Sequence[SignedCall]:
        if not isinstance(given, list | tuple) or len(given) > _MAX_APPROVALS:
            raise InvalidToken(f"approvals must be a list of at most {_MAX_APPROVALS}")
        digest = call_digest(method, params)
        return [verify_call(APPROVAL, each, chain, digest, self._audience, now) for each in given]

    def _spend_proof(self, verified: Verified, proof: object, method: str, params: dict[str, Any]) -> Decision | None:
        """Steps R2 to R5: why the caller has not shown to be the holder making this call, or None."""
        chain, now = verified.chain, self._clock()

        # R2. The call can be hashed.
        try:
            method = canonical_method(method)
        except PolicyError as error:
            return refused("invalid_call", "", str(error))
        if fault := params_fault(params):
            return refused("invalid_call", method, fault)

        # R3. A chain that has ended for good writes no more rows to the ledger.
        refusal = self._standing(verified, method, now)
        if refusal is not None and refusal.code in ("revoked", "expired"):
            return refusal

        # R4. The holder signed this very call.
        try:
            signed = verify_call(PROOF, proof, chain, call_digest(method, params), self._audience, now)
        except InvalidToken as error:
            return refused("invalid_proof", method, str(error))
        if signed.signer != chain._links[-1]._fields[HOLDER]:
            return refused("invalid_proof", method, "the proof is not signed by the chain's holder")

        # R5. The proof is spent now, whatever becomes of the call.
        if self._ledger is None:
            return refused("ledger_required", method, f"a proof is remembered in a ledger: {_PASS_LEDGER}")
        try:
            self._ledger._charge(tree_of(chain._links[0]), [[(None, [(signed.id, 1, 1, signed.expires)])]], now)
        except Shortfall:
            return refused("proof_replayed", method, "the proof has been used; make a new one for each call")
        except LedgerError as error:
            return refused(error.code, method, str(error))
        return None


_PASS_LEDGER = "pass ledger=open_ledger(path or URL) to the Verifier, or ledger=MemoryLedger() within one process"

# Updates are rare and short, so all verifiers share one lock.
_updating = threading.Lock()
_forks.hold_across_fork(_updating)


def _root_keys(roots: Iterable[PublicKey]) -> frozenset[bytes]:
    keys = frozenset(strong_bytes(root, "a root") for root in as_list(roots, "roots"))
    if not keys:
        raise PolicyError("a verifier needs at least one root key to trust")
    return keys
