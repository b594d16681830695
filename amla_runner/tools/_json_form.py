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
from itertools import repeat
from pathlib import PurePath
from typing import Any

from pydantic import AliasChoices, AliasPath, AnyUrl, BaseModel, RootModel, Secret, SecretBytes, SecretStr
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from .._values import ROUNDED, Path, Rounded, bytes_form, with_leaves
from ._prepared import UNKNOWN

_MAX_DEPTH = 100
# In place of what was sent, where a value cannot be paired with it.
_UNPAIRED = object()
# In place of what was sent, within a default. There every field of a model counts, since the script gave none.
_OMITTED = object()
# The values of these modules are immutable, and pydantic writes each as one text.
_TEXT_MODULES = frozenset({"datetime", "uuid", "ipaddress", "re", "pydantic_core"})
# These give the value that an instance of a subclass really holds, whatever its own methods say.
_EXACTLY: dict[type, Callable[[Any], Any]] = {
    str: str.__str__,
    int: int.__int__,
    float: float.__float__,
    Decimal: Decimal,
}

Members = Iterable[tuple[str, Any]]
Forms = tuple[Any, Any]
"""The form of what was given, and a tree of the defaults for what was left out within it, or None."""


class Unjudgeable(Exception):
    def __init__(self, path: Path, reason: str) -> None:
        self.path = path
        self.reason = reason


def json_form(value: Any, sent: Any, path: Path = ()) -> Forms:
    """`sent` is the JSON that `value` was made from, as far as the two can be paired."""
    kind = type(value)
    if value is None or (kind is str and type(sent) is not bytes):
        return value, None
    if kind is int or kind is float or kind is bool or kind is Decimal or kind is str:
        if type(sent) is not kind:
            _refuse_coercion(value, sent, path)
        return value, None
    if len(path) > _MAX_DEPTH:
        raise Unjudgeable(path[:1], "is nested too deeply")
    if isinstance(value, Enum):
        return json_form(value.value, sent, path)
    if isinstance(value, RootModel):
        return json_form(value.root, sent, path)
    if isinstance(value, BaseModel):
        return _model_form(value, sent, path)
    if isinstance(value, Secret | SecretStr | SecretBytes):
        # A denial would show a secret default to the script.
        return (UNKNOWN, None) if sent is _OMITTED else json_form(value.get_secret_value(), sent, path)
    if dataclasses.is_dataclass(kind):
        return _dataclass_form(value, sent, path)
    if isinstance(value, Mapping):
        return _object_form(((_key_form(key, path), item) for key, item in value.items()), (), sent, path)
    if isinstance(value, set | frozenset):
        return _set_form(value, sent, path)
    if isinstance(value, list | tuple | deque):
        paired = sent if type(sent) is list and len(sent) == len(value) else repeat(_unpaired(sent))
        return _list_form(
            json_form(item, was, (*path, index)) for index, (item, was) in enumerate(zip(value, paired, strict=False))
        )
    return _leaf_form(value, path), None


def form_as_it_stands(value: Any) -> Forms:
    """For values that somebody else has converted, so that what was sent is not known."""
    return json_form(value, _UNPAIRED)


def whole_form(default: Any, path: Path = ()) -> Any:
    """The form of a default, or `UNKNOWN` if it has no sure one."""
    try:
        return json_form(default, _OMITTED, path)[0]
    except Unjudgeable:
        return UNKNOWN


def refuse_rounded(form: Any, sent: Any) -> None:
    """Looks for an integer that was made of a rounded Number in a place that cannot be paired, such as a set."""
    rounded: set[int] = set()

    def note(leaf: Any, path: Path) -> None:
        if type(leaf) is Rounded:
            rounded.add(int(leaf))

    def refuse(leaf: Any, path: Path) -> None:
        if type(leaf) is int and leaf in rounded:
            raise Unjudgeable(path, ROUNDED)

    with_leaves(sent, note)
    if rounded:
        with_leaves(form, refuse)


def _unpaired(sent: Any) -> object:
    return _OMITTED if sent is _OMITTED else _UNPAIRED


def _refuse_coercion(value: object, sent: object, path: Path) -> None:
    """Pydantic would read true as 1 and "5" as 5. Text is how an exact Decimal is written, so that stands."""
    if type(sent) is bytes:
        raise Unjudgeable(path, "should not be bytes")
    if type(value) is int and isinstance(sent, float) and abs(sent) >= 2**53:
        raise Unjudgeable(path, ROUNDED)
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
    if type(value) is Rounded:  # No annotation has made a float of it, so the tool may take it for an integer.
        raise Unjudgeable(path, ROUNDED)
    for plain, exact in _EXACTLY.items():
        if isinstance(value, plain):
            return exact(value)
    if isinstance(value, bytes | bytearray):
        return bytes_form(value)
    if isinstance(value, AnyUrl | PurePath):
        return str(value)
    if any(base.__module__.partition(".")[0] in _TEXT_MODULES for base in type(value).__mro__):
        text = to_jsonable_python(value, fallback=lambda unknown: None)
        if type(text) is str:
            return text
    raise Unjudgeable(path, f"becomes a {type(value).__name__}, which cannot be checked against a policy")


def _key_form(key: Any, path: Path) -> str:
    form, _ = json_form(key, _UNPAIRED, path)
    if isinstance(form, list | dict) or form is None:
        raise Unjudgeable(path, "has a key that cannot be checked against a policy")
    return str(form).lower() if type(form) is bool else str(form)


def _object_form(given: Members, omitted: Members, sent: Any, path: Path) -> Forms:
    form: dict[str, Any] = {}
    defaults = {key: whole_form(item, (*path, key)) for key, item in omitted}
    paired, unpaired = sent if isinstance(sent, dict) else {}, _unpaired(sent)
    for key, item in given:
        if key in form:
            raise Unjudgeable((*path, key), "is given twice")
        form[key], within = json_form(item, paired.get(key, unpaired), (*path, key))
        if within:
            defaults[key] = within
    return (form | defaults, None) if sent is _OMITTED else (form, defaults or None)


def _list_form(elements: Iterable[Forms]) -> Forms:
    form, defaults = [], []
    for item, within in elements:
        form.append(item)
        defaults.append(within)
    return form, [within or {} for within in defaults] if any(defaults) else None


def _set_form(members: Iterable[Any], sent: Any, path: Path) -> Forms:
    elements = [json_form(item, _unpaired(sent), path) for item in members]
    # They are sorted, since an approval is bound to the form, which must be the same on every run.
    elements.sort(key=lambda each: (0, each[0]) if type(each[0]) in (int, float, Decimal) else (1, repr(each[0])))
    return _list_form(elements)


def _spellings(name: str, field: FieldInfo) -> list[str]:
    """The keys under which a field might be given, the one in its schema first."""
    alias = field.validation_alias
    choices = alias.choices if isinstance(alias, AliasChoices) else [alias]
    keys = [each.path[0] if isinstance(each, AliasPath) and len(each.path) == 1 else each for each in choices]
    return list(dict.fromkeys([*(key for key in keys if isinstance(key, str)), name]))


def public_name(name: str, field: FieldInfo) -> str:
    """A field's name in the schema, and so in policies."""
    return field.validation_alias if type(field.validation_alias) is str else _spellings(name, field)[0]


def _model_form(model: BaseModel, sent: Any, path: Path) -> Forms:
    fields, values, supplied = type(model).__pydantic_fields__, vars(model), model.model_fields_set
    by_alias = model.model_config.get("validate_by_alias", True)
    keys = {name: public_name(name, field) if by_alias else name for name, field in fields.items()}
    if isinstance(sent, dict):
        sent = _under_public_names(sent, fields, keys, path)
    given: list[tuple[str, Any]] = []
    omitted: list[tuple[str, Any]] = []
    for name, key in keys.items():
        is_given = name in supplied or _was_replaced(values[name], fields[name])
        (given if is_given else omitted).append((key, values[name]))
    for key, item in (model.model_extra or {}).items():
        if key in keys or key in keys.values():
            raise Unjudgeable((*path, key), "unknown argument")
        given.append((key, item))
    return _object_form(given, omitted, sent, path)


def _was_replaced(value: Any, field: FieldInfo) -> bool:
    """Whether a validator has set the field without pydantic's noticing, as it must in a frozen model."""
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


def _dataclass_form(value: Any, sent: Any, path: Path) -> Forms:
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
    given: list[tuple[str, Any]] = []
    omitted: list[tuple[str, Any]] = []
    for field in fields:
        item = getattr(value, field.name, None)
        is_omitted = is_paired and keys[field.name] not in sent and _may_be_default(item, field)
        (omitted if is_omitted else given).append((keys[field.name], item))
    # An InitVar goes to the constructor and is not kept, so it is judged as it was sent.
    for name, field in value.__dataclass_fields__.items():
        if name not in keys and type(sent) is dict and name in sent:
            given.append((name, sent[name]))
        elif name not in keys and "InitVar" in str(field.type):
            omitted.append((name, field.default if type(sent) is dict else UNKNOWN))
    return _object_form(given, omitted, sent, path)


def _may_be_default(item: Any, field: dataclasses.Field[Any]) -> bool:
    """A factory is not called again to compare, since it may count, or give another value each time."""
    if isinstance(field.default, FieldInfo):
        return not _was_replaced(item, field.default)
    return field.default_factory is not dataclasses.MISSING or bool(item == field.default)
