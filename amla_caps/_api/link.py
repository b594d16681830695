"""One link of a chain, as users see it."""

from __future__ import annotations

from typing import Any

from .._author.entries import entries_of
from .._wire.cbor import decode
from .._wire.keys import PublicKey, unchecked_key
from .._wire.link import SignedLink


class Link:
    """What one signer granted to one holder. Nothing here is verified until a `Verifier` has seen the chain."""

    __slots__ = ("_signed",)

    def __init__(self, signed: SignedLink) -> None:
        self._signed = signed

    @property
    def id(self) -> str:
        """64 hex digits, by which revocation lists and audit logs name the link. A worker's outlasts its renewals."""
        return self._signed.known_as.hex()

    @property
    def signer(self) -> PublicKey:
        """The root key for the first link, else the holder of the link before."""
        return unchecked_key(self._signed.signer)

    @property
    def holder(self) -> PublicKey:
        return unchecked_key(self._signed.grant.holder)

    @property
    def capabilities(self) -> tuple[Any, ...]:
        """The link's whole policy: each `MethodCapability`, and then its other rules, sources and labels."""
        return tuple(decode(self._signed.payload, entries_of, "the link"))

    @property
    def expires_at(self) -> int:
        """Unix seconds, as this link states them. `Chain.expires_at` is the earliest of all."""
        return self._signed.grant.expiry

    @property
    def not_before(self) -> int | None:
        return self._signed.grant.not_before

    @property
    def audience(self) -> str | None:
        return self._signed.grant.audience

    @property
    def max_depth(self) -> int | None:
        """How many links may follow this one."""
        return self._signed.grant.max_depth

    @property
    def ledger(self) -> str | None:
        """The id of the one ledger in which this link may be counted."""
        return self._signed.grant.ledger

    @property
    def pool(self) -> str | None:
        return self._signed.grant.pool

    @property
    def client(self) -> str | None:
        """To whom the root says that it issued the chain. Only a first link can say so."""
        return self._signed.grant.client

    @property
    def subject(self) -> str | None:
        """Which of the client's workloads that was."""
        return self._signed.grant.subject

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Link) and self._signed.id == other._signed.id

    def __hash__(self) -> int:
        return hash(self._signed.id)

    def __repr__(self) -> str:
        return f"<Link {self._signed.number} {self.id[:8]} held by {self.holder}>"


def signed_link(link: Link) -> SignedLink:
    return link._signed
