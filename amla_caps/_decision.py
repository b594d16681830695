"""The answer to a call, and what is left of a budget."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from ._keys import PublicKey
from ._values import Number, show, tidy
from ._words import REDACTED, Words, is_redacted, render

if TYPE_CHECKING:
    from .ledger._base import Option

_MAX_MESSAGE = 2000


class Charge(NamedTuple):
    """What one call took from one budget: 1 call if `param` is None, else that argument's value."""

    link: int
    capability: str
    param: str | None
    amount: Number


class Budget(NamedTuple):
    """One budget: of calls if `param` is None, else of that argument's sum. `renews_at` is in Unix seconds."""

    link: int
    capability: str
    param: str | None
    limit: Number
    spent: Number
    left: Number
    per: int | None
    renews_at: int | None


class Decision:
    """Whether a call is allowed, and why. It is true exactly if the call is allowed."""

    __slots__ = ()

    allowed: bool
    code: str  # "allowed", or the stable code of the denial.
    method: str  # The canonical name. Empty if there was no call, or no valid name.
    link: int | None  # The index of the link that refused, the root being 0.
    approvers: tuple[PublicKey, ...]  # With "approval_required": any one of these satisfies that link.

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

    def describe(self, redact: Collection[str] = ()) -> str:
        """`reason`, without the values of the arguments named in `redact`, at whatever depth they are."""
        raise NotImplementedError

    def _rule(self, redact: Collection[str]) -> str | None:
        raise NotImplementedError

    def to_dict(self, redact: Collection[str] = ()) -> dict[str, Any]:
        """The decision as JSON values. An amount that is not whole is decimal text, which keeps it exact."""
        charges = []
        for charge in self.charges:
            amount = charge.amount if isinstance(charge.amount, int) else show(charge.amount)
            hidden = charge.param is not None and is_redacted(charge.param, redact)
            charges.append({**charge._asdict(), "amount": REDACTED if hidden else amount})
        return {
            "allowed": self.allowed,
            "code": self.code,
            "method": self.method,
            "link": self.link,
            "rule": self._rule(redact),
            "reason": self.describe(redact),
            "approvers": [key.to_text() for key in self.approvers],
            "paid_by": list(self.paid_by),
            "charges": charges,
        }

    def __bool__(self) -> bool:
        return self.allowed

    def __str__(self) -> str:
        return self.reason

    def __repr__(self) -> str:
        return f"<Decision {self.code} {self.method}>"


class Allowed(Decision):
    """Made on every call, so it holds what the evaluator had at hand and works the rest out when asked."""

    __slots__ = ("_picks", "method")

    allowed = True
    code = "allowed"
    link = None
    approvers = ()

    def __init__(self, method: str, picks: Sequence[Option]) -> None:
        self.method = method
        self._picks = picks

    @property
    def paid_by(self) -> tuple[str, ...]:
        return tuple([rule.name for rule, _ in self._picks])

    @property
    def charges(self) -> tuple[Charge, ...]:
        # An approval comes after the budgets among the debits, and is no charge.
        return tuple(
            [
                Charge(index, rule.name, counter.path, tidy(debit[1]))
                for index, (rule, debits) in enumerate(self._picks)
                if debits
                for counter, debit in zip(rule.counters, debits, strict=False)
            ]
        )

    def describe(self, redact: Collection[str] = ()) -> str:
        return f"{self.method} is allowed"

    def _rule(self, redact: Collection[str]) -> str:
        name: str = self._picks[-1][0].name
        return name


class Refused(Decision):
    __slots__ = ("_advice", "_rule_words", "_words", "approvers", "code", "link", "method")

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
    ) -> None:
        self.code = code
        self.method = method
        self.link = link
        self.approvers = approvers
        self._words = words
        self._rule_words = rule
        self._advice = advice  # Reads the whole chain, so it waits until someone reads the message.

    def describe(self, redact: Collection[str] = ()) -> str:
        return _clipped(render([*self._words, *self._advice()], redact))

    def _rule(self, redact: Collection[str]) -> str | None:
        return None if self._rule_words is None else _clipped(render(self._rule_words, redact))

    def __reduce__(self) -> tuple[Any, ...]:
        words = [*self._words, *self._advice()]
        return Refused, (self.code, self.method, words, self.link, self._rule_words, list, self.approvers)


def _clipped(text: str) -> str:
    return text if len(text) <= _MAX_MESSAGE else text[: _MAX_MESSAGE - 3] + "..."
