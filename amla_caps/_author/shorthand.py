"""Constraints as short text, for policy files and `create_sandbox_tool`. What is not certain is refused."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Any

from .._wire.errors import PolicyError
from .._wire.showing import plain, show
from .constraints import Constraint, ConstraintSet, Param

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


# Looked up without underscores, so "starts_with:" and "startswith:" are one.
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


def parse_constraints(shorthand: Mapping[str, Any]) -> ConstraintSet:
    """Read `{"amount": ">0, <=100", "currency": ["EUR", "USD"], "path": "path_under:/data"}`."""
    if not isinstance(shorthand, Mapping):
        raise PolicyError(f'constraints map arguments to rules, as in {{"amount": "<=100"}}; got {show(shorthand)}')
    constraints = []
    for path, rule in shorthand.items():
        param = Param(path)
        try:
            constraints += _read(param, rule)
        except PolicyError as error:
            named = str(error).startswith(f"{plain(path)} ")
            raise PolicyError(str(error) if named else f"{plain(path)}: {error}") from None
    return ConstraintSet(constraints)


def _read(param: Param, rule: Any) -> list[Constraint]:
    if isinstance(rule, list | tuple | set | frozenset):
        for member in rule:
            if isinstance(member, str) and _looks_like_rule(member):
                raise PolicyError(
                    f'a list holds the allowed values, and {show(member)} looks like a rule: write ">0, <=9"'
                )
        return [param.is_in(rule)]
    if isinstance(rule, Mapping):
        raise PolicyError('a rule is not a table; name an argument inside another by its path, as in "address/country"')
    if type(rule) is not str:
        return [param.eq(rule)]
    if prefixed := re.fullmatch(_PREFIX, rule):
        return [_read_prefixed(param, prefixed[1], prefixed[2])]
    if _is_word(rule):
        return [param.eq(rule)]
    return [_read_comparison(param, part, rule) for part in rule.split(",")]


def _read_prefixed(param: Param, prefix: str, operand: str) -> Constraint:
    build = _PREFIXES.get(prefix.replace("_", ""))
    if build is None:
        raise PolicyError(
            f"unknown operator {show(prefix + ':')}; there are startswith:, endswith:, contains:, path_under:, "
            "url_under:, email_domain:, max_length: and exists:. For that very text, put it in a list"
        )
    if operand != operand.strip():
        raise PolicyError(f"it is unclear whether the white space around {show(operand)} belongs to it")
    if any(map(_looks_like_rule, operand.split(",")[1:])):
        raise PolicyError(f"it is unclear whether {show(operand)} is one text or holds a second rule")
    return build(param, operand)


def _read_comparison(param: Param, part: str, rule: str) -> Constraint:
    if found := re.fullmatch(_COMPARISON, part):
        symbol, operand = found.groups()
        if re.fullmatch(_NUMBER, operand):
            return _COMPARISONS[symbol](param, Decimal(operand))
        if symbol in ("==", "!=") and _is_word(operand):
            return _COMPARISONS[symbol](param, operand)
    raise PolicyError(
        f'cannot read {show(rule)} with certainty. Write comparisons as ">0, <=1000", with no separator in a number; '
        "a number or bool without quotes; and any text but a plain word in a list"
    )


def _is_word(text: str) -> bool:
    return re.fullmatch(_WORD, text) is not None and text.lower() not in _UNCERTAIN


def _looks_like_rule(text: str) -> bool:
    return (text.strip().partition(":")[0].replace("_", "") in _PREFIXES and ":" in text) or re.match(
        r"\s*(?:[=!]=\s*\w|[<>]=?\s*-?[0-9])", text
    ) is not None
