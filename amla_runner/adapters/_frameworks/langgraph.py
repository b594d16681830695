"""Waits for a person through LangGraph's `interrupt()`, so that nothing is done twice and no answer is used twice.

LangGraph resumes a step by running it again, and hands out all the answers that it has had by their order alone.
What it does not publish is read here only, and where that is missing no call waits.
"""

from __future__ import annotations

import dataclasses
import hashlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import var_child_runnable_config

from ..._approvals import ApprovalRequest
from ..._context import CURRENT_CALL
from ..._errors import SandboxError
from ...tools._frameworks.context import APPROVING
from ...tools._frameworks.langchain import part_of

_SCRATCHPAD = "__pregel_scratchpad"
_SPENT = "amla: this answer has been used"
_HOW = 'Command(resume={ID: answer}): True approves, False or a reason refuses, and "amla-..." is a signed approval'


def step_id(config: RunnableConfig, runtime: Any) -> str | None:
    """A name for this tool call that every process agrees on; or None, if the call must not interrupt its step."""
    settings = config.get("configurable", {})
    if runtime is None or not settings.get("__pregel_checkpointer") or _SCRATCHPAD not in settings:
        return None
    # The other tool calls of a step would be made again. `create_agent` pushes a step for each.
    if config.get("metadata", {}).get("langgraph_path", [None])[0] != "__pregel_push" and _calls_in(runtime.state) != 1:
        return None
    place = settings.get("thread_id"), settings.get("checkpoint_ns"), runtime.tool_call_id
    return f"langgraph-{hashlib.sha256(repr(list(map(str, place))).encode()).hexdigest()[:32]}"


def _calls_in(state: Any) -> int | None:
    try:
        messages = state if isinstance(state, list) else part_of(state, "messages")
    except (KeyError, AttributeError):
        return None
    return next((len(each.tool_calls) for each in reversed(messages) if hasattr(each, "tool_calls")), None)


def answers_to(requests: Mapping[str, ApprovalRequest]) -> list[str]:
    """Interrupts the graph until it is resumed with an answer that names one of `requests` by its id."""
    from langgraph.types import interrupt

    question = {"approvals": [_shown(name, request) for name, request in requests.items()], "answer_with": _HOW}
    while True:
        given = interrupt(question)
        named = [name for name in requests if name in given] if isinstance(given, Mapping) else []
        if answers := [answer for name in named if (answer := _answer(requests[name], given[name]))]:
            return answers


def _shown(name: str, request: ApprovalRequest) -> dict[str, Any]:
    """Not the request itself, with which anybody who reads the graph's state could approve."""
    shown = {"id": name, "method": request.method, "params": request.params, "reason": request.reason}
    return shown | {"approvers": list(map(str, request.approvers)), "run_id": request.run_id}


def _answer(request: ApprovalRequest, given: object) -> str | None:
    if given is True:
        return None if request.approvers else request.approve()
    if isinstance(given, str):
        return given if given.startswith("amla-") else request.refuse(given[:1000])
    return request.refuse() if given is False else None


@contextmanager
def answers_used_once() -> Iterator[None]:
    """For a resumed script, whose finished calls do not ask again: their answers must not go to later questions."""
    from langgraph.errors import GraphInterrupt

    config = var_child_runnable_config.get() or {}
    settings = config["configurable"]
    scratchpad = settings[_SCRATCHPAD]
    askers: dict[int, object] = {}

    def next_place() -> int:
        place: int = scratchpad.interrupt_counter()
        while scratchpad.resume[place : place + 1] == [_SPENT]:
            place = scratchpad.interrupt_counter()
        call, approving = CURRENT_CALL.get(), APPROVING.get()
        askers[place] = ("tool", call.number) if call else ("approver", approving)
        return place

    own = dataclasses.replace(scratchpad, interrupt_counter=next_place)
    token = var_child_runnable_config.set({**config, "configurable": {**settings, _SCRATCHPAD: own}})
    try:
        yield
    except GraphInterrupt:
        waiting = {asker for place, asker in askers.items() if place >= len(scratchpad.resume)}
        if len(waiting) > 1:
            raise SandboxError(
                "two calls of one script called interrupt() at once, and LangGraph could not tell their answers apart. "
                "The run waits in the journal. An ask in the policy can wait for any number of calls"
            ) from None
        # Only the call that waits is made again, and asks its earlier questions again.
        for place, asker in askers.items():
            if asker not in waiting:
                scratchpad.resume[place] = _SPENT
        if scratchpad.resume:
            settings["__pregel_send"]([("__resume__", scratchpad.resume)])
        raise
    finally:
        var_child_runnable_config.reset(token)
