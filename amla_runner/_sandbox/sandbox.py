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
from .._context import Lifetime, OpenCall, Owner
from .._errors import SandboxError
from .._files import Change, Files, Folder, HostFolder, Tree
from .._files.access import StrPath
from .._files.mount import unrecorded
from .._gate.gate import ApprovalRequest, GateConfig
from .._guest.exchange import OutputCallback
from .._guest.loop import Guest
from .._guest.protocol import language_name
from .._limits import DEFAULT_LIMITS, Limits
from .._result import Result
from ..tools._toolbox import Toolbox
from .config import Config
from .driver import Driver
from .run import Run

if TYPE_CHECKING:
    import asyncio
    from datetime import timedelta

# A run that is this many seconds past its deadline is taken to be stuck.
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
        toolbox = Toolbox(tools, tool_handler)
        hidden = frozenset([redact] if isinstance(redact, str) else redact)
        if any(not name or "/" in name for name in hidden):
            raise PolicyError("redact= takes arguments' own names, such as 'password', which it hides at any depth")
        log = None
        if audit is not None or audit_key is not None:
            from .._history.audit import Audit

            log = Audit(audit, audit_key, hidden)
        gate = GateConfig(authority, toolbox, limits or DEFAULT_LIMITS, approver, log, hidden)
        self._open(Config(gate, _folders(mounts) if mounts else {}), None, snapshot, record)

    def _open(self, config: Config, parent: Sandbox | None, snapshot: bytes | None, record: StrPath | None) -> None:
        self._config, self._parent = config, parent
        self._lock = threading.Lock()
        self._closed = False
        self._running: tuple[Lifetime, int, int] | None = None
        self._by_hand: Run | None = None
        self._children: weakref.WeakSet[Sandbox] | None = None
        limits, folders = config.gate.limits, config.folders
        tools = json.dumps(config.gate.toolbox.names(config.gate.authority)).encode()
        if record is None and snapshot is None:
            self._guest = Guest(Tree(limits, folders))
        else:
            from .._history.recording import open_guest

            self._guest = open_guest(limits, folders, tools, snapshot, record)
        self._guest.tools = tools
        audit = config.gate.audit
        self._claims = [own_files.Claim(path) for path in (audit and audit.path, record) if path]

    @property
    def authority(self) -> Authority:
        return self._config.gate.authority

    @property
    def limits(self) -> Limits:
        return self._config.gate.limits

    @property
    def files(self) -> Files:
        """Still readable after `close`."""
        return Files(self._guest.tree, self._change)

    @unrecorded(False)
    def _change(self, change: Change) -> None:
        self._guest.tree.apply([change])
        if recorder := self._guest.recorder:
            recorder.host_change(self._guest.tree.visits, change)

    def execute(self, code: str, language: str = "javascript", *, on_output: OutputCallback | None = None) -> Result:
        """Runs a script to its end. `on_output(stream, text)` hears of "stdout" and "stderr" as they are written."""
        return self._drive(self._new_run(), code, _checked(code, language), on_output)

    async def execute_async(
        self, code: str, language: str = "javascript", *, on_output: OutputCallback | None = None
    ) -> Result:
        """`execute` without blocking the event loop, on which async tools and `on_output` are called."""
        import asyncio

        language, event_loop = _checked(code, language), asyncio.get_running_loop()
        run, outcome = self._new_run(), event_loop.create_future()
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
                result = self._drive(run, code, language, relay if on_output else None, event_loop)
                report = partial(outcome.set_result, result)
            except BaseException as error:
                report = partial(outcome.set_exception, error)
            with contextlib.suppress(RuntimeError):
                event_loop.call_soon_threadsafe(lambda: outcome.done() or report())

        _threads.spawn(partial(contextvars.copy_context().run, drive))
        try:
            result: Result = await outcome
        except BaseException:
            run.cancel()
            raise
        await asyncio.gather(*telling)
        return result

    def start(self, code: str, language: str = "javascript", *, on_output: OutputCallback | None = None) -> Run:
        """Runs a script as far as its first allowed call. The caller answers each one; no tool is called."""
        driver = self._begin(self._new_run(), code, _checked(code, language), on_output, by_hand=True)
        run = Run(driver, self._release)
        self._by_hand = run if run.result is None else None
        return run

    def _new_run(self) -> Lifetime:
        gate = self._config.gate
        return Lifetime(Owner(gate.authority, self, self._delegate_within), gate.limits, self._config.within)

    def _drive(
        self,
        run: Lifetime,
        code: str,
        language: str,
        on_output: OutputCallback | None,
        event_loop: asyncio.AbstractEventLoop | None = None,
    ) -> Result:
        driver = self._begin(run, code, language, on_output, event_loop)
        try:
            driver.pump()
        finally:
            self._release()
        assert driver.result is not None
        return driver.result

    def _begin(
        self,
        run: Lifetime,
        code: str,
        language: str,
        on_output: OutputCallback | None,
        event_loop: asyncio.AbstractEventLoop | None = None,
        by_hand: bool = False,
    ) -> Driver:
        if not self._lock.acquire(blocking=False):
            self._queue(run)
        try:
            self._running = (run, threading.get_ident(), os.getpid())
            if self._closed:
                raise SandboxError("the sandbox is closed")
            return Driver(self._config.gate, self._guest, run, code, language, on_output, event_loop, by_hand)
        except BaseException:
            self._guest.discard_instance()
            self._release()
            raise

    def _queue(self, waiting: Lifetime) -> None:
        """Waits for the present run to end, unless that is bound to wait for us."""
        while not self._lock.acquire(timeout=0.01):
            if self._closed:
                raise SandboxError("the sandbox is closed")
            if waiting.cancelled:
                raise SandboxError("the run was cancelled before its turn")
            if (run := self._by_hand) and run.has_work():
                raise SandboxError("a Run from start() is still going: answer its calls or cancel it")
            if (running := self._running) is None:
                continue
            caller = waiting.caller
            while caller and caller.run is not running[0]:
                caller = caller.run.caller
            if (caller and not caller.ended) or running[1] == threading.get_ident():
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
        self._require_open()
        gate = self._config.gate
        gate = gate._replace(authority=self.authority.delegate(capabilities, ttl), limits=limits or gate.limits)
        return self._adopt(self._relative(Config(gate, _folders(mounts or {}), self._config.within), self, record))

    def _delegate_within(
        self, call: OpenCall, capabilities: Iterable[MethodCapability], ttl: float | timedelta | None
    ) -> Sandbox:
        self._require_open()
        gate = self._config.gate._replace(authority=self.authority.delegate(capabilities, ttl))
        child = self._adopt(self._relative(Config(gate, {}, call), self))
        call.tie(child.close)
        return child

    def fork(self) -> Sandbox:
        """An independent copy of the files and the shell's state, without JS globals. It draws on the same budgets."""
        self._require_open()
        twin = self._relative(self._config, self._parent)
        twin._guest.tree.copy_from(self._guest.tree)
        twin._guest.shell_state, twin._guest.outputs = self._guest.shell_state, self._guest.outputs
        # A copy of a delegated sandbox must not outlive what the original could not.
        if self._config.within:
            self._config.within.tie(twin.close)
        return self._parent._adopt(twin) if self._parent else twin

    def _require_open(self) -> None:
        if self._closed:
            raise SandboxError("the sandbox is closed")

    @staticmethod
    def _relative(config: Config, parent: Sandbox | None, record: StrPath | None = None) -> Sandbox:
        """A sandbox from options that have been checked already."""
        relative = object.__new__(Sandbox)
        relative._open(config, parent, None, record)
        return relative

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
            running[0].cancel()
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


def config_of(sandbox: Sandbox) -> Config:
    """For the layers above, which describe a sandbox. It is no method, because it is not public."""
    return sandbox._config


def _checked(code: str, language: str) -> str:
    if not isinstance(code, str):
        raise TypeError(f"the script must be text, not {type(code).__name__}")
    return language_name(language)


def _folders(mounts: Mapping[str, StrPath]) -> dict[str, Folder]:
    for path in mounts:
        if not path.startswith("/") or path.strip("/").split("/")[0] in ("", "dev"):
            raise ValueError(f"a folder cannot be mounted at {path!r}: use an absolute path such as '/data'")
    return {path.rstrip("/"): HostFolder(folder) for path, folder in mounts.items()}
