"""What each client has spent, by period. The ledger forgets a period once it ends, so the totals are kept here too."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from .._api.books import left_of, meters_of
from .._api.chain import signed_links
from .._api.issuer_protocol import AT_THE_ISSUER, amount_from_text, amount_to_text
from .._decide.rows import Counter
from .._wire.numbers import Number
from ..ledger._sql import Session, Statement, inserts
from ._database import IssuerDatabase
from ._models import BudgetUsage, UsagePage
from ._policy import Policy, Role

_SWEEP_BATCH = 2000
_COLUMNS = "id, client, subject, budget, param, kept_by, starts_at, ends_at, most, spent"

ReadShared = Callable[[str, Sequence[bytes]], Mapping[bytes, Number] | None]
"""The totals of these rows in the shared ledger that has this id, or None if the issuer cannot read that ledger."""


class Period(NamedTuple):
    """One period of one of a role's budgets. The fields are the columns of its row, but for what was spent."""

    id: str
    client: str
    subject: str | None
    budget: str
    param: str | None
    by: str | None
    starts_at: int
    ends_at: int
    limit: str


def period_of(client: str, subject: str | None, name: str, by: str | None, counter: Counter, now: float) -> Period:
    assert counter.per is not None, "a pool's budgets have periods"
    starts = int(now // counter.per) * counter.per
    ends = starts + counter.per
    limit = amount_to_text(counter.limit)
    return Period(_id(ends) + counter.key[:16].hex(), client, subject, name, counter.path, by, starts, ends, limit)


def _id(moment: int) -> str:
    return f"{moment:012x}"


def noting(totals: Mapping[Period, Number]) -> list[Statement]:
    """Only a transaction that holds the locks of the periods' trees may run these."""
    # Roles may give one counter different limits. A total only rises, so the greatest is the latest.
    rising = sorted(totals.items(), key=lambda item: item[1])
    rows = {period.id: (*period, amount_to_text(total)) for period, total in rising}
    newer = "ON CONFLICT (id) DO UPDATE SET most = excluded.most, spent = excluded.spent"
    return inserts("amla_issuer_usage", list(rows.values()), newer)


def sweep_usage(db: Session, before: int) -> None:
    oldest = f"SELECT id FROM amla_issuer_usage WHERE id < ? ORDER BY id LIMIT {_SWEEP_BATCH}"
    db.run(f"DELETE FROM amla_issuer_usage WHERE id IN ({oldest})", _id(max(before, 0)))


class Usage:
    def __init__(self, database: IssuerDatabase, read_shared: ReadShared) -> None:
        self._database = database
        self._read_shared = read_shared

    def page(
        self,
        policy: Policy,
        client: str | None,
        subject: str | None,
        span: tuple[int, int],
        after: str,
        limit: int,
        now: float,
    ) -> UsagePage:
        """The periods that overlap `span`, in the order of their ends. Present ones are listed even if unspent."""
        since, until = span
        after = max(after, _id(since + 1))
        whose, values = ("", []) if client is None else ("AND client = ?", [client])
        if subject is not None:
            whose, values = f"{whose} AND (subject IS NULL OR subject = ?)", [*values, subject]
        query = f"SELECT {_COLUMNS} FROM amla_issuer_usage WHERE id > ? AND starts_at < ? {whose} ORDER BY id LIMIT ?"
        with self._database.transaction(write=False) as db:
            stored = db.rows(query, after, until, *values, limit + 1)
            present = list(_present(db, policy, client, now))
        found: dict[str, tuple[Period, Number | None]] = {
            row[0]: (Period(*row[:-1]), amount_from_text(row[-1])) for row in stored
        }
        shared: dict[str, dict[bytes, Period]] = {}
        # The policy's limit is the present one. A stored row has that of the chain which was charged last.
        # If the client's roles share a counter, the greatest of their limits comes last, and is shown.
        for ledger, row, period in sorted(present, key=lambda each: amount_from_text(each[2].limit)):
            if period.starts_at >= until or (subject is not None and period.subject not in (None, subject)):
                continue
            if ledger == AT_THE_ISSUER:
                found[period.id] = period, found.get(period.id, (None, 0))[1]
            elif period.id + ledger > after:
                # The same budget may be counted at the issuer too, for another role.
                shared.setdefault(ledger, {})[row] = period._replace(id=period.id + ledger)
        for ledger, periods in shared.items():
            totals = self._read_shared(ledger, list(periods))
            for row, period in periods.items():
                found[period.id] = period, None if totals is None or period.by else totals.get(row, 0)
        ids = sorted(each for each in found if each > after)
        budgets = [_summary(*found[each]) for each in ids[:limit]]
        return UsagePage(budgets=budgets, next=ids[limit - 1] if len(ids) > limit else None)


def _present(db: Session, policy: Policy, only: str | None, now: float) -> Iterator[tuple[str, bytes, Period]]:
    """The ledger, the row and the present period of each budget that the policy gives."""
    samples = {name: signed_links(role.sample())[0] for name, role in policy.roles.items() if role.ledger is not None}
    for client in policy.clients.values():
        for role in (policy.roles[name] for name in client.roles if only in (None, client.name)):
            if role.ledger is None:
                continue
            link = samples[role.name]
            longest = max((meter.counter.per or 0 for meter in meters_of([link], with_by=True)), default=0)
            for subject in _subjects(db, client.name, role, int(now) - longest) if role.by_subject else [None]:
                pooled = link._replace(grant=link.grant._replace(pool=policy.pool_of(client.name, subject)))
                for meter in meters_of([pooled], with_by=True):
                    period = period_of(client.name, subject, meter.name, meter.by, meter.counter, now)
                    yield role.ledger, meter.row(now), period


def _subjects(db: Session, client: str, role: Role, since: int) -> list[Any]:
    query = "SELECT DISTINCT credential FROM amla_issuer_log WHERE client = ? AND expires_at > ? AND role = ?"
    credentials = [credential for (credential,) in db.rows(query, client, since, role.name)]
    return [each.removeprefix("oidc:") for each in credentials if each.startswith("oidc:")]


def _summary(period: Period, spent: Number | None) -> BudgetUsage:
    limit = amount_from_text(period.limit)
    left = None if spent is None or period.by else left_of(limit, spent)
    amounts = {"limit": limit, "spent": spent, "left": left}
    exact = {
        name: each if each is None or type(each) is int else amount_to_text(each) for name, each in amounts.items()
    }
    return BudgetUsage.model_validate(period._asdict() | exact)
