"""Typed arguments, converted by pydantic."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping
from enum import Enum
from functools import cached_property, partial
from inspect import Parameter
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError, create_model
from pydantic.fields import FieldInfo
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import from_json, to_json

from amla_caps import PolicyError

from .._values import Marked, copied
from ._fail_fast import fail_fast_validator, refuse_if_mistakes_are_dear
from ._hashes import refuse_equal_hashes
from ._json_form import Unjudgeable, json_form, public_name, refuse_rounded, whole_form
from ._mistakes import Mistake, wrong_arguments
from ._prepared import Params, Prepared, Schema
from ._unions import count_repeats, has_named_union

# Arguments of more bytes than this are validated in a way that keeps a refusal cheap.
_LARGE = 64 * 1024
# An argument that is checked over again counts as larger, because each check may give errors of its own.
_FEW_REPEATS = 10
# Pydantic lists its errors all together or not at all, at about a kilobyte each.
_MOST_LISTED = 20_000
# The field that carries a function's **kwargs through validation.
_REST = "**"


class _Schemas(GenerateJsonSchema):
    ignored_warning_kinds = {"skipped-choice", "non-serializable-default", "skipped-discriminator"}  # noqa: RUF012

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def handle_invalid_for_json_schema(self, schema: Any, error_info: str) -> Schema:
        return {}

    def decimal_schema(self, schema: Any) -> Schema:
        # Pydantic adds a long regular expression, which tells a model nothing.
        if self.mode == "serialization":
            return {"type": "string", "format": "decimal"}
        return {"anyOf": [{"type": "number"}, {"type": "string", "format": "decimal"}]}


def result_schema(annotation: Any) -> Schema:
    try:
        return TypeAdapter(annotation).json_schema(mode="serialization", schema_generator=_Schemas)
    except Exception:  # It only informs the model, so a type that pydantic does not know is merely unknown.
        return {}


class ModelParameters:
    """Arguments that a pydantic model describes. The function receives the model's fields as keywords."""

    def __init__(self, model: type[BaseModel], withheld: Iterable[str] = ()) -> None:
        """`withheld` are optional fields that a script neither sees nor may give."""
        self._model = model
        self._withheld = {name: public_name(name, model.model_fields[name]) for name in withheld}

    @cached_property
    def schema(self) -> Schema:
        try:
            schema = self._model.model_json_schema(schema_generator=_Schemas)
        except Exception as error:
            raise PolicyError(f"{self._model.__name__} has no JSON Schema: {error}") from error
        if "$ref" in schema:  # The model refers to itself.
            schema |= schema["$defs"][schema.pop("$ref").rpartition("/")[2]]
        hidden = {_REST, *self._withheld.values()}
        properties = {name: each for name, each in schema.get("properties", {}).items() if name not in hidden}
        kept: Schema = {key: schema[key] for key in ("required", "$defs") if key in schema}
        return {"type": "object", "properties": properties, **kept, "additionalProperties": False}

    def bind(self, function: Callable[..., Any], params: Params) -> Prepared:
        judged, defaults, instance = self._validate(params)
        if given := [key for name, key in self._withheld.items() if name in instance.model_fields_set]:
            raise wrong_arguments([Mistake((key,), "unknown argument") for key in given], self.schema)
        for key in self._withheld.values():
            defaults.pop(key, None)
        return Prepared((judged, partial(function, **dict(instance)))).with_defaults(defaults)

    def _validate(self, params: Params) -> tuple[Params, Params, BaseModel]:
        """The JSON form of what was given, that of the defaults, and the model that holds both."""
        try:
            instance = self._instance(params)
            judged, defaults = json_form(instance, params)
            if type(params) is Marked:
                refuse_rounded(judged, params)
        except ValidationError as error:
            raise wrong_arguments(_mistakes(error), self.schema) from None
        except Unjudgeable as error:
            raise wrong_arguments([_located(error.path, error.reason)], self.schema) from None
        if type(judged) is not dict:
            raise PolicyError(f"{self._model.__name__} does not describe an object of named arguments")
        return judged, defaults or {}, instance

    def _instance(self, params: Params) -> Any:
        repeats = count_repeats(self._model.__pydantic_core_schema__, params) if self._may_repeat else 0
        if type(params) is Marked:
            # JSON cannot hold bytes. A strict model would refuse a date as text here, so strictness is left to
            # `json_form`. The copy keeps a validator from altering what the result is compared with.
            self._refuse_if_dear(params)
            return self._fail_fast.validate_python(copied(params), strict=False, extra="forbid")
        # The arguments are validated as JSON, so that a strict model still reads a date from text.
        text = to_json(params)
        if len(text) * (1 + repeats // _FEW_REPEATS) <= _LARGE:
            return self._model.model_validate_json(text, extra="forbid")
        self._refuse_if_dear(params)
        # An error about JSON holds its own copy of the object that it is about, and one about Python's values does
        # not. So mistakes are looked for in those first.
        self._fail_fast.validate_python(from_json(text), strict=False, extra="forbid")
        return self._fail_fast.validate_json(text, extra="forbid")

    def _refuse_if_dear(self, params: Params) -> None:
        refuse_if_mistakes_are_dear(self.schema, params)
        refuse_equal_hashes(params)

    @cached_property
    def _may_repeat(self) -> bool:
        self._model.model_rebuild()
        return has_named_union(self._model.__pydantic_core_schema__)

    @cached_property
    def _fail_fast(self) -> Any:
        return fail_fast_validator(self._model)


class FunctionModel(ModelParameters):
    """A function's signature as a model. Fields are numbered, since a parameter may have a name that no field can."""

    def __init__(
        self,
        title: str,
        parameters: Mapping[str, Parameter],
        rest: Any,
        reserved: Collection[str],
        notes: Mapping[str, str],
    ) -> None:
        """`rest` is the annotation of `**kwargs`, `reserved` the names that they must not bring."""
        self._parameters = {f"amla_field_{index}": each for index, each in enumerate(parameters.values())}
        self._notes, self._reserved, self._rest = notes, set(reserved), rest
        aliases = {field: each.name for field, each in self._parameters.items()} | {"amla_rest": _REST}
        fields: dict[str, Any] = {field: (each.annotation, _default(each)) for field, each in self._parameters.items()}
        if self._rest is not Parameter.empty:
            fields["amla_rest"] = (dict[str, self._rest], Field(default_factory=dict))  # type: ignore[name-defined]
        # The generator is also asked about the fields of plain dataclasses within.
        config = ConfigDict(alias_generator=lambda field: aliases.get(field, field), arbitrary_types_allowed=True)
        try:
            model = create_model("Arguments", __config__=config, **fields)
            model.model_rebuild()
        except Exception as error:
            raise PolicyError(f"{title}: pydantic cannot read its annotations: {error}") from error
        super().__init__(model)
        self._public = {field: public_name(field, model.model_fields[field]) for field in self._parameters}
        self._known = frozenset(self._public.values())

    @cached_property
    def schema(self) -> Schema:
        schema = super().schema
        for field, parameter in self._parameters.items():
            if (note := self._notes.get(parameter.name)) and self._public[field] in schema["properties"]:
                schema["properties"][self._public[field]].setdefault("description", note)
        if self._rest is not Parameter.empty:
            whole = self._model.model_json_schema(schema_generator=_Schemas)
            schema["additionalProperties"] = whole["properties"][_REST].get("additionalProperties", True)
        return schema

    def convert(self, params: Params) -> tuple[Params, Params, Params]:
        """The arguments as the gate judges them and as the function receives them, and the defaults to judge."""
        if self._rest is not Parameter.empty:
            rest = {name: value for name, value in params.items() if name not in self._known}
            if taken := sorted(rest.keys() & self._reserved):
                raise wrong_arguments([Mistake((name,), "unknown argument") for name in taken], self.schema)
            named = {name: value for name, value in params.items() if name not in rest}
            params = type(params)(named | {_REST: rest})
        judged, defaults, instance = self._validate(params)
        values, arguments = vars(instance), {}
        for field, each in self._parameters.items():
            key = self._public[field]
            if key in judged or each.default is Parameter.empty or isinstance(each.default, FieldInfo):
                arguments[each.name] = values[field]
            else:
                defaults[key] = whole_form(each.default)
        if self._rest is not Parameter.empty:
            arguments |= values["amla_rest"]
            more, within = judged.pop(_REST), defaults.pop(_REST, {})
            judged, defaults = judged | more, defaults | within
        return judged, arguments, defaults


def _default(parameter: Parameter) -> Any:
    default = parameter.default
    if default is Parameter.empty:
        return Field()
    if default is None or isinstance(default, str | int | float | Enum | FieldInfo):
        return default
    # The function applies its own default. Pydantic would copy it, and not every object can be copied.
    return Field(default_factory=lambda: None)


def _mistakes(error: ValidationError) -> Iterable[Mistake]:
    if error.error_count() > _MOST_LISTED:
        return [Mistake((), f"{error.error_count():,} keys are unknown or wrong")]
    return map(_mistake, error.errors(include_url=False, include_input=False))


def _mistake(error: Any) -> Mistake:
    if error["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
        return _located(error["loc"], "unknown argument")
    if error["type"] == "missing":
        return _located(error["loc"], "required")
    return _located(error["loc"], error["msg"].replace("Input should", "should", 1))


def _located(path: Iterable[str | int], reason: str) -> Mistake:
    return Mistake(tuple(step for step in path if step != _REST), reason)
