"""What one sandbox may use."""

from __future__ import annotations

from dataclasses import dataclass, fields

_MIB = 1 << 20
_LEAST = {"memory": 16 * _MIB, "shown": 256, "concurrency": 1}
_MOST = {"memory": 4096 * _MIB, "timeout": 10**9, "approval": 10**9}


@dataclass(frozen=True, slots=True, kw_only=True)
class Limits:
    timeout: float = 30
    """Seconds for a run, its tools and timers included."""
    memory: int = 1024 * _MIB
    """Bytes for the whole guest, from 16 MiB to 4 GiB."""
    output: int = _MIB
    """Bytes of stdout and stderr in a run."""
    files: int = 256 * _MIB
    """Bytes of files in all. A mounted folder's own files do not count."""
    entries: int = 100_000
    """Files, folders and links in all."""
    shown: int = 16_000
    """Characters of output in `str(result)`. Longer output is kept in a file."""
    calls: int = 100_000
    """Tool calls in a run, denied ones included."""
    call_size: int = 16 * _MIB
    """Bytes of one call's arguments. A run's calls may have 16 times as much in all."""
    concurrency: int = 64
    """Tools that are running at once. Further calls wait their turn. It also bounds abandoned threads."""
    approval: float = 300
    """Seconds that a run may spend waiting for approvals without that counting towards `timeout`."""
    audit: int = 128 * _MIB
    """Bytes that a run may add to the audit log. Once it has passed this, its next call ends it."""
    recording: int = 128 * _MIB
    """Bytes that a run may add to the recording. Once it has passed this, it is ended."""

    def __post_init__(self) -> None:
        for field in fields(self):
            value, in_seconds = getattr(self, field.name), field.type == "float"
            if isinstance(value, bool) or not isinstance(value, (int, float) if in_seconds else int):
                raise TypeError(f"Limits.{field.name} must be a {'' if in_seconds else 'whole '}number, not {value!r}")
            least, most = _LEAST.get(field.name, 0), _MOST.get(field.name, 1 << 60)
            if not least <= value <= most or (field.name == "timeout" and value == 0):
                span = f"above 0 and at most {most:,}" if field.name == "timeout" else f"from {least:,} to {most:,}"
                raise ValueError(f"Limits.{field.name} must be {span}, not {value!r}")


DEFAULT_LIMITS = Limits()
