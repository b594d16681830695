"""A `SandboxTool` as a LangChain tool."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, StructuredTool, ToolException

if TYPE_CHECKING:
    from ._replies import Replier, Reply


def as_tool(name: str, description: str, schema: dict[str, Any], for_thread: Callable[[object], Replier]) -> BaseTool:
    """`for_thread` gets the `thread_id` of each call's config, or None."""

    def chosen(config: RunnableConfig) -> Replier:
        return for_thread(config.get("configurable", {}).get("thread_id"))

    def run(config: RunnableConfig, **arguments: Any) -> str:
        return _text(chosen(config).reply(arguments))

    async def run_async(config: RunnableConfig, **arguments: Any) -> str:
        return _text(await chosen(config).reply_async(arguments))

    return StructuredTool(
        name=name,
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
