"""Answers what the guest asks during one run, and holds its output and changes until the run ends."""

from __future__ import annotations

import codecs
import json
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING

from .._errors import CutOff
from .._files import Change, Dir, File, Link, Node, Tree
from .._files.tree import split
from . import protocol as wire

if TYPE_CHECKING:
    from .python import Interpreters
    from .wasm import Instance

OutputCallback = Callable[[str, str], object]

_MAX_READ = 1 << 20
# The paths of a run's changes may take this much beyond `Limits.files`, and so may those of the files that it looks at.
_PATH_ROOM = 64 << 20
# A change holds each part of its path as an object, which takes about this much besides its letters.
_PART_SIZE = 64
_TIMES = range(-(1 << 63), 1 << 63)
_CHANGE: dict[str, type | tuple[type, ...]] = {
    "path": str,
    "kind": str,
    "mode": int,
    "mtime": int,
    "source": (str, type(None)),
    "stored": bool,
    "folder_mtime": (int, type(None)),
}


class Exchange:
    __slots__ = (
        "_catalog",
        "_decoders",
        "_instance",
        "_on_output",
        "_seen",
        "_seen_size",
        "_staged",
        "_tree",
        "changes",
        "cut_at",
        "folder_times",
        "printed",
        "streams",
        "uncounted",
    )

    def __init__(
        self, instance: Instance, tree: Tree, catalog: Callable[[str], bytes], on_output: OutputCallback | None
    ) -> None:
        self._instance, self._tree, self._catalog, self._on_output = instance, tree, catalog, on_output
        self.uncounted: Callable[[], AbstractContextManager[None]] = nullcontext
        """A driver sets this, to keep the time of Python's first compile from counting against the run."""
        self.streams = (bytearray(), bytearray())
        self.printed = self._staged = self._seen_size = 0
        self.cut_at: tuple[int, CutOff] | None = None
        """A replay sets this to how much the recorded step had printed when it was cut off, and why it was."""
        self.changes: list[Change] = []
        self.folder_times: dict[tuple[str, ...], int] = {}
        """The new times of folders whose entries have changed. A replay does not compare them."""
        # A file stays as the guest first saw it, whatever the host's program writes there meanwhile.
        self._seen: dict[str, File] = {}
        if on_output:
            self._decoders = [codecs.getincrementaldecoder("utf-8")("replace") for _ in self.streams]

    def serve(self, request: int, payload: memoryview) -> bytes | memoryview | None:
        if request == wire.STDOUT or request == wire.STDERR:
            self._print(request - wire.STDOUT, payload)
            return None
        if (handle := _HANDLERS.get(request)) is None:
            raise wire.broken(f"unknown request {request}")
        return handle(self, payload)

    def _print(self, stream: int, payload: memoryview) -> None:
        limit = self._tree.limits.output
        kept = payload[: (self.cut_at[0] if self.cut_at else limit) - self.printed]
        self.streams[stream].extend(kept)
        self.printed += len(kept)
        if self._on_output and (text := self._decoders[stream].decode(bytes(kept))):
            self._on_output(("stdout", "stderr")[stream], text)
        if self.cut_at and self.printed >= self.cut_at[0]:
            raise self.cut_at[1]
        if len(kept) < len(payload):
            raise CutOff("limit", f"the output was cut at its limit of {limit:,} bytes; write large results to a file")

    def _describe(self, path: str, folder: Dir, name: str, node: Node) -> dict[str, object]:
        if isinstance(node, File):
            if path not in self._seen:
                self._seen_size += len(path.encode())
                if self._seen_size > (room := self._tree.limits.files + _PATH_ROOM):
                    raise CutOff("limit", f"the paths of the files that a run looks at may have {room:,} bytes in all")
            node = self._seen.setdefault(path, node)
        return wire.entry(name, node, name in folder.children)

    def _stat(self, payload: memoryview) -> bytes:
        path = wire.text(payload)
        with self._tree.lock:
            self._tree.visit()
            try:
                *above, name = split(path)
            except (OSError, ValueError):
                return b"null"
            folder = self._tree.find(tuple(above))
            if not isinstance(folder, Dir) or (node := folder.get(name)) is None:
                return b"null"
            return json.dumps(self._describe(path, folder, name, node)).encode()

    def _list(self, payload: memoryview) -> bytes:
        path = wire.text(payload)
        with self._tree.lock:
            self._tree.visit()
            try:
                folder = self._tree.find(split(path))
                if not isinstance(folder, Dir):
                    return b"null"
                entries = folder.entries()
            except OSError:
                return b"null"
            return json.dumps([self._describe(f"{path}/{n}", folder, n, node) for n, node in entries.items()]).encode()

    def _origin(self, path: str | None) -> File:
        if path not in self._seen:
            raise wire.broken("it named a file that it was never shown")
        return self._seen[path]

    def _read(self, payload: memoryview) -> bytes:
        if len(payload) < wire.RANGE.size:
            raise wire.broken("a read has no range")
        offset, count = wire.RANGE.unpack_from(payload)
        return self._origin(wire.text(payload[wire.RANGE.size :])).read(offset, min(count, _MAX_READ))

    def _ask_catalog(self, payload: memoryview) -> bytes:
        return self._catalog(str(payload[:1024], "utf-8", "replace"))

    def _stage(self, size: int) -> None:
        limits = self._tree.limits
        self._staged += size
        if self._staged > limits.files + _PATH_ROOM:
            raise self._over("files")
        if len(self.changes) > 2 * limits.entries + len(self._seen):
            raise self._over("entries")

    def _change(self, payload: memoryview) -> None:
        self._stage(len(payload))
        path, kind, mode, mtime, source, stored, folder_mtime = wire.fields(payload, 256 * 1024, **_CHANGE)
        self._stage(_PART_SIZE * path.count("/"))
        if not (0 <= mode <= 0o7777 and mtime in _TIMES and (folder_mtime or 0) in _TIMES):
            raise wire.broken("a mode or a time is out of range")
        node: Node | None
        if kind == "file":
            node = File(b"", 0, mode, mtime)
        elif kind == "copy":
            node = self._carried(self._origin(source), stored)._replace(mode=mode, mtime=mtime)
        elif kind == "dir" or kind == "attributes":
            node = Dir(mode, mtime)
        elif kind == "link" and source and "\0" not in source:
            node = Link(source, mtime)
        elif kind == "remove":
            node = None
        else:
            raise wire.broken("an unknown kind of change")
        try:
            self.changes.append(Change(split(path), node, merge=kind == "attributes"))
        except OSError as error:
            raise CutOff("limit", f"a path cannot be kept: {error}") from None
        if folder_mtime is not None:
            self.folder_times[self.changes[-1].parts[:-1]] = folder_mtime

    def _carried(self, file: File, is_copy: bool) -> File:
        """A copy of a mounted file is read in, so that it cannot change with the original. A moved one is not."""
        if isinstance(file.content, bytes):
            return file
        if not is_copy:
            return file._replace(content=file.content._replace(stamp=file.content.stamp or (file.size, file.mtime)))
        self._stage(file.size)
        if (content := file.whole()) is None:
            raise CutOff("limit", "the run's changes cannot be kept: a mounted file that it copied cannot be read")
        return file._replace(content=content)

    def _content(self, payload: memoryview) -> None:
        if not self.changes or not isinstance(file := self.changes[-1].node, File):
            raise wire.broken("content for no file")
        self._stage(len(payload))
        self.changes[-1] = self.changes[-1]._replace(node=file._replace(content=bytes(payload), size=len(payload)))

    def _python(self) -> Interpreters:
        if self._instance.python is None:
            from .python import Interpreters

            self._instance.python = Interpreters(self._tree.limits.memory)
        interpreters: Interpreters = self._instance.python
        return interpreters

    def _resume(self, payload: memoryview) -> memoryview:
        return self._python().resume(self._instance, payload, self.uncounted)

    def _discard(self, payload: memoryview) -> None:
        self._python().discard(self._instance, payload)

    def _stop(self, payload: memoryview) -> None:
        kind, _, message = str(payload[:512], "utf-8", "replace").partition("\0")
        raise (
            self._over(kind)
            if kind in ("memory", "files", "entries")
            else CutOff("crash", f"the guest failed: {message}")
        )

    def _over(self, limit: str) -> CutOff:
        limits = self._tree.limits
        if limit == "memory":
            return wire.out_of_memory(limits.memory)
        if limit == "files":
            return CutOff("limit", f"the files would pass the limit of {limits.files:,} bytes")
        return CutOff("limit", f"there would be more than {limits.entries:,} files and folders")


_HANDLERS: dict[int, Callable[[Exchange, memoryview], bytes | memoryview | None]] = {
    wire.STAT: Exchange._stat,
    wire.LIST: Exchange._list,
    wire.READ: Exchange._read,
    wire.CATALOG: Exchange._ask_catalog,
    wire.CHANGE: Exchange._change,
    wire.CONTENT: Exchange._content,
    wire.STOP: Exchange._stop,
    wire.RESUME: Exchange._resume,
    wire.DISCARD: Exchange._discard,
}
