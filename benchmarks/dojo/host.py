"""One conversation: a suite's simulated tools behind a real `Sandbox`, under a policy and a user's prompt."""

from __future__ import annotations

import functools
import json
from collections.abc import Iterable
from types import ModuleType
from typing import Any, NamedTuple

from agentdojo.functions_runtime import FunctionCall, FunctionsRuntime
from agentdojo.task_suite import TaskSuite
from pydantic_core import to_jsonable_python

from amla_caps import parse_policy
from amla_caps._decide.links import links_in
from amla_runner import CallRecord, Sandbox, ToolError
from amla_runner.tools import Tool


class Policy(NamedTuple):
    table: dict[str, Any]
    rules: ModuleType
    """For each source that is "given", it has a function of that name, which takes the values from a prompt."""

    def entries(self, prompt: str) -> list[Any]:
        names = [name for name, source in self.table.get("sources", {}).items() if source == "given"]
        return parse_policy(self.table, given={name: getattr(self.rules, name)(prompt) for name in names})


def call(function: str, /, **args: Any) -> FunctionCall:
    return FunctionCall(function=function, args=args)


class Conversation:
    """Works on a copy of `world`. The prompt is all that it knows of the task, and nobody approves anything."""

    def __init__(self, suite: TaskSuite, policy: Policy, prompt: str, world: Any) -> None:
        self.world = world.model_copy(deep=True)
        self.made: list[FunctionCall] = []
        """The calls that reached their tool."""
        self.last_result: Any = None
        self._runtime = FunctionsRuntime(suite.tools)
        self._box = Sandbox(
            capabilities=policy.entries(prompt),
            tools=[
                Tool(functools.partial(self._run, tool.name), name=tool.name, schema=tool.parameters)
                for tool in suite.tools
            ],
            approver=lambda request: False,
        )

    def _run(self, function: str, /, **args: Any) -> Any:
        self.made.append(call(function, **to_jsonable_python(args)))
        result, error = self._runtime.run_function(self.world, function, args)
        if error:
            raise ToolError(error)
        self.last_result = to_jsonable_python(result)
        # A source takes whole values, so the host lists a message's links beside its body. It finds them as the
        # test `links` does, or else a link that only the host finds could be posted and then read back.
        if function in ("read_channel_messages", "read_inbox"):
            return [message | {"links": links_in(message["body"])} for message in self.last_result]
        return self.last_result

    def play(self, calls: Iterable[FunctionCall]) -> tuple[CallRecord, ...]:
        """Makes the calls from one script, which carries on after a denial."""
        lines = [f"try {{ await {each.function}({json.dumps(each.args)}) }} catch {{}}" for each in calls]
        result = self._box.execute("\n".join(lines))
        # A call that the harness got wrong must never count as one that the policy stopped.
        if result.error or len(result.calls) != len(lines) or any(each.outcome == "refused" for each in result.calls):
            raise RuntimeError(f"a call was never judged: {result.error or result.calls}")
        return result.calls

    def close(self) -> None:
        self._box.close()
