"""What a tool can know of the call that it is serving."""

from __future__ import annotations

from collections.abc import Iterable
from contextvars import ContextVar
from typing import TYPE_CHECKING

from ._errors import SandboxError

if TYPE_CHECKING:
    from datetime import timedelta

    from amla_caps import Authority, MethodCapability

    from ._sandbox.driver import Driver
    from ._sandbox.sandbox import Sandbox


class CallContext:
    """Given to a tool's parameter that is annotated with this class, and by `current_call()`."""

    __slots__ = ("_driver", "_ended", "_id", "method")

    def __init__(self, driver: Driver, number: int, method: str) -> None:
        self._driver, self._id, self._ended = driver, number, False
        self.method = method

    @property
    def sandbox(self) -> Sandbox:
        return self._driver.sandbox

    @property
    def authority(self) -> Authority:
        """The caller's own, so that whatever is delegated from it can only be less."""
        return self.sandbox.authority

    def delegate(self, capabilities: Iterable[MethodCapability], ttl: float | timedelta | None = None) -> Sandbox:
        """A narrower sandbox for this call alone: it shares the caller's deadline, and is closed when the call ends."""
        return self._adopt(self.sandbox.delegate(capabilities, ttl))

    def _adopt(self, child: Sandbox) -> Sandbox:
        child._scope = self
        self._driver.children.setdefault(self._id, []).append(child)
        # Asked last, so that a call that ends meanwhile either closes the child or is noticed here.
        if self._ended:
            child.close()
            raise SandboxError("the call has ended, and nothing more can be delegated from it")
        return child


CURRENT_CALL: ContextVar[CallContext | None] = ContextVar("amla_call", default=None)


def current_call() -> CallContext | None:
    """The call that the running tool is serving; None outside a tool."""
    return CURRENT_CALL.get()
