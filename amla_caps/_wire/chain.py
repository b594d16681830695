"""The bytes around a chain's links. Step numbers are those of specs/token.md."""

from __future__ import annotations

from . import cose
from .errors import InvalidToken
from .link import MAX_LINKS, Links
from .text import unwrap

VERSION = 1
MAX_BYTES = 64 << 10
TEXT_PREFIX = "amla."


def write_chain(links: Links) -> bytes:
    envelopes = (cose.pack(link.payload, link.signature) for link in links)
    return b"".join((bytes([0x82, VERSION]), _array_head(len(links)), *envelopes))


def read_envelopes(given: object) -> list[tuple[bytes, bytes]]:
    """The payload and the signature of each link of a chain that is given as bytes or text. Raises `InvalidToken`."""
    # 1. Text and size.
    data = unwrap(given, TEXT_PREFIX, MAX_BYTES, "the token")

    # 2. Version and number of links.
    if len(data) < 4 or data[0] != 0x82 or data[1] > 0x17:
        raise InvalidToken("the token is not a chain: expected a version and a list of links")
    if data[1] != VERSION:
        raise InvalidToken(f"the token has version {data[1]}, and this release reads {VERSION}", "unsupported_version")
    count, at = (data[3], 4) if data[2] == 0x98 else (data[2] - 0x80, 3)
    if count < 1 or data[2:at] != _array_head(count):
        raise InvalidToken("the token is not a chain: expected a list of at least one link")
    if count > MAX_LINKS:
        raise InvalidToken(f"the chain has {count} links, and the limit is {MAX_LINKS}", "too_large")

    # 3. Each link is an envelope, and no byte follows the last.
    envelopes = []
    for number in range(count):
        payload, signature, at = cose.unpack_at(data, at, f"link {number}: it")
        envelopes.append((payload, signature))
    if at != len(data):
        raise InvalidToken("the token has trailing bytes")
    return envelopes


def _array_head(count: int) -> bytes:
    """The shortest head of a CBOR array of up to 255 items."""
    return bytes([0x80 + count]) if count < 24 else bytes([0x98, count])
