"""Chains as users hold them, and the functions that mint one and approve a call under one."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from .._author.entries import Policy
from .._author.given import Clock, seconds
from .._author.signing import link_fields, next_link, require_holder, sign_statement
from .._wire.cbor import Fields
from .._wire.chain import MAX_BYTES, TEXT_PREFIX, read_envelopes, write_chain
from .._wire.errors import InvalidToken
from .._wire.keys import PublicKey, SigningKey, require_signing_key
from .._wire.link import Links, SignedLink, read_link
from .._wire.statements import APPROVAL, PROOF
from .._wire.text import to_base64url
from .._words.explain import explain_chain
from .._words.warnings import warnings
from .link import Link, signed_link

if TYPE_CHECKING:
    from datetime import datetime, timedelta


class Chain:
    """Signed links, root first. A chain is unverified data and cannot authorize: `Verifier.verify` comes first."""

    __slots__ = ("_links", "_signed")

    def __init__(self, links: tuple[Link, ...]) -> None:
        self._links = tuple(links)
        self._signed = signed = tuple(map(signed_link, self._links))
        # Each link knows its own signer. So links that are put together by hand must still be one unbroken line.
        if [link.parent_id for link in signed] != [None, *[link.id for link in signed[:-1]]]:
            raise InvalidToken("these links do not follow one another from a root")

    @classmethod
    def from_bytes(cls, data: bytes) -> Chain:
        return read_chain(data)

    @classmethod
    def from_text(cls, text: str) -> Chain:
        """White space and line breaks anywhere in `text` are ignored."""
        return read_chain(text)

    def to_bytes(self) -> bytes:
        return write_chain(self._signed)

    def to_text(self) -> str:
        return TEXT_PREFIX + to_base64url(self.to_bytes())

    @property
    def links(self) -> tuple[Link, ...]:
        return self._links

    @property
    def link_ids(self) -> tuple[str, ...]:
        return tuple([link.known_as.hex() for link in self._signed])

    @property
    def root(self) -> PublicKey:
        """The key that the first link claims as its signer."""
        return self._links[0].signer

    @property
    def holder(self) -> PublicKey:
        return self._links[-1].holder

    @property
    def expires_at(self) -> int:
        """The earliest expiry of any link, in Unix seconds."""
        return self._signed[-1].ends

    @property
    def audience(self) -> str | None:
        """The first audience that a link states."""
        return next((link.audience for link in self._links if link.audience is not None), None)

    def attenuate(
        self,
        key: SigningKey,
        *,
        holder: PublicKey,
        capabilities: Policy,
        ttl: float | timedelta | None = None,
        audience: str | None = None,
        max_depth: int | None = None,
        not_before: float | datetime | None = None,
        ledger: str | None = None,
        clock: Clock = time.time,
    ) -> Chain:
        """A longer chain for `holder`, signed with `key`, the present holder's. It allows what every link allows.

        The new link states only what it adds. `ttl` is clamped to this chain's expiry, which is also its default.
        """
        fields = link_fields(
            holder,
            capabilities,
            ttl,
            clock,
            audience=audience,
            max_depth=max_depth,
            not_before=not_before,
            ledger=ledger,
        )
        return extend(self, key, fields, clock, MAX_BYTES)

    def prove(
        self,
        key: SigningKey,
        method: str,
        params: dict[str, Any] | None = None,
        *,
        audience: str | None = None,
        ttl: float | timedelta = 60,
        clock: Clock = time.time,
    ) -> str:
        """The holder's single-use proof of this very call, for `Verifier.authorize` in another process.

        `audience` must be that verifier's, and defaults to the chain's. `ttl` is at most 300 seconds.
        """
        require_holder(self._signed, key)
        audience = self.audience if audience is None else audience
        return sign_statement(PROOF, key, self._signed[-1].id, method, params, audience, ttl, clock)

    def explain(self) -> str:
        """What the chain says in plain words, link by link and in effect, with warnings."""
        return explain_chain(self._signed)

    def warnings(self) -> list[str]:
        """What the chain's authors may not have meant, such as an upper bound with no lower one."""
        return warnings(self._signed)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Chain) and self.to_bytes() == other.to_bytes()

    def __hash__(self) -> int:
        return hash(self._signed[-1].id)

    def __reduce__(self) -> tuple[Any, ...]:
        return Chain.from_bytes, (self.to_bytes(),)

    def __repr__(self) -> str:
        return f"<Chain {' > '.join(link_id[:8] for link_id in self.link_ids)} held by {self.holder}>"


def mint(
    root: SigningKey,
    *,
    holder: PublicKey,
    capabilities: Policy,
    ttl: float | timedelta,
    audience: str | None = None,
    max_depth: int | None = None,
    not_before: float | datetime | None = None,
    ledger: str | None = None,
    pool: str | None = None,
    clock: Clock = time.time,
) -> Chain:
    """A chain of one link, which grants `capabilities` to `holder` for `ttl` seconds from now.

    `audience` and `ledger` name the only verifiers and the only ledger that may serve it. `max_depth` is how many
    links may follow. With `pool`, budgets are counted by pool and capability name, so minting again refills nothing.
    """
    seconds(ttl, "ttl")
    fields = link_fields(
        holder,
        capabilities,
        ttl,
        clock,
        audience=audience,
        max_depth=max_depth,
        not_before=not_before,
        ledger=ledger,
        pool=pool,
    )
    return extend(None, root, fields, clock, MAX_BYTES)


def approve(
    key: SigningKey,
    chain: Chain | str | bytes,
    method: str,
    params: dict[str, Any] | None = None,
    *,
    audience: str | None = None,
    ttl: float | timedelta = 300,
    clock: Clock = time.time,
) -> str:
    """An approver's consent to one call with exactly these arguments, by this chain's holder, once.

    `audience` must be the verifier's (`Authority.audience`), and defaults to the chain's. `ttl` is at most an hour.
    """
    require_signing_key(key, "the approver's key")
    chain = read_chain(chain)
    audience = chain.audience if audience is None else audience
    return sign_statement(APPROVAL, key, signed_links(chain)[-1].id, method, params, audience, ttl, clock)


def signed_links(chain: Chain) -> Links:
    """The chain as the plain data that the layers below work on."""
    return chain._signed


def needs_ledger(chain: Chain) -> bool:
    return any(link.grant.needs_ledger for link in signed_links(chain))


def extend(chain: Chain | None, key: SigningKey, fields: Fields, clock: Clock, max_bytes: int) -> Chain:
    """Signs `fields` as the next link of `chain`, or as the first link of a new one."""
    links, signed = ((), ()) if chain is None else (chain.links, signed_links(chain))
    return Chain((*links, Link(next_link(signed, key, fields, clock(), max_bytes))))


def _read_anew(parent: SignedLink | None, payload: bytes, signature: bytes) -> Link:
    return Link(read_link(parent, payload, signature))


def read_chain(given: object, read: Callable[[SignedLink | None, bytes, bytes], Link] = _read_anew) -> Chain:
    """Steps 1 to 4 of specs/token.md, unless `given` is a chain already. `read` takes step 4 for one link."""
    if isinstance(given, Chain):
        return given
    links: list[Link] = []
    parent = None
    for payload, signature in read_envelopes(given):
        try:
            links.append(read(parent, payload, signature))
        except InvalidToken as error:
            raise InvalidToken(f"link {len(links)}: {error}") from None
        parent = signed_link(links[-1])
    return Chain(tuple(links))
