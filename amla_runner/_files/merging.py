"""Joins two sides that began alike: a run that waited and its sandbox, or a sandbox and its fork."""

from __future__ import annotations

import json
from collections.abc import Iterator
from itertools import count
from typing import Any, NamedTuple

from .mount import Parts
from .tree import Change, Dir, File, Node, Tree

# A folder's `children` may hold None, which hides a mounted entry. This is for a name that they do not hold.
_ABSENT: Any = object()


class Trouble(NamedTuple):
    """One of their changes that was not made as it was. With only a `path`, they removed what our side changed."""

    path: str
    kept_at: str | None = None
    """Where their version is, since both sides changed the path."""
    lost: str | None = None
    """Why the change could not be made at all."""


class _Step(NamedTuple):
    change: Change | None
    trouble: Trouble | None = None


def merge(ours: Tree, base: Tree, theirs: Tree, suffix: str, *, had_base: bool, limited: bool) -> list[Trouble]:
    """Adds to `ours` how `theirs` differs from `base`. Neither of those two may be used afterwards.

    Where both sides changed one path, our version stays, and theirs gets a name that ends in `suffix`. Unless their
    side `had_base`, what it lacks was never there, and is not taken as removed.
    """
    troubles = []
    with ours.lock:
        steps = _steps(ours.root, base.root, theirs.root, (), suffix, had_base)
        # Removals come first, since they may make the room for the rest.
        for change, trouble in sorted(steps, key=_adds):
            try:
                if change:
                    _make(ours, change, limited)
            except OSError as error:
                assert change is not None
                trouble = Trouble(trouble.path if trouble else _path(change.parts), lost=error.strerror)
            if trouble:
                troubles.append(trouble)
    return troubles


def differs(tree: Tree, base: Tree) -> bool:
    """Whether `merge` would have anything to carry over from `tree`."""
    return any(_steps(base.root, base.root, tree.root, (), "", had_base=True))


def _steps(ours: Dir, base: Dir, theirs: Dir, above: Parts, suffix: str, had_base: bool) -> Iterator[_Step]:
    given: set[str] = set()
    for name in sorted({*(base.children if had_base else ()), *theirs.children}):
        our, old, their = (folder.children.get(name, _ABSENT) for folder in (ours, base, theirs))
        parts, old_folder = (*above, name), old if isinstance(old, Dir) else Dir()
        if isinstance(our, Dir) and isinstance(their, Dir):
            if our.mode == old_folder.mode != their.mode:
                yield _Step(Change(parts, Dir(their.mode, their.mtime), merge=True))
            yield from _steps(our, old_folder, their, parts, suffix, had_base)
        elif _is_same(our, old):
            if their != old:
                yield _Step(Change(parts, None if _is_gone(their) else their))
        elif _is_same(their, old) or _is_same(their, our) or (_is_gone(our) and _is_gone(their)):
            continue
        elif _is_gone(their):
            # Of a folder that they removed, only what our side has changed stays.
            if isinstance(our, Dir):
                inside = _steps(our, old_folder, Dir(), parts, suffix, had_base)
                yield from (step for step in inside if step.change)
            yield _Step(None, Trouble(_path(parts)))
        elif _is_gone(our) and isinstance(their, Dir) and (old is _ABSENT or old is old_folder):
            # And likewise the other way round.
            if rest := [*filter(_adds, _steps(Dir(), old_folder, their, parts, suffix, had_base))]:
                yield from (_Step(Change(parts, Dir(their.mode, their.mtime))), *rest)
        elif _is_gone(our) and not had_base:
            yield _Step(Change(parts, their))
        else:
            names = (f"{name[:56]}.{suffix}{number or ''}" for number in count())
            other = next(each for each in names if not (each in given or ours.get(each) or theirs.get(each)))
            given.add(other)
            yield _Step(Change((*above, other), their), Trouble(_path(parts), _path((*above, other))))


def _make(tree: Tree, change: Change, limited: bool) -> None:
    parent = tree.find(change.parts[:-1])
    if isinstance(parent, Dir) and parent.locked and isinstance(change.node, Dir) and not change.merge:
        # A snapshot can give one side a writable folder where the other has none.
        tree.attach(change.parts, change.node)
        tree.recount()
    else:
        tree.apply([change], limited=limited)


def _adds(step: _Step) -> bool:
    return step.change is not None and step.change.node is not None


def _path(parts: Parts) -> str:
    return "/" + "/".join(parts)


def _is_gone(node: Node | None) -> bool:
    return node is None or node is _ABSENT


def _is_same(one: Node | None, other: Node | None) -> bool:
    if isinstance(one, Dir) and isinstance(other, Dir):
        names = one.children.keys()
        return names == other.children.keys() and all(_is_same(one.children[n], other.children[n]) for n in names)
    if isinstance(one, File) and isinstance(other, File):
        return (one.content, one.mode) == (other.content, other.mode)
    return one == other


def merge_shell_states(run: bytes, start: bytes, meanwhile: bytes, had_start: bool) -> bytes:
    """Each variable, function, alias and setting is the run's if the run changed it, and otherwise the sandbox's."""

    def joined(ours: dict[str, Any], base: dict[str, Any], theirs: dict[str, Any]) -> dict[str, Any]:
        known = {*ours, *base}
        unchanged = {name for name in known if ours.get(name, _ABSENT) == base.get(name, _ABSENT)}
        kept = {name: value for name, value in theirs.items() if name in unchanged or name not in known}
        return {name: value for name, value in ours.items() if not (had_start and name in unchanged)} | kept

    if not run or not meanwhile:
        return run or meanwhile
    ours, base, theirs = json.loads(run), json.loads(start or b'{"cwd": "/workspace"}'), json.loads(meanwhile)
    state = ours | {"cwd": theirs["cwd"] if ours["cwd"] == base["cwd"] and had_start else ours["cwd"]}
    for key in ("arguments", "folders"):
        if had_start and ours.get(key) == base.get(key):
            state[key] = theirs.get(key, [])
    for table in ("variables", "functions", "aliases", "settings"):
        state[table] = joined(ours.get(table, {}), base.get(table, {}), theirs.get(table, {}))
    return json.dumps(state, ensure_ascii=False, separators=(",", ":")).encode()
