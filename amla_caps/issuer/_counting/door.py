"""Who is asking about which chain, and whether they may, and how often. None of this needs the database."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import NamedTuple

from ..._api.chain import read_chain, signed_links
from ..._api.issuer_protocol import AT_THE_ISSUER, LEDGER, PROOF_HEADER, proof_message
from ..._decide import chain as steps
from ..._decide.facts import Admitted, Refusal, Trust
from ..._decide.plan import Plan
from ..._decide.statements import Sound, Unsound, check_statement
from ..._wire.errors import InvalidToken, PolicyError
from ..._wire.keys import unchecked_key
from ..._wire.link import has_good_signature
from ..._wire.patterns import canonical_method
from ..._wire.showing import show
from ..._wire.statements import PROOF, read_statement
from ..._words.tokens import chain_fault
from .._credentials import Caller
from .._granting import PROOF_WINDOW, require_recent, require_signed
from .._keyring import RootKey
from .._policy import Policy
from .._problems import Problem
from .._rates import RateLimiter
from .messages import LedgerRequest, ReportRequest

# Decoded, a token takes some tens of times its own size, and a plan about as much again.
_MAX_CACHED_BYTES = 4 << 20


class Asker(NamedTuple):
    """Someone who has proven a right to ask about `chain`."""

    chain: Admitted
    name: str
    """Keeps apart the charges of a holder, for which it is empty, and those of each tool server."""
    is_holder: bool
    proof: Sound | None = None
    """The holder's proof, which a tool server has shown."""


def trust_in(keys: Sequence[RootKey], audience: str | None, revoked: frozenset[bytes] = frozenset()) -> Trust:
    roots = frozenset(each.key.public_key.to_bytes() for each in keys)
    return Trust(roots, audience, AT_THE_ISSUER, 0, require_revocations=False, lists={}, revoked=revoked)


def require_counted_here(chain: Admitted) -> None:
    if chain.links[0].grant.ledger != AT_THE_ISSUER:
        raise Problem("invalid_token", 'the issuer counts only the chains of a role that has ledger = "issuer"')


class Chains:
    """Remembers steps 1 to 9 and plans, which never change. Whether a chain is in force is asked for each job."""

    def __init__(self) -> None:
        self._chains: dict[tuple[str, str | None], Admitted] = {}
        self._plans: dict[tuple[bytes, str], Plan] = {}
        self._bytes = 0

    def admit(self, token: str, audience: str | None, keys: Sequence[RootKey]) -> Admitted:
        if (known := self._chains.get((token, audience))) is not None:
            return known
        try:
            links, trust = signed_links(read_chain(token)), trust_in(keys, audience)
        except InvalidToken as error:
            raise Problem("invalid_token", str(error)) from None
        outcome = steps.authenticate(links, trust, has_good_signature) or steps.admit(links, trust)
        if isinstance(outcome, Refusal):
            raise Problem("invalid_token", chain_fault(outcome, links, audience, AT_THE_ISSUER))
        require_counted_here(outcome)
        self._make_room(len(token))
        self._chains[token, audience] = outcome
        return outcome

    def plan(self, chain: Admitted, method: str) -> Plan:
        if (known := self._plans.get((chain.links[-1].id, method))) is not None:
            return known
        try:
            plan = Plan(chain, canonical_method(method))
        except PolicyError as error:
            raise Problem("invalid_request", f"method: {error}") from None
        self._make_room(len(method) + sum(len(link.payload) for link in chain.links))
        self._plans[chain.links[-1].id, method] = plan
        return plan

    def _make_room(self, size: int) -> None:
        if self._bytes > _MAX_CACHED_BYTES:
            self._chains, self._plans, self._bytes = {}, {}, 0
        self._bytes += size


class Door:
    """It is used on the event loop alone."""

    def __init__(self) -> None:
        self._rates = RateLimiter()
        self._seen: tuple[set[int], set[int]] = set(), set()
        self._turn_at = 0.0

    def holder(
        self,
        policy: Policy,
        chain: Admitted,
        route: str,
        request: LedgerRequest,
        body: bytes,
        signature: str,
        now: float,
    ) -> Asker:
        """The holder of the last link, which has signed this very request."""
        if request.signed_at is None or request.nonce is None or request.proof is not None:
            detail = f"a holder sends signed_at, nonce and {PROOF_HEADER}; a tool server sends a credential and proof"
            raise Problem("invalid_proof", detail)
        require_recent(request.signed_at, now)
        holder = unchecked_key(chain.links[-1].grant.holder)
        if request.holder not in (None, str(holder)):
            raise Problem("not_holder", "the request is signed by the holder of the chain's last link")
        require_signed(holder, proof_message(policy.issuer, "", body), signature, LEDGER + route)
        if any(hash(signature) in seen for seen in self._seen):
            raise Problem("proof_replayed", "this request was answered before; sign a new one")
        return Asker(chain, "", is_holder=True)

    def let_in(self, policy: Policy, asker: Asker, request: LedgerRequest, size: int, signature: str) -> None:
        """Each link has a bucket for itself and its descendants, smaller than that of the link above it.

        The deepest is asked first, so a holder that floods empties its own bucket, and little of any other.
        """
        # A tool server trusts the sources, and its callers could otherwise fill them with what they please.
        if asker.is_holder and type(request) is ReportRequest and asker.chain.links[0].grant.audience in policy.served:
            raise Problem("forbidden", "the chain is for a tool server, which alone reports what its calls returned")
        # A value is looked for under each link, so the work grows with both.
        cost = 1 + size * len(asker.chain.links) // 4096
        for link in reversed(asker.chain.links):
            rate = max(policy.limits.charges_per_second // (link.number + 1), 1)
            self._rates.take_at((asker.name, link.known_as), rate, 2 * rate, cost)
        if asker.is_holder:
            # A signature is good for at most twice the window, and is remembered at least as long.
            if time.monotonic() >= self._turn_at:
                self._seen, self._turn_at = (set(), self._seen[0]), time.monotonic() + 2 * PROOF_WINDOW
            self._seen[0].add(hash(signature))


def with_credential(
    policy: Policy, caller: Caller, chain: Admitted, request: LedgerRequest, writes: bool, spent_at: float | None
) -> Asker:
    """A tool server, or for reading also an admin or the chain's own client.

    A proof that is to be spent must be in force at `spent_at`. After that it only shows that the holder has called.
    """
    who = caller.principal
    name = f"{'admin' if who.is_admin else 'client'}:{who.name}"
    if not writes and (who.is_admin or policy.is_pool_of(who.name, chain.links[0].grant.pool, caller.subject)):
        return Asker(chain, name, is_holder=False)
    if request.audience not in who.serves:
        audience = "an audience" if request.audience is None else f"the audience {show(request.audience)}"
        raise Problem("forbidden", f"a tool server needs {audience} that the policy lists in its client's `serves`")
    return Asker(chain, name, is_holder=False, proof=_holders_proof(chain, request, spent_at) if writes else None)


def _holders_proof(chain: Admitted, request: LedgerRequest, at: float | None) -> Sound:
    if request.proof is None:
        raise Problem("invalid_proof", "a tool server sends the holder's proof with each request that writes")
    try:
        claim = read_statement(PROOF, request.proof).claim
    except InvalidToken as error:
        raise Problem("invalid_proof", str(error)) from None
    moment = claim.issued if at is None else at
    proof = check_statement(PROOF, request.proof, [chain.links[-1].id], claim.call, request.audience, moment)
    if isinstance(proof, Unsound) or proof.signer != chain.links[-1].grant.holder:
        raise Problem("invalid_proof", "the proof is not the holder's, for this audience, and in force by our clock")
    return proof
