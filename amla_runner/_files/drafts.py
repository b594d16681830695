"""Replaces files in a host folder, all after the last is written, and clears up after a writer that was killed.

Each file is first written as a draft beside its target. While drafts exist, their writer holds the lock on a marker
file at the top of the folder. A marker that nobody holds therefore stands for drafts that were abandoned.
"""

from __future__ import annotations

import contextlib
import errno
import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from filelock import lock_descriptor

_MARKERS = ".amla-" + "[0-9a-f]" * 16 + ".lock"


def write_files(root: Path, contents: Mapping[Path, Callable[[], bytes]]) -> None:
    """Nothing is replaced until all is read, since a target may be the mounted source of another file."""
    for marker in root.glob(_MARKERS):
        # What cannot be cleared, as another user's drafts cannot, must not stop this export.
        with contextlib.suppress(OSError):
            _clear_if_abandoned(marker)
    if not contents:
        return
    root.mkdir(parents=True, exist_ok=True)
    name, drafts = f".amla-{os.urandom(8).hex()}", dict[Path, Path]()
    with _holding(root / f"{name}.lock"):
        try:
            for number, (target, read) in enumerate(contents.items()):
                target.parent.mkdir(parents=True, exist_ok=True)
                if target.is_dir():
                    raise OSError(errno.EISDIR, os.strerror(errno.EISDIR), str(target))
                drafts[target] = draft = target.with_name(f"{name}-{number}")
                with open(draft, "xb") as file:
                    if target.exists():
                        draft.chmod(target.stat().st_mode & 0o777)
                    file.write(read())
            for target, draft in drafts.items():
                draft.replace(target)
        finally:
            for draft in drafts.values():
                draft.unlink(missing_ok=True)


@contextlib.contextmanager
def _holding(marker: Path) -> Iterator[None]:
    with contextlib.ExitStack() as undo:
        # The top folder may be read-only or have no locks, while the targets below it can still be written.
        with contextlib.suppress(OSError):
            marker.touch(exist_ok=False)
            undo.callback(marker.unlink, missing_ok=True)
            lock_descriptor(undo.enter_context(marker.open("r+b")).fileno())
        yield


def _clear_if_abandoned(marker: Path) -> None:
    if marker.is_symlink() or not marker.is_file():
        return
    with marker.open("r+b") as file:
        if not lock_descriptor(file.fileno(), blocking=False):
            return
        for folder, _, names in os.walk(marker.parent):
            for name in names:
                if name.startswith(f"{marker.stem}-"):
                    Path(folder, name).unlink(missing_ok=True)
    marker.unlink(missing_ok=True)
