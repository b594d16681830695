"""Constraints as short text, for policy files and `create_sandbox_tool`. What is not certain is refused."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from datetime import date
from decimal import Decimal
from typing import Any

from .._wire.constraints import MAX_NESTING
from .._wire.errors import PolicyError
from .._wire.moments import read_bound
from .._wire.showing import plain, show
from .constraints import Constraint, ConstraintSet, Param, wire_of

_NUMBER = r"-?(?:0|[1-9][0-9]{0,99})(?:\.[0-9]{1,100})?(?:[eE][+-]?[0-9]{1,3})?"
_WORD = r"[^\W\d][\w.@/-]*"
_COMPARISON = r"\s*(<=|>=|==|!=|<|>)\s*(\S+)\s*"
_PREFIX = r"(?s)([a-z_]+):(.*)"
# Words that may have been meant as something other than text.
_UNCERTAIN = {"true", "false", "null", "nan", "inf", "infinity", "exists", "not_exists", "notexists"}

_COMPARISONS: dict[str, Callable[[Param, Any], Constraint]] = {
    "<": Param.lt,
    "<=": Param.lte,
    ">": Param.gt,
    ">=": Param.gte,
    "==": Param.eq,
    "!=": Param.ne,
}


def _max_length(param: Param, operand: str) -> Constraint:
    if not re.fullmatch(r"0|[1-9][0-9]{0,14}", operand):
        raise PolicyError(f"max_length takes a whole number, not {show(operand)}")
    return param.max_length(int(operand))


def _exists(param: Param, operand: str) -> Constraint:
    if operand not in ("true", "false"):
        raise PolicyError('write "exists:true" or "exists:false"')
    return param.exists() if operand == "true" else param.not_exists()


def _exists_2(param: Param, operand: str) -> Constraint:
    """In version 2, an empty list under "*" is not given either."""
    test = _exists(param, operand)
    return param.optional(test) if operand == "false" and "*" in wire_of(test)[1] else test


def _path_under_2(param: Param, folder: str) -> Constraint:
    if "*" in folder:
        plain_part = show("path_under:" + (folder.partition("*")[0].rpartition("/")[0] or "/"))
        raise PolicyError(f"path_under takes a folder and no pattern: write {plain_part}, or {show('glob:' + folder)}")
    return param.path_under(folder)


# These are looked up without underscores, so "starts_with:" and "startswith:" are one.
_PREFIXES: dict[str, Callable[[Param, str], Constraint]] = {
    "startswith": Param.starts_with,
    "endswith": Param.ends_with,
    "contains": Param.contains,
    "pathunder": Param.path_under,
    "urlunder": Param.url_under,
    "emaildomain": Param.email_domain,
    "maxlength": _max_length,
    "exists": _exists,
}
_PREFIXES_2 = _PREFIXES | {
    "exists": _exists_2,
    "glob": Param.glob,
    "host": Param.host,
    "check": Param.check,
    "from": Param.from_source,
    "pathunder": _path_under_2,
}
# Operands that were meant as several values or as a pattern. Read as one text, they would void a deny.
_MISTAKEN_OPERANDS_2 = {
    "glob": r"[,;|]",
    "pathunder": r"[,;|] */",
    "startswith": r"[A-Za-z0-9_]/?\*\*?\Z",
    "endswith": r"\A\*+\.|\A\..*[,;|] *\.",
}
_OPERATORS = "startswith:, endswith:, contains:, path_under:, url_under:, email_domain:, max_length: and exists:"
_TABLE_KEYS = ("any", "all", "not", "optional", "links", "in")


def parse_constraints(shorthand: Mapping[str, Any], *, version: int = 1) -> ConstraintSet:
    """Read `{"amount": ">0, <=100", "currency": ["EUR", "USD"], "path": "path_under:/data"}`.

    `version=2` adds the tests of a policy file of that version, such as "glob:" and `{"not": ...}`.
    """
    if version not in (1, 2):
        raise PolicyError(f"version is {show(version)}, and this release reads version 1 and version 2")
    if not isinstance(shorthand, Mapping):
        raise PolicyError(f'constraints map arguments to rules, as in {{"amount": "<=100"}}; got {show(shorthand)}')
    constraints = []
    for path, rule in shorthand.items():
        param = Param(path)
        try:
            constraints += _read(param, rule, version)
        except PolicyError as error:
            named = str(error).startswith((f"{plain(path)} ", f"{plain(path)}: "))
            raise PolicyError(str(error) if named else f"{plain(path)}: {error}") from None
    return ConstraintSet(constraints)


def _read(param: Param, rule: Any, version: int, depth: int = 1) -> list[Constraint]:
    """The constraints that `rule` stands for, all of which must hold."""
    if isinstance(rule, list | tuple | set | frozenset):
        for member in rule:
            if isinstance(member, str) and _looks_like_rule(member, version):
                advice = (
                    '">0, <=9"' if version == 1 else "{ any = [...] } or { all = [...] }, or { in = [...] } for text"
                )
                raise PolicyError(
                    f"a list holds the allowed values, and {show(member)} looks like a rule: write {advice}"
                )
            if version == 2 and isinstance(member, str) and _looks_like_pattern(member):
                raise PolicyError(
                    f"a list holds exact values, and {show(member)} looks like a pattern: "
                    'write { any = ["glob:...", ...] }, or { in = [...] } for that very text'
                )
        return [param.is_in(rule)]
    if isinstance(rule, Mapping):
        return _read_table(param, rule, version, depth)
    if isinstance(rule, date) and version == 1:
        raise PolicyError("a value of type date needs version = 2; for its text, put it in quotes and in a list")
    if type(rule) is not str:
        return [param.eq(rule)]
    if prefixed := re.fullmatch(_PREFIX, rule):
        return [_read_prefixed(param, prefixed[1], prefixed[2], version)]
    if _is_word(rule):
        return [param.eq(rule)]
    return [_read_comparison(param, part, rule, version) for part in rule.split(",")]


def _read_table(param: Param, table: Mapping[Any, Any], version: int, depth: int) -> list[Constraint]:
    by_path = 'name an argument inside another by its path, as in "address/country"'
    if version == 1:
        is_new = any(key in _TABLE_KEYS for key in table)
        raise PolicyError(f"a rule is not a table; {'such a test needs version = 2' if is_new else by_path}")
    if len(table) != 1 or next(iter(table)) not in _TABLE_KEYS:
        keys = ", ".join(_TABLE_KEYS)
        raise PolicyError(
            f"a test's table has exactly one key, which is one of {keys}; join tests with all, and {by_path}"
        )
    if depth >= MAX_NESTING:
        raise PolicyError(f"constraints nest deeper than the limit of {MAX_NESTING}")
    [(key, operand)] = table.items()

    def test(rule: Any) -> Constraint:
        return param.all(*_read(param, rule, version, depth + 1))

    if key in ("any", "all"):
        if not isinstance(operand, list | tuple) or not operand:
            raise PolicyError(f"{key} takes a list of one or more tests, not {show(operand)}")
        if key == "any":
            return [param.any(*map(test, operand))]
        return [each for rule in operand for each in _read(param, rule, version, depth + 1)]
    if key == "in":
        return [param.is_in(operand)]
    if key == "links":
        return [param.links() if operand in ([], ()) else param.links(test(operand))]
    return [~test(operand) if key == "not" else param.optional(test(operand))]


def _read_prefixed(param: Param, prefix: str, operand: str, version: int) -> Constraint:
    name = prefix.replace("_", "")
    build = (_PREFIXES if version == 1 else _PREFIXES_2).get(name)
    if build is None:
        known = _OPERATORS if version == 1 else f"glob:, host:, check:, from:, {_OPERATORS}"
        advice = "It needs version = 2" if name in _PREFIXES_2 else "For that very text, put it in a list"
        raise PolicyError(f"unknown operator {show(prefix + ':')}; there are {known}. {advice}")
    if operand != operand.strip():
        raise PolicyError(f"it is unclear whether the white space around {show(operand)} belongs to it")
    if any(_looks_like_rule(part, version) for part in operand.split(",")[1:]):
        raise PolicyError(f"it is unclear whether {show(operand)} is one text or holds a second rule")
    constraint = build(param, operand)
    if version == 2 and name in _MISTAKEN_OPERANDS_2 and re.search(_MISTAKEN_OPERANDS_2[name], operand):
        raise PolicyError(
            f"{show(operand)} would be read as one {'pattern' if name == 'glob' else 'exact text'}. "
            'For alternatives write { any = [...] }, and for a wildcard "glob:"'
        )
    return constraint


def _read_comparison(param: Param, part: str, rule: str, version: int) -> Constraint:
    if found := re.fullmatch(_COMPARISON, part):
        symbol, operand = found.groups()
        if re.fullmatch(_NUMBER, operand):
            return _COMPARISONS[symbol](param, Decimal(operand))
        if symbol in ("==", "!=") and _is_word(operand):
            return _COMPARISONS[symbol](param, operand)
        if version == 2 and re.match(r"[0-9]{4}-", operand):
            moment = read_bound(operand).text
            if symbol in ("==", "!="):
                within = param.all(param.gte(moment), param.lte(moment))
                return within if symbol == "==" else ~within
            return _COMPARISONS[symbol](param, moment)
    # A list would allow the very text that the author means to rule out.
    if part.lstrip().startswith("!="):
        text = show(part.strip()[2:].strip())
        advice = f"To rule out that text, write {{ not = [{text}] }}{' under version = 2' * (version == 1)}"
        raise PolicyError(
            f'cannot read {show(rule)} with certainty. {advice}; for a path, a [[deny]] with "glob:" is safer'
        )
    raise PolicyError(
        f'cannot read {show(rule)} with certainty. Write comparisons as ">0, <=1000", with no separator in a number; '
        "a number or bool without quotes; and any text but a plain word in a list"
    )


def _is_word(text: str) -> bool:
    return re.fullmatch(_WORD, text) is not None and text.lower() not in _UNCERTAIN


def _looks_like_pattern(text: str) -> bool:
    return "*" in text and text != "*" and " " not in text


def _looks_like_rule(text: str, version: int) -> bool:
    prefix, colon, _ = text.strip().partition(":")
    has_prefix = bool(colon) and prefix.replace("_", "") in (_PREFIXES if version == 1 else _PREFIXES_2)
    is_comparison = re.match(r"\s*(?:[=!]=\s*\w|[<>]=?\s*-?[0-9])", text) is not None
    return has_prefix or is_comparison or (version == 2 and text.lstrip().startswith("!="))
