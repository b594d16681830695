"""Writes a recording (specs/recording.md): everything that enters the guest, and how each run ended."""

from __future__ import annotations

import dataclasses
import hashlib
import json
import os
import threading
from collections.abc import Mapping, Sequence
from operator import length_hint
from time import monotonic
from typing import Any

from .._errors import CutOff, SandboxError
from .._files import Change, File, Folder, Link, Tree
from .._files.mount import UNRECORDED, Facts, Parts
from .._guest import cache
from .._guest.loop import Guest
from .._limits import Limits
from .._result import Result
from . import snapshot as _snapshot
from . import stream as _stream
from .appending import write_all
from .stream import Event

_RECENT = 0.001
_BINARY = getattr(os, "O_BINARY", 0)
_TEXT_OR_NONE, _INT_OR_NONE = (str, type(None)), (int, type(None))

SHAPES: _stream.Shapes = {
    "sandbox": (str, str, bytes, bytes),
    "guest": (bytes,),
    "file": (int, *_snapshot.ENTRY_SHAPES["file"]),
    "remove": (int, str),
    "stat": (str, str, str),
    "list": (str, str, str),
    "read": (str, str, int, bytes),
    "run": (str, bytes, bytes),
    "step": (int, int),
    "catalog": (str, bytes),
    "call": (int, str, bytes),
    "result": (int, bytes),
    "refusal": (int, str, bytes, str, str, str),
    "unstarted": (int,),
    "cut": (str, str, bool, int),
    "end": (int, str, str, _TEXT_OR_NONE, _INT_OR_NONE, bytes),
}


def open_guest(
    limits: Limits,
    folders: Mapping[str, Folder],
    tools: bytes,
    snapshot: bytes | None,
    path: str | os.PathLike[str] | None,
) -> Guest:
    """A guest that starts from `snapshot`, if there is one, and is recorded to `path`, if there is one."""
    recorder = None
    if path is not None:
        recorder = Recorder(path, limits.recording)
        recorder.add("sandbox", json.dumps(dataclasses.asdict(limits)), json.dumps([*folders]), tools, snapshot or b"")
        recorder.add("guest", cache.digest())
        folders = {mount: _Watched(recorder, mount, folder) for mount, folder in folders.items()}
    guest = Guest(Tree(limits, folders))
    if snapshot is not None:
        _snapshot.restore(guest, snapshot)
    if recorder:
        recorder.create()
        guest.recorder = recorder
    return guest


def ending(result: Result, changes: Sequence[Change]) -> Event:
    """What a replay must arrive at. The digest leaves out times, which depend on how often a guest reads its clock."""
    digest = hashlib.sha256()
    for parts, node, _ in changes:
        content = b""
        if isinstance(node, File):
            content = node.content if isinstance(node.content, bytes) else "/".join(node.content.parts).encode()
        elif isinstance(node, Link):
            content = node.target.encode()
        kind = "remove" if node is None else type(node).__name__.lower()
        digest.update(f"{kind}\0/{'/'.join(parts)}\0{len(content)}\0".encode())
        digest.update(content)
    kind_and_line = (result.error.kind, result.error.line) if result.error else (None, None)
    return "end", result.exit_code, result.stdout, result.stderr, *kind_and_line, digest.digest()


class Recorder:
    """Holds a file open only during a run, so that idle sandboxes cost no descriptors."""

    def __init__(self, path: str | os.PathLike[str], limit: int) -> None:
        self._path, self._limit = os.path.abspath(path), limit
        self._events: list[Event] = []
        self._catalog: dict[str, bytes] = {}
        self._lock = threading.Lock()
        self._file: int | None = None
        self._size = self._size_before_run = 0
        self._held = 0
        """The length of the texts and bytes in the events that have not been written yet."""
        self._written_at = 0.0

    def create(self) -> None:
        file = os.open(self._path, os.O_WRONLY | os.O_CREAT | getattr(os, "O_NOFOLLOW", 0) | _BINARY, 0o600)
        try:
            if os.fstat(file).st_size:
                raise FileExistsError(f"{self._path} exists, and a recording is never overwritten or shared")
            os.chmod(self._path, 0o600)
            self._size = os.write(file, _stream.opening("recording"))
        finally:
            os.close(file)
        self._write_now()

    def begin(self, language: str, script: bytes, seed: bytes) -> None:
        self._size_before_run = self._size + self._held
        self.add("run", language, script, seed)

    def add(self, *event: Any) -> None:
        self._events.append(event)
        self._held += sum(map(length_hint, event))

    def check_room(self) -> None:
        """`add` never refuses, so that the recording of a run that is cut off here is whole and can be replayed."""
        if self._size + self._held - self._size_before_run > self._limit:
            raise CutOff("limit", f"a run may add {self._limit:,} bytes to the recording (Limits.recording)")

    def catalog(self, name: str, answer: bytes) -> None:
        if self._catalog.get(name) != answer:
            self._catalog[name] = answer
            self.add("catalog", name, answer)

    def host_change(self, visits: int, change: Change) -> None:
        kind, *fields = _snapshot.to_event(change)
        self.add(kind, visits, *fields)
        self._write_now()

    def end(self, result: Result, changes: Sequence[Change]) -> None:
        self._catalog.clear()
        self.add(*ending(result, changes))

    def flush_unless_recent(self) -> None:
        """Lets quick calls in a row share a write. Only the audit log must hold each call before its tool runs."""
        if self._file is None or monotonic() - self._written_at > _RECENT:
            self.flush()

    def flush(self) -> None:
        """After a failure the events are kept, and the file is as it was, so that a later flush can succeed."""
        with self._lock:
            if not (self._size and (events := self._events[:])):
                return
            data = _stream.batch(events)
            try:
                if self._file is None:
                    self._file = os.open(self._path, os.O_WRONLY | os.O_APPEND | _BINARY)
                write_all(self._file, data, self._size)
            except OSError as error:
                raise CutOff("crash", f"the recording cannot be written: {error.strerror}") from None
            self._size, self._held = self._size + len(data), 0
            self._written_at = monotonic()
            del self._events[: len(events)]

    def close(self) -> None:
        try:
            self.flush()
        finally:
            with self._lock:
                file, self._file = self._file, None
                if file is not None:
                    os.close(file)

    def _write_now(self) -> None:
        try:
            self.close()
        except CutOff as failure:
            raise SandboxError(str(failure)) from None


class _Watched:
    """A mounted folder whose every answer is recorded."""

    def __init__(self, recorder: Recorder, mount: str, folder: Folder) -> None:
        self._recorder, self._mount, self._folder = recorder, mount, folder

    def _note(self, kind: str, parts: Parts, *answer: object) -> None:
        if not UNRECORDED.get():
            self._recorder.add(kind, self._mount, "/".join(parts), *answer)

    def stat(self, parts: Parts) -> Facts | None:
        facts = self._folder.stat(parts)
        self._note("stat", parts, json.dumps(facts))
        return facts

    def list(self, parts: Parts) -> dict[str, Facts] | None:
        entries = self._folder.list(parts)
        self._note("list", parts, json.dumps(entries))
        return entries

    def read(self, parts: Parts, offset: int, count: int) -> bytes:
        data = self._folder.read(parts, offset, count)
        self._note("read", parts, offset, data)
        return data
