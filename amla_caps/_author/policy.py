"""Policy files: a list of capabilities in TOML or JSON."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from .._wire.errors import AmlaError, PolicyError
from .._wire.keys import PublicKey
from .._wire.numbers import exact
from .._wire.showing import plain, show
from .._wire.text import StrPath, read_text
from .._wire.values import parse_float, parse_json
from .capability import MethodCapability
from .given import as_list
from .shorthand import parse_constraints

_VERSION = 1
_KEYS = ("method", "name", "params", "max_calls", "max_total", "per", "allowed_params", "approvers")
_UNITS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}


def load_policy(path: StrPath) -> list[MethodCapability]:
    """The capabilities of a TOML or JSON policy file. A `PolicyError` names the file, the place and the cause."""
    text = read_text(path)
    try:
        lines = [n for n, line in enumerate(text.split("\n"), 1) if re.match(r"\s*\[\[\s*allow\s*\]\]", line)]
        return _capabilities(_decode(text, path), lines)
    except PolicyError as error:
        raise PolicyError(f"{os.fspath(path)}: {error}", error.code) from None


def load_config(path: StrPath) -> dict[str, Any]:
    """The table in a TOML or JSON file, read with the same care as a policy, for files that hold policies."""
    text = read_text(path)
    try:
        return _decode(text, path)
    except PolicyError as error:
        raise PolicyError(f"{os.fspath(path)}: {error}") from None


def parse_policy(policy: Mapping[str, Any]) -> list[MethodCapability]:
    """The capabilities of a decoded policy file: `{"allow": [{"method": ...}, ...]}`."""
    return _capabilities(policy, ())


def parse_duration(duration: str | int) -> int:
    """Seconds, from a whole number of them or from text such as "90s", "15m", "12h", "7d" or "2w"."""
    if type(duration) is int and duration > 0:
        return duration
    found = re.fullmatch(r"([1-9][0-9]{0,11}) ?([smhdw]?)", duration.strip()) if isinstance(duration, str) else None
    if found is None:
        raise PolicyError(f'{show(duration)} is not a duration: write seconds, or "90s", "15m", "12h", "7d" or "2w"')
    return int(found[1]) * _UNITS[found[2]]


def _decode(text: str, path: StrPath) -> dict[str, Any]:
    table: dict[str, Any]
    try:
        # No TOML begins with a brace, so JSON is known under any name.
        if text.lstrip().startswith("{") or os.fspath(path).lower().endswith(".json"):
            table = parse_json(text)
        else:
            import tomllib

            # tomllib's work grows with the square of a dotted key's length.
            if re.search(r"""\.(?:[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+\.){100}""", text):
                raise RecursionError
            table = tomllib.loads(text, parse_float=parse_float)
    except AmlaError as error:
        raise PolicyError(str(error)) from None
    except RecursionError:
        raise PolicyError("invalid TOML: it nests too deeply") from None
    except ValueError as error:
        raise PolicyError(f"invalid TOML: {plain(str(error)[:300])}{_lookalike(text, str(error))}") from None
    return table


def _lookalike(text: str, message: str) -> str:
    """Names the character at a TOML error if it only looks right, as a curly quote or a no-break space does."""
    place = re.search(r"\(at line (\d+), column (\d+)\)\Z", message)
    found = text.split("\n")[int(place[1]) - 1][int(place[2]) - 1 :][:1] if place else ""
    return "" if found.isascii() else f"; the character there is U+{ord(found):04X}, which is not ASCII"


def _whole(value: Any) -> Any:
    """Programs that write JSON often spell 20 as 20.0."""
    return exact(value) if type(value) is float and value.is_integer() else value


def _capabilities(policy: object, lines: Sequence[int]) -> list[MethodCapability]:
    if not isinstance(policy, Mapping):
        raise PolicyError(f'a policy is a table with the key "allow", not {show(policy)}')
    version = _whole(policy.get("version", _VERSION))
    if type(version) is not int or version != _VERSION:
        raise PolicyError(f"version is {show(version)}, and this release reads version {_VERSION}")
    _refuse_unknown(policy, ("allow", "version"))
    if "allow" not in policy:
        raise PolicyError("there is no [[allow]] table; to allow nothing, write allow = []")
    if isinstance(policy["allow"], Mapping):
        raise PolicyError("allow must be a list of tables: in TOML, write [[allow]] with two brackets")
    entries = as_list(policy["allow"], "allow")
    capabilities = []
    for index, entry in enumerate(entries):
        try:
            capabilities.append(_capability(entry))
        except PolicyError as error:
            line = f" at line {lines[index]}" if len(lines) == len(entries) else ""
            raise PolicyError(f"allow[{index}]{line}: {error}", error.code) from None
    return capabilities


def _capability(entry: object) -> MethodCapability:
    if not isinstance(entry, Mapping):
        raise PolicyError(f'expected a table with the key "method", not {show(entry)}')
    _refuse_unknown(entry, _KEYS)
    if "method" not in entry:
        raise PolicyError('"method" is missing')
    for key, value in entry.items():
        # Taken as "no limit", a template's unfilled value would grant more than was meant.
        if value is None:
            raise PolicyError(f"{key} is null; give it a value or leave it out")
    params = entry.get("params", {})
    try:
        # Several tables put several rules on one argument.
        tables = params if type(params) is list else [params]
        constraints = [each for table in tables for each in parse_constraints(table)]
    except PolicyError as error:
        raise PolicyError(f"params: {error}") from None
    approvers = as_list(entry["approvers"], "approvers") if "approvers" in entry else None
    return MethodCapability(
        entry["method"],
        constraints,
        _whole(entry.get("max_calls")),
        max_total=entry.get("max_total"),
        per=parse_duration(_whole(entry["per"])) if "per" in entry else None,
        name=entry.get("name"),
        allowed_params=entry.get("allowed_params"),
        approvers=None if approvers is None else [PublicKey.from_text(key) for key in approvers],
    )


def _refuse_unknown(table: Mapping[Any, Any], known: Collection[str]) -> None:
    for key in table:
        if key not in known:
            import difflib

            close = difflib.get_close_matches(key[:40].lower(), known, 1) if isinstance(key, str) else []
            advice = f'did you mean "{close[0]}"?' if close else f"the keys are {', '.join(known)}"
            raise PolicyError(f"unknown key {show(key)}; {advice}")
