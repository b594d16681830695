"""Vectors for clients and subjects, for renewable chains, and for the approvals of journalled calls."""

from tests.caps import forge as f
from tests.caps.forge import NOW, cap, label, public, root, source, talk
from tests.caps.vectors_base import action, call, offer, vector, verify
from tests.caps.vectors_fields import link, malformed
from tests.caps.vectors_tokens import good

OUT, ASK, INVALID = "budget_exhausted", "approval_required", "invalid_approval"
HOUR, DAY = 3600, 86400
RUN = bytes(range(16))


def renewals():
    return [*_fields(), *_lasting()]


def issued(hour=0, *rules, **more):
    """The first link that a holder is given in that hour."""
    fields = {"pool": "p", "renewal": DAY, "expires": NOW + (hour + 1) * HOUR} | more
    return root(*rules or [cap()], **{name: value for name, value in fields.items() if value is not None})


def _fields():
    yield good("a client", link(client="bot"))
    yield good("a client and a subject", link(client="b" * 256, subject="\U0001f600" * 512))
    yield good("a renewal of a second", link(pool="p", renewal=1))
    yield good("a renewal of 366 days", link(pool="p", renewal=366 * DAY))
    for name, chain in {
        "an empty client": link(client=""),
        "a client of 257 characters": link(client="b" * 257),
        "an empty subject": link(client="bot", subject=""),
        "a subject of 513 characters": link(client="bot", subject="s" * 513),
        "a subject in bytes": link(client="bot", subject=b"ann"),
        "a subject with no client": link(subject="ann"),
        "a client in a second link": link().then(cap(), client="bot"),
        "a subject in a second link": link(client="bot").then(cap(), subject="ann"),
        "a renewal in a second link": issued().then(cap(), renewal=DAY),
        "a renewal with no pool": link(renewal=DAY),
        "a renewal of 0": link(pool="p", renewal=0),
        "a renewal past 366 days": link(pool="p", renewal=366 * DAY + 1),
        "a second link that outlasts the renewal": issued().then(cap(), expires=NOW + HOUR + DAY + 1),
        "a third link that outlasts the renewal": issued().then(cap()).then(cap(), expires=NOW + HOUR + DAY + 1),
        "an original in a renewable link": issued().then(cap(), original={1: bytes(32), 2: NOW + DAY}),
        "key 21 in a link": link(edit=lambda fields: fields | {21: 1}),
    }.items():
        yield malformed(name, chain)
    yield good(
        "links that last as long as the renewal allows", issued().then(cap(), expires=NOW + HOUR + DAY).then(cap())
    )


def _lasting():
    twice, later = cap(max_calls=2), NOW + HOUR + 600
    early, late = issued().then(twice), issued(1, signer="second root").then(twice)
    yield vector(
        "a link that is signed again keeps its counters, also across roots",
        [early, late],
        verify("holder 1", token=1, link_ids=[late.ids[0].hex(), early.known_as[1].hex()]),
        call(),
        call(expect="expired", link=0, now=later),
        call(token=1),
        call(expect=OUT, token=1, link=1),
        roots=["root", "second root"],
    )
    others = [
        issued().then(twice, nonce=1),
        issued().then(twice, expires=NOW + DAY - 1),
        issued().then(cap(), holder="sibling").then(twice, holder="holder 1"),
        issued(holder="stranger").then(twice),
        issued(pool="q").then(twice),
        issued(renewal=None).then(twice),
    ]
    yield vector(
        "another payload, signer or pool, or no renewal, gives other counters and another revocation",
        [early, *others],
        *[call()] * 2,
        *(call(token=token) for token in range(1, 7) for _ in range(2)),
        offer(f.revocations([chain.known_as[-1] for chain in others])),
        call(expect=OUT, link=1),
        *(call(expect="revoked", token=token) for token in range(1, 7)),
    )
    deep = [issued(hour).then(twice).then(cap()) for hour in (0, 1)]
    yield vector(
        "a lasting id revokes every signing, and an id only its own",
        deep,
        offer(f.revocations([deep[0].ids[1]])),
        call(expect="revoked", link=1),
        call(token=1),
        offer(f.revocations([deep[0].known_as[1]], 2)),
        call(expect="revoked", token=1, link=1),
        verify("holder 2", "revoked", token=1, step="11"),
    )
    yield vector(
        "a renewable link's counters are kept until its own expiry",
        [early, issued(1).then(twice), issued(1).then(twice, nonce=1)],
        *[call()] * 2,
        call(expect="ledger_full", token=2, now=later),
        call(expect=OUT, token=1, link=1),
        quota=1,
    )
    short = issued(1).then(cap(), expires=NOW + HOUR + 1)
    yield vector(
        "a renewable link still ends at its own expiry", short, call(), call(expect="expired", link=1, now=later)
    )

    rules = cap("find"), cap("pay", f.at("to", [f.FROM, "known"]))
    known = {"sources": [source("known", "find")], **talk()}
    wary = {"denies": [cap("pay", after=["seen"])], "labels": [label("seen", "find")], **talk(1)}
    first, second = (issued(hour, *rules, **known) for hour in (0, 1))
    yield vector(
        "a link that is signed again keeps what it looked up",
        [first.then(cap()), second.then(cap()), second.then(cap(), holder="sibling"), second],
        call(method="find", result="ann"),
        call({"to": "ann"}, token=1, now=later),
        *(call({"to": "ann"}, "constraint_failed", token=token, link=0) for token in (2, 3)),
    )
    copied = issued(1).then(cap(), holder="sibling").then(cap(), holder="holder 1", **wary)
    yield vector(
        "a link that is signed again keeps its labels, and a copy by another signer has its own",
        [issued().then(cap(), **wary), issued(1).then(cap(), **wary), copied],
        call(method="find"),
        call(expect="forbidden", token=1, link=1, step="C5", now=later),
        call(token=2),
    )
    each = [issued(hour, budgets=[cap(max_calls=1, per=DAY * 366, by="to")]).then(cap()) for hour in (0, 1)]
    yield vector(
        "a link that is signed again gets no more room under by",
        each,
        call({"to": "ann"}),
        call({"to": "bob"}, "ledger_full", token=1, link=0),
        quota=1,
    )
    proof = early.proof("pay", {})
    yield vector(
        "a proof is for one signing of a link",
        [issued(1).then(twice), early],
        call(do="remote", proof=proof, expect="invalid_proof"),
        call(do="remote", proof=proof, token=1),
    )


def journalled(approvals, expect="ok", params='{"n": 5}', run=RUN, number=3, **more):
    fields = {"token": 0, "method": "pay", "params": params, "approvals": approvals} | more
    return action("journalled", expect, run=run.hex(), number=number, **fields)


def run_approvals():
    asking = cap(approvers=[public("approver")])

    def chain(hour=0, **more):
        return issued(hour, asking, **{"client": "bot", "subject": "ann"} | more)

    def signed(under=None, params=None, run=RUN, number=3, method="pay", **options):
        return (under or chain()).run_approval(run, number, method, params or {"n": 5}, **options)

    yield vector(
        "a run approval serves its own call, and no other call of the run",
        chain(),
        journalled([], ASK, link=0),
        journalled([signed()]),
        journalled([signed()], INVALID, number=4),
        journalled([signed(number=4)], number=4),
    )
    yield vector(
        "a run approval outlasts a renewal, a new key and a delegation",
        chain(48, holder="stranger", renewal=None).then(cap(), expires=NOW + 3 * DAY),
        journalled([signed(life=7 * DAY)], now=NOW + 2 * DAY),
    )
    yield vector(
        "a run approval serves no other subject or pool",
        [chain(subject="bob"), chain(subject=None), chain(pool="q"), chain(pool=None, renewal=None)],
        *(journalled([signed()], INVALID, token=token) for token in range(4)),
    )
    alone = root(asking)
    yield vector(
        "with no pool, a run belongs to the first link or its original",
        [root(asking, nonce=1), alone, root(asking, original={1: alone.ids[0], 2: NOW + DAY})],
        journalled([signed(alone)], INVALID),
        journalled([signed(alone)], token=1),
        journalled([signed(alone, number=4)], token=2, number=4),
    )
    yield vector("a run approval for a call that has no run", chain(), call({"n": 5}, INVALID, approvals=[signed()]))
    yield vector("an ordinary approval for a journalled call", chain(), journalled([chain().approval("pay", {"n": 5})]))
    yield vector("a run approval by somebody else", chain(), journalled([signed(signer="stranger")], ASK, link=0))
    yield vector("a run approval for an audience", chain(), journalled([signed(audience="shop")]), audience="shop")
    for name, approval in {
        "of another run": signed(run=bytes(16)),
        "of other arguments": signed(params={"n": 6}),
        "of another method": signed(method="refund"),
        "for another audience": signed(audience="shop"),
        "that has expired": signed(issued=NOW - 60),
        "from the future": signed(issued=NOW + 31),
        "that lasts over seven days": signed(life=7 * DAY + 1),
        "that a stranger signed in the approver's name": signed(signer="stranger", claim="approver"),
        "signed as an ordinary approval": signed(label="approval"),
        "with the prefix of an ordinary approval": signed().replace("run-approval", "approval", 1),
        "that was an ordinary one": chain().approval("pay", {"n": 5}).replace("approval", "run-approval", 1),
        "that is cut short": signed()[:-8],
    }.items():
        yield vector(f"a run approval {name}", chain(), journalled([signed(), approval], INVALID))
