"""Policies in TOML or JSON."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from .._wire.errors import PolicyError
from .._wire.keys import PublicKey
from .._wire.link import check_names
from .._wire.numbers import exact
from .._wire.rules import ALLOW, ASK, BUDGET, DENY, Rules
from .._wire.showing import plain, show
from .._wire.text import StrPath, read_text
from .config import decode_table, parse_duration
from .declarations import Label, Source, label_of, source_of
from .given import as_list
from .rules import RULE_CLASSES, Entry, RuleEntry, placed, rule_of
from .shorthand import parse_constraints

Given = Mapping[str, Iterable[Any]]
"""The values of each source that a policy declares as "given"."""

_COMMON = ("method", "name", "params")
_BUDGETS = ("max_calls", "max_total", "per")
_KEYS = {
    ALLOW: (*_COMMON, *_BUDGETS, "allowed_params", "approvers", "free"),
    DENY: (*_COMMON, "after"),
    ASK: (*_COMMON, "approvers", "after"),
    BUDGET: (*_COMMON, *_BUDGETS, "by", "after"),
}
_NEW_TABLES = (DENY, ASK, BUDGET, "sources", "labels")
_NEEDS_VERSION_2 = "needs version = 2 at the top of the policy"


def load_policy(path: StrPath, *, given: Given | None = None) -> list[Any]:
    """The entries of a TOML or JSON policy file. A `PolicyError` names the file, the place and the cause.

    `given` has the values of each source that the policy declares as "given".
    """
    return _load(path, _Binding(given))


def parse_policy(policy: Mapping[str, Any] | str, *, given: Given | None = None) -> list[Any]:
    """The entries of a policy that is given as its text, or decoded: `{"allow": [{"method": ...}, ...]}`."""
    if isinstance(policy, str):
        text = policy.removeprefix("\ufeff")
        return _entries(decode_table(text), text, _Binding(given))
    return _entries(policy, "", _Binding(given))


def load_unbound(path: StrPath, given: Given | None = None) -> list[Entry]:
    """`load_policy` for a policy that is only looked at: a source for which `given` has no values is empty."""
    return _load(path, _Binding(given, may_lack=True))


def given_sources(policy: Mapping[str, Any]) -> tuple[str, ...]:
    """The names of the sources that a decoded policy declares as "given"."""
    sources = policy.get("sources")
    return tuple(name for name in sources if "given" in _parts(sources[name])) if isinstance(sources, Mapping) else ()


def _load(path: StrPath, binding: _Binding) -> list[Entry]:
    text = read_text(path)
    with _at(os.fspath(path)):
        return _entries(decode_table(text, path), text, binding)


class _Binding:
    """Hands out the host's values, and notices those that are missing or left over."""

    def __init__(self, given: Given | None, may_lack: bool = False) -> None:
        if given is not None and not isinstance(given, Mapping):
            raise PolicyError(f'given maps a source\'s name to its values, as in {{"named": [...]}}; got {show(given)}')
        self._unused = dict(given or {})
        self._may_lack = may_lack

    def take(self, name: str) -> Iterable[Any]:
        if name not in self._unused and not self._may_lack:
            raise PolicyError(
                f"the host must give its values, as in given={{{show(name)}: [...]}}, even if there are none"
            )
        return self._unused.pop(name, ())

    def finish(self) -> None:
        for name in self._unused:
            raise PolicyError(f'values are given for {show(name)}, but the policy has no such source that is "given"')


@contextmanager
def _at(place: str) -> Iterator[None]:
    try:
        yield
    except PolicyError as error:
        raise PolicyError(f"{place}: {error}", error.code) from None


def _whole(value: Any) -> Any:
    """Programs that write JSON often spell 20 as 20.0."""
    return exact(value) if type(value) is float and value.is_integer() else value


def _entries(policy: object, text: str, binding: _Binding) -> list[Entry]:
    """`text` is what `policy` was decoded from, if that is known. It gives each table its line."""
    if not isinstance(policy, Mapping):
        raise PolicyError(f'a policy is a table with the key "allow", not {show(policy)}')
    version = _whole(policy.get("version", 1))
    if type(version) is not int or version not in (1, 2):
        raise PolicyError(f"version is {show(version)}, and this release reads version 1 and version 2")
    for table in _NEW_TABLES if version == 1 else ():
        if table in policy:
            raise PolicyError(f"unknown key {show(table)} in version 1; it {_NEEDS_VERSION_2}")
    _refuse_unknown(policy, (ALLOW, "version", *(_NEW_TABLES if version == 2 else ())))
    if ALLOW not in policy:
        only_restricts = ', and to allow all that is not restricted, [[allow]] with method = "**"' * (version == 2)
        raise PolicyError(f"there is no [[allow]] table; to allow nothing, write allow = []{only_restricts}")

    sources = _declarations(policy, "sources", lambda name, value: _sources(name, value, binding))
    labels = _declarations(policy, "labels", lambda name, value: [Label(name, value)])
    binding.finish()
    declared = [*{each.name: source_of(each) for each in sources}.values()], [label_of(each) for each in labels]
    entries: list[Entry] = []
    for kind in _KEYS:
        for place, table in _tables(policy, kind, text):
            with _at(place):
                entry = _rule(kind, table, version)
                check_names(*declared, [Rules([rule_of(entry)])])
            entries.append(placed(entry, place, version))
    return [*entries, *sources, *labels]


def _tables(policy: Mapping[str, Any], kind: str, text: str) -> Iterator[tuple[str, Any]]:
    """Each table of one kind of rule, and where it stands."""
    if isinstance(policy.get(kind), Mapping):
        raise PolicyError(f"{kind} must be a list of tables: in TOML, write [[{kind}]] with two brackets")
    tables = as_list(policy.get(kind, ()), kind)
    lines = [n for n, line in enumerate(text.split("\n"), 1) if re.match(rf"\s*\[\[\s*{kind}\s*\]\]", line)]
    for index, table in enumerate(tables):
        yield f"{kind}[{index}]" + (f" at line {lines[index]}" if len(lines) == len(tables) else ""), table


def _rule(kind: str, table: object, version: int) -> RuleEntry:
    if not isinstance(table, Mapping):
        raise PolicyError(f'expected a table with the key "method", not {show(table)}')
    if "version" in table:
        raise PolicyError('unknown key "version"; it belongs at the top of the policy, before any table')
    if version == 1 and "free" in table:
        raise PolicyError(f'unknown key "free" in version 1; it {_NEEDS_VERSION_2}')
    _refuse_unknown(table, [key for key in _KEYS[kind] if version == 2 or key != "free"])
    if "method" not in table:
        raise PolicyError('"method" is missing')
    if version == 1 and isinstance(table["method"], list | tuple | set):
        raise PolicyError(f"a method is named by text, not by {show(table['method'])}; a list {_NEEDS_VERSION_2}")
    for key, value in table.items():
        # Taken as "no limit", a template's unfilled value would grant more than was meant.
        if value is None:
            raise PolicyError(f"{key} is null; give it a value or leave it out")

    params = table.get("params", {})
    with _at("params"):
        # Several tables put several rules on one argument.
        parts = params if type(params) is list else [params]
        constraints = [each for part in parts for each in parse_constraints(part, version=version)]
    options = {key: _OPTIONS.get(key, _as_it_is)(table[key]) for key in table if key not in ("method", "params")}
    if version == 2 and kind == ALLOW and constraints and "allowed_params" not in table:
        options.setdefault("free", ())
    make: Callable[..., RuleEntry] = RULE_CLASSES[kind]
    return make(table["method"], constraints, **options)


def _as_it_is(value: Any) -> Any:
    return value


_OPTIONS: dict[str, Callable[[Any], Any]] = {
    "max_calls": _whole,
    "per": lambda per: parse_duration(_whole(per)),
    "approvers": lambda keys: [PublicKey.from_text(key) for key in as_list(keys, "approvers")],
}


def _declarations(policy: Mapping[str, Any], key: str, read: Callable[[str, Any], Sequence[Any]]) -> list[Any]:
    table = policy.get(key, {})
    if not isinstance(table, Mapping):
        raise PolicyError(f"{key} must be one table of names: in TOML, write [{key}] with single brackets")
    entries = []
    for name, value in table.items():
        place = f"{key}.{plain(str(name)[:80])}"
        with _at(place):
            entries += [placed(entry, place, 2) for entry in read(name, value)]
    return entries


def _parts(source: object) -> list[Any]:
    return source if type(source) is list and source else [source]


def _sources(name: str, value: object, binding: _Binding) -> list[Source]:
    parts = _parts(value)
    sources = [Source(name, given=binding.take(name))] if "given" in parts else []
    for part in (each for each in parts if each != "given"):
        if not isinstance(part, Mapping) or part.get("method") is None:
            raise PolicyError(
                f'a source is "given", or a table such as {{ method = "contacts/search", result = "*/email" }}, '
                f"or a list of those; got {show(part)}"
            )
        _refuse_unknown(part, ("method", "result"))
        sources.append(Source(name, part["method"], part.get("result")))
    return sources


def _refuse_unknown(table: Mapping[Any, Any], known: Collection[str]) -> None:
    for key in table:
        if key not in known:
            import difflib

            close = difflib.get_close_matches(key[:40].lower(), known, 1) if isinstance(key, str) else []
            advice = f'did you mean "{close[0]}"?' if close else f"the keys are {', '.join(known)}"
            raise PolicyError(f"unknown key {show(key)}; {advice}")
