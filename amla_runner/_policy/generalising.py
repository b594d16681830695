"""The tightest readable tests that pass all the values that one argument had."""

from __future__ import annotations

import re
from collections.abc import Iterator
from decimal import Decimal
from os.path import commonprefix
from typing import Any

from amla_caps import Authority, MethodCapability, PolicyError, parse_constraints
from amla_caps._author.review.names import PATH, role_of, words_of
from amla_caps._wire.moments import span_of
from amla_caps._wire.numbers import Number, exact, spell
from amla_caps._wire.places import domain_of_address, plain_url

from . import toml
from .calls import is_hidden

_MOST_IN_A_SET = 12
_MOST_PLACES = 5
_MOST_MEMBERS = 20
_MAX_DEPTH = 4
# A policy ends up in tokens, which are no secret, so values of such arguments are never copied into it.
_NOT_COPIED = "subject body text content message query title note description reason password secret token key"
_FOLDERS = ("dir", "directory", "folder", "cwd", "repo", "root")

ABSENT = object()
"""Stands for a member that a call left out, where the tool may have used a default that the log does not show."""


def round_up(number: Number) -> Number:
    """The least of 1, 2, 5, 10, 20, 50 and so on, upwards and downwards, that is at least `number`."""
    if number <= 0:
        return 0
    steps = (Decimal(f"{digit}e{Decimal(number).adjusted()}") for digit in (1, 2, 5, 10))
    step = next(each for each in steps if each >= number)
    return int(step) if 1 <= step < 10**15 else step


class Tests:
    """Gathers the tests for one method's arguments, by their paths, and notes on what they rest."""

    def __init__(self, method: str) -> None:
        self._method = method
        self.by_path: dict[str, Any] = {}
        self.hidden: list[str] = []
        self.omitted: list[str] = []
        self.objects: list[str] = []

    def add(self, path: str, found: list[Any]) -> None:
        """`found` has what each call had at `path`, with None for a null or an empty list's element."""
        values = [each for each in found if each is not None and each is not ABSENT]
        kinds = {_kind(each) for each in values}
        if any(map(is_hidden, values)):
            self.hidden.append(path)
            return
        if len(kinds) != 1 or path.count("/") >= _MAX_DEPTH or len(path) > 200:
            return
        if kinds == {dict}:
            return self._add_members(path, found, values)
        if test := next((each for each in self._candidates(path, values) if _passes_all(each, values)), None):
            self.by_path[path] = test if len(values) == len(found) else {"optional": test}
            self.omitted += [path] * any(each is ABSENT for each in found)
        if kinds == {list}:
            elements = (each if type(each) is list else [each] for each in found)
            self.add(f"{path}/*", [element for each in elements for element in each or [None]])

    def _add_members(self, path: str, found: list[Any], objects: list[dict[str, Any]]) -> None:
        names = dict.fromkeys(name for each in objects for name in each)
        self.objects.append(path)
        for name in filter(toml.can_be_named, names if len(names) <= _MOST_MEMBERS else ()):
            self.add(f"{path}/{name}", [each.get(name, ABSENT) if type(each) is dict else each for each in found])

    def _candidates(self, path: str, values: list[Any]) -> Iterator[Any]:
        """Tests in the order of preference. Each is only a guess, which is then tried on the values."""
        if type(values[0]) is str:
            yield from self._for_text(path, values)
        if type(values[0]) in (str, list):
            yield f"max_length:{spell(round_up(max(2 * max(map(len, values)), 5)))}"
        elif type(values[0]) is bool:
            yield {"in": values[:1]}
        else:
            numbers = sorted({exact(each) or 0 for each in values})
            is_id = words_of(path)[-1:] in (["id"], ["ids"]) and all(type(each) is int for each in numbers)
            if is_id and len(numbers) <= _MOST_IN_A_SET:
                yield {"in": numbers}
            low = f"-{spell(round_up(Decimal(numbers[0]).copy_abs()))}" if numbers[0] < 0 else "0"
            yield f">={low}, <={spell(round_up(numbers[-1]))}"

    def _for_text(self, path: str, values: list[str]) -> Iterator[Any]:
        texts, words = sorted(set(values)), set(words_of(path))
        if not words.isdisjoint(_NOT_COPIED.split()) and role_of(path, self._method) is None:
            return
        is_small = len(texts) <= _MOST_IN_A_SET and max(map(len, texts)) <= 80
        # Values that each came up several times are likely to be all that there are.
        is_complete = is_small and len(values) >= 3 * len(texts)
        if all(map(span_of, texts)):
            yield f">={texts[0][:10]}"
            return
        if all(map(domain_of_address, texts)):
            yield {"in": texts} if is_complete else _any("email_domain", {domain_of_address(each) for each in texts})
        elif all(re.match(r"(?i)https?://", each) for each in texts):
            urls = [url for each in texts if (url := plain_url(each))]
            bases = _shared([url.origin + url.path.rpartition("/")[0] for url in urls], depth=3)
            yield _any("url_under", bases)
            yield _any("host", {re.split(r"[/?#]", each)[2].lower() for each in texts})
            return  # A URL's query may hold a secret.
        elif role_of(path, self._method) == PATH or all(each.startswith("/") for each in texts):
            are_folders = not words.isdisjoint(_FOLDERS)
            # A file at the top stands for itself, so that no draft allows the whole disk.
            folders = [each.rstrip("/") if are_folders else each.rpartition("/")[0] or each for each in texts]
            # A folder that was itself named, as in a listing, is not widened to its parent.
            named = set(texts) & set(folders)
            folders = [text if text in named else folder for text, folder in zip(texts, folders, strict=True)]
            for depth in range(_MAX_DEPTH + 2, 0, -1):
                yield _any("path_under", _outermost(_shared(folders, depth + texts[0].startswith("/"))))
        if is_complete or (is_small and not any(re.search(r"\s", each) for each in texts)):
            yield {"in": texts}


def _kind(value: object) -> type:
    return int if type(value) is float else type(value)


def _shared(places: list[str], depth: int) -> set[str]:
    """The longest start that places have in common, for each group that agrees in its first `depth` segments."""
    groups: dict[tuple[str, ...], list[list[str]]] = {}
    for place in places:
        groups.setdefault(tuple(place.split("/")[:depth]), []).append(place.split("/"))
    return {"/".join(commonprefix(group)) for group in groups.values()}  # noqa: RUF071 (these are lists of segments)


def _outermost(folders: set[str]) -> set[str]:
    def is_within_another(folder: str) -> bool:
        return any(folder[: found.start()] in folders for found in re.finditer("/", folder[:4096]))

    return {folder for folder in folders if not is_within_another(folder)}


def _any(operator: str, operands: set[Any]) -> Any:
    tests = sorted(f"{operator}:{each}" for each in operands)
    if not 0 < len(tests) <= _MOST_PLACES or any(len(each) > 200 or "*" in each for each in tests):
        return None
    return tests[0] if len(tests) == 1 else {"any": tests}


def _passes_all(test: Any, values: list[Any]) -> bool:
    if test is None:
        return False
    try:
        authority = Authority.for_capabilities([MethodCapability("m", parse_constraints({"v": test}, version=2))])
    except PolicyError:  # The values spell no plain folder or host, or no number that a policy takes.
        return False
    distinct = values if type(values[0]) is list else set(values)
    return all(authority.check("m", {"v": each}) for each in distinct)
