"""CPython takes `pbkdf2_hmac` from OpenSSL, which is not here."""

from types import ModuleType


def pbkdf2_hmac(hash_name: str, password: bytes, salt: bytes, iterations: int, dklen: int | None = None) -> bytes:
    import hmac

    keyed = hmac.new(bytes(memoryview(password)), digestmod=hash_name)
    size = keyed.digest_size
    dklen = size if dklen is None else dklen
    if iterations < 1 or dklen < 1:
        raise ValueError("the iterations and the key's length must be greater than 0")
    key = b""
    while len(key) < dklen:
        link, block = bytes(memoryview(salt)) + (len(key) // size + 1).to_bytes(4), 0
        for _ in range(iterations):
            (step := keyed.copy()).update(link)
            block ^= int.from_bytes(link := step.digest())
        key += block.to_bytes(size)
    return key[:dklen]


def amend(hashlib: ModuleType) -> None:
    hashlib.pbkdf2_hmac = pbkdf2_hmac
