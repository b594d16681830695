"""The client for asyncio."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from functools import wraps
from itertools import islice
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from ._client import IssuerClient, Moment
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


async def _fetched(items: Iterator[_T]) -> AsyncIterator[_T]:
    while some := await asyncio.to_thread(lambda: list(islice(items, 500))):
        for item in some:
            yield item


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

    async def log(
        self, client: str | None = None, *, after: int = 0, since: Moment | None = None, until: Moment | None = None
    ) -> AsyncIterator[dict[str, Any]]:
        """`IssuerClient.log`, for `async for`."""
        async for entry in _fetched(self._client.log(client, after=after, since=since, until=until)):
            yield entry

    async def usage(
        self, client: str | None = None, *, since: Moment | None = None, until: Moment | None = None
    ) -> AsyncIterator[dict[str, Any]]:
        """`IssuerClient.usage`, for `async for`."""
        async for budget in _fetched(self._client.usage(client, since=since, until=until)):
            yield budget

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def __repr__(self) -> str:
        return repr(self._client).replace("<", "<Async", 1)
