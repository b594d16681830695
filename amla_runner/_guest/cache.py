"""Compiles the guest and the Python module once each, and keeps the machine code for later processes.

Loading the cache runs native code from it. So a file is used only if nobody but this user, or root, could have written
it, and only if it still matches its checksum.

A file is named `guest-KEY-CHECKSUM.bin`. The key stands for the guest and the build of wasmtime, and not for the
processor: wasmtime itself refuses code that needs an instruction which this machine lacks. Machines that share a cache
thus share a file where they can, and otherwise keep one each under the same key.
"""

from __future__ import annotations

import contextlib
import mmap
import os
import sys
import threading
import time
import warnings
from collections.abc import Callable
from pathlib import Path

# SHA-256 or CRC-32 of the 28 MB would cost every start several times as much as this does.
from xxhash import xxh3_64

from .. import _threads
from . import wasm

GUEST = Path(__file__).parent.with_name("guest.wasm")
PYTHON = Path(__file__).with_name("python.wasm")
# How long a file may lie unused, in seconds, before the next compile removes it.
_STALE_AFTER = {"guest-*": 30 * 86400, "guest-*.draft": 3600}

_lock = threading.RLock()
_module: wasm.Module | None = None
_python_module: wasm.Module | None = None

# A fork waits for a compile that is under way. The child would have neither that thread nor wasmtime's pool of
# workers, and could inherit locks that they hold.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)


class _Unusable(Exception):
    """A file in the cache cannot be loaded. The message says why."""


def module() -> wasm.Module:
    global _module
    if _module is None:
        troubles: list[str] = []
        with _lock:
            _module = _module or _load_or_compile(GUEST, troubles)
        _warn(troubles)
    return _module


def python_module(
    uncounted: Callable[[], contextlib.AbstractContextManager[None]], check: Callable[[], None]
) -> wasm.Module:
    """It is first needed in the middle of a run, which waits for it inside `uncounted`.

    Another thread compiles it, so that `check` or Ctrl-C can end the wait. That thread goes on, for the next run.
    """
    if _python_module is not None:
        return _python_module
    from concurrent.futures import Future, wait

    loaded: Future[wasm.Module] = Future()
    troubles: list[str] = []

    def load() -> None:
        global _python_module
        try:
            with _lock:
                _python_module = _python_module or _load_or_compile(PYTHON, troubles)
            loaded.set_result(_python_module)
        except BaseException as error:
            loaded.set_exception(error)

    with uncounted():
        _threads.spawn(load)
        while not wait([loaded], _threads.SIGNAL_SLICE).done:
            check()
    _warn(troubles)
    return loaded.result()


def precompile(guest: Path = GUEST) -> Path:
    """Fills or mends the cache, and gives the file's path. Raises OSError if it cannot be written."""
    troubles: list[str] = []
    with _lock:
        if found := _find(guest, troubles):
            path, _ = found
        else:
            path = _save(_compile(guest), guest)
            # Loading it now tells whoever installs amla of a folder that it cannot be run from.
            with contextlib.suppress(_Unusable):
                _load(path, troubles)
    _warn(troubles)
    return path


def folder() -> Path:
    if chosen := os.environ.get("AMLA_CACHE_DIR"):
        return Path(chosen)
    # Importing platformdirs takes a fourteenth of a process's start, so it is skipped once its usual answer exists.
    if "XDG_CACHE_HOME" not in os.environ and os.path.isdir(usual := os.path.expanduser("~/.cache/amla")):
        return Path(usual)
    from platformdirs import user_cache_path

    return user_cache_path("amla", appauthor=False, opinion=False)


def _warn(troubles: list[str]) -> None:
    # This is never called while `_lock` is held, because a warning's handler may need a lock of a forking thread.
    for trouble in troubles:
        warnings.warn(trouble, stacklevel=3)


def _load_or_compile(guest: Path, troubles: list[str]) -> wasm.Module:
    if found := _find(guest, troubles):
        return found[1]
    compiled = _compile(guest)
    try:
        # Only code that is mapped from a file gives copy-on-write sandboxes on every platform.
        return _load(_save(compiled, guest), troubles)
    except (OSError, _Unusable) as error:
        troubles.append(f"every process will compile the guest anew: {error}; set AMLA_CACHE_DIR")
        return compiled


def _find(guest: Path, troubles: list[str]) -> tuple[Path, wasm.Module] | None:
    """The first of the guest's files that loads. If there are some and none does, `troubles` is told why."""
    refusals = []
    with contextlib.suppress(OSError):
        for path in sorted(folder().glob(f"{_prefix(guest)}*.bin")):
            try:
                return path, _load(path, troubles)
            except _Unusable as refusal:
                refusals.append(f"the guest is compiled again, because {refusal}")
    troubles += refusals
    return None


def digest(guest: Path = GUEST) -> bytes:
    with guest.open("rb") as file:
        # The build ends the module with its own SHA-256, which saves hashing it at every start.
        file.seek(-32, os.SEEK_END)
        return file.read()


def _prefix(guest: Path) -> str:
    return f"guest-{xxh3_64(digest(guest) + wasm.identity().encode()).hexdigest()}-"


def _check_private(path: Path) -> None:
    facts = path.stat()
    if hasattr(os, "geteuid") and (facts.st_uid not in (0, os.geteuid()) or facts.st_mode & 0o022):
        raise PermissionError(f"{path} can be written by other users")


def _is_whole(path: Path) -> bool:
    if not path.stat().st_size:  # An empty file cannot be mapped.
        return False
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as code:
        return path.stem.endswith(f"-{xxh3_64(code).hexdigest()}")


def _load(path: Path, troubles: list[str]) -> wasm.Module:
    try:
        _check_private(path.parent)
        _check_private(path)
        if not _is_whole(path):
            with contextlib.suppress(OSError):
                path.unlink()
            raise _Unusable(f"{path} is damaged")
        try:
            return wasm.map_module(path)
        except wasm.Unsuitable:
            copy = wasm.copy_module(path)
    except wasm.Unsuitable as error:
        raise _Unusable(f"{path} does not suit this machine: {' '.join(str(error).split())}") from None
    except OSError as error:
        raise _Unusable(error) from None
    troubles.append(
        f"code cannot be run from {path.parent}, as on a noexec mount, so every process will copy the guest into its "
        "own memory; set AMLA_CACHE_DIR"
    )
    return copy


def _compile(guest: Path) -> wasm.Module:
    if sys.stderr is not None and sys.stderr.isatty():
        what = "Python" if guest == PYTHON else "the sandbox"
        print(f"amla: compiling {what} for this machine; this happens once and takes some seconds", file=sys.stderr)
    return wasm.compile_module(guest.read_bytes())


def _save(compiled: wasm.Module, guest: Path) -> Path:
    code = compiled.serialize()
    path = folder() / f"{_prefix(guest)}{xxh3_64(code).hexdigest()}.bin"
    path.parent.mkdir(mode=0o755, parents=True, exist_ok=True)
    _check_private(path.parent)
    _remove_stale(path.parent)
    draft = path.with_suffix(f".{os.urandom(8).hex()}.draft")
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, 0o644)) as file:
            file.write(code)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    return path


def _remove_stale(cache: Path) -> None:
    for pattern, age in _STALE_AFTER.items():
        for old in cache.glob(pattern):
            with contextlib.suppress(OSError):
                if old.stat().st_atime < time.time() - age:
                    old.unlink()
