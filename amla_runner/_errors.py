"""The runner's exceptions."""

from __future__ import annotations


class ToolError(Exception):
    """Raised by a tool to tell the script what went wrong. Of any other exception the script learns nothing."""

    def __init__(self, message: str, *, code: str = "tool_error") -> None:
        super().__init__(message)
        self.code = code


class SandboxError(RuntimeError):
    """The host program's mistake or misfortune, never a script's: a closed sandbox, a damaged file, no memory."""


class CutOff(Exception):
    """Ends a run at once and undoes it. The run's driver turns it into a `Result`, so users never see it."""

    def __init__(self, kind: str, message: str) -> None:
        super().__init__(message)
        self.kind = kind


def log_failure(message: str, error: BaseException) -> None:
    """Gives the host's log what the script must not see."""
    import logging

    logging.getLogger("amla_runner").error(message, exc_info=error)
