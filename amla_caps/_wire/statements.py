"""The form of a statement about one call: the holder's proof, or an approver's approval."""

from __future__ import annotations

from hashlib import sha256
from typing import NamedTuple

from . import cose
from .cbor import decode, encode, label, moment, octets, record
from .text import unwrap

SIGNER, NONCE, ISSUED, EXPIRES, CALL, AUDIENCE = range(1, 7)

_MAX_BYTES = 2048


class Kind(NamedTuple):
    noun: str
    label: bytes
    prefix: str
    longest: int
    """The most seconds for which such a statement may be good."""


PROOF = Kind("the proof", cose.PROOF, "amla-proof.", 300)
APPROVAL = Kind("the approval", cose.APPROVAL, "amla-approval.", 3600)
RUN_APPROVAL = Kind("the approval", cose.RUN_APPROVAL, "amla-run-approval.", 7 * 86400)
"""It belongs to one call of one journalled run, and not to one chain, so it outlasts a restart and a renewal."""


class Ticket(NamedTuple):
    """One call's place in a journalled run."""

    owner: bytes
    """Whose run it is. This stays the same when the chain is renewed."""
    run: bytes
    """The run's random nonce."""
    number: int

    def bind(self, digest: bytes) -> bytes:
        """The name of the call that has `digest` at this place. Its approvals and its charge go by that name."""
        return sha256(encode(["amla/run-call/1", self.owner, self.run, self.number, digest])).digest()


class Claim(NamedTuple):
    """What a statement's payload says."""

    signer: bytes
    nonce: bytes
    issued: int
    expiry: int
    call: bytes
    audience: str | None = None


class Statement(NamedTuple):
    """A proof or an approval that is well formed. Nothing about it is verified."""

    kind: Kind
    claim: Claim
    payload: bytes
    signature: bytes


read_claim = record(
    Claim,
    {
        SIGNER: ("signer", octets(32)),
        NONCE: ("nonce", octets(16)),
        ISSUED: ("issued", moment),
        EXPIRES: ("expiry", moment),
        CALL: ("call", octets(32)),
        AUDIENCE: ("audience", label),
    },
    required={SIGNER, NONCE, ISSUED, EXPIRES, CALL},
)


def is_run_approval(given: object) -> bool:
    return isinstance(given, str) and _bare(given).startswith(RUN_APPROVAL.prefix)


def _bare(text: str) -> str:
    """As much of a text form as `unwrap` would accept, without the BOM and the white space that it drops."""
    return "".join(text[: 4 * _MAX_BYTES].removeprefix("\ufeff").split())


def read_statement(kind: Kind, given: object) -> Statement:
    """Raises `InvalidToken`."""
    payload, signature = cose.unpack(unwrap(given, kind.prefix, _MAX_BYTES, kind.noun), kind.noun)
    return Statement(kind, decode(payload, read_claim, kind.noun), payload, signature)
