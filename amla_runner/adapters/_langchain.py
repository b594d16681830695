"""A `SandboxTool` as a LangChain tool."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, StructuredTool, ToolException

if TYPE_CHECKING:
    from ._sandbox_tool import Reply, SandboxTool


def as_tool(tool: SandboxTool, per_thread: bool) -> BaseTool:
    def chosen(config: RunnableConfig) -> SandboxTool:
        if not per_thread:
            return tool
        thread_id = config.get("configurable", {}).get("thread_id")
        if thread_id is None:
            # To fall back on one shared sandbox would let users read each other's files.
            raise ValueError('per_thread=True needs a thread: pass config={"configurable": {"thread_id": ...}}')
        return tool.for_thread(thread_id)

    def run(config: RunnableConfig, **arguments: Any) -> str:
        return _text(chosen(config)._reply(arguments))

    async def run_async(config: RunnableConfig, **arguments: Any) -> str:
        return _text(await chosen(config)._reply_async(arguments))

    return StructuredTool(
        name=tool.name,
        description=tool.description,
        args_schema=tool.schema,
        func=run,
        coroutine=run_async,
        handle_tool_error=True,
    )


def _text(reply: Reply) -> str:
    if reply.is_error:
        raise ToolException(reply.text)  # LangChain makes it a message with the status "error".
    return reply.text
