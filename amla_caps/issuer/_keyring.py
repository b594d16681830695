"""The root keys. A file's name says when its key starts to sign, so replicas switch together without talking."""

from __future__ import annotations

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from .._wire.errors import PolicyError
from .._wire.keys import SigningKey
from ._reading import Reading

_FILE = re.compile(r"root-([1-9][0-9]{0,8})(?:-([0-9]{8}T[0-9]{6}Z))?\.pem")
_MOMENT = "%Y%m%dT%H%M%SZ"


class RootKey(NamedTuple):
    serial: int
    signs_from: int
    key: SigningKey
    path: Path


def file_name(serial: int, signs_from: float | None) -> str:
    moment = "" if signs_from is None else "-" + datetime.fromtimestamp(signs_from, UTC).strftime(_MOMENT)
    return f"root-{serial}{moment}.pem"


def read_keyring(folder: Path, reading: Reading) -> list[RootKey]:
    """Every sound key in `folder`, oldest first. A broken file is left out, or it would keep a deleted key in use."""
    reading.watch(folder)
    keys: list[RootKey] = []
    for path in sorted(folder.iterdir()):
        # Hidden names are files being written, and the links of a Kubernetes volume.
        if path.name.startswith(".") or path.suffix != ".pem":
            continue
        reading.watch(path)
        try:
            keys.append(_read_key(path, keys))
        except (PolicyError, OSError) as error:
            reading.faults.append(str(error))
    if not keys:
        raise PolicyError(
            "; ".join(reading.faults) or f"{folder} holds no root key; make one with `amla issuer rotate`"
        )
    return sorted(keys, key=lambda each: each.serial)


def _read_key(path: Path, others: Sequence[RootKey]) -> RootKey:
    new = RootKey(*_serial_and_start(path), SigningKey.load(path), path)
    for old in others:
        if old.serial == new.serial or old.key.public_key == new.key.public_key:
            raise PolicyError(f"{path} has the same number or the same key as {old.path.name}")
    return new


def signing_key(keys: Sequence[RootKey], now: float) -> RootKey:
    """The newest key whose time has come. If the older ones were deleted early, the next in line steps in."""
    return next((each for each in reversed(keys) if each.signs_from <= now), keys[0])


def _serial_and_start(path: Path) -> tuple[int, int]:
    try:
        if found := _FILE.fullmatch(path.name):
            start = datetime.strptime(found[2], _MOMENT).replace(tzinfo=UTC).timestamp() if found[2] else 0
            return int(found[1]), int(start)
    except ValueError:
        pass
    raise PolicyError(f"{path}: a root key is named like root-1.pem or root-2-20300131T090000Z.pem")
