"""The client for asyncio."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine
from functools import wraps
from itertools import islice
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from ._client import IssuerClient
from ._transport import Credential

_P = ParamSpec("_P")
_T = TypeVar("_T")


def _awaitable(
    method: Callable[Concatenate[IssuerClient, _P], _T],
) -> Callable[Concatenate[AsyncIssuerClient, _P], Coroutine[Any, Any, _T]]:
    @wraps(method)
    async def call(self: AsyncIssuerClient, /, *args: _P.args, **kwargs: _P.kwargs) -> _T:
        return await asyncio.to_thread(method, self._client, *args, **kwargs)

    return call


class AsyncIssuerClient:
    """`IssuerClient`, with the same arguments, whose methods are awaited.

    Requests run in threads, as do the ledger's reads. So the loop never waits for the issuer, and revocations keep
    arriving while something blocks the loop.
    """

    def __init__(self, url: str, credential: Credential | None = None, **options: Any) -> None:
        self._client = IssuerClient(url, credential, **options)

    authority = _awaitable(IssuerClient.authority)
    issue = _awaitable(IssuerClient.issue)
    verify = _awaitable(IssuerClient.verify)
    verifier = _awaitable(IssuerClient.verifier)
    refresh = _awaitable(IssuerClient.refresh)
    inspect = _awaitable(IssuerClient.inspect)
    check = _awaitable(IssuerClient.check)
    revoke = _awaitable(IssuerClient.revoke)
    revoke_link = _awaitable(IssuerClient.revoke_link)
    revoke_api_key = _awaitable(IssuerClient.revoke_api_key)
    disable_client = _awaitable(IssuerClient.disable_client)
    enable_client = _awaitable(IssuerClient.enable_client)
    close = _awaitable(IssuerClient.close)

    async def log(self, client: str | None = None, *, after: int = 0) -> AsyncIterator[dict[str, Any]]:
        """The issuance log from entry `after` on, for `async for`."""
        entries = self._client.log(client, after=after)
        while some := await asyncio.to_thread(lambda: list(islice(entries, 500))):
            for entry in some:
                yield entry

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def __repr__(self) -> str:
        return repr(self._client).replace("<", "<Async", 1)
