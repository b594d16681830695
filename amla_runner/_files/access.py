"""`Sandbox.files`: the host program's way to the sandbox's files."""

from __future__ import annotations

import builtins
import errno
import os
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

from amla_caps._wire import own_files

from .mount import Parts, is_portable, unrecorded
from .tree import Change, Dir, File, Link, Mounted, Node, Tree

StrPath = str | os.PathLike[str]


class FileChange(NamedTuple):
    path: str
    kind: Literal["added", "modified", "removed"]


def _fail(number: int, path: StrPath) -> OSError:
    return OSError(number, os.strerror(number), os.fspath(path))


class Files:
    """Paths are the sandbox's own; a relative one starts at /workspace. Errors are the usual kinds of OSError."""

    def __init__(self, tree: Tree, apply: Callable[[Change], None]) -> None:
        self._tree, self._apply = tree, apply

    def _resolve(self, path: StrPath, *, follow: bool = True) -> Parts:
        return self._tree.resolve(path if isinstance(path, str) else Path(path).as_posix(), follow=follow)

    def _find(self, path: StrPath) -> Node:
        if (node := self._tree.find(self._resolve(path))) is None:
            raise _fail(errno.ENOENT, path)
        return node

    @unrecorded()
    def write(self, path: StrPath, data: str | bytes | bytearray | memoryview) -> None:
        """Text is written as UTF-8. Missing folders are made."""
        content = data.encode() if isinstance(data, str) else data if type(data) is bytes else bytes(memoryview(data))
        with self._tree.lock:
            parts = self._resolve(path)
            if isinstance(old := self._tree.find(parts), Dir):
                raise _fail(errno.EISDIR, path)
            mode = old.mode if isinstance(old, File) else 0o644
            self._apply(Change(parts, File(content, len(content), mode, time.time_ns() // 1000)))

    @unrecorded()
    def read(self, path: StrPath) -> bytes:
        with self._tree.lock:
            node = self._find(path)
        if not isinstance(node, File):
            raise _fail(errno.EISDIR, path)
        if (content := node.whole()) is None:
            raise _fail(errno.EIO, path)
        return content

    @unrecorded()
    def list(self, path: StrPath = "/workspace") -> builtins.list[str]:
        """The names in a folder, sorted."""
        with self._tree.lock:
            if not isinstance(node := self._find(path), Dir):
                raise _fail(errno.ENOTDIR, path)
            return [*node.entries()]

    @unrecorded()
    def remove(self, path: StrPath) -> None:
        """Removes a file, a link, or a folder with all that is in it."""
        with self._tree.lock:
            if self._tree.find(parts := self._resolve(path, follow=False)) is None:
                raise _fail(errno.ENOENT, path)
            self._apply(Change(parts, None))

    @unrecorded()
    def changes(self, path: StrPath = "/") -> builtins.list[FileChange]:
        """The files and links under `path` that differ from a new sandbox's with the same mounts.

        A mounted folder that was removed is listed once, without its contents.
        """
        with self._tree.lock:
            inside = "/".join(("", *self._resolve(path), ""))
            return [
                change
                for change in self._differences(self._tree.root, None, "")
                if f"{change.path}/".startswith(inside)
            ]

    def _differences(self, node: Node | None, original: Node | None, path: str) -> Iterator[FileChange]:
        if path in self._tree.mounts:
            original = Dir(under=Mounted(self._tree.mounts[path], ()))
        if original is not None and (node is None or isinstance(node, Dir) != isinstance(original, Dir)):
            yield FileChange(path, "removed")
            original = None
        if isinstance(node, Dir):
            before = original if isinstance(original, Dir) else Dir()
            for name in sorted({*node.children, *(before.entries() if node.under is None else ())}):
                yield from self._differences(node.children.get(name), before.get(name), f"{path}/{name}")
        elif node is not None and node != original:
            yield FileChange(path, "added" if original is None else "modified")

    @unrecorded()
    def export(self, path: StrPath, folder: StrPath) -> builtins.list[FileChange]:
        """Writes the added and modified files under `path` into the host's `folder`, and lists them.

        It removes nothing, makes no link, follows none inside `folder`, and makes nothing executable. It refuses to
        overwrite a file that amla itself is using.
        """
        from .drafts import write_files  # Its lock library is too slow to load in every process.

        with self._tree.lock:
            depth, root = len(self._resolve(path)), Path(folder).resolve()
            targets = {}
            for change in self.changes(path):
                parts = tuple(change.path.split("/")[1:])
                if change.kind == "removed" or isinstance(self._tree.find(parts), Link):
                    continue
                target = root.joinpath(*(parts[depth:] or parts[-1:]))
                if not all(map(is_portable, parts)) or target.resolve() != target:
                    raise OSError(errno.EPERM, "This name is a link or is not safe here", str(target))
                if own_files.is_own_path(target):
                    raise OSError(errno.EPERM, "This is a key, ledger or log that amla is using", str(target))
                targets[change] = target
            write_files(root, {target: partial(self.read, change.path) for change, target in targets.items()})
        return [*targets]
