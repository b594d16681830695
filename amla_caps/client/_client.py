"""The client, and the one thread that keeps its authorities fresh."""

from __future__ import annotations

import logging
import math
import random
import re
import threading
import time
import weakref
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Self

from .._api.authority import Authority, key_of, renew, will_renew
from .._api.chain import Chain, signed_links
from .._api.checks import Check
from .._api.decision import Denied
from .._api.issuer_protocol import ISSUE, REVOKE, capability_to_text, policy_to_text
from .._api.revocation import RevocationList
from .._api.verifier import Verifier
from .._author.entries import Policy, as_entries
from .._author.given import as_list, seconds
from .._author.policy import Given
from .._author.rules import MethodCapability
from .._wire.errors import AmlaError, InvalidToken, PolicyError
from .._wire.keys import PublicKey, SigningKey, require_signing_key
from .._wire.link import Grant
from .._wire.text import StrPath
from ..ledger import Ledger, open_ledger
from ._transport import Credential, IssuerError, Transport, bad_answer
from ._trust import Trust

Moment = float | datetime

_SHORTEST_PAUSE = 0.1
_FINAL = {"revoked", "not_renewable", "client_disabled"}

_log = logging.getLogger("amla.client")


@dataclass
class _Renewal:
    terms: dict[str, Any]
    due: float


class IssuerClient:
    """Talks to the issuer at `url`. From the first authority until `close`, a thread refreshes and renews.

    `credential` is an API key or an OIDC token: the text, a `Path` that is read for each request, or a function. A
    worker that only verifies needs none. `roots` pins the keys to trust; without it, they are those that `url`
    publishes. `ledger`, `audience` and `checks` are the verifier's; a chain that the issuer counts needs no `ledger`.
    Revocations are fetched every `refresh` seconds, and kept in the file `cache` for a runner that starts while the
    issuer is down. A request waits `timeout` seconds, and is tried `retries` more times if the issuer is unreachable
    or busy. All the tries of one charge share one `timeout`.
    """

    def __init__(
        self,
        url: str,
        credential: Credential | None = None,
        *,
        roots: Iterable[PublicKey] | None = None,
        ledger: Ledger | StrPath | None = None,
        audience: str | None = None,
        refresh: float = 10,
        cache: StrPath | None = None,
        timeout: float = 10,
        retries: int = 3,
        ca_file: StrPath | None = None,
        checks: Mapping[str, Check] | None = None,
    ) -> None:
        if type(refresh) not in (int, float) or not _SHORTEST_PAUSE <= refresh <= 86400:
            raise PolicyError(f"refresh must be a number of seconds from {_SHORTEST_PAUSE} to 86400")
        self._refresh_every = refresh
        self._next_refresh = 0.0
        self._renewals: weakref.WeakKeyDictionary[Authority, _Renewal] = weakref.WeakKeyDictionary()
        self._lock = threading.Lock()
        self._wake = threading.Event()
        self._thread: threading.Thread | None = None
        self._own_ledger: Ledger | None = None
        self._transport = Transport(url, credential, timeout, retries, ca_file)
        try:
            if ledger is not None and not isinstance(ledger, Ledger):
                ledger = self._own_ledger = open_ledger(ledger)
            self._trust = Trust(self._transport, roots, ledger, audience, cache, checks)
        except BaseException:
            self.close()
            raise

    def authority(
        self,
        role: str | None = None,
        *,
        capabilities: Policy | None = None,
        ttl: float | timedelta | None = None,
        max_depth: int | None = None,
        renew: bool = True,
        given: Given | None = None,
    ) -> Authority:
        """An authority for `role`, or for less, under a new key that never leaves this process.

        It is renewed in place before it expires, so a sandbox that holds it runs on. It is not renewed once revoked,
        nor if `capabilities` have budgets, sources or labels of their own, which a new link would start afresh. What
        was delegated from it ends with the chain that it was delegated from, unless the role has `renew_workers`.
        `given` has the values of each source that the role declares as "given".
        """
        key, terms = SigningKey.generate(), _terms(role, capabilities, ttl, max_depth, None, given)
        chain, due = self._issue(key, terms, retry=True)
        authority = self.verify(chain, key)
        narrower = [link.grant for link in signed_links(chain)[1:]]
        if renew and not any(map(_keeps_state, narrower)):
            will_renew(authority)
            with self._lock:
                self._renewals[authority] = _Renewal(terms, due)
            self._wake.set()
        return authority

    def issue(
        self,
        key: SigningKey,
        role: str | None = None,
        *,
        capabilities: Policy | None = None,
        ttl: float | timedelta | None = None,
        max_depth: int | None = None,
        audience: str | None = None,
        given: Given | None = None,
    ) -> Chain:
        """A chain for `key`, to be verified elsewhere. It is not renewed."""
        require_signing_key(key, "the holder's key")
        return self._issue(key, _terms(role, capabilities, ttl, max_depth, audience, given), retry=True)[0]

    def verify(self, chain: Chain | str | bytes, key: SigningKey) -> Authority:
        """The authority of a chain that was handed to this process. With a fresh list at hand, this is offline."""
        verifier = self.verifier()
        try:
            return verifier.verify(chain, key)
        except (InvalidToken, Denied) as error:
            # The root may be newer than the last refresh.
            if error.code not in ("untrusted_root", "revocations_unavailable"):
                raise
        with suppress(IssuerError):
            self._refresh(retry=False)
        return verifier.verify(chain, key)

    def verifier(self) -> Verifier:
        """The verifier that this client keeps up to date, as a tool server needs one."""
        self._transport.require_open()
        if self._thread is None:
            # A cached list may lack the latest revocations, so it is used only if the issuer does not answer.
            cached = self._trust.seconds_left() > 0
            try:
                self._refresh(retry=not cached)
            except IssuerError as error:
                if not cached:
                    raise
                _log.warning("starting with the revocation list at hand: %s", error)
            with self._lock:
                if self._thread is None:
                    self._thread = threading.Thread(target=self._keep_fresh, name="amla-client", daemon=True)
                    self._thread.start()
        assert self._trust.verifier is not None
        return self._trust.verifier

    def refresh(self) -> list[RevocationList]:
        """Fetch and apply the revocations now. Returns the list of each trusted root."""
        self._refresh(retry=True)
        return list(self._trust.lists.values())

    def inspect(self, chain: Chain | str) -> dict[str, Any]:
        """What the issuer makes of a chain: see `Inspection` in its OpenAPI description."""
        return self._transport.request("POST", "v1/inspect", {"token": _text(chain)}).body

    def check(self, chain: Chain | str, method: str, params: dict[str, Any] | None = None) -> dict[str, Any]:
        """The issuer's dry run of a call: see `Verdict` in its OpenAPI description."""
        body = {"token": _text(chain), "method": method, "params": params}
        return self._transport.request("POST", "v1/check", body).body

    def log(
        self, client: str | None = None, *, after: int = 0, since: Moment | None = None, until: Moment | None = None
    ) -> Iterator[dict[str, Any]]:
        """The issuance log from entry `after` on, fetched a page at a time.

        `since` and `until` keep the chains that were issued from the one and before the other.
        """
        return self._pages("v1/log", "entries", {"after": after, **_filters(client, since, until)})

    def usage(
        self, client: str | None = None, *, since: Moment | None = None, until: Moment | None = None
    ) -> Iterator[dict[str, Any]]:
        """What each client has spent and has left: see `BudgetUsage` in the issuer's OpenAPI description.

        It gives the periods that overlap the time from `since` to `until`, and with neither the present ones.
        """
        return self._pages("v1/usage", "budgets", {"after": "", **_filters(client, since, until)})

    def revoke(self, chain: Chain | str, *, by: Authority | SigningKey) -> None:
        """Revoke the last link of `chain`. `by` holds that link or one above it; no credential is needed."""
        key = key_of(by) if isinstance(by, Authority) else by
        require_signing_key(key, "by, unless it is an Authority,")
        self._revoke("v1/revoke", {"token": _text(chain)}, anonymous=True, signed=(key, REVOKE))

    def revoke_link(self, link_id: str) -> bool:
        """As an admin, revoke any link. Returns whether it is in the log, which a delegated link is not."""
        return self._revoke(f"v1/admin/links/{_segment(link_id)}/revoke").get("logged") is True

    def revoke_api_key(self, key_id: str) -> int:
        """As an admin, refuse an API key for good. Returns how many chains were revoked with it."""
        # The id is checked here, so that a key given in place of its id does not travel in a URL.
        if not re.fullmatch(r"[0-9a-f]{16}", key_id):
            raise PolicyError("an API key's id is the first 16 hex digits of its hash")
        return int(self._revoke(f"v1/admin/api-keys/{key_id}/revoke").get("added", 0))

    def disable_client(self, client: str) -> int:
        """As an admin, give a client no more chains. Returns how many of its chains were revoked."""
        return int(self._revoke(f"v1/admin/clients/{_segment(client)}/disable").get("added", 0))

    def enable_client(self, client: str) -> None:
        self._transport.request("POST", f"v1/admin/clients/{_segment(client)}/enable")

    def close(self) -> None:
        """Stop refreshing and renewing. Authorities deny once their list or chain expires, or their ledger closes."""
        self._transport.close()
        self._wake.set()
        if self._own_ledger is not None:
            self._own_ledger.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<IssuerClient of {self._transport.url}>"

    def _pages(self, path: str, name: str, query: dict[str, Any]) -> Iterator[dict[str, Any]]:
        while True:
            page = self._transport.request("GET", path, query={**query, "limit": 500}).body
            if not isinstance(page.get(name), list):
                raise bad_answer(f"it has no {name}")
            yield from page[name]
            if type(page.get("next")) is not type(query["after"]) or page["next"] <= query["after"]:
                return
            query = {**query, "after": page["next"]}

    def _issue(self, key: SigningKey, terms: dict[str, Any], *, retry: bool) -> tuple[Chain, float]:
        """The chain, and when to renew it."""
        body = self._transport.request("POST", "v1/issue", terms, signed=(key, ISSUE), retry=retry).body
        try:
            chain = Chain.from_text(body.get("token", ""))
        except InvalidToken as error:
            raise bad_answer(str(error)) from None
        if chain.holder != key.public_key:
            raise bad_answer("the chain is for another holder")
        if self._trust.pinned and self._trust.verifier is not None:
            self._trust.verifier.authenticate(chain)
        # The moment is random, so that runners which started together do not renew together.
        now = time.time()
        return chain, now + max((chain.expires_at - now) * random.uniform(0.5, 0.66), _SHORTEST_PAUSE)

    def _revoke(self, path: str, body: dict[str, Any] | None = None, **how: Any) -> dict[str, Any]:
        answer = self._transport.request("POST", path, body, **how).body
        if self._thread is not None:
            # The revocation holds even if this fails. It only makes this client's authorities learn of it sooner.
            with suppress(IssuerError):
                self._refresh(retry=False)
        return answer

    def _refresh(self, *, retry: bool) -> None:
        started = time.time()
        try:
            self._trust.refresh(retry=retry)
        finally:
            # The next refresh comes early enough for the list to outlast two failures, or soon if none is fresh.
            left = self._trust.seconds_left()
            self._next_refresh = started + min(self._refresh_every, max(left / 3, 0.25) if left > 0 else 1)

    def _keep_fresh(self) -> None:
        while not self._transport.closed.is_set():
            self._wake.clear()
            try:
                pause = self._do_what_is_due()
            except Exception as error:
                # The caller's credential function may raise anything. Its message could hold a secret.
                if not self._transport.closed.is_set():
                    _log.warning("will try again: %s", error if isinstance(error, AmlaError) else type(error).__name__)
                continue
            if not self._transport.closed.is_set():
                self._wake.wait(pause)

    def _do_what_is_due(self) -> float:
        """Refresh the revocations and renew one authority, if either is due. Returns how long to pause."""
        if time.time() >= self._next_refresh:
            self._refresh(retry=False)
            self._next_refresh = max(self._next_refresh, time.time() + _SHORTEST_PAUSE / 2)
        with self._lock:
            first = min(self._renewals.items(), key=lambda item: item[1].due, default=None)
        if first is not None and first[1].due <= time.time():
            self._renew(*first)
            return 0
        # Waking each second notices a machine that slept, which a long wait would not.
        return min(self._next_refresh - time.time(), 1, 1 if first is None else first[1].due - time.time())

    def _renew(self, authority: Authority, renewal: _Renewal) -> None:
        old, now = authority.chain, time.time()
        renewal.due = now + min(max(abs(old.expires_at - now) / 4, 0.25), self._refresh_every)
        try:
            # The issuer refuses to renew what is revoked, in the same transaction that would log the new chain.
            chain, due = self._issue(key_of(authority), {**renewal.terms, "renews": old.link_ids[-1]}, retry=False)
        except IssuerError as error:
            if error.code not in _FINAL:
                raise
            _log.warning("the chain %s will not be renewed: %s", old.link_ids[-1][:8], error)
            with self._lock:
                del self._renewals[authority]
            return
        for line in renew(authority, self.verify(chain, key_of(authority)).chain):
            _log.warning("%s", line)
        renewal.due = due


def _terms(
    role: str | None,
    capabilities: Policy | None,
    ttl: float | timedelta | None,
    max_depth: int | None,
    audience: str | None,
    given: Given | None,
) -> dict[str, Any]:
    wanted = None if capabilities is None else as_entries(capabilities)
    terms: dict[str, Any] = {
        "role": role,
        "allow": None,
        "ttl": None if ttl is None else int(seconds(ttl, "ttl")),
        "max_depth": max_depth,
        "audience": audience,
    }
    # An earlier issuer refuses "policy" and "given", so they are sent only where they are needed.
    if wanted is not None and all(isinstance(each, MethodCapability) for each in wanted):
        terms["allow"] = list(map(capability_to_text, wanted))
    elif wanted is not None:
        terms["policy"] = policy_to_text(wanted)
    if given is not None:
        terms["given"] = {name: as_list(values, "given") for name, values in given.items()}
    return terms


def _filters(client: str | None, since: Moment | None, until: Moment | None) -> dict[str, Any]:
    filters: dict[str, Any] = {} if client is None else {"client": client}
    for name, given in (("since", since), ("until", until)):
        if isinstance(given, datetime) and given.tzinfo is not None:
            filters[name] = math.ceil(given.timestamp())
        elif isinstance(given, int | float) and math.isfinite(given):
            filters[name] = math.ceil(given)
        elif given is not None:
            raise PolicyError(f"{name} must be Unix seconds, or a datetime with a time zone")
    return filters


def _keeps_state(grant: Grant) -> bool:
    """Whether the link has rows in the ledger that a renewal would leave behind."""
    return grant.conversation is not None or any(rule.limits for rule in (*grant.capabilities, *grant.budgets))


def _text(chain: Chain | str) -> str:
    return chain.to_text() if isinstance(chain, Chain) else chain


def _segment(name: str) -> str:
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}", name):
        raise PolicyError("expected a client's name or a link's id")
    return name
