"""What a tool returned, as JSON for the script."""

from __future__ import annotations

import json
from collections.abc import ItemsView, Iterator, KeysView, Mapping, ValuesView
from typing import Any

from .._errors import ToolError


def encode_result(value: Any) -> bytes:
    """UTF-8 JSON. Raises `ToolError` with the code "invalid_result" for what JSON cannot hold."""
    try:
        try:
            return _encode(value).encode()
        except TypeError:  # Something in it is not plain.
            return _encode(_plain(value)).encode()
    except ToolError:
        raise
    except UnicodeError as error:
        raise _invalid("text or bytes that are not valid UTF-8") from error
    except Exception as error:
        # Its message may quote the tool's data, so it is for the host's log alone.
        is_float = isinstance(error, ValueError) and str(error).startswith("Out of range float")
        raise _invalid("NaN or an infinity" if is_float else "a value that cannot be written as JSON") from error


def _plain(value: Any) -> Any:
    from pydantic_core import to_jsonable_python

    return to_jsonable_python(value, by_alias=True, inf_nan_mode="constants", fallback=_unknown)


def _unknown(value: Any) -> Any:
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, KeysView | ValuesView | ItemsView | Iterator | range):
        return list(value)
    raise _invalid(f"a value of type {type(value).__name__}")


def _invalid(what: str) -> ToolError:
    return ToolError(f"the tool ran, but its result holds {what}", code="invalid_result")


_encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode
