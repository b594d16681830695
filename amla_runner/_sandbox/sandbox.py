"""`Sandbox`: an authority, tools and files, and the ways to run a script with them."""

from __future__ import annotations

import contextlib
import contextvars
import json
import os
import threading
import weakref
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Mapping
from functools import partial
from time import monotonic
from typing import TYPE_CHECKING, Any, Self

from amla_caps import Authority, MethodCapability, PolicyError, SigningKey
from amla_caps._wire import own_files

from .. import _threads
from .._context import CallContext
from .._errors import SandboxError, log_failure
from .._files import Change, Files, Folder, HostFolder, Tree
from .._files.mount import unrecorded
from .._gate.gate import ApprovalRequest
from .._guest.exchange import OutputCallback
from .._guest.loop import Guest
from .._guest.protocol import language_number
from .._limits import DEFAULT_LIMITS, Limits
from .._result import Result
from ..tools._toolbox import Toolbox
from .driver import Driver
from .run import Run

if TYPE_CHECKING:
    from datetime import timedelta

    from .._history.audit import Audit

StrPath = str | os.PathLike[str]
_OVERDUE = 5


class Sandbox:
    """Runs JavaScript and shell scripts whose only reach is the tool calls that the authority allows.

    What a script does never raises here: it comes back as a `Result`. docs/sandbox.md describes each option.
    """

    def __init__(
        self,
        *,
        authority: Authority | None = None,
        capabilities: Iterable[MethodCapability] | None = None,
        tools: Any = None,
        tool_handler: Callable[[str, dict[str, Any]], Any] | None = None,
        limits: Limits | None = None,
        mounts: Mapping[str, StrPath] | None = None,
        approver: Callable[[ApprovalRequest], Any] | None = None,
        audit: StrPath | Callable[[dict[str, Any]], object] | None = None,
        audit_key: SigningKey | None = None,
        redact: Iterable[str] = (),
        record: StrPath | None = None,
        snapshot: bytes | None = None,
    ) -> None:
        if capabilities is not None and authority is None:
            authority = Authority.for_capabilities(capabilities)
        elif capabilities is not None or authority is None:
            raise PolicyError("a Sandbox takes exactly one of authority= and capabilities=")
        if not isinstance(authority, Authority):
            raise PolicyError(f"authority= takes what Verifier.verify returns, not a {type(authority).__name__}")
        if limits is not None and not isinstance(limits, Limits):
            raise TypeError(f"limits= takes a Limits, not a {type(limits).__name__}")
        self._toolbox = Toolbox(tools, tool_handler)
        self._approver = approver
        self._redact = frozenset([redact] if isinstance(redact, str) else redact)
        if any(not name or "/" in name for name in self._redact):
            raise PolicyError("redact= takes arguments' own names, such as 'password', which it hides at any depth")
        self._audit: Audit | None = None
        if audit is not None or audit_key is not None:
            from .._history.audit import Audit

            self._audit = Audit(audit, audit_key, self._redact)
        self._scope: CallContext | None = None
        self._parent: Sandbox | None = None
        self._open(authority, limits or DEFAULT_LIMITS, _folders(mounts) if mounts else {}, snapshot, record)

    def _open(
        self,
        authority: Authority,
        limits: Limits,
        folders: Mapping[str, Folder],
        snapshot: bytes | None = None,
        record: StrPath | None = None,
    ) -> None:
        """Sets up all that a delegated or forked sandbox does not share."""
        self._authority, self._folders = authority, folders
        self._lock = threading.Lock()
        self._closed = False
        self._running: tuple[Driver, int, int] | None = None
        self._by_hand: Run | None = None
        self._children: weakref.WeakSet[Sandbox] | None = None
        tools = json.dumps(self._toolbox.names(authority)).encode()
        if record is None and snapshot is None:
            self._guest = Guest(Tree(limits, folders))
        else:
            from .._history.recording import open_guest

            self._guest = open_guest(limits, folders, tools, snapshot, record)
        self._guest.tools = tools
        self._claims = [own_files.Claim(path) for path in (self._audit and self._audit.path, record) if path]

    @property
    def authority(self) -> Authority:
        return self._authority

    @property
    def limits(self) -> Limits:
        return self._guest.tree.limits

    @property
    def files(self) -> Files:
        """Still readable after `close`."""
        return Files(self._guest.tree, self._change)

    @unrecorded(False)
    def _change(self, change: Change) -> None:
        self._guest.tree.apply([change])
        if recorder := self._guest.recorder:
            recorder.host_change(self._guest.tree.visits, change)

    def _catalog(self, name: str) -> bytes:
        try:
            answer = json.dumps(self._toolbox.catalog(self._authority, name)).encode()
        except Exception as error:
            log_failure("a tool could not be described", error)
            answer = b"[]"
        if recorder := self._guest.recorder:
            recorder.catalog(name, answer)
        return answer

    def execute(self, code: str, language: str = "javascript", *, on_output: OutputCallback | None = None) -> Result:
        """Runs a script to its end. `on_output(stream, text)` hears of "stdout" and "stderr" as they are written."""
        return self._drive(Driver(self), code, _checked(code, language), on_output)

    async def execute_async(
        self, code: str, language: str = "javascript", *, on_output: OutputCallback | None = None
    ) -> Result:
        """`execute` without blocking the event loop, on which async tools and `on_output` are called."""
        import asyncio

        number, event_loop = _checked(code, language), asyncio.get_running_loop()
        driver, outcome = Driver(self, event_loop), event_loop.create_future()
        telling: list[asyncio.Task[None]] = []

        def relay(stream: str, text: str) -> None:
            event_loop.call_soon_threadsafe(tell, stream, text)

        def tell(stream: str, text: str) -> None:
            assert on_output is not None
            if isinstance(told := on_output(stream, text), Coroutine):
                telling[:] = [event_loop.create_task(in_order(*telling, told))]

        async def in_order(*awaitables: Awaitable[object]) -> None:
            for each in awaitables:
                await each

        def drive() -> None:
            try:
                report = partial(outcome.set_result, self._drive(driver, code, number, relay if on_output else None))
            except BaseException as error:
                report = partial(outcome.set_exception, error)
            with contextlib.suppress(RuntimeError):
                event_loop.call_soon_threadsafe(lambda: outcome.done() or report())

        _threads.spawn(partial(contextvars.copy_context().run, drive))
        try:
            result: Result = await outcome
        except BaseException:
            driver.interrupt()
            raise
        await asyncio.gather(*telling)
        return result

    def start(self, code: str, language: str = "javascript", *, on_output: OutputCallback | None = None) -> Run:
        """Runs a script as far as its first allowed call. The caller answers each one; no tool is called."""
        driver = Driver(self, by_hand=True)
        self._begin(driver, code, _checked(code, language), on_output)
        run = Run(driver, self._release)
        self._by_hand = run if run.result is None else None
        return run

    def _drive(self, driver: Driver, code: str, language: int, on_output: OutputCallback | None) -> Result:
        self._begin(driver, code, language, on_output)
        try:
            driver.pump()
        finally:
            self._release()
        assert driver.loop.result is not None
        return driver.loop.result

    def _begin(self, driver: Driver, code: str, language: int, on_output: OutputCallback | None) -> None:
        if not self._lock.acquire(blocking=False):
            self._queue(driver)
        try:
            self._running = (driver, threading.get_ident(), os.getpid())
            if self._closed:
                raise SandboxError("the sandbox is closed")
            driver.begin(code, language, on_output)
        except BaseException:
            self._guest.discard_instance()
            self._release()
            raise

    def _queue(self, driver: Driver) -> None:
        """Waits for the present run to end, unless that is bound to wait for us."""
        while not self._lock.acquire(timeout=0.01):
            if self._closed:
                raise SandboxError("the sandbox is closed")
            if driver.interrupted:
                raise SandboxError("the run was cancelled before its turn")
            if (run := self._by_hand) and run.has_work():
                raise SandboxError("a Run from start() is still going: answer its calls or cancel it")
            if (running := self._running) is None:
                continue
            caller = driver.caller
            while caller and caller._driver is not running[0]:
                caller = caller._driver.caller
            if (caller and not caller._ended) or running[1] == threading.get_ident():
                raise SandboxError("a sandbox cannot be used from inside its own run: use delegate() or fork()")
            # It may be waiting for this very thread, which nothing here can see.
            if monotonic() > running[0].deadline + _OVERDUE:
                raise SandboxError("the sandbox's present run is stuck in a tool, past its deadline")
            if running[2] != os.getpid():
                raise SandboxError("this process was forked while the sandbox was running: make a new one")

    def _release(self) -> None:
        self._running = self._by_hand = None
        for claim in self._claims:
            claim.look()
        self._lock.release()
        if self._closed:
            self._free()

    def delegate(
        self,
        capabilities: Iterable[MethodCapability],
        ttl: float | timedelta | None = None,
        *,
        limits: Limits | None = None,
        mounts: Mapping[str, StrPath] | None = None,
        record: StrPath | None = None,
    ) -> Sandbox:
        """A sandbox with the same tools and audit log, narrower authority, and no files or mounts but its own.

        It shares this one's budgets, and is closed with it.
        """
        child = self._relative()
        child._parent = self
        child._open(
            self._authority.delegate(capabilities, ttl), limits or self.limits, _folders(mounts or {}), None, record
        )
        return self._adopt(child)

    def fork(self) -> Sandbox:
        """An independent copy of the files and the shell's state, without JS globals. It draws on the same budgets."""
        twin = self._relative()
        twin._open(self._authority, self.limits, self._folders)
        twin._guest.tree.copy_from(self._guest.tree)
        twin._guest.shell_state, twin._guest.outputs = self._guest.shell_state, self._guest.outputs
        # A copy of a delegated sandbox must not outlive what the original could not.
        if self._scope:
            self._scope._adopt(twin)
        return self._parent._adopt(twin) if self._parent else twin

    def _relative(self) -> Sandbox:
        if self._closed:
            raise SandboxError("the sandbox is closed")
        other = object.__new__(Sandbox)
        other._toolbox, other._approver, other._redact = self._toolbox, self._approver, self._redact
        other._audit, other._scope, other._parent = self._audit, self._scope, self._parent
        return other

    def _adopt(self, child: Sandbox) -> Sandbox:
        with self._guest.tree.lock:
            self._children = self._children or weakref.WeakSet()
            self._children.add(child)
        if self._closed:
            child.close()
        return child

    def snapshot(self) -> bytes:
        """The files and the shell's state as the last finished run left them, for `Sandbox(snapshot=...)`."""
        from .._history.snapshot import save

        return save(self._guest)

    def close(self) -> None:
        """Cancels a run that is going, closes delegated sandboxes, and frees the guest."""
        self._closed = True
        if run := self._by_hand:
            run.cancel()
        elif running := self._running:
            running[0].interrupt()
        if self._children is not None:
            with self._guest.tree.lock:
                children = list(self._children)
            for child in children:
                child.close()
        self._free()

    def _free(self) -> None:
        # While a run holds the lock, freeing is left to its end.
        if self._lock.acquire(blocking=False):
            try:
                self._guest.discard_instance()
                for claim in self._claims:
                    claim.release()
            finally:
                self._lock.release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        self.close()


def _checked(code: str, language: str) -> int:
    if not isinstance(code, str):
        raise TypeError(f"the script must be text, not {type(code).__name__}")
    return language_number(language)


def _folders(mounts: Mapping[str, StrPath]) -> dict[str, Folder]:
    for path in mounts:
        if not path.startswith("/") or path.strip("/").split("/")[0] in ("", "dev"):
            raise ValueError(f"a folder cannot be mounted at {path!r}: use an absolute path such as '/data'")
    return {path.rstrip("/"): HostFolder(folder) for path, folder in mounts.items()}
