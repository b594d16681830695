"""A signed list of revoked links, as users hold it."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from .._author.signing import sign_revocations
from .._wire.keys import PublicKey, SigningKey, unchecked_key
from .._wire.revocation import MAX_BYTES, TEXT_PREFIX, WHAT, Revocations, read_revocations
from .._wire.text import to_base64url, unwrap

if TYPE_CHECKING:
    from datetime import timedelta


class RevocationList:
    """All the links that a root has revoked. Its signature is good; whether its root is trusted, a verifier decides.

    Each list replaces the last from the same root, so it must repeat the ids that still matter.
    """

    __slots__ = ("_content", "_data")

    def __init__(self, data: bytes | str) -> None:
        self._data = unwrap(data, TEXT_PREFIX, MAX_BYTES, WHAT)
        self._content = read_revocations(self._data)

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
        return cls(sign_revocations(root, link_ids, number, ttl, clock))

    @classmethod
    def from_bytes(cls, data: bytes) -> RevocationList:
        return cls(data)

    @classmethod
    def from_text(cls, text: str) -> RevocationList:
        return cls(text)

    def to_bytes(self) -> bytes:
        return self._data

    def to_text(self) -> str:
        return TEXT_PREFIX + to_base64url(self._data)

    @property
    def root(self) -> PublicKey:
        return unchecked_key(self._content.root)

    @property
    def number(self) -> int:
        return self._content.number

    @property
    def expires_at(self) -> int:
        """When the list stops counting as fresh, in Unix seconds. What it revokes stays revoked."""
        return self._content.expiry

    @property
    def link_ids(self) -> tuple[str, ...]:
        return tuple(link_id.hex() for link_id in sorted(self._content.link_ids))

    def __repr__(self) -> str:
        return f"<RevocationList {self.number} of {self.root}, {len(self._content.link_ids)} revoked>"


def content_of(signed_list: RevocationList) -> Revocations:
    return signed_list._content
