"""Signed lists of revoked links."""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Iterable
from itertools import pairwise
from typing import TYPE_CHECKING, Any

from . import _cose, _ed25519
from ._capability import as_list, seconds
from ._cbor import MAX_TIME, array, decode, encode, integer, moment, octets, record
from ._errors import InvalidToken, PolicyError
from ._keys import PublicKey, SigningKey, require_signing_key
from ._text import to_base64url, unwrap
from ._values import show

if TYPE_CHECKING:
    from datetime import timedelta

ROOT, NUMBER, EXPIRES, LINK_IDS = range(1, 5)

_MAX_IDS = 100_000
_MAX_BYTES = 4 << 20
_TEXT_PREFIX = "amla-revocations."
_WHAT = "the revocation list"

_check_fields = record(
    {
        ROOT: ("root key", octets(32)),
        NUMBER: ("number", integer()),
        EXPIRES: ("expiry", moment),
        LINK_IDS: ("link ids", array(octets(32), 0, _MAX_IDS)),
    },
    required={ROOT, NUMBER, EXPIRES, LINK_IDS},
)


def _check(fields: Any) -> None:
    _check_fields(fields)
    if any(earlier >= later for earlier, later in pairwise(fields[LINK_IDS])):
        raise PolicyError("the link ids are not in rising order")


class RevocationList:
    """All the links that a root has revoked. Its signature is good; whether its root is trusted, a verifier decides.

    Each list replaces the last from the same root, so it must repeat the ids that still matter.
    """

    __slots__ = ("_data", "_fields", "_ids")

    def __init__(self, data: bytes | str) -> None:
        self._data = unwrap(data, _TEXT_PREFIX, _MAX_BYTES, _WHAT)
        payload, signature = _cose.unpack(self._data, _WHAT)
        self._fields = decode(payload, _check, _WHAT)
        if not _ed25519.verify(self._fields[ROOT], _cose.to_be_signed(_cose.REVOCATIONS, payload), signature):
            raise InvalidToken(f"the signature of {_WHAT} is wrong", "bad_signature")
        self._ids: frozenset[bytes] = frozenset(self._fields[LINK_IDS])

    @classmethod
    def sign(
        cls,
        root: SigningKey,
        link_ids: Iterable[str],
        *,
        number: int,
        ttl: float | timedelta,
        clock: Callable[[], float] = time.time,
    ) -> RevocationList:
        """`number` must rise whenever the ids change. The same number and ids may be signed again to last longer."""
        require_signing_key(root, "the root key")
        ids = as_list(link_ids, "link_ids")
        for each in ids:
            if not isinstance(each, str) or not re.fullmatch(r"[0-9a-fA-F]{64}", each):
                raise PolicyError(f"{show(each)} is not a link id, which has 64 hex digits")
        fields = {
            ROOT: root.public_key._bytes,
            NUMBER: number,
            EXPIRES: min(int(clock() + float(seconds(ttl, "ttl"))), MAX_TIME),
            LINK_IDS: sorted(set(map(bytes.fromhex, ids))),
        }
        _check(fields)
        payload = encode(fields)
        return cls(_cose.pack(payload, _cose.sign(root, _cose.REVOCATIONS, payload)))

    @classmethod
    def from_bytes(cls, data: bytes) -> RevocationList:
        return cls(data)

    @classmethod
    def from_text(cls, text: str) -> RevocationList:
        return cls(text)

    def to_bytes(self) -> bytes:
        return self._data

    def to_text(self) -> str:
        return _TEXT_PREFIX + to_base64url(self._data)

    @property
    def root(self) -> PublicKey:
        return PublicKey._unchecked(self._fields[ROOT])

    @property
    def number(self) -> int:
        return int(self._fields[NUMBER])

    @property
    def expires_at(self) -> int:
        """When the list stops counting as fresh, in Unix seconds. What it revokes stays revoked."""
        return int(self._fields[EXPIRES])

    @property
    def link_ids(self) -> tuple[str, ...]:
        return tuple(link_id.hex() for link_id in self._fields[LINK_IDS])

    def __repr__(self) -> str:
        return f"<RevocationList {self.number} of {self.root}, {len(self._ids)} revoked>"
