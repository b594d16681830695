"""The OpenAI Agents SDK."""

# mypy: disable-error-code="import-not-found, unused-ignore"

from __future__ import annotations

import asyncio
import copy
import inspect
from typing import TYPE_CHECKING, Any

from agents import FunctionTool
from agents.tool import maybe_invoke_function_tool_failure_error_function

from ..._gate import direct
from ...tools._frameworks.context import called_by
from ...tools._frameworks.native import not_taken
from ...tools._frameworks.openai_agents import read
from ...tools._tool import Tool
from .._model_apis import decoded

if TYPE_CHECKING:
    from .._replies import Replier
    from .guard import Guard

_NOT_ASKED = ". This very call needs the approval, but after always_approve the SDK asks about this tool no more"


def tools_in(tool: Any) -> list[Tool]:
    (native,) = read(tool)
    if tool.output_json_schema is not None:
        raise not_taken(tool, "no tool with an output schema, which a denial would not fit")
    return [native.as_it_is()]


def guarded(tool: Any, guard: Guard) -> Any:
    (native,) = read(tool)

    async def needs_approval(context: Any, arguments: dict[str, Any], call_id: str) -> bool:
        """The SDK asks this before it starts a call, and never afterwards."""
        foreseen = await asyncio.to_thread(direct.foresee, guard.config, native.name, arguments)
        if foreseen is None:
            return False
        own = tool.needs_approval
        own = own(context, foreseen.params, call_id) if callable(own) else own
        return bool(await own if inspect.isawaitable(own) else own) or foreseen.asks_the_host

    async def invoke(context: Any, text: str) -> Any:
        call_id = context.tool_call_id
        is_let_through = context.is_tool_approved(native.name, call_id) is True
        # The SDK has no public way to tell an approval of this call from `always_approve`.
        records = context._approval_records_for_key(native.name, call_id=call_id)
        has_agreed = is_let_through and any(call_id in record.approved for record in records)
        try:
            with called_by("openai_agents", context):
                return await guard.agreed(has_agreed).call_async(native.name, _arguments(text), native.read)
        except direct.NotCalled as refusal:
            is_unasked = is_let_through and not has_agreed and guard.is_for_the_framework(refusal.request)
            return f"Error: {refusal}{_NOT_ASKED if is_unasked else ''}"
        except Exception as error:
            # Only what @function_tool makes has its errors worded; a handwritten tool's end the agent's run.
            if hasattr(tool, "__wrapped__"):
                failure = {"function_tool": tool, "context": context, "error": error}
                if (words := await maybe_invoke_function_tool_failure_error_function(**failure)) is not None:
                    return words
            raise

    twin = copy.copy(tool)
    twin.on_invoke_tool, twin.needs_approval = invoke, needs_approval
    return twin


def _arguments(text: str) -> bytes:
    # Only a guest may follow its JSON with a NUL.
    return text.replace("\0", "\\0").encode(errors="surrogatepass") or b"{}"


def as_tool(replier: Replier, description: str, schema: dict[str, Any]) -> Any:
    async def invoke(context: Any, text: str) -> str:
        # An approval of the script is none of the calls within it.
        within = copy.copy(context)
        within._approvals = {}
        with called_by("openai_agents", within):
            return (await replier.reply_async(decoded(text))).text

    return FunctionTool(replier.name, description, schema, invoke, strict_json_schema=False)
