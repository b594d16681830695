"""Google's Agent Development Kit."""

# mypy: disable-error-code="import-not-found, import-untyped, misc, unused-ignore"

from __future__ import annotations

import asyncio
import copy
import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from google.adk.tools import BaseTool
from google.genai.types import FunctionDeclaration

from ..._gate import direct
from ...tools._frameworks.adk import read
from ...tools._frameworks.context import called_by
from ...tools._tool import Tool
from .recent import Recent

if TYPE_CHECKING:
    from .._replies import Replier
    from .guard import Guard

_NO_CONFIRMATION = "A tool asked for a confirmation, which nobody can give in a script. The script's other calls stand."
_ONLY_ONCE = "ADK puts only one question about a call, so the host must answer the policy's through approver="
_PAID: Recent[object, bytes] = Recent()
"""The nonces of the calls that have been charged, and whose tools have asked for a confirmation themselves."""


def tools_in(tool: Any) -> list[Tool]:
    return [native.as_it_is() for native in read(tool)]


def guarded(tool: Any, guard: Guard) -> Any:
    (native,) = read(tool)
    has_own_check = type(tool).check_require_confirmation is not BaseTool.check_require_confirmation
    may_ask = native.safeguards.get("require_confirmation", has_own_check)
    has_context = native.function is not getattr(tool, "func", None)

    # Guards may be put around one another, and each must know its own questions.
    depth = getattr(tool, "amla_depth", 0) + 1
    mine = {"amla_gate": depth}

    class Guarded(BaseTool):
        amla_depth = depth

        def _get_declaration(self) -> Any:
            return tool._get_declaration()

        async def run_async(self, *, args: dict[str, Any], tool_context: Any) -> Any:
            guard.serve(_thread_of(tool_context))
            answer = tool_context.tool_confirmation
            if answer is not None and not answer.confirmed:
                return {"error": f"{tool.name} was refused by its approver"}
            is_mine = answer is not None and _question_answered(tool_context) == mine
            asks_first = (answer is None or is_mine) and await _asks_by_itself(args, tool_context)
            if answer is None and asks_first:
                return _ask(tool_context, f"{tool.name} needs a confirmation", mine)
            # A yes to the policy's question is none to a question that the tool has yet to put.
            within = _unconfirmed(tool_context) if is_mine and not asks_first else tool_context
            key = _thread_of(tool_context), tool_context.function_call_id, tool.name, depth
            paid = _PAID.take(key)
            own, nonce = guard.agreed(is_mine), paid if paid and answer else os.urandom(32)
            try:
                with called_by("adk", within):
                    result = await own.call_async(native.name, args, native.read, nonce if has_context else None)
            except direct.NotCalled as refusal:
                if own.is_for_the_framework(refusal.request):
                    if answer is not None:
                        return {"error": f"{refusal}. {_ONLY_ONCE}"}
                    return _ask(tool_context, str(refusal), mine)
                return {"error": str(refusal)}
            if answer is not None and _withdraw_question(tool_context):
                return {"error": f"{tool.name} asked for a confirmation of its own, and has none. {_ONLY_ONCE}"}
            if tool_context.function_call_id in tool_context.actions.requested_tool_confirmations:
                _PAID.put(key, nonce)
            return result

    async def _asks_by_itself(arguments: dict[str, Any], context: Any) -> bool:
        """It is asked before the gate, which would charge once for the question and again for the call."""
        if not may_ask:
            return False
        foreseen = await asyncio.to_thread(direct.foresee, guard.config, native.name, arguments)
        return foreseen is not None and bool(await tool.check_require_confirmation(foreseen.params, context))

    settings = ("name", "description", "is_long_running", "custom_metadata", "behavior", "response_scheduling")
    return Guarded(**{name: getattr(tool, name) for name in settings})


def _question_answered(context: Any) -> Any:
    """The payload of the confirmation that this call requested. It is the latest, as a model may use an id again."""
    requests = (event.actions.requested_tool_confirmations for event in reversed(context.session.events))
    return next((each[context.function_call_id].payload for each in requests if context.function_call_id in each), None)


def _withdraw_question(context: Any) -> bool:
    if context.actions.requested_tool_confirmations.pop(context.function_call_id, None) is None:
        return False
    context.actions.skip_summarization = None
    return True


def _unconfirmed(context: Any) -> Any:
    twin = copy.copy(context)
    twin.tool_confirmation = None
    return twin


def _ask(context: Any, reason: str, payload: dict[str, int]) -> dict[str, str]:
    context.request_confirmation(hint=reason, payload=dict(payload))
    context.actions.skip_summarization = True
    return {"error": reason}


def _thread_of(context: Any) -> str:
    return f"{context.user_id!r} {context.session.id!r}"


def as_tool(name: str, description: str, schema: dict[str, Any], for_thread: Callable[[object], Replier]) -> Any:
    class CodeTool(BaseTool):
        def _get_declaration(self) -> Any:
            return FunctionDeclaration(name=name, description=description, parameters_json_schema=schema)

        async def run_async(self, *, args: dict[str, Any], tool_context: Any) -> dict[str, str]:
            # A confirmation of the script is none of the calls within it.
            with called_by("adk", _unconfirmed(tool_context)):
                reply = await for_thread(_thread_of(tool_context)).reply_async(args)
            if _withdraw_question(tool_context):
                # ADK would run the whole script again, and take one answer for every call in it.
                return {"error": f"{reply.text}\n{_NO_CONFIRMATION}"}
            return {"error" if reply.is_error else "result": reply.text}

    return CodeTool(name=name, description=description)
