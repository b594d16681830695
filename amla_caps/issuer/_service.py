"""What the issuer does, apart from HTTP: who may do what, and in which order it is checked."""

from __future__ import annotations

import asyncio
import logging
import time
from collections.abc import Callable
from typing import Any, NoReturn

from .._api.chain import Chain, signed_links
from .._api.issuer_protocol import ISSUE, REVOKE
from .._api.verifier import Verifier
from .._author.given import Clock
from .._wire.cbor import MAX_TIME
from .._wire.errors import InvalidToken, LedgerError
from .._wire.showing import plain
from .._wire.text import StrPath
from ..ledger._sql import DatabaseError
from . import _folder, _models
from ._counting.desk import Desk, writes
from ._counting.door import Door, trust_in, with_credential
from ._counting.jobs import Answer
from ._counting.messages import LedgerRequest
from ._credentials import Caller, authenticate, bearer_of
from ._database import open_database
from ._dry_runs import DryRuns
from ._granting import grant, looks_back, recipient, role_for, verify_proof
from ._keyring import RootKey, signing_key
from ._lanes import Batches, Lane
from ._lists import Published, Publisher
from ._policy import Policy
from ._problems import Problem
from ._rates import RateLimiter
from ._store import Issued, Revoked, Store, is_revoked_already
from ._usage import Usage

_SWEEP_EVERY = 60
# A longer request may list many patterns to compare with the role's, so it is kept off the event loop.
_SMALL_BODY = 2048

_log = logging.getLogger("amla.issuer")


class Service:
    def __init__(self, folder: StrPath, database: StrPath | None, ledger: StrPath | None, clock: Clock) -> None:
        self.folder = _folder.Folder(folder)
        self.folder.policy.log_faults()
        self._clock = clock
        self._database = open_database(self.folder.path / _folder.DATABASE if database is None else database)
        self._store = Store(self._database)
        if ledger is None and (self.folder.path / _folder.LEDGER).is_file():
            ledger = self.folder.path / _folder.LEDGER
        self._desk, self._door = Desk(self.folder, self._database, self._store, clock), Door()
        self._dry_runs = DryRuns(ledger, self._desk.dry_run, clock)
        self._usage = Usage(self._database, self._dry_runs.read_shared)
        self._try_stores()

        self.publisher = Publisher(self._store)
        self._writer, self._lister, self._readers = Lane("writer", 1), Lane("lister", 1), Lane("reader", 4)
        self._issues = Batches(self._writer, self._record)
        self._listings = Batches(self._lister, self._publish)
        self._counter, self._viewer = Lane("counter", 1), Lane("viewer", 1)
        self._charges, self._views = Batches(self._counter, self._desk.work), Batches(self._viewer, self._desk.work)
        self._callers, self._holders, self._strangers = RateLimiter(), RateLimiter(), RateLimiter()
        self._next_sweep = time.monotonic()

    def close(self) -> None:
        for lane in (self._writer, self._lister, self._readers, self._counter, self._viewer):
            lane.close()
        self._database.disconnect()
        self._dry_runs.close()

    def admit(self, authorization: str | None, address: str) -> tuple[Caller, str]:
        """The caller, within its rate limit, and its bearer text. `require_standing` or `issue` must follow."""
        caller, bearer = self.identify(authorization, address)
        self._callers.take(caller.allowance, self.folder.policy.get().limits)
        return caller, bearer

    def identify(self, authorization: str | None, address: str) -> tuple[Caller, str]:
        try:
            bearer = bearer_of(authorization)
            return authenticate(self.folder.policy.get(), bearer), bearer
        except Problem as problem:
            self.turn_away(address, problem)

    def turn_away(self, address: str, problem: Problem) -> NoReturn:
        """Refuse a stranger, and count that against its address.

        A request with a good credential is never limited by its address, because many clients may share a proxy.
        """
        self._strangers.take(address, self.folder.policy.get().limits)
        _log.info("turned away %s: %s", plain(address), problem.code)
        raise problem

    async def require_standing(self, caller: Caller) -> None:
        await self._readers.run(self._store.require_standing, caller)

    async def issue(
        self, caller: Caller, bearer: str, request: _models.IssueRequest, body: bytes, signature: str
    ) -> dict[str, Any]:
        policy, now, client = self.folder.policy.get(), int(self._clock()), caller.principal
        # The policy may have changed while a slow body arrived, and then the credential is checked again.
        if policy.clients.get(client.name) is not client:
            caller = authenticate(policy, bearer)
            client = caller.principal
        if client.is_admin:
            raise Problem("forbidden", "an admin's credential gets no chains; use a client's")
        holder, proof = verify_proof(
            request, body, signature, purpose=ISSUE, issuer=policy.issuer, bearer=bearer, now=now
        )
        role = role_for(policy, client, request.role)
        renewed = None
        if request.renews is not None and looks_back(role):
            renewed = await self._readers.run(self._store.chain_to_renew, request.renews, client.name, request.holder)
        root = signing_key(self.folder.keys.get(), now).key
        terms = root, role, recipient(policy, role, caller), holder, request, now, renewed
        chain = grant(*terms) if len(body) <= _SMALL_BODY else await asyncio.to_thread(grant, *terms)

        ids, token, first = chain.link_ids, chain.to_text(), signed_links(chain)[0]
        issued = Issued(
            issued_at=now,
            expires_at=chain.expires_at,
            client=client.name,
            role=role.name,
            credential=caller.credential,
            holder=request.holder,
            link_id=ids[-1],
            role_link_id=ids[0] if len(ids) > 1 else None,
            policy=policy.digest,
            token=token,
            proof=proof,
            renews=request.renews,
            quota=policy.limits.live_chains,
            horizon=first.ends if first.renewable is None else first.renewable.latest_expiry,
        )
        if (refusal := await self._issues.submit((issued, policy))) is not None:
            raise refusal
        return {"token": token, "link_ids": ids, "role": role.name, "issued_at": now, "expires_at": chain.expires_at}

    async def revocations(self) -> Published:
        return await self._listings.submit((self.folder.keys.get(), self.folder.policy.get()))

    def keys(self) -> _models.Keys:
        ring = self.folder.keys.get()
        signing = signing_key(ring, self._clock()).serial
        summaries = [
            _models.RootSummary(
                key=str(each.key.public_key),
                state="signing" if each.serial == signing else "next" if each.serial > signing else "previous",
                signs_from=each.signs_from,
            )
            for each in ring
        ]
        return _models.Keys(issuer=self.folder.policy.get().issuer, keys=summaries)

    async def inspect(self, caller: Caller, request: _models.InspectRequest) -> _models.Inspection:
        chain = self._own_chain(caller, request.token)
        return await asyncio.to_thread(self._dry_runs.inspect, chain, await self.revocations())

    async def check(self, caller: Caller, request: _models.CheckRequest) -> _models.Verdict:
        chain, published = self._own_chain(caller, request.token), await self.revocations()
        return await asyncio.to_thread(self._dry_runs.check, chain, published, request.method, request.params)

    async def count(
        self, route: str, request: LedgerRequest, body: bytes, signature: str, caller: Caller | None, address: str
    ) -> Answer:
        """A request to the issuer's ledger: from `caller`, or else from the chain's holder."""
        policy, keys, now = self.folder.policy.get(), self.folder.keys.get(), self._clock()
        try:
            chain = self._desk.chains.admit(request.token, request.audience, keys)
            if caller is None:
                asker = self._door.holder(policy, chain, route, request, body, signature, now)
            else:
                spent_at = now if route == "spend-proof" else None
                asker = with_credential(policy, caller, chain, request, writes(request), spent_at)
        except Problem as problem:
            self.turn_away(address, problem)
        self._door.let_in(policy, asker, request, len(body), signature)
        if caller is not None:
            await self.require_standing(caller)
        job = self._desk.job(asker, request)
        outcome = await (self._charges if job.writes else self._views).submit((job, trust_in(keys, None)))
        if isinstance(outcome, Problem):
            raise outcome
        return outcome

    async def usage(
        self, caller: Caller, client: str | None, since: int | None, until: int | None, after: str, limit: int
    ) -> _models.UsagePage:
        policy, now, client = self.folder.policy.get(), self._clock(), _readable(caller, client, "usage")
        if client is not None and client not in policy.clients and not await self._has_issued(client=client):
            raise Problem("not_found", "no client of that name is in the policy or the log")
        span = (int(now), int(now) + 1) if since is None and until is None else _span(since, until)
        subject = None if caller.principal.is_admin else caller.subject
        return await self._readers.run(self._usage.page, policy, client, subject, span, after, limit, now)

    async def log(
        self, caller: Caller, client: str | None, since: int | None, until: int | None, after: int, limit: int
    ) -> _models.LogPage:
        span = None if since is None and until is None else _span(since, until)
        is_apart = caller.subject is not None and self.folder.policy.get().keeps_apart(caller.principal)
        whose = _readable(caller, client, "log"), caller.credential if is_apart else None
        rows = await self._readers.run(self._store.log, *whose, span, after, limit + 1)
        entries = [_models.LogEntry(**row) for row in rows[:limit]]
        return _models.LogPage(entries=entries, next=entries[-1].entry if len(rows) > limit else None)

    async def revoke_as_holder(
        self, request: _models.RevokeRequest, body: bytes, signature: str, address: str
    ) -> Revoked:
        policy, now = self.folder.policy.get(), self._clock()
        try:
            verify_proof(request, body, signature, purpose=REVOKE, issuer=policy.issuer, bearer="", now=now)
            chain = self._authentic(request.token)
            signer, target = _signer_and_target(chain, request, now)
        except Problem as problem:
            self.turn_away(address, problem)
        self._holders.take((chain.link_ids[0], signer), policy.limits)
        # A client that was disabled still has its keys, and must not keep the writer busy with them.
        if (known := self.publisher.last) is not None and is_revoked_already(chain, target, known.ids):
            return Revoked(0, known.number)
        quota = policy.limits.holder_revocations
        revoked = await self._writer.run(self._store.revoke_as_holder, chain, signer, target, quota, now)
        _log.info("the holder %s revoked the link %s", request.holder, chain.link_ids[target])
        return revoked

    async def revoke_link(self, admin: Caller, link_id: str) -> tuple[Revoked, bool]:
        outcome = await self._writer.run(self._store.revoke_link, link_id, _signed(admin), self._clock())
        _log.info("the admin %s revoked the link %s", admin.principal.name, link_id)
        return outcome

    async def disable_client(self, admin: Caller, client: str) -> Revoked:
        known = client in self.folder.policy.get().clients
        if not known and not await self._has_issued(client=client):
            raise Problem("not_found", "no client of that name is in the policy or the log")
        return await self._block(self._store.disable_client, admin, client, "disabled the client")

    async def revoke_api_key(self, admin: Caller, key_id: str) -> Revoked:
        known = key_id in self.folder.policy.get().api_keys
        if not known and not await self._has_issued(credential=f"key:{key_id}"):
            raise Problem("not_found", "no API key with that id is in the policy or has an unexpired chain")
        return await self._block(self._store.revoke_api_key, admin, key_id, "revoked the API key")

    async def enable_client(self, admin: Caller, client: str) -> bool:
        was_disabled = await self._writer.run(self._store.enable_client, client)
        if not was_disabled and client not in self.folder.policy.get().clients:
            raise Problem("not_found", "no client of that name is in the policy or disabled")
        _log.info("the admin %s enabled the client %s", admin.principal.name, client)
        return was_disabled

    async def _has_issued(self, *, client: str = "", credential: str = "") -> bool:
        return await self._readers.run(self._store.has_issued, client, credential, self._clock())

    async def _block(self, block: Callable[[str, str, float], Revoked], admin: Caller, name: str, did: str) -> Revoked:
        revoked = await self._writer.run(block, name, _signed(admin), self._clock())
        _log.info("the admin %s %s %s, and with it %d chains", admin.principal.name, did, name, revoked.added)
        return revoked

    def _authentic(self, token: str) -> Chain:
        try:
            return Verifier([each.key.public_key for each in self.folder.keys.get()]).authenticate(token)
        except InvalidToken as error:
            raise Problem("invalid_token", str(error)) from None

    def _own_chain(self, caller: Caller, token: str) -> Chain:
        """The chain, if the caller may ask about it. Anyone may see a token, but not what its client has spent."""
        chain, who = self._authentic(token), caller.principal
        if not who.is_admin and not self.folder.policy.get().is_pool_of(who.name, chain.links[0].pool, caller.subject):
            raise Problem("forbidden", "the chain was issued to another client or subject")
        return chain

    def _record(self, batch: list[tuple[Issued, Policy]]) -> list[Problem | None]:
        if time.monotonic() >= self._next_sweep and not self._store.sweep(batch[-1][1].keep_log, self._clock()):
            self._next_sweep = time.monotonic() + _SWEEP_EVERY
        return self._store.record([issued for issued, _ in batch])

    def _publish(self, batch: list[tuple[list[RootKey], Policy]]) -> list[Published]:
        keys, policy = batch[-1]
        return [self.publisher.publish(keys, policy.revocation_ttl, self._clock())] * len(batch)

    def _try_stores(self) -> None:
        """Raise now if the database can never work. A server that is down may come back, so that is only logged."""
        try:
            self._store.revocations(None, self._clock())
        except DatabaseError as error:
            if self._database.is_file:
                raise
            _log.error("%s", plain(str(error)))
        try:
            self._dry_runs.open_ledger()
        except LedgerError as error:
            _log.error("dry runs take budgets as unspent until the ledger opens: %s", plain(str(error)))


def _span(since: int | None, until: int | None) -> tuple[int, int]:
    return since or 0, MAX_TIME if until is None else until


def _readable(caller: Caller, client: str | None, what: str) -> str | None:
    """The client whose entries the caller gets. None stands for all."""
    if caller.principal.is_admin:
        return client
    if client not in (None, caller.principal.name):
        raise Problem("forbidden", f"a client reads its own {what} alone")
    return caller.principal.name


def _signed(admin: Caller) -> str:
    return f"admin:{admin.principal.name}"


def _signer_and_target(chain: Chain, request: _models.RevokeRequest, now: float) -> tuple[int, int]:
    """The indexes of the signer's link and of the link to revoke, if the one may revoke the other."""
    link_id = request.link_id or chain.link_ids[-1]
    if link_id not in chain.link_ids:
        raise Problem("invalid_token", "the chain has no link with that id")
    links = chain.links[: chain.link_ids.index(link_id) + 1]
    holders = [str(link.holder) for link in links]
    if request.holder not in holders:
        raise Problem("not_holder", "a link is revoked by its own holder, or by the holder of one above it")
    # A worker's link may have been renewed since the chain that is shown was made.
    if not now < signed_links(chain)[len(links) - 1].lasts:
        raise Problem("expired", "the link has expired already")
    return holders.index(request.holder), len(links) - 1
