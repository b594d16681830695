"""Bytes as text that survives being pasted, and files as people's editors save them."""

from __future__ import annotations

import binascii
import json
import os

from .errors import InvalidToken, PolicyError

StrPath = str | os.PathLike[str]

_MAX_FILE = 16 << 20
_TO_URL = bytes.maketrans(b"+/", b"-_")
_FROM_URL = bytes.maketrans(b"-_", b"+/")


def to_base64url(data: bytes) -> str:
    return binascii.b2a_base64(data, newline=False).rstrip(b"=").translate(_TO_URL).decode()


def from_base64url(text: str) -> bytes | None:
    """The bytes of which `text` is the one unpadded spelling, or None."""
    try:
        data = binascii.a2b_base64(text.encode("ascii").translate(_FROM_URL) + b"==")
    except ValueError:
        return None
    return data if to_base64url(data) == text else None


def unwrap(given: object, prefix: str, limit: int, what: str) -> bytes:
    """The binary form of a signed thing that was given as bytes or as text."""
    if isinstance(given, (bytes, bytearray, memoryview)):
        data = bytes(given)
        # The binary forms begin with the head of a CBOR array, which no text does.
        if not data[:64].lstrip().startswith(b"amla"):
            return _within(data, limit, what)
        given = data.decode("latin-1")
    if not isinstance(given, str):
        raise InvalidToken(f"{what} must be text or bytes, not {type(given).__name__}")
    if len(given) > 4 * limit:
        raise InvalidToken(f"{what} is larger than the limit of {limit:,} bytes", "too_large")
    text = "".join(given.removeprefix("\ufeff").split())
    if not text.startswith(prefix):
        raise InvalidToken(f'{what} must begin with "{prefix}"')
    decoded = from_base64url(text[len(prefix) :])
    if decoded is None:
        raise InvalidToken(f"{what} is not valid base64url: it was cut short or changed on its way")
    return _within(decoded, limit, what)


def _within(data: bytes, limit: int, what: str) -> bytes:
    if len(data) > limit:
        raise InvalidToken(f"{what} is larger than the limit of {limit:,} bytes", "too_large")
    return data


def read_text(path: StrPath) -> str:
    """A text file of up to 16 MiB in UTF-8, UTF-16 or UTF-32, without its BOM and with "\\n" for each line end.

    A file that cannot be opened raises `OSError`; one that is not such text raises `PolicyError`.
    """
    with open(path, "rb") as file:
        data = file.read(_MAX_FILE + 1)
    if len(data) > _MAX_FILE:
        raise PolicyError(f"{os.fspath(path)}: the file is larger than {_MAX_FILE >> 20} MiB")
    return decode_text(data, os.fspath(path)).replace("\r\n", "\n").replace("\r", "\n")


def decode_text(data: bytes, source: str) -> str:
    """The text that a user saved or piped as `data`, without its BOM. `source` names it in a `PolicyError`."""
    encoding = json.detect_encoding(data)
    try:
        return data.decode(encoding).lstrip("\ufeff")
    except UnicodeDecodeError as error:
        line = error.object[: error.start].decode(encoding, "replace").count("\n") + 1
        raise PolicyError(f"{source}: line {line}: not valid {error.encoding.upper()}; save it as UTF-8") from None
