"""The tree of files, and the one way to change it: a list of changes that is applied whole or not at all."""

from __future__ import annotations

import errno
import os
import threading
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from .._limits import Limits
from .mount import Facts, Folder, Parts

_MAX_DEPTH = 100
_MAX_NAME = 255
_MAX_LINKS = 40
_WRITABLE = ("workspace", "tmp")


class Mounted(NamedTuple):
    """A place under a mount."""

    folder: Folder
    parts: Parts
    stamp: tuple[int, int] | None = None
    """A file's size and time when it was moved. If the host's file differs since, it is no longer that file."""

    def read(self, offset: int, count: int) -> bytes:
        if self.stamp and ((facts := self.folder.stat(self.parts)) is None or (facts.size, facts.mtime) != self.stamp):
            return b""
        return self.folder.read(self.parts, offset, count)

    def child(self, name: str, facts: Facts | None = None) -> Node | None:
        place = Mounted(self.folder, (*self.parts, name))
        if (facts := facts or self.folder.stat(place.parts)) is None:
            return None
        if facts.kind == "dir":
            return Dir(facts.mode, facts.mtime, under=place)
        return (
            File(place, facts.size, facts.mode, facts.mtime)
            if facts.kind == "file"
            else Link(facts.target, facts.mtime)
        )


class File(NamedTuple):
    content: bytes | Mounted
    size: int
    mode: int
    mtime: int

    def read(self, offset: int, count: int) -> bytes:
        count = max(0, min(count, self.size - offset))
        if isinstance(self.content, bytes):
            return self.content[offset : offset + count]
        return self.content.read(offset, count) if count else b""

    def whole(self) -> bytes | None:
        """The whole content, or None if it comes from a mounted file that has changed or cannot be read."""
        content = self.read(0, self.size)
        return content if len(content) == self.size else None


class Link(NamedTuple):
    target: str
    mtime: int


class Dir:
    __slots__ = ("children", "locked", "mode", "mtime", "under")

    def __init__(
        self, mode: int = 0o755, mtime: int = 0, *, under: Mounted | None = None, locked: bool = False
    ) -> None:
        self.children: dict[str, Node | None] = {}
        """What the sandbox holds itself. None hides the entry of that name in `under`."""
        self.mode, self.mtime, self.under, self.locked = mode, mtime, under, locked

    def get(self, name: str) -> Node | None:
        if name in self.children:
            return self.children[name]
        return self.under.child(name) if self.under else None

    def entries(self) -> dict[str, Node]:
        found: dict[str, Node | None] = {}
        if self.under:
            if (listed := self.under.folder.list(self.under.parts)) is None:
                raise _error(errno.EACCES, self.under.parts)
            found = {name: self.under.child(name, facts) for name, facts in listed.items()}
        return {name: node for name, node in sorted((found | self.children).items()) if node is not None}

    def copy(self, mounts: Mapping[Folder, Folder]) -> Dir:
        """A copy that shares the files' contents, and reads each mounted folder through its value in `mounts`."""

        def moved(place: Mounted) -> Mounted:
            return place._replace(folder=mounts[place.folder])

        twin = Dir(self.mode, self.mtime, under=self.under and moved(self.under), locked=self.locked)
        for name, node in self.children.items():
            if isinstance(node, File) and isinstance(node.content, Mounted):
                node = node._replace(content=moved(node.content))
            twin.children[name] = node.copy(mounts) if isinstance(node, Dir) else node
        return twin


Node = File | Link | Dir


class Change(NamedTuple):
    parts: Parts
    node: Node | None
    """What to put at that path, or None to remove what is there. A `Dir` must be empty."""
    merge: bool = False
    """A folder that is there already keeps its entries, and takes only this one's mode and time."""


def _error(number: int, parts: Parts) -> OSError:
    return OSError(number, os.strerror(number), "/" + "/".join(parts))


def split(path: str) -> Parts:
    """The parts of a path that is absolute and has no dots in it."""
    first, *parts = path.split("/", _MAX_DEPTH + 1)
    if first or "\0" in path or any(part in ("", ".", "..") for part in parts):
        raise OSError(errno.EINVAL, "Not a plain absolute path", path[:200])
    if len(parts) > _MAX_DEPTH or any(len(part.encode()) > _MAX_NAME for part in parts):
        raise OSError(errno.ENAMETOOLONG, os.strerror(errno.ENAMETOOLONG), path[:200])
    return tuple(parts)


def _cost(node: Node | None) -> tuple[int, int]:
    """The bytes and the entries that `node` holds in the host's memory."""
    if isinstance(node, Dir):
        costs = [_cost(child) for child in node.children.values()]
        return sum(size for size, _ in costs), sum(count for _, count in costs) + 1
    if isinstance(node, File):
        return (node.size if isinstance(node.content, bytes) else 0), 1
    return (len(node.target.encode()), 1) if node else (0, 0)


class Tree:
    def __init__(self, limits: Limits, mounts: Mapping[str, Folder]) -> None:
        self.limits, self.mounts = limits, mounts
        self.lock = threading.RLock()
        self.root = Dir(0o555, locked=True)
        self.root.children = {name: Dir() for name in _WRITABLE}
        self.size = self.count = 0
        self.visits = 0
        """How many times the present run has looked at the tree.

        A recording stores this with each of the host's own writes, so that a replay makes it at the same point.
        """
        for path, folder in sorted(mounts.items()):
            self.attach(split(path), Dir(under=Mounted(folder, ())))

    def visit(self) -> None:
        """A run calls this, with the lock held, each time before it looks at the tree."""
        self.visits += 1

    def attach(self, parts: Parts, node: Dir) -> None:
        """Makes a writable folder anywhere. Missing folders above it are read-only, as their parent is."""
        folder = self.root
        for part in parts[:-1]:
            below = folder.get(part)
            folder.children[part] = folder = below if isinstance(below, Dir) else Dir(locked=folder.locked)
        folder.children[parts[-1]] = node

    def copy_from(self, other: Tree) -> None:
        with other.lock:
            mounts = {other.mounts[path]: folder for path, folder in self.mounts.items()}
            self.root, self.size, self.count = other.root.copy(mounts), other.size, other.count

    def recount(self) -> None:
        """For whoever has changed folders' `children` without `apply`."""
        (self.size, count), (_, fixed) = _cost(self.root), _cost(Tree(self.limits, {}).root)
        self.count = count - fixed

    def find(self, parts: Parts) -> Node | None:
        """The node at `parts`, if there is one. Links are not followed."""
        node: Node | None = self.root
        for part in parts:
            node = node.get(part) if isinstance(node, Dir) else None
        return node

    def resolve(self, path: str, *, follow: bool = True) -> Parts:
        """Where a path that the host's program gave leads, inside the sandbox. It need not exist."""
        ahead = (path if path.startswith("/") else f"/workspace/{path}").split("/")[::-1]
        parts: list[str] = []
        links = 0
        while ahead:
            part = ahead.pop()
            if part == "..":
                del parts[-1:]
            elif part not in ("", "."):
                node = self.find(split("/".join(("", *parts, part))))
                if not isinstance(node, Link) or not (follow or any(ahead)):
                    parts.append(part)
                    continue
                if (links := links + 1) > _MAX_LINKS:
                    raise _error(errno.ELOOP, (*parts, part))
                ahead += node.target.split("/")[::-1]
                if node.target.startswith("/"):
                    parts.clear()
        return tuple(parts)

    def apply(self, changes: Iterable[Change], *, limited: bool = True) -> None:
        """Makes all the changes, or raises OSError and makes none. Passing a limit gives ENOSPC."""
        with self.lock:
            size, count = self.size, self.count
            undo: list[tuple[Dir, str, bool, Node | None]] = []
            try:
                for change in changes:
                    self._apply(change, undo)
                if limited and self.size > max(size, self.limits.files):
                    raise OSError(errno.ENOSPC, f"the files would pass the limit of {self.limits.files:,} bytes")
                if limited and self.count > max(count, self.limits.entries):
                    raise OSError(errno.ENOSPC, f"there would be more than {self.limits.entries:,} files and folders")
            except BaseException:
                for folder, name, was_there, old in reversed(undo):
                    if was_there:
                        folder.children[name] = old
                    else:
                        folder.children.pop(name, None)
                self.size, self.count = size, count
                raise

    def _apply(self, change: Change, undo: list[tuple[Dir, str, bool, Node | None]]) -> None:
        def put(folder: Dir, name: str, node: Node | None, cost: tuple[int, int]) -> None:
            if folder.locked:
                raise _error(errno.EACCES, change.parts)
            undo.append((folder, name, name in folder.children, folder.children.get(name)))
            if node is None and folder.under is None:
                folder.children.pop(name, None)
            else:
                folder.children[name] = node
            self.size += cost[0]
            self.count += cost[1]

        if not change.parts:
            raise _error(errno.EACCES, change.parts)
        folder, (*above, name), node = self.root, change.parts, change.node
        for part in above:
            below = folder.get(part) or Dir()
            if not isinstance(below, Dir):
                raise _error(errno.ENOTDIR, change.parts)
            if below is not folder.children.get(part):
                put(folder, part, below, (0, 1))
            folder = below
        if change.merge and isinstance(node, Dir) and isinstance(old := folder.get(name), Dir):
            node.children, node.under = old.children, old.under
            put(folder, name, node, (0, int(name not in folder.children)))
        else:
            (added_size, added_count), (freed_size, freed_count) = _cost(node), _cost(folder.children.get(name))
            put(folder, name, node, (added_size - freed_size, added_count - freed_count))

    def walk(self, folder: Dir | None = None, above: Parts = ()) -> Iterator[tuple[Parts, Dir, Node | None]]:
        """Everything that the sandbox holds itself, with its folder, parents first. Hold the lock meanwhile."""
        folder = folder or self.root
        for name, node in sorted(folder.children.items()):
            yield (*above, name), folder, node
            if isinstance(node, Dir):
                yield from self.walk(node, (*above, name))
