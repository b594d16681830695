"""Which rows of the ledger belong to a budget, a label or a source. Whoever can name a row can change it."""

from __future__ import annotations

from hashlib import sha256
from typing import Any, NamedTuple

from .._wire.cbor import MAX_INTEGER, encode
from .._wire.declarations import Identity
from .._wire.link import SignedLink
from .._wire.numbers import Number, exact, number_to_wire
from .._wire.rules import ALLOW, Rule
from ..ledger.bill import Debit


class Counter(NamedTuple):
    """Where one budget is counted."""

    key: bytes
    path: str | None
    """The argument that is summed. None counts calls."""
    limit: Number
    per: int | None
    ends: int | None
    """When the counter's link ends. A pool's counter belongs to no one link, and has None."""

    def debit(self, amount: Number, now: float, by: Any = None) -> Debit:
        """Adds `amount` to the row of the period in which `now` lies. With `by`, to that value's own row."""
        key, expires = self.key if by is None else _digest([self.key, scalar_key(by)]), self.ends or 0
        if self.per is not None:
            period = int(now // self.per)
            renews = (period + 1) * self.per
            key, expires = key + period.to_bytes(8, signed=True), min(renews, self.ends or renews)
        return Debit(key, amount, self.limit, expires, by is not None)


def counters_of(link: SignedLink, rule: Rule, position: int) -> tuple[Counter, ...]:
    """A link's id is the same in every chain that passes through it, so all its descendants draw on these counters."""
    pool, own = link.grant.pool, counted_as(link)
    owner = ["link", own.id, position] if pool is None else ["pool", pool, rule.name, rule.per]
    if rule.kind != ALLOW:
        owner = ["shared", rule.by, *owner]
    ends = own.end if pool is None else None
    return tuple(Counter(_digest([*owner, path]), path, most, rule.per, ends) for path, most in rule.limits)


def room_for_values(counter: Counter, caller: SignedLink, rows: int, quota: int, now: float) -> Debit:
    """Counts the rows that one caller opens under a `by`, so that it cannot use up the room of the others."""
    return counter._replace(limit=quota).debit(rows, now, by=caller.known_as)


def tree_of(first: SignedLink) -> bytes:
    """Whose quota of ledger rows a chain draws on."""
    return counted_as(first).id if first.grant.pool is None else _digest(["pool", first.grant.pool])


def owner_of(first: SignedLink) -> bytes:
    """Whose a journalled run is, and the approvals of its calls. A renewal of the link has the same owner."""
    return _digest(["owner", tree_of(first), first.grant.subject])


def counted_as(link: SignedLink) -> Identity:
    return link.grant.original or Identity(link.known_as, link.lasts)


def label_row(link: SignedLink, name: str) -> Debit:
    """Raises a label that `link` declares. A label is raised for as long as its row exists."""
    return _conversation_row(link, ["label", name], 1, MAX_INTEGER)


def source_row(link: SignedLink, name: str, caller: SignedLink, value: Any) -> Debit:
    """Adds a value to a source that `link` declares, for a call that was made under `caller`.

    The declaring link goes by its conversation and not by its id, so that its values outlast a renewal.
    """
    under = None if caller.number == link.number else caller.known_as
    return _conversation_row(link, ["source", name, under, scalar_key(value)], 0, 0)


def room_for_sources(link: SignedLink, values: int, quota: int) -> Debit:
    """Counts the values in all the sources of one conversation."""
    return _conversation_row(link, ["values"], values, quota)


def _conversation_row(link: SignedLink, parts: list[Any], amount: int, limit: int) -> Debit:
    """Anyone can copy a conversation's id into a link of their own, so its rows are the signer's too.

    The roots are trusted alike and count as one signer, which lets a renewal cross a change of root keys.
    """
    conversation = link.grant.conversation
    if conversation is None:
        raise AssertionError("step 4 refuses a link that has sources or labels and no conversation")
    signer = link.signer if link.number else None
    return Debit(_digest(["conversation", signer, *conversation, *parts]), amount, limit, conversation.end, True)


def scalar_key(value: Any) -> list[Any]:
    """A scalar in a form that is equal only for equal values of one type: 1 and 1.0 agree, and "1" and true differ."""
    number = exact(value)
    return [value] if number is None else ["number", number_to_wire(number)]


def _digest(parts: list[Any]) -> bytes:
    return sha256(encode(parts)).digest()
