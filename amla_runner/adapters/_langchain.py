"""A `SandboxTool` as a LangChain tool."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, StructuredTool, ToolException

if TYPE_CHECKING:
    from ._replies import Replier, Reply


def as_tool(
    tool: Replier, description: str, schema: dict[str, Any], for_thread: Callable[[object], Replier] | None
) -> BaseTool:
    def chosen(config: RunnableConfig) -> Replier:
        if for_thread is None:
            return tool
        thread_id = config.get("configurable", {}).get("thread_id")
        if thread_id is None:
            # To fall back on one shared sandbox would let users read each other's files.
            raise ValueError('per_thread=True needs a thread: pass config={"configurable": {"thread_id": ...}}')
        return for_thread(thread_id)

    def run(config: RunnableConfig, **arguments: Any) -> str:
        return _text(chosen(config).reply(arguments))

    async def run_async(config: RunnableConfig, **arguments: Any) -> str:
        return _text(await chosen(config).reply_async(arguments))

    return StructuredTool(
        name=tool.name,
        description=description,
        args_schema=schema,
        func=run,
        coroutine=run_async,
        handle_tool_error=True,
    )


def _text(reply: Reply) -> str:
    if reply.is_error:
        raise ToolException(reply.text)  # LangChain makes it a message with the status "error".
    return reply.text
