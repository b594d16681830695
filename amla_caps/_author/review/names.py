"""What the names of tools and arguments suggest, and which names are slips for which."""

from __future__ import annotations

import re
from collections.abc import Iterable

from ..._wire.showing import plain
from ..._words.parts import listing

PATH, URL, RECIPIENT, AMOUNT, SQL = "path", "URL", "recipient", "amount", "SQL"

_ROLES = {
    PATH: "path file filename filepath dir directory folder cwd",
    URL: "url uri endpoint href",
    RECIPIENT: "cc bcc recipient",
    AMOUNT: "amount price total cost fee tip",
    SQL: "sql",
}
_ROLE_OF = {word: role for role, words in _ROLES.items() for word in words.split()}
_ENDS_OF_A_MOVE = ("source", "src", "destination", "dest", "dst", "target")
_WRITES = "write edit create move copy rename delete remove append save mkdir put patch update replace download"
_CHANGES = "send set add run exec execute reset drop insert post pay refund cancel clear mark push commit and or"
_READS = "get list read search find show describe view count lookup status diff log info tree"


def words_of(name: str) -> list[str]:
    """The words in the last named segment of a path or a method."""
    last = next((segment for segment in reversed(name.split("/")) if segment != "*"), "")
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Za-z][a-z]*", last)]


def role_of(path: str, method: str = "") -> str | None:
    """What the argument at `path` holds, if its name tells."""
    words = words_of(path)
    if words == ["to"] and not {"send", "mail", "email", "forward"}.isdisjoint(re.split(r"[/_-]", method.lower())):
        return RECIPIENT
    if len(words) == 1 and words[0] in _ENDS_OF_A_MOVE and any(role_of(each) == PATH for each in words_of(method)):
        return PATH
    return _ROLE_OF.get(words[-1].removesuffix("s")) if words else None


def seems_to_write(method: str) -> bool:
    return not set(_WRITES.split()).isdisjoint(words_of(method))


def seems_to_read(method: str) -> bool:
    words = set(words_of(method))
    return not words.isdisjoint(_READS.split()) and words.isdisjoint(f"{_WRITES} {_CHANGES}".split())


def is_slip(wrong: str, right: str) -> bool:
    """Whether two names differ only in case and punctuation, or in two letters that changed places."""
    left, other = _differing(wrong, right)
    return left == other or (len(left) == 2 and left.isalpha() and left == other[::-1])


def is_near(wrong: str, right: str) -> bool:
    """Whether it is a slip, or one letter was added, dropped or changed. A digit tells names apart on purpose."""
    left, other = _differing(wrong, right)
    is_one_letter = max(len(left), len(other)) == 1 and (left + other).isalpha()
    return is_slip(wrong, right) or (is_one_letter and min(len(wrong), len(right)) > 2)


def _differing(one: str, other: str) -> tuple[str, str]:
    """What is left of two names without their punctuation, and without the start and the end that they share."""
    one, other = _bare(one), _bare(other)
    for _ in range(2):
        same = next((n for n, (a, b) in enumerate(zip(one, other, strict=False)) if a != b), min(len(one), len(other)))
        one, other = one[same:][::-1], other[same:][::-1]
    return one, other


def _bare(name: str) -> str:
    return name.lower().replace("_", "").replace("-", "").replace(".", "").replace("/", "")


def shortenings(name: str) -> set[str]:
    """The bare name, and that without any one letter. Two names that are near have one of these in common."""
    bare = _bare(name)
    return {bare[:n] + bare[n + 1 :] for n in range(len(bare) + 1)}


def nearest(wrong: str, names: Iterable[str]) -> str | None:
    near = [name for name in names if is_near(wrong, name)]
    return next((name for name in near if is_slip(wrong, name)), near[0] if near else None)


def listed(names: Iterable[str]) -> str:
    return listing([plain(name[:80]) for name in names], 8) or "none"
