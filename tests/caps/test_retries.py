"""A charge that has a name debits each row once, on every ledger."""

import time

import pytest

from amla_caps import LedgerError, MemoryLedger, open_ledger
from amla_caps.ledger.bill import Bill, Debit, Once, Payment, Shortfall
from tests.postgres import postgres, postgres_url  # noqa: F401

NOW = int(time.time())
END = NOW + 3600


@pytest.fixture(params=["memory", "sqlite", pytest.param("postgres", marks=pytest.mark.full)])
def ledger(request, tmp_path):
    if request.param == "memory":
        return MemoryLedger(quota=2)
    place = tmp_path / "ledger.db" if request.param == "sqlite" else request.getfixturevalue("postgres_url")
    return open_ledger(place, quota=2)


def charge(ledger, name, *demands, until=END):
    ways = [[Payment(n, [Debit(key, 4, limit, END)]) for n, (key, limit) in enumerate(each)] for each in demands]
    return [payment.payer for payment in ledger._charge(Bill(b"tree", ways, Once(name, until)), NOW)]


def test_a_retry_is_paid_as_before_although_it_used_up_the_budget(ledger):
    either = [(b"a", 4), (b"b", 4)]
    assert [charge(ledger, name, either) for name in (b"1", b"1", b"2", b"1", b"2")] == [[0], [0], [1], [0], [1]]
    with pytest.raises(Shortfall):
        charge(ledger, b"3", either)
    assert ledger._read([b"a", b"b"]) == {b"a": 4, b"b": 4}


def test_a_retry_under_one_more_budget_is_charged_to_that_alone_and_must_fit_it(ledger):
    charge(ledger, b"1", [(b"a", 100)])
    with pytest.raises(Shortfall):
        charge(ledger, b"1", [(b"a", 100)], [(b"b", 3)])
    charge(ledger, b"1", [(b"a", 100)], [(b"b", 4)])
    assert ledger._read([b"a", b"b"]) == {b"a": 4, b"b": 4}


def test_receipts_have_a_quota_of_their_own(ledger):
    for number in range(40):
        charge(ledger, bytes([number]), [(b"a", 1000)])
    with pytest.raises(LedgerError, match="40 receipts"):
        charge(ledger, b"one more", [(b"a", 1000)])
    ledger._charge(Bill(b"tree", [[Payment(0, [Debit(b"b", 1, 1, END), Debit(b"c", 1, 1, END, True)])]]), NOW)
    assert ledger._read([b"a", b"b"]) == {b"a": 160, b"b": 1}


def test_a_receipt_covers_its_own_amount_alone_but_in_any_period(ledger):
    def charge_of(amount, period):
        debit = Debit(bytes(32) + bytes([period]), amount, 10, END)
        ledger._charge(Bill(b"tree", [[Payment(0, [debit])]], Once(b"1", END)), NOW)

    charge_of(1, 0)
    with pytest.raises(Shortfall):
        charge_of(10, 0)
    charge_of(1, 1)
    assert ledger._read([bytes(33), bytes(32) + b"\1"]) == {bytes(33): 1}
