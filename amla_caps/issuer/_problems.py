"""Refusals, as RFC 9457 problems with stable codes."""

from __future__ import annotations

import json
from collections.abc import Mapping
from http import HTTPStatus

from starlette.responses import Response

from .._wire.errors import AmlaError

MEDIA_TYPE = "application/problem+json"

STATUS_OF = {
    "invalid_json": 400,
    "unauthenticated": 401,
    "forbidden": 403,
    "client_disabled": 403,
    "role_not_allowed": 403,
    "exceeds_role": 403,
    "invalid_proof": 403,
    "proof_replayed": 403,
    "invalid_token": 403,
    "not_holder": 403,
    "not_renewable": 403,
    "revoked": 403,
    "expired": 403,
    "not_found": 404,
    "method_not_supported": 405,
    "request_timeout": 408,
    "quota_exceeded": 409,
    "revocation_list_full": 409,
    "ledger_full": 409,
    "body_too_large": 413,
    "unsupported_media_type": 415,
    "invalid_request": 422,
    "rate_limited": 429,
    "internal_error": 500,
    "database_unavailable": 503,
    "ledger_unavailable": 503,
}
_HEADERS_OF = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}
_MAX_DETAIL = 2000


class Problem(AmlaError):
    """Ends a request. The message goes to the caller, so it holds no secret and nothing about another client."""

    def __init__(self, code: str, detail: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(detail, code)
        self.status = STATUS_OF[code]
        self.headers = {**_HEADERS_OF.get(self.status, {}), **(headers or {})}

    def response(self) -> Response:
        body = {
            "type": "about:blank",
            "title": HTTPStatus(self.status).phrase,
            "status": self.status,
            "code": self.code,
            "detail": str(self)[:_MAX_DETAIL],
        }
        return Response(json.dumps(body), self.status, {**self.headers, "Cache-Control": "no-store"}, MEDIA_TYPE)
