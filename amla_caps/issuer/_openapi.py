"""The OpenAPI description. Routes authenticate and read their bodies themselves, so FastAPI is told of both here."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

from fastapi import FastAPI
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from .._api.issuer_protocol import PROOF_HEADER
from . import _models
from ._counting.desk import REQUESTS
from ._counting.messages import LedgerRequest
from ._problems import MEDIA_TYPE, STATUS_OF

_SCHEMAS = "#/components/schemas/"
_READ_BY_HAND: list[type[BaseModel]] = [
    _models.IssueRequest,
    _models.RevokeRequest,
    _models.InspectRequest,
    _models.CheckRequest,
    *REQUESTS.values(),
    _models.Problem,
]
_OF_A_BODY = "invalid_json request_timeout body_too_large unsupported_media_type invalid_request"
_OF_A_CREDENTIAL = "unauthenticated forbidden client_disabled rate_limited database_unavailable"
_RETRY_AFTER = {"Retry-After": {"description": "Seconds to wait.", "required": True, "schema": {"type": "integer"}}}
_PROOF = {
    "name": PROOF_HEADER,
    "in": "header",
    "required": True,
    "description": "The holder's signature of the issuer's name, the credential and the body, in base64url.",
    "schema": {"type": "string", "pattern": "^[A-Za-z0-9_-]{86}$"},
}


def describe(
    answer: type[BaseModel] | None,
    refusals: str = "",
    *,
    body: type[BaseModel] | None = None,
    credential: bool = False,
    other: dict[int, Any] | None = None,
) -> dict[str, Any]:
    """Arguments for a route's decorator. `refusals` are its codes, besides those of any body and any credential."""
    extra: dict[str, Any] = {"security": [{"bearer": []}] if credential else []}
    codes = refusals.split() + (_OF_A_CREDENTIAL.split() if credential else [])
    if body is not None:
        content = {"application/json": {"schema": {"$ref": _SCHEMAS + body.__name__}}}
        extra["requestBody"] = {"required": True, "content": content}
        codes += _OF_A_BODY.split()
        if issubclass(body, _models.SignedRequest):
            extra["parameters"] = [_PROOF]
            codes.append("invalid_proof")
        elif issubclass(body, LedgerRequest):
            # A holder's proof takes the credential's place.
            extra |= {"security": [{}, *extra["security"]], "parameters": [_PROOF | {"required": False}]}
    by_status = defaultdict(list)
    for code in dict.fromkeys(codes):
        by_status[STATUS_OF[code]].append(code)
    responses = {status: _problem(status, by_status[status]) for status in sorted(by_status)}
    return {"response_model": answer, "responses": {**(other or {}), **responses}, "openapi_extra": extra}


def _problem(status: int, codes: list[str]) -> dict[str, Any]:
    schema = {"allOf": [{"$ref": _SCHEMAS + "Problem"}, {"properties": {"code": {"enum": codes}}}]}
    headers = {"headers": _RETRY_AFTER} if status in (429, 503) else {}
    return {"description": ", ".join(codes), "content": {MEDIA_TYPE: {"schema": schema}}, **headers}


def complete(app: FastAPI) -> None:
    generate = app.openapi

    def openapi() -> dict[str, Any]:
        description = generate()
        components = description["components"]
        if "securitySchemes" not in components:
            wanted: Any = [(model, "validation") for model in _READ_BY_HAND]
            components["schemas"].update(models_json_schema(wanted, ref_template=_SCHEMAS + "{model}")[1]["$defs"])
            bearer = {"type": "http", "scheme": "bearer", "description": "An API key or an OIDC workload token."}
            components["securitySchemes"] = {"bearer": bearer}
        return description

    app.openapi = openapi  # type: ignore[method-assign]
