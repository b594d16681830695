"""Patterns that match no tool, and sources that no result can fill."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

from ..._wire.patterns import covers
from ..._wire.showing import show
from ..declarations import Label, Source, source_of
from ..rules import Entry, RuleEntry
from .names import is_near, is_slip, listed, nearest, shortenings
from .shapes import MISSING, locate, type_words
from .subject import ADVICE, MISTAKE, WARNING, Finding, Subject


def review_methods(subject: Subject) -> Iterator[Finding]:
    spelt_out = {pattern for entry in subject.entries for pattern in _patterns(entry)}
    # A policy that names both get_user and set_user has misspelt neither.
    speller = _Speller([method for method in subject.tools if subject.all_tools or method not in spelt_out])
    for entry in subject.entries:
        for pattern in _patterns(entry):
            if subject.matched(pattern):
                continue
            meant = speller.meant(pattern)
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


class _Speller:
    """Finds what a pattern that matches no tool was meant to be. A standing policy may have thousands of those."""

    def __init__(self, methods: list[str]) -> None:
        self._methods = set(methods)
        self._servers = sorted({method.partition("/")[0] for method in methods if "/" in method})

    @cached_property
    def _by_shortening(self) -> dict[str, list[str]]:
        index: dict[str, list[str]] = {}
        for method in self._methods:
            for key in shortenings(method):
                index.setdefault(key, []).append(method)
        return index

    def meant(self, pattern: str) -> str | None:
        start, star, rest = pattern.partition("*")
        if star:
            starts = {method[: len(start) + more] for method in self._methods for more in (-1, 0, 1)}
        else:
            starts = {method for key in shortenings(start) for method in self._by_shortening.get(key, ())}
        near = sorted((not is_slip(start, each), -len(each), each) for each in starts if is_near(start, each))
        guesses = [each + star + rest for *_, each in near]
        # A server's name is easily forgotten, and so is that "*" stays within one segment.
        guesses += [f"{server}/{pattern}" for server in self._servers] + [f"{pattern}*"] * pattern.endswith("/*")
        return next(filter(self._matches, guesses), None)

    def _matches(self, pattern: str) -> bool:
        return any(covers(pattern, each) for each in self._methods) if "*" in pattern else pattern in self._methods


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
