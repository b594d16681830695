"""Joins the files and the shell of a run that waited with those that its sandbox has gained meanwhile."""

from __future__ import annotations

import json
from itertools import count
from typing import Any

from .tree import Dir, File, Node, Tree

# A folder's `children` may hold None, which hides a mounted entry. This is for a name that they do not hold.
_ABSENT = object()


def merge(run: Tree, start: Tree, meanwhile: Tree, *, had_start: bool) -> list[str]:
    """Adds to `run` how `meanwhile` differs from `start`, with which the run began.

    Unless the sandbox `had_start`, what it lacks was never there, and is not taken as removed. Where both sides changed
    one path, the run's version stays and the other gets a new name. Those names are returned.
    """
    with run.lock:
        renamed = _merge(run.root, start.root, meanwhile.root, had_start, "")
        run.recount()
    return renamed


def _merge(run: Dir, start: Dir, meanwhile: Dir, had_start: bool, path: str) -> list[str]:
    renamed = []
    for name in sorted({*start.children, *meanwhile.children}):
        ours, base = run.children.get(name, _ABSENT), start.children.get(name, _ABSENT)
        theirs = meanwhile.children.get(name, _ABSENT)
        if isinstance(ours, Dir) and isinstance(theirs, Dir):
            renamed += _merge(ours, base if isinstance(base, Dir) else Dir(), theirs, had_start, f"{path}/{name}")
        elif _is_same(theirs, base) or _is_same(theirs, ours):
            continue
        elif theirs is _ABSENT:
            if had_start and _is_same(ours, base):
                del run.children[name]
        elif isinstance(theirs, Dir) and isinstance(base, Dir) and ours is _ABSENT:
            # The run has removed the folder. Only what has been put there since stays.
            rest = Dir(theirs.mode, theirs.mtime)
            renamed += _merge(rest, base, theirs, had_start, f"{path}/{name}")
            if rest.children:
                run.children[name] = rest
        elif _is_same(ours, base) or ours is _ABSENT or ours is None:
            run.children[name] = meanwhile.children[name]
        elif theirs is not None:
            other = _free_name(name, run, meanwhile)
            run.children[other] = meanwhile.children[name]
            renamed.append(f"{path}/{other}")
    return renamed


def _free_name(name: str, *folders: Dir) -> str:
    names = (f"{name[:56]}.before-resume{number or ''}" for number in count())
    return next(each for each in names if all(folder.get(each) is None for folder in folders))


def _is_same(one: Node | object, other: Node | object) -> bool:
    if isinstance(one, Dir) and isinstance(other, Dir):
        names = one.children.keys()
        return names == other.children.keys() and all(_is_same(one.children[n], other.children[n]) for n in names)
    if isinstance(one, File) and isinstance(other, File):
        return (one.content, one.mode) == (other.content, other.mode)
    return one == other


def merge_shell_states(run: bytes, start: bytes, meanwhile: bytes, had_start: bool) -> bytes:
    """Each variable, function and alias is the run's if the run changed it, and otherwise the sandbox's."""

    def joined(ours: dict[str, Any], base: dict[str, Any], theirs: dict[str, Any]) -> dict[str, Any]:
        known = {*ours, *base}
        unchanged = {name for name in known if ours.get(name, _ABSENT) == base.get(name, _ABSENT)}
        kept = {name: value for name, value in theirs.items() if name in unchanged or name not in known}
        return {name: value for name, value in ours.items() if not (had_start and name in unchanged)} | kept

    if not run or not meanwhile:
        return run or meanwhile
    ours, base, theirs = json.loads(run), json.loads(start or b'{"cwd": "/workspace"}'), json.loads(meanwhile)
    state = ours | {"cwd": theirs["cwd"] if ours["cwd"] == base["cwd"] and had_start else ours["cwd"]}
    for table in ("variables", "functions", "aliases"):
        state[table] = joined(ours[table], base.get(table, {}), theirs[table])
    return json.dumps(state, ensure_ascii=False, separators=(",", ":")).encode()
