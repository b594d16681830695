"""What the decision is told, and what it answers."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from .._wire.link import Links
from .._wire.revocation import Revocations


class Trust(NamedTuple):
    """All that a verifier believes. It is replaced whole, so that a call sees one consistent state without a lock."""

    roots: frozenset[bytes]
    audience: str | None
    ledger_id: str | None
    """None if the verifier has no ledger."""
    require_revocations: bool
    lists: Mapping[bytes, Revocations]
    """The newest revocation list of each root."""
    revoked: frozenset[bytes]
    """The link ids of all those lists."""


class Admitted(NamedTuple):
    """A chain that passed steps 1 to 9. Only `chain.admit` makes one."""

    links: Links
    ids: tuple[bytes, ...]
    root: bytes
    starts: int
    """The latest `not_before` of any link."""
    ends: int
    """The earliest expiry of any link."""


class Refusal(NamedTuple):
    """The first step that failed."""

    code: str
    """The code that the specification gives for that step."""
    link: int | None = None
    """The index of the link that it failed for, if it was for one."""
    detail: Any = None
    """What was found, for the message. Nothing is decided from it."""
