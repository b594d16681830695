"""Keeping a verifier's roots and revocation lists in step with one issuer."""

from __future__ import annotations

import logging
import os
import tempfile
import threading
import time
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path

from .._api.checks import Check, with_built_in
from .._api.issuer_books import count_at_issuer
from .._api.revocation import RevocationList
from .._api.verifier import Verifier
from .._wire.errors import AmlaError, InvalidToken, PolicyError
from .._wire.keys import PublicKey
from .._wire.text import StrPath
from ..ledger import Ledger
from ._counting import ask_ledger
from ._transport import IssuerError, Transport, bad_answer

_log = logging.getLogger("amla.client")


class Trust:
    """Trusts exactly `roots`, or else the keys that the issuer's URL publishes. A token never adds a root."""

    def __init__(
        self,
        transport: Transport,
        roots: Iterable[PublicKey] | None,
        ledger: Ledger | None,
        audience: str | None,
        cache: StrPath | None,
        checks: Mapping[str, Check] | None,
    ) -> None:
        self._transport = transport
        self._ledger = ledger
        self._audience = audience
        self._checks = with_built_in(checks)
        self.pinned = roots is not None
        self._cache = None if cache is None else Path(cache).absolute()
        self._lock = threading.Lock()
        self._etag: str | None = None
        self.lists: dict[PublicKey, RevocationList] = {}
        self.verifier = None if roots is None else self._new_verifier(roots)
        if self._cache is not None:
            if roots is None:
                raise PolicyError("cache needs roots, or whoever writes that file would choose what is trusted")
            self._load(self._cache)

    def seconds_left(self) -> float:
        """For how long the newest list stays fresh."""
        return max((each.expires_at for each in self.lists.values()), default=0) - time.time()

    def refresh(self, *, retry: bool) -> None:
        headers = {} if self._etag is None else {"If-None-Match": self._etag}
        answer = self._transport.request("GET", "v1/revocations", anonymous=True, headers=headers, retry=retry)
        if answer.status == 304:
            return
        try:
            lists = [RevocationList.from_text(each["list"]) for each in answer.body["lists"]]
        except (KeyError, TypeError, InvalidToken):
            lists = []
        if not lists:
            raise bad_answer("it holds no sound revocation list")
        with self._lock:
            self._etag = None
            if not self.pinned:
                self._follow([each.root for each in lists])
            if not self._apply(lists):
                raise IssuerError("the issuer has none of the pinned root keys", "untrusted_root")
            self._etag = answer.headers.get("etag")
            if self._cache is not None:
                self._save(self._cache)

    def _new_verifier(self, roots: Iterable[PublicKey]) -> Verifier:
        verifier = Verifier(
            roots, ledger=self._ledger, audience=self._audience, require_revocations=True, checks=self._checks
        )
        count_at_issuer(verifier, partial(ask_ledger, self._transport))
        return verifier

    def _follow(self, published: list[PublicKey]) -> None:
        # A key is dropped only when its last list expires, since one replica may learn of a new key after another.
        self.lists = {root: each for root, each in self.lists.items() if each.expires_at > time.time()}
        if self.verifier is None:
            self.verifier = self._new_verifier(published)
        else:
            self.verifier.update_roots([*published, *self.lists])

    def _apply(self, lists: list[RevocationList]) -> bool:
        """Apply the lists of trusted roots, and say whether there was one."""
        assert self.verifier is not None
        trusted = [each for each in lists if each.root in self.verifier.roots]
        for each in trusted:
            try:
                self.verifier.update_revocations(each)
            except InvalidToken as error:
                # An older list is harmless if two refreshes overlapped. If the issuer has lost data, the list in use
                # will expire, and calls are then denied.
                _log.warning("ignored an old list: %s", error)
                continue
            old = self.lists.get(each.root)
            if old is None or (each.number, each.expires_at) > (old.number, old.expires_at):
                self.lists = {**self.lists, each.root: each}
        return bool(trusted)

    def _load(self, path: Path) -> None:
        try:
            self._apply([RevocationList.from_bytes(line) for line in path.read_bytes().split()])
        except FileNotFoundError:
            pass
        except (OSError, AmlaError) as error:
            _log.warning("ignored the cache %s: %s", path, error)

    def _save(self, path: Path) -> None:
        try:
            with tempfile.TemporaryDirectory(dir=path.parent, prefix=".amla-") as folder:
                new = Path(folder, "lists")
                new.write_text("".join(f"{each.to_text()}\n" for each in self.lists.values()))
                os.replace(new, path)
        except OSError as error:
            _log.warning("cannot write the cache %s: %s", path, error)
