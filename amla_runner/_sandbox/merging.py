"""Carries files from one sandbox to another."""

from __future__ import annotations

import os

from .._files import Change, Dir, File, Link
from .._files.mount import Parts
from .sandbox import Sandbox

Listing = dict[Parts, File | Link | int]
"""What a sandbox without mounts holds, parents first. A folder is given by its mode."""


def take_over(new: Sandbox, old: Sandbox) -> None:
    """Gives `new`, which has the same mounts, the files and the shell's state of `old`."""
    new._guest.copy_from(old._guest)


def listing_of(sandbox: Sandbox) -> Listing:
    tree = sandbox._guest.tree
    with tree.lock:
        return {parts: node.mode if isinstance(node, Dir) else node for parts, _, node in tree.walk() if node}


def merge(home: Sandbox, before: Listing, after: Listing) -> list[str]:
    """Makes a fork's changes in `home`, which must be idle. Says in words which could not be made as they were.

    What `home` has changed meanwhile stays, and the fork's version of such a file is kept beside it.
    """
    now, tree, troubles = listing_of(home), home._guest.tree, []
    # Children are removed before their folder, and added after it.
    removed = [parts for parts in reversed(before) if parts not in after]
    for parts in [*removed, *(parts for parts, node in after.items() if node != before.get(parts))]:
        path, node, there = "/" + "/".join(parts), after.get(parts), tree.find(parts)
        if now.get(parts) == node:
            continue
        is_filled = isinstance(there, Dir) and bool(there.children) and not isinstance(node, int)
        is_contested = is_filled or now.get(parts) != before.get(parts)
        if is_contested and not isinstance(node, File):
            troubles.append(f"another script changed {path} meanwhile, and its version stays")
            continue
        place = (*parts[:-1], f"{parts[-1]}.{os.urandom(3).hex()}") if is_contested else parts
        try:
            home._change(Change(place, Dir(node), merge=True) if isinstance(node, int) else Change(place, node))
        except OSError as error:
            troubles.append(f"the change to {path} is lost: {error.strerror}")
            continue
        if is_contested:
            troubles.append(f"another script changed {path} meanwhile, so this one's version is /{'/'.join(place)}")
    return troubles
