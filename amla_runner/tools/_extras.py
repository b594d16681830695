"""Optional packages."""

from __future__ import annotations

import importlib


def require(module: str, extra: str) -> None:
    """Imports `module`, or says how to install it."""
    try:
        importlib.import_module(module)
    except ModuleNotFoundError as error:
        if not f"{module}.".startswith(f"{error.name}."):
            raise  # It is installed, and broken.
        message = f'this needs {module}, from the {extra} extra: in a clone of amla, run pip install ".[{extra}]"'
        raise ModuleNotFoundError(message, name=error.name) from None
