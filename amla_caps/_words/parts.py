"""Messages made of parts, so that an argument's value can be withheld after the message was put together."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import NamedTuple

from .._wire import constraints as op
from .._wire.constraints import Group, Leaf, Tree
from .._wire.link import SignedLink
from .._wire.showing import plain, show

REDACTED = "[redacted]"

OPERATOR_WORDS = {
    op.LT: "<",
    op.LTE: "<=",
    op.GT: ">",
    op.GTE: ">=",
    op.EQ: "==",
    op.NE: "!=",
    op.IN: "in",
    op.NOT_IN: "not in",
    op.STARTS_WITH: "starts with",
    op.ENDS_WITH: "ends with",
    op.CONTAINS: "contains",
    op.EXISTS: "is given",
    op.NOT_EXISTS: "is not given",
    op.MAX_LENGTH: "has length at most",
    op.PATH_UNDER: "is a path under",
    op.URL_UNDER: "is a URL under",
    op.EMAIL_DOMAIN: "is an address at",
    op.GLOB: "is a path that matches",
    op.HOST: "is at the host",
    op.NO_LINKS: "has no links",
    op.EARLIER: "is before",
    op.UNTIL: "is no later than",
    op.LATER: "is after",
    op.SINCE: "is no earlier than",
    op.CHECK: "passes the check",
    op.FROM: "comes from the source",
    op.NOT: "not",
    op.OPTIONAL: "optional",
    op.LINKS: "links",
    op.ALL_OF: "all",
    op.ANY_OF: "any",
}


class Sensitive(NamedTuple):
    """Text that gives away the value of the argument at `path`."""

    path: str
    text: str


Words = list[str | Sensitive]


def is_redacted(path: str, redact: Collection[str]) -> bool:
    """Whether `redact` names the path, a path above it, or any key along it."""
    names = [redact] if isinstance(redact, str) else redact
    return any(f"/{name}/" in f"/{path}/" for name in names)


def render(words: Iterable[str | Sensitive], redact: Collection[str] = ()) -> str:
    return "".join(
        part if isinstance(part, str) else REDACTED if is_redacted(part.path, redact) else part.text for part in words
    )


def joined(separator: str, phrases: Iterable[Words]) -> Words:
    return [part for phrase in phrases for part in (separator, *phrase)][1:]


def listing(texts: list[str], most: int | None = None) -> str:
    if most is None or len(texts) <= most:
        return ", ".join(texts)
    return f"{', '.join(texts[:most])} and {len(texts) - most:,} more"


def title(link: SignedLink) -> str:
    return f"link {link.number} ({link.known_as.hex()[:8]})"


def constraint_words(tree: Tree, *, brief: bool = False, nested: bool = False) -> Words:
    """`brief` shortens long sets and texts, for a message. Without it, nothing is left out."""
    if isinstance(tree, Group):
        parts = (constraint_words(part, brief=brief, nested=True) for part in tree.parts)
        words = joined(" and " if tree.operator == op.ALL else " or ", parts)
        return ["(", *words, ")"] if nested else words
    return _test_words(tree, plain(tree.path), brief, nested)


def _test_words(leaf: Leaf, subject: str, brief: bool, nested: bool) -> Words:
    if leaf.operator not in op.NESTING:
        return _plain_test_words(leaf, subject, brief)
    if leaf.operator == op.LINKS:
        return _test_words(leaf.operand[0], f"each link in {subject}", brief, nested)
    if leaf.operator == op.NOT:
        return ["not (", *_test_words(leaf.operand[0], subject, brief, nested=False), ")"]
    parts = [_test_words(part, subject, brief, nested=True) for part in leaf.operand]
    if leaf.operator == op.OPTIONAL and leaf.operand[0].operator == op.NOT_EXISTS:
        return parts[0]
    if leaf.operator == op.OPTIONAL:
        parts.insert(0, [f"{subject} is not given"])
    words = joined(" and " if leaf.operator == op.ALL_OF else " or ", parts)
    return ["(", *words, ")"] if nested else words


def _plain_test_words(leaf: Leaf, subject: str, brief: bool) -> Words:
    start, operand = f"{subject} {OPERATOR_WORDS[leaf.operator]}", leaf.operand
    if operand is None:
        return [start]
    if leaf.operator in (op.CHECK, op.FROM):
        return [f"{start} {operand}"]
    if leaf.operator in (op.EARLIER, op.UNTIL, op.LATER, op.SINCE):
        return [start, " ", Sensitive(leaf.path, operand.text)]
    if leaf.operator == op.HOST and operand.startswith("*."):
        return [start, " ", Sensitive(leaf.path, show(operand[2:], 256)), " or below it"]
    is_set = leaf.operator in (op.IN, op.NOT_IN)
    shown = [show(each, 200 if brief else 1 << 30) for each in (operand if is_set else [operand])]
    return [start, " ", Sensitive(leaf.path, f"[{listing(shown, 20 if brief else None)}]" if is_set else shown[0])]


def counted(number: object, noun: str) -> str:
    return f"{show(number)} {noun}{'' if number == 1 else 's'}"


def period_words(per: int | None) -> str:
    if per is None:
        return "in all"
    return f"per {duration_words(per).removeprefix('1 ')}"


def duration_words(span: int) -> str:
    size, unit = next(u for u in ((86400, "day"), (3600, "hour"), (60, "minute"), (1, "second")) if span % u[0] == 0)
    return f"1 {unit}" if span == size else f"{span // size} {unit}s"
