"""One link of a chain, as immutable data. Reading one is step 4 of specs/token.md, and verifies nothing."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from hashlib import sha256
from typing import Any, NamedTuple

from . import cose, ed25519
from .cbor import Reader, array, decode, encode, integer, label, moment, octets, record, remembered
from .declarations import (
    MAX_DECLARATIONS,
    Identity,
    Label,
    Source,
    read_conversation,
    read_label,
    read_original,
    read_source,
)
from .errors import InvalidToken, PolicyError
from .rules import ALLOW, ASK, BUDGET, DENY, READ_RULE, Rules
from .showing import show

HOLDER, NONCE, EXPIRES, CAPABILITIES, NOT_BEFORE, AUDIENCE, MAX_DEPTH, LEDGER, ROOT, POOL = range(1, 11)
DENIES, ASKS, BUDGETS, SOURCES, LABELS, CONVERSATION, ORIGINAL = range(11, 18)
CLIENT, SUBJECT, RENEWAL = range(18, 21)

RULE_FIELDS = {ALLOW: CAPABILITIES, DENY: DENIES, ASK: ASKS, BUDGET: BUDGETS}

MAX_LINKS = 32
NONCE_SIZE = 12
MAX_SUBJECT = 512
MAX_RENEWAL = 366 * 86400
_NO_RULES = Rules()
_UNRESTRICTED = (_NO_RULES, _NO_RULES, _NO_RULES)


class Grant(NamedTuple):
    """What a link's payload says."""

    holder: bytes
    nonce: bytes
    expiry: int
    capabilities: Rules
    not_before: int | None = None
    audience: str | None = None
    max_depth: int | None = None
    ledger: str | None = None
    root: bytes = b""
    """The signer of a first link. It is empty in the others."""
    pool: str | None = None
    denies: Rules = _NO_RULES
    asks: Rules = _NO_RULES
    budgets: Rules = _NO_RULES
    sources: tuple[Source, ...] = ()
    labels: tuple[Label, ...] = ()
    conversation: Identity | None = None
    """A link has a conversation if it declares sources or labels, and otherwise has none."""
    original: Identity | None = None
    """For a renewed link, the link that it was first issued as. The two share their counters and revocation."""
    client: str | None = None
    subject: str | None = None
    """With `client`, to whom the root says that it issued the chain. No call is judged by either."""
    renewal: int | None = None
    """Makes the links below this first one renewable, and says by how many seconds their expiry may pass its own."""

    @property
    def restrictions(self) -> tuple[Rules, Rules, Rules]:
        return self.denies, self.asks, self.budgets

    @property
    def needs_ledger(self) -> bool:
        counts = self.capabilities.needs_ledger or self.asks.needs_ledger or self.budgets.needs_ledger
        return counts or self.conversation is not None


class Renewable(NamedTuple):
    """What a first link that has a `renewal` lays down for all the links below it."""

    pool: str
    latest_expiry: int


class SignedLink(NamedTuple):
    """A grant in its place in a chain. Its id hashes its parent's id too, and so fixes all but the signature."""

    grant: Grant
    id: bytes
    parent_id: bytes | None
    number: int
    """The link's index in its chain. The first is 0."""
    signer: bytes
    ends: int
    """The earliest expiry of this link and those above it."""
    payload: bytes
    signed: bytes
    """The bytes that the signature is over. The id is their hash."""
    signature: bytes
    known_as: bytes
    """Names the link in ledgers, revocation lists and logs. It is `id`, or a renewable link's lasting id."""
    lasts: int
    """Until when something known by that name can be in force. It is `ends`, or a renewable link's own expiry."""
    renewable: Renewable | None
    """Set in every link of a chain whose first link has a `renewal`."""


Links = tuple[SignedLink, ...]


def _rules(kind: str, fewest: int) -> Reader[Rules]:
    read_list = array(READ_RULE[kind], fewest)
    return remembered(lambda wire: Rules(read_list(wire)))


def _read_subject(value: Any) -> str:
    if type(value) is not str or not 0 < len(value) <= MAX_SUBJECT:
        raise PolicyError(f"expected text of 1 to {MAX_SUBJECT} characters")
    return value


_FIELDS: dict[int, tuple[str, Reader[Any]]] = {
    HOLDER: ("holder", octets(32)),
    NONCE: ("nonce", octets(NONCE_SIZE)),
    EXPIRES: ("expiry", moment),
    CAPABILITIES: ("capabilities", _rules(ALLOW, 0)),
    NOT_BEFORE: ("not_before", moment),
    AUDIENCE: ("audience", label),
    MAX_DEPTH: ("max_depth", integer(0, MAX_LINKS - 1)),
    LEDGER: ("ledger", label),
    DENIES: ("denies", _rules(DENY, 1)),
    ASKS: ("asks", _rules(ASK, 1)),
    BUDGETS: ("budgets", _rules(BUDGET, 1)),
    SOURCES: ("sources", array(read_source, 1, MAX_DECLARATIONS)),
    LABELS: ("labels", array(read_label, 1, MAX_DECLARATIONS)),
    CONVERSATION: ("conversation", read_conversation),
}
_ROOT_FIELDS: dict[int, tuple[str, Reader[Any]]] = {
    ROOT: ("root", octets(32)),
    POOL: ("pool", label),
    ORIGINAL: ("original", read_original),
    CLIENT: ("client", label),
    SUBJECT: ("subject", _read_subject),
    RENEWAL: ("renewal", integer(1, MAX_RENEWAL)),
}
_REQUIRED = {HOLDER, NONCE, EXPIRES, CAPABILITIES}

_read_child_fields = record(Grant, _FIELDS, _REQUIRED)
_read_root_fields = record(Grant, _FIELDS | _ROOT_FIELDS, _REQUIRED | {ROOT})


def read_grant(fields: Any, is_first: bool) -> Grant:
    """Reads the fields of a payload, and checks the rules that span several of them."""
    grant = _read_root_fields(fields) if is_first else _read_child_fields(fields)
    if grant.pool is not None:
        _check_pooled_budgets(grant.capabilities)
        _check_pooled_budgets(grant.budgets)
    elif grant.renewal is not None:
        raise PolicyError("a link that has a renewal must have a pool, in which the links below it go on counting")
    if grant.subject is not None and grant.client is None:
        raise PolicyError("a link that names a subject must name its client")
    for identity in (grant.conversation, grant.original):
        if identity is not None and identity.end < grant.expiry:
            raise PolicyError("the link would outlast the ledger's rows for its conversation or its original")
    if (grant.conversation is not None) != bool(grant.sources or grant.labels):
        raise PolicyError("a link has a conversation exactly if it declares sources or labels")
    if grant.conversation is not None and grant.ledger is None:
        raise PolicyError("a link that declares sources or labels must name the ledger that keeps them: pass ledger=")
    if grant.conversation is not None or grant.capabilities.names or grant.restrictions != _UNRESTRICTED:
        check_names(grant.sources, grant.labels, [grant.capabilities, *grant.restrictions])
    return grant


def check_names(sources: Sequence[Source], labels: Sequence[Label], groups: Iterable[Rules]) -> None:
    """Each source and label is declared once, and the rules name no others."""
    declared = {("source", each.name) for each in sources} | {("label", each.name) for each in labels}
    if len(declared) != len(sources) + len(labels):
        raise PolicyError("a source or a label is declared twice")
    for rules in groups:
        if not rules.names <= declared:
            what, name = min(rules.names - declared)
            raise PolicyError(f"a rule names the {what} {show(name)}, which its own link does not declare")


def _check_pooled_budgets(rules: Rules) -> None:
    names = set()
    for budget in (each for each in rules if each.limits):
        if budget.per is None:
            raise PolicyError(f"a pool outlives its chains, so the budget of {show(budget.name)} needs per")
        if budget.name in names:
            raise PolicyError(
                f"a pool counts by name, and two budgets are named {show(budget.name)}: give each its own name"
            )
        names.add(budget.name)


def link_context(parent: SignedLink | None) -> bytes:
    """What is signed along with a payload, which ties the link to its parent."""
    return cose.LINK if parent is None else cose.LINK + parent.id


def read_link(parent: SignedLink | None, payload: bytes, signature: bytes) -> SignedLink:
    """Step 4. Raises `InvalidToken`."""
    grant = decode(payload, lambda fields: read_grant(fields, is_first=parent is None), "its payload")
    return place(parent, grant, payload, signature)


def place(parent: SignedLink | None, grant: Grant, payload: bytes, signature: bytes) -> SignedLink:
    """The link that follows `parent`. `grant` must be what `payload` says. Raises `InvalidToken`."""
    signed = cose.to_be_signed(link_context(parent), payload)
    link_id = sha256(signed).digest()
    if parent is None:
        ends = grant.expiry
        renewable = Renewable(grant.pool, ends + grant.renewal) if grant.pool and grant.renewal else None
        return SignedLink(
            grant, link_id, None, 0, grant.root, ends, payload, signed, signature, link_id, ends, renewable
        )

    number, signer, renewable = parent.number + 1, parent.grant.holder, parent.renewable
    ends = min(grant.expiry, parent.ends)
    if renewable is None:
        known_as, lasts = link_id, ends
    elif grant.expiry <= renewable.latest_expiry:
        known_as, lasts = _lasting_id(renewable.pool, signer, payload), grant.expiry
    else:
        raise InvalidToken("its expiry is later than the first link's renewal allows")
    return SignedLink(
        grant, link_id, parent.id, number, signer, ends, payload, signed, signature, known_as, lasts, renewable
    )


def _lasting_id(pool: str, signer: bytes, payload: bytes) -> bytes:
    """Stays the same when the signer signs the payload again, below a renewed chain of the same pool.

    It is derived and never stated, so nobody but that signer can make a link that has it, and then only with the
    same rules, holder and expiry. The pool keeps the link's rows within one tree of the ledger.
    """
    return sha256(encode(["amla/lasting-link/1", pool, signer, payload])).digest()


def has_good_signature(link: SignedLink) -> bool:
    return ed25519.verify(link.signer, link.signed, link.signature)
