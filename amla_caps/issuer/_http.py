"""Reading bodies within limits, counting requests, and turning every failure into a problem."""

from __future__ import annotations

import asyncio
import logging
import time
from collections.abc import Callable, Coroutine, Iterable, Mapping
from typing import Any, TypeVar

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram
from pydantic import BaseModel, ValidationError
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from .._wire.errors import AmlaError
from .._wire.showing import plain
from .._wire.values import parse_json
from ._problems import Problem
from ._service import Service

MAX_BODY = 128 << 10  # Room for the largest chain as text, and a call.
BODY_TIMEOUT = 10

_Model = TypeVar("_Model", bound=BaseModel)
_log = logging.getLogger("amla.issuer")


class BareRoute(APIRoute):
    """A route whose endpoint takes a request and gives a response. It saves the time of FastAPI's parameter search."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        return self.endpoint


async def read_body(request: Request, model: type[_Model]) -> tuple[_Model, bytes]:
    """The request's JSON as `model`, and its bytes, which a proof covers."""
    too_large = f"a request's body may have {MAX_BODY:,} bytes"
    declared = request.headers.get("content-length", "0")
    if len(declared) > 12 or (declared.isdecimal() and int(declared) > MAX_BODY):
        raise Problem("body_too_large", too_large)
    if request.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
        raise Problem("unsupported_media_type", 'send the body as "Content-Type: application/json"')
    body = bytearray()
    try:
        async with asyncio.timeout(BODY_TIMEOUT):
            # A chunked body declares no length, so what arrives is counted too.
            while True:
                message = await request.receive()
                if message["type"] != "http.request":
                    raise TimeoutError
                body += message.get("body", b"")
                if len(body) > MAX_BODY:
                    raise Problem("body_too_large", too_large)
                if not message.get("more_body"):
                    break
    except TimeoutError:
        detail = f"the body did not arrive within {BODY_TIMEOUT} seconds"
        raise Problem("request_timeout", detail, {"Connection": "close"}) from None
    try:
        return model.model_validate(parse_json(body)), bytes(body)
    except AmlaError as error:
        raise Problem("invalid_json", str(error)) from None
    except ValidationError as error:
        raise _invalid(error.errors()) from None


def _invalid(errors: Iterable[Mapping[str, Any]]) -> Problem:
    # The values are left out: one may be a secret in the wrong field.
    causes = [f"{plain('.'.join(map(str, each['loc'])))[:80] or 'the body'}: {each['msg']}" for each in errors]
    return Problem("invalid_request", "; ".join(causes[:5]))


async def _answer(request: Request, error: Exception) -> Response:
    if isinstance(error, Problem):
        return error.response()
    if isinstance(error, RequestValidationError):
        return _invalid(error.errors()).response()
    if isinstance(error, HTTPException) and error.status_code == 405:
        return Problem("method_not_supported", "this route takes another HTTP method", error.headers).response()
    return Problem("not_found", "there is no such route; /openapi.json lists them").response()


class Metrics:
    """The only labels are routes and status codes, so a caller cannot add new ones, and none names a client."""

    def __init__(self, service: Service) -> None:
        self.registry = registry = CollectorRegistry()
        self._requests = Counter("amla_issuer_requests", "Requests answered.", ["route", "status"], registry=registry)
        self._seconds = Histogram("amla_issuer_request_seconds", "Time to answer.", ["route"], registry=registry)
        self._series: dict[tuple[str, int], tuple[Counter, Histogram]] = {}
        current = Gauge("amla_issuer_policy_current", "0 while a broken policy or key is refused.", registry=registry)
        current.set_function(service.folder.is_current)
        revoked = Gauge("amla_issuer_revoked_links", "Ids on the last revocation list signed.", registry=registry)
        revoked.set_function(lambda: len(service.publisher.last.ids) if service.publisher.last else 0)

    def count(self, route: str, status: int, seconds: float) -> None:
        if (series := self._series.get((route, status))) is None:
            series = self._series[route, status] = self._requests.labels(route, status), self._seconds.labels(route)
        series[0].inc()
        series[1].observe(seconds)


class _Outermost:
    """Counts each request, and answers for a fault of ours without telling the caller what it was."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app = app
        self._metrics = metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        status, started = 0, time.perf_counter()

        async def note_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._app(scope, receive, note_status)
        except Exception:
            _log.exception("a request failed")
            if not status:
                await Problem("internal_error", "the issuer failed; see its log").response()(
                    scope, receive, note_status
                )
        route = getattr(scope.get("route"), "unique_id", "other")
        self._metrics.count(route, status, time.perf_counter() - started)


def install(app: FastAPI, metrics: Metrics) -> None:
    app.add_middleware(_Outermost, metrics=metrics)
    for kind in (Problem, RequestValidationError, HTTPException):
        app.add_exception_handler(kind, _answer)
