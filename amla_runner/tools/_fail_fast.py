"""A model's validator that stops at the first wrong element of each collection.

Pydantic otherwise builds an error for every mistake, and a script can make millions of them with one line.
"""

from __future__ import annotations

from typing import Any

from pydantic import VERSION, BaseModel

from .._errors import ToolError

_COLLECTIONS = ("list", "tuple", "set", "frozenset", "dict")
# Under these keys a core schema holds the tool's own data, which may look like a schema.
_DATA = frozenset({"default", "expected", "members", "metadata", "custom_error_context"})
# Pydantic 2.12, to which CrewAI keeps, always uses a nested model's own validator, which does not fail fast.
REACHES_NESTED_MODELS = not VERSION.startswith("2.12.")
MOST_NESTED_VALUES = 20_000


def refuse_if_mistakes_are_dear(schema: dict[str, Any], params: Any) -> None:
    """Limits the size of a call where an error would be built for every wrong value in it."""
    if REACHES_NESTED_MODELS or not _has_collection(schema.get("$defs")):
        return
    if _count(params) > MOST_NESTED_VALUES:
        raise ToolError(
            f"wrong arguments: under pydantic {VERSION}, one call of this tool may hold {MOST_NESTED_VALUES:,} values. "
            "Send them in several calls, or have the host upgrade to pydantic 2.13",
            code="invalid_arguments",
        )


def _has_collection(part: Any) -> bool:
    if type(part) is dict:
        is_collection = part.get("type") == "array" or type(part.get("additionalProperties")) is dict
        return is_collection or _has_collection(list(part.values()))
    return type(part) is list and any(map(_has_collection, part))


def _count(value: Any) -> int:
    within = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return 1 + sum(map(_count, within))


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
