"""Patterns that match no tool, and sources that no result can fill."""

from __future__ import annotations

from collections.abc import Iterator

from ..._wire.patterns import covers
from ..._wire.showing import show
from ..declarations import Label, Source, source_of
from ..rules import Entry, RuleEntry
from .names import is_slip, listed, nearest
from .shapes import MISSING, locate, type_words
from .subject import ADVICE, MISTAKE, WARNING, Finding, Subject


def review_methods(subject: Subject) -> Iterator[Finding]:
    spelt_out = {pattern for entry in subject.entries for pattern in _patterns(entry)}
    # A policy that names both get_user and set_user has misspelt neither.
    unnamed = [method for method in subject.tools if method not in spelt_out]
    for entry in subject.entries:
        for pattern in _patterns(entry):
            if subject.matched(pattern):
                continue
            meant = _meant(pattern, list(subject.tools) if subject.all_tools else unnamed)
            if meant is None and subject.all_tools:
                mend = f"correct or remove it; the tools are {listed(subject.tools)}"
                yield Finding(MISTAKE, "unknown_method", entry, f"{pattern} matches no tool", mend)
            elif meant is not None:
                level = MISTAKE if subject.all_tools or is_slip(pattern, meant) else WARNING
                yield Finding(level, "unknown_method", entry, f"{pattern} matches no tool", f"write {show(meant, 256)}")


def _patterns(entry: Entry) -> list[str]:
    if isinstance(entry, Source):
        return [pattern for origin in source_of(entry).origins for pattern in origin.method]
    assert isinstance(entry, RuleEntry | Label)
    return list(entry.methods)


def _meant(pattern: str, methods: list[str]) -> str | None:
    """A pattern that is nearly this one, and matches one of `methods`."""
    start, star, rest = pattern.partition("*")
    starts = {method[: len(start) + more] for method in methods for more in (-1, 0, 1)} if star else set(methods)
    # Each of these is tried against every tool, so the near ones are picked out first.
    while near := nearest(start, sorted(starts, key=lambda each: (-len(each), each))):
        if any(covers(near + star + rest, method) for method in methods):
            return near + star + rest
        starts.remove(near)
    for method in methods:
        # A server's name is easily forgotten, and so is that "*" stays within one segment.
        for wider in (f"{method.partition('/')[0]}/{pattern}", *([f"{pattern}*"] if pattern.endswith("/*") else ())):
            if covers(wider, method):
                return wider
    return None


def review_sources(subject: Subject) -> Iterator[Finding]:
    for entry in subject.entries:
        for origin in source_of(entry).origins if isinstance(entry, Source) else ():
            misfits = [
                _misfit(subject, entry, method, origin.result or "") for method in subject.matched(*origin.method)
            ]
            if misfits and all(misfits) and (finding := misfits[0]):
                is_sure = subject.all_tools or all(each in subject.tools for each in origin.method)
                yield finding if is_sure else finding._replace(level=ADVICE)


def _misfit(subject: Subject, entry: Entry, method: str, path: str) -> Finding | None:
    returns = subject.tools[method].returns
    spot = locate(returns, path)
    if spot.fault is None and spot.types & {"string", "number"}:
        return None
    level, where = MISTAKE, f"at {show(spot.path)}" if spot.path else "as a whole"
    if spot.fault == MISSING:
        near = nearest(spot.segment, spot.members)
        # Nothing holds a result to its schema, so it may have more members than are listed.
        level = MISTAKE if near else WARNING
        has = f"has no member {show(spot.segment)}"
    else:
        has = f"is {type_words(spot.types)}"
    inner = locate(returns, spot.below("*")) if "array" in spot.types else spot
    options = [inner.below(name) for name in inner.members] or [inner.path]
    problem = f"the result of {method} {where} {has}, so it gives this source no value"
    mend = f"let result lead to text or numbers, by way of {listed(options)}" if any(options) else "leave result out"
    return Finding(level, "wrong_result", entry, problem, mend)
