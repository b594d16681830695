"""Typed arguments, converted by pydantic."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from enum import Enum
from functools import cached_property, partial
from inspect import Parameter
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError, create_model
from pydantic.fields import FieldInfo
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import to_json

from amla_caps import PolicyError

from ._json_form import Unjudgeable, json_form, public_name
from ._mistakes import Mistake, wrong_arguments

if TYPE_CHECKING:
    from ._signature import Signature
    from ._tool import Params, Prepared, Schema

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
        judged, instance = self._validate(params)
        if given := [key for name, key in self._withheld.items() if name in instance.model_fields_set]:
            raise wrong_arguments([Mistake((key,), "unknown argument") for key in given], self.schema)
        return judged, partial(function, **dict(instance))

    def _validate(self, params: Params) -> tuple[Params, BaseModel]:
        try:
            # As JSON, so that a strict model still reads a date from text.
            instance = self._model.model_validate_json(to_json(params), extra="forbid")
            judged = json_form(instance, params)
        except ValidationError as error:
            raise wrong_arguments(map(_mistake, error.errors(include_url=False)), self.schema) from None
        except Unjudgeable as error:
            raise wrong_arguments([_located(error.path, error.reason)], self.schema) from None
        if type(judged) is not dict:
            raise PolicyError(f"{self._model.__name__} does not describe an object of named arguments")
        return judged, instance


class FunctionModel(ModelParameters):
    """A function's signature as a model. Fields are numbered, since a parameter may have a name that no field can."""

    def __init__(self, signature: Signature) -> None:
        self._parameters = {f"amla_field_{index}": each for index, each in enumerate(signature.parameters.values())}
        self._notes, self._reserved, self._rest = signature.notes, signature.reserved, signature.rest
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
            raise PolicyError(f"{signature.title}: pydantic cannot read its annotations: {error}") from error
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

    def convert(self, params: Params) -> tuple[Params, Params]:
        """The arguments as the gate judges them, and as the function receives them."""
        if self._rest is not Parameter.empty:
            rest = {name: value for name, value in params.items() if name not in self._known}
            if taken := sorted(rest.keys() & self._reserved):
                raise wrong_arguments([Mistake((name,), "unknown argument") for name in taken], self.schema)
            params = {name: value for name, value in params.items() if name not in rest} | {_REST: rest}
        judged, instance = self._validate(params)
        values, supplied = vars(instance), instance.model_fields_set
        arguments = {
            each.name: values[field]
            for field, each in self._parameters.items()
            if field in supplied or each.default is Parameter.empty or isinstance(each.default, FieldInfo)
        }
        if self._rest is not Parameter.empty:
            arguments |= values["amla_rest"]
            more = judged.pop(_REST)
            judged |= more
        return judged, arguments


def _default(parameter: Parameter) -> Any:
    default = parameter.default
    if default is Parameter.empty:
        return Field()
    if default is None or isinstance(default, str | int | float | Enum | FieldInfo):
        return default
    # The function applies its own default. Pydantic would copy it, and not every object can be copied.
    return Field(default_factory=lambda: None)


def _mistake(error: Any) -> Mistake:
    if error["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
        return _located(error["loc"], "unknown argument")
    if error["type"] == "missing":
        return _located(error["loc"], "required")
    return _located(error["loc"], error["msg"].replace("Input should", "should", 1))


def _located(path: Iterable[str | int], reason: str) -> Mistake:
    return Mistake(tuple(step for step in path if step != _REST), reason)
