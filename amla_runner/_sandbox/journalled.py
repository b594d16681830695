"""Takes up a run in its journal before the driver starts, and puts it down again afterwards.

To resume a run:
1. Its lock is taken and its events are read. The request must fit them.
2. The chain gains the terms of each link under which the run has gone, if it lacks them.
3. The run's labels are raised again. Its calls are charged to links that have not counted them, and fill the sources.
4. The sandbox's files make way for those with which the run began. The two are joined at the end.
"""

from __future__ import annotations

import contextlib
import dataclasses
import os
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Self

from amla_caps import AmlaError, Authority, InvalidToken, PolicyError
from amla_caps._api import kept_links as kept
from amla_caps._api.chain import signed_links
from amla_caps._api.runs import IN_PROCESS, charge_past, counting_names, report_past, run_owner
from amla_caps._wire.showing import show

from .._approvals import ApprovalRequest, read_answer
from .._context import Lifetime
from .._errors import CutOff, SandboxError, log_failure
from .._files import File, Tree
from .._files.merging import merge, merge_shell_states
from .._files.mount import unrecorded
from .._guest import cache
from .._guest.exchange import OutputCallback
from .._guest.loop import Guest, StepLoop
from .._history import snapshot as _snapshot
from .._history.exact import exact_json
from .._history.journal.catching_up import CatchingUp
from .._history.journal.events import Past, Start
from .._history.journal.mounts import MountDigest
from .._history.journal.store import Journal
from .._history.journal.writer import Writer
from .._history.stream import Event
from .._result import Result
from .._values import read_result
from .labels import declared, raised
from .options import Wanted
from .output import Output

if TYPE_CHECKING:
    import asyncio


class Home:
    """What one sandbox's journalled runs have in common."""

    def __init__(self, journal: Journal) -> None:
        self.journal, self.mounts = journal, MountDigest()
        self.id = os.urandom(8)
        """Lets a resumed run tell whether it is back in the sandbox in which it last went."""


class JournalledRun:
    """A context manager, for whoever has the sandbox's turn."""

    def __init__(self, home: Home, guest: Guest, run: Lifetime, wanted: Wanted) -> None:
        self._home, self._guest, self._run, self._tools = home, guest, run, guest.tools
        self.authority = run.owner.authority
        self.stored: Result | None = None
        """The result of a run that had finished already. There is then nothing to drive."""
        self.past: Past | None = None
        self._catching_up: CatchingUp | None = None
        self._meanwhile: Guest | None = None
        self._noted: set[Event] = set()
        self._entry = home.journal.hold(run_owner(self.authority), wanted.run_id, run.is_over)
        try:
            if past := self._entry.read():
                self._resume(past, wanted)
            else:
                self._begin(wanted)
        except BaseException:
            self.__exit__()
            raise

    def _begin(self, wanted: Wanted) -> None:
        if wanted.script is None:
            raise SandboxError(f"{self._entry.journal.name} has no run {show(wanted.run_id)} of this authority's")
        self._links = kept.kept_links(self.authority)
        guest, script = self._guest, wanted.script.encode(errors="replace")
        start = Start(
            os.urandom(32), int(time.time()), wanted.language, script, os.urandom(32), guest.tools, cache.digest(), b""
        )
        with guest.tree.lock, unrecorded():
            if guest.tree.mounts and any(_is_moved(node) for _, _, node in guest.tree.walk()):
                # A snapshot holds such a file's bytes, so a resumed run would not look at the mount for them.
                guest.tree.copy_from(self._restored(_snapshot.save(guest, tuple)).tree)
            self._start = _copy(guest)
            self._write_to(start, partial(_snapshot_of, self._start))

    def _resume(self, past: Past, wanted: Wanted) -> None:
        self.past, guest, named = past, self._guest, f"the run {show(wanted.run_id)}"
        script = past.start.language, past.start.script
        if wanted.script is not None and (wanted.language, wanted.script.encode(errors="replace")) != script:
            raise SandboxError(f"{named} has another script: a new script needs a new run_id")
        answers = [*{answer.text: answer for answer in map(read_answer, wanted.approvals)}.values()]
        if any(answer.name not in past.names for answer in answers):
            raise InvalidToken(f"an answer was made for another run, client or call than those for which {named} waits")
        snapshot = self._entry.snapshot(past.start.files) if past.start.files and not past.result else None

        binding = past.parts[past.binding].links
        try:
            if past.result is None:
                self.authority, self._links = kept.bound_by(self.authority, binding)
            else:
                self._links = kept.stand_ins(self.authority, binding)[0]
        except PolicyError as error:
            raise SandboxError(f"{named} cannot be resumed: {error}") from None
        _account_for(past, self.authority, self._links)
        guest.labels |= past.labels
        if past.result is not None:
            self.stored = _stored(past, past.result, wanted.run_id, past.parts[-1].sandbox == self._home.id)
            return

        self._noted = {("label", name) for name in past.labels}
        self._start = self._restored(snapshot)
        with guest.tree.lock:
            self._meanwhile = _copy(guest)
            guest.tree.copy_from(self._start.tree)
            guest.shell_state, guest.tools = self._start.shell_state, past.start.tools
            self._write_to(past.start, None)
        self._catching_up = CatchingUp(past, self.writer, guest.tree)
        self.writer.go_on_from(past, answers)

    def _restored(self, snapshot: bytes | None) -> Guest:
        guest = Guest(Tree(self._guest.tree.limits, self._guest.tree.mounts))
        if snapshot is not None:
            with unrecorded():
                _snapshot.restore(guest, snapshot)
        return guest

    def _write_to(self, start: Start, files: Callable[[], bytes] | None) -> None:
        guest, authority = self._guest, self.authority
        self.script, self.language = start.script.decode(errors="replace"), start.language
        self._run.owner = self._run.owner._replace(authority=authority)
        # A journal holds no guest memory, so a run must not lean on the globals that an earlier one left.
        guest.discard_instance()
        self._home.mounts.reset()
        room = guest.tree.limits.recording
        guest.recorder = self.writer = Writer(self._entry, start, self._home.mounts, room, self._standing, files)
        self.writer.note("part", self._home.id, _whose(authority))
        for link, counters in zip(self._links, counting_names(authority), strict=True):
            self.writer.note("link", *link, counters)

    def _standing(self) -> list[Event]:
        """The labels and the balances of delegated links, as far as the journal does not have them yet."""
        try:
            labels, balances = raised(self.authority), kept.balances(self.authority)
        except AmlaError as error:
            # The result that is about to be written must not be lost for this.
            log_failure("the ledger cannot be read, so the journal takes every label as raised", error)
            labels, balances = declared(self.authority), {}
        events: list[Event] = [("label", name) for name in sorted(labels | self._guest.labels)]
        events += [("balance", self._links[n].id, exact_json(each).decode()) for n, each in balances.items()]
        new = [event for event in events if event not in self._noted]
        self._noted = set(events)
        return new

    def catch_up(self, loop: StepLoop, check: Callable[[], None]) -> None:
        assert self._catching_up is not None
        self._catching_up.play(loop, check)

    def catalog(self, live: Callable[[str], bytes], name: str) -> bytes:
        return (self._catching_up and self._catching_up.catalog(name)) or live(name)

    def give_again(
        self, stored: Result, on_output: OutputCallback | None, event_loop: asyncio.AbstractEventLoop | None
    ) -> Result:
        for stream, text in (("stdout", stored.stdout), ("stderr", stored.stderr)):
            if on_output and text:
                with contextlib.suppress(CutOff):
                    Output(on_output, self._run, event_loop).write(stream, text)
        return stored

    def result(self, result: Result, pending: Sequence[ApprovalRequest]) -> Result:
        return dataclasses.replace(result, run_id=self._entry.id, pending=tuple(pending))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        guest = self._guest
        try:
            with guest.tree.lock, unrecorded():
                guest.recorder, guest.tools = None, self._tools
                guest.discard_instance()
                if self._meanwhile is not None:
                    self._join_files(self._meanwhile)
        finally:
            self._entry.release()

    def _join_files(self, meanwhile: Guest) -> None:
        guest, past = self._guest, self.past
        assert past is not None
        if self._catching_up is None or not self.writer.is_live:
            guest.copy_from(meanwhile)
            for change in self.writer.written_in_replay if self._catching_up else ():
                try:
                    guest.tree.apply([change], limited=False)
                except OSError as error:
                    log_failure("a file that was written while a run was replayed is lost", error)
            return
        had_start = past.parts[-1].sandbox == self._home.id
        trees = guest.tree, self._start.tree, meanwhile.tree
        for path, kept_at, lost in merge(*trees, "before-resume", had_base=had_start, limited=False):
            other = f"is at {show(kept_at, 400)}" if kept_at else f"is lost: {lost}" if lost else "was its removal"
            message = "the run %s changed %s, which had changed while it waited; the other version %s"
            _warn(message, show(self._entry.id), show(path, 400), other)
        guest.shell_state = merge_shell_states(
            guest.shell_state, self._start.shell_state, meanwhile.shell_state, had_start
        )


def _stored(past: Past, result: Result, run_id: str, finished_here: bool) -> Result:
    text = str(result)
    if past.wrote_files and not finished_here:
        text += "\nThis run had finished earlier, in another sandbox. The files that it wrote are not here."
        _warn("the run %s finished in another sandbox, so this one lacks the files that it wrote", show(run_id))
    return dataclasses.replace(result, run_id=run_id, _text=text)


def _warn(message: str, *values: str) -> None:
    import logging

    logging.getLogger("amla_runner").warning(message, *values)


def _account_for(past: Past, authority: Authority, links: Sequence[kept.KeptLink]) -> None:
    """Step 3. Doing it twice adds nothing."""
    for name in sorted(declared(authority) & past.labels):
        authority.raise_label(name)
    # A call is owed to the first link and to each that it was made under, unless that has counted it since.
    names, owed, counted = counting_names(authority), [], set[bytes]()
    for part in reversed(past.parts):
        counted.update(part.counters)
        then = {link.id for link in part.links}
        owed.append([n for n, name in enumerate(names) if (n == 0 or links[n].id in then) and name not in counted])
    owed.reverse()
    has_sources = any(link.grant.sources for link in signed_links(authority.chain))
    for number, made in past.calls.items():
        if made.paid is not None and owed[made.part]:
            charge_past(authority, past.charged(number), owed[made.part])
        if made.result is not None and has_sources and past.result is None:
            report_past(authority, made.method, partial(read_result, made.result))
    for number in owed[past.binding]:
        if number and (balance := past.balances.get(links[number].id)):
            kept.take_over(authority, number, balance)


def _whose(authority: Authority) -> str:
    first = signed_links(authority.chain)[0]
    if run_owner(authority) == IN_PROCESS:
        return "a sandbox's own policy"
    subject = "" if first.grant.subject is None else f" for {first.grant.subject}"
    return f"the link {first.id.hex()[:8]}{subject}" if first.grant.pool is None else f"{first.grant.pool}{subject}"


def _is_moved(node: object) -> bool:
    return isinstance(node, File) and not isinstance(node.content, bytes)


def _copy(guest: Guest) -> Guest:
    twin = Guest(Tree(guest.tree.limits, guest.tree.mounts))
    twin.copy_from(guest)
    return twin


def _snapshot_of(guest: Guest) -> bytes:
    """It is empty for a sandbox that has nothing of its own yet."""
    is_new = guest.tree.count == 0 and not guest.tree.mounts and not guest.shell_state
    return b"" if is_new else _snapshot.save(guest, tuple)
