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
    quota: int
    """How many rows the ledger gives a conversation's sources, and a caller's counters under one `by`."""
    require_revocations: bool
    lists: Mapping[bytes, Revocations]
    """The newest revocation list of each root."""
    revoked: frozenset[bytes]
    """The link ids of all those lists."""


class Admitted(NamedTuple):
    """A chain that passed steps 1 to 9. Only `chain.admit` makes one."""

    links: Links
    ids: tuple[bytes, ...]
    """Those whose revocation ends the chain: link by link, its original's or its lasting id, and then its own."""
    root: bytes
    starts: int
    """The latest `not_before` of any link."""
    ends: int
    """The earliest expiry of any link."""
    former: tuple[bytes, ...] = ()
    """The last link of each chain that its holder has replaced with this renewal. Their approvals still count."""


class Question(NamedTuple):
    """What a test must be told about a value: by the verifier's own check, or by the ledger's rows of a source."""

    operator: int
    name: str
    link: int | None
    """The link that declares the source. None for a check."""
    value: str
    """The value's `repr`, under which its answer is filed."""


Answers = Mapping[Question, bool]
"""A question that has no answer here leaves its test in doubt. A source that no tool fills is never asked."""


class Refusal(NamedTuple):
    """The first step that failed."""

    code: str
    """The code that the specification gives for that step."""
    link: int | None = None
    """The index of the link that it failed for, if it was for one."""
    detail: Any = None
    """What was found, for the message. Nothing is decided from it."""
