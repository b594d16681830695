"""The clients of a gateway over HTTP. Each has a seat: its own chain, MCP server, sessions and files."""

from __future__ import annotations

import asyncio
import math
from collections.abc import Callable
from time import monotonic, time
from typing import TYPE_CHECKING, NamedTuple

import jwt
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

from amla_caps import AmlaError, Authority, Denied

from .._sandbox.labels import declared, raised
from .catalog import Catalog
from .front import Front
from .settings import Holder, Settings, carry_labels

if TYPE_CHECKING:
    from amla_caps.client import IssuerClient

MAX_BODY = 4 << 20
MAX_SESSIONS = 64
MAX_SEATS_OF_ONE = 16
IDLE_SECONDS = 3600
# For each seat, the labels of so many clients that have left theirs are kept.
_REMEMBERED_PER_SEAT = 100


class Refusal(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Identity(NamedTuple):
    credential: bytes
    """Its hash."""
    role: str | None
    conversation: str


class Seat:
    def __init__(self, issuer: IssuerClient, authority: Authority, front: Front, ends: float) -> None:
        self._issuer, self.authority, self._front, self.ends = issuer, authority, front, ends
        self.sessions = StreamableHTTPSessionManager(
            front.server, max_request_body_size=MAX_BODY, max_sessions=MAX_SESSIONS
        )
        self.requests = 0
        """How many are open."""
        self.last_used = monotonic()
        self.ready = asyncio.Event()
        self.task = asyncio.create_task(self._run())

    async def _run(self) -> None:
        try:
            async with self._front.running(), self.sessions.run():
                self.ready.set()
                await asyncio.Future()
        finally:
            self.ready.set()
            self._issuer.close()

    def require_in_force(self) -> None:
        """The gate would deny its calls anyway. This also keeps a revoked client from its files."""
        self._issuer.verifier().require_in_force(self.authority.chain)


class Seats:
    def __init__(self, settings: Settings, catalog: Catalog, connect: Callable[[str], IssuerClient], most: int) -> None:
        """`connect` gives the issuer's client for a credential."""
        self._settings, self._catalog, self._connect = settings, catalog, connect
        self._most = most
        self._seats: dict[Identity, Seat] = {}
        self._arriving: dict[Identity, asyncio.Task[Seat]] = {}
        self._labels: dict[Identity, tuple[set[str], float]] = {}
        """The labels that were raised in each seat that was given up, and when its credential ends."""

    def knows(self, identity: Identity) -> bool:
        return identity in self._seats or identity in self._arriving

    async def seat_of(self, identity: Identity, credential: str) -> Seat:
        """Raises `Refusal`, or what the issuer's client does."""
        if (seat := self._seats.get(identity)) is not None:
            if time() >= seat.ends:
                raise Refusal(401, "the credential has expired")
            try:
                seat.require_in_force()
                return seat
            except Denied as denial:
                if denial.code != "expired":
                    raise Refusal(403 if denial.code == "revoked" else 503, str(denial)) from None
            # The issuer did not renew its chain, and will now say why, or give a new one.
            self._give_up(identity)
        if identity not in self._arriving:
            self._require_room(identity)
            self._arriving[identity] = task = asyncio.create_task(self._sign_in(identity, credential))
            task.add_done_callback(lambda _: (self._arriving.pop(identity), task.cancelled() or task.exception()))
        return await asyncio.shield(self._arriving[identity])

    def _require_room(self, identity: Identity) -> None:
        taken = [*self._seats, *self._arriving]
        if sum(each.credential == identity.credential for each in taken) >= MAX_SEATS_OF_ONE:
            raise Refusal(429, f"one credential may have {MAX_SEATS_OF_ONE} conversations at a time")
        if len(taken) >= self._most:
            raise Refusal(503, f"the gateway serves {self._most:,} clients at a time (--max-clients)")
        if identity not in self._labels and len(self._labels) >= _REMEMBERED_PER_SEAT * self._most:
            raise Refusal(503, "the gateway can keep the labels of no more clients, and must forget none")

    async def _sign_in(self, identity: Identity, credential: str) -> Seat:
        issuer = await asyncio.to_thread(self._connect, credential)
        try:
            authority = await asyncio.to_thread(issuer.authority, identity.role)
            await asyncio.to_thread(carry_labels, self._labels.get(identity, ((), 0))[0], authority)
            front = Front(self._settings, Holder(authority), self._catalog)
        except BaseException:
            issuer.close()
            raise
        seat = Seat(issuer, authority, front, _end_of(credential))
        await seat.ready.wait()
        self._seats[identity] = seat
        return seat

    def _give_up(self, identity: Identity) -> None:
        seat = self._seats.pop(identity)
        seat.task.cancel()
        try:
            labels = raised(seat.authority)
        except AmlaError:
            labels = declared(seat.authority)  # What cannot be read must not pass for "nothing raised".
        if labels := labels | self._labels.get(identity, (set(), 0))[0]:
            self._labels[identity] = labels, seat.ends

    def sweep(self) -> None:
        for identity, seat in list(self._seats.items()):
            if time() >= seat.ends or (not seat.requests and monotonic() - seat.last_used > IDLE_SECONDS):
                self._give_up(identity)
        # The issuer allows for clocks that differ, so a credential may open a seat for a while after its end.
        self._labels = {identity: kept for identity, kept in self._labels.items() if time() < kept[1] + 3600}

    async def close(self) -> None:
        tasks = [*self._arriving.values(), *(seat.task for seat in self._seats.values())]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


def _end_of(credential: str) -> float:
    """When an OIDC token expires. The issuer has just verified this very text. An API key has no end."""
    try:
        return float(jwt.decode(credential, options={"verify_signature": False})["exp"])
    except (jwt.PyJWTError, KeyError):
        return math.inf
