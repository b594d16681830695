"""Sums up what a run has seen of its mounts, so that a resumed run can tell whether it sees the same."""

from __future__ import annotations

import json
from collections.abc import Mapping
from hashlib import sha256
from typing import NamedTuple

from ..._files import Folder
from ..._files.mount import UNRECORDED, Facts, Parts


class MountDigest:
    """Times and modes are left out, because a fresh checkout changes those and nothing else."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._hash = sha256()

    def digest(self) -> bytes:
        return self._hash.digest()

    def watching(self, folders: Mapping[str, Folder]) -> dict[str, Folder]:
        return {mount: _Watched(self, mount, folder) for mount, folder in folders.items()}

    def add(self, answer: list[object], data: bytes = b"") -> None:
        if not UNRECORDED.get():
            self._hash.update(json.dumps([*answer, len(data)], sort_keys=True).encode())
            self._hash.update(data)


def _lasting(facts: Facts | None) -> object:
    return facts and [facts.kind, facts.size if facts.kind == "file" else 0, facts.target]


class _Watched(NamedTuple):
    seen: MountDigest
    mount: str
    folder: Folder

    def stat(self, parts: Parts) -> Facts | None:
        facts = self.folder.stat(parts)
        self.seen.add(["stat", self.mount, parts, _lasting(facts)])
        return facts

    def list(self, parts: Parts) -> dict[str, Facts] | None:
        entries = self.folder.list(parts)
        self.seen.add(["list", self.mount, parts, entries and {name: _lasting(each) for name, each in entries.items()}])
        return entries

    def read(self, parts: Parts, offset: int, count: int) -> bytes:
        data = self.folder.read(parts, offset, count)
        self.seen.add(["read", self.mount, parts, offset], data)
        return data
