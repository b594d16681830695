"""Reads the options that everything with a gate takes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

from amla_caps import Authority, PolicyError, SigningKey

if TYPE_CHECKING:
    from amla_caps._api.checks import Check
    from amla_caps._author.entries import Policy
    from amla_caps._wire.text import StrPath

    from .._history.audit import Audit

CHECKS_ARE_THE_VERIFIERS = "checks= does not go with authority=, which has its verifier's: pass Verifier(checks=...)"


def read_authority(
    authority: Authority | None, capabilities: Policy | None, checks: Mapping[str, Check] | None, taker: str
) -> Authority:
    if capabilities is not None and authority is None:
        return Authority.for_capabilities(capabilities, checks=checks)
    if capabilities is not None or authority is None:
        raise PolicyError(f"{taker} takes exactly one of authority= and capabilities=")
    if checks is not None:
        raise PolicyError(CHECKS_ARE_THE_VERIFIERS)
    if not isinstance(authority, Authority):
        raise PolicyError(f"authority= takes what Verifier.verify returns, not a {type(authority).__name__}")
    return authority


def read_audit(
    audit: StrPath | Callable[[dict[str, Any]], object] | None, key: SigningKey | None, redact: Iterable[str]
) -> tuple[Audit | None, frozenset[str]]:
    """The log, if there is one, and the names of the arguments that are hidden from it and from denials."""
    hidden = frozenset([redact] if isinstance(redact, str) else redact)
    if any(not name or "/" in name for name in hidden):
        raise PolicyError("redact= takes arguments' own names, such as 'password', which it hides at any depth")
    if audit is None and key is None:
        return None, hidden
    from .._history.audit import Audit

    return Audit(audit, key, hidden), hidden
