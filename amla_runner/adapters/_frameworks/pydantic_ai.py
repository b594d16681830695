"""Pydantic AI."""

# mypy: disable-error-code="import-not-found, unused-ignore"

from __future__ import annotations

import copy
import dataclasses
import inspect
import os
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import pydantic_ai
from pydantic_ai.exceptions import ApprovalRequired, ToolFailed

from ..._gate.direct import Arguments, NotCalled
from ...tools._frameworks.context import called_by
from ...tools._frameworks.native import not_taken
from ...tools._frameworks.pydantic_ai import has_only_a_schema, read
from ...tools._tool import Tool, is_async
from .functions import split
from .recent import Recent

if TYPE_CHECKING:
    from ..._approvals import ApprovalRequest
    from .._replies import Replier
    from .guard import Guard


class _Paused(NamedTuple):
    """A call for which the policy or the tool has asked, and how it stands if the answer is yes."""

    nonce: bytes | None
    """The call may have been charged under it already."""
    is_agreed: bool
    """Whether the policy's question has had its yes."""
    is_confirmed: bool
    """Whether the tool's own has."""


# Pydantic AI does not say which question an approval answers.
_PAUSED: Recent[object, _Paused] = Recent()


def tools_in(thing: Any) -> list[Tool]:
    return [native.as_it_is() for native in read(thing)]


def guarded(thing: Any, guard: Guard) -> Any:
    twin = copy.copy(thing)
    if isinstance(thing, pydantic_ai.FunctionToolset):
        twin.tools = _Closed({name: guarded(tool, guard) for name, tool in thing.tools.items()})
        return twin
    (native,) = read(thing)
    if thing.function_schema.var_positional_field:
        raise not_taken(thing, "no function with *args, since a rule can test only arguments that have names")
    signature = inspect.signature(native.function)

    depth = getattr(thing.function, "amla_depth", 0) + 1

    async def call(context: Any, /, *positional: Any, **keywords: Any) -> Any:
        key = context.conversation_id, context.tool_call_id, native.name, depth
        paused = _PAUSED.take(key)
        if not context.tool_call_approved:
            paused = None
        within, was_agreed = copy.copy(context), False
        if paused:
            within.tool_call_approved = paused.is_confirmed

        def agree(request: ApprovalRequest) -> bool:
            nonlocal was_agreed
            if paused is None and not thing.requires_approval:
                # The yes was to the policy's question, so the tool must still put its own.
                within.tool_call_approved = False
            was_agreed = not request.approvers
            return True

        has_agreed = paused.is_agreed if paused else context.tool_call_approved
        own = guard.answering(agree) if has_agreed else guard
        # Without its context a tool could never learn the answer to a question.
        nonce = paused.nonce if paused else os.urandom(32) if thing.takes_ctx else None
        arguments: Arguments = keywords
        if not has_only_a_schema(thing):
            given, defaults = split(signature.bind(*positional, **keywords), set())
            invoke = partial(native.function, *positional, **keywords)
            own, arguments = own.settled(native.name, given, defaults, invoke, is_async(native.function))
        try:
            with called_by("pydantic_ai", within):
                return await own.call_async(native.name, arguments, native.read, nonce)
        except ApprovalRequired:
            _PAUSED.put(key, _Paused(nonce, was_agreed, is_confirmed=True))
            raise
        except NotCalled as refusal:
            if own.is_for_the_framework(refusal.request):
                _PAUSED.put(key, _Paused(nonce, is_agreed=True, is_confirmed=within.tool_call_approved))
                raise ApprovalRequired({"reason": str(refusal)}) from None
            # A ModelRetry would end the agent's run after a few denials.
            raise ToolFailed(str(refusal)) from None

    vars(call)["amla_depth"] = depth
    twin.function, twin.takes_ctx = call, True
    twin.function_schema = dataclasses.replace(thing.function_schema, function=call, takes_ctx=True, is_async=True)
    return twin


class _Closed(dict[str, Any]):
    """A guarded toolset's tools."""

    def __setitem__(self, name: str, tool: Any) -> None:
        raise not_taken(tool, "only the tools that a toolset has when it is given to guarded()")


def as_tool(replier: Replier, description: str, schema: dict[str, Any]) -> Any:
    async def run(context: Any, /, **arguments: Any) -> str:
        # An approval of the script is none of the calls within it.
        within = copy.copy(context)
        within.tool_call_approved, within.tool_call_metadata = False, None
        with called_by("pydantic_ai", within):
            reply = await replier.reply_async(arguments)
        if reply.is_error:
            raise ToolFailed(reply.text)
        return reply.text

    return pydantic_ai.Tool.from_schema(run, replier.name, description, schema, takes_ctx=True)
