"""A FastAPI dependency that lets a request through only with a chain and a proof that allow its call."""

import logging
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, NamedTuple

try:
    import anyio
    from fastapi import HTTPException, Request
    from fastapi.concurrency import run_in_threadpool
    from starlette.requests import ClientDisconnect
except ImportError as error:
    raise ImportError('amla_caps.guard needs FastAPI: run `pip install ".[issuer]"` in a clone of amla') from error

from ._api.chain import Chain
from ._api.decision import Decision, Denied
from ._api.verifier import Verifier
from ._wire.errors import AmlaError, InvalidToken
from ._wire.patterns import canonical_method
from ._wire.values import parse_json

__all__ = ["AuthorizedCall", "guard"]

_log = logging.getLogger(__name__)

# Such a body is never valid JSON, so a route that declares a model of its body cannot mistake it for the arguments.
_TOKEN_IN_BODY = "application/vnd.amla.call"
_MAX_TOKEN_LINE = 96 << 10  # The largest chain takes a little under 86 KiB as text.
_BODY_TIMEOUT = 60

_STATUS = {
    "invalid_call": 400,
    "invalid_proof": 401,
    "proof_replayed": 401,
    "expired": 401,
    "revoked": 401,
    "not_yet_valid": 401,
    "untrusted_root": 401,
    "ledger_required": 503,
    "ledger_unavailable": 503,
    "ledger_full": 503,
    "revocations_unavailable": 503,
}


class AuthorizedCall(NamedTuple):
    """A call that was allowed and charged. Act on `params`: nothing else in the request was checked.

    If the method fills a source, pass the answer to `decision.report` before you send it.
    """

    params: dict[str, Any]
    chain: Chain
    decision: Decision


def guard(
    verifier: Verifier, method: str, *, max_body: int = 1 << 20, defaults: dict[str, Any] | None = None
) -> Callable[[Request], Awaitable[AuthorizedCall]]:
    """For `Depends`: treats a request as a call of `method`, and charges it or answers with an error.

    The request has `Authorization: Amla TOKEN`, `Amla-Proof: PROOF` and any number of `Amla-Approval` headers. The
    call's arguments are its JSON body, with the route's path parameters added as text. A query string is refused.
    `defaults` holds what the route uses for arguments that are left out, so that the rules judge those.

    A token that is too long for a header goes in the body's first line, before the JSON. Such a request has
    `Content-Type: application/vnd.amla.call`.
    """
    method = canonical_method(method)

    def authorize(
        token: str | bytes, proof: str, approvals: Sequence[str], body: bytes, path: dict[str, Any]
    ) -> AuthorizedCall:
        try:
            # A stranger's body is not even parsed.
            chain = verifier.authenticate(token)
            params = _arguments(body, path)
            return AuthorizedCall(
                params, chain, verifier.authorize(chain, proof, method, params, approvals, defaults=defaults)
            )
        except InvalidToken as error:
            raise _refusal(_STATUS.get(error.code, 401), error.code, str(error)) from None
        except Denied as error:
            status = _STATUS.get(error.code, 403)
            # The cause of an outage names hosts and files, which are the operator's business.
            if status == 503:
                _log.error("%s", error)
                raise _refusal(status, error.code, "the call cannot be judged at present") from None
            approvers = [key.to_text() for key in error.approvers]
            raise _refusal(
                status, error.code, str(error), link=error.link, rule=error.rule, approvers=approvers
            ) from None

    async def dependency(request: Request) -> AuthorizedCall:
        token, proof = _credentials(request)
        if request.scope["query_string"]:
            raise _refusal(400, "invalid_call", "a query string is not covered by the proof; put arguments in the body")
        if token is not None:
            body = await _read_body(request, max_body)
        else:
            token, _, body = (await _read_body(request, _MAX_TOKEN_LINE + max_body)).partition(b"\n")
            if len(body) > max_body:
                raise _too_large(max_body)
        # A proxy may join repeated headers with commas.
        approvals = [each for value in request.headers.getlist("amla-approval") for each in value.split(",")]
        return await run_in_threadpool(authorize, token, proof, approvals, body, request.path_params)

    return dependency


def _credentials(request: Request) -> tuple[str | bytes | None, str]:
    """The token and the proof. The token is None if the request says that it is in the body."""
    given, proofs = request.headers.getlist("authorization"), request.headers.getlist("amla-proof")
    tokens = [each[5:] for each in given if each[:5].lower() == "amla "]
    if request.headers.get("content-type", "").partition(";")[0].strip().lower() == _TOKEN_IN_BODY:
        if tokens or len(proofs) != 1:
            raise _refusal(401, "no_credentials", f'with {_TOKEN_IN_BODY}, send one "Amla-Proof" and no token header')
        return None, proofs[0]
    if len(given) != 1 or len(tokens) != 1 or len(proofs) != 1:
        raise _refusal(401, "no_credentials", 'send one "Authorization: Amla TOKEN" and one "Amla-Proof: PROOF"')
    return tokens[0], proofs[0]


async def _read_body(request: Request, limit: int) -> bytes:
    body = bytearray()
    try:
        with anyio.fail_after(_BODY_TIMEOUT):
            async for chunk in request.stream():
                body += chunk
                if len(body) > limit:
                    raise _too_large(limit)
    except (TimeoutError, ClientDisconnect):
        raise _refusal(408, "request_timeout", f"the body did not arrive within {_BODY_TIMEOUT} seconds") from None
    return bytes(body)


def _too_large(limit: int) -> HTTPException:
    return _refusal(413, "too_large", f"the body is larger than the limit of {limit:,} bytes")


def _arguments(body: bytes, path: dict[str, Any]) -> dict[str, Any]:
    try:
        params = parse_json(body) if body else {}
    except AmlaError as error:
        raise _refusal(400, error.code, str(error)) from None
    if not isinstance(params, dict):
        raise _refusal(400, "invalid_call", "the body must be one JSON object")
    if clash := params.keys() & path.keys():
        raise _refusal(400, "invalid_call", f"{min(clash)} is in the path, so it cannot be in the body too")
    return params | {name: str(value) for name, value in path.items()}


def _refusal(status: int, code: str, message: str, **more: object) -> HTTPException:
    headers = {401: {"WWW-Authenticate": "Amla"}, 408: {"Connection": "close"}}.get(status)
    return HTTPException(status, {"code": code, "message": message, **more}, headers)
