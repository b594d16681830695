"""Vectors for steps 1 to 11."""

import cbor2
import nacl.bindings

from tests.caps import forge as f
from tests.caps.forge import NOW, cap, public, root
from tests.caps.vectors_base import vector, verify

GROUP_ORDER = 2**252 + 27742317777372353535851937790883648493
IDENTITY = (1).to_bytes(32, "little")

ONE = root(cap())
TWO = ONE.then(cap())
THREE = TWO.then(cap())


def vectors():
    return [*_accepted(), *_framing(), *_payloads(), *_capabilities(), *_signatures(), *_settings()]


def good(name, chain, token=None, **setting):
    return vector(
        name, token or chain, verify(chain.holder, link_ids=[each.hex() for each in chain.known_as]), **setting
    )


def bad(name, token, code, step=None, holder=None, **setting):
    return vector(name, token, verify(holder or getattr(token, "holder", "holder 0"), code, step=step), **setting)


def long_chain(links):
    chain = ONE
    while len(chain.ids) < links:
        chain = chain.then(cap())
    return chain


def nested(depth):
    constraint = [f.EXISTS, "x"]
    for _ in range(depth - 1):
        constraint = [f.ANY, constraint, [f.EXISTS, "y"]]
    return constraint


def of_size(size):
    spare = size - len(root(cap("a", [f.EQ, "x", "x" * 1000])).to_bytes())
    return root(cap("a", [f.EQ, "x", "x" * (1000 + spare)]))


def _accepted():
    yield good("one link", ONE)
    yield good("three links", THREE)
    yield good("23 links", long_chain(23))
    yield good("24 links", long_chain(24))
    yield good("32 links", long_chain(32))
    yield good("65,536 bytes", of_size(65536))
    yield good("an empty list of capabilities", root())
    yield good("the root holds its own link", root(cap(), holder="root"))
    yield good("the second of two roots", root(cap(), signer="second root"), roots=["root", "second root"])
    yield good("constraints 16 deep", root(cap("a", nested(16))))
    yield good("a label of 256 characters beyond the BMP", root(cap(name="\U0001f600" * 256)))
    yield good("a path of 16 segments", root(cap("a", [f.EXISTS, "/".join("x" * 16)])))
    yield good("a path and a pattern of 256 characters", root(cap("a" * 256, [f.EXISTS, "x" * 256])))
    extremes = [2**53 - 1, 1 - 2**53, b"9007199254740992e0", b"1e400", b"-1e-400", b"9" * 100 + b"e0"]
    yield good("numbers at their limits", root(cap("a", [f.IN, "x", extremes])))
    token = TWO.to_text()
    yield good("white space in the text", TWO, f"\ufeff \t{token[:3]}\u00a0{token[3:70]}\r\n  {token[70:]}\n")
    constraints = [
        *([code, "n", b"995e-2"] for code in (f.LT, f.LTE, f.GT, f.GTE)),
        *([code, "a/*/b", True] for code in (f.EQ, f.NE)),
        *([code, "s", ["x", 1, False]] for code in (f.IN, f.NOT_IN)),
        *([code, "t", "\u00e9"] for code in (f.STARTS_WITH, f.ENDS_WITH, f.CONTAINS)),
        [f.ALL, [f.EXISTS, "a/0"], [f.ANY, [f.NOT_EXISTS, "b"], [f.MAX_LENGTH, "b", 0]]],
        [f.PATH_UNDER, "p", "/data"],
        [f.URL_UNDER, "u", "https://[::1]:8443/v1"],
        [f.EMAIL_DOMAIN, "e", "example.com"],
    ]
    limits = {"max_calls": 0, "max_total": [["n", b"5e-1"]], "per": 60, "name": "n", "allowed_params": []}
    everything = cap("a/*/b_*/**", *constraints, **limits, approvers=[public("approver")])
    link = {"not_before": NOW, "audience": "shop", "max_depth": 0, "ledger": f.LEDGER_ID, "pool": "p"}
    yield good("every field and operator", root(everything, **link), audience="shop")


def _framing():
    data, token = ONE.to_bytes(), ONE.to_text()
    protected, _, payload, signature = link = ONE.envelopes[0]
    ragged = next(t for n in range(1, 4) if len((t := root(cap("a" * n)).to_text())[5:]) % 4 == 2)
    for name, text in {
        "empty text": "",
        "no prefix": token[5:],
        "a proof's prefix": "amla-proof." + token[5:],
        "padding": ragged + "==",
        "stray bits in the last character": ragged[:-1] + chr(ord(ragged[-1]) + 1),
        "a character outside base64url": token[:40] + "*" + token[40:],
        "the other base64 alphabet": THREE.to_text().replace("-", "+").replace("_", "/"),
        "a zero-width space": token[:40] + "\u200b" + token[40:],
    }.items():
        yield bad(name, text, "malformed", "1")
    yield bad("65,537 bytes", of_size(65537), "too_large", "1")
    yield bad("33 links", long_chain(33), "too_large", "2")
    yield bad("version 0", b"\x82\x00" + data[2:], "unsupported_version")
    yield bad("version 2", b"\x82\x02" + data[2:], "unsupported_version")
    yield bad("version 23", b"\x82\x17" + data[2:], "unsupported_version")
    for name, changed in {
        "no bytes": b"",
        "an empty chain": cbor2.dumps([1, []]),
        "an empty chain and a trailing byte": cbor2.dumps([1, []]) + b"\0",
        "version true": b"\x82\xf5" + data[2:],
        "a version that is not minimal": b"\x82\x18\x01" + data[2:],
        "a link count that is not minimal": b"\x82\x01\x98\x01" + data[3:],
        "links of indefinite length": b"\x82\x01\x9f" + data[3:] + b"\xff",
        "2^60 links declared": b"\x82\x01\x9b" + (2**60).to_bytes(8) + data[3:],
        "a tagged chain": b"\xd9\xd9\xf7" + data,
        "a third element in the chain": b"\x83" + data[1:] + b"\0",
    }.items():
        yield bad(name, changed, "malformed", "2")
    for name, changed in {
        "a trailing byte": data + b"\0",
        "the last byte cut off": data[:-1],
        "fewer links than declared": b"\x82\x01\x82" + data[3:],
        "a tagged COSE_Sign1": cbor2.dumps([1, [cbor2.CBORTag(18, link)]]),
        "the algorithm EdDSA": cbor2.dumps([1, [[cbor2.dumps({1: -8}), {}, payload, signature]]]),
        "no algorithm": cbor2.dumps([1, [[b"", {}, payload, signature]]]),
        "an unprotected header": cbor2.dumps([1, [[protected, {4: b"kid"}, payload, signature]]]),
        "a detached payload": cbor2.dumps([1, [[protected, {}, None, signature]]]),
        "a signature of 63 bytes": cbor2.dumps([1, [[protected, {}, payload, signature[:63]]]]),
        "a signature as text": data[:-66] + b"\x78" + data[-65:],
        "a payload length that is not minimal": data[:9] + b"\x59\x00" + data[10:],
        "a payload of 2^60 bytes declared": data[:9] + b"\x5b" + (2**60).to_bytes(8) + data[11:],
    }.items():
        yield bad(name, changed, "malformed", "3")


def _payloads():
    expiry = b"\x03" + cbor2.dumps(NOW + 86400)
    bomb = b"\x80"
    for level in reversed(range(20)):
        bomb = b"\x82\xd8\x1c" + bomb + b"\xd8\x1d" + bytes([level])
    changes = {
        "a trailing byte in a payload": lambda p: p + b"\0",
        "an integer that is not minimal": lambda p: p.replace(expiry, b"\x03\x1b\0\0\0\0" + expiry[2:]),
        "a key that is not minimal": lambda p: p[:1] + b"\x18" + p[1:],
        "a repeated map key": lambda p: b"\xa6" + p[1:].replace(expiry, expiry * 2),
        "the key true": lambda p: p[:1] + b"\xf5" + p[2:],
        "the key 1.0": lambda p: p[:1] + cbor2.dumps(1.0) + p[2:],
        "a map of indefinite length": lambda p: b"\xbf" + p[1:] + b"\xff",
        "text of indefinite length": lambda p: p.replace(b"\x62**", b"\x7f\x62**\xff"),
        "text that is not UTF-8": lambda p: p.replace(b"\xa1\x01\x62**", b"\xa2\x01\x62**\x06\x63\xed\xa0\x80"),
        "a time tag": lambda p: p.replace(expiry, b"\x03\xc1" + expiry[1:]),
        "a bignum tag": lambda p: p.replace(expiry, b"\x03\xc2\x44" + expiry[2:]),
        "a regular expression tag": lambda p: p.replace(b"\x62**", b"\xd8\x23\x62**"),
        "a self-describing tag": lambda p: b"\xd9\xd9\xf7" + p,
        "shared references that expand a million times": lambda p: bomb,
        "an array of 2^60 elements declared": lambda p: p.replace(b"\x04\x81", b"\x04\x9b" + (2**60).to_bytes(8)),
        "text of 2^60 bytes declared": lambda p: p.replace(b"\x62**", b"\x7b" + (2**60).to_bytes(8)),
        "arrays nested 2,000 deep": lambda p: b"\x81" * 2000 + b"\0",
        "an empty payload": lambda p: b"",
    }
    for name, raw in changes.items():
        yield bad(name, root(cap(), raw=raw), "malformed", "4")
    edits = {
        "keys out of order": lambda m: dict(reversed(m.items())),
        "an unknown key": lambda m: m | {11: 1},
        "the key 0": lambda m: {0: 1} | m,
        "a text key": lambda m: m | {"x": 1},
        "a payload that is an array": lambda m: list(m.values()),
        "a holder of 31 bytes": lambda m: m | {1: bytes(31)},
        "a nonce of 13 bytes": lambda m: m | {2: bytes(13)},
        "capabilities as a map": lambda m: m | {4: {}},
    }
    for key, field in {1: "holder", 2: "nonce", 3: "expiry", 4: "capabilities", 9: "root key"}.items():
        edits[f"no {field}"] = lambda m, key=key: {k: v for k, v in m.items() if k != key}
    for name, edit in edits.items():
        yield bad(name, root(cap(), edit=edit), "malformed", "4")
    for name, chain in {
        "an expiry that is a float": root(cap(), expires=NOW + 0.5),
        "an expiry that is true": root(cap(), expires=True),
        "a negative expiry": root(cap(), expires=-1),
        "an expiry past the year 9999": root(cap(), expires=253402300800),
        "a null audience": root(cap(), audience=None),
        "an empty audience": root(cap(), audience=""),
        "an audience of 257 characters": root(cap(), audience="a" * 257),
        "max depth 32": root(cap(), max_depth=32),
        "a child that states a root key": ONE.then(cap(), root=public("root")),
        "a child that names a pool": ONE.then(cap(), pool="p"),
        "a pool's budget without per": root(cap(max_calls=1), pool="p"),
        "a pool's budgets with one name": root(*(cap(p, max_calls=1, per=9, name="n") for p in "ab"), pool="p"),
    }.items():
        yield bad(name, chain, "malformed", "4")


def _capabilities():
    wrong = {
        "a capability with no pattern": {3: 1},
        "a capability with an unknown key": cap() | {9: 1},
        "an empty list of constraints": {1: "a", 2: []},
        "negative max calls": cap(max_calls=-1),
        "max calls 2^53": cap(max_calls=2**53),
        "an empty max total": cap(max_total=[]),
        "a negative max total": cap(max_total=[["n", -1]]),
        "a max total of three parts": cap(max_total=[["n", 1, 1]]),
        "a path twice in max total": cap(max_total=[["n", 1], ["n", 2]]),
        "17 paths in max total": cap(max_total=[[f"n{n}", 1] for n in range(17)]),
        "per without a budget": cap(per=60),
        "per 0": cap(max_calls=1, per=0),
        "a name that equals the pattern": cap("a", name="a"),
        "an empty list of approvers": cap(approvers=[]),
        "17 approvers": cap(approvers=[public("approver")] * 17),
        "constraints 17 deep": cap("a", nested(17)),
        "a pattern of 257 characters": cap("a" * 257),
        "a path of 17 segments": cap("a", [f.EXISTS, "/".join("x" * 17)]),
        "a path of 257 characters": cap("a", [f.EXISTS, "x" * 257]),
    }
    for pattern in ("", "a.b", "mcp:a", "a//b", "/a", "a/", "a**", "***", "a\n", "\u0430"):
        wrong[f"the pattern {pattern!a}"] = cap(pattern)
    for path in ("", "/a", "a*", "**"):
        wrong[f"the path {path!a}"] = cap("a", [f.EXISTS, path])
    for bound in (
        1.5,
        True,
        "5",
        None,
        2**53,
        b"1e2",
        b"10e-2",
        b"01e-1",
        b"1e+30",
        b"1.5",
        b"0e-1",
        b"1e401",
        b"1e-01",
    ):
        wrong[f"the bound {bound!a}"] = cap("a", [f.LTE, "n", bound])
    wrong["a bound of 101 digits"] = cap("a", [f.LTE, "n", b"1" * 101 + b"e0"])
    for name, constraint in {
        "operator 0": [0, "n", 1],
        "operator 20": [20, [f.EXISTS, "a"], [f.EXISTS, "b"]],
        "operator true": [True, "n", 1],
        "an operator alone": [f.EXISTS],
        "a missing operand": [f.LT, "n"],
        "an operand too many": [f.EXISTS, "n", 1],
        "equality with null": [f.EQ, "n", None],
        "an empty set": [f.NOT_IN, "n", []],
        "a set within a set": [f.IN, "n", [[1]]],
        "an empty prefix": [f.STARTS_WITH, "n", ""],
        "all of one": [f.ALL, [f.EXISTS, "n"]],
        "a folder with a trailing slash": [f.PATH_UNDER, "n", "/data/"],
        "a folder with a dot segment": [f.PATH_UNDER, "n", "/data/.."],
        "an empty folder": [f.PATH_UNDER, "n", ""],
        "a base URL with a user": [f.URL_UNDER, "n", "https://a@example.com"],
        "a base URL with a trailing slash": [f.URL_UNDER, "n", "https://example.com/"],
        "a base URL with a dot segment": [f.URL_UNDER, "n", "https://example.com/.."],
        "a domain in capitals": [f.EMAIL_DOMAIN, "n", "Example.com"],
    }.items():
        wrong[name] = cap("a", constraint)
    for name, capability in wrong.items():
        yield bad(name, root(capability), "malformed", "4")


def _resigned(chain, signature):
    return chain.with_envelopes([*chain.envelopes[:-1], [*chain.envelopes[-1][:3], signature]])


def _signatures():
    yield bad("a self-signed root", root(cap(), signer="stranger"), "untrusted_root")
    first, second, third = THREE.envelopes
    other = root(cap(), nonce=1).then(cap())
    signature = first[3]
    raised = (int.from_bytes(signature[32:], "little") + GROUP_ORDER).to_bytes(32, "little")
    # Under the identity as key, ([S]B, S) passes the bare equation for any message.
    scalar = (7).to_bytes(32, "little")
    anything = nacl.bindings.crypto_scalarmult_ed25519_base_noclamp(scalar) + scalar
    weak = root(cap(), holder=IDENTITY).then(cap(), signer="stranger")
    for name, chain in {
        "a stranger's link that claims the root": root(cap(), signer="stranger", root=public("root")),
        "a child with the right parent, signed by a stranger": ONE.then(cap(), signer="stranger"),
        "a child signed by the root, not the holder": ONE.then(cap(), signer="root"),
        "a child signed by its own holder": ONE.then(cap(), signer="holder 1"),
        "links swapped": THREE.with_envelopes([first, third, second]),
        "a link dropped from the middle": THREE.with_envelopes([first, third]),
        "a link grafted from another chain of the same keys": TWO.with_envelopes([first, other.envelopes[1]]),
        "a payload changed after signing": _resigned(root(cap(), expires=NOW + 99999), signature),
        "a signature of zeros": _resigned(ONE, bytes(64)),
        "a signature with the group order added": _resigned(ONE, signature[:32] + raised),
        "a child of a holder of small order": _resigned(weak, anything),
        "a link signed as a proof": ONE.then(cap(), label=b"amla/proof/1"),
        "a link signed as an approval": ONE.then(cap(), label=b"amla/approval/1"),
        "a link signed as a revocation list": root(cap(), label=b"amla/revocations/1"),
    }.items():
        yield bad(name, chain, "bad_signature")
    yield bad("the root link dropped", TWO.with_envelopes([second]), "malformed", "4")
    yield vector(
        "a link seen before, with another signature",
        [TWO, _resigned(TWO, bytes(64))],
        verify(TWO.holder),
        verify(TWO.holder, "bad_signature", token=1),
        verify(TWO.holder, "bad_signature", token=1),
    )


def _settings():
    yield bad("a holder that grants to itself", ONE.then(cap(), holder="holder 0"), "repeated_holder")
    yield bad("a holder that comes back", TWO.then(cap(), holder="holder 0"), "repeated_holder")
    yield good("max depth reached", ONE.then(cap(), max_depth=1).then(cap()))
    yield bad("a child below max depth 0", root(cap(), max_depth=0).then(cap()), "too_deep")
    yield bad("max depth of a middle link", ONE.then(cap(), max_depth=1).then(cap()).then(cap()), "too_deep")
    yield bad("a child that states more depth", root(cap(), max_depth=1).then(cap(), max_depth=9).then(), "too_deep")
    yield good("no audience suits any verifier", ONE, audience="shop")
    for_shop = root(cap(), audience="shop")
    yield bad("another audience", for_shop, "wrong_audience", audience="Shop")
    yield bad("a verifier with no audience", for_shop, "wrong_audience")
    yield bad("a child that leaves the audience out", for_shop.then(cap()), "wrong_audience", audience="bank")
    yield bad("a child for another audience", for_shop.then(audience="bank"), "wrong_audience", audience="bank")
    yield bad("an audience in the child alone", ONE.then(audience="bank"), "wrong_audience", audience="shop")
    yield good("nothing to count and no ledger", TWO, ledger=None)
    for name, chain in {
        "max calls": root(cap(max_calls=1)).then(cap()),
        "max total": ONE.then(cap("a"), cap(max_total=[["n", 1]])),
        "approvers": root(cap(approvers=[public("approver")])),
        "a named ledger": root(cap(), ledger=f.LEDGER_ID),
    }.items():
        yield bad(f"{name}, and no ledger", chain, "ledger_required", ledger=None)
    named = root(cap(max_calls=1)).then(cap(), ledger="first")
    yield bad("a delegated chain and a new ledger", named, "wrong_ledger")
    yield bad("a child that names a ledger of its own", named.then(cap(), ledger=f.LEDGER_ID), "wrong_ledger")
    yield bad("the first link's fault comes first", root(ledger="first").then(audience="bank"), "wrong_ledger")
    yield bad("a stranger with the token", TWO, "not_holder", holder="stranger")
    yield bad("the parent with the child's token", TWO, "not_holder", holder="holder 0")
    yield bad("a holder that cuts its own link off", ONE, "not_holder", holder="holder 1")
    yield bad("an expired chain", root(cap(), expires=NOW), "expired", "11")
    yield bad("no revocation list yet", ONE, "revocations_unavailable", "11", required=True)
    yield good("a chain whose time has not come", root(cap(), not_before=NOW + 1))
