"""Appends entries to a file as one hash chain, whichever threads and processes share it."""

from __future__ import annotations

import hashlib
import json
import os
import re
import time
from collections.abc import Callable, Iterable

from ..appending import write_all

OPENING = b'{"v":1,'
# An entry's place and hash stand at its end, so that a writer can carry on from the file's last bytes.
CLOSING = re.compile(rb',"seq":([1-9]\d{0,18}),"hash":"([0-9a-f]{64})"\}\n\Z')
CLOSING_SIZE = 128
NO_HASH = b"0" * 64
MAX_ENTRY = 128 << 20
_LOCK_WAIT = 10


def link(previous: bytes, content: bytes) -> bytes:
    """The hash of an entry whose text, up to its hash, is `content`."""
    return hashlib.sha256(previous + content).hexdigest().encode()


class LogFile:
    """One writer's handle. Entries are given as a JSON object's members, in ASCII."""

    def __init__(self, path: str) -> None:
        # It is slow to import, and only a log file needs it.
        import filelock

        self._try_lock, self._unlock = filelock.lock_descriptor, filelock.unlock_descriptor
        self._file = os.open(path, os.O_RDWR | os.O_CREAT | os.O_APPEND | getattr(os, "O_BINARY", 0), 0o600)
        self._size, self._number, self._hash = 0, 0, NO_HASH

    def append(self, entries: Iterable[str], note_hash: Callable[[bytes], None]) -> None:
        """Writes all or none. Each entry's hash goes to `note_hash` before the next entry is asked for."""
        self._wait_for_lock()
        try:
            if (size := os.lseek(self._file, 0, os.SEEK_END)) != self._size:
                self._catch_up(size)
            self._write(entries, note_hash)
        finally:
            self._unlock(self._file)

    def _wait_for_lock(self) -> None:
        if self._try_lock(self._file, blocking=False):
            return
        began = time.monotonic()
        while not self._try_lock(self._file, blocking=False):
            if (waited := time.monotonic() - began) > _LOCK_WAIT:
                raise TimeoutError(f"another writer has held its lock for {_LOCK_WAIT} s")
            # A writer holds the lock for microseconds, so at first we only yield the processor.
            time.sleep(0.001 if waited > 0.001 else 0)

    def _write(self, entries: Iterable[str], note_hash: Callable[[bytes], object]) -> None:
        number, digest, data = self._number, self._hash, bytearray()
        for members in entries:
            number += 1
            content = b'%b%b,"seq":%d' % (OPENING, members.encode(), number)
            if len(content) > MAX_ENTRY - CLOSING_SIZE:
                raise OSError(f"an entry would pass the limit of {MAX_ENTRY:,} bytes")
            note_hash(digest := link(digest, content))
            data += b'%b,"hash":"%b"}\n' % (content, digest)
        write_all(self._file, data, self._size)
        self._size, self._number, self._hash = self._size + len(data), number, digest

    def _read(self, start: int, end: int) -> bytes:
        os.lseek(self._file, start := max(0, start), os.SEEK_SET)
        return os.read(self._file, end - start)

    def _catch_up(self, size: int) -> None:
        """Finds the last whole entry. Anything after it was left by a killed writer, and becomes a `torn` entry."""
        end, step = size, CLOSING_SIZE
        while end and size - end < MAX_ENTRY:
            piece = self._read(end - step, end)
            end -= len(piece) - (piece.rfind(b"\n") + 1)
            if b"\n" in piece:
                break
            step = 1 << 16
        closing = CLOSING.search(self._read(end - CLOSING_SIZE, end))
        start = self._read(end, min(size, end + len(OPENING))) if end < size else b""
        if (end and not closing) or not OPENING.startswith(start):
            raise OSError("the file is not an audit log, or its last entry is damaged")
        self._size = end
        self._number, self._hash = (int(closing[1]), closing[2]) if closing else (0, NO_HASH)
        if end < size:
            fragment = json.dumps(self._read(end, min(size, end + (1 << 20))).decode(errors="replace"))
            os.ftruncate(self._file, end)
            self._write([f'"event":"torn","bytes":{size - end},"text":{fragment}'], len)

    def close(self) -> None:
        os.close(self._file)
