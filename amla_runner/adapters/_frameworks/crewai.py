"""A `SandboxTool` as a CrewAI tool."""

# CrewAI pins versions that other extras exclude, so it may be absent where types are checked.
# mypy: disable-error-code="import-not-found, misc, unused-ignore"

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from crewai.tools import BaseTool
from crewai.tools.tool_failure import ToolFailure
from pydantic import Field, create_model

if TYPE_CHECKING:
    from .._replies import Replier, Reply


def as_tool(tool: Replier, description: str, schema: dict[str, Any]) -> Any:
    # The sandbox is held by a closure, since CrewAI copies and serialises a tool's fields.
    class CodeTool(BaseTool):
        def _run(self, **arguments: Any) -> Any:
            return _output(tool.reply(arguments))

        async def _arun(self, **arguments: Any) -> Any:
            return _output(await tool.reply_async(arguments))

    code, language = schema["properties"].values()
    arguments = create_model(
        "CodeArguments",
        code=(str, Field(description=code["description"])),
        language=(str | None, Field(None, description=language["description"])),
    )
    return CodeTool(name=tool.name, description=description, args_schema=arguments, cache_function=never_cache)


def never_cache(arguments: object = None, result: object = None) -> bool:
    """The same code may do something else the next time, and a cached answer would skip the gate."""
    return False


def _output(reply: Reply) -> Any:
    return ToolFailure(message=reply.text) if reply.is_error else reply.text
