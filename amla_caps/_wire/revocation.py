"""The form of a root's list of revoked links. Step numbers are those of specs/token.md."""

from __future__ import annotations

from itertools import pairwise
from typing import Any, NamedTuple

from . import cose, ed25519
from .cbor import array, decode, integer, moment, octets, record
from .errors import InvalidToken, PolicyError

ROOT, NUMBER, EXPIRES, LINK_IDS = range(1, 5)

MAX_BYTES = 4 << 20
TEXT_PREFIX = "amla-revocations."
WHAT = "the revocation list"


class Revocations(NamedTuple):
    root: bytes
    number: int
    expiry: int
    link_ids: frozenset[bytes]


_read_id_list = array(octets(32), 0, 100_000)


def _read_ids(wire: Any) -> frozenset[bytes]:
    ids = _read_id_list(wire)
    if any(earlier >= later for earlier, later in pairwise(ids)):
        raise PolicyError("the link ids are not in rising order")
    return frozenset(ids)


read_fields = record(
    Revocations,
    {
        ROOT: ("root", octets(32)),
        NUMBER: ("number", integer()),
        EXPIRES: ("expiry", moment),
        LINK_IDS: ("link_ids", _read_ids),
    },
    required={ROOT, NUMBER, EXPIRES, LINK_IDS},
)


def read_revocations(data: bytes) -> Revocations:
    """Raises `InvalidToken`. Whether the list's root is trusted is for a verifier to say."""
    # L1. The envelope and the payload are well formed.
    payload, signature = cose.unpack(data, WHAT)
    found = decode(payload, read_fields, WHAT)

    # L2. The root that the list names has signed it.
    if not ed25519.verify(found.root, cose.to_be_signed(cose.REVOCATIONS, payload), signature):
        raise InvalidToken(f"the signature of {WHAT} is wrong", "bad_signature")
    return found
