"""The sources and labels of a policy as their author writes them."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from .._wire import declarations as wire
from .._wire.cbor import Fields, encode, without_unset
from .._wire.errors import PolicyError
from .._wire.numbers import Number, exact, number_to_wire
from .._wire.showing import show
from .._words.limits import label_line, source_line
from .given import as_list
from .rules import Entry, Methods, fields_of, pattern_list, patterns_to_wire


class Source(Entry):
    """Where a value may come from, for `Param.from_source`. Entries of one name add up to one source.

    It holds what allowed calls of `method` returned at the path `result`, and the values that the host has `given`.
    Given values are written into the token, where anyone who sees it can read them.
    """

    __slots__ = ("_source",)

    def __init__(
        self,
        name: str,
        method: Methods | None = None,
        result: str | None = None,
        *,
        given: Iterable[str | Number | float] | None = None,
    ) -> None:
        if method is None and (given is None or result is not None):
            raise PolicyError(f"the source {show(name)} needs a method whose results fill it, or given values")
        fields: Fields = {wire.SOURCE_NAME: name}
        if given is not None:
            fields[wire.GIVEN] = _distinct(map(_given_value, as_list(given, "given"))) or None
        if method is not None:
            origin = {wire.ORIGIN_PATTERN: patterns_to_wire(pattern_list(method)), wire.ORIGIN_PATH: result}
            fields[wire.ORIGINS] = [without_unset(origin)]
        self._read(without_unset(fields))
        encode(self._fields)

    def _read(self, fields: Fields) -> None:
        self._fields, self._source = fields, wire.read_source(fields)

    @property
    def name(self) -> str:
        return self._source.name

    def __str__(self) -> str:
        return source_line(self._source)


class Label(Entry):
    """Marks a conversation for good once a call that matches `method` is allowed. Rules look at it with `after=`."""

    __slots__ = ("_label",)

    def __init__(self, name: str, method: Methods = ()) -> None:
        patterns = pattern_list(method)
        self._read(without_unset({wire.LABEL_NAME: name, wire.LABEL_PATTERN: patterns_to_wire(patterns) or None}))

    def _read(self, fields: Fields) -> None:
        self._fields, self._label = fields, wire.read_label(fields)

    @property
    def name(self) -> str:
        return self._label.name

    @property
    def methods(self) -> tuple[str, ...]:
        return self._label.method

    def __str__(self) -> str:
        return label_line(self._label)


def source_of(entry: Source) -> wire.Source:
    return entry._source


def label_of(entry: Label) -> wire.Label:
    return entry._label


def declaration_from_fields(kind: type[Source] | type[Label], fields: Fields) -> Entry:
    """The reverse of `fields_of`. Raises `PolicyError` if they are malformed."""
    entry = object.__new__(kind)
    entry._read(fields)
    return entry


def source_fields(sources: Iterable[Source]) -> list[Fields]:
    """The sources as a link holds them, with those of one name merged."""
    by_name: dict[str, list[Fields]] = {}
    for source in sources:
        by_name.setdefault(source.name, []).append(fields_of(source))
    return [
        without_unset(
            {wire.SOURCE_NAME: name}
            | {
                key: _distinct(x for each in parts for x in each.get(key, ())) or None
                for key in (wire.GIVEN, wire.ORIGINS)
            }
        )
        for name, parts in by_name.items()
    ]


def label_fields(labels: Iterable[Label]) -> list[Fields]:
    """The labels as a link holds them, with those of one name merged."""
    by_name: dict[str, list[str]] = {}
    for label in labels:
        by_name.setdefault(label.name, []).extend(label.methods)
    return [fields_of(Label(name, patterns)) for name, patterns in by_name.items()]


def _given_value(value: object) -> str | int | bytes:
    if type(value) is str:
        return value
    if (number := exact(value)) is None:
        raise PolicyError(f"a source holds text and numbers, not {show(value)}")
    return number_to_wire(number)


def _distinct(values: Iterable[Any]) -> list[Any]:
    return list({encode(value): value for value in values}.values())
