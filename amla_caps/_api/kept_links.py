"""The delegated links under which a journalled run has gone, which must bind it in a later process too.

Their keys die with their process. So a journal notes each link's terms, and a link with the same terms is appended to
the chain that resumes the run. That can only narrow it.
"""

from __future__ import annotations

import os
from collections.abc import Collection
from itertools import pairwise
from typing import Any, NamedTuple

from .._wire import cose
from .._wire import link as wire
from .._wire.cbor import Fields, decode, encode, without_unset
from .._wire.declarations import CONVERSATION_ID_SIZE, IDENTITY_END, IDENTITY_ID
from .._wire.errors import PolicyError
from .._wire.keys import SigningKey
from .._wire.numbers import Number
from .._wire.rules import APPROVERS
from .._wire.showing import time_words
from .authority import Authority, key_of, written_here
from .chain import Chain, signed_links
from .link import Link

# These say who holds a link, until when, and where it counts. Every other field is among its terms.
_NOT_TERMS = (wire.HOLDER, wire.NONCE, wire.EXPIRES, wire.LEDGER, wire.CONVERSATION)
# In terms, this stands for the host's own approving key, which is new in each process.
_THE_HOST = b""

Balance = list[tuple[Number, int | None]]
"""For each budget of a link that has no `by`: what is spent, and when its period ends."""


class KeptLink(NamedTuple):
    terms: bytes
    end: int | None
    """The link's expiry. None if it merely ends with its parent, as one without a `ttl` does."""
    id: bytes


def kept_links(authority: Authority) -> list[KeptLink]:
    """One for each link but the first."""
    kept = []
    for parent, link in pairwise(signed_links(authority.chain)):
        end = None if link.grant.expiry == parent.ends else link.grant.expiry
        kept.append(KeptLink(_terms(link, authority), end, link.known_as))
    return kept


def _terms(link: wire.SignedLink, authority: Authority) -> bytes:
    fields = {key: value for key, value in _fields(link.payload).items() if key not in _NOT_TERMS}
    return encode(_with_approver(fields, _host(authority), _THE_HOST))


def _fields(data: bytes) -> Fields:
    fields: Fields = decode(data, lambda fields: fields, "a link's terms")
    return fields


def _host(authority: Authority) -> bytes:
    return authority._judge.host_key().public_key.to_bytes()


def _with_approver(fields: Fields, old: bytes, new: bytes) -> Fields:
    asks: list[Any] | None = fields.get(wire.ASKS)
    if asks is None:
        return fields
    return fields | {wire.ASKS: [ask | {APPROVERS: [new]} if ask[APPROVERS] == [old] else ask for ask in asks]}


def bound_by(authority: Authority, kept: Collection[KeptLink]) -> Authority:
    """`authority`, with one more link for each of `kept` that its chain lacks. Raises `PolicyError`."""
    judge = authority._judge
    for link in kept:
        if link.id in judge.trust.revoked:
            raise PolicyError(f"it went under the link {link.id.hex()[:8]}, which has been revoked", "revoked")
        if link.end is not None and judge.clock() >= link.end:
            raise PolicyError(f"it went under a link that expired at {time_words(link.end)}", "expired")
    ends: dict[bytes, list[int]] = {}
    for link in kept:
        ends.setdefault(link.terms, []).extend(() if link.end is None else [link.end])
    for terms, stated in ends.items():
        present = [each for each in signed_links(authority.chain)[1:] if _terms(each, authority) == terms]
        if not any(all(each.grant.expiry <= end for end in stated) for each in present):
            authority = _appended(authority, terms, min([*stated, authority.chain.expires_at]))
    return authority


def _appended(authority: Authority, terms: bytes, expiry: int) -> Authority:
    """Unlike `delegate`, this takes terms that are wider than a renewed parent, which then holds them in check."""
    judge, key, parent = authority._judge, SigningKey.generate(), signed_links(authority.chain)[-1]
    if parent.number + 1 >= wire.MAX_LINKS:
        raise PolicyError(f"a chain has at most {wire.MAX_LINKS} links", "too_large")
    fields = _with_approver(_fields(terms), _THE_HOST, _host(authority))
    if wire.SOURCES in fields or wire.LABELS in fields:
        fields[wire.CONVERSATION] = {IDENTITY_ID: os.urandom(CONVERSATION_ID_SIZE), IDENTITY_END: expiry}
    fields |= {
        wire.HOLDER: key.public_key.to_bytes(),
        wire.NONCE: os.urandom(wire.NONCE_SIZE),
        wire.EXPIRES: expiry,
        wire.LEDGER: judge.ledger_id(authority._verified),
    }
    payload = encode(without_unset(fields))
    link = wire.read_link(parent, payload, cose.sign(key_of(authority), wire.link_context(parent), payload))
    child = Authority(judge, judge.verify(Chain((*authority.chain.links, Link(link))), key), key)
    child._written = written_here(authority)
    return child


def balances(authority: Authority) -> dict[int, Balance]:
    """Those of the delegated links that have budgets, by the links' numbers. Raises `LedgerError`."""
    found: dict[int, Balance] = {}
    if any(link.grant.needs_ledger for link in signed_links(authority.chain)[1:]):
        for budget in authority.remaining():
            if budget.link:
                found.setdefault(budget.link, []).append((budget.spent, budget.renews_at))
    return found


def take_over(authority: Authority, number: int, balance: Balance) -> None:
    """Raises the counters of link `number` to the `balance` of the link that it stands for, so that none refills."""
    pairs = zip(balance, balances(authority).get(number, ()), strict=True)
    totals = [then if period == present and then > spent else 0 for (then, period), (spent, present) in pairs]
    if any(totals):
        authority._judge.take_over(authority._verified, number, totals)
