"""Waits for a person through LangGraph's `interrupt()`, so that nothing is done twice and no answer is used twice.

LangGraph resumes a step by running it again, and hands out all the answers that it has had by their order alone.
"""

from __future__ import annotations

import dataclasses
import hashlib
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import set_config_context, var_child_runnable_config

from ..._approvals import ApprovalRequest
from ..._context import CURRENT_CALL
from ..._errors import SandboxError
from ...tools._frameworks.context import APPROVING
from .langgraph_steps import SCRATCHPAD, Place

_CANNOT_WAIT = (
    ". It cannot wait for an approval here, since resuming could repeat other tool calls: make it in a turn of its own"
)
_TRIED_BEFORE = ". An earlier attempt at this call was approved and started, and may have taken effect"
_SPENT = "amla: this answer has been used"
_HOW = 'Command(resume={ID: answer}): True approves, False or a reason refuses, and "amla-..." is a signed approval'


def id_of(name: bytes) -> str:
    return f"call-{hashlib.sha256(name).hexdigest()[:16]}"


class Attempt:
    """One attempt at a guarded call. Its question's id counts the earlier ones, so their answers do not fit it."""

    def __init__(self, place: Place, config: RunnableConfig, approver: Callable[[ApprovalRequest], Any] | None) -> None:
        self._place, self._config, self._approver = place, config, approver
        self._call = ""
        self._marks: list[int] = []
        """1 for each time that the tool was started on an answer, and -1 for each time that it then interrupted."""
        self._has_spent = False
        self.remark = ""
        """What the model is to know besides a denial."""

    def ask(self, request: ApprovalRequest) -> Any:
        if self._approver is None and not self._place.may_wait():
            self.remark = _CANNOT_WAIT
            return None
        self._call = id_of(repr((self._place.name, request.method, request.params)).encode())
        self._marks = self._place.marks(self._call)
        if earlier := sum(self._marks):
            self.remark = _TRIED_BEFORE
        if self._approver:
            # Its own `interrupt()` would give it the old answer, which names no attempt.
            return None if earlier else self._approver(request)
        request.reason += self.remark
        with set_config_context(self._config) as context:
            return context.run(answers_to, {f"{self._call}-{earlier + 1}" if earlier else self._call: request})[0]

    def rests_on_an_answer(self) -> bool:
        return bool(self._call) and self._place.has_answers()

    def begin(self) -> None:
        """Call it before the tool starts."""
        if self.rests_on_an_answer():
            self._place.mark(self._call, len(self._marks), 1)
            self._has_spent = True

    def end(self, error: BaseException | None) -> None:
        if not is_interrupt(error):
            self._place.note_the_call()
        elif self._has_spent:
            # The tool has a question of its own, and goes on under the same approval.
            self._place.mark(self._call, len(self._place.marks(self._call)), -1)


def is_interrupt(error: BaseException | None) -> bool:
    errors = sys.modules.get("langgraph.errors")
    return errors is not None and isinstance(error, errors.GraphInterrupt)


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
    scratchpad = settings[SCRATCHPAD]
    askers: dict[int, object] = {}

    def next_place() -> int:
        place: int = scratchpad.interrupt_counter()
        while scratchpad.resume[place : place + 1] == [_SPENT]:
            place = scratchpad.interrupt_counter()
        call, approving = CURRENT_CALL.get(), APPROVING.get()
        askers[place] = ("tool", call.number) if call else ("approver", approving)
        return place

    own = dataclasses.replace(scratchpad, interrupt_counter=next_place)
    token = var_child_runnable_config.set({**config, "configurable": {**settings, SCRATCHPAD: own}})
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
