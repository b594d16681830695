"""A function's parameters. Plain arguments of plain types pass without pydantic, which is slow to import."""

from __future__ import annotations

import inspect
import types
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial
from inspect import Parameter
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from amla_caps import PolicyError

from .._context import CallContext, current_call
from .._values import Marked
from ._callee import alternatives, default_form, filler_of, resolved, unwrapped
from ._docstrings import docstring_of, read_docstring
from ._frameworks.context import context_of
from ._prepared import Params, Prepared, Schema

if TYPE_CHECKING:
    from ._typed import FunctionModel

_JSON_TYPES: frozenset[type] = frozenset({str, int, float, bool, list, dict, type(None)})
_NO_TYPES: frozenset[type] = frozenset()

# A bound method is a new object each time, so its signature is kept under its function. That takes a second table,
# since the function's own signature has `self` as well.
_OF_FUNCTIONS: WeakKeyDictionary[Any, Signature] = WeakKeyDictionary()
_OF_METHODS: WeakKeyDictionary[Any, Signature] = WeakKeyDictionary()


def signature_of(function: Callable[..., Any]) -> Signature:
    if isinstance(function, types.MethodType):
        cache, key = _OF_METHODS, function.__func__
    elif isinstance(function, types.FunctionType | partial):
        cache, key = _OF_FUNCTIONS, function
    else:
        return Signature(function)
    try:
        return cache[key]
    except KeyError:
        return cache.setdefault(key, Signature(function))
    except TypeError:  # It cannot be weakly referenced.
        return Signature(function)


class Signature:
    def __init__(self, function: Callable[..., Any]) -> None:
        inner, fixed = unwrapped(function)
        self.title: str = getattr(inner, "__qualname__", type(inner).__name__)
        try:
            signature = inspect.signature(function)
        except (TypeError, ValueError):
            raise PolicyError(f"{self.title} has no signature: wrap it in a function") from None
        self._docstring = docstring_of(function)
        self.parameters: dict[str, Parameter] = {}
        """Those that a script may give, with their annotations resolved."""
        self.rest: Any = Parameter.empty
        """The annotation of `**kwargs`, if there are any."""
        self._contexts: dict[str, Callable[[], Any]] = {}
        """Those that the host fills, and with what."""
        for name, parameter in signature.parameters.items():
            # A script must not override what a partial fixes: think of partial(query, tenant="acme").
            if name in fixed or parameter.kind is Parameter.VAR_POSITIONAL:
                continue
            try:
                annotation = resolved(parameter.annotation, inner)
            except Exception as error:
                raise PolicyError(f"{self.title}: cannot resolve the annotation of {name}: {error}") from error
            if parameter.kind is Parameter.VAR_KEYWORD:
                self.rest = annotation
            elif CallContext in alternatives(annotation):
                self._contexts[name] = current_call
            elif framework := filler_of(annotation):
                self._contexts[name] = partial(context_of, framework)
            else:
                self.parameters[name] = parameter.replace(annotation=annotation)
        self.reserved = {*fixed, *self._contexts, *self.parameters}
        """Names that `**kwargs` must not bring."""
        self.result = Any
        with suppress(Exception):  # The result's type only informs the model.
            self.result = resolved(signature.return_annotation, inner)
        self._positional = [each for each in signature.parameters.values() if each.kind is Parameter.POSITIONAL_ONLY]
        self._required = {name for name, each in self.parameters.items() if each.default is Parameter.empty}
        self._optional = {name: each.default for name, each in self.parameters.items() if name not in self._required}
        self._plain = {name: _plain_types(each.annotation) for name, each in self.parameters.items()}
        self._is_direct = not self._contexts and not self._positional
        self._needs_model = any(hasattr(each.default, "default_factory") for each in self.parameters.values())

    @property
    def takes_others(self) -> bool:
        return self.rest is not Parameter.empty

    @cached_property
    def _model(self) -> FunctionModel:
        from ._typed import FunctionModel

        notes = read_docstring(self._docstring).arguments
        return FunctionModel(self.title, self.parameters, self.rest, self.reserved, notes)

    @property
    def schema(self) -> Schema:
        return self._model.schema

    @cached_property
    def returns(self) -> Schema:
        from ._typed import result_schema

        return result_schema(self.result)

    def bind(self, function: Callable[..., Any], params: Params) -> Prepared:
        arguments, defaults = self._as_they_are(params), None
        if arguments is None:
            params, arguments, defaults = self._model.convert(params)
        else:
            params = arguments
            if len(params) < len(self.parameters):
                defaults = {name: default_form(each) for name, each in self._optional.items() if name not in params}
        call = partial(function, **arguments) if self._is_direct else partial(self._call, function, arguments)
        prepared = Prepared((params, call))
        return prepared.with_defaults(defaults) if defaults else prepared

    def _as_they_are(self, params: Params) -> Params | None:
        """The arguments, if each has its type already or is an int for a float. Otherwise None: pydantic decides."""
        if self._needs_model or type(params) is Marked or not self._required <= params.keys():
            return None
        plain, arguments = self._plain, params
        for name, value in params.items():
            accepted = plain.get(name, _NO_TYPES)
            if type(value) not in accepted:
                if type(value) is not int or float not in accepted or abs(value) > 2**53:
                    return None
                arguments = {**arguments, name: float(value)}
        return arguments

    def _call(self, function: Callable[..., Any], arguments: Params) -> Any:
        keywords = arguments | {name: context() for name, context in self._contexts.items()}
        positional = [keywords.pop(each.name, each.default) for each in self._positional]
        return function(*positional, **keywords)


def _plain_types(annotation: Any) -> frozenset[type]:
    """The types of JSON value that this annotation takes unchanged."""
    if annotation is Any:
        return _JSON_TYPES
    options: list[Any] = [dict if each == dict[str, Any] else each for each in alternatives(annotation)]
    plain = [each for each in options if isinstance(each, type) and each in _JSON_TYPES]
    return frozenset(plain) if len(plain) == len(options) else _NO_TYPES
