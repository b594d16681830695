"""Vectors whose actions depend on one another: budgets, approvals, proofs and revocation."""

from tests.caps import forge as f
from tests.caps.forge import NOW, cap, public, root
from tests.caps.vectors_base import call, offer, remote, trust, vector, verify

OUT = "budget_exhausted"
ASK = "approval_required"
APPROVERS = [public("approver")]


def budgets():
    yield vector("max calls", root(cap(max_calls=2)), call(), call(method="other"), call(expect=OUT, link=0))
    yield vector("max calls 0", root(cap(max_calls=0)), call(expect=OUT, link=0))
    hundred = root(cap(max_total=[["n", 100]]))
    yield vector(
        "a negative summand refills nothing",
        hundred,
        call({"n": -50}, "constraint_failed", link=0),
        call({"n": 150}, OUT, link=0),
        call({"n": 100}),
        call({"n": 0}),
        call({"n": 5e-324}, OUT, link=0),
    )
    wrong = [{}, {"n": None}, {"n": True}, {"n": "1"}, {"n": [1]}]
    yield vector("a summand must be a number", hundred, *(call(each, "constraint_failed", link=0) for each in wrong))
    tenths = root(cap(max_total=[["n", b"3e-1"]]))
    yield vector("0.1 three times fits in 0.3", tenths, *[call({"n": 0.1})] * 3, call({"n": 1e-300}, OUT, link=0))
    wide = root(cap(max_total=[["n", b"1e40"]]))
    yield vector("sums are not rounded", wide, call({"n": 1e-40}), call({"n": 1e40}, OUT, link=0), call({"n": 1e39}))
    yield vector(
        "a sum over every element",
        root(cap(max_total=[["items/*/n", 10]])),
        call({"items": [{"n": 4}, {"n": 4.5}]}),
        call({"items": [{"n": 9}, {"n": -8}]}, "constraint_failed", link=0),
        call({"items": []}, "constraint_failed", link=0),
        call({"items": [{"n": 1}, {"n": 1}]}, OUT, link=0),
        call({"items": [{"n": 0}, {"n": 1.5}]}),
    )
    yield vector(
        "each budget has its own counter, and a denied call is free",
        root(cap(max_calls=3, max_total=[["calls", 5], ["b", 5]])),
        call({"calls": 5, "b": 6}, OUT, link=0),
        call({"calls": 5, "b": 0}),
        call({"calls": 0, "b": 5}),
        call({"calls": 0, "b": 0}),
        call({"calls": 0, "b": 0}, OUT, link=0),
    )
    parent = root(cap(max_calls=3))
    yield vector(
        "siblings share their parent's budget, and a larger one gains nothing",
        [parent.then(cap(max_calls=1)), parent.then(cap(max_calls=99), holder="sibling"), parent],
        call(),
        call(expect=OUT, link=1),
        call(token=1),
        call(token=1),
        call(token=1, expect=OUT, link=0),
        call(token=2, expect=OUT, link=0),
        call(expect=OUT, link=0),
    )
    yield vector(
        "the first capability with budget left pays",
        root(cap("pay", max_calls=1), cap("pay", max_calls=1), cap("p*", max_calls=1), cap("*", [f.EXISTS, "n"])),
        *(call({"n": 1}, paid_by=[name]) for name in ("pay", "pay", "p*", "*")),
        call(expect=OUT, link=0),
    )
    yield vector(
        "a constraint is blamed before a budget",
        root(cap(max_calls=0)).then(cap("pay", [f.EXISTS, "n"])),
        call(expect="constraint_failed", link=1),
    )
    yield vector(
        "a period starts at a multiple of per",
        root(cap(max_calls=1, per=60)),
        call(now=NOW + 59),
        call(expect=OUT, now=NOW + 59.5, link=0),
        call(now=NOW + 60),
        call(expect=OUT, now=NOW + 119, link=0),
    )
    twice = [root(cap(max_calls=1), nonce=n) for n in range(2)]
    yield vector("two mints count apart", twice, call(), call(token=1), call(expect=OUT, link=0))

    def pooled(pool="team", calls=1, name="n", per=3600, **more):
        return root(cap("other"), cap(max_calls=calls, per=per, name=name), pool=pool, **more)

    again = root(cap(max_calls=2, per=3600, name="n"), pool="team", signer="second root")
    yield vector(
        "minting into a pool again refills nothing",
        [pooled(), pooled(nonce=1), again, pooled("another"), pooled(name="m"), pooled(per=3601)],
        call(),
        call(token=1, expect=OUT, link=0),
        call(token=2),
        call(token=2, expect=OUT, link=0),
        *(call(token=n) for n in (3, 4, 5)),
        call(token=1, now=NOW + 3600),
        roots=["root", "second root"],
    )
    yield vector(
        "a pool's counter outlives the link that first paid into it",
        [pooled(expires=NOW + 10), pooled(nonce=1), twice[0]],
        call(),
        call(token=2, now=NOW + 3000),
        call(token=1, expect=OUT, link=0),
    )
    once = root(cap(max_calls=1))
    yield vector(
        "a parent's counter outlives the child that first paid into it",
        [once.then(cap(), expires=NOW + 10), once, twice[1]],
        call(),
        call(token=2, now=NOW + 3000),
        call(token=1, expect=OUT, link=0),
    )
    open_root = root(cap())
    children = [open_root.then(cap(max_calls=9), nonce=n, expires=NOW + (10 if n == 0 else 9999)) for n in range(3)]
    yield vector(
        "endless children fill only their own tree",
        [*children, twice[1]],
        call(),
        call(token=1),
        call(token=2, expect="ledger_full"),
        call(token=1),
        call(token=3),
        call(token=2, expect="ledger_full", now=NOW + 69),
        call(token=2, now=NOW + 70),
        quota=2,
    )
    yield vector(
        "a pool is one tree",
        [pooled(), pooled(name="m"), pooled("another")],
        call(),
        call(token=1, expect="ledger_full"),
        call(token=2),
        call(token=1, now=NOW + 3660),
        quota=1,
    )
    yield vector(
        "a period's row ends with its link, if that is sooner",
        [open_root.then(cap(max_calls=1, per=3600), expires=NOW + 10), open_root.then(cap(max_calls=1))],
        call(),
        call(token=1, expect="ledger_full", now=NOW + 69),
        call(token=1, now=NOW + 70),
        quota=1,
    )
    yield vector(
        "a period's row ends with the period",
        root(cap(max_calls=1, per=100)),
        call(),
        call(expect="ledger_full", now=NOW + 159),
        call(now=NOW + 160),
        quota=1,
    )


def approvals():
    big, small = {"n": 500}, {"n": 100}
    chain = root(cap("pay", [f.LTE, "n", 100]), cap("pay", approvers=APPROVERS, name="ask"))
    signed = chain.approval("pay", big)
    yield vector(
        "up to 100 freely, above that ask",
        chain,
        call(small, paid_by=["pay"]),
        call(big, ASK, link=0),
        call(big, approvals=[signed], paid_by=["ask"]),
        call(big, ASK, approvals=[signed], link=0),
    )
    yield vector(
        "one approval counted twice",
        chain,
        call(big, approvals=[signed, signed]),
        call(big, ASK, approvals=[signed, signed], link=0),
    )
    both = [signed, chain.approval("pay", big, nonce=1)]
    yield vector(
        "a call spends only the first approval that serves",
        chain,
        call(big, approvals=both),
        call(big, ASK, approvals=both[:1], link=0),
        call(big, approvals=both),
        call(big, ASK, approvals=both, link=0),
    )
    unneeded = [chain.approval("pay", small)]
    yield vector("an approval that is not needed", chain, *[call(small, approvals=unneeded, paid_by=["pay"])] * 2)
    strangers = [chain.approval("pay", big, signer) for signer in ("stranger", chain.holder, "root")]
    yield vector("approvals by others", chain, call(big, ASK, approvals=strangers, link=0))
    for name, approval in {
        "of other arguments": chain.approval("pay", {"n": 501}),
        "of another method": chain.approval("refund", big),
        "for an audience": chain.approval("pay", big, audience="shop"),
        "that has expired": chain.approval("pay", big, issued=NOW - 60),
        "from the future": chain.approval("pay", big, issued=NOW + 31),
        "that lasts over an hour": chain.approval("pay", big, life=3601),
        "that a stranger signed in the approver's name": chain.approval("pay", big, "stranger", claim="approver"),
        "signed as a proof": chain.approval("pay", big, label="proof"),
        "signed as a link": chain.approval("pay", big, label="link"),
        "that is cut short": signed[:-8],
        "with a trailing byte": f.text("amla-approval.", f.untext(signed) + b"\0"),
    }.items():
        yield vector(f"an approval {name}", chain, call(big, "invalid_approval", approvals=[signed, approval]))
    yield vector("an approval of an hour", chain, call(big, approvals=[chain.approval("pay", big, life=3600)]))
    many = [call(big, "invalid_approval", approvals=[signed] * 33), call(big, approvals=[signed] * 32)]
    yield vector("32 approvals at most", chain, *many)
    first, second = chain.then(cap()), chain.then(cap(), holder="sibling")
    for_first = [first.approval("pay", big)]
    yield vector(
        "an approval serves no sibling or parent, and a child cannot omit it",
        [first, second, chain],
        call(big, ASK, link=0),
        call(big, "invalid_approval", token=1, approvals=for_first),
        call(big, "invalid_approval", token=2, approvals=for_first),
        call(big, approvals=for_first),
    )
    same = chain.then(cap(approvers=[public("second approver"), *APPROVERS]))
    given = [same.approval("pay", big)]
    yield vector("one approval, two links", same, call(big, approvals=given), call(big, ASK, approvals=given, link=0))
    apart = chain.then(cap(approvers=[public("second approver")]))
    given = [apart.approval("pay", big), apart.approval("pay", big, "second approver")]
    yield vector(
        "two links with different approvers",
        apart,
        call(big, ASK, approvals=given[1:], link=0),
        call(big, ASK, approvals=given[:1], link=1),
        call(big, approvals=given),
    )
    limited = chain.then(cap(max_calls=1, per=10))
    given = [limited.approval("pay", big)]
    yield vector(
        "a budget is blamed before an approval, which is spent only with the charge",
        limited,
        call(small),
        call(big, OUT, link=1),
        call(big, OUT, approvals=given, link=1),
        call(big, approvals=given, now=NOW + 10),
    )
    overflow = root(cap(max_calls=1), cap(max_calls=1, approvers=APPROVERS, name="ask"))
    given = [overflow.approval("pay", {}, nonce=n) for n in range(2)]
    yield vector(
        "ask when the free budget is gone",
        overflow,
        call(),
        call(expect=ASK, link=0),
        call(approvals=given, paid_by=["ask"]),
        call(expect=OUT, approvals=given, link=0),
    )


def proofs():
    chain, params = root(cap()).then(cap("pay", [f.LTE, "n", 100])), {"n": 5}
    proof = chain.proof("pay", params)
    yield vector(
        "one proof sent twice",
        chain,
        remote(proof, params, method="mcp:pay", digest=f.call_digest("pay", params).hex()),
        remote(proof, params, "proof_replayed"),
        remote(chain.proof("pay", params, nonce=1), params, now=NOW + 59),
        remote(proof, params, "proof_replayed"),
    )
    for name, wrong in {
        "with one argument changed": chain.proof("pay", {"n": 6}),
        "with one argument more": chain.proof("pay", {"n": 5, "m": None}),
        "of another method": chain.proof("refund", params),
        "for an audience that the verifier lacks": chain.proof("pay", params, audience="shop"),
        "by a stranger": chain.proof("pay", params, "stranger"),
        "by the parent's holder": chain.proof("pay", params, "holder 0"),
        "by a stranger in the holder's name": chain.proof("pay", params, "stranger", claim=chain.holder),
        "for another chain of the same holder": root(cap(), holder=chain.holder).proof("pay", params),
        "that has expired": chain.proof("pay", params, issued=NOW - 60),
        "from the future": chain.proof("pay", params, issued=NOW + 31),
        "that lasts over five minutes": chain.proof("pay", params, life=301),
        "signed as an approval": chain.proof("pay", params, label="approval"),
        "with an approval's prefix": chain.approval("pay", params, chain.holder),
        "that is empty": "",
    }.items():
        yield vector(f"a proof {name}", chain, remote(wrong, params, "invalid_proof"))
    edge = chain.proof("pay", params, issued=NOW + 30, life=300)
    yield vector("a proof at the edges of its window", chain, remote(edge, params))
    yield vector(
        "a proof sent to another audience",
        chain,
        remote(chain.proof("pay", params, audience="bank"), params, "invalid_proof"),
        remote(proof, params, "invalid_proof"),
        remote(chain.proof("pay", params, audience="shop"), params),
        audience="shop",
    )
    yield vector("a proof and no ledger", chain, remote(proof, params, "ledger_required", step="R5"), ledger=None)
    yield vector("a proof of no method", chain, remote(proof, params, "invalid_call", method="*", step="R2"))
    yield vector("a proof of no object", chain, remote(proof, "[]", "invalid_call", step="R2"))
    yield vector("a proof for an unknown root", chain, remote(proof, params, "untrusted_root"), roots=["second root"])
    over = chain.proof("pay", {"n": 101})
    yield vector(
        "a proof grants nothing beyond the chain",
        chain,
        remote(over, {"n": 101}, "constraint_failed", link=1),
        remote(over, {"n": 101}, "proof_replayed"),
    )
    renewing = root(cap(max_calls=1, per=10))
    kept = renewing.proof("pay", {}, nonce=1)
    yield vector(
        "a proof denied for lack of budget, sent again after the period renews",
        renewing,
        remote(renewing.proof("pay", {})),
        remote(kept, expect=OUT, link=0),
        remote(kept, expect="proof_replayed", now=NOW + 10),
    )
    later = root(cap(), not_before=NOW + 10)
    kept = later.proof("pay", {})
    early = [remote(kept, expect="not_yet_valid", link=0), remote(kept, expect="proof_replayed", now=NOW + 10)]
    yield vector("a proof sent before the chain's time, and again", later, *early)
    yield vector(
        "a chain that has ended spends no proof",
        [chain, root(cap(), expires=NOW)],
        offer(f.revocations(chain.ids[1:])),
        remote(proof, params, "revoked", link=1, step="R3"),
        remote("", token=1, expect="expired", link=0, step="R3"),
        offer(f.revocations([], 2)),
        remote(proof, params),
    )
    yield vector(
        "spent proofs count against the quota until they may be dropped",
        chain,
        remote(proof, params),
        remote(chain.proof("pay", params, issued=NOW + 119), params, "ledger_full", now=NOW + 119, step="R5"),
        remote(chain.proof("pay", params, issued=NOW + 119), params, now=NOW + 120),
        quota=1,
    )
    asking = root(cap(approvers=APPROVERS))
    yield vector(
        "a remote call with an approval",
        asking,
        remote(asking.proof("pay", {}), expect=ASK, link=0),
        remote(asking.proof("pay", {}, nonce=1), approvals=[asking.approval("pay", {})]),
    )
    anything = root(cap())
    for name, signed, sent, expect in [
        ("1.0 hashes as 1", '{"x": [1, 0, 100]}', '{"x": [1.0, -0.0, 1e2]}', "ok"),
        ("1e23 hashes as its digits", f'{{"x": {10**23}, "y": 2.5}}', '{"y": 2.50, "x": 1e23}', "ok"),
        (
            "keys hash by length in bytes",
            *['{"b": 1, "aa": 2, "\\u00e9": 3, "\\ud83d\\ude00": 4, "\\uffffa": 5}'] * 2,
            "ok",
        ),
        (
            "every type hashes",
            *['{"": [null, true, false, {}, [], "", -9007199254740991, 9007199254740992]}'] * 2,
            "ok",
        ),
        ("true does not hash as 1", '{"x": true}', '{"x": 1}', "invalid_proof"),
        ("text does not hash as a number", '{"x": "5e-1"}', '{"x": 0.5}', "invalid_proof"),
        ("2^53 does not hash as its neighbour", f'{{"x": {2**53}}}', f'{{"x": {2**53 + 1}}}', "invalid_proof"),
        ("fields do not run together", '{"x": ["a|b", "c"]}', '{"x": ["a", "b|c"]}', "invalid_proof"),
    ]:
        digest = f.call_digest("pay", sent).hex()
        yield vector(name, anything, remote(anything.proof("pay", signed), sent, expect, digest=digest))


def revocations():
    top = root(cap())
    middle = top.then(cap())
    leaf, sibling = middle.then(cap()), top.then(cap(), holder="sibling")
    listed = f.revocations([middle.ids[1]], 5)
    yield vector(
        "revoking a link ends its subtree and nothing else",
        [leaf, middle, top, sibling],
        call(),
        offer(listed),
        call(expect="revoked", link=1),
        verify(middle.holder, "revoked", token=1, link=1, step="11"),
        call(token=2),
        call(token=3),
    )
    twin = root(cap(), nonce=1)
    pair = [call(expect="revoked", link=0), call(token=1)]
    yield vector("the same grant minted twice, one revoked", [top, twin], offer(f.revocations(top.ids)), *pair)
    yield vector(
        "an older list after a newer",
        leaf,
        offer(listed),
        offer(f.revocations([], 4, expires=NOW + 9999), "stale_revocations"),
        offer(f.revocations([], 5, expires=NOW + 9999), "stale_revocations"),
        offer(f.revocations([middle.ids[1]], 4), "stale_revocations"),
        offer(listed),
        call(expect="revoked", link=1),
        offer(f.revocations([], 6)),
        call(),
    )
    yield vector(
        "an expired list still revokes",
        leaf,
        offer(f.revocations(leaf.ids[1:], expires=NOW - 1)),
        call(expect="revoked", link=1),
        call(expect="revoked", link=1, now=NOW + 86400),
    )
    second = root(cap(), signer="second root")
    yield vector(
        "roots rotated after a revocation",
        [leaf, second, top],
        call(token=2),
        offer(f.revocations([middle.ids[1], second.ids[0]], 5)),
        trust("root", "second root"),
        offer(f.revocations([], 1, signer="second root")),
        call(expect="revoked", link=1),
        trust("second root"),
        call(token=1, expect="revoked", link=0),
        call(token=2, expect="untrusted_root"),
        trust("root"),
        offer(f.revocations([], 4), "stale_revocations"),
        call(expect="revoked", link=1),
    )
    low, high = sorted(middle.ids)
    for name, signed_list, code, step in [
        ("from a stranger", f.revocations(top.ids, signer="stranger"), "untrusted_root", "L3"),
        ("from a holder", f.revocations(top.ids, signer="holder 0"), "untrusted_root", "L3"),
        ("in the root's name", f.revocations(top.ids, signer="stranger", claim="root"), "bad_signature", "L2"),
        ("signed as a link", f.revocations(top.ids, label=b"amla/link/1"), "bad_signature", "L2"),
        ("out of order", f.revocations([high, low], sort=False), "malformed", "L1"),
        ("with an id twice", f.revocations([low, low]), "malformed", "L1"),
        ("with a short id", f.revocations([low[:31]]), "malformed", "L1"),
        ("with a trailing byte", f.text("amla-revocations.", f.untext(listed) + b"\0"), "malformed", "L1"),
    ]:
        yield vector(f"a list {name}", leaf, offer(signed_list, code, step=step), call())
    yield vector(
        "a required list must be fresh, and from the chain's root",
        top,
        offer(f.revocations([], signer="second root", expires=NOW + 9999)),
        call(expect="revocations_unavailable"),
        offer(f.revocations([], expires=NOW + 10)),
        call(now=NOW + 9),
        call(expect="revocations_unavailable", now=NOW + 10),
        offer(f.revocations([], expires=NOW + 20)),
        offer(f.revocations([], expires=NOW + 10)),
        call(),
        offer(f.revocations([], 2, expires=NOW + 10)),
        call(expect="revocations_unavailable"),
        roots=["root", "second root"],
        required=True,
    )
