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


class Interrupted(BaseException):
    """Carries a framework's own signal, such as LangGraph's `interrupt()`, from a tool or approver to the caller.

    The run ends, and whoever started it gets `error`. A journalled run is suspended, and makes that call again.
    """

    def __init__(self, error: BaseException) -> None:
        super().__init__(error)
        self.error = error


def log_failure(message: str, error: BaseException) -> None:
    """Gives the host's log what the script must not see."""
    import logging

    logging.getLogger("amla_runner").error(message, exc_info=error)
