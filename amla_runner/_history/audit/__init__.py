"""The audit log (specs/audit.md)."""

from .trail import Audit, Trail

__all__ = ["Audit", "Trail"]
