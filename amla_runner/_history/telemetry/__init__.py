"""OpenTelemetry's spans and counters (docs/telemetry.md).

Only a program that has imported OpenTelemetry can have given it somewhere to send them. So until one has, nothing
here imports it, and a run has no `Spans`.
"""

from __future__ import annotations

import sys
from collections.abc import Collection
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ..._context import Lifetime
    from .spans import Spans


def begin_spans(run: Lifetime, language: str | None, tools: Collection[str], redact: Collection[str]) -> Spans | None:
    """Call it in the caller's context, before the audit log is told of the run. With no script, `language` is None."""
    if "opentelemetry.context" not in sys.modules:
        return None
    from .spans import Spans, is_listened_to

    return Spans(run, language, tools, redact) if is_listened_to() else None
