"""Requests to one issuer: credentials, proofs, timeouts and bounded retries."""

from __future__ import annotations

import json
import os
import random
import re
import secrets
import ssl
import threading
import time
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import httpx

from .._api.issuer_protocol import PROOF_HEADER, REVOKE, is_loopback, proof_message
from .._wire import forks, own_files
from .._wire.errors import AmlaError, PolicyError
from .._wire.keys import SigningKey
from .._wire.showing import plain
from .._wire.text import StrPath, read_text, to_base64url
from .._wire.values import parse_json

# The text itself, a file that holds it, or a function that gives it.
Credential = str | os.PathLike[str] | Callable[[], str]

_MAX_ANSWER = 64 << 20
_LONGEST_WAIT = 5
_PASSING = {408, 429, 500, 502, 503, 504}


class IssuerError(AmlaError):
    """The issuer refused, or gave no usable answer. `code` is its problem's, "issuer_unreachable" or "bad_answer"."""

    code = "issuer_unreachable"

    def __init__(self, message: str, code: str | None = None, status: int | None = None) -> None:
        super().__init__(message, code)
        self.status = status


class Answer(NamedTuple):
    status: int
    headers: Mapping[str, str]
    body: dict[str, Any]


def bad_answer(why: str) -> IssuerError:
    return IssuerError(f"the answer is not an issuer's: {why}", "bad_answer")


class Transport:
    """Thread-safe. It follows no redirect, so a credential goes to the given URL and nowhere else."""

    def __init__(
        self, url: str, credential: Credential | None, timeout: float, retries: int, ca_file: StrPath | None
    ) -> None:
        base = _checked_url(url)
        if type(timeout) not in (int, float) or not 0 < timeout <= 3600:
            raise PolicyError("timeout must be a number of seconds above 0, at most 3600")
        if type(retries) is not int or not 0 <= retries <= 100:
            raise PolicyError("retries must be a whole number from 0 to 100")
        self.url = str(base).rstrip("/")
        self.closed = threading.Event()
        self._credential = credential
        if isinstance(credential, os.PathLike):
            own_files.note_secret(credential)
        self.timeout = timeout
        self._retries = retries
        self._issuer: str | None = None
        self._generation = forks.generation
        self._http = httpx.Client(
            base_url=base,
            timeout=timeout,
            # Plain HTTP is for loopback. It needs no certificates, which are slow to load, and must go to no proxy.
            verify=_tls(ca_file) if base.scheme == "https" else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
            trust_env=base.scheme == "https",
            headers={"Accept-Encoding": "identity"},
        )

    @property
    def has_credential(self) -> bool:
        return self._credential is not None

    def close(self) -> None:
        self.closed.set()
        self._http.close()

    def require_open(self) -> None:
        if self.closed.is_set():
            raise PolicyError("the client is closed")
        # The child shares the parent's connections, and has no thread to bring it revocations.
        if self._generation != forks.generation:
            raise PolicyError("the client was made before a fork; make one in each process")

    def request(
        self,
        method: str,
        path: str,
        body: dict[str, Any] | None = None,
        *,
        anonymous: bool = False,
        signed: tuple[SigningKey, str] | None = None,
        query: dict[str, Any] | None = None,
        headers: dict[str, str] | None = None,
        retry: bool = True,
        abandoned: threading.Event | None = None,
    ) -> Answer:
        """Raises `IssuerError`. Every route is safe to repeat: a second chain draws on the same budgets.

        No further try is made once `abandoned` is set.
        """
        attempt = 0
        while True:
            wait = random.uniform(0.5, 1) * min(0.25 * 2**attempt, _LONGEST_WAIT)
            try:
                answer = self._send(self._build(method, path, body, anonymous, signed, query, headers))
                if answer.status in (200, 304):
                    return answer
                error = self._refusal(answer)
                if re.fullmatch(r"[0-9]{1,9}", asked := answer.headers.get("retry-after", "")):
                    wait += int(asked)
            except IssuerError as failure:
                error = failure
            if error.code == "invalid_proof":
                self._issuer = None  # The issuer may have a new name, which the next proof must cover.
            passing = error.status in _PASSING or error.code == "issuer_unreachable"
            if not (retry and passing and attempt < self._retries and wait <= 2 * _LONGEST_WAIT):
                raise error
            if self.closed.wait(wait) or (abandoned is not None and abandoned.is_set()):
                raise error
            attempt += 1

    def _build(
        self,
        method: str,
        path: str,
        body: dict[str, Any] | None,
        anonymous: bool,
        signed: tuple[SigningKey, str] | None,
        query: dict[str, Any] | None,
        headers: dict[str, str] | None,
    ) -> httpx.Request:
        """Each attempt reads the credential again and makes a new proof."""
        bearer = "" if anonymous else self._bearer()
        headers = {**(headers or {}), **({"Authorization": f"Bearer {bearer}"} if bearer else {})}
        if body is None:
            return self._http.build_request(method, path, params=query, headers=headers)
        body = {key: value for key, value in body.items() if value is not None}
        headers["Content-Type"] = "application/json"
        if signed is None:
            return self._http.build_request(method, path, content=_encoded(body), headers=headers)
        (key, purpose), issuer = signed, self._issuer_name()
        nonce = {"nonce": secrets.token_urlsafe(16)} if purpose != REVOKE else {}
        content = _encoded({**body, **nonce, "holder": str(key.public_key), "signed_at": int(time.time())})
        headers[PROOF_HEADER] = to_base64url(key.sign(proof_message(issuer, bearer, content), purpose=purpose))
        return self._http.build_request(method, path, content=content, headers=headers)

    def _bearer(self) -> str:
        given = self._credential
        if given is None:
            raise PolicyError("this takes a credential: pass an API key or an OIDC token to the client")
        text = given() if callable(given) else given if isinstance(given, str) else read_text(given)
        if isinstance(given, os.PathLike):
            own_files.note_secret(given)
        # The text is checked here because the HTTP library's own complaint would quote it.
        if not isinstance(text, str) or not re.fullmatch(r"[A-Za-z0-9_-][A-Za-z0-9._=-]*", text.strip()):
            raise PolicyError("the credential is neither an API key nor an OIDC token; name a file with a Path")
        return text.strip()

    def _issuer_name(self) -> str:
        name = self._issuer or self.request("GET", "v1/keys", anonymous=True, retry=False).body.get("issuer")
        if not isinstance(name, str):
            raise bad_answer("it has no name")
        self._issuer = name
        return name

    def _send(self, request: httpx.Request) -> Answer:
        self.require_open()
        deadline, content = time.monotonic() + self.timeout, bytearray()
        try:
            response = self._http.send(request, stream=True)
            try:
                for chunk in response.iter_raw():
                    content += chunk
                    if len(content) > _MAX_ANSWER:
                        raise bad_answer(f"it is larger than {_MAX_ANSWER >> 20} MiB")
                    # httpx times each read, so an answer that trickles would never end.
                    if time.monotonic() > deadline:
                        raise httpx.ReadTimeout("timed out")
            finally:
                response.close()
        except httpx.HTTPError as error:
            cause = plain(str(error))[:200] or type(error).__name__
            code = "bad_answer" if "CERTIFICATE_VERIFY_FAILED" in cause else None
            raise IssuerError(f"the issuer at {self.url} cannot be reached: {cause}", code) from None
        try:
            body = parse_json(content)
        except AmlaError:
            body = None
        if response.status_code == 200 and not isinstance(body, dict):
            raise bad_answer("it is not a JSON object")
        return Answer(response.status_code, response.headers, body if isinstance(body, dict) else {})

    def _refusal(self, answer: Answer) -> IssuerError:
        code, detail = answer.body.get("code"), answer.body.get("detail")
        if isinstance(code, str) and isinstance(detail, str):
            return IssuerError(f"the issuer refused: {plain(detail[:2000])}", plain(code[:64]), answer.status)
        code = None if answer.status in _PASSING else "bad_answer"
        return IssuerError(
            f"{self.url} answered with the status {answer.status}, not as an issuer", code, answer.status
        )


def _encoded(body: dict[str, Any]) -> bytes:
    try:
        return json.dumps(body, allow_nan=False).encode()
    except (TypeError, ValueError) as error:
        raise PolicyError(f"the request is not JSON: {error}") from None


def _checked_url(url: str) -> httpx.URL:
    # No message quotes the URL, which may hold a password.
    try:
        parsed = httpx.URL(url)
    except (httpx.InvalidURL, TypeError):
        parsed = None
    if parsed is None or parsed.scheme not in ("http", "https") or not parsed.host or (parsed.port or 0) > 65535:
        raise PolicyError('the issuer\'s URL must look like "https://HOST" or "http://127.0.0.1:PORT"')
    if parsed.userinfo or parsed.query or parsed.fragment:
        raise PolicyError("the issuer's URL takes no user, password, query or fragment")
    if parsed.scheme == "http" and not is_loopback(parsed.host):
        raise PolicyError(
            "beyond loopback the issuer's URL must be https, or anyone on the way could read the credential"
        )
    return parsed


def _tls(ca_file: StrPath | None) -> ssl.SSLContext | bool:
    try:
        return True if ca_file is None else ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        raise PolicyError(f"{ca_file}: no certificate can be read from it: {error.strerror}") from None
