"""Vectors for labels, sources and the conversations that keep them."""

from tests.caps import forge as f
from tests.caps.forge import NOW, cap, label, public, root, source, talk
from tests.caps.vectors_base import call, raise_label, remote, trust, vector

OUT, ASK, UNMET = "budget_exhausted", "approval_required", "constraint_failed"
CAPABILITIES = [cap(["find", "list", "read", "post"]), cap("mail", [f.FROM, "to", "known"])]


def vectors():
    return [*_labels(), *_sources(), *_conversations(), *_quotas(), *_sweeps()]


def declaring(parent=None, serial=0, end=NOW + 86400, origins=(("find", "*"),), **more):
    """A link under which read forbids post, and find says who may get mail."""
    declared = {"sources": [source("known", *origins)], "labels": [label("seen", "read")], **talk(serial, end)}
    return (parent or f.Forged()).then(*CAPABILITIES, denies=[cap("post", after=["seen"])], **declared, **more)


def barred(token=0, link=0, method="post", **more):
    return call(expect="forbidden", method=method, token=token, link=link, step="C5", **more)


def found(result, token=0, method="find", **more):
    return call(method=method, token=token, result=result, **more)


def mails(to, token=0, **more):
    return call({"to": to}, method="mail", token=token, **more)


def unknown(to, token=0, link=0, **more):
    return mails(to, token, expect=UNMET, link=link, **more)


def _labels():
    top = declaring()
    family = [top, top.then(cap("read", [f.EXISTS, "url"])), top.then(cap(), holder="sibling")]
    yield vector(
        "an allowed call raises a label for the whole tree, and a denied one does not",
        family,
        call(method="read", token=1, expect=UNMET, link=1),
        call(method="post"),
        call({"url": "a"}, method="read", token=1),
        barred(),
        barred(2),
        call(method="read"),
        barred(now=NOW + 86399),
    )
    yield vector("the host raises a label", family, raise_label("seen", 2), raise_label("seen"), barred(), barred(2))
    yield vector("a remote call raises a label", top, remote(top.proof("read", {}), method="read"), barred())
    labels = [label("a", ["a/*", "both"]), label("b", ["b", "both"]), label("by-host")]
    two = [
        root(
            cap(),
            denies=[cap(["post", "both"], after=["a", "b"]), cap("wipe", after=["by-host"])],
            labels=labels,
            **talk(n),
        )
        for n in range(2)
    ]
    yield vector(
        "after needs all of its labels, and a call is not bound by those that it raises",
        two,
        call(method="a/1"),
        call(method="post"),
        call(method="b"),
        barred(),
        call(method="both", token=1),
        barred(1, method="both"),
        call(method="wipe"),
        raise_label("by-host"),
        barred(method="wipe"),
    )
    chain = root(
        cap(),
        asks=[cap("post", approvers=[public("approver")], after=["seen"])],
        budgets=[cap("read", max_total=[["n", 1]], after=["seen"])],
        labels=[label("seen", "read")],
        **talk(),
    )
    approval = chain.approval("post", {})
    yield vector(
        "after holds back an ask and a shared budget",
        chain,
        call(method="post", approvals=[approval]),
        call(method="read"),
        call(method="read", expect=UNMET, step="C5", link=0),
        call({"n": 1}, method="read"),
        call({"n": 1}, OUT, "read", link=0),
        call(method="post", expect=ASK, link=0),
        call(method="post", approvals=[approval]),
    )
    yield vector(
        "a call that C5 denies raises nothing",
        [top.then(cap(max_calls=0)), top.then(cap(approvers=[public("approver")])), top],
        call(method="read", expect=OUT, link=1),
        call(method="read", expect=ASK, token=1, link=1),
        call(method="post", token=2),
    )


def _sources():
    top = declaring()
    child = top.then(cap())
    family = [top, child, child.then(cap()), top.then(cap(), holder="sibling")]
    yield vector(
        "a value counts for its link and below, never above or beside",
        family,
        unknown("ann", 1),
        found(["ann"], 1),
        *(mails("ann", token) for token in (1, 2)),
        *(unknown("ann", token) for token in (0, 3)),
        found(["bob"]),
        *(mails("bob", token) for token in range(4)),
    )
    yield vector(
        "only texts and numbers are stored, and exactly",
        top,
        found(["ann", "", 1.0, 0.5, "2", True, None, ["bob"], {"a": "eve"}]),
        *map(mails, ("ann", "", 1, 0.5, "2")),
        *map(unknown, ("Ann", "ann ", "1", 2, "5e-1", True, ["ann"], "bob", "eve")),
    )
    yield vector(
        "each origin takes from its own methods, at its own path",
        declaring(origins=[(["find", "list"], "rows/*/to"), ("list", "0"), "read"]),
        found({"rows": [{"to": "a", "cc": "x"}, {}, 1, {"to": "b"}]}),
        found(["x"]),
        found(["c", "x"], method="list"),
        found("d", method="read"),
        found(["x"], method="read"),
        found({"rows": [{"to": "x"}]}, method="post", expect="forbidden", step="C5", link=0),
        *map(mails, "abcd"),
        unknown("x"),
    )
    yield vector(
        "a remote call's result is reported",
        top,
        remote(top.proof("find", {}), method="find", result=["ann"]),
        mails("ann"),
    )
    sources = [source("known", ("find", "*"), given=["me"]), source("other", ("list", "*"))]
    stranger = [f.NOT, "to", [f.FROM, "known"]]
    yield vector(
        "a source in a deny and within links",
        root(
            cap(["find", "list", "mail"]),
            cap("post", [f.LINKS, "text", [f.FROM, "known"]]),
            denies=[cap("mail", stranger)],
            sources=sources,
            **talk(),
        ),
        mails("me"),
        found(["a.example"], method="list"),
        mails("a.example", expect="forbidden", link=0),
        call({"text": "See a.example."}, UNMET, "post", link=0),
        found(["a.example"]),
        mails("a.example"),
        call({"text": "See a.example."}, method="post"),
        call({"text": "See a.example/b."}, UNMET, "post", link=0),
        call(method="mail"),
        call(method="mail", defaults={"to": "spy"}, expect="forbidden", link=0),
    )
    lower = declaring(top, 1, origins=[(["find", "list"], "*")])
    yield vector(
        "two links with a source of one name each keep their own",
        [top, lower],
        found(["ann"]),
        unknown("ann", 1, link=1),
        found(["bob"], 1, "list"),
        unknown("bob", 1, link=0),
        found(["eve"], 1),
        mails("eve", 1),
        unknown("eve"),
    )


def _conversations():
    def apart(name, first, second, link=0):
        return vector(
            name,
            [first, second],
            found(["ann"]),
            call(method="read"),
            unknown("ann", 1, link),
            call(method="post", token=1),
        )

    def together(name, first, second, link=0, between=()):
        actions = found(["ann"]), call(method="read"), *between, mails("ann", 1, now=NOW + 3000), barred(1, link)
        return vector(name, [first, second], *actions)

    top, plain = declaring(expires=NOW + 10), root(cap())
    yield apart("another id is another conversation", top, declaring(serial=1))
    yield apart("another end is another conversation", top, declaring(end=NOW + 86401))
    yield apart("a holder is not the root", top, declaring(plain), 1)
    yield apart("another holder is another signer", declaring(plain), declaring(root(cap(), holder="sibling")), 1)
    yield together("a renewal goes on with the conversation", top, declaring(holder="sibling"))
    yield together(
        "every root counts as one signer", top, declaring(signer="second root"), between=[trust("second root")]
    )
    yield together(
        "a holder renews its own conversation", declaring(plain, expires=NOW + 10), declaring(plain, nonce=1), 1
    )
    yield together(
        "a holder renews its conversation under a new parent", declaring(plain), declaring(root(cap(), nonce=1)), 1
    )
    yield vector(
        "a renewal does not bring a delegate's values along",
        [top.then(cap()), declaring().then(cap())],
        found(["ann"]),
        mails("ann"),
        unknown("ann", 1),
    )
    top = declaring()
    thief = top.then(cap(), sources=[source("known", "list")], labels=[label("seen", "list")], **talk())
    yield vector(
        "a holder that copies the id reaches only its own rows",
        [top, thief],
        found("spy", 1, "list"),
        unknown("spy"),
        unknown("spy", 1),
        call(method="post"),
    )
    parent = root(cap("read", max_calls=1), cap("post"))
    yield vector(
        "conversations share their parent's budget and nothing else",
        [declaring(parent, serial) for serial in range(2)],
        call(method="read"),
        call(method="read", token=1, expect=OUT, link=0),
        call(method="post", token=1),
        barred(0, 1),
    )


def _quotas():
    parent = root(cap())
    yield vector(
        "a conversation stores values up to the quota, and starves no other",
        [declaring(parent), declaring(parent, 1)],
        found(["a", "a", "b"]),
        found(["b", "c", "d"]),
        *map(mails, "abc"),
        unknown("d", link=1),
        call(method="read"),
        found(["d"], 1),
        mails("d", 1),
        quota=3,
    )
    sources = [source("first", ("find", "1/*"), ("find", "0/*")), source("known", ("find", "2/*"))]
    yield vector(
        "values are taken by source, origin and result",
        root(*CAPABILITIES, cap("pay", [f.FROM, "to", "first"]), sources=sources, **talk()),
        found([["b", "c"], ["a"], ["d"]]),
        call({"to": "a"}),
        call({"to": "b"}),
        call({"to": "c"}, UNMET, link=0),
        unknown("d"),
        quota=2,
    )
    # 400 origins that find 1,250 results each take 2,000,000 steps, and a text of 64 characters takes one more.
    sources = [source(f"s{n}", *[("find", "many/*")] * 16) for n in range(25)]
    sources += [source("known", ("find", "first"), ("find", "second"))]
    yield vector(
        "an origin is left out once those before it have taken too many steps",
        root(*CAPABILITIES, sources=sources, **talk()),
        found({"many": [True] * 1249 + ["a" * 63], "first": "a", "second": "b"}),
        mails("a"),
        unknown("b"),
        found({"many": [True] * 1249 + ["a" * 64], "first": "c"}),
        unknown("c"),
    )


def twenty_labels(serial, end):
    """With a quota of 1, one read fills the annex of the pool."""
    labels = [label(f"n{n}", "read") for n in range(20)]
    return root(cap(), denies=[cap("post", after=["n0"])], labels=labels, pool="p", expires=end, **talk(serial, end))


def _sweeps():
    early, late = twenty_labels(0, NOW + 100), twenty_labels(1, NOW + 9000)
    yield vector(
        "a label that finds no room denies its call, and a dropped one never reads as not raised",
        [early, late],
        call(method="read"),
        call(method="read"),
        call(method="read", token=1, expect="ledger_full"),
        call(method="post", token=1),
        call(method="read", token=1, expect="ledger_full", now=NOW + 159),
        call(method="read", token=1, now=NOW + 160),
        call(method="post", expect="ledger_unavailable", now=NOW),
        call(method="other"),
        barred(1),
        quota=1,
    )
    short = root(cap(), budgets=[cap("pay", max_calls=1, per=60)], pool="p")
    yield vector(
        "a dropped counter never starts again from zero",
        short,
        call(),
        call(now=NOW + 3600),
        call(expect="ledger_unavailable", now=NOW),
        quota=1,
    )
