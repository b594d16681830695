"""A sandbox as the one tool that a model is given."""

from __future__ import annotations

import re
import threading
from collections import OrderedDict
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, Literal, Self

from amla_caps import Authority, Chain, PolicyError
from amla_caps._api.checks import Check
from amla_caps._author.entries import Policy
from amla_caps._author.policy import Given

from .._gate.options import CHECKS_ARE_THE_VERIFIERS
from .._guest.protocol import LANGUAGES
from .._sandbox.sandbox import Sandbox, fork_under
from ..tools._extras import require
from ..tools._grants import granted
from ..tools._toolbox import Toolbox
from ._conversations import Conversations, OneThread
from ._replies import Replier

if TYPE_CHECKING:
    from datetime import timedelta

    from langchain_core.tools import BaseTool

_LEAST_DESCRIPTION = 1000
# Claude Code cuts a description at 2 KB.
_MOST_FOR_CLAUDE = 2000
# For each thread whose files are kept, so many threads' labels are.
_CONVERSATIONS_PER_THREAD = 10


class SandboxTool:
    """Takes a model's code, and gives back the text that it is shown. `create_sandbox_tool` makes the sandbox too.

    `description_size` bounds `description`, in characters. `max_threads` bounds the sandboxes of `for_thread`.
    `authority_for_thread(thread_id)` gives a new thread its authority, in place of the sandbox's own.
    """

    def __init__(
        self,
        sandbox: Sandbox,
        *,
        name: str = "sandbox",
        default_language: str = "javascript",
        description_size: int = 8000,
        max_threads: int = 1000,
        authority_for_thread: Callable[[str], Authority] | None = None,
    ) -> None:
        if not isinstance(sandbox, Sandbox):
            raise TypeError("SandboxTool takes a Sandbox; create_sandbox_tool(tools=...) makes both")
        if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name):
            raise ValueError(f'name takes up to 64 letters, digits, "_" and "-", as models\' APIs do, not {name!r}')
        if default_language not in LANGUAGES:
            raise ValueError(f'default_language is "javascript", "python" or "shell", not {default_language!r}')
        if description_size < _LEAST_DESCRIPTION:
            raise ValueError(f"description_size must be at least {_LEAST_DESCRIPTION:,}, not {description_size!r}")
        if max_threads < 1:
            raise ValueError(f"max_threads must be at least 1, not {max_threads!r}")
        self.sandbox = sandbox
        self.name = name
        self._language = LANGUAGES[default_language]
        self._description_size = description_size
        self._described: tuple[Chain, str] | None = None
        self._max_threads = max_threads
        self._threads: OrderedDict[str, SandboxTool] = OrderedDict()
        self._conversations = Conversations(authority_for_thread, _CONVERSATIONS_PER_THREAD * max_threads)
        self._served = OneThread("pass per_thread=True, as in as_langchain_tool(per_thread=True)")
        self._lock = threading.Lock()

    @classmethod
    def from_functions(cls, tools: Any, capabilities: Policy | None = None, **options: Any) -> SandboxTool:
        """`create_sandbox_tool`, under the name that amla-sandbox has for it."""
        return create_sandbox_tool(tools, capabilities=capabilities, **options)

    @property
    def description(self) -> str:
        """What a model is told: what the sandbox has, and the tools that the chain allows, with their limits."""
        chain = self.sandbox.authority.chain
        if self._described is None or self._described[0] is not chain:
            from ._prompt import describe

            self._described = chain, describe(self.sandbox, self._description_size, self._language)
        return self._described[1]

    @property
    def schema(self) -> dict[str, Any]:
        """The JSON Schema of a model's call."""
        language = f'"javascript", "python" or "shell"; {self._language} if left out'
        return {
            "type": "object",
            "properties": {
                "code": {"type": "string", "description": "The script to run"},
                "language": {"type": "string", "enum": ["javascript", "python", "shell"], "description": language},
            },
            "required": ["code"],
        }

    def run(self, code: str, language: str | None = None) -> str:
        """The text for the model, also if the script failed. `sandbox.execute` gives the whole `Result`."""
        return self._replier().reply({"code": code, "language": language}).text

    async def run_async(self, code: str, language: str | None = None) -> str:
        return (await self._replier().reply_async({"code": code, "language": language})).text

    def for_thread(self, thread_id: object) -> SandboxTool:
        """One conversation's own tool. Its files start as a copy of `sandbox`'s; the budgets are shared by all.

        It has sources and labels of its own. Past `max_threads`, the thread that was used longest ago loses its files,
        but keeps those.
        """
        key = str(thread_id)
        with self._lock:
            if key not in self._threads:
                authority = self._conversations.authority_of(key, self.sandbox.authority)
                self._threads[key] = self._over(fork_under(self.sandbox, authority))
                if len(self._threads) > self._max_threads:
                    # It is not closed, since it may be in the middle of a run. Its last reference frees it.
                    self._threads.popitem(last=False)
            self._threads.move_to_end(key)
            return self._threads[key]

    def end_thread(self, thread_id: object) -> None:
        """Closes that conversation's sandbox and forgets its labels. If the id comes back, it is a new conversation."""
        with self._lock:
            self._conversations.end(str(thread_id))
            tool = self._threads.pop(str(thread_id), None)
        if tool is not None:
            tool.close()

    def for_task(
        self,
        policy: Policy | Mapping[str, Any] | str,
        ttl: float | timedelta | None = None,
        *,
        given: Given | None = None,
        despite: Iterable[str] = (),
    ) -> SandboxTool:
        """The tool over `sandbox.for_task(...)`, whose description has the task's limits too."""
        tool = self._over(self.sandbox.for_task(policy, ttl, given=given, despite=despite))
        tool._served = self._served
        return tool

    def _over(self, sandbox: Sandbox) -> SandboxTool:
        size = self._description_size
        return SandboxTool(sandbox, name=self.name, default_language=self._language, description_size=size)

    def as_langchain_tool(self, *, per_thread: bool = False) -> BaseTool:
        """With `per_thread`, each call runs in `for_thread` of the `thread_id` in its config, and needs one."""
        for_thread = self._for_threads(per_thread)
        require("langchain_core", "langchain")
        from ._frameworks.langchain import as_tool

        return as_tool(self.name, self.description, self.schema, for_thread)

    def as_adk_tool(self, *, per_thread: bool = False) -> Any:
        """A `BaseTool` of Google's ADK. With `per_thread`, each user's each session is a thread."""
        for_thread = self._for_threads(per_thread)
        require("google.adk", "adk")
        from ._frameworks.adk import as_tool

        return as_tool(self.name, self.description, self.schema, for_thread)

    def as_openai_agents_tool(self) -> Any:
        """A `FunctionTool` of the OpenAI Agents SDK."""
        replier = self._only_replier()
        require("agents", "openai-agents")
        from ._frameworks.openai_agents import as_tool

        return as_tool(replier, self.description, self.schema)

    def as_pydantic_ai_tool(self) -> Any:
        """A `Tool` of Pydantic AI."""
        replier = self._only_replier()
        require("pydantic_ai", "pydantic-ai")
        from ._frameworks.pydantic_ai import as_tool

        return as_tool(replier, self.description, self.schema)

    def as_claude_agent_tool(self) -> Any:
        """For the Claude Agent SDK's `create_sdk_mcp_server`. Its description has at most 2,000 characters."""
        replier = self._only_replier()
        require("claude_agent_sdk", "claude-agent")
        from ._frameworks.claude_agent import as_tool
        from ._prompt import describe

        size = min(self._description_size, _MOST_FOR_CLAUDE)
        return as_tool(replier, describe(self.sandbox, size, self._language), self.schema)

    def as_crewai_tool(self) -> Any:
        require("crewai", "crewai")
        from ._frameworks.crewai import as_tool

        return as_tool(self._replier(), self.description, self.schema)

    def as_openai_tool(self, api: Literal["chat", "responses"] = "chat") -> dict[str, Any]:
        """An entry for `tools=` of Chat Completions or of Responses. `dispatch` answers its calls."""
        function = {"name": self.name, "description": self.description, "parameters": self.schema}
        if api == "chat":
            return {"type": "function", "function": function}
        if api == "responses":
            return {"type": "function", **function, "strict": False}
        raise ValueError(f'api is "chat" or "responses", not {api!r}')

    def as_anthropic_tool(self) -> dict[str, Any]:
        """An entry for `tools=` of the Messages API. `dispatch` answers its calls."""
        return {"name": self.name, "description": self.description, "input_schema": self.schema}

    def dispatch(self, call: object) -> dict[str, Any]:
        """Runs one tool call of the OpenAI or Anthropic API, and gives what to send back in that API's form."""
        from ._model_apis import read_call

        read = read_call(call)
        return read.answer(self._replier().reply(read.arguments, read.name))

    async def dispatch_async(self, call: object) -> dict[str, Any]:
        from ._model_apis import read_call

        read = read_call(call)
        return read.answer(await self._replier().reply_async(read.arguments, read.name))

    def close(self) -> None:
        with self._lock:
            threads = list(self._threads.values())
            self._threads.clear()
        for tool in threads:
            tool.close()
        self.sandbox.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __deepcopy__(self, memo: object) -> Self:
        # Frameworks copy their tools' state, and must still reach the one sandbox.
        return self

    def _replier(self) -> Replier:
        return Replier(self.sandbox, self.name, self._language)

    def _only_replier(self) -> Replier:
        if self._conversations.authority_for_thread is not None:
            raise PolicyError("this framework names no thread, so authority_for_thread= binds only for_thread(...)")
        return self._replier()

    def _for_threads(self, per_thread: bool) -> Callable[[object], Replier]:
        if self._conversations.authority_for_thread is not None and not per_thread:
            raise PolicyError("without per_thread=True, no call would be bound by what authority_for_thread= gives")
        return self._replier_for if per_thread else self._shared_by

    def _shared_by(self, thread_id: object) -> Replier:
        self._served.serve(self.sandbox.authority, thread_id)
        return self._replier()

    def _replier_for(self, thread_id: object) -> Replier:
        if thread_id is None:
            # To fall back on one shared sandbox would let users read each other's files.
            raise ValueError('per_thread=True needs a thread: pass config={"configurable": {"thread_id": ...}}')
        return Replier(self.for_thread(thread_id).sandbox, self.name, self._language)


def create_sandbox_tool(
    tools: Any = None,
    *,
    constraints: Mapping[str, Any] | None = None,
    max_calls: Mapping[str, int] | int | None = None,
    authority: Authority | None = None,
    capabilities: Policy | None = None,
    checks: Mapping[str, Check] | None = None,
    name: str = "sandbox",
    default_language: str = "javascript",
    description_size: int = 8000,
    max_threads: int = 1000,
    authority_for_thread: Callable[[str], Authority] | None = None,
    **options: Any,
) -> SandboxTool:
    """A `SandboxTool` over a new `Sandbox`, which takes the other `options`.

    With neither `authority` nor `capabilities` it grants exactly `tools`, within `constraints` (for each tool, rules in
    the policy shorthand) and `max_calls` (for each tool, or one number for each). With either, those two append a link.
    """
    if authority is not None and capabilities is not None:
        raise PolicyError("pass authority= or capabilities=, not both")
    if authority_for_thread is not None and (constraints or max_calls not in (None, {})):
        raise PolicyError("constraints= and max_calls= would not bind what authority_for_thread= gives: limit that")
    if authority_for_thread is not None and authority is None and capabilities is None:
        raise PolicyError(
            "authority_for_thread= binds only threads, so the tool itself would allow every call: "
            "pass the threads' policy as authority= or capabilities= too"
        )
    if authority is not None and checks is not None:
        raise PolicyError(CHECKS_ARE_THE_VERIFIERS)
    if capabilities is not None:
        authority = Authority.for_capabilities(capabilities, checks=checks)
    toolbox = Toolbox(tools, options.get("tool_handler"))
    authority = granted(toolbox, authority, constraints, max_calls, checks)
    sandbox = Sandbox(authority=authority, tools=toolbox.tools, **options)
    try:
        return SandboxTool(
            sandbox,
            name=name,
            default_language=default_language,
            description_size=description_size,
            max_threads=max_threads,
            authority_for_thread=authority_for_thread,
        )
    except BaseException:
        sandbox.close()
        raise
