"""One link of a chain: its fields, and which of its capabilities match a method."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from ._capability import (
    APPROVERS,
    MAX_CALLS,
    MAX_TOTAL,
    PATTERN,
    PER,
    Fields,
    MethodCapability,
    check_capability,
    has_budget,
    name_of,
)
from ._cbor import array, decode, integer, label, moment, octets, record
from ._errors import PolicyError
from ._keys import PublicKey
from ._patterns import covers
from ._values import show

if TYPE_CHECKING:
    from ._evaluator import Rule

HOLDER, NONCE, EXPIRES, CAPABILITIES, NOT_BEFORE, AUDIENCE, MAX_DEPTH, LEDGER, ROOT, POOL = range(1, 11)

MAX_LINKS = 32
NONCE_SIZE = 12

_FIELDS = {
    HOLDER: ("holder", octets(32)),
    NONCE: ("nonce", octets(NONCE_SIZE)),
    EXPIRES: ("expiry", moment),
    CAPABILITIES: ("capabilities", array(check_capability)),
    NOT_BEFORE: ("not_before", moment),
    AUDIENCE: ("audience", label),
    MAX_DEPTH: ("max_depth", integer(0, MAX_LINKS - 1)),
    LEDGER: ("ledger", label),
}
_REQUIRED = {HOLDER, NONCE, EXPIRES, CAPABILITIES}
_COUNTED = frozenset((MAX_CALLS, MAX_TOTAL, APPROVERS))

check_child = record(_FIELDS, _REQUIRED)
_check_root_fields = record(_FIELDS | {ROOT: ("root key", octets(32)), POOL: ("pool", label)}, _REQUIRED | {ROOT})


def check_root(fields: Any) -> None:
    _check_root_fields(fields)
    if POOL not in fields:
        return
    names = set()
    for capability in filter(has_budget, fields[CAPABILITIES]):
        name = name_of(capability)
        if PER not in capability:
            raise PolicyError(f"a pool outlives its chains, so the budget of {show(name)} needs per")
        if name in names:
            raise PolicyError(f"a pool counts by name, and two budgets are named {show(name)}: give each its own name")
        names.add(name)


# The holder, nonce and expiry with which a payload opens, in their one encoding (until the year 2106).
_OPENING = re.compile(rb"(?s)[\xa4-\xaa]\x01\x58\x20(.{32})\x02\x4c(.{12})\x03\x1a(?!\x00\x00)(.{4})")
_BLANK_OPENING = b"\x01\x58\x20" + bytes(32) + b"\x02\x4c" + bytes(12) + b"\x03\x00"
_MAX_CACHED_PAYLOAD = 2048


def read_payload(payload: bytes, is_root: bool) -> Fields:
    """Step 4. Links made from one policy differ only in their opening, so the rest is decoded once for them all."""
    opening = _OPENING.match(payload)
    if opening is None or len(payload) > _MAX_CACHED_PAYLOAD:
        return _decode(payload, is_root)
    fields = _decode_cached(payload[:1] + _BLANK_OPENING + payload[opening.end() :], is_root).copy()
    fields[HOLDER], fields[NONCE], fields[EXPIRES] = opening[1], opening[2], int.from_bytes(opening[3])
    return fields


def _decode(payload: bytes, is_root: bool) -> Fields:
    fields: Fields = decode(payload, check_root if is_root else check_child, "its payload")
    return fields


_decode_cached = lru_cache(maxsize=256)(_decode)


def needs_ledger(capabilities: list[Fields]) -> bool:
    return not all(map(_COUNTED.isdisjoint, capabilities))


class Link:
    """What one signer granted to one holder. Nothing here is verified until a `Verifier` has seen the chain."""

    __slots__ = (
        "_by_pattern",
        "_ends",
        "_fields",
        "_id",
        "_index",
        "_parent_id",
        "_payload",
        "_rules",
        "_signature",
        "_signed",
        "_signer",
    )

    def __init__(
        self, parent: Link | None, link_id: bytes, fields: Fields, payload: bytes, signed: bytes, signature: bytes
    ) -> None:
        self._id = link_id
        self._fields = fields
        self._payload = payload
        self._signed = signed  # The Sig_structure, whose hash is the id.
        self._signature = signature
        # The id covers the parent's, so what follows from the links above is as fixed as the link's own fields.
        self._parent_id: bytes | None = None if parent is None else parent._id
        self._index: int = 0 if parent is None else parent._index + 1
        self._signer: bytes = fields[ROOT] if parent is None else parent._fields[HOLDER]
        self._ends: int = fields[EXPIRES] if parent is None else min(fields[EXPIRES], parent._ends)
        self._by_pattern: tuple[dict[str, list[int]], list[tuple[str, int]]] | None = None
        self._rules: dict[int, Rule] = {}

    @property
    def id(self) -> str:
        """64 hex digits: the hash of what was signed. Revocation lists and audit logs name a link by it."""
        return self._id.hex()

    @property
    def signer(self) -> PublicKey:
        """The root key for the first link, else the holder of the link before."""
        return PublicKey._unchecked(self._signer)

    @property
    def holder(self) -> PublicKey:
        return PublicKey._unchecked(self._fields[HOLDER])

    @property
    def capabilities(self) -> tuple[MethodCapability, ...]:
        return tuple(map(MethodCapability._from_fields, self._fields[CAPABILITIES]))

    @property
    def expires_at(self) -> int:
        """Unix seconds, as this link states them. `Chain.expires_at` is the earliest of all."""
        expires: int = self._fields[EXPIRES]
        return expires

    @property
    def not_before(self) -> int | None:
        return self._fields.get(NOT_BEFORE)

    @property
    def audience(self) -> str | None:
        return self._fields.get(AUDIENCE)

    @property
    def max_depth(self) -> int | None:
        """How many links may follow this one."""
        return self._fields.get(MAX_DEPTH)

    @property
    def ledger(self) -> str | None:
        """The id of the one ledger in which this link may be counted."""
        return self._fields.get(LEDGER)

    @property
    def pool(self) -> str | None:
        return self._fields.get(POOL)

    def _needs_ledger(self) -> bool:
        return needs_ledger(self._fields[CAPABILITIES])

    def _patterns(self) -> tuple[dict[str, list[int]], list[tuple[str, int]]]:
        """The capabilities' positions: by method for those that name one, and with their pattern for the rest."""
        if self._by_pattern is None:
            named: dict[str, list[int]] = {}
            starred = []
            for position, capability in enumerate(self._fields[CAPABILITIES]):
                if "*" in capability[PATTERN]:
                    starred.append((capability[PATTERN], position))
                else:
                    named.setdefault(capability[PATTERN], []).append(position)
            self._by_pattern = named, starred
        return self._by_pattern

    def _matching(self, method: str) -> list[int]:
        """The positions of the capabilities whose pattern matches `method`, in order."""
        named, starred = self._patterns()
        return sorted(named.get(method, []) + [position for pattern, position in starred if covers(pattern, method)])

    def _capabilities_for(self, method: str) -> list[Fields]:
        return [self._fields[CAPABILITIES][position] for position in self._matching(method)]

    def _title(self) -> str:
        return f"link {self._index} ({self.id[:8]})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Link) and self._id == other._id

    def __hash__(self) -> int:
        return hash(self._id)

    def __repr__(self) -> str:
        return f"<Link {self._index} {self.id[:8]} held by {self.holder}>"
