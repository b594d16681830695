"""What a chain's links say of their conversations."""

from __future__ import annotations

from .._decide.facts import Admitted


def declared_labels(chain: Admitted) -> tuple[str, ...]:
    return tuple(sorted({label.name for link in chain.links for label in link.grant.labels}))
