"""Tools from the user's own Python, for `--tools`."""

from __future__ import annotations

import importlib
import importlib.util
import os
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from ..tools import Tool
from ._terminal import UsageError


def load_tools(source: str) -> Any:
    """What `tools=` takes, from "module" or "file.py", with ":attribute" if wanted.

    Without an attribute it is the module's `TOOLS`, else what its `__all__` names, else the public functions that it
    defines itself, and its `Tool`s.
    """
    place, colon, attribute = source.rpartition(":")
    if not colon or not attribute.isidentifier():  # The colon may be a Windows drive's.
        place, attribute = source, ""
    module = _load(place)
    if attribute:
        if not hasattr(module, attribute):
            raise UsageError(f"{place} has no attribute {attribute}")
        return getattr(module, attribute)
    if hasattr(module, "TOOLS"):
        return module.TOOLS
    exported = getattr(module, "__all__", None)
    tools: list[Any] = []
    for name, value in vars(module).items():
        if name.startswith("_") if exported is None else name not in exported:
            continue
        # An imported function, such as shutil's rmtree, is not offered unless __all__ says so.
        is_own = exported is not None or getattr(value, "__module__", None) == module.__name__
        if isinstance(value, Tool):
            tools.append(value)
        elif is_own and callable(value) and not isinstance(value, type):
            tools.append({name: value})
    if not tools:
        raise UsageError(f"{place} has no tools: define public functions in it, or a list named TOOLS")
    return tools


def _load(place: str) -> ModuleType:
    is_file = place.endswith(".py") or "/" in place or os.sep in place
    if is_file and not os.path.isfile(place):
        raise UsageError(f"{place}: no such file")
    # As under `python file.py` and `python -m module`, its neighbours can be imported. Last, so that they hide nothing.
    sys.path.append(str(Path(place).resolve().parent) if is_file else os.getcwd())
    try:
        return _load_file(Path(place)) if is_file else importlib.import_module(place)
    except (Exception, SystemExit) as error:
        raise UsageError(f"cannot load tools from {place}: {type(error).__name__}: {error}{_line(error)}") from None


def _load_file(path: Path) -> ModuleType:
    name = f"_amla_tools_{path.stem}"
    spec = importlib.util.spec_from_file_location(name, path)
    if spec is None or spec.loader is None:
        raise ImportError("it is not a Python file")
    # Dataclasses and pydantic look their module up by name.
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _line(error: BaseException) -> str:
    import traceback

    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.name == "<module>"]
    return f" ({frames[-1].filename}, line {frames[-1].lineno})" if frames else ""
