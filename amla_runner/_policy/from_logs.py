"""Drafts a policy from audit logs: it allows what was allowed there, and little else."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from amla_caps import Authority, parse_policy
from amla_caps._author.review.names import AMOUNT, role_of
from amla_caps._decide.arguments import find
from amla_caps._wire.numbers import Number, add, exact
from amla_caps._words.parts import counted

from . import toml
from .calls import ALLOWED, APPROVED, UNJUDGED, Call
from .generalising import ABSENT, Tests, round_up

_FEW_CALLS = 5
_MOST_TABLES = 4
_DAY = 86400


def draft_from_logs(calls: list[Call], tools: Collection[str] = ()) -> str:
    """`tools` are only listed, if they were never called."""
    by_method: dict[str, list[Call]] = {}
    for call in calls:
        if call.outcome in (ALLOWED, APPROVED):
            by_method.setdefault(call.method, []).append(call)
    head = toml.comment(
        f"A draft from {counted(sum(map(len, by_method.values())), 'allowed call')}, for you to edit. It allows "
        "each of them, also any that should not have been made. It knows nothing of the old policy's denies, "
        "sources and labels. Budgets are at least twice the busiest day's use. Then run `amla policy check`."
    )
    refused = [call for call in calls if call.outcome not in (ALLOWED, APPROVED, UNJUDGED)]
    if refused:
        summarised = sum(call.params is None for call in refused)
        methods = _listed(sorted({call.method for call in refused}))
        of_them = f" The log has only a summary of {summarised:,} of them." * bool(summarised)
        head += toml.comment(f"Left out: {counted(len(refused), 'call')} that did not pass, of {methods}.{of_them}")
    if unused := sorted(set(tools) - by_method.keys()):
        head += toml.comment(f"Never called, and so not allowed: {_listed(unused)}.")
    blocks = [[*head, "version = 2", *["allow = []"] * (not by_method)]]
    for method, its_calls in sorted(by_method.items()):
        blocks += _blocks(method, its_calls)
    return toml.document(blocks)


def _blocks(method: str, calls: list[Call]) -> Iterator[list[str]]:
    tables, notes = _allows(method, calls)
    few = " That is too few to show what is needed." * (len(calls) < _FEW_CALLS)
    opening = [
        line for note in [f"{method}: {counted(len(calls), 'call')}.{few}", *notes] for line in toml.comment(note)
    ]
    for position, table in enumerate(tables):
        yield [*(() if position else opening), *toml.table("allow", table)]
    if approved := sum(call.outcome == APPROVED for call in calls):
        note = f"{approved:,} of the {counted(len(calls), 'call')} needed an approval. Add tests to ask for only some."
        yield [*toml.comment(note), *toml.table("ask", {"method": method})]
    summable = [path for path in tables[0].get("params", ()) if role_of(path) == AMOUNT and _is_summable(path, calls)]
    budget: dict[str, Any] = {"method": method, "max_calls": _with_room(calls, [1] * len(calls))}
    totals = {path: _with_room(calls, [_sum(path, call) for call in calls]) for path in summable[:8]}
    if totals := {path: most for path, most in totals.items() if most < 10**15}:
        budget["max_total"] = totals
    yield toml.table("budget", budget | {"per": "1d"})


def _allows(method: str, calls: list[Call]) -> tuple[list[dict[str, Any]], list[str]]:
    unlimited = [{"method": method}]
    shapes = Counter(tuple(sorted(call.params or ())) for call in calls)
    names = sorted({name for shape in shapes for name in shape})
    if odd := [name for name in names if not toml.can_be_named(name)]:
        return unlimited, [f"NOT LIMITED: no rule can name the argument {toml.quoted(odd[0])}."]
    # A test also judges the tool's default, which the log lacks. A table for each set of arguments has no need of it.
    is_split = len(shapes) <= _MOST_TABLES
    tests, complete = Tests(method), [call.complete for call in calls]
    for name in names:
        found = [each.get(name, ABSENT) for each in complete]
        tests.add(name, [each for each in found if each is not ABSENT] if is_split else found)
    tables = [
        _table(method, shape, tests.by_path) for shape in (_needed(shapes, tests) if is_split else [tuple(names)])
    ]
    authority = Authority.for_capabilities(parse_policy({"version": 2, "allow": tables}))
    if not all(authority.check(method, call.params, defaults=call.defaults) for call in calls):
        return [_table(method, names, {})], ["NOT LIMITED: its arguments are too large to be judged in one call."]
    return tables, list(_notes(tests, len(tables), shapes, len(calls)))


def _needed(shapes: Collection[tuple[str, ...]], tests: Tests) -> list[tuple[str, ...]]:
    """A set of arguments needs no table if a larger one's adds only arguments that have no test."""
    tested = {path.partition("/")[0] for path in tests.by_path}
    return sorted(
        shape
        for shape in shapes
        if not any({*shape} < {*other} and tested.isdisjoint({*other} - {*shape}) for other in shapes)
    )


def _table(method: str, names: Collection[str], tests: dict[str, Any]) -> dict[str, Any]:
    params = {path: test for path, test in tests.items() if path.partition("/")[0] in names}
    tested = {path.partition("/")[0] for path in params}
    free = [name for name in names if name not in tested]
    return {"method": method} | ({"params": params} if params else {}) | ({"free": free} if free or not params else {})


def _notes(tests: Tests, tables: int, shapes: Counter[tuple[str, ...]], calls: int) -> Iterator[str]:
    uses = Counter(name for shape in shapes.elements() for name in shape)
    if calls >= _FEW_CALLS and (rare := [name for name, count in uses.items() if count < _FEW_CALLS]):
        yield f"Seen in too few calls to show what is needed: {_listed(rare)}."
    if tests.hidden:
        yield f"NOT LIMITED, since the log's values are redacted or of an unsure type: {_listed(tests.hidden)}."
    if tests.omitted:
        yield f"Sometimes left out: {_listed(tests.omitted)}. A default of the tool's there must pass the test too."
    if tests.objects:
        yield f"Members that have no test here may be anything, in {_listed(tests.objects)}."
    if any("path_under:" in str(test) for test in tests.by_path.values()):
        yield 'A symbolic link can lead out of a folder. If the files are on this machine, add "check:no_symlinks".'
    if tables > 1:
        yield "There is a table for each set of arguments that was sent."


def _listed(names: list[str]) -> str:
    return ", ".join(map(toml.quoted, names[:20])) + f" and {len(names) - 20:,} more" * (len(names) > 20)


def _is_summable(path: str, calls: list[Call]) -> bool:
    numbers = (exact(each) for call in calls for each in find(call.complete, path))
    return all(number is not None and number >= 0 for number in numbers)


def _sum(path: str, call: Call) -> Number:
    total: Number = 0
    for each in find(call.complete, path):
        total = add(total, exact(each) or 0)
    return total


def _with_room(calls: list[Call], amounts: Iterable[Number]) -> Number:
    days: dict[float, Number] = {}
    for call, amount in zip(calls, amounts, strict=True):
        days[call.time // _DAY] = add(days.get(call.time // _DAY, 0), amount)
    most = max(days.values())
    return max(round_up(add(most, most)), 1)
