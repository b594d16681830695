"""The Claude Agent SDK. Its permission callback belongs to a whole session, so an approval takes `approver=`."""

# mypy: disable-error-code="import-not-found, unused-ignore"

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING, Any

from claude_agent_sdk import SdkMcpTool

from ..._gate.direct import NotCalled
from ...tools._frameworks.claude_agent import read
from ...tools._tool import Tool

if TYPE_CHECKING:
    from .._replies import Replier
    from .guard import Guard


def tools_in(tool: Any) -> list[Tool]:
    return [native.as_it_is() for native in read(tool)]


def guarded(tool: Any, guard: Guard) -> Any:
    (native,) = read(tool)

    async def handle(arguments: dict[str, Any]) -> Any:
        try:
            return await guard.call_async(native.name, arguments, native.read)
        except NotCalled as refusal:
            return _result(str(refusal), True)

    return dataclasses.replace(tool, handler=handle)


def as_tool(replier: Replier, description: str, schema: dict[str, Any]) -> Any:
    async def handle(arguments: dict[str, Any]) -> dict[str, Any]:
        reply = await replier.reply_async(arguments)
        return _result(reply.text, reply.is_error)

    return SdkMcpTool(replier.name, description, schema, handle)


def _result(text: str, is_error: bool) -> dict[str, Any]:
    return {"content": [{"type": "text", "text": text}], "is_error": is_error}
