"""The checks that every verifier has. A check gives True for pass, False for fail, and None for doubt."""

from __future__ import annotations

import os
import stat
import unicodedata
from collections.abc import Callable, Mapping
from typing import Any

from .._wire.constraints import read_name
from .._wire.errors import PolicyError
from .._wire.places import is_plain_path
from .._wire.showing import show
from .sql import read_only_sql

Check = Callable[[Any], bool | None]


def no_symlinks(path: object) -> bool | None:
    """Whether no part of an absolute path is a symbolic link on this machine now. What does not exist yet is none."""
    # A relative path starts from the tool's own folder, which is not known here.
    if type(path) is not str or not os.path.isabs(path) or not is_plain_path(path) or len(path) > 4096:
        return None
    names = path.rstrip("/").split("/")
    for count in range(2, len(names) + 1):
        try:
            found = os.lstat("/".join(names[:count]))
        except FileNotFoundError:
            return _is_new("/".join(names[: count - 1]) + "/", names[count - 1]) or None
        except OSError:
            return None
        # On Windows a junction is a link too.
        if stat.S_ISLNK(found.st_mode) or getattr(found, "st_reparse_tag", False):
            return False
    return True


def _is_new(folder: str, name: str) -> bool:
    """Whether a tool that does not find `name` has no other entry to take for it, which might be a link.

    The MCP filesystem server takes one that is the same in another Unicode form, and many tools trim white space.
    """
    try:
        entries = os.listdir(folder)
    except OSError:
        return False
    wanted = unicodedata.normalize("NFC", name).strip()
    return all(unicodedata.normalize("NFC", entry).strip() != wanted for entry in entries)


BUILT_IN: Mapping[str, Check] = {"no_symlinks": no_symlinks, "read_only_sql": read_only_sql}


def with_built_in(checks: object) -> Mapping[str, Check]:
    """A verifier's checks. One of the host's own takes the place of a built-in one of the same name."""
    if checks is None:
        return BUILT_IN
    if not isinstance(checks, Mapping) or not all(map(callable, checks.values())):
        raise PolicyError(f"checks maps names to functions of one value; got {show(checks)}")
    return {**BUILT_IN, **{read_name(name): check for name, check in checks.items()}}
