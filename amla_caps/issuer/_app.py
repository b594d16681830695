"""The routes. Each authenticates before it reads a body, and leaves every decision to the service."""

import asyncio
import json
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated, Any

from fastapi import FastAPI, Header, Path, Query, Request, Response
from prometheus_client import generate_latest
from pydantic import BaseModel

from .._api.issuer_protocol import PROOF_HEADER
from .._author.given import Clock
from .._wire.cbor import MAX_INTEGER, MAX_TIME
from .._wire.text import StrPath
from . import _http, _models, _openapi
from ._counting import messages
from ._counting.desk import REQUESTS
from ._credentials import Caller
from ._http import read_body
from ._openapi import describe
from ._policy import KEY_ID_DIGITS
from ._problems import Problem
from ._service import Service

_JSON = "application/json"
_NO_STORE = {"Cache-Control": "no-store"}
_ETAG = {"headers": {"ETag": {"required": True, "schema": {"type": "string"}}}}
_REVOKING = "invalid_request not_found revocation_list_full"
_COUNTING = "invalid_token invalid_proof proof_replayed not_holder revoked expired ledger_full ledger_unavailable"

ClientName = Annotated[str, Path(pattern=_models.NAME_PATTERN)]


def create_app(
    folder: StrPath, *, database: StrPath | None = None, ledger: StrPath | None = None, clock: Clock = time.time
) -> FastAPI:
    """The issuer of `folder` as an ASGI app, to serve or to mount. It needs no start-up event. TLS is up to you.

    `database` is a SQLite file or a PostgreSQL URL, and `ledger` is a shared ledger whose budgets the issuer may read.
    Both default to the folder's own. A role with `ledger = "issuer"` is counted in `database`.
    """
    service = Service(folder, database, ledger, clock)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        watcher = asyncio.create_task(_watch(service))
        yield
        watcher.cancel()
        service.close()

    app = FastAPI(
        title="amla issuer",
        version="1",
        summary="Short-lived capability chains from one policy.",
        docs_url=None,  # Those pages would load scripts from another site.
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        lifespan=lifespan,
    )
    metrics = _http.Metrics(service)
    _http.install(app, metrics)
    _add_client_routes(app, service)
    _add_ledger_routes(app, service)
    _add_public_routes(app, service)
    _add_admin_routes(app, service)
    _add_probes(app, service, metrics)
    _openapi.complete(app)
    return app


async def _watch(service: Service) -> None:
    """Looks for changes to the folder, as each request does, so that an idle issuer also reports a broken policy."""
    while True:
        await asyncio.sleep(0.5)
        service.folder.is_current()


def _address(request: Request) -> str:
    return (request.scope.get("client") or ("unknown",))[0]


def _admit(service: Service, request: Request) -> tuple[Caller, str]:
    return service.admit(request.headers.get("authorization"), _address(request))


async def _caller(service: Service, request: Request) -> Caller:
    caller, _ = _admit(service, request)
    await service.require_standing(caller)
    return caller


async def _admin(service: Service, request: Request) -> Caller:
    caller = await _caller(service, request)
    if not caller.principal.is_admin:
        raise Problem("forbidden", "this takes an admin's credential")
    return caller


def _add_client_routes(app: FastAPI, service: Service) -> None:
    async def issue(request: Request) -> Response:
        """Get a chain for a role, or for less. It is in the log before it is handed out."""
        caller, bearer = _admit(service, request)
        asked, body = await read_body(request, _models.IssueRequest)
        issuance = await service.issue(caller, bearer, asked, body, request.headers.get(PROOF_HEADER, ""))
        return Response(json.dumps(issuance), headers=_NO_STORE, media_type=_JSON)

    refusals = "role_not_allowed exceeds_role proof_replayed not_renewable revoked quota_exceeded"
    described = describe(_models.Issuance, refusals, body=_models.IssueRequest, credential=True)
    app.router.add_api_route("/v1/issue", issue, methods=["POST"], route_class_override=_http.BareRoute, **described)

    refusals = "invalid_token ledger_unavailable"

    @app.post("/v1/inspect", **describe(_models.Inspection, refusals, body=_models.InspectRequest, credential=True))
    async def inspect(request: Request) -> Any:
        """Say what a chain allows, what is left of its budgets and whether it is in force."""
        caller = await _caller(service, request)
        return await service.inspect(caller, (await read_body(request, _models.InspectRequest))[0])

    @app.post("/v1/check", **describe(_models.Verdict, refusals, body=_models.CheckRequest, credential=True))
    async def check(request: Request) -> Any:
        """Dry-run a call. It charges nothing and shows nobody to be the holder, so it is no reason to run a tool."""
        caller = await _caller(service, request)
        return await service.check(caller, (await read_body(request, _models.CheckRequest))[0])

    @app.get("/v1/log", **describe(_models.LogPage, "invalid_request", credential=True))
    async def log(
        request: Request,
        response: Response,
        client: Annotated[str | None, Query(pattern=_models.NAME_PATTERN, description="An admin's filter.")] = None,
        since: Annotated[int | None, Query(ge=0, le=MAX_TIME, description="Issued then or later.")] = None,
        until: Annotated[int | None, Query(ge=0, le=MAX_TIME, description="Issued before then.")] = None,
        after: Annotated[int, Query(ge=0, le=MAX_INTEGER, description="The last entry already seen.")] = 0,
        limit: Annotated[int, Query(ge=1, le=500)] = 100,
    ) -> Any:
        """Page through the issued chains, oldest first. A client sees its own, and an admin everyone's."""
        response.headers.update(_NO_STORE)
        return await service.log(await _caller(service, request), client, since, until, after, limit)

    @app.get("/v1/usage", **describe(_models.UsagePage, "invalid_request not_found", credential=True))
    async def usage(
        request: Request,
        response: Response,
        client: Annotated[str | None, Query(pattern=_models.NAME_PATTERN, description="An admin's filter.")] = None,
        since: Annotated[int | None, Query(ge=0, le=MAX_TIME, description="Periods that end after then.")] = None,
        until: Annotated[int | None, Query(ge=0, le=MAX_TIME, description="Periods that start before then.")] = None,
        after: Annotated[str, Query(pattern="^[0-9a-f]{0,80}$", description="The last page's `next`.")] = "",
        limit: Annotated[int, Query(ge=1, le=500)] = 100,
    ) -> Any:
        """Page through what clients have spent and have left, by period. By default these are the present periods."""
        response.headers.update(_NO_STORE)
        return await service.usage(await _caller(service, request), client, since, until, after, limit)


def _add_ledger_routes(app: FastAPI, service: Service) -> None:
    def add(route: str, answer: type[BaseModel], summary: str) -> None:
        async def endpoint(request: Request) -> Response:
            address, authorization = _address(request), request.headers.get("authorization")
            caller = None if authorization is None else service.identify(authorization, address)[0]
            try:
                asked, body = await read_body(request, REQUESTS[route])
            except Problem as problem:
                service.turn_away(address, problem)
            answer = await service.count(route, asked, body, request.headers.get(PROOF_HEADER, ""), caller, address)
            return Response(json.dumps(answer), headers=_NO_STORE, media_type=_JSON)

        app.router.add_api_route(
            f"/v1/ledger/{route}",
            endpoint,
            methods=["POST"],
            name=f"ledger_{route.replace('-', '_')}",
            description=summary,
            route_class_override=_http.BareRoute,
            **describe(answer, _COUNTING, body=REQUESTS[route], credential=True),
        )

    add("charge", messages.Charged, "Charge one call to every link of a chain, once however often it is sent.")
    add("spend-proof", messages.ProofSpent, "As a tool server, spend the proof that came with a call.")
    add("report", messages.Reported, "Add what a call returned to the chain's sources, as hashes.")
    add("raise", messages.Done, "Raise a label that the chain declares.")
    add("take-over", messages.Done, "Raise the budgets of the holder's own link to those of one that it replaces.")
    add("look-up", messages.LookedUp, "Ask whether the chain's sources hold these hashes.")
    add("read", messages.Reading, "Read what the chain's budgets have spent, and which of its labels are raised.")


def _add_public_routes(app: FastAPI, service: Service) -> None:
    cached = {200: _ETAG, 304: {"description": "The lists are those of `If-None-Match`.", **_ETAG}}

    @app.get("/v1/revocations", **describe(_models.Revocations, "invalid_request database_unavailable", other=cached))
    async def revocations(if_none_match: Annotated[str, Header()] = "") -> Response:
        """The signed revocation list of each root key, with every revocation acknowledged so far."""
        published = await service.revocations()
        headers = {"ETag": published.etag, "Cache-Control": "no-cache"}
        if {published.etag, "*"} & {tag.strip().removeprefix("W/") for tag in if_none_match.split(",")}:
            return Response(status_code=304, headers=headers)
        return Response(published.body, headers=headers, media_type=_JSON)

    @app.get("/v1/keys", **describe(_models.Keys))
    async def keys() -> Any:
        """The issuer's name and public keys."""
        return service.keys()

    refusals = "invalid_token not_holder expired quota_exceeded revocation_list_full rate_limited database_unavailable"

    @app.post("/v1/revoke", **describe(_models.Revocation, refusals, body=_models.RevokeRequest))
    async def revoke(request: Request) -> Any:
        """Revoke a link as its holder, or as the holder of a link above it. The proof takes a credential's place."""
        try:
            asked, body = await read_body(request, _models.RevokeRequest)
        except Problem as problem:
            service.turn_away(_address(request), problem)
        signature = request.headers.get(PROOF_HEADER, "")
        return (await service.revoke_as_holder(asked, body, signature, _address(request)))._asdict()


def _add_admin_routes(app: FastAPI, service: Service) -> None:
    @app.post("/v1/admin/links/{link_id}/revoke", **describe(_models.LinkRevocation, _REVOKING, credential=True))
    async def revoke_link(request: Request, link_id: Annotated[str, Path(pattern=_models.LINK_ID_PATTERN)]) -> Any:
        """Revoke any link. An issued chain takes its renewals with it."""
        revoked, logged = await service.revoke_link(await _admin(service, request), link_id)
        return {**revoked._asdict(), "logged": logged}

    @app.post("/v1/admin/clients/{client}/disable", **describe(_models.Revocation, _REVOKING, credential=True))
    async def disable_client(request: Request, client: ClientName) -> Any:
        """Give a client no more chains, and revoke those that it has."""
        return (await service.disable_client(await _admin(service, request), client))._asdict()

    @app.post(
        "/v1/admin/clients/{client}/enable", **describe(_models.Enabled, "invalid_request not_found", credential=True)
    )
    async def enable_client(request: Request, client: ClientName) -> Any:
        """Let a client ask again. What was revoked stays revoked."""
        return {"was_disabled": await service.enable_client(await _admin(service, request), client)}

    @app.post("/v1/admin/api-keys/{key_id}/revoke", **describe(_models.Revocation, _REVOKING, credential=True))
    async def revoke_api_key(
        request: Request, key_id: Annotated[str, Path(pattern=f"^[0-9a-f]{{{KEY_ID_DIGITS}}}$")]
    ) -> Any:
        """Refuse an API key for good, and revoke the chains that it fetched. Its id is the start of its hash."""
        return (await service.revoke_api_key(await _admin(service, request), key_id))._asdict()


def _add_probes(app: FastAPI, service: Service, metrics: _http.Metrics) -> None:
    @app.get("/healthz", **describe(_models.Health))
    async def health() -> Any:
        """The process answers. This does not look at the database."""
        return {"status": "ok"}

    @app.get("/readyz", **describe(_models.Readiness, "database_unavailable"))
    async def readiness() -> Any:
        """The database answers. A broken policy change leaves the issuer ready, with the last good policy."""
        await service.revocations()
        return {"status": "ok", "current": service.folder.is_current(), "policy": service.folder.policy.get().digest}

    text = {200: {"content": {"text/plain": {"schema": {"type": "string"}}}}}

    @app.get("/metrics", response_class=Response, **describe(None, other=text))
    async def prometheus_metrics() -> Response:
        """Metrics in Prometheus's text format."""
        return Response(generate_latest(metrics.registry), media_type="text/plain; version=0.0.4")
