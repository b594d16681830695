"""The rows that one transaction of a stored ledger has locked and read, with the charges that it makes on them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable

from .._wire.numbers import Number, add
from ._sql import Statement
from ._sweeping import refuse_if_swept
from .bill import Bill, Debit, Payment, choose, debits_of, missing_rows, still_due


class Tree:
    """How many rows a tree has in the database, and the latest end of one that was dropped."""

    __slots__ = ("row_count", "swept_until")

    def __init__(self, row_count: int, swept_until: float) -> None:
        self.row_count = row_count
        self.swept_until = swept_until


class Sheet:
    """Each charge sees those before it, and one that raises leaves no trace. They share one commit.

    `make_room` is given a tree's name, the tree, how many more rows it must take, and one of those rows.
    """

    def __init__(
        self, spent: dict[bytes, Number], trees: dict[bytes, Tree], make_room: Callable[[bytes, Tree, int, Debit], None]
    ) -> None:
        self.spent = spent
        self.changed: dict[bytes, tuple[bytes, int]] = {}
        """The owner and the end of each row that must be written."""
        self.added: Counter[bytes] = Counter()
        """How many of those rows are new to each tree."""
        self.also: list[Statement] = []
        """Statements of the caller's own, which are committed with the charges."""
        self._trees = trees
        self._make_room = make_room

    def charge(self, bill: Bill) -> list[Payment]:
        """Raises `Shortfall` or `LedgerError`."""
        chosen = choose(bill, self.spent)
        self.enter(bill, still_due(bill, chosen, self.spent))
        return chosen

    def enter(self, bill: Bill, due: list[Payment]) -> None:
        """Adds these debits whatever their limits, if their trees have room. Raises `LedgerError`."""
        debits, added = debits_of(due), {}
        for owner, missing in missing_rows(bill, due, self.spent).items():
            tree = self._trees[owner]
            refuse_if_swept(missing.values(), tree.swept_until)
            if new := [row for key, row in missing.items() if key in debits]:
                self._make_room(owner, tree, self.added[owner] + len(new), new[0])
                added[owner] = len(new)
        self.added.update(added)
        for key, debit in debits.items():
            self.spent[key] = add(self.spent.get(key, 0), debit.amount)
            self.changed.setdefault(key, (bill.owner(debit), debit.expires))
