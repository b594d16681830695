"""The links under which a journalled run has gone, which must go on binding it under a later chain.

Their keys die with their process, so a journal notes each link's terms. In the chain that resumes the run, each then
needs a link that stands for it: that very link, another with the same terms, or one that is appended here. That can
only narrow the chain. A link that stands for another is counted in the other's rows, so that no budget starts afresh.
"""

from __future__ import annotations

from collections.abc import Sequence
from hashlib import sha256
from typing import Any, NamedTuple

from .._wire import cose
from .._wire import link as wire
from .._wire.cbor import Fields, decode, encode, without_unset
from .._wire.declarations import CONVERSATION_ID_SIZE, IDENTITY_END, IDENTITY_ID, Identity
from .._wire.errors import PolicyError
from .._wire.keys import SigningKey
from .._wire.numbers import Number
from .._wire.rules import APPROVERS
from .._wire.showing import time_words
from .authority import Authority, key_of, meant_end, relative_of, written_here
from .caches import Plans
from .chain import Chain, signed_links
from .issuer_protocol import AT_THE_ISSUER
from .link import Link

_RULES = tuple(wire.RULE_FIELDS.values())
_FIRST_TERMS = (*_RULES, wire.SOURCES, wire.LABELS)
_TERMS = (*_FIRST_TERMS, wire.NOT_BEFORE, wire.AUDIENCE, wire.MAX_DEPTH)
# In terms, this stands for the host's own approving key, which is new in each process.
_THE_HOST = b""
# Once a link's own rows have ended, those that stand for it share new ones, which last this many seconds.
_SEQUEL = 30 * 86400

Balance = list[tuple[Number, int | None]]
"""For each budget of a link that has no `by`: what is spent, and when its period ends."""


class KeptLink(NamedTuple):
    id: bytes
    """What the link was known by when the run first went under it. One that stands for it keeps this."""
    terms: bytes
    """They are empty for the first link of a host's own chain, which any such chain may replace."""
    is_first: bool
    end: int | None
    """When its own `ttl` is up. None if it merely ends with its parent, and for a first link."""
    lasts: int
    """Until when the ledger keeps the rows of `id`."""


def kept_links(authority: Authority) -> list[KeptLink]:
    """One for each link of the chain."""
    first, *delegated = links = signed_links(authority.chain)
    terms = b"" if 0 in written_here(authority) else _terms(first, authority)
    kept = [KeptLink(first.known_as, terms, True, None, first.lasts)]
    for link in delegated:
        stated = None if link.grant.expiry == links[link.number - 1].ends else link.grant.expiry
        end = stated or meant_end(authority, link.number)
        kept.append(KeptLink(link.known_as, _terms(link, authority), False, end, link.lasts))
    return kept


def _terms(link: wire.SignedLink, authority: Authority) -> bytes:
    wanted = _TERMS if link.number else _FIRST_TERMS
    fields = {key: value for key, value in _fields(link.payload).items() if key in wanted}
    return encode(_with_host(fields, _host(authority), _THE_HOST))


def _fields(data: bytes) -> Fields:
    fields: Fields = decode(data, lambda fields: fields, "a link's terms")
    return fields


def _host(authority: Authority) -> bytes:
    return authority._judge.host_key().public_key.to_bytes()


def _with_host(fields: Fields, old: bytes, new: bytes) -> Fields:
    asks: list[Any] | None = fields.get(wire.ASKS)
    if asks is None:
        return fields
    return fields | {wire.ASKS: [ask | {APPROVERS: [new]} if ask[APPROVERS] == [old] else ask for ask in asks]}


def _with_present_approvers(old: bytes, present: bytes) -> bytes:
    """A first link's terms. A root may name other approvers for a rule, or else a run would wait for one who left."""
    fields, newer = _fields(old), _fields(present)
    for kind in fields.keys() & _RULES:
        named = {encode(rule | {APPROVERS: None}): rule for rule in newer.get(kind, ()) if APPROVERS in rule}
        fields[kind] = [
            named.get(encode(rule | {APPROVERS: None}), rule) if APPROVERS in rule else rule for rule in fields[kind]
        ]
    return encode(fields)


def stand_ins(authority: Authority, kept: Sequence[KeptLink]) -> tuple[list[KeptLink], list[KeptLink]]:
    """What each link of the chain stands for, and those of `kept` for which none does. Raises `PolicyError`."""
    present, taken, missing = kept_links(authority), dict[int, KeptLink](), list[KeptLink]()
    for link in kept:
        if link.is_first and link.terms and present[0].terms:
            link = link._replace(terms=_with_present_approvers(link.terms, present[0].terms))
        same = [n for n, each in enumerate(present) if each.id == link.id and n not in taken]
        # A link that is itself among `kept` stands for no other.
        alike = [
            n
            for n, each in enumerate(present)
            if (each.terms, each.is_first) == (link.terms, link.is_first)
            and n not in taken
            and (link.end is None or signed_links(authority.chain)[n].ends <= link.end)
            and all(each.id != other.id for other in kept)
        ]
        if same or alike:
            taken[(same or alike)[0]] = link
        else:
            missing.append(link)
    others = [each for n, each in enumerate(present) if n and n not in taken]
    if any(all(each.terms != link.terms for link in kept) for each in others) and not all(e.is_first for e in missing):
        raise PolicyError("it belongs to another delegate than this one, so resume it from a sandbox above both")
    return [taken.get(number, each) for number, each in enumerate(present)], missing


def bound_by(authority: Authority, kept: Sequence[KeptLink]) -> tuple[Authority, list[KeptLink]]:
    """An authority with a link for each of `kept`, and what each of its links stands for. Raises `PolicyError`."""
    judge = authority._judge
    for link in kept:
        if link.id in judge.trust.revoked and not link.is_first:
            raise PolicyError(f"it went under the link {link.id.hex()[:8]}, which has been revoked", "revoked")
        if link.end is not None and judge.clock() >= link.end:
            raise PolicyError(f"it went under a link that expired at {time_words(link.end)}", "expired")
    standing, missing = stand_ins(authority, kept)
    for link in missing:
        authority = _appended(authority, link)
    standing += missing
    return _counted_as(authority, standing), standing


def _appended(authority: Authority, kept: KeptLink) -> Authority:
    """Unlike `delegate`, this takes terms that are wider than a renewed parent, which then holds them in check."""
    judge, links, signer = authority._judge, signed_links(authority.chain), key_of(authority)
    depths = [link.number + link.grant.max_depth for link in links if link.grant.max_depth is not None]
    if len(links) > min([wire.MAX_LINKS - 1, *depths]):
        raise PolicyError("the rules under which it went need one more link, and this chain may have none", "too_deep")
    # Each run that is resumed under this chain gets the very same link, and so the same rows.
    key = SigningKey(sha256(signer.sign(kept.id, purpose="kept-link")).digest())
    holder, expiry = key.public_key.to_bytes(), min(kept.end or links[-1].ends, links[-1].ends)
    fields = _with_host(_fields(kept.terms), _THE_HOST, _host(authority))
    if wire.SOURCES in fields or wire.LABELS in fields:
        fields[wire.CONVERSATION] = {IDENTITY_ID: holder[:CONVERSATION_ID_SIZE], IDENTITY_END: expiry}
    fields |= {
        wire.HOLDER: holder,
        wire.NONCE: kept.id[: wire.NONCE_SIZE],
        wire.EXPIRES: expiry,
        wire.LEDGER: judge.ledger_id(authority._verified),
    }
    payload = encode(without_unset(fields))
    link = wire.read_link(links[-1], payload, cose.sign(signer, wire.link_context(links[-1]), payload))
    return relative_of(authority, judge.verify(Chain((*authority.chain.links, Link(link))), key), key)


def _counted_as(authority: Authority, standing: Sequence[KeptLink]) -> Authority:
    """An issuer that keeps the ledger goes by the chain alone, so there each link has rows of its own."""
    judge, verified = authority._judge, authority._verified
    links, now = list(verified.admitted.links), judge.clock()
    others = {n: kept for n, kept in enumerate(standing) if n and kept.id != links[n].known_as}
    if not others or judge.ledger_id(verified) == AT_THE_ISSUER:
        return authority
    for number, kept in others.items():
        links[number] = links[number]._replace(grant=links[number].grant._replace(original=_rows_of(kept, now)))
    admitted = verified.admitted._replace(links=tuple(links))
    return relative_of(authority, verified._replace(admitted=admitted, plans=Plans(admitted)), key_of(authority))


def _rows_of(kept: KeptLink, now: float) -> Identity:
    if now < kept.lasts:
        return Identity(kept.id, kept.lasts)
    sequel = int(now - kept.lasts) // _SEQUEL + 1
    return Identity(sha256(encode(["amla/kept-link/1", kept.id, sequel])).digest(), kept.lasts + sequel * _SEQUEL)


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
