"""Whether a proof or an approval is sound, as specs/token.md defines that."""

from __future__ import annotations

from collections.abc import Sequence
from hashlib import sha256
from typing import NamedTuple

from .._wire import cose, ed25519
from .._wire.errors import InvalidToken
from .._wire.statements import Kind, Statement, read_statement
from ..ledger.bill import Debit

CLOCK_SKEW = 30  # How many seconds ahead of ours the signer's clock may run.


class Sound(NamedTuple):
    signer: bytes
    use: Debit
    """Spends the statement. Its row has a limit of 1, so it can be spent once."""


class Unsound(NamedTuple):
    cause: str
    found: Statement | InvalidToken


def check_statement(
    kind: Kind, given: object, ids: Sequence[bytes], call: bytes, audience: str | None, now: float
) -> Sound | Unsound:
    """Whether `given` is a signature in force for this call and audience, made for one of `ids`."""
    try:
        statement = read_statement(kind, given)
    except InvalidToken as error:
        return Unsound("malformed", error)
    claim = statement.claim
    readings = (cose.to_be_signed(kind.label + each, statement.payload) for each in ids)
    signed = next((each for each in readings if ed25519.verify(claim.signer, each, statement.signature)), None)
    if signed is None:
        return Unsound("signature", statement)
    if claim.call != call:
        return Unsound("call", statement)
    if claim.audience != audience:
        return Unsound("audience", statement)
    if claim.expiry - claim.issued > kind.longest:
        return Unsound("lifetime", statement)
    if not claim.issued - CLOCK_SKEW <= now < claim.expiry:
        return Unsound("time", statement)
    return Sound(claim.signer, Debit(key=sha256(signed).digest(), amount=1, limit=1, expires=claim.expiry))
