"""What a tool returned or raised, as the script gets it."""

from __future__ import annotations

import copy
import dataclasses
import json
from collections import deque
from collections.abc import ItemsView, Iterator, KeysView, Mapping, ValuesView
from enum import Enum
from typing import Any

from .._errors import ToolError
from .._values import Marker

_SCALARS = frozenset({str, int, float, bool, type(None)})
_COLLECTIONS = (list, tuple, set, frozenset, deque, KeysView, ValuesView, ItemsView, Iterator)


def code_of(error: Exception) -> str:
    """The error's code as text. A tool may have given an HTTP status, an Enum or None."""
    code = getattr(error, "code", None)
    if isinstance(code, Enum):
        code = code.value if isinstance(code.value, str | int) else code.name
    return "tool_error" if code is None else str(code)


def encode_result(value: Any) -> bytes:
    """UTF-8 JSON, with its bytes marked. Raises `ToolError` with the code "invalid_result" for what has no JSON."""
    try:
        try:
            return _encode(value).encode()
        except TypeError:  # Something in it is not one of JSON's own types.
            return _encode_with_bytes(value).encode()
    except ToolError:
        raise
    except UnicodeError as error:
        raise _invalid("text that is not valid UTF-8, or bytes in a place where they cannot be sent") from error
    except Exception as error:
        # Its message may quote the tool's data, so it is for the host's log alone.
        is_float = isinstance(error, ValueError) and str(error).startswith("Out of range float")
        raise _invalid("NaN or an infinity" if is_float else "a value that cannot be written as JSON") from error


def _encode_with_bytes(value: Any) -> str:
    marker = Marker()
    if isinstance(value, bytes | bytearray) and (text := _text(value)) is not None:
        value = marker.of_text(text)
    return marker.appended_to(_encode(_plain(_with_marks(value, marker))))


def _with_marks(value: Any, marker: Marker) -> Any:
    """A copy in which bytes are marked, unless they are UTF-8 and so go as text. A memoryview is always marked."""
    if type(value) in _SCALARS:
        return value
    if isinstance(value, memoryview) or (isinstance(value, bytes | bytearray) and _text(value) is None):
        return marker.of_bytes(value)
    if hasattr(value, "__pydantic_serializer__") or dataclasses.is_dataclass(value):
        return _record_with_marks(value, marker)
    if isinstance(value, Mapping):
        return {key: _with_marks(item, marker) for key, item in value.items()}
    if isinstance(value, _COLLECTIONS):
        return [_with_marks(item, marker) for item in value]
    return value


def _record_with_marks(record: Any, marker: Marker) -> Any:
    """A model or a dataclass. Its own serializers still write it, since they may hide a field."""
    try:
        return _plain(record)
    except Exception:  # If bytes were not the cause, writing the copy fails in the same way.
        is_dataclass = dataclasses.is_dataclass(record)
        names = [field.name for field in dataclasses.fields(record)] if is_dataclass else list(vars(record))
        # The attempt may have used up part of an iterator, and what is left must not pass for the whole.
        if any(isinstance(getattr(record, name), Iterator) for name in names):
            raise
    marked = copy.copy(record)
    for name in names:
        object.__setattr__(marked, name, _field_with_marks(getattr(record, name), marker))
    return marked


def _field_with_marks(value: Any, marker: Marker) -> Any:
    """Like `_with_marks`, but everything keeps the type that the field's serializer expects."""
    if isinstance(value, bytes | bytearray):
        return value if _text(value) is not None else marker.of_bytes(value).encode()
    if type(value) in (list, tuple, set, frozenset):
        return type(value)(_field_with_marks(item, marker) for item in value)
    if type(value) is dict:
        return {key: _field_with_marks(item, marker) for key, item in value.items()}
    if hasattr(value, "__pydantic_serializer__") or dataclasses.is_dataclass(value):
        marked = _record_with_marks(value, marker)
        return marked if type(marked) is type(value) else value
    return marker.of_bytes(value) if isinstance(value, memoryview) else value


def _text(data: bytes | bytearray) -> str | None:
    try:
        return data.decode()
    except UnicodeDecodeError:
        return None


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
