"""Puts a policy's asks to the client's user, as MCP elicitations.

Before 2026, a server asks in the middle of a call. Since then it answers the call with a question, and the client
repeats the call with the answer. So a call runs in a task of its own, which outlives the request that began it.
"""

from __future__ import annotations

import asyncio
import json
import re
import secrets
from collections.abc import Callable, Coroutine
from contextvars import ContextVar
from typing import Any

from mcp import MCPError, types
from mcp.server.context import ServerRequestContext
from mcp.types.version import MODERN_PROTOCOL_VERSIONS

from amla_caps import SigningKey, approve

from .._approvals import ApprovalRequest
from ..tools._schema_values import SchemaValues
from .catalog import PROGRESS, Catalog
from .settings import Settings

Reply = dict[str, Any]
"""The result of tools/call, as it is sent."""
Context = ServerRequestContext[Any, Any]

_FORM = {
    "type": "object",
    "properties": {"approve": {"type": "boolean", "title": "Allow this call", "default": False}},
    "required": ["approve"],
}
# Letters of other scripts can be invisible or pass for Latin ones, so only ASCII is shown as it is.
_NOT_PLAIN = re.compile(r"[^ -~]")


def text_reply(text: str, *, is_error: bool = True) -> Reply:
    return {"content": [{"type": "text", "text": text}], "isError": is_error}


def with_notes(reply: Reply, notes: list[str]) -> Reply:
    if not notes:
        return reply
    return reply | {"content": [*reply["content"], {"type": "text", "text": "\n".join(dict.fromkeys(notes))}]}


class _Call:
    """One tools/call, through all the requests that carry it."""

    def __init__(
        self, context: Context, params: types.CallToolRequestParams, key: SigningKey | None, catalog: Catalog
    ) -> None:
        self.context, self.key, self.catalog = context, key, catalog
        self.subject = params.name, params.arguments
        wanted = (context.session.client_capabilities or types.ClientCapabilities()).elicitation
        self.can_ask = wanted is not None and (wanted.form is not None or wanted.url is None)
        self.news: asyncio.Queue[tuple[str, asyncio.Future[bool]] | None] = asyncio.Queue()
        """Each question with the place for its answer, and None once the call has ended."""
        self.notes: list[str] = []

    async def progress(self, progress: float, total: float | None, message: str | None) -> None:
        await self.context.session.report_progress(progress, total, message)


_CALL: ContextVar[_Call] = ContextVar("amla_mcp_call")


async def approver(request: ApprovalRequest) -> bool | str:
    """The gate's approver. It asks the client whose call is being judged."""
    call = _CALL.get()
    key = call.key if call.key and call.key.public_key in request.approvers else None
    if request.approvers and key is None:
        call.notes.append("Nobody was asked: the gateway has no --approver-key that this rule accepts.")
        return False
    if not call.can_ask:
        call.notes.append("Nobody was asked: this MCP client does not offer elicitation.")
        return False
    answer: asyncio.Future[bool] = asyncio.get_running_loop().create_future()
    if (tool := call.catalog.offer.for_scripts.find(request.method)) is None:
        call.notes.append("Nobody was asked: the tool's server has removed it.")
        return False
    call.news.put_nowait((_question(request, SchemaValues(tool.schema).defaults(request.params)), answer))
    if not await answer:
        call.notes.append(f"The user was asked, and did not approve {request.method}.")
        return False
    return approve(key, request.chain, request.method, request.params, audience=request.audience) if key else True


def _question(request: ApprovalRequest, defaults: dict[str, Any]) -> str:
    """Nothing is cut short. The warnings come first, where long arguments cannot push them out of a dialog."""
    lines = [f"Allow {request.method}?", f"Why: {request.reason}"]
    if request.labels:
        lines.append(f"Raised labels: {', '.join(request.labels)}")
    lines += [f"From no source: {path} = {json.dumps(value, default=str)}" for path, value in request.unsourced]
    for name, value in defaults.items():
        # Under alternatives, a schema does not say which of its defaults the tool will use.
        text = json.dumps(value, default=lambda _: "(not known)")
        lines.append(f"Left out {'within ' * (name in request.params)}{json.dumps(name)}, so by default: {text}")
    lines += [f"  {json.dumps(name)}: {json.dumps(value, default=str)}" for name, value in request.params.items()]
    return "\n".join(_NOT_PLAIN.sub(lambda found: ascii(found[0])[1:-1], line) for line in lines)


class Calls:
    """One client's calls."""

    def __init__(self, settings: Settings, catalog: Catalog) -> None:
        self._settings, self._catalog = settings, catalog
        self._waiting: dict[str, tuple[_Call, asyncio.Task[Reply], asyncio.Future[bool]]] = {}
        """The calls whose question is with the client, by the random state that it must send back."""

    async def serve(
        self, context: Context, params: types.CallToolRequestParams, work: Callable[[], Coroutine[Any, Any, Reply]]
    ) -> Reply | types.InputRequiredResult:
        if params.request_state is not None:
            return await self._resume(context, params, params.request_state)
        _CALL.set(call := _Call(context, params, self._settings.approver_key, self._catalog))
        PROGRESS.set(call.progress if context.meta and "progress_token" in context.meta else None)
        if not call.can_ask:
            return with_notes(await work(), call.notes)
        task = asyncio.create_task(work())
        task.add_done_callback(lambda _: call.news.put_nowait(None))
        return await self._follow(call, task)

    async def _resume(
        self, context: Context, params: types.CallToolRequestParams, state: str
    ) -> Reply | types.InputRequiredResult:
        if state not in self._waiting or self._waiting[state][0].subject != (params.name, params.arguments):
            return text_reply("No such call waits for an approval: its time is up, or it has been answered already.")
        call, task, answer = self._waiting.pop(state)
        call.context = context
        _settle(answer, (params.input_responses or {}).get("approval"))
        return await self._follow(call, task)

    async def _follow(self, call: _Call, task: asyncio.Task[Reply]) -> Reply | types.InputRequiredResult:
        try:
            while (news := await call.news.get()) is not None:
                question, answer = news
                if answer.done():
                    continue
                if call.context.protocol_version in MODERN_PROTOCOL_VERSIONS:
                    return self._hand_over(call, task, question, answer)
                asking = asyncio.create_task(_ask_within(call.context, question, answer))
                try:
                    await asyncio.wait([asking, task], return_when=asyncio.FIRST_COMPLETED)
                finally:
                    asking.cancel()
        except BaseException:
            task.cancel()
            raise
        return with_notes(task.result(), call.notes)

    def _hand_over(
        self, call: _Call, task: asyncio.Task[Reply], question: str, answer: asyncio.Future[bool]
    ) -> types.InputRequiredResult:
        self._waiting[state := secrets.token_urlsafe(16)] = call, task, answer
        # The call's own limits end it if no answer comes.
        task.add_done_callback(lambda _: self._waiting.pop(state, None))
        request = types.ElicitRequest(params=types.ElicitRequestFormParams(message=question, requested_schema=_FORM))
        return types.InputRequiredResult(input_requests={"approval": request}, request_state=state)

    def close(self) -> None:
        for _, task, _ in list(self._waiting.values()):
            task.cancel()


async def _ask_within(context: Context, question: str, answer: asyncio.Future[bool]) -> None:
    try:
        _settle(answer, await context.session.elicit_form(question, _FORM, context.request_id))
    except (MCPError, ValueError):
        _settle(answer, None)


def _settle(answer: asyncio.Future[bool], response: object) -> None:
    """A client that accepts every form as it stands approves nothing: the box must be ticked."""
    is_accepted = isinstance(response, types.ElicitResult) and response.action == "accept"
    if not answer.done():
        answer.set_result(is_accepted and (getattr(response, "content", None) or {}).get("approve") is True)
