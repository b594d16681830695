"""The standard streams, which a script may replace or close."""

import io
import sys

_STANDARD = (("stdin", "r", "strict"), ("stdout", "w", "strict"), ("stderr", "w", "backslashreplace"))


def reset(*, by_line: bool) -> None:
    """Output that a person or a model will see goes out by line, so that a run which is cut off still shows it."""
    for fd, (name, mode, errors) in enumerate(_STANDARD):
        # This comes first, because a wrapper that a script put there closes the stream below it as it is dropped.
        setattr(sys, name, stream := getattr(sys, f"__{name}__"))
        if not is_open(stream):
            stream = open(fd, mode, 1, "utf-8", errors, "\n", closefd=False)  # noqa: SIM115
            setattr(sys, name, stream)
            setattr(sys, f"__{name}__", stream)
    if sys.stdout.line_buffering != by_line:
        sys.stdout.reconfigure(line_buffering=by_line)


def is_open(stream: io.IOBase) -> bool:
    try:
        return not stream.closed
    except (ValueError, AttributeError):
        return False


def flush_standard() -> None:
    for stream in (sys.stdout, sys.__stdout__, sys.stderr, sys.__stderr__):
        if is_open(stream):
            stream.flush()
