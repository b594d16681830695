"""The form of a link's sources and labels, and of the conversation for which they are kept."""

from __future__ import annotations

from typing import Any, NamedTuple

from .cbor import array, moment, octets, record
from .constraints import read_name, read_path
from .errors import PolicyError
from .numbers import Number, number_from_wire
from .rules import read_patterns

SOURCE_NAME, GIVEN, ORIGINS = range(1, 4)
ORIGIN_PATTERN, ORIGIN_PATH = range(1, 3)
LABEL_NAME, LABEL_PATTERN = range(1, 3)
IDENTITY_ID, IDENTITY_END = range(1, 3)

MAX_DECLARATIONS = 32
CONVERSATION_ID_SIZE = 16


class Origin(NamedTuple):
    """The results that fill a source."""

    method: tuple[str, ...]
    result: str | None = None
    """The path of the values within a result. None takes the result itself."""


class Source(NamedTuple):
    name: str
    given: frozenset[Number | str] = frozenset()
    origins: tuple[Origin, ...] = ()


class Label(NamedTuple):
    name: str
    method: tuple[str, ...] = ()
    """The patterns of the calls that raise it. A label that has none is raised by the host alone."""


class Identity(NamedTuple):
    """Names ledger rows that outlast one link. They are kept until `end`, and no link that uses them may end later."""

    id: bytes
    end: int


def _read_given(value: Any) -> Number | str:
    if type(value) is bool:
        raise PolicyError("a source holds text and numbers")
    return value if type(value) is str else number_from_wire(value)


_read_origin = record(
    Origin, {ORIGIN_PATTERN: ("method", read_patterns), ORIGIN_PATH: ("result", read_path)}, {ORIGIN_PATTERN}
)
read_source = record(
    Source,
    {
        SOURCE_NAME: ("name", read_name),
        GIVEN: ("given", lambda wire: frozenset(array(_read_given, 1)(wire))),
        ORIGINS: ("origins", array(_read_origin, 1, 16)),
    },
    {SOURCE_NAME},
)
read_label = record(Label, {LABEL_NAME: ("name", read_name), LABEL_PATTERN: ("method", read_patterns)}, {LABEL_NAME})
read_conversation, read_original = (
    record(Identity, {IDENTITY_ID: ("id", octets(size)), IDENTITY_END: ("end", moment)}, {IDENTITY_ID, IDENTITY_END})
    for size in (CONVERSATION_ID_SIZE, 32)
)
