"""The answer to a call, as users get it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Any, NamedTuple

from .._decide.facts import Refusal
from .._decide.plan import Plan
from .._decide.sources import origins
from .._wire.errors import AmlaError, PolicyError
from .._wire.keys import PublicKey
from .._wire.link import Links
from .._wire.numbers import Number, spell, tidy
from .._words.denials import Denial, advice, opening
from .._words.parts import REDACTED, Words, is_redacted, render
from ..ledger.bill import Payment
from .books import Books

_MAX_MESSAGE = 2000

Reporter = Callable[[Books | None, Plan, Any, Callable[[], bool] | None], None]


class Charge(NamedTuple):
    """What one call took from one budget: 1 call if `param` is None, else that argument's value."""

    link: int
    capability: str
    param: str | None
    amount: Number


class Decision:
    """Whether a call is allowed, and why. It is true exactly if the call is allowed."""

    __slots__ = ()

    allowed: bool
    code: str  # "allowed", or the stable code of the denial.
    method: str  # The canonical name. Empty if there was no call, or no valid name.
    link: int | None  # The index of the link that refused, the root being 0.
    approvers: tuple[PublicKey, ...]  # With "approval_required": any one of these satisfies that link.
    unsourced: tuple[tuple[str, Any], ...] = ()  # If denied: each path and value that no source which was asked holds.

    @property
    def rule(self) -> str | None:
        """The rule that refused, such as "amount <= 100". If allowed, the last link's capability that paid."""
        return self._rule(())

    @property
    def reason(self) -> str:
        return self.describe()

    @property
    def paid_by(self) -> tuple[str, ...]:
        """The name of the capability that allowed the call in each link, root first. Empty if denied."""
        return ()

    @property
    def charges(self) -> tuple[Charge, ...]:
        """What `authorize` charged, or what it would have, after `check`."""
        return ()

    @property
    def labels(self) -> tuple[str, ...]:
        """The labels that `authorize` raised for the call, or that it would have, after `check`."""
        return ()

    def report(self, result: Any, *, cancelled: Callable[[], bool] | None = None) -> None:
        """Tells the chain's sources what the tool returned, as JSON values. Call it before the agent sees the result.

        It does nothing if the method fills no source. Raises `LedgerError`, and then no value was added.
        """
        raise PolicyError("only a call that `authorize` allowed has a result to report")

    def describe(self, redact: Collection[str] = ()) -> str:
        """`reason`, without the values of the arguments named in `redact`, at whatever depth they are."""
        raise NotImplementedError

    def _rule(self, redact: Collection[str]) -> str | None:
        raise NotImplementedError

    def to_dict(self, redact: Collection[str] = ()) -> dict[str, Any]:
        """The decision as JSON values. An amount that is not whole is decimal text, which keeps it exact."""
        return {
            "allowed": self.allowed,
            "code": self.code,
            "method": self.method,
            "link": self.link,
            "rule": self._rule(redact),
            "reason": self.describe(redact),
            "approvers": [key.to_text() for key in self.approvers],
            "paid_by": list(self.paid_by),
            "charges": [_charge_as_json(charge, redact) for charge in self.charges],
            **({"labels": list(labels)} if (labels := self.labels) else {}),
        }

    def __bool__(self) -> bool:
        return self.allowed

    def __str__(self) -> str:
        return self.reason

    def __repr__(self) -> str:
        return f"<Decision {self.code} {self.method}>"


def _charge_as_json(charge: Charge, redact: Collection[str]) -> dict[str, Any]:
    amount = charge.amount if isinstance(charge.amount, int) else spell(charge.amount)
    hidden = charge.param is not None and is_redacted(charge.param, redact)
    return {
        "link": charge.link,
        "capability": charge.capability,
        "param": charge.param,
        "amount": REDACTED if hidden else amount,
    }


class Allowed(Decision):
    """One is made for every call, so it keeps what was at hand and works out the rest when it is asked."""

    __slots__ = ("_books", "_payments", "_plan", "_report", "method")

    allowed = True
    code = "allowed"
    link = None
    approvers = ()

    def __init__(self, plan: Plan, payments: Sequence[Payment], books: Books | None, report: Reporter | None) -> None:
        """`payments` has one for each link first. `report` is None after a dry run."""
        self.method = plan.method
        self._plan = plan
        self._payments = payments
        self._books = books
        self._report = report

    @property
    def paid_by(self) -> tuple[str, ...]:
        clauses = self._plan.clauses
        return tuple([clauses[payment.payer].rule.name for payment in self._payments[: len(self._plan.capabilities)]])

    @property
    def charges(self) -> tuple[Charge, ...]:
        charges = []
        for payment in self._payments:
            if payment.debits and payment is not self._plan.raising:
                clause = self._plan.clauses[payment.payer]
                # An approval comes after the budgets among the debits, and is no charge.
                for counter, debit in zip(clause.counters, payment.debits, strict=False):
                    charges.append(Charge(clause.link.number, clause.rule.name, counter.path, tidy(debit.amount)))
        return tuple(charges)

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(sorted({name for _, name in self._plan.labels})) if self._plan.labels else ()

    def report(self, result: Any, *, cancelled: Callable[[], bool] | None = None) -> None:
        if self._report is None:
            return super().report(result)
        self._report(self._books, self._plan, result, cancelled)

    def describe(self, redact: Collection[str] = ()) -> str:
        return f"{self.method} is allowed"

    def _rule(self, redact: Collection[str]) -> str:
        return self._plan.clauses[self._payments[len(self._plan.capabilities) - 1].payer].rule.name


def fills_sources(decision: Decision) -> bool:
    """Whether `report` has any use for the result, which the gate would otherwise not decode."""
    return isinstance(decision, Allowed) and bool(origins(decision._plan.chain, decision.method))


class Refused(Decision):
    __slots__ = ("_advice", "_rule_words", "_words", "approvers", "code", "link", "method", "unsourced")

    allowed = False

    def __init__(
        self,
        code: str,
        method: str,
        words: Words,
        link: int | None = None,
        rule: Words | None = None,
        advice: Callable[[], Words] = list,
        approvers: tuple[PublicKey, ...] = (),
        unsourced: tuple[tuple[str, Any], ...] = (),
    ) -> None:
        self.code = code
        self.method = method
        self.link = link
        self.approvers = approvers
        self.unsourced = unsourced
        self._words = words
        self._rule_words = rule
        self._advice = advice  # It reads the whole chain, so it waits until someone reads the message.

    def describe(self, redact: Collection[str] = ()) -> str:
        return _clipped(render([*self._words, *self._advice()], redact))

    def _rule(self, redact: Collection[str]) -> str | None:
        return None if self._rule_words is None else _clipped(render(self._rule_words, redact))

    def __reduce__(self) -> tuple[Any, ...]:
        words = [*self._words, *self._advice()]
        return Refused, (
            self.code,
            self.method,
            words,
            self.link,
            self._rule_words,
            list,
            self.approvers,
            self.unsourced,
        )


def _clipped(text: str) -> str:
    return text if len(text) <= _MAX_MESSAGE else text[: _MAX_MESSAGE - 3] + "..."


def refused(refusal: Refusal, denial: Denial, links: Links, method: str) -> Refused:
    words = [opening(refusal, links, method), *denial.why]
    more = partial(advice, refusal.code, links, method)
    return Refused(refusal.code, method, words, refusal.link, denial.rule, more, denial.approvers, denial.unsourced)


class Denied(AmlaError):
    """A refused call. The message names the link, the rule and the value, and says what would be allowed."""

    def __init__(self, decision: Decision) -> None:
        Exception.__init__(self, decision)
        self.decision = decision
        self.code = decision.code

    @property
    def link(self) -> int | None:
        """The index of the link that refused, the root being 0. None if no single link did."""
        return self.decision.link

    @property
    def rule(self) -> str | None:
        return self.decision.rule

    @property
    def approvers(self) -> tuple[PublicKey, ...]:
        return self.decision.approvers

    def __str__(self) -> str:
        return self.decision.reason
