"""Compiles the guest once, and keeps the machine code for later processes.

Loading the cache runs native code from it, so it is used only if nobody but this user, or root, could have written it.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import platform
import sys
import threading
import time
import warnings
from pathlib import Path

from . import wasm as _wasm

GUEST = Path(__file__).parent.with_name("guest.wasm")
_STALE_AFTER = 30 * 86400

_lock = threading.Lock()
_module: _wasm.Module | None = None


def module() -> _wasm.Module:
    global _module
    if _module is None:
        with _lock:
            _module = _module or _load_or_compile(GUEST)
    return _module


def precompile(guest: Path = GUEST) -> Path:
    """Fills the cache, and gives the file's path. Raises OSError if it cannot be written."""
    path = _path(guest)
    if _load(path) is None:
        _save(_compile(guest), path)
    return path


def _load_or_compile(guest: Path) -> _wasm.Module:
    path = _path(guest)
    if (loaded := _load(path)) is not None:
        return loaded
    compiled = _compile(guest)
    try:
        _save(compiled, path)
    except OSError as error:
        warnings.warn(f"every process will compile the guest anew: {error}; set AMLA_CACHE_DIR", stacklevel=2)
    # Only code that is mapped from a file gives copy-on-write sandboxes on every platform.
    return _load(path) or compiled


def _folder() -> Path:
    if chosen := os.environ.get("AMLA_CACHE_DIR"):
        return Path(chosen)
    usual = {"darwin": "~/Library/Caches", "win32": os.environ.get("LOCALAPPDATA")}.get(sys.platform)
    return Path(os.path.expanduser(os.environ.get("XDG_CACHE_HOME") or usual or "~/.cache"), "amla")


def _processor() -> str:
    with contextlib.suppress(OSError), open("/proc/cpuinfo", encoding="ascii", errors="replace") as lines:
        return next((line for line in lines if line.startswith(("flags", "Features"))), "")
    return platform.processor()


def _path(guest: Path) -> Path:
    with guest.open("rb") as file:
        # The build ends the module with its own SHA-256, which saves hashing it at every start.
        file.seek(-32, os.SEEK_END)
        key = file.read() + f"{_wasm.identity()} {platform.machine()} {_processor()}".encode()
    return _folder() / f"guest-{hashlib.sha256(key).hexdigest()[:32]}.bin"


def _check_private(path: Path) -> None:
    facts = path.stat()
    if hasattr(os, "geteuid") and (facts.st_uid not in (0, os.geteuid()) or facts.st_mode & 0o022):
        raise PermissionError(f"{path} can be written by other users")


def _load(path: Path) -> _wasm.Module | None:
    try:
        _check_private(path.parent)
        _check_private(path)
    except OSError:
        return None
    return _wasm.load_module(str(path))


def _compile(guest: Path) -> _wasm.Module:
    if sys.stderr is not None and sys.stderr.isatty():
        print("amla: compiling the sandbox for this machine; this happens once and takes some seconds", file=sys.stderr)
    return _wasm.compile_module(guest.read_bytes())


def _save(compiled: _wasm.Module, path: Path) -> None:
    path.parent.mkdir(mode=0o755, parents=True, exist_ok=True)
    _check_private(path.parent)
    for old in path.parent.glob("guest-*"):
        with contextlib.suppress(OSError):
            if old.stat().st_atime < time.time() - _STALE_AFTER:
                old.unlink()
    draft = path.with_suffix(f".{os.urandom(8).hex()}")
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, 0o644)) as file:
            file.write(compiled.serialize())
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
