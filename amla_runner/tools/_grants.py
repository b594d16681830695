"""`constraints=` and `max_calls=` as a link of a chain."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from amla_caps import Authority, MethodCapability, PolicyError, canonical_method, parse_constraints

if TYPE_CHECKING:
    from amla_caps._api.checks import Check

    from ._tool import Tool
    from ._toolbox import Toolbox


def granted(
    toolbox: Toolbox,
    authority: Authority | None,
    constraints: Mapping[str, Any] | None,
    max_calls: Mapping[str, int] | int | None,
    checks: Mapping[str, Check] | None = None,
) -> Authority:
    """`authority` narrowed by the limits; or without one, a new authority for exactly the toolbox's tools."""
    if authority is not None and not constraints and max_calls in (None, {}):
        return authority
    if authority is not None and (patterns := toolbox.open_patterns(authority)):
        # A link's capabilities are alternatives, so one that kept the pattern granted would void the limits.
        raise PolicyError(
            f"constraints= and max_calls= limit tools by name, but tool_handler answers to all of {patterns[0]}: "
            "state the limits in a MethodCapability instead"
        )
    tools = toolbox.tools if authority is None else toolbox.permitted(authority)
    known = toolbox.tools | tools
    rules = _by_method("constraints", {} if constraints is None else constraints, known)
    if max_calls is None or isinstance(max_calls, int):
        budgets = dict.fromkeys(tools, max_calls)
    else:
        budgets = _by_method("max_calls", max_calls, known)
    capabilities = []
    for method in tools | rules | budgets:
        try:
            tests = _constraints(rules[method], known[method]) if method in rules else None
            capabilities.append(MethodCapability(method, tests, budgets.get(method)))
        except PolicyError as error:
            raise PolicyError(f"{method}: {error}", error.code) from None
    if authority is None:
        return Authority.for_capabilities(capabilities, checks=checks)
    return authority.delegate(capabilities)


def _by_method(option: str, limits: object, tools: Mapping[str, Tool]) -> dict[str, Any]:
    if not isinstance(limits, Mapping):
        raise PolicyError(f"{option}= takes a mapping from tools' names, not a value of type {type(limits).__name__}")
    by_method = {}
    for name, limit in limits.items():
        method = canonical_method(name)
        if method not in tools:
            raise PolicyError(f'{option}= names "{name}", which is not a tool; {_advice(method, tools)}')
        if method in by_method:
            raise PolicyError(f"{option}= names {method} twice")
        if limit is None:
            raise PolicyError(f"{option}= has None for {method}; give it a value or leave it out")
        by_method[method] = limit
    return by_method


def _constraints(rules: Any, tool: Tool) -> Any:
    if not isinstance(rules, Mapping):
        return rules  # Constraints that were written with Param.
    constraints = parse_constraints(rules)
    arguments = tool.schema.get("properties")
    if isinstance(arguments, Mapping) and not tool.schema.get("additionalProperties"):
        for path in rules:
            if (argument := path.partition("/")[0]) not in arguments and argument != "*":
                raise PolicyError(f'there is no argument "{argument}"; {_advice(argument, arguments)}')
    return constraints


def _advice(wrong: str, names: Iterable[str]) -> str:
    import difflib

    choices = list(names)
    if close := difflib.get_close_matches(wrong, choices, 1):
        return f'did you mean "{close[0]}"?'
    return f"there are {', '.join(choices[:20]) or 'none'}{', ...' * (len(choices) > 20)}"
