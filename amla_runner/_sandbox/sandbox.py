"""`Sandbox`: an authority, tools and files, and the ways to run a script with them."""

from __future__ import annotations

import json
import threading
import weakref
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, Self

from amla_caps import Authority, SigningKey
from amla_caps._api.chain import signed_links
from amla_caps._api.checks import Check
from amla_caps._author.entries import Policy
from amla_caps._author.policy import Given
from amla_caps._wire import own_files
from amla_caps._wire.text import StrPath

from .._approvals import ApprovalRequest
from .._context import Lifetime, OpenCall, Owner
from .._errors import SandboxError
from .._files import Change, Files, Tree
from .._files.mount import unrecorded
from .._gate.gate import GateConfig
from .._gate.jobs import AbandonedThreads
from .._gate.options import read_audit, read_authority
from .._guest.exchange import OutputCallback
from .._guest.loop import Guest
from .._guest.protocol import language_name
from .._limits import DEFAULT_LIMITS, Limits
from .._policy.start import check_at_start
from .._result import Result
from ..tools._toolbox import Toolbox
from .config import Config
from .driver import Driver
from .labels import FileLabels, raised
from .options import Mount, Wanted, open_journal, read_mounts, read_task, refuse_both, wanted_run
from .run import Run
from .turns import CLOSED, Turn, Turns
from .waiting import run_on_worker, wait_for_turn

if TYPE_CHECKING:
    import asyncio
    from datetime import timedelta

    from .journalled import Home, JournalledRun


class Sandbox:
    """Runs JavaScript, Python and shell scripts whose only reach is the tool calls that the authority allows.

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
        mounts: Mapping[str, Mount] | None = None,
        approver: Callable[[ApprovalRequest], Any] | None = None,
        audit: StrPath | Callable[[dict[str, Any]], object] | None = None,
        audit_key: SigningKey | None = None,
        redact: Iterable[str] = (),
        record: StrPath | None = None,
        snapshot: bytes | None = None,
        journal: StrPath | None = None,
    ) -> None:
        authority = read_authority(authority, capabilities, checks, "a Sandbox")
        if limits is not None and not isinstance(limits, Limits):
            raise TypeError(f"limits= takes a Limits, not a {type(limits).__name__}")
        toolbox = Toolbox(tools, tool_handler)
        check_at_start(authority, toolbox)
        log, hidden = read_audit(audit, audit_key, redact)
        gate = GateConfig(authority, toolbox, limits or DEFAULT_LIMITS, AbandonedThreads(), approver, log, hidden)
        self._open(Config(gate, *read_mounts(mounts), None, open_journal(journal, record)), None, snapshot, record)

    def _open(self, config: Config, parent: Sandbox | None, snapshot: bytes | None, record: StrPath | None) -> None:
        self._config, self._parent = config, parent
        self._turns = Turns()
        self._by_hand: Run | None = None
        self._children: weakref.WeakSet[Sandbox] | None = None
        limits, folders = config.gate.limits, config.folders
        self._file_labels: FileLabels | None = None
        if config.mount_labels:
            self._file_labels = FileLabels(self.authority, config.mount_labels)
            folders = self._file_labels.watching(folders)
        self._home: Home | None = None
        if config.journal is not None:
            from .journalled import Home

            self._home = Home(config.journal)
            folders = self._home.mounts.watching(folders)
        tools = config.gate.toolbox.names(config.gate.authority)
        if record is None and snapshot is None:
            self._guest = Guest(Tree(limits, folders))
        else:
            from .._history.recording import open_guest

            self._guest = open_guest(limits, folders, tools, snapshot, record)
        self._guest.tools = tools
        self._inherit(self._guest.labels, "snapshot")
        audit = config.gate.audit
        self._claims = [own_files.Claim(path) for path in (audit and audit.path, record) if path]

    def _inherit(self, labels: Iterable[str], origin: str) -> None:
        """What this sandbox starts with was made where `labels` were raised."""
        if labels := frozenset(labels):
            self._guest.labels = labels
            self._file_labels = self._file_labels or FileLabels(self.authority, {})
            self._file_labels.inherit(labels, origin)

    def _labels(self) -> set[str]:
        return raised(self.authority) | self._guest.labels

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

    def _change(self, change: Change) -> None:
        # A recording's replay asks the recorded mounts again for this change. A journal notes only what a script saw.
        with unrecorded(self._home is not None):
            self._guest.tree.apply([change])
        if recorder := self._guest.recorder:
            recorder.host_change(self._guest.tree.visits, change)

    def execute(
        self,
        code: str,
        language: str = "javascript",
        *,
        on_output: OutputCallback | None = None,
        run_id: str | None = None,
    ) -> Result:
        """Runs a script to its end. `on_output(stream, text)` hears of "stdout" and "stderr" as they are written.

        If the sandbox's journal has `run_id` already, that run is resumed, or its result is given again.
        """
        wanted = wanted_run(self._config.journal, run_id, code, _checked(code, language))
        return self._drive(wanted, on_output, None, wait_for_turn(self._turns, self._new_run()))

    async def execute_async(
        self,
        code: str,
        language: str = "javascript",
        *,
        on_output: OutputCallback | None = None,
        run_id: str | None = None,
    ) -> Result:
        """`execute` without blocking the event loop, on which async tools and `on_output` are called."""
        wanted = wanted_run(self._config.journal, run_id, code, _checked(code, language))
        return await self._drive_async(wanted, on_output)

    def resume(self, run_id: str, approvals: Iterable[str] = (), *, on_output: OutputCallback | None = None) -> Result:
        """Replays a run from the journal, and goes on with it. `approvals` answer its waiting calls, yes or no."""
        wanted = wanted_run(self._config.journal, run_id, None, "", approvals)
        return self._drive(wanted, on_output, None, wait_for_turn(self._turns, self._new_run()))

    async def resume_async(
        self, run_id: str, approvals: Iterable[str] = (), *, on_output: OutputCallback | None = None
    ) -> Result:
        return await self._drive_async(wanted_run(self._config.journal, run_id, None, "", approvals), on_output)

    def start(self, code: str, language: str = "javascript", *, on_output: OutputCallback | None = None) -> Run:
        """Runs a script as far as its first allowed call. The caller answers each one; no tool is called."""
        language = _checked(code, language)
        if self._config.journal is not None:
            raise SandboxError("start() does not go with journal=, since no tool could go on with its calls")
        turn = wait_for_turn(self._turns, self._new_run())
        try:
            self._claim(turn)
            driver = self._begin(turn.run, code, language, on_output, by_hand=True)
        except BaseException:
            self._release()
            raise
        run = Run(driver, self._turns, turn, self._release)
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

    async def _drive_async(self, wanted: Wanted, on_output: OutputCallback | None) -> Result:
        import asyncio

        drive = partial(self._drive, wanted, on_output, asyncio.get_running_loop())
        return await run_on_worker(self._turns, self._new_run(), drive)

    def _drive(
        self, wanted: Wanted, on_output: OutputCallback | None, event_loop: asyncio.AbstractEventLoop | None, turn: Turn
    ) -> Result:
        try:
            self._claim(turn)
            if self._home is None:
                return self._begin(turn.run, wanted.script or "", wanted.language, on_output, event_loop).to_the_end()
            from .journalled import JournalledRun

            with JournalledRun(self._home, self._guest, turn.run, wanted) as run:
                if run.stored is not None:
                    return run.give_again(run.stored, on_output, event_loop)
                driver = self._begin(turn.run, run.script, run.language, on_output, event_loop, journalled=run)
                return run.result(driver.to_the_end(), driver.pending)
        finally:
            self._release()

    def _claim(self, turn: Turn) -> None:
        turn.thread = threading.get_ident()
        # A run that is given up before it begins must not cost the sandbox its globals.
        if turn.run.ending:
            raise SandboxError(CLOSED if self._turns.closed else "the run was cancelled before its turn")

    def _begin(
        self,
        run: Lifetime,
        code: str,
        language: str,
        on_output: OutputCallback | None,
        event_loop: asyncio.AbstractEventLoop | None = None,
        by_hand: bool = False,
        journalled: JournalledRun | None = None,
    ) -> Driver:
        gate = self._config.gate._replace(authority=journalled.authority) if journalled else self._config.gate
        try:
            driver = Driver(gate, self._guest, run, code, language, on_output, event_loop, by_hand, journalled)
            if self._file_labels:
                self._file_labels.begin_run(gate.authority, driver.trail)
            return driver
        except BaseException:
            self._guest.discard_instance()
            raise

    def _release(self) -> None:
        self._by_hand = None
        if self._file_labels:
            self._file_labels.end_run()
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
        mounts: Mapping[str, Mount] | None = None,
        record: StrPath | None = None,
    ) -> Sandbox:
        """A sandbox with the same tools and audit log, narrower authority, and no files or mounts but its own.

        It shares this one's budgets, and is closed with it.
        """
        self._require_open()
        gate = self._config.gate
        gate = gate._replace(authority=self.authority.delegate(capabilities, ttl), limits=limits or gate.limits)
        refuse_both(self._config.journal, record)
        return self._child(Config(gate, *read_mounts(mounts), self._config.within, self._config.journal), record)

    def _delegate_within(self, call: OpenCall, capabilities: Policy, ttl: float | timedelta | None) -> Sandbox:
        self._require_open()
        gate = self._config.gate._replace(authority=call.run.owner.authority.delegate(capabilities, ttl))
        child = self._child(Config(gate, {}, {}, call))
        call.tie(child.close)
        return child

    def _child(self, config: Config, record: StrPath | None = None) -> Sandbox:
        grant = signed_links(config.gate.authority.chain)[-1].grant
        # A capability that matches no tool allows nothing, but such a restriction would let calls through unnoticed.
        if grant.denies or grant.asks or grant.budgets or grant.labels:
            # A script may have written the link, and must not be able to fill the host's log with findings.
            may_log = config.within.run.may_log if config.within else lambda: True
            check_at_start(config.gate.authority, config.gate.toolbox, may_log)
        # Its task was written here. So a label that its own link declares is raised if one of that name is raised here.
        labels = self._labels() if grant.labels else self._guest.labels
        child = self._relative(config, self, record)
        child._inherit(labels, "parent")
        return self._adopt(child)

    def fork(self) -> Sandbox:
        """An independent copy of the files and the shell's state, without JS globals. It draws on the same budgets."""
        return self._copy(self.authority, self._parent)

    def for_task(
        self,
        policy: Policy | Mapping[str, Any] | str,
        ttl: float | timedelta | None = None,
        *,
        given: Given | None = None,
        despite: Iterable[str] = (),
    ) -> Sandbox:
        """A fork in the same conversation, under one more link. It is closed with this sandbox.

        `policy` may be text that a model wrote, and a `PolicyError` says how to mend it. If a label is raised, what
        the model read may have written the text, so `SandboxError` is raised unless `despite` names that label.
        """
        self._require_open()
        if labels := self._labels().difference([despite] if isinstance(despite, str) else despite):
            raise SandboxError(
                f"a task's link must be written before anything untrusted is read, but {', '.join(sorted(labels))} "
                f"is raised already. If that cannot have shaped the link, pass despite={sorted(labels)!r}"
            )
        authority = self.authority.delegate(read_task(policy, given), ttl)
        check_at_start(authority, self._config.gate.toolbox)
        return self._copy(authority, self)

    def _copy(self, authority: Authority, parent: Sandbox | None) -> Sandbox:
        self._require_open()
        gate = self._config.gate._replace(authority=authority, abandoned=AbandonedThreads())
        twin = self._relative(self._config._replace(gate=gate), parent)
        twin._guest.copy_from(self._guest)
        # The labels are read after the files, so that none that a run raises meanwhile is missed.
        if authority is not self.authority:
            twin._inherit(self._labels(), "parent")
        # A copy of a delegated sandbox must not outlive what the original could not.
        if self._config.within:
            self._config.within.tie(twin.close)
        return parent._adopt(twin) if parent else twin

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
        """For `Sandbox(snapshot=...)`: the files and the shell's state after the last finished run, and the labels."""
        from .._history.snapshot import save

        return save(self._guest, self._labels)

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
                if self._config.journal is not None:
                    self._config.journal.rest()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        self.close()


# The layers above need these. They are no methods of `Sandbox`, because every method is public for ever.


def config_of(sandbox: Sandbox) -> Config:
    return sandbox._config


def fork_under(sandbox: Sandbox, authority: Authority) -> Sandbox:
    if authority is not sandbox.authority:
        check_at_start(authority, sandbox._config.gate.toolbox)
    return sandbox._copy(authority, sandbox._parent)


def tree_of(sandbox: Sandbox) -> Tree:
    return sandbox._guest.tree


def take_over(new: Sandbox, old: Sandbox) -> None:
    """Gives `new`, which has the same mounts, the files and the shell's state of `old`."""
    new._guest.copy_from(old._guest)


def shell_folder(sandbox: Sandbox) -> str:
    folder: str = json.loads(sandbox._guest.shell_state or b"{}").get("cwd", "/workspace")
    return folder


def _checked(code: str, language: str) -> str:
    if not isinstance(code, str):
        raise TypeError(f"the script must be text, not {type(code).__name__}")
    return language_name(language)
