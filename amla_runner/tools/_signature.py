"""A function's parameters. Plain arguments of plain types pass without pydantic, which is slow to import."""

from __future__ import annotations

import inspect
import sys
import types
import typing
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial
from inspect import Parameter
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from amla_caps import PolicyError

from .._context import CallContext, current_call
from ._docstrings import read_docstring

if TYPE_CHECKING:
    from ._tool import Params, Prepared, Schema
    from ._typed import FunctionModel

_JSON_TYPES: frozenset[type] = frozenset({str, int, float, bool, list, dict, type(None)})
_NO_TYPES: frozenset[type] = frozenset()
_UNIONS = (typing.Union, types.UnionType)

# A bound method is a new object each time, so it is filed under its function, apart from that function's own entry.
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
        inner, fixed = _unwrapped(function)
        self.title: str = getattr(inner, "__qualname__", type(inner).__name__)
        try:
            signature = inspect.signature(function)
        except (TypeError, ValueError):
            raise PolicyError(f"{self.title} has no signature: wrap it in a function") from None
        self.notes = read_docstring(function).arguments
        self.parameters: dict[str, Parameter] = {}
        """Those that a script may give, with their annotations resolved."""
        self.rest: Any = Parameter.empty
        """The annotation of `**kwargs`, if there are any."""
        self._contexts: list[str] = []
        for name, parameter in signature.parameters.items():
            # A script must not override what a partial fixes: think of partial(query, tenant="acme").
            if name in fixed or parameter.kind is Parameter.VAR_POSITIONAL:
                continue
            try:
                annotation = _resolved(parameter.annotation, inner)
            except Exception as error:
                raise PolicyError(f"{self.title}: cannot resolve the annotation of {name}: {error}") from error
            if parameter.kind is Parameter.VAR_KEYWORD:
                self.rest = annotation
            elif CallContext in _alternatives(annotation):
                self._contexts.append(name)
            else:
                self.parameters[name] = parameter.replace(annotation=annotation)
        self.reserved = {*fixed, *self._contexts, *self.parameters}
        """Names that `**kwargs` must not bring."""
        self._result = Any
        with suppress(Exception):  # The result's type only informs the model.
            self._result = _resolved(signature.return_annotation, inner)
        self._positional = [each for each in signature.parameters.values() if each.kind is Parameter.POSITIONAL_ONLY]
        self._required = {name for name, each in self.parameters.items() if each.default is Parameter.empty}
        self._plain = {name: _plain_types(each.annotation) for name, each in self.parameters.items()}
        self._is_direct = not self._contexts and not self._positional
        self._needs_model = any(hasattr(each.default, "default_factory") for each in self.parameters.values())

    @cached_property
    def _model(self) -> FunctionModel:
        from ._typed import FunctionModel

        return FunctionModel(self)

    @property
    def schema(self) -> Schema:
        return self._model.schema

    @cached_property
    def returns(self) -> Schema:
        from ._typed import result_schema

        return result_schema(self._result)

    def bind(self, function: Callable[..., Any], params: Params) -> Prepared:
        arguments = self._as_they_are(params)
        if arguments is None:
            params, arguments = self._model.convert(params)
        else:
            params = arguments
        if self._is_direct:
            return params, partial(function, **arguments)
        return params, partial(self._call, function, arguments)

    def _as_they_are(self, params: Params) -> Params | None:
        """The arguments, if none needs more than to become a float. None leaves the rest, and errors, to pydantic."""
        if self._needs_model or not self._required <= params.keys():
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
        keywords = arguments | dict.fromkeys(self._contexts, current_call())
        positional = [keywords.pop(each.name, each.default) for each in self._positional]
        return function(*positional, **keywords)


def _unwrapped(function: Any) -> tuple[Any, set[str]]:
    """The function that holds the annotations, and the keywords that partials on the way have fixed."""
    fixed: set[str] = set()
    while True:
        if isinstance(function, partial):
            fixed.update(function.keywords)
            function = function.func
        elif hasattr(function, "__wrapped__"):
            function = inspect.unwrap(function, stop=lambda each: isinstance(each, partial))
        else:
            return function, fixed


def _resolved(annotation: Any, function: Any) -> Any:
    if annotation is Parameter.empty:
        return Any
    if isinstance(annotation, type):
        return annotation
    module = sys.modules.get(getattr(function, "__module__", ""))
    names = getattr(function, "__globals__", None) or getattr(module, "__dict__", {})
    # CallContext is often imported for type checkers alone; a class local to a factory may be in the closure.
    local: dict[str, Any] = {} if "CallContext" in names else {"CallContext": CallContext}
    for name, cell in zip(_free_names(function), getattr(function, "__closure__", None) or (), strict=False):
        with suppress(ValueError):
            if isinstance(cell.cell_contents, type):
                local[name] = cell.cell_contents
    holder = types.SimpleNamespace(__annotations__={"it": annotation})
    return typing.get_type_hints(holder, names, local, include_extras=True)["it"]


def _free_names(function: Any) -> tuple[str, ...]:
    return getattr(getattr(function, "__code__", None), "co_freevars", ())


def _alternatives(annotation: Any) -> tuple[Any, ...]:
    return typing.get_args(annotation) if typing.get_origin(annotation) in _UNIONS else (annotation,)


def _plain_types(annotation: Any) -> frozenset[type]:
    """The types of JSON value that this annotation takes unchanged."""
    if annotation is Any:
        return _JSON_TYPES
    alternatives: list[Any] = [dict if each == dict[str, Any] else each for each in _alternatives(annotation)]
    plain = [each for each in alternatives if isinstance(each, type) and each in _JSON_TYPES]
    return frozenset(plain) if len(plain) == len(alternatives) else _NO_TYPES
