"""Writes tokens straight from the specification, with none of amla_caps: well signed, and as wrong as a test likes."""

import base64
import functools
import hashlib
import json
from decimal import Decimal

import cbor2
import nacl.signing

NOW = 1_800_000_000  # A whole hour.
LEDGER_ID = "the-ledger"
PROTECTED = bytes.fromhex("a10132")

LT, LTE, GT, GTE, EQ, NE, IN, NOT_IN, STARTS_WITH, ENDS_WITH, CONTAINS = range(1, 12)
EXISTS, NOT_EXISTS, MAX_LENGTH, PATH_UNDER, URL_UNDER, EMAIL_DOMAIN, ALL, ANY = range(12, 20)
NOT, OPTIONAL, ALL_OF, ANY_OF, GLOB, HOST, LINKS, NO_LINKS, EARLIER, UNTIL, LATER, SINCE, CHECK, FROM = range(20, 34)

LINK_KEYS = {"expires": 3, "not_before": 5, "audience": 6, "max_depth": 7, "ledger": 8, "root": 9, "pool": 10}
LINK_KEYS |= {"denies": 11, "asks": 12, "budgets": 13, "sources": 14, "labels": 15, "conversation": 16, "original": 17}
LINK_KEYS |= {"client": 18, "subject": 19, "renewal": 20}
CAPABILITY_KEYS = {"max_calls": 3, "max_total": 4, "per": 5, "name": 6, "allowed_params": 7, "approvers": 8}
CAPABILITY_KEYS |= {"by": 9, "after": 10}


def sha256(data):
    return hashlib.sha256(data).digest()


def text(prefix, data):
    return prefix + base64.urlsafe_b64encode(data).rstrip(b"=").decode()


def untext(token):
    return base64.urlsafe_b64decode(token.partition(".")[2] + "==")


def seed(name):
    return sha256(f"amla test key: {name}".encode())


@functools.cache
def public(name):
    return name if isinstance(name, bytes) else bytes(nacl.signing.SigningKey(seed(name)).verify_key)


def public_text(name):
    return text("ed25519:", public(name))


def number(value):
    value = Decimal(repr(value) if isinstance(value, float) else value)
    if value == int(value) and abs(int(value)) < 2**53:
        return int(value)
    sign, digits, exponent = value.as_tuple()
    mantissa = int("".join(map(str, digits)))
    while mantissa % 10 == 0:
        mantissa, exponent = mantissa // 10, exponent + 1
    return f"{-mantissa if sign else mantissa}e{exponent}".encode()


def cap(pattern="**", *constraints, **fields):
    """A rule of any kind."""
    found = {1: pattern, **({2: list(constraints)} if constraints else {})}
    return dict(sorted((found | {CAPABILITY_KEYS[name]: value for name, value in fields.items()}).items()))


def at(path, test):
    """The constraint that puts a test to a path."""
    return [test[0], path, *test[1:]]


def source(name, *origins, given=None):
    """An origin is a pattern, or a pair of patterns and a path."""
    origins = [{1: each} if isinstance(each, str) else {1: each[0], 2: each[1]} for each in origins]
    return {1: name} | ({} if given is None else {2: given}) | ({3: origins} if origins else {})


def label(name, patterns=None):
    return {1: name} | ({} if patterns is None else {2: patterns})


def talk(serial=0, end=NOW + 86400):
    """The fields that a link with sources or labels needs."""
    return {"ledger": LEDGER_ID, "conversation": {1: serial.to_bytes(16), 2: end}}


def to_be_signed(context, payload):
    return cbor2.dumps(["Signature1", PROTECTED, context, payload])


def envelope(signer, context, payload):
    signature = nacl.signing.SigningKey(seed(signer)).sign(to_be_signed(context, payload)).signature
    return [PROTECTED, {}, payload, signature]


class Forged:
    """A chain under construction. `Forged().then(...)` is a root link; each further `then` gives a longer chain."""

    def __init__(self, envelopes=(), ids=(), holder="root"):
        self.envelopes, self.ids, self.holder = list(envelopes), list(ids), holder

    def then(self, *capabilities, holder=None, signer=None, nonce=0, edit=None, raw=None, label=b"amla/link/1", **more):
        """`edit` changes the payload's map, and `raw` its bytes, before it is signed."""
        holder, signer = holder or f"holder {len(self.ids)}", signer or self.holder
        fields = {1: public(holder), 2: nonce.to_bytes(12), 3: NOW + 86400, 4: list(capabilities)}
        if not self.ids:
            fields[9] = public(signer)
        fields = dict(sorted((fields | {LINK_KEYS[name]: value for name, value in more.items()}).items()))
        payload = cbor2.dumps(edit(fields) if edit else fields)
        payload = raw(payload) if raw else payload
        context = label + b"".join(self.ids[-1:])
        link_id = sha256(to_be_signed(context, payload))
        return Forged([*self.envelopes, envelope(signer, context, payload)], [*self.ids, link_id], holder)

    def with_envelopes(self, envelopes):
        return Forged(envelopes, self.ids, self.holder)

    def payloads(self):
        return [cbor2.loads(each[2]) for each in self.envelopes]

    @property
    def known_as(self):
        """Each link's lasting id if it has one, and else its id."""
        first, *_ = payloads = self.payloads()
        if 20 not in first:
            return self.ids
        below = zip(payloads, self.envelopes[1:], strict=False)
        parts = (["amla/lasting-link/1", first[10], above[1], each[2]] for above, each in below)
        return [self.ids[0], *(sha256(cbor2.dumps(each)) for each in parts)]

    def owner(self):
        first = self.payloads()[0]
        tree = sha256(cbor2.dumps(["pool", first[10]])) if 10 in first else first.get(17, {1: self.ids[0]})[1]
        return sha256(cbor2.dumps(["owner", tree, first.get(19)]))

    def to_bytes(self):
        return cbor2.dumps([1, self.envelopes])

    def to_text(self):
        return text("amla.", self.to_bytes())

    def signed_call(self, kind, signer, method, params, **options):
        return statement(kind, signer, self.ids[-1], call_digest(method, params), **options)

    def proof(self, method, params, signer=None, **options):
        return self.signed_call("proof", signer or self.holder, method, params, **options)

    def approval(self, method, params, signer="approver", **options):
        return self.signed_call("approval", signer, method, params, **options)

    def run_approval(self, run, number, method, params, signer="approver", **options):
        call = sha256(cbor2.dumps(["amla/run-call/1", self.owner(), run, number, call_digest(method, params)]))
        return statement("run-approval", signer, self.owner(), call, **options)


def statement(kind, signer, bound_to, call, *, nonce=0, issued=NOW, life=60, audience=None, **wrong):
    fields = {1: public(wrong.get("claim", signer)), 2: nonce.to_bytes(16), 3: issued, 4: issued + life}
    fields |= {5: call} | ({} if audience is None else {6: audience})
    context = f"amla/{wrong.get('label', kind)}/1".encode() + bound_to
    return text(f"amla-{kind}.", cbor2.dumps(envelope(signer, context, cbor2.dumps(fields))))


def root(*capabilities, **options):
    return Forged().then(*capabilities, **options)


def call_digest(method, params):
    """`params` is a dict, or JSON text."""

    def convert(value):
        if isinstance(value, dict):
            return {key: convert(value[key]) for key in sorted(value, key=cbor2.dumps)}
        if isinstance(value, list):
            return [convert(each) for each in value]
        return number(value) if type(value) in (int, float, Decimal) else value

    return sha256(cbor2.dumps([method, convert(json.loads(params) if isinstance(params, str) else params)]))


def revocations(ids, number=1, *, signer="root", claim=None, expires=NOW + 600, label=b"amla/revocations/1", sort=True):
    payload = cbor2.dumps({1: public(claim or signer), 2: number, 3: expires, 4: sorted(ids) if sort else ids})
    return text("amla-revocations.", cbor2.dumps(envelope(signer, label, payload)))
