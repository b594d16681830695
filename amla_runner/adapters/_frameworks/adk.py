"""Google's Agent Development Kit."""

# mypy: disable-error-code="import-not-found, import-untyped, misc, unused-ignore"

from __future__ import annotations

import asyncio
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from google.adk.tools import BaseTool
from google.genai.types import FunctionDeclaration

from ..._gate import direct
from ...tools._frameworks.adk import read
from ...tools._frameworks.context import called_by
from ...tools._tool import Tool

if TYPE_CHECKING:
    from .._replies import Replier
    from .guard import Guard

_NO_CONFIRMATION = "A tool asked for a confirmation, which nobody can give in a script. The script's other calls stand."


def tools_in(tool: Any) -> list[Tool]:
    return [native.as_it_is() for native in read(tool)]


def guarded(tool: Any, guard: Guard) -> Any:
    (native,) = read(tool)
    has_own_check = type(tool).check_require_confirmation is not BaseTool.check_require_confirmation
    may_ask = native.safeguards.get("require_confirmation", has_own_check)

    class Guarded(BaseTool):
        def _get_declaration(self) -> Any:
            return tool._get_declaration()

        async def run_async(self, *, args: dict[str, Any], tool_context: Any) -> Any:
            guard.serve(_thread_of(tool_context))
            answer = tool_context.tool_confirmation
            if answer is not None and not answer.confirmed:
                return {"error": f"{tool.name} was refused by its approver"}
            if answer is None and await _asks_by_itself(args, tool_context):
                return _ask(tool_context, f"{tool.name} needs a confirmation")
            own = guard.agreed(answer is not None)
            try:
                with called_by("adk", tool_context):
                    return await own.call_async(native.name, args, native.read)
            except direct.NotCalled as refusal:
                if own.is_for_the_framework(refusal.request):
                    return _ask(tool_context, str(refusal))
                return {"error": str(refusal)}

    async def _asks_by_itself(arguments: dict[str, Any], context: Any) -> bool:
        """It is asked before the gate, which would charge once for the question and again for the call."""
        if not may_ask:
            return False
        foreseen = await asyncio.to_thread(direct.foresee, guard.config, native.name, arguments)
        return foreseen is not None and bool(await tool.check_require_confirmation(foreseen.params, context))

    settings = ("name", "description", "is_long_running", "custom_metadata", "behavior", "response_scheduling")
    return Guarded(**{name: getattr(tool, name) for name in settings})


def _ask(context: Any, reason: str) -> dict[str, str]:
    context.request_confirmation(hint=reason)
    context.actions.skip_summarization = True
    return {"error": reason}


def _thread_of(context: Any) -> str:
    return f"{context.user_id!r} {context.session.id!r}"


def as_tool(name: str, description: str, schema: dict[str, Any], for_thread: Callable[[object], Replier]) -> Any:
    class CodeTool(BaseTool):
        def _get_declaration(self) -> Any:
            return FunctionDeclaration(name=name, description=description, parameters_json_schema=schema)

        async def run_async(self, *, args: dict[str, Any], tool_context: Any) -> dict[str, str]:
            with called_by("adk", tool_context):
                reply = await for_thread(_thread_of(tool_context)).reply_async(args)
            if tool_context.actions.requested_tool_confirmations.pop(tool_context.function_call_id, None):
                # ADK would run the whole script again, and take one answer for every call in it.
                tool_context.actions.skip_summarization = None
                return {"error": f"{reply.text}\n{_NO_CONFIRMATION}"}
            return {"error" if reply.is_error else "result": reply.text}

    return CodeTool(name=name, description=description)
