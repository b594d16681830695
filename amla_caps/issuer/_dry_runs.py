"""What a runner would make of a chain. The library's verifier decides; nothing is charged."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from decimal import Decimal
from typing import Any, NoReturn

from .._api.chain import Chain
from .._api.checks import BUILT_IN
from .._api.decision import Denied
from .._api.issuer_books import Ask, count_at_issuer
from .._api.issuer_protocol import AT_THE_ISSUER
from .._api.verifier import Verifier
from .._author.given import Clock
from .._wire.errors import InvalidToken, LedgerError
from .._wire.numbers import Number
from .._wire.showing import show
from .._wire.text import StrPath
from .._words.explain import Budget
from ..ledger import Ledger, open_ledger
from ..ledger._base import DEFAULT_QUOTA
from ..ledger._sql import DatabaseError
from ._lists import Published
from ._models import BudgetSummary, Inspection, LinkSummary, Verdict
from ._problems import Problem

_LEDGER_TIMEOUT = 2


class _Unspent(Ledger):
    """Stands for a ledger that the issuer cannot see."""

    def __init__(self, ledger_id: str) -> None:
        super().__init__(DEFAULT_QUOTA)
        self._id = ledger_id

    def close(self) -> None:
        pass

    def _charge(self, *_: Any) -> NoReturn:
        raise LedgerError("a dry run charges nothing")

    def _read(self, keys: Sequence[bytes], cancelled: object = None) -> Mapping[bytes, Number]:
        return {}


class DryRuns:
    def __init__(self, ledger: StrPath | None, ask: Ask, clock: Clock) -> None:
        """`ledger` is a shared one that runners count in, and `ask` reads the issuer's own."""
        self._ask = ask
        self._place = ledger
        self._clock = clock
        self._lock = threading.Lock()
        self._ledger: Ledger | None = None

    def open_ledger(self) -> Ledger | None:
        with self._lock:
            if self._ledger is None and self._place is not None:
                self._ledger = open_ledger(self._place, timeout=_LEDGER_TIMEOUT)
            return self._ledger

    def read_shared(self, ledger_id: str, keys: Sequence[bytes]) -> Mapping[bytes, Number] | None:
        with suppress(LedgerError):
            if (ledger := self.open_ledger()) is not None and ledger.id == ledger_id:
                return ledger._read(keys)
        return None

    def close(self) -> None:
        ledger, self._ledger = self._ledger, None
        if ledger is not None:
            ledger.close()

    def inspect(self, chain: Chain, published: Published) -> Inspection:
        with self._verifier(chain, published) as (verifier, counted):
            try:
                verifier.require_in_force(chain)
                code = "in_force"
            except Denied as denied:
                code = denied.code
            links = [
                LinkSummary(
                    id=link.id,
                    holder=str(link.holder),
                    expires_at=link.expires_at,
                    capabilities=list(map(str, link.capabilities)),
                    revoked=link.id in published.ids,
                )
                for link in chain.links
            ]
            return Inspection(
                counted=counted,
                in_force=code == "in_force",
                code=code,
                root=str(chain.root),
                client=chain.links[0].client,
                subject=chain.links[0].subject,
                audience=chain.audience,
                expires_at=chain.expires_at,
                links=links,
                budgets=list(map(_summary, verifier.remaining(chain))),
                explanation=verifier.explain(chain) if counted else chain.explain(),
            )

    def check(self, chain: Chain, published: Published, method: str, params: dict[str, Any]) -> Verdict:
        with self._verifier(chain, published) as (verifier, counted):
            decision = verifier.check(chain, method, params)
            if decision.code == "ledger_unavailable":
                raise LedgerError(decision.reason)
            return Verdict(counted=counted, **decision.to_dict())

    @contextmanager
    def _verifier(self, chain: Chain, published: Published) -> Iterator[tuple[Verifier, bool]]:
        """The verifier that the chain asks for, and whether it sees the real counts."""
        named = next((link.ledger for link in chain.links if link.ledger is not None), None)
        ledger: Ledger = _Unspent(named or "none")
        with suppress(LedgerError):
            if named is not None and (real := self.open_ledger()) is not None and real.id == named:
                ledger = real
        roots = [each.root for each in published.lists]
        # A check belongs where the tool is. Here it would tell a client about the issuer's own files.
        checks = dict.fromkeys(BUILT_IN, lambda _: None)
        verifier = Verifier(roots, ledger=ledger, audience=chain.audience, clock=self._clock, checks=checks)
        verifier.update_revocations(published.lists[0])
        count_at_issuer(verifier, self._ask)
        try:
            yield verifier, chain.links[0].ledger == AT_THE_ISSUER or not isinstance(ledger, _Unspent)
        except InvalidToken as error:
            raise Problem("invalid_token", str(error)) from None
        except (LedgerError, DatabaseError):
            # Its message names a path or a host, which is not the caller's business.
            raise Problem("ledger_unavailable", "the chain's ledger cannot be read; try again") from None


def _summary(budget: Budget) -> BudgetSummary:
    fields = {key: show(value) if isinstance(value, Decimal) else value for key, value in budget._asdict().items()}
    return BudgetSummary.model_validate(fields)
