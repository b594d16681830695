"""What all clients of a gateway have in common, and what each has of its own."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from amla_caps import Authority, SigningKey

from .._context import Lifetime, Owner
from .._errors import CutOff
from .._history.audit import Audit, Trail
from .._limits import Limits
from .._sandbox.labels import declared


class Settings(NamedTuple):
    mode: str
    """"code", "direct" or "both"."""
    description_size: int
    sandbox: dict[str, Any]
    """The keywords for `Sandbox`, but for its authority, tools and approver."""
    audit: Audit | None
    approver_key: SigningKey | None
    """It signs the approvals that a client's user gives, where a rule names its approvers."""
    warn: Callable[[str], None]
    default_language: str = "javascript"

    @property
    def limits(self) -> Limits:
        limits: Limits = self.sandbox["limits"]
        return limits

    def log_changes(self, changes: list[dict[str, Any]]) -> None:
        """They belong to no script and no chain, and are written as a run of their own so that they are sealed."""
        if self.audit is None:
            return
        nobody = Owner(Authority.for_capabilities([]), None, lambda *_: None)
        trail = Trail(self.audit, Lifetime(nobody, self.limits), self.limits.audit)
        for change in changes:
            trail.add("tool", json.dumps(change, separators=(",", ":"))[1:-1])
        trail.end("ok", 0)
        try:
            trail.close()
        except CutOff as failure:
            self.warn(str(failure))


@dataclass
class Holder:
    """One client's authority, which may be replaced while it is served."""

    authority: Authority
    fault: str | None = None
    """Why no call may be made for now."""


def carry_labels(raised: Iterable[str], authority: Authority) -> None:
    """The model still knows what it read under its last chain, so a new chain must not start clean."""
    for name in declared(authority).intersection(raised):
        authority.raise_label(name)
