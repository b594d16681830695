"""A model's validator that stops at the first wrong element of each collection.

Pydantic otherwise builds an error for every mistake, and a script can make millions of them with one line.
"""

from __future__ import annotations

from typing import Any

from pydantic import BaseModel

_COLLECTIONS = ("list", "tuple", "set", "frozenset", "dict")
# Under these keys a core schema holds the tool's own data, which may look like a schema.
_DATA = frozenset({"default", "expected", "members", "metadata", "custom_error_context"})


def fail_fast_validator(model: type[BaseModel]) -> Any:
    """It makes the same values as the model's own."""
    model.model_rebuild()
    schema = _failing_fast(model.__pydantic_core_schema__)

    class Holder(BaseModel, defer_build=True):
        @classmethod
        def __get_pydantic_core_schema__(cls, source: Any, handler: Any) -> Any:
            return schema

    # Only a forced rebuild makes new validators for the models within, instead of using those that they have.
    Holder.model_rebuild(force=True)
    return Holder.__pydantic_validator__


def _failing_fast(part: Any) -> Any:
    if type(part) in (list, tuple):
        return type(part)(map(_failing_fast, part))
    if type(part) is not dict:
        return part
    is_schema = type(part.get("type")) is str
    copy = {key: item if is_schema and key in _DATA else _failing_fast(item) for key, item in part.items()}
    return copy | {"fail_fast": True} if is_schema and part["type"] in _COLLECTIONS else copy
