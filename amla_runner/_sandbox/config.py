"""What a sandbox's runs have in common."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

from .._context import OpenCall
from .._files import Folder
from .._gate.gate import GateConfig

if TYPE_CHECKING:
    from .._history.journal.store import Journal


class Config(NamedTuple):
    """It is fixed when the sandbox is made. A run gets this and the guest, and knows nothing of its `Sandbox`."""

    gate: GateConfig
    folders: Mapping[str, Folder]
    mount_labels: Mapping[str, tuple[str, ...]]
    within: OpenCall | None = None
    """The call that delegated this sandbox, and with which it ends."""
    journal: Journal | None = None
