"""Vectors for denies, asks, shared budgets and originals."""

from tests.caps import forge as f
from tests.caps.forge import NOW, cap, label, public, root, talk
from tests.caps.vectors_base import call, offer, raise_label, remote, vector, verify

OUT, ASK, UNMET, NO, FULL = "budget_exhausted", "approval_required", "constraint_failed", "forbidden", "ledger_full"
FIRST, SECOND = [public("approver")], [public("second approver")]


def vectors():
    return [*_denies(), *_order(), *_asks(), *_budgets(), *_by(), *_originals()]


def _denies():
    yield vector(
        "a rule with several patterns",
        root(cap(["a", "b/*"], max_calls=2)),
        call(method="a", paid_by=["a, b/*"]),
        call(method="b", expect="method_not_allowed", link=0),
        call(method="b/c"),
        call(method="a", expect=OUT, link=0),
    )
    parent = root(cap("pay"), cap(), denies=[cap(["pay", "give"], [f.GT, "n", 5], [f.EQ, "to", "spy"]), cap("wipe")])
    yield vector(
        "no capability and no further link voids a deny",
        [parent, parent.then(cap(), denies=[cap("pay")])],
        call({"n": 6, "to": "spy"}, NO, link=0),
        call({"n": "6", "to": ["spy"]}, NO, "give", link=0),
        call({"n": 5, "to": "spy"}),
        call({"n": 6}),
        call({"n": 6, "to": "spy"}, method="other"),
        call({}, NO, "wipe", 1, link=0),
        call({}, NO, token=1, link=1),
        call({"n": 6, "to": "spy"}, NO, token=1, link=0),
    )
    yield vector(
        "a link that only denies allows nothing", root(denies=[cap("other")]), call(expect="method_not_allowed", link=0)
    )
    yield vector(
        "a deny works without a ledger",
        root(cap(), denies=[cap("pay")]),
        call(expect=NO, link=0),
        call(method="a"),
        ledger=None,
    )
    chain = root(cap(max_calls=1), denies=[cap("pay")])
    yield vector(
        "a forbidden remote call spends only its proof",
        chain,
        remote(chain.proof("pay", {}), expect=NO, link=0),
        remote(chain.proof("pay", {}), expect="proof_replayed"),
        call(method="other"),
    )


def _order():
    """Each fault is in a link of its own, and the one that is blamed first is in the last link."""

    def when(name, **fields):
        return cap("pay", [f.EXISTS, name], **fields)

    seen = {"labels": [label("seen")], **talk()}
    chain = root(cap(), asks=[when("ask", approvers=FIRST)])
    chain = chain.then(cap(), budgets=[when("room", max_calls=9, max_total=[["a", 1], ["b", 1]], by="room")])
    chain = chain.then(cap(), budgets=[when("out", max_calls=0)])
    chain = chain.then(cap(), budgets=[when("late sum", max_total=[["n", 1]], after=["seen"])], **seen)
    chain = chain.then(cap(), denies=[when("late deny", after=["seen"])], **seen)
    chain = chain.then(cap(), budgets=[when("sum", max_total=[["n", 1]])])
    chain = chain.then(cap(), denies=[when("deny")])
    chain = chain.then(cap("pay", [f.NOT_EXISTS, "unmet"]))
    faults = [("ask", ASK, "C5"), ("room", FULL, "C5"), ("out", OUT, "C5"), ("late sum", UNMET, "C5")]
    faults += [("late deny", NO, "C5"), ("sum", UNMET, "C4"), ("deny", NO, "C4"), ("unmet", UNMET, "C4")]
    actions = [
        call({"a": 0, "b": 0} | {name: 1 for name, *_ in faults[: link + 1]}, code, step=step, link=link)
        for link, (_, code, step) in enumerate(faults)
    ]
    yield vector("the order of the codes in C4 and C5", chain, raise_label("seen"), *actions, call(), quota=2)
    spent, none = cap(max_calls=0), cap(approvers=FIRST)
    yield vector(
        "within one row the first link is named, whatever the kind of its rule",
        [
            root(cap(), budgets=[spent]).then(spent),
            root(spent).then(cap(), budgets=[spent]),
            root(cap(), asks=[none]).then(none),
            root(none).then(cap(), asks=[none]),
        ],
        *(call(expect=code, token=token, link=0) for token, code in enumerate((OUT, OUT, ASK, ASK))),
    )


def _asks():
    large = {"n": 6}
    chain = root(cap(), asks=[cap("pay", [f.GT, "n", 5], approvers=FIRST + SECOND)])
    approval = chain.approval("pay", large, "second approver")
    small = chain.approval("pay", {"n": 5})
    yield vector(
        "an ask applies unless a test fails",
        chain,
        call({"n": 5}, approvals=[small]),
        call(),
        call(large, ASK, link=0),
        call({"n": "5"}, ASK, link=0),
        call(large, ASK, approvals=[chain.approval("pay", large, "stranger")], link=0),
        call(large, approvals=[approval], paid_by=["**"]),
        call(large, ASK, approvals=[approval], link=0),
    )
    chain = root(cap(approvers=FIRST), asks=[cap(approvers=FIRST)]).then(
        cap(), asks=[cap(approvers=FIRST), cap(approvers=SECOND)]
    )
    first, again, second = (
        chain.approval("pay", {}),
        chain.approval("pay", {}, nonce=1),
        chain.approval("pay", {}, "second approver"),
    )
    yield vector(
        "every ask needs its approval, and one approval serves all that name its signer",
        chain,
        call(expect=ASK, approvals=[second], link=0),
        call(expect=ASK, approvals=[first], link=1),
        call(approvals=[first, again, second]),
        call(expect=ASK, approvals=[first, again, second], link=1),
        call(approvals=[first, again, chain.approval("pay", {}, "second approver", nonce=1)]),
    )
    chain = root(cap(), asks=[cap(approvers=FIRST)], denies=[cap("pay")])
    yield vector("no approval voids a deny", chain, call(expect=NO, approvals=[chain.approval("pay", {})], link=0))


def _budgets():
    shared = root(
        cap("pay", max_calls=1), cap(), budgets=[cap(["pay", "give"], max_total=[["n", 10]]), cap(max_calls=4)]
    )
    yield vector(
        "every shared budget that applies pays, whichever capability does",
        [shared, shared.then(cap())],
        call({"n": 4}, paid_by=["pay"]),
        call({"n": 4}, paid_by=["**"]),
        call({"n": 3}, OUT, "give", 1, link=0),
        *(call(wrong, UNMET, link=0) for wrong in ({}, {"n": -1}, {"n": "1"}, {"n": True})),
        call({"n": 2}, method="give", token=1),
        call(method="other"),
        call({"n": 0}, OUT, link=0),
    )
    yield vector(
        "a shared budget counts the calls that do not fail its tests",
        root(cap(), budgets=[cap("pay", [f.EQ, "kind", "gift"], max_total=[["n", 2]], per=60)]),
        call({"kind": "wage"}),
        call({"kind": "gift", "n": 1}),
        call({"kind": 7, "n": 1}),
        call({"kind": "gift", "n": 1}, OUT, link=0),
        call({"kind": "gift", "n": 2}, now=NOW + 60),
    )
    yield vector(
        "rules of two kinds, and at two positions, count apart",
        root(cap(max_calls=2), budgets=[cap(max_calls=2), cap(max_calls=2)]),
        call(),
        call(),
        call(expect=OUT, link=0),
    )
    hourly = cap("pay", max_calls=2, per=3600)
    yield vector(
        "a pool's shared budget goes by its name, and not by its position",
        [
            root(hourly, budgets=[hourly], pool="p"),
            root(cap(), budgets=[cap("other", max_calls=1, per=60), hourly], pool="p"),
            root(hourly, pool="p"),
            root(cap(), budgets=[cap("pay", max_calls=1, per=3600, by="x")], pool="p"),
        ],
        call(),
        call(token=1),
        call(expect=OUT, token=1, link=0),
        call(token=2),
        call({"x": "calls"}, token=3),
    )


def _by():
    def each(**fields):
        return cap("pay", by="to", **fields)

    parent = root(cap(), budgets=[each(max_calls=1)])
    distinct = ["ann", "Ann", "", "1", 1, True, "true", False, 0, 0.5, "5e-1", 1e23]
    yield vector(
        "each value of by has its own counter",
        [parent, parent.then(cap())],
        *(call({"to": value}) for value in distinct),
        *(call({"to": value}, OUT, token=1, link=0) for value in [*distinct, 1.0, -0.0, 10**23]),
        *(call(wrong, UNMET, link=0) for wrong in ({}, {"to": None}, {"to": ["bob"]}, {"to": {}})),
    )
    yield vector(
        "by with a sum, a period and a budget over all",
        root(cap(), budgets=[cap(by="to/id", max_total=[["n", 5]], per=60), cap(max_total=[["n", 14]])]),
        call({"to": {"id": 1}, "n": 5}),
        call({"to": {"id": 1}, "n": 1}, OUT, link=0),
        call({"to": {"id": 2}, "n": 5}),
        call({"to": {"id": 3}, "n": 5}, OUT, link=0),
        call({"to": {"id": 1}, "n": 4}, now=NOW + 60),
    )
    parent = root(cap(), budgets=[each(max_calls=2)])
    yield vector(
        "each last link has its own room for new values",
        [parent.then(cap()), parent.then(cap(), holder="sibling")],
        call({"to": "a"}),
        call({"to": "b"}),
        call({"to": "c"}, FULL, link=0),
        call({"to": "a"}),
        call({"to": "c"}, token=1),
        call({"to": "c"}),
        call({"to": "c"}, OUT, token=1, link=0),
        quota=2,
    )
    yield vector(
        "a value takes room for each of its counters, even with a sum of 0, until the period ends",
        root(cap(), budgets=[each(max_total=[["a", 9], ["b", 9]], per=60)]),
        *(call({"to": value, "a": 0, "b": 0}) for value in (1, 1, 2, 2)),
        call({"to": 3, "a": 0, "b": 0}, FULL, link=0),
        call({"to": 3, "a": 0, "b": 0}, now=NOW + 60),
        quota=5,
    )
    # Each child adds two rows to the annex, its value's counter and its room.
    parent = root(cap("other", max_calls=9), cap(), budgets=[each(max_calls=2)])
    yield vector(
        "a full annex takes no room from a plain budget or another tree",
        [*(parent.then(cap(), nonce=n) for n in range(11)), root(cap(), budgets=[each(max_calls=2)])],
        *(call({"to": n}, token=n) for n in range(10)),
        call({"to": 10}, FULL, token=10),
        call({"to": 0}, token=10),
        call(method="other", token=10),
        call({"to": 10}, token=11),
        quota=1,
    )


def _originals():
    def first(**more):
        return root(cap("pay", max_calls=2), cap(), budgets=[cap("give", max_calls=1, by="to")], **more)

    end = NOW + 9000
    name = {1: f.sha256(b"an original"), 2: end}
    early, late = first(original=name, expires=NOW + 10), first(original=name, expires=end, signer="second root")
    yield vector(
        "links with one original share its counters, also across roots",
        [early, late, first(original=name | {1: bytes(32)}, expires=end), first()],
        call(paid_by=["pay"]),
        call({"to": "ann"}, method="give"),
        call(token=2, paid_by=["pay"], now=NOW + 3000),
        call(token=3, paid_by=["pay"]),
        call(token=1, paid_by=["pay"]),
        call(token=1, paid_by=["**"]),
        call({"to": "ann"}, OUT, "give", 1, link=0),
        roots=["root", "second root"],
    )
    real = root(cap(max_calls=2), expires=end)
    copy = root(cap(max_calls=2), original={1: real.ids[0], 2: end}, expires=end)
    other = root(cap(max_calls=2), original={1: real.ids[0], 2: end}, expires=end, nonce=1)
    yield vector(
        "a copy goes on from its original's count",
        [real, copy],
        call(),
        call(token=1),
        call(expect=OUT, link=0),
        call(expect=OUT, token=1, link=0),
    )
    yield vector(
        "revoking a copy spares the others, and revoking the original spares none",
        [real, copy, other.then(cap())],
        offer(f.revocations(copy.ids)),
        call(expect="revoked", token=1, link=0),
        call(),
        call(token=2),
        offer(f.revocations(real.ids, 2)),
        *(call(expect="revoked", token=token, link=0) for token in range(3)),
        verify("holder 0", "revoked", token=1, step="11"),
    )
    yield vector(
        "the copies of an original are one tree",
        [copy.then(cap(max_calls=1)), other.then(cap(max_calls=1)), other],
        call(),
        call(expect=FULL, token=1),
        call(token=2),
        quota=2,
    )
    hourly = cap(max_calls=1, per=3600)
    yield vector(
        "a pool comes before an original",
        [
            root(hourly, pool="p", original=name, expires=end),
            root(hourly, pool="p"),
            root(hourly, original=name, expires=end),
        ],
        call(),
        call(expect=OUT, token=1, link=0),
        call(token=2),
    )
