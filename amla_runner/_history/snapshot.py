"""Snapshots (specs/snapshot.md): the files, the shell's state and the labels, and no guest memory or authority."""

from __future__ import annotations

import io
import json
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from .._errors import SandboxError
from .._files import Change, Dir, File, Link, Tree
from .._files.mount import unrecorded
from .._files.tree import split
from .._guest.loop import Guest
from . import stream as _stream
from .stream import Damaged, Event

ENTRY_SHAPES: _stream.Shapes = {
    "file": (str, int, int, bytes),
    "dir": (str, int, int, bool),
    "link": (str, int, str),
    "remove": (str,),
}
_SHAPES = {**ENTRY_SHAPES, "area": (str,), "shell": (bytes,), "label": (str,), "end": ()}
_BATCH = 4 << 20


def to_event(change: Change) -> Event:
    path, node = "/" + "/".join(change.parts), change.node
    if isinstance(node, File):
        if (content := node.whole()) is None:
            raise SandboxError(f"{path} comes from a mounted file that has changed or cannot be read")
        return "file", path, node.mode, node.mtime, content
    if isinstance(node, Dir):
        return "dir", path, node.mode, node.mtime, change.merge
    return ("link", path, node.mtime, node.target) if node else ("remove", path)


def to_change(event: Event) -> Change:
    kind, path, *fields = event
    if kind == "file":
        return Change(split(path), File(fields[2], len(fields[2]), fields[0] & 0o7777, fields[1]))
    if kind == "dir":
        return Change(split(path), Dir(fields[0] & 0o7777, fields[1]), merge=fields[2])
    return Change(split(path), Link(fields[1], fields[0]) if kind == "link" else None)


def _entries(tree: Tree) -> Iterator[Event]:
    room = tree.limits.files - tree.size
    for parts, parent, node in tree.walk():
        path = "/" + "/".join(parts)
        if isinstance(node, File) and not isinstance(node.content, bytes) and (room := room - node.size) < 0:
            raise SandboxError(f"with {path}, which comes from a mount, the snapshot would pass the limit on files")
        if not isinstance(node, Dir):
            yield to_event(Change(parts, node))
        elif parent.locked:
            if node.children and not node.locked:
                yield "area", path
        else:
            hides_a_mount = node.under is None and (parent.under is not None or path in tree.mounts)
            yield to_event(Change(parts, node, merge=not hides_a_mount))
    for parts in map(split, tree.mounts):
        if tree.find(parts) is None and isinstance(tree.find(parts[:-1]), Dir):
            yield to_event(Change(parts, None))


@unrecorded()
def save(guest: Guest, labels: Callable[[], Iterable[str]]) -> bytes:
    """`labels` is asked after the files have been read, so that none that a run raises meanwhile is missed."""
    pieces, events, size = [_stream.opening("snapshot")], [], 0
    with guest.tree.lock:
        for event in _entries(guest.tree):
            events.append(event)
            size += len(event[1]) + (len(event[-1]) if event[0] == "file" else 0)
            if size > _BATCH:
                pieces.append(_stream.batch(events))
                events, size = [], 0
        if guest.shell_state:
            events.append(("shell", guest.shell_state))
    events += [("label", name) for name in sorted(labels())]
    return b"".join([*pieces, _stream.batch([*events, ("end",)])])


def restore(guest: Guest, snapshot: bytes) -> None:
    if not isinstance(snapshot, (bytes, bytearray, memoryview)):
        raise TypeError(f"snapshot= takes the bytes that snapshot() gave, not a {type(snapshot).__name__}")
    tree, last, labels = guest.tree, None, set()
    # Output that was too long to show may have taken the files past their limit by this much.
    allowance = guest.OUTPUTS_KEPT * 4 * tree.limits.output
    for event in _stream.read(io.BytesIO(snapshot), "snapshot", _SHAPES):
        if last == "end":
            raise Damaged("the snapshot goes on after its end")
        last = event[0]
        try:
            if last == "shell":
                guest.shell_state = _checked_shell_state(event[1])
            elif last == "label":
                labels.add(event[1])
            elif last == "area" and not isinstance(tree.find(parts := split(event[1])), Dir):
                tree.attach(parts, Dir())
                tree.count += len(parts)
            elif last in ENTRY_SHAPES:
                tree.apply([to_change(event)], limited=False)
        except OSError as error:
            raise SandboxError(f"the snapshot cannot be restored: {error}") from None
        if tree.size > tree.limits.files + allowance or tree.count > tree.limits.entries + guest.OUTPUTS_KEPT:
            raise SandboxError("the snapshot holds more than Limits.files or Limits.entries allow")
    if last != "end":
        raise _stream.Truncated("the snapshot is cut short")
    guest.labels = frozenset(labels)


def _checked_shell_state(state: bytes) -> bytes:
    """One that the guest could not read would fail every run, so it is refused now."""

    def is_texts(value: Any) -> bool:
        return all(isinstance(item, str) for item in value.values())

    def is_variable(variable: Any) -> bool:
        flags, value, items = variable["flags"], variable.get("value", ""), variable.get("items", {})
        return isinstance(flags, str) and isinstance(value, str) and is_texts(items)

    try:
        found = json.loads(state)
        sound = isinstance(found["cwd"], str) and is_texts(found["functions"]) and is_texts(found["aliases"])
        lists = [found.get("arguments", []), found.get("folders", [])]
        sound = sound and all(type(each) is list and is_texts(dict(enumerate(each))) for each in lists)
        sound = sound and is_texts(found.get("settings", {})) and is_texts(found.get("function_flags", {}))
        if sound and all(variable is None or is_variable(variable) for variable in found["variables"].values()):
            return json.dumps(found, ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode()
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        pass
    raise Damaged("the snapshot's shell state is damaged")
