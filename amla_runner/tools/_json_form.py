"""The JSON form of converted arguments, which is what the gate judges.

It is read from the very objects that the tool receives, never through their serializers: one that rounds, masks or
excludes a field would show the gate another value than the tool gets. Whatever has no sure form is refused.
"""

from __future__ import annotations

import dataclasses
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from decimal import Decimal
from enum import Enum
from pathlib import PurePath
from typing import Any

from pydantic import AliasChoices, AliasPath, AnyUrl, BaseModel, RootModel, Secret, SecretBytes, SecretStr
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

_MAX_DEPTH = 100
_UNPAIRED = object()
# Their values are immutable, and pydantic writes each as one text.
_TEXT_MODULES = frozenset({"datetime", "uuid", "ipaddress", "re", "pydantic_core"})
# What a subclass's instance holds, whatever its own methods say.
_EXACTLY: dict[type, Callable[[Any], Any]] = {
    str: str.__str__,
    int: int.__int__,
    float: float.__float__,
    Decimal: Decimal,
}

Path = tuple[str | int, ...]


class Unjudgeable(Exception):
    def __init__(self, path: Path, reason: str) -> None:
        self.path = path
        self.reason = reason


def json_form(value: Any, sent: Any, path: Path = ()) -> Any:
    """`sent` is the JSON that `value` was made from, as far as the two can be paired."""
    kind = type(value)
    if kind is str or value is None:
        return value
    if kind is int or kind is float or kind is bool or kind is Decimal:
        if type(sent) is not kind:
            _refuse_coercion(value, sent, path)
        return value
    if len(path) > _MAX_DEPTH:
        raise Unjudgeable(path[:1], "is nested too deeply")
    if isinstance(value, Enum):
        return json_form(value.value, sent, path)
    if isinstance(value, RootModel):
        return json_form(value.root, sent, path)
    if isinstance(value, BaseModel):
        return _model_form(value, sent, path)
    if isinstance(value, Secret | SecretStr | SecretBytes):
        return json_form(value.get_secret_value(), sent, path)
    if dataclasses.is_dataclass(kind):
        return _dataclass_form(value, sent, path)
    if isinstance(value, Mapping):
        return _object_form(((_key_form(key, path), item) for key, item in value.items()), sent, path)
    if isinstance(value, set | frozenset):
        return _set_form(value, path)
    if isinstance(value, list | tuple | deque):
        paired = sent if type(sent) is list and len(sent) == len(value) else [_UNPAIRED] * len(value)
        return [json_form(item, paired[index], (*path, index)) for index, item in enumerate(value)]
    return _leaf_form(value, path)


def _refuse_coercion(value: object, sent: object, path: Path) -> None:
    """Pydantic would read true as 1 and "5" as 5. Text is how an exact Decimal is written, so that stands."""
    if type(value) is bool:
        if type(sent) in (str, int, float):
            raise Unjudgeable(path, "should be true or false")
    elif type(sent) is bool:
        raise Unjudgeable(path, "should be a number, not true or false")
    elif type(sent) is str and type(value) is not Decimal:
        try:
            float(sent)
        except ValueError:
            return  # The tool's own validator has read it, as it might "5k".
        raise Unjudgeable(path, "should be a number, not text")


def _leaf_form(value: Any, path: Path) -> Any:
    for plain, exact in _EXACTLY.items():
        if isinstance(value, plain):
            return exact(value)
    if isinstance(value, bytes | bytearray):
        return value.decode(errors="backslashreplace")
    if isinstance(value, AnyUrl | PurePath):
        return str(value)
    if any(base.__module__.partition(".")[0] in _TEXT_MODULES for base in type(value).__mro__):
        text = to_jsonable_python(value, fallback=lambda unknown: None)
        if type(text) is str:
            return text
    raise Unjudgeable(path, f"becomes a {type(value).__name__}, which cannot be checked against a policy")


def _key_form(key: Any, path: Path) -> str:
    form = json_form(key, _UNPAIRED, path)
    if isinstance(form, list | dict) or form is None:
        raise Unjudgeable(path, "has a key that cannot be checked against a policy")
    return str(form).lower() if type(form) is bool else str(form)


def _object_form(members: Iterable[tuple[str, Any]], sent: Any, path: Path) -> dict[str, Any]:
    form: dict[str, Any] = {}
    paired = sent if type(sent) is dict else {}
    for key, item in members:
        if key in form:
            raise Unjudgeable((*path, key), "is given twice")
        form[key] = json_form(item, paired.get(key, _UNPAIRED), (*path, key))
    return form


def _set_form(members: Iterable[Any], path: Path) -> list[Any]:
    # In one order on every run, since an approval is bound to the form.
    form = [json_form(item, _UNPAIRED, path) for item in members]
    return sorted(form, key=lambda item: (0, item) if type(item) in (int, float, Decimal) else (1, repr(item)))


def _spellings(name: str, field: FieldInfo) -> list[str]:
    """The keys under which a field might be given, the one in its schema first."""
    alias = field.validation_alias
    choices = alias.choices if isinstance(alias, AliasChoices) else [alias]
    keys = [each.path[0] if isinstance(each, AliasPath) and len(each.path) == 1 else each for each in choices]
    return list(dict.fromkeys([*(key for key in keys if isinstance(key, str)), name]))


def public_name(name: str, field: FieldInfo) -> str:
    """A field's name in the schema, and so in policies."""
    return field.validation_alias if type(field.validation_alias) is str else _spellings(name, field)[0]


def _model_form(model: BaseModel, sent: Any, path: Path) -> dict[str, Any]:
    fields, values, supplied = type(model).__pydantic_fields__, vars(model), model.model_fields_set
    by_alias = model.model_config.get("validate_by_alias", True)
    keys = {name: public_name(name, field) if by_alias else name for name, field in fields.items()}
    if type(sent) is dict:
        sent = _under_public_names(sent, fields, keys, path)
    members = [
        (key, values[name])
        for name, key in keys.items()
        if name in supplied or _was_replaced(values[name], fields[name])
    ]
    for key, item in (model.model_extra or {}).items():
        if key in keys or key in keys.values():
            raise Unjudgeable((*path, key), "unknown argument")
        members.append((key, item))
    return _object_form(members, sent, path)


def _was_replaced(value: Any, field: FieldInfo) -> bool:
    """A frozen model's validator sets a field behind pydantic's back."""
    return field.default_factory is None and value is not field.default and bool(value != field.default)


def _under_public_names(
    sent: dict[str, Any], fields: Mapping[str, FieldInfo], keys: dict[str, str], path: Path
) -> dict[str, Any]:
    if not (others := sent.keys() - keys.values()):
        return sent
    renamed = dict(sent)
    for name, field in fields.items():
        for spelling in others.intersection(_spellings(name, field)):
            if keys[name] in renamed:
                raise Unjudgeable((*path, keys[name]), f"is given twice, once as {spelling}")
            renamed[keys[name]] = renamed.pop(spelling, _UNPAIRED)
    return renamed


def _dataclass_form(value: Any, sent: Any, path: Path) -> dict[str, Any]:
    fields = dataclasses.fields(value)
    described: Mapping[str, FieldInfo] = getattr(value, "__pydantic_fields__", None) or {
        field.name: field.default for field in fields if isinstance(field.default, FieldInfo)
    }
    keys = {field.name: field.name for field in fields}
    keys |= {name: public_name(name, field) for name, field in described.items() if name in keys}
    if type(sent) is dict:
        sent = _under_public_names(sent, described, keys, path)
    # A dataclass does not remember what it was given. A field is left out only if it surely was not.
    is_paired = type(sent) is dict and sent.keys() <= set(keys.values())
    members = []
    for field in fields:
        item = getattr(value, field.name, None)
        if not (is_paired and keys[field.name] not in sent and _is_default(item, field)):
            members.append((keys[field.name], item))
    return _object_form(members, sent, path)


def _is_default(item: Any, field: dataclasses.Field[Any]) -> bool:
    if isinstance(field.default, FieldInfo):
        return bool(item == field.default.get_default(call_default_factory=True, validated_data={}))
    return bool(item == (field.default if field.default_factory is dataclasses.MISSING else field.default_factory()))
