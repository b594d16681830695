"""Ed25519 keys, kept as the PEM that OpenSSL reads and writes."""

from __future__ import annotations

import binascii
import os
from collections.abc import Callable
from typing import NoReturn, TypeVar

from . import ed25519, own_files
from .cbor import encode
from .errors import PolicyError
from .text import StrPath, from_base64url, read_text, to_base64url

# RFC 8410. For Ed25519 the DER is a fixed opening followed by the 32 bytes.
_PKCS8 = bytes.fromhex("302e020100300506032b657004220420")
_SPKI = bytes.fromhex("302a300506032b6570032100")
_TEXT_PREFIX = "ed25519:"

_Key = TypeVar("_Key")


class PublicKey:
    """Names a root, a holder or an approver. `str(key)` is its text form, "ed25519:" and 43 characters."""

    __slots__ = ("_bytes", "_strong")

    def __init__(self, data: bytes) -> None:
        if type(data) is not bytes or not ed25519.is_strong(data):
            raise PolicyError("not a usable Ed25519 public key: expected 32 bytes, of prime order", "invalid_key")
        self._bytes = data
        self._strong = True

    @classmethod
    def from_text(cls, text: str) -> PublicKey:
        """Read the "ed25519:" form, or PEM."""
        if not isinstance(text, str):
            raise PolicyError(f"a public key is given as text, not as {type(text).__name__}", "invalid_key")
        if "PRIVATE KEY" in text:
            raise PolicyError("this is a private key; give its public half (`amla key public`)", "invalid_key")
        if "-----" in text:
            return cls(_from_pem(text, "PUBLIC KEY", _SPKI))
        text = "".join(text.split())
        data = from_base64url(text[len(_TEXT_PREFIX) :]) if text.startswith(_TEXT_PREFIX) else None
        if data is None:
            raise PolicyError(f'not a public key: expected "{_TEXT_PREFIX}" and 43 characters, or PEM', "invalid_key")
        return cls(data)

    @classmethod
    def load(cls, path: StrPath) -> PublicKey:
        return _load(path, cls.from_text)

    def to_bytes(self) -> bytes:
        return self._bytes

    def to_text(self) -> str:
        return _TEXT_PREFIX + to_base64url(self._bytes)

    def to_pem(self) -> str:
        return _to_pem("PUBLIC KEY", _SPKI + self._bytes)

    def verify(self, message: bytes, signature: bytes, *, purpose: str) -> bool:
        """Whether `signature` came from `SigningKey.sign` with this message and purpose."""
        return type(signature) is bytes and ed25519.verify(self._bytes, _for_purpose(purpose, message), signature)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, PublicKey) and self._bytes == other._bytes

    def __hash__(self) -> int:
        return hash(self._bytes)

    def __str__(self) -> str:
        return self.to_text()

    def __repr__(self) -> str:
        return f"<PublicKey {self}>"


class SigningKey:
    """A private key. Its secret leaves only through `to_pem` and `save`: never in a repr, an error or a pickle."""

    __slots__ = ("_public_key", "_secret")

    def __init__(self, seed: bytes) -> None:
        if type(seed) is not bytes or len(seed) != 32:
            raise PolicyError("a signing key is made from 32 bytes; see SigningKey.generate()", "invalid_key")
        public, self._secret = ed25519.key_pair(seed)
        self._public_key = unchecked_key(public, strong=True)

    @classmethod
    def generate(cls) -> SigningKey:
        return cls(os.urandom(32))

    @classmethod
    def from_pem(cls, text: str | bytes) -> SigningKey:
        if isinstance(text, bytes):
            text = text.decode("latin-1")
        if not isinstance(text, str):
            raise PolicyError(f"PEM is text, not {type(text).__name__}", "invalid_key")
        if "ENCRYPTED" in text:
            raise PolicyError("the key is encrypted; decrypt it with `openssl pkey`", "invalid_key")
        if "PRIVATE KEY" not in text and ("PUBLIC KEY" in text or _TEXT_PREFIX in text):
            raise PolicyError("this is a public key, and signing takes the private one", "invalid_key")
        return cls(_from_pem(text, "PRIVATE KEY", _PKCS8))

    @classmethod
    def load(cls, path: StrPath) -> SigningKey:
        own_files.note_secret(path)
        return _load(path, cls.from_pem)

    @property
    def public_key(self) -> PublicKey:
        return self._public_key

    def to_pem(self) -> str:
        return _to_pem("PRIVATE KEY", _PKCS8 + self._secret[:32])

    def save(self, path: StrPath) -> None:
        """Write a new file that only its owner can read. If `path` exists, raise `FileExistsError`."""
        with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            try:
                file.write(self.to_pem().encode())
                file.flush()
                os.fsync(file.fileno())
            except OSError:
                # A half-written file is removed, because the next `save` would refuse to overwrite it.
                try:
                    file.close()
                finally:
                    os.unlink(path)
                raise
        own_files.note_secret(path)

    def sign(self, message: bytes, *, purpose: str) -> bytes:
        """Sign a message of your own. The signature is good for `purpose` alone, and never as a link or a proof."""
        return ed25519.sign(self._secret, _for_purpose(purpose, message))

    def __repr__(self) -> str:
        return f"<SigningKey for {self._public_key}>"

    def __deepcopy__(self, memo: object) -> SigningKey:
        return self

    def __reduce__(self) -> NoReturn:
        raise TypeError("a SigningKey is not pickled: let the other process make its own, or pass to_pem() on purpose")


def unchecked_key(data: bytes, *, strong: bool = False) -> PublicKey:
    """A key that was read from a token, and that has not been tested for being weak.

    That test is slow, so `strong_bytes` makes it only when the key is trusted as a root or is given authority.
    """
    key = object.__new__(PublicKey)
    key._bytes = data
    key._strong = strong
    return key


def sign_bytes(key: SigningKey, message: bytes) -> bytes:
    """A bare signature. Only `cose.py` may ask for one, since it puts the type of message into what is signed."""
    return ed25519.sign(key._secret, message)


def strong_bytes(key: object, role: str) -> bytes:
    """The bytes of a key that is about to be trusted or given authority. A weak key is refused."""
    if not isinstance(key, PublicKey):
        advice = "; pass its .public_key" if isinstance(key, SigningKey) else ""
        raise PolicyError(f"{role} must be a PublicKey, not {type(key).__name__}{advice}", "invalid_key")
    return key._bytes if key._strong else PublicKey(key._bytes)._bytes


def require_signing_key(key: object, role: str) -> None:
    if not isinstance(key, SigningKey):
        raise PolicyError(f"{role} must be a SigningKey, not {type(key).__name__}", "invalid_key")


def _for_purpose(purpose: str, message: bytes) -> bytes:
    # This is an array of three, and all that COSE signs is an array of four, so neither can pass for the other.
    return encode(["amla/purpose/1", purpose, message])


def _load(path: StrPath, parse: Callable[[str], _Key]) -> _Key:
    text = read_text(path)
    try:
        return parse(text)
    except PolicyError as error:
        raise PolicyError(f"{os.fspath(path)}: {error}", error.code) from None


def _to_pem(kind: str, der: bytes) -> str:
    return f"-----BEGIN {kind}-----\n{binascii.b2a_base64(der).decode()}-----END {kind}-----\n"


def _from_pem(text: str, kind: str, opening: bytes) -> bytes:
    begin = f"-----BEGIN {kind}-----"
    body, end, _ = text.partition(begin)[2].partition(f"-----END {kind}-----")
    if not end or text.count(begin) != 1:
        raise PolicyError(f'expected one PEM block that opens with "{begin}"', "invalid_key")
    try:
        der = binascii.a2b_base64("".join(body.split()), strict_mode=True)
    except ValueError:
        raise PolicyError("the PEM block is damaged", "invalid_key") from None
    if not der.startswith(opening) or len(der) != len(opening) + 32:
        raise PolicyError("not an Ed25519 key; make one with `amla key new`", "invalid_key")
    return der[len(opening) :]
