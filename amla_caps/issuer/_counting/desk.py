"""Does the jobs that arrive together in one transaction, for chains that are in the log and in force."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ..._author.given import Clock
from ..._decide.chain import check_standing
from ..._decide.facts import Admitted, Trust
from ..._wire.errors import LedgerError, PolicyError
from ..._wire.numbers import Number
from ..._words.denials import plain_denial
from ..._words.parts import render
from .._database import IssuerDatabase
from .._folder import Folder
from .._problems import Problem
from .._store import Store
from .._usage import Period, noting
from . import jobs, messages
from .door import Asker, Chains, trust_in
from .jobs import Answer, Job, Moment

_MAX_REMEMBERED = 100_000

REQUESTS: dict[str, type[messages.LedgerRequest]] = {
    "charge": messages.ChargeRequest,
    "spend-proof": messages.SpendProofRequest,
    "report": messages.ReportRequest,
    "raise": messages.RaiseRequest,
    "take-over": messages.TakeOverRequest,
    "look-up": messages.LookUpRequest,
    "read": messages.LedgerRequest,
}
"""The body of each route."""


def writes(request: messages.LedgerRequest) -> bool:
    if isinstance(request, messages.ChargeRequest):
        return not request.dry_run
    return type(request) not in (messages.LookUpRequest, messages.LedgerRequest)


class Desk:
    """Thread-safe. `work` raises `DatabaseError` or `LedgerError`, and then none of its jobs may be acknowledged."""

    def __init__(self, folder: Folder, database: IssuerDatabase, store: Store, clock: Clock) -> None:
        self.chains = Chains()
        self._folder, self._database, self._store, self._clock = folder, database, store, clock
        self._revoked: tuple[int | None, frozenset[bytes]] = None, frozenset()
        self._issued_to: dict[str, tuple[str, str]] = {}

    def job(self, asker: Asker, request: messages.LedgerRequest) -> Job:
        match request:
            case messages.ChargeRequest():
                return jobs.Charge(asker, self.chains.plan(asker.chain, request.method), request)
            case messages.ReportRequest():
                return jobs.Report(asker, self.chains.plan(asker.chain, request.method), request)
            case messages.SpendProofRequest():
                return jobs.SpendProof(asker, request)
            case messages.RaiseRequest():
                return jobs.Raise(asker, request)
            case messages.TakeOverRequest():
                return jobs.TakeOver(asker, request)
            case messages.LookUpRequest():
                return jobs.LookUp(asker, request)
        return jobs.Read(asker)

    def work(self, batch: list[tuple[Job, Trust]]) -> list[Answer | Problem]:
        """Either all the jobs write, or none does. Each comes with the roots that were trusted when it arrived."""
        ledger, now = self._database.ledger(), int(self._clock())
        revoked, issued_to = self._read_revoked(now), self._look_up([job.asker.chain for job, _ in batch])
        usage: dict[Period, Number] = {}
        outcomes: dict[Job, Answer | Problem] = {}
        ready: list[tuple[Job, Moment]] = []
        keys: set[bytes] = set()
        for job, trust in batch:
            try:
                chain = job.asker.chain
                if job.writes or job.asker.is_holder:
                    _require_in_force(job, trust._replace(revoked=revoked), now)
                at = Moment(now, ledger.quota, *_whose(chain, issued_to), usage)
                keys.update(job.prepare(at))
                ready.append((job, at))
            except Problem as problem:
                outcomes[job] = problem
            except PolicyError as error:
                # What one holder sent must not fail the others of its batch.
                outcomes[job] = Problem("invalid_request", str(error))

        if ready and ready[0][0].writes:
            with ledger._sheet({owner for job, _ in ready for owner in job.owners}, list(keys), now) as sheet:
                outcomes |= {job: _unless_refused(job.write, sheet, at) for job, at in ready}
                sheet.also += noting(usage)
        elif ready:
            spent = ledger._read(list(keys))
            outcomes |= {job: job.read(spent, at) for job, at in ready}
        return [outcomes[job] for job, _ in batch]

    def dry_run(self, route: str, body: dict[str, Any], *_: object) -> Answer:
        """Answers the issuer's own verifier, for `/v1/inspect` and `/v1/check`."""
        request = REQUESTS[route].model_validate({key: value for key, value in body.items() if value is not None})
        assert not writes(request)
        keys = self._folder.keys.last
        asker = Asker(self.chains.admit(request.token, request.audience, keys), "", is_holder=False)
        [outcome] = self.work([(self.job(asker, request), trust_in(keys, None))])
        if isinstance(outcome, Problem):
            raise outcome
        return outcome

    def _read_revoked(self, now: float) -> frozenset[bytes]:
        """It is read for each batch, so a revocation that any replica has acknowledged holds for all later charges."""
        known, revoked = self._revoked
        number, ids = self._store.revocations(known, now)
        if ids is not None:
            revoked = frozenset(map(bytes.fromhex, ids))
            self._revoked = number, revoked
        return revoked

    def _look_up(self, chains: Sequence[Admitted]) -> dict[str, tuple[str, str]]:
        known = self._issued_to = self._issued_to if len(self._issued_to) < _MAX_REMEMBERED else {}
        if new := {chain.links[0].id.hex() for chain in chains} - known.keys():
            known.update(self._store.issued_to(list(new)))
        return known


def _require_in_force(job: Job, trust: Trust, now: float) -> None:
    chain = job.asker.chain
    refusal = check_standing(chain, trust, now)
    # As step R3 says, a proof that comes before its chain's time is spent all the same.
    if refusal is not None and not (refusal.code == "not_yet_valid" and isinstance(job, jobs.SpendProof)):
        code = refusal.code if refusal.code in ("revoked", "expired") else "invalid_token"
        raise Problem(code, f"link {refusal.link}: {render(plain_denial(refusal, chain.links).why)}")


def _whose(chain: Admitted, issued_to: dict[str, tuple[str, str]]) -> tuple[str, str | None]:
    """The log ties a chain to this database. Another issuer with the same keys would count it from zero."""
    first = chain.links[0]
    if (found := issued_to.get(first.id.hex())) is None:
        raise Problem("invalid_token", "the chain is not in this issuer's log")
    client, credential = found
    is_subjects = (first.grant.pool or "").count("/") == 2
    return client, credential.removeprefix("oidc:") if is_subjects else None


def _unless_refused(write: Callable[..., Answer], *arguments: object) -> Answer | Problem:
    try:
        return write(*arguments)
    except LedgerError as error:
        # These are a full quota and a clock that went back. Neither message names a host or a file.
        return Problem(error.code, str(error))
