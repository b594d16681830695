"""What LangGraph would run again if a tool call interrupted, and which answers an earlier run of its step has used.

Much of this LangGraph does not publish. Where it is missing, no call waits.
"""

from __future__ import annotations

import asyncio
import hashlib
import time
import uuid
from collections.abc import Mapping
from typing import Any

from langchain_core.runnables import RunnableConfig

from ...tools._frameworks.langchain import part_of
from .recent import Recent

SCRATCHPAD = "__pregel_scratchpad"
_SENDS = "__pregel_tasks"
_SECONDS_TO_SAVE = 5

_FINISHED: Recent[str, frozenset[str | None]] = Recent()
"""For each step's namespace, the ids of the guarded calls that it has made in this process."""


class Place:
    """A tool call's place in a graph. What uses the checkpointer blocks, so it must not run on `loop`."""

    def __init__(self, config: RunnableConfig, runtime: Any, loop: asyncio.AbstractEventLoop | None) -> None:
        self._settings, self._runtime, self._loop = config.get("configurable", {}), runtime, loop
        self._path = config.get("metadata", {}).get("langgraph_path", ())
        self._saver: Any = self._settings.get("__pregel_checkpointer")
        self._namespace = str(self._settings.get("checkpoint_ns"))
        self._call_id = runtime.tool_call_id if runtime else None
        self.is_saved = bool(self._saver) and SCRATCHPAD in self._settings
        place = self._settings.get("thread_id"), self._namespace, self._call_id
        self.name = f"langgraph-{hashlib.sha256(repr(list(map(str, place))).encode()).hexdigest()[:32]}"
        """Every process agrees on it."""

    def has_answers(self) -> bool:
        return self.is_saved and bool(self._settings[SCRATCHPAD].resume)

    def has_its_own_step(self) -> bool:
        if self._runtime is None or not self.is_saved:
            return False
        given = self._runtime.state
        if tuple(self._path[:1]) == ("__pregel_push",):
            try:
                given = self._settings["__pregel_read"](_SENDS)[self._path[1]].arg
            except (LookupError, TypeError):  # It is a task of the functional API, whose input is not known.
                return False
        return _calls_in(given) == [self._call_id]

    def may_wait(self) -> bool:
        """Whether no other tool call would be made again, by this step or by one that runs this graph."""
        if not self.has_its_own_step() or _FINISHED.get(self._namespace, frozenset()) - {self._call_id}:
            return False
        parts = self._namespace.split("|")
        # A part without a colon only numbers the graphs that one step runs.
        outer = ["|".join(parts[:end]) for end in range(1, len(parts)) if ":" in parts[end - 1]]
        return all(not _FINISHED.get(step, frozenset()) and self._has_one_call_at_most(step) for step in outer)

    def note_the_call(self) -> None:
        if self.is_saved:
            _FINISHED.put(self._namespace, _FINISHED.get(self._namespace, frozenset()) | {self._call_id})

    def _has_one_call_at_most(self, step: str) -> bool:
        # LangGraph saves a checkpoint in the background while its steps begin, or with "exit" only afterwards.
        deadline = time.monotonic() + (0 if self._settings.get("__pregel_durability") == "exit" else _SECONDS_TO_SAVE)
        while (saved := self._use("get_tuple", self._checkpoint_of(step))) is None:
            if time.monotonic() >= deadline:
                return False
            time.sleep(0.01)
        values, node = saved.checkpoint["channel_values"], step.rpartition("|")[2].partition(":")[0]
        inputs = [send.arg for send in values.get(_SENDS, ()) if send.node == node]
        if not inputs or f"branch:to:{node}" in values:
            if "messages" in saved.checkpoint["channel_versions"] and not isinstance(values.get("messages"), list):
                return False  # Only their changes are saved.
            inputs += values.values()
        return all(len(_calls_in(each, only_unanswered=True)) <= 1 for each in inputs)

    def marks(self, name: str) -> list[int]:
        saved = self._use("get_tuple", self._checkpoint_of(self._namespace))
        return [value for _, channel, value in (saved and saved.pending_writes) or () if channel == f"amla:{name}"]

    def mark(self, name: str, number: int, value: int) -> None:
        """Saves it at once, beside the step's answers. A step's own writes are lost in a retry or a crash."""
        writer = str(uuid.uuid5(uuid.NAMESPACE_OID, f"{name} {number}"))
        self._use("put_writes", self._checkpoint_of(self._namespace), [(f"amla:{name}", value)], writer)

    def _checkpoint_of(self, step: str) -> RunnableConfig:
        graph = step.rpartition("|")[0]
        where = {"checkpoint_ns": graph, "checkpoint_id": self._settings["checkpoint_map"][graph]}
        return {"configurable": {"thread_id": self._settings["thread_id"], **where}}

    def _use(self, method: str, *arguments: Any) -> Any:
        """A checkpointer may have only the kind of methods, sync or async, that its graph is run with."""
        if self._loop is None:
            return getattr(self._saver, method)(*arguments)
        return asyncio.run_coroutine_threadsafe(getattr(self._saver, f"a{method}")(*arguments), self._loop).result()


def _calls_in(given: Any, only_unanswered: bool = False) -> list[str]:
    """The ids of the calls that a `ToolNode` makes of this input."""
    if isinstance(given, Mapping) and given.get("__type") == "tool_call_with_context":
        return [given["tool_call"]["id"]]
    try:
        items = list(given if isinstance(given, list) else part_of(given, "messages"))
    except (KeyError, AttributeError, TypeError):
        return []
    if items and isinstance(items[-1], Mapping) and items[-1].get("type") == "tool_call":
        return [each["id"] for each in items]
    answered: set[str | None] = set()
    for each in reversed(items):
        if hasattr(each, "tool_calls"):
            calls = [call["id"] for call in each.tool_calls]
            return [] if only_unanswered and answered.issuperset(calls) else calls
        answered.add(getattr(each, "tool_call_id", None))
    return []
