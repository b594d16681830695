"""Reads an audit log one entry at a time, and checks its hash chain and seals."""

from __future__ import annotations

import hashlib
import json
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any, BinaryIO, NamedTuple

from amla_caps import PublicKey

from ..._errors import SandboxError
from .log import CLOSING, CLOSING_SIZE, MAX_ENTRY, NO_HASH, OPENING, link
from .trail import SEAL_PURPOSE

_PIECE = 1 << 20
_TEXT = re.compile(rb"[ -\x7f]*\n?")
_HASH_MEMBER = len(',"hash":""}\n') + 64


class BadLog(SandboxError):
    """The file is not an audit log, or not the one that was written."""


class Line(NamedTuple):
    place: int
    number: int
    content: bytes
    digest: bytes

    def entry(self) -> dict[str, Any]:
        try:
            entry: dict[str, Any] = json.loads(self.content + b"}")
            if isinstance(entry["event"], str) and isinstance(entry.get("run", ""), str):
                return entry
        except (ValueError, KeyError, RecursionError):
            pass
        raise BadLog(f"line {self.place} was changed: it is not an entry")


class Lines:
    """Gives a file's whole entries. Afterwards `torn` is the size of a last entry that a killed writer cut short."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._place = self.torn = 0

    def __iter__(self) -> Iterator[Line]:
        return self

    def __next__(self) -> Line:
        line = self._file.readline(_PIECE)
        self._place += 1
        if not OPENING.startswith(line[: len(OPENING)]):
            raise BadLog(self._foreign(line))
        pieces = [line]
        while line and not line.endswith(b"\n") and _TEXT.fullmatch(line) and len(pieces) * _PIECE <= MAX_ENTRY:
            pieces.append(line := self._file.readline(_PIECE))
        if not line:
            self.torn += sum(map(len, pieces))
            raise StopIteration
        line = b"".join(pieces) if _TEXT.fullmatch(line) else b""
        if not (closing := CLOSING.search(line[-CLOSING_SIZE:])):
            raise BadLog(f"line {self._place} was changed: it is not an entry")
        return Line(self._place, int(closing[1]), line[:-_HASH_MEMBER], closing[2])

    def _foreign(self, line: bytes) -> str:
        if version := re.match(rb'\{"v":(\d{1,9}),', line):
            return f"line {self._place} has format version {int(version[1])}, and this release reads version 1"
        return "this is not an audit log" if self._place == 1 else f"line {self._place} was changed: it is not an entry"


@dataclass
class Verdict:
    entries: int = 0
    unsealed: int = 0
    """Entries that no seal vouches for. Without a key, seals are counted but not checked."""
    torn: int = 0
    last_hash: str = NO_HASH.decode()
    problem: str | None = None


def verify(file: BinaryIO, keys: Collection[PublicKey], *, allow_unsealed: bool = False) -> Verdict:
    verdict, lines, seals = Verdict(), Lines(file), _Seals(keys)
    try:
        for line in lines:
            _check_place(line, verdict, lines)
            seals.note(line)
            verdict.entries, verdict.last_hash = line.number, line.digest.decode()
        seals.finish(verdict.entries, allow_unsealed)
    except BadLog as problem:
        verdict.problem = str(problem)
    verdict.unsealed, verdict.torn = seals.unsealed.total(), lines.torn
    return verdict


def _check_place(line: Line, verdict: Verdict, rest: Lines) -> None:
    expected, previous = verdict.entries + 1, verdict.last_hash.encode()
    if line.number == expected:
        if link(previous, line.content) != line.digest:
            raise BadLog(f"entry {expected} (line {line.place}) was changed")
        return
    renumbered = b"%b:%d" % (line.content.rpartition(b":")[0], expected)
    if link(previous, renumbered) == line.digest:
        raise BadLog(f"entry {expected} (line {line.place}) was changed")
    if line.number < expected:
        raise BadLog(f"entry {line.number} is repeated or was inserted at line {line.place}")
    if later := next((other for other in rest if other.number == expected), None):
        raise BadLog(f"entry {expected} was reordered: it stands at line {later.place}")
    raise BadLog(f"entry {expected} was dropped: line {line.place} holds entry {line.number}")


class _Seals:
    """A seal vouches only for its own run's entries, so an honest run cannot make a forged log look sealed."""

    def __init__(self, keys: Collection[PublicKey]) -> None:
        self._keys = {key.to_text(): key for key in keys}
        self._digests: defaultdict[str, Any] = defaultdict(hashlib.sha256)
        self._first_unsealed: dict[str, int] = {}
        self._just_ended: str | None = None
        self._any = False
        self.unsealed: Counter[str] = Counter()

    def note(self, line: Line) -> None:
        entry = line.entry()
        run, is_seal = entry.get("run", ""), entry["event"] == "seal"
        ended = is_seal and run == self._just_ended
        if not ended:
            self._require_sealed()
        self._just_ended = run if entry["event"] in ("end", "suspend") else None
        if entry["event"] == "resume":
            self._leave_behind(run, line.number)
        if is_seal:
            self._check(line, entry, run)
        elif entry["event"] != "torn":
            self.unsealed[run] += 1
            self._first_unsealed.setdefault(run, line.number)
        self._digests[run].update(line.digest)
        if ended:
            del self._digests[run]

    def _leave_behind(self, run: str, number: int) -> None:
        """A resumed part is sealed by itself. What a killed process left unsealed before it stays so."""
        self._digests.pop(run, None)
        if run in self._first_unsealed:
            earlier = f"{run:16} {number}"
            self._first_unsealed[earlier], self.unsealed[earlier] = (
                self._first_unsealed.pop(run),
                self.unsealed.pop(run),
            )

    def _check(self, line: Line, seal: dict[str, Any], run: str) -> None:
        first = self._first_unsealed.pop(run, line.number)
        if self._keys:
            if (key := self._keys.get(str(seal.get("key")))) is None:
                raise BadLog(f"entry {line.number} is a seal by another key")
            signature = str(seal.get("signature"))
            signed = bytes.fromhex(signature) if re.fullmatch("[0-9a-f]{128}", signature) else b""
            if not key.verify(self._digests[run].digest(), signed, purpose=SEAL_PURPOSE):
                raise BadLog(
                    f"the seal at entry {line.number} fails: the log was rewritten before it; its run has entry {first}"
                )
        self._any = True
        del self.unsealed[run]

    def _require_sealed(self) -> None:
        # A run's end and its seal are written together, so a kill cannot part them.
        if self._keys and self._just_ended is not None:
            raise BadLog(
                f"the run that begins at entry {self._first_unsealed[self._just_ended]} has ended but has no seal"
            )

    def finish(self, entries: int, allow_unsealed: bool) -> None:
        self._require_sealed()
        if self._keys and not self._any:
            raise BadLog(f"none of the {entries:,} entries is sealed")
        # A forger who strips a run's end and seal leaves the same entries as a run that was killed.
        if self._keys and self._first_unsealed and not allow_unsealed:
            run, first = next(iter(self._first_unsealed.items()))
            raise BadLog(
                f"entry {first} of run {run[:16]!a} is the first unsealed: it is running, was killed, or is forged"
            )
