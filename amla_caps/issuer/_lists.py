"""The signed revocation lists. Replicas that read the same database and keys make the same bytes."""

from __future__ import annotations

from collections.abc import Sequence
from hashlib import sha256
from typing import NamedTuple

from .._api.revocation import RevocationList
from ._keyring import RootKey
from ._models import Revocations, SignedList
from ._store import Store


class Published(NamedTuple):
    number: int
    ids: frozenset[str]
    lists: list[RevocationList]
    body: bytes
    etag: str


class Publisher:
    """Asks the database every time, and signs new lists only when something has changed. It is not thread-safe."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._signed_for: object = None
        self.last: Published | None = None

    def publish(self, keys: Sequence[RootKey], ttl: int, now: float) -> Published:
        # The clock was read first, so a list never claims to be fresher than the ids in it.
        number, ids = self._store.revocations(None if self.last is None else self.last.number, now)
        step = max(1, ttl // 10)
        signed_at = int(now) // step * step
        state = number, signed_at, ttl, [each.key.public_key for each in keys]
        if self.last is None or state != self._signed_for:
            if ids is None:
                assert self.last is not None
                ids = self.last.ids
            lists = [
                RevocationList.sign(each.key, ids, number=number, ttl=ttl, clock=lambda: signed_at) for each in keys
            ]
            texts = [SignedList(root=str(each.root), list=each.to_text()) for each in lists]
            body = Revocations(number=number, expires_at=signed_at + ttl, lists=texts).model_dump_json().encode()
            self.last = Published(number, ids, lists, body, f'"{sha256(body).hexdigest()[:32]}"')
            self._signed_for = state
        return self.last
