"""Chains: writing, extending and reading them. Step numbers are those of specs/token.md."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterable, Mapping
from hashlib import sha256
from typing import TYPE_CHECKING, Any

from . import _cose, _link
from ._capability import Fields, MethodCapability, as_list, seconds
from ._cbor import MAX_TIME, encode
from ._errors import InvalidToken, PolicyError
from ._keys import PublicKey, SigningKey, require_signing_key, strong_bytes
from ._link import MAX_LINKS, Link, read_payload
from ._narrowing import refuse_pointless_link
from ._proofs import PROOF, sign_call
from ._text import to_base64url, unwrap
from ._values import exact, show

if TYPE_CHECKING:
    from datetime import datetime, timedelta

VERSION = 1
MAX_BYTES = 64 << 10
# A chain that never leaves its process may list thousands of tools. No decoder accepts one of this size.
MAX_BYTES_IN_PROCESS = 16 << 20
_TEXT_PREFIX = "amla."
_OPENING = bytes([0x82, VERSION])

Clock = Callable[[], float]


class Chain:
    """Signed links, root first. A chain is unverified data and cannot authorize: `Verifier.verify` comes first."""

    __slots__ = ("_ids", "_links")

    def __init__(self, links: tuple[Link, ...]) -> None:
        self._links = links = tuple(links)
        self._ids = [link._id for link in links]
        # Links are public, and each knows its own signer. Put together by hand, they must still be one unbroken line.
        if [link._parent_id for link in links] != [None, *self._ids[:-1]]:
            raise InvalidToken("these links do not follow one another from a root")

    @classmethod
    def from_bytes(cls, data: bytes) -> Chain:
        return read_chain(data, {})

    @classmethod
    def from_text(cls, text: str) -> Chain:
        """White space and line breaks anywhere in `text` are ignored."""
        return read_chain(text, {})

    def to_bytes(self) -> bytes:
        links = (_cose.pack(link._payload, link._signature) for link in self._links)
        return b"".join((_OPENING, _array_head(len(self._links)), *links))

    def to_text(self) -> str:
        return _TEXT_PREFIX + to_base64url(self.to_bytes())

    @property
    def links(self) -> tuple[Link, ...]:
        return self._links

    @property
    def link_ids(self) -> tuple[str, ...]:
        return tuple(link_id.hex() for link_id in self._ids)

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
        return self._links[-1]._ends

    @property
    def audience(self) -> str | None:
        """The first audience that a link states."""
        return next((link.audience for link in self._links if link.audience is not None), None)

    def attenuate(
        self,
        key: SigningKey,
        *,
        holder: PublicKey,
        capabilities: Iterable[MethodCapability],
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
        fields = link_fields(holder, capabilities, ttl, audience, max_depth, not_before, ledger, clock)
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
        self._require_holder(key)
        return sign_call(PROOF, key, self, method, params, audience, ttl, clock)

    def explain(self) -> str:
        """What the chain says in plain words, link by link and in effect, with warnings."""
        from ._explain import explain_chain

        return explain_chain(self._links, None)

    def warnings(self) -> list[str]:
        """What the chain's authors may not have meant, such as an upper bound with no lower one."""
        from ._explain import warnings

        return warnings(self._links)

    def _require_holder(self, key: SigningKey) -> None:
        require_signing_key(key, "the holder's key")
        if key.public_key != self.holder:
            raise PolicyError(f"the chain is held by {self.holder}, and this key is {key.public_key}", "not_holder")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Chain) and self.to_bytes() == other.to_bytes()

    def __hash__(self) -> int:
        return hash(self._ids[-1])

    def __reduce__(self) -> tuple[Any, ...]:
        return Chain.from_bytes, (self.to_bytes(),)

    def __repr__(self) -> str:
        return f"<Chain {' > '.join(link_id[:8] for link_id in self.link_ids)} held by {self.holder}>"


def mint(
    root: SigningKey,
    *,
    holder: PublicKey,
    capabilities: Iterable[MethodCapability],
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
    fields = link_fields(holder, capabilities, ttl, audience, max_depth, not_before, ledger, clock)
    if pool is not None:
        fields[_link.POOL] = pool
    return extend(None, root, fields, clock, MAX_BYTES)


def link_fields(
    holder: PublicKey,
    capabilities: Iterable[MethodCapability],
    ttl: float | timedelta | None,
    audience: str | None,
    max_depth: int | None,
    not_before: float | datetime | None,
    ledger: str | None,
    clock: Clock,
) -> Fields:
    granted = as_list(capabilities, "capabilities")
    for each in granted:
        if not isinstance(each, MethodCapability):
            raise PolicyError(f"capabilities must be MethodCapability objects, and one is {show(each)}")
    fields = {
        _link.HOLDER: strong_bytes(holder, "holder"),
        _link.NONCE: os.urandom(_link.NONCE_SIZE),
        _link.EXPIRES: MAX_TIME if ttl is None else min(int(clock() + float(seconds(ttl, "ttl"))), MAX_TIME),
        _link.CAPABILITIES: [each._fields for each in granted],
        _link.NOT_BEFORE: None if not_before is None else _unix_seconds(not_before),
        _link.AUDIENCE: audience,
        _link.MAX_DEPTH: max_depth,
        _link.LEDGER: ledger,
    }
    return {key: value for key, value in fields.items() if value is not None}


def _unix_seconds(moment: Any) -> int:
    number = exact(moment.timestamp() if getattr(moment, "tzinfo", None) is not None else moment)
    if number is None or not 0 <= number <= MAX_TIME:
        raise PolicyError("not_before must be Unix seconds, or a datetime with a time zone")
    return int(number)


def extend(chain: Chain | None, key: SigningKey, fields: Fields, clock: Clock, max_bytes: int) -> Chain:
    """Sign `fields` as the next link of `chain`, or as a root link."""
    links, parent = ((), None) if chain is None else (chain._links, chain._links[-1])
    if chain is None:
        require_signing_key(key, "the root key")
        fields = dict(sorted({**fields, _link.ROOT: key.public_key._bytes}.items()))
        _link.check_root(fields)
    else:
        chain._require_holder(key)
        fields = dict(sorted({**fields, _link.EXPIRES: min(fields[_link.EXPIRES], chain.expires_at)}.items()))
        _link.check_child(fields)
        refuse_pointless_link(chain._links, fields, clock())
    if fields.get(_link.NOT_BEFORE, 0) >= fields[_link.EXPIRES]:
        raise PolicyError("the link would expire before not_before; ttl counts from now")
    payload = encode(fields)
    signature = _cose.sign(key, link_context(parent), payload)
    signed = _cose.to_be_signed(link_context(parent), payload)
    longer = Chain((*links, Link(parent, sha256(signed).digest(), fields, payload, signed, signature)))
    if (size := len(longer.to_bytes())) > max_bytes:
        raise PolicyError(f"the chain would take {size:,} bytes, and the limit is {max_bytes:,}", "too_large")
    return longer


def link_context(parent: Link | None) -> bytes:
    return _cose.LINK if parent is None else _cose.LINK + parent._id


def read_chain(given: object, known: Mapping[bytes, Link]) -> Chain:
    """Steps 1 to 4. `known` maps an id and a signature to a link that need not be decoded again."""
    # 1. Text and size.
    data = unwrap(given, _TEXT_PREFIX, MAX_BYTES, "the token")

    # 2. Version and number of links.
    if len(data) < 4 or data[0] != 0x82 or data[1] > 0x17:
        raise InvalidToken("the token is not a chain: expected a version and a list of links")
    if data[1] != VERSION:
        raise InvalidToken(f"the token has version {data[1]}, and this release reads {VERSION}", "unsupported_version")
    count, at = (data[3], 4) if data[2] == 0x98 else (data[2] - 0x80, 3)
    if count < 1 or data[2:at] != _array_head(count):
        raise InvalidToken("the token is not a chain: expected a list of at least one link")
    if count > MAX_LINKS:
        raise InvalidToken(f"the chain has {count} links, and the limit is {MAX_LINKS}", "too_large")

    links = []
    parent = None
    try:
        for _ in range(count):
            # 3. Each envelope, and 4. each payload.
            payload, signature, at = _cose.unpack_at(data, at, "it")
            signed = _cose.to_be_signed(link_context(parent), payload)
            link_id = sha256(signed).digest()
            link = known.get(link_id + signature)
            if link is None:
                link = Link(parent, link_id, read_payload(payload, parent is None), payload, signed, signature)
            links.append(link)
            parent = link
    except InvalidToken as error:
        raise InvalidToken(f"link {len(links)}: {error}") from None
    if at != len(data):
        raise InvalidToken("the token has trailing bytes")
    return Chain(tuple(links))


def _array_head(count: int) -> bytes:
    return (0x80 + count).to_bytes() if count < 24 else (0x9800 + count).to_bytes(2)
