"""The issuance log and the revocations.

Writers take turns, across replicas too. So a chain is either logged before its client is disabled, and then revoked
with the others, or refused; and entries become visible in the order of their numbers.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Container, Sequence
from typing import Any, NamedTuple

from .._api.chain import Chain, signed_links
from ..ledger._sql import Session, marks
from ._credentials import Caller
from ._database import IssuerDatabase
from ._policy import MAX_REVOKED
from ._problems import Problem
from ._usage import sweep_usage

# An id stays listed this long after its link expires, for verifiers whose clocks lag.
GRACE = 300
_SWEEP_BATCH = 2000

LOG_COLUMNS = (
    "entry",
    "issued_at",
    "expires_at",
    "client",
    "role",
    "credential",
    "holder",
    "link_id",
    "role_link_id",
    "policy",
    "token",
    "series",
    "revoked_at",
)


class Issued(NamedTuple):
    """A chain that is signed, and may be handed out once it is in the log. The first eleven fields are columns."""

    issued_at: int
    expires_at: int
    client: str
    role: str
    credential: str
    holder: str
    link_id: str
    role_link_id: str | None
    policy: str
    token: str
    proof: str
    renews: str | None
    quota: int
    horizon: int
    """Until when a link below this chain's can be in force, with its renewals."""


class Revoked(NamedTuple):
    added: int  # How many links this request put on the list.
    number: int  # The first list that has them.


class Store:
    def __init__(self, database: IssuerDatabase) -> None:
        self._database = database

    def record(self, batch: Sequence[Issued]) -> list[Problem | None]:
        """Log every chain that may be handed out, in one commit, and say why each other one may not."""
        outcomes: list[Problem | None] = []
        with self._database.transaction(write=True) as db:
            entries, blocked, spent, live = _state_for(db, batch)
            rows: list[tuple[object, ...]] = []
            added: Counter[str] = Counter()
            recounted = set()
            for each in batch:
                client = each.client
                try:
                    _refuse_blocked(blocked, client, each.credential)
                    if each.proof in spent:
                        raise Problem("proof_replayed", "this request was answered before; sign a new one")
                    series = None if each.renews is None else _series_to_renew(db, each)
                    if live[client] + added[client] >= each.quota and client not in recounted:
                        live[client] = _count_live(db, client, each.issued_at)
                        recounted.add(client)
                    if live[client] + added[client] >= each.quota:
                        raise Problem("quota_exceeded", f"a client may have {each.quota:,} unexpired chains at a time")
                except Problem as problem:
                    outcomes.append(problem)
                    continue
                outcomes.append(None)
                spent.add(each.proof)
                added[client] += 1
                rows.append((entries + len(rows) + 1, *each[:11], series, None))
            if rows:
                db.insert("amla_issuer_log", rows)
                counts = [(client, live[client] + count) for client, count in added.items()]
                db.insert("amla_issuer_clients", counts, "ON CONFLICT (client) DO UPDATE SET live = excluded.live")
                latest = max(each.horizon for each in batch)
                db.run(
                    "UPDATE amla_issuer SET entries = ?, horizon = CASE WHEN horizon < ? THEN ? ELSE horizon END",
                    *(entries + len(rows), latest, latest),
                )
        return outcomes

    def chain_to_renew(self, link_id: str, client: str, holder: str) -> Chain:
        """Whether it is revoked is decided later, in the commit that logs its renewal."""
        with self._database.transaction(write=False) as db:
            return Chain.from_text(_renewed_entry(db, "token", link_id, client, holder)[0])

    def require_standing(self, caller: Caller) -> None:
        """Refuse a disabled client and a revoked API key."""
        client = "" if caller.principal.is_admin else caller.principal.name
        with self._database.transaction(write=False) as db:
            found = db.rows(
                "SELECT subject FROM amla_issuer_blocked WHERE subject IN (?, ?)", f"client:{client}", caller.credential
            )
        _refuse_blocked({subject for (subject,) in found}, client, caller.credential)

    def log(
        self, client: str | None, credential: str | None, span: tuple[int, int] | None, after: int, limit: int
    ) -> list[dict[str, Any]]:
        """`span` holds the first second at which a chain may have been issued, and the one after the last."""
        whose, values = ("", []) if client is None else ("AND client = ?", [client])
        if credential is not None:
            whose, values = f"{whose} AND credential = ?", [*values, credential]
        when = "" if span is None else "AND issued_at >= ? AND issued_at < ?"
        query = f"SELECT {', '.join(LOG_COLUMNS)} FROM amla_issuer_log WHERE entry > ? {whose} {when} ORDER BY entry"
        with self._database.transaction(write=False) as db:
            if span is not None and not after:
                # The sum keeps the database to the index of times. It would otherwise read the log from its start.
                [(first,)] = db.rows(f"SELECT min(entry + 0) FROM amla_issuer_log WHERE 1 = 1 {when}", *span)
                if first is None:
                    return []
                after = first - 1
            rows = db.rows(f"{query} LIMIT ?", after, *values, *(span or ()), limit)
        return [dict(zip(LOG_COLUMNS, row, strict=True)) for row in rows]

    def issued_to(self, first_links: Sequence[str]) -> dict[str, tuple[str, str]]:
        """The client and the credential that fetched each of these links, if it is in the log."""
        query = "SELECT {0}, client, credential FROM amla_issuer_log WHERE {0} IN ({1})"
        statements = [(query.format(name, marks(first_links)), first_links) for name in ("link_id", "role_link_id")]
        with self._database.transaction(write=False) as db:
            return {link: (client, credential) for rows in db.batch(statements) for link, client, credential in rows}

    def revocations(self, known: int | None, now: float) -> tuple[int, frozenset[str] | None]:
        """The list's number, and its ids unless that number is `known`."""
        with self._database.transaction(write=False) as db:
            query = "SELECT list_number, (SELECT max(expires_at) FROM amla_issuer_unlisted) FROM amla_issuer"
            [(number, unlisted_until)] = db.rows(query)
            if unlisted_until is None or unlisted_until <= now:
                return number, None if number == known else _listed(db)
        # A clock was ahead when those ids left the list: their links are still in force.
        with self._database.transaction(write=True) as db:
            _move(db, "amla_issuer_unlisted", "amla_issuer_revoked", "expires_at > ?", int(now) - GRACE)
            _renumber(db, now)
            return _list_number(db), _listed(db)

    def revoke_link(self, link_id: str, by: str, now: float) -> tuple[Revoked, bool]:
        """An admin's revocation, and whether the link is in the log. A delegated link never is."""
        with self._database.transaction(write=True) as db:
            found = db.rows(
                "SELECT COALESCE(series, link_id), expires_at FROM amla_issuer_log"
                " WHERE link_id = ? OR role_link_id = ?",
                *(link_id, link_id),
            )
            if found:
                [(series, expires)] = found
                added = _list_chains(db, _IN_SERIES, (series, series), by, now)
            else:
                # The link's chain is unknown, but no chain that was issued outlasts the horizon.
                added, expires = 0, max(db.rows("SELECT horizon FROM amla_issuer")[0][0], int(now))
            return _conclude(db, added + _list_link(db, link_id, expires, by, now), now), bool(found)

    def revoke_as_holder(self, chain: Chain, signer: int, target: int, quota: int, now: float) -> Revoked:
        """Revoke link number `target` for the holder of link number `signer`, which is not below it."""
        ids = chain.link_ids[: target + 1]
        with self._database.transaction(write=True) as db:
            # A link below a revoked one is not listed, so a holder who was revoked cannot use up the quota.
            listed = db.rows(f"SELECT link_id FROM amla_issuer_revoked WHERE link_id IN ({marks(ids)})", *ids)
            if is_revoked_already(chain, target, {link_id for (link_id,) in listed}):
                return Revoked(0, _list_number(db))
            query = "SELECT client, link_id, COALESCE(series, link_id) FROM amla_issuer_log WHERE link_id IN ({})"
            found = db.rows(query.format(marks(ids[:2])), *ids[:2])
            if not found:
                raise Problem("invalid_token", "the chain is not in this issuer's log")
            [(client, issued, series)] = found

            # Each depth has a quota of its own, or a worker could use up the one that would revoke it.
            whose = f"{client}/{signer - ids.index(issued)}"
            query = "SELECT count(*) FROM amla_issuer_revoked WHERE quota = ? AND expires_at > ?"
            if db.rows(query, whose, int(now))[0][0] >= quota:
                detail = f"holders at this depth have revoked {quota:,} of this client's unexpired links; ask an admin"
                raise Problem("quota_exceeded", detail)

            by = f"holder:{chain.links[signer].holder}"
            if ids[-1] == issued:
                added = _list_chains(db, _IN_SERIES, (series, series), by, now, whose)
            else:
                expires = signed_links(chain)[target].lasts
                added = _list_link(db, ids[-1], expires, by, now, whose)
            return _conclude(db, added, now, by_holder=True)

    def disable_client(self, client: str, by: str, now: float) -> Revoked:
        return self._block(f"client:{client}", "client = ?", client, by, now)

    def revoke_api_key(self, key_id: str, by: str, now: float) -> Revoked:
        # Naming the clients lets the index on them find the unexpired chains.
        condition = "client IN (SELECT client FROM amla_issuer_clients) AND credential = ?"
        return self._block(f"key:{key_id}", condition, f"key:{key_id}", by, now)

    def enable_client(self, client: str) -> bool:
        """Let the client ask again, and say whether it was disabled."""
        with self._database.transaction(write=True) as db:
            return db.changes("DELETE FROM amla_issuer_blocked WHERE subject = ?", f"client:{client}") > 0

    def has_issued(self, client: str, credential: str, now: float) -> bool:
        """Whether this client ever had a chain, or an unexpired chain was issued to this credential."""
        with self._database.transaction(write=False) as db:
            query = (
                "SELECT 1 FROM amla_issuer_clients WHERE client = ? UNION ALL SELECT 1 FROM amla_issuer_log"
                " WHERE client IN (SELECT client FROM amla_issuer_clients) AND credential = ? AND expires_at > ?"
                " LIMIT 1"
            )
            return bool(db.rows(query, client, credential, int(now) - GRACE))

    def sweep(self, keep_log: int | None, now: float) -> bool:
        """Drop ids that no longer matter and old log entries. True if there may be more."""
        with self._database.transaction(write=True) as db:
            _drop_expired(db, now)
            query = (
                "DELETE FROM amla_issuer_log WHERE expires_at < ? AND entry IN"
                f" (SELECT entry FROM amla_issuer_log ORDER BY entry LIMIT {_SWEEP_BATCH})"
            )
            if keep_log is not None:
                sweep_usage(db, int(now) - keep_log)
            return keep_log is not None and db.changes(query, int(now) - keep_log) > 0

    def _block(self, subject: str, condition: str, value: str, by: str, now: float) -> Revoked:
        # The block is committed first, so that it holds even if revoking the chains fails.
        with self._database.transaction(write=True) as db:
            db.insert("amla_issuer_blocked", [(subject, int(now), by)], "ON CONFLICT (subject) DO NOTHING")
        try:
            with self._database.transaction(write=True) as db:
                added = _list_chains(db, f"{condition} AND expires_at > ?", (value, int(now) - GRACE), by, now)
                return _conclude(db, added, now)
        except Problem as full:
            raise Problem(full.code, f"it gets no new chains, but those it has are not revoked: {full}") from None


_IN_SERIES = "(link_id = ? OR series = ?)"


def _state_for(db: Session, batch: Sequence[Issued]) -> tuple[int, set[str], set[str], Counter[str]]:
    """The last entry's number, who is blocked, which proofs are spent, and the clients' counts: in one round trip."""
    clients = list({each.client for each in batch})
    subjects = [*(f"client:{client}" for client in clients), *{each.credential for each in batch}]
    proofs = [each.proof for each in batch]
    found: list[dict[str, int]] = [{}, {}, {}, {}]
    for kind, name, number in db.rows(
        "SELECT 0, '', entries FROM amla_issuer"
        f" UNION ALL SELECT 1, subject, 0 FROM amla_issuer_blocked WHERE subject IN ({marks(subjects)})"
        f" UNION ALL SELECT 2, proof, 0 FROM amla_issuer_log WHERE proof IN ({marks(proofs)})"
        f" UNION ALL SELECT 3, client, live FROM amla_issuer_clients WHERE client IN ({marks(clients)})",
        *(*subjects, *proofs, *clients),
    ):
        found[kind][name] = number
    return found[0][""], set(found[1]), set(found[2]), Counter(found[3])


def _refuse_blocked(blocked: Collection[str], client: str, credential: str) -> None:
    if credential in blocked:
        raise Problem("unauthenticated", "this API key has been revoked")
    if f"client:{client}" in blocked:
        raise Problem("client_disabled", f"the client {client} is disabled")


def _renewed_entry(db: Session, columns: str, link_id: str | None, client: str, holder: str) -> Any:
    query = f"SELECT {columns} FROM amla_issuer_log WHERE link_id = ? AND client = ? AND holder = ?"
    found = db.rows(query, link_id, client, holder)
    if not found:
        raise Problem("not_renewable", "the log has no such chain of this client and holder")
    return found[0]


def _series_to_renew(db: Session, issued: Issued) -> str:
    columns = "COALESCE(series, link_id), revoked_at"
    series, revoked_at = _renewed_entry(db, columns, issued.renews, issued.client, issued.holder)
    if revoked_at is not None:
        raise Problem("revoked", "a revoked chain is not renewed")
    return str(series)


def _count_live(db: Session, client: str, now: int) -> int:
    return int(db.rows("SELECT count(*) FROM amla_issuer_log WHERE client = ? AND expires_at > ?", client, now)[0][0])


def is_revoked_already(chain: Chain, target: int, revoked: Container[str]) -> bool:
    """Whether link number `target` or one above it is revoked. Raises `Problem` if that may not have ended it."""
    numbers = [number for number, link_id in enumerate(chain.link_ids[: target + 1]) if link_id in revoked]
    if numbers == [0] and target and signed_links(chain)[target].renewable is not None:
        detail = "this chain is revoked, but the worker may have been renewed below another: show its present chain"
        raise Problem("revoked", detail)
    return bool(numbers)


def _list_chains(
    db: Session, condition: str, values: Sequence[object], by: str, now: float, quota: str | None = None
) -> int:
    """List the logged chains that meet `condition`, mark them so that they are never renewed, and count the new ids."""
    added = db.changes(
        "INSERT INTO amla_issuer_revoked SELECT link_id, expires_at, ?, ?, ? FROM amla_issuer_log"
        f" WHERE {condition} AND revoked_at IS NULL AND expires_at > ? ON CONFLICT (link_id) DO NOTHING",
        *(int(now), by, quota, *values, int(now) - GRACE),
    )
    db.run(f"UPDATE amla_issuer_log SET revoked_at = ? WHERE {condition} AND revoked_at IS NULL", int(now), *values)
    return added


def _list_link(db: Session, link_id: str, expires: int, by: str, now: float, quota: str | None = None) -> int:
    if expires <= int(now) - GRACE:
        return 0
    statement = "INSERT INTO amla_issuer_revoked VALUES (?, ?, ?, ?, ?) ON CONFLICT (link_id) DO NOTHING"
    return db.changes(statement, link_id, expires, int(now), by, quota)


def _conclude(db: Session, added: int, now: float, *, by_holder: bool = False) -> Revoked:
    """Give the longer list a new number. If it is too long, the refusal rolls the whole revocation back."""
    if added:
        _drop_expired(db, now)
        # Holders may fill only half of the list, so that an admin always finds room.
        room = MAX_REVOKED // 2 if by_holder else MAX_REVOKED
        if db.rows("SELECT count(*) FROM amla_issuer_revoked")[0][0] > room:
            advice = "ask an admin" if by_holder else "rotate the root key and delete the old one"
            raise Problem("revocation_list_full", f"the revocation list has no room for {added:,} more; {advice}")
        _renumber(db, now)
    return Revoked(added, _list_number(db))


def _drop_expired(db: Session, now: float) -> None:
    if _move(db, "amla_issuer_revoked", "amla_issuer_unlisted", "expires_at <= ?", int(now) - GRACE):
        _renumber(db, now)
        # Unlisted ids are forgotten by their count and not by their age, since the clock may be wrong.
        db.run(
            "DELETE FROM amla_issuer_unlisted WHERE expires_at <"
            f" (SELECT expires_at FROM amla_issuer_unlisted ORDER BY expires_at DESC LIMIT 1 OFFSET {MAX_REVOKED})"
        )


def _move(db: Session, source: str, target: str, condition: str, moment: int) -> int:
    """Move the ids that meet `condition` from one table to another, and count them."""
    db.run(
        f"INSERT INTO {target} AS t SELECT * FROM {source} WHERE {condition} ON CONFLICT (link_id)"
        " DO UPDATE SET expires_at = excluded.expires_at WHERE t.expires_at < excluded.expires_at",
        moment,
    )
    return db.changes(f"DELETE FROM {source} WHERE {condition}", moment)


def _listed(db: Session) -> frozenset[str]:
    return frozenset(link_id for (link_id,) in db.rows("SELECT link_id FROM amla_issuer_revoked"))


def _renumber(db: Session, now: float) -> None:
    # The number follows the clock, so that a database restored from a back-up never uses one again for other ids.
    db.run("UPDATE amla_issuer SET list_number = ?", max(_list_number(db) + 1, int(now * 1000)))


def _list_number(db: Session) -> int:
    return int(db.rows("SELECT list_number FROM amla_issuer")[0][0])
