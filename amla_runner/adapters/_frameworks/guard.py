"""What the tools of one `guarded` have in common, whatever their framework."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..._approvals import ApprovalRequest
from ..._gate import direct
from ..._gate.gate import GateConfig
from ..._history.exact import exact_json
from ...tools._prepared import Params, Prepared
from ...tools._tool import Tool
from ...tools._toolbox import Toolbox
from .._conversations import OneThread


class Guard:
    def __init__(self, config: GateConfig, thread: OneThread | None = None) -> None:
        self.config = config
        self._thread = thread or OneThread("call guarded() for each thread, with authority.new_conversation()")

    def serve(self, thread_id: object) -> None:
        self._thread.serve(self.config.authority, thread_id)

    def answering(self, approver: Callable[[ApprovalRequest], Any]) -> Guard:
        """With the framework's own flow as the approver, unless the host has given one."""
        return self if self.config.approver else self.asking(approver)

    def asking(self, approver: Callable[[ApprovalRequest], Any]) -> Guard:
        return Guard(self.config._replace(approver=approver), self._thread)

    def agreed(self, has_agreed: bool) -> Guard:
        return self.answering(lambda request: True) if has_agreed else self

    def is_for_the_framework(self, request: ApprovalRequest | None) -> bool:
        """A framework's flow says only yes or no, which is no use where a rule wants an approver's signature."""
        return request is not None and not request.approvers and self.config.approver is None

    def call(self, name: str, arguments: direct.Arguments, read: direct.Reading | None = None) -> Any:
        return direct.call(self.config, name, arguments, read)

    async def call_async(
        self, name: str, arguments: direct.Arguments, read: direct.Reading | None = None, nonce: bytes | None = None
    ) -> Any:
        return await direct.call_async(self.config, name, arguments, read, nonce)

    def settled(
        self, name: str, given: Params, defaults: Params, invoke: Callable[[], Any], is_async: bool
    ) -> tuple[Guard, bytes]:
        """For one call whose arguments are Python's values already: its guard, and what to give that as arguments."""
        tool = _Settled(name, given, defaults, invoke, is_async)
        return Guard(self.config._replace(toolbox=Toolbox(tool, None)), self._thread), tool.text


class _Settled(Tool):
    """Its values are judged as they are. To convert them again might change what the caller's validators made."""

    __slots__ = ("_prepared", "text")

    def __init__(self, name: str, given: Params, defaults: Params, invoke: Callable[[], Any], is_async: bool) -> None:
        from ...tools._callee import default_form
        from ...tools._json_form import Unjudgeable, form_as_it_stands

        super().__init__(invoke, name=name)
        self._is_async, self.text = is_async, b"{}"
        self._prepared: Prepared | Unjudgeable
        try:
            judged, within = form_as_it_stands(given)
        except Unjudgeable as error:
            self._prepared = error
            return
        self.text = exact_json(judged, only_ascii=True)
        forms = {key: default_form(each) for key, each in defaults.items()}
        self._prepared = Prepared((judged, invoke)).with_defaults(forms | (within or {}))

    def prepare(self, params: Params) -> Prepared:
        from ...tools._mistakes import Mistake, wrong_arguments

        if isinstance(self._prepared, Prepared):
            return self._prepared
        raise wrong_arguments([Mistake(self._prepared.path, self._prepared.reason)], {"type": "object"})
