"""`Sandbox`: an authority, tools and files, and the ways to run a script with them."""

from __future__ import annotations

import json
import threading
import weakref
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, Self

from amla_caps import Authority, PolicyError, SigningKey
from amla_caps._api.checks import Check
from amla_caps._author.entries import Policy
from amla_caps._wire import own_files
from amla_caps._wire.text import StrPath

from .._context import Lifetime, OpenCall, Owner
from .._errors import SandboxError
from .._files import Change, Files, Folder, HostFolder, Tree
from .._files.mount import unrecorded
from .._gate.approvals import ApprovalRequest
from .._gate.gate import GateConfig
from .._gate.jobs import AbandonedThreads
from .._guest.exchange import OutputCallback
from .._guest.loop import Guest
from .._guest.protocol import language_name
from .._limits import DEFAULT_LIMITS, Limits
from .._result import Result
from ..tools._toolbox import Toolbox
from .config import Config
from .driver import Driver
from .run import Run
from .turns import CLOSED, Turn, Turns
from .waiting import run_on_worker, wait_for_turn

if TYPE_CHECKING:
    import asyncio
    from datetime import timedelta

CHECKS_ARE_THE_VERIFIERS = "checks= does not go with authority=, which has its verifier's: pass Verifier(checks=...)"


class Sandbox:
    """Runs JavaScript and shell scripts whose only reach is the tool calls that the authority allows.

    What a script does never raises here: it comes back as a `Result`. docs/sandbox.md describes each option.
    """

    def __init__(
        self,
        *,
        authority: Authority | None = None,
        capabilities: Policy | None = None,
        checks: Mapping[str, Check] | None = None,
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
            authority = Authority.for_capabilities(capabilities, checks=checks)
        elif capabilities is not None or authority is None:
            raise PolicyError("a Sandbox takes exactly one of authority= and capabilities=")
        elif checks is not None:
            raise PolicyError(CHECKS_ARE_THE_VERIFIERS)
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
        gate = GateConfig(authority, toolbox, limits or DEFAULT_LIMITS, AbandonedThreads(), approver, log, hidden)
        self._open(Config(gate, _folders(mounts) if mounts else {}), None, snapshot, record)

    def _open(self, config: Config, parent: Sandbox | None, snapshot: bytes | None, record: StrPath | None) -> None:
        self._config, self._parent = config, parent
        self._turns = Turns()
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
        """The sandbox's files, which can still be read after `close`."""
        return Files(self._guest.tree, self._change)

    @unrecorded(False)
    def _change(self, change: Change) -> None:
        self._guest.tree.apply([change])
        if recorder := self._guest.recorder:
            recorder.host_change(self._guest.tree.visits, change)

    def execute(self, code: str, language: str = "javascript", *, on_output: OutputCallback | None = None) -> Result:
        """Runs a script to its end. `on_output(stream, text)` hears of "stdout" and "stderr" as they are written."""
        language = _checked(code, language)
        turn = wait_for_turn(self._turns, self._new_run())
        return self._drive(self._begin(turn, code, language, on_output))

    async def execute_async(
        self, code: str, language: str = "javascript", *, on_output: OutputCallback | None = None
    ) -> Result:
        """`execute` without blocking the event loop, on which async tools and `on_output` are called."""
        import asyncio

        language, event_loop = _checked(code, language), asyncio.get_running_loop()

        def drive(turn: Turn) -> Result:
            return self._drive(self._begin(turn, code, language, on_output, event_loop))

        return await run_on_worker(self._turns, self._new_run(), drive)

    def start(self, code: str, language: str = "javascript", *, on_output: OutputCallback | None = None) -> Run:
        """Runs a script as far as its first allowed call. The caller answers each one; no tool is called."""
        language = _checked(code, language)
        turn = wait_for_turn(self._turns, self._new_run())
        run = Run(self._begin(turn, code, language, on_output, by_hand=True), self._turns, turn, self._release)
        if run.result is None:
            self._by_hand = run
            if self._turns.closed:
                run.cancel()
        return run

    def _new_run(self) -> Lifetime:
        # Asking a forgotten `Run` ends it if its time is up, which frees the sandbox.
        if by_hand := self._by_hand:
            by_hand.has_work()
        gate = self._config.gate
        return Lifetime(Owner(gate.authority, self, self._delegate_within), gate.limits, self._config.within)

    def _drive(self, driver: Driver) -> Result:
        try:
            driver.pump()
        finally:
            self._release()
        assert driver.result is not None
        return driver.result

    def _begin(
        self,
        turn: Turn,
        code: str,
        language: str,
        on_output: OutputCallback | None,
        event_loop: asyncio.AbstractEventLoop | None = None,
        by_hand: bool = False,
    ) -> Driver:
        turn.thread = threading.get_ident()
        # A run that is given up before it begins must not cost the sandbox its globals.
        if turn.run.ending:
            self._release()
            raise SandboxError(CLOSED if self._turns.closed else "the run was cancelled before its turn")
        try:
            return Driver(self._config.gate, self._guest, turn.run, code, language, on_output, event_loop, by_hand)
        except BaseException:
            self._guest.discard_instance()
            self._release()
            raise

    def _release(self) -> None:
        self._by_hand = None
        try:
            for claim in self._claims:
                claim.look()
        finally:
            self._turns.pass_on()
        if self._turns.closed:
            self._free()

    def delegate(
        self,
        capabilities: Policy,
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

    def _delegate_within(self, call: OpenCall, capabilities: Policy, ttl: float | timedelta | None) -> Sandbox:
        self._require_open()
        gate = self._config.gate._replace(authority=self.authority.delegate(capabilities, ttl))
        child = self._adopt(self._relative(Config(gate, {}, call), self))
        call.tie(child.close)
        return child

    def fork(self) -> Sandbox:
        """An independent copy of the files and the shell's state, without JS globals. It draws on the same budgets."""
        self._require_open()
        gate = self._config.gate._replace(abandoned=AbandonedThreads())
        twin = self._relative(self._config._replace(gate=gate), self._parent)
        twin._guest.copy_from(self._guest)
        # A copy of a delegated sandbox must not outlive what the original could not.
        if self._config.within:
            self._config.within.tie(twin.close)
        return self._parent._adopt(twin) if self._parent else twin

    def _require_open(self) -> None:
        if self._turns.closed:
            raise SandboxError(CLOSED)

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
        if self._turns.closed:
            child.close()
        return child

    def snapshot(self) -> bytes:
        """The files and the shell's state as the last finished run left them, for `Sandbox(snapshot=...)`."""
        from .._history.snapshot import save

        return save(self._guest)

    def close(self) -> None:
        """Cancels a run that is going, closes delegated sandboxes, and frees the guest."""
        self._turns.close()
        if holder := self._turns.holder:
            holder.run.cancel()
        if by_hand := self._by_hand:
            by_hand.cancel()
        if self._children is not None:
            with self._guest.tree.lock:
                children = list(self._children)
            for child in children:
                child.close()
        self._free()

    def _free(self) -> None:
        with self._turns.lock:
            # While a run has its turn, freeing is left to its end.
            if self._turns.holder is None:
                self._guest.discard_instance()
                for claim in self._claims:
                    claim.release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        self.close()


# The layers above need these two. They are no methods of `Sandbox`, because every method is public for ever.


def config_of(sandbox: Sandbox) -> Config:
    return sandbox._config


def shell_folder(sandbox: Sandbox) -> str:
    folder: str = json.loads(sandbox._guest.shell_state or b"{}").get("cwd", "/workspace")
    return folder


def _checked(code: str, language: str) -> str:
    if not isinstance(code, str):
        raise TypeError(f"the script must be text, not {type(code).__name__}")
    return language_name(language)


def _folders(mounts: Mapping[str, StrPath]) -> dict[str, Folder]:
    for path in mounts:
        if not path.startswith("/") or path.strip("/").split("/")[0] in ("", "dev"):
            raise ValueError(f"a folder cannot be mounted at {path!r}: use an absolute path such as '/data'")
    return {path.rstrip("/"): HostFolder(folder) for path, folder in mounts.items()}
