"""Reads what a sandbox is given in a loose form: its mounts, its journal, and the text that a model wrote."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any, NamedTuple

from amla_caps import PolicyError, parse_policy
from amla_caps._author.entries import Policy
from amla_caps._author.policy import Given
from amla_caps._author.rules import place_of
from amla_caps._wire.text import StrPath

from .._files import Folder, HostFolder

if TYPE_CHECKING:
    from .._history.journal.store import Journal

Mount = StrPath | tuple[StrPath, *tuple[str, ...]]
"""A folder, alone or followed by the labels that a look at it raises."""

_MAX_RUN_ID = 200
_FENCE = re.compile(r"(`{3,}|~{3,})[ \t]*([\w+-]*)[ \t]*\r?\n")


def read_mounts(mounts: Mapping[str, Mount] | None) -> tuple[dict[str, Folder], dict[str, tuple[str, ...]]]:
    """The folders, and the labels of those that have any."""
    folders: dict[str, Folder] = {}
    labels, roots = {}, {}
    for path, mount in (mounts or {}).items():
        if not path.startswith("/") or path.strip("/").split("/")[0] in ("", "dev"):
            raise ValueError(f"a folder cannot be mounted at {path!r}: use an absolute path such as '/data'")
        folder, *names = mount if isinstance(mount, tuple) else (mount,)
        if not all(isinstance(name, str) for name in names):
            raise TypeError(f"the mount {path} takes a folder and then labels' names, as in ('mail', 'untrusted')")
        folders[path.rstrip("/")] = HostFolder(folder)
        roots[path.rstrip("/")] = folder
        if names:
            labels[path.rstrip("/")] = tuple(names)
    if labels:
        _refuse_ways_around({path: Path(folder).resolve() for path, folder in roots.items()}, labels)
    return folders, labels


def _refuse_ways_around(roots: Mapping[str, Path], labels: Mapping[str, tuple[str, ...]]) -> None:
    """A labelled folder must not also show through a mount that lacks its labels."""
    for path, names in labels.items():
        for other, root in roots.items():
            if roots[path].is_relative_to(root) and not {*names} <= {*labels.get(other, ())}:
                shown_at = PurePosixPath(other, *roots[path].relative_to(root).parts)
                if shown_at != PurePosixPath(path):
                    raise PolicyError(
                        f"a script could read {path} as {shown_at}, without raising its labels: "
                        f"give {other} those labels too, or mount the folder only at {shown_at}"
                    )


def open_journal(place: StrPath | None, record: StrPath | None) -> Journal | None:
    if place is None:
        return None
    from .._history.journal.store import Journal

    refuse_both(place, record)
    return Journal(place)


def refuse_both(journal: object, record: StrPath | None) -> None:
    if journal is not None and record is not None:
        raise PolicyError("record= does not go with journal=: a recording cannot follow a run into another process")


class Wanted(NamedTuple):
    """What `execute` or `resume` asks for. The latter has no script."""

    run_id: str
    script: str | None
    language: str
    approvals: Sequence[str] = ()


def wanted_run(
    journal: Journal | None, run_id: str | None, script: str | None, language: str, approvals: Iterable[str] = ()
) -> Wanted:
    if run_id is None and script is not None:
        return Wanted("" if journal is None else os.urandom(8).hex(), script, language)
    if journal is None:
        raise PolicyError("a run has an id, and can be resumed, only in a Sandbox that has a journal=")
    if not (isinstance(run_id, str) and 0 < len(run_id) <= _MAX_RUN_ID and run_id.isprintable()):
        raise PolicyError(f"run_id takes text of 1 to {_MAX_RUN_ID} printable characters, not {run_id!r:.80}")
    return Wanted(run_id, script, language, [approvals] if isinstance(approvals, str) else list(approvals))


def read_task(policy: Policy | Mapping[str, Any] | str, given: Given | None) -> Policy:
    if isinstance(policy, str | Mapping):
        entries = parse_policy(unfenced(policy)[0] if isinstance(policy, str) else policy, given=given)
        # Version 1 leaves untested arguments free, and its misspellings are only logged, where no model sees them.
        if any(place[1] == 1 for entry in entries if (place := place_of(entry))):
            raise PolicyError("a task's policy needs version = 2 at its top")
        return entries
    if given is not None:
        raise PolicyError("given= goes with a policy's text; in a list of entries, write Source(name, given=...)")
    return policy


def unfenced(code: str) -> tuple[str, str]:
    """The code inside a Markdown fence that holds all of it, and the language that the fence names."""
    text = code.strip()
    opening = _FENCE.match(text)
    if opening is None or not text[opening.end() :].endswith(opening[1]):
        return code, ""
    return text[opening.end() : -len(opening[1])], opening[2]
