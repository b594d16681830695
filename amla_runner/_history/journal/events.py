"""The events of a journalled run, and what they amount to."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Any, NamedTuple, get_args

from amla_caps import AmlaError, PublicKey
from amla_caps._api.kept_links import Balance, KeptLink
from amla_caps._api.past import PastCall
from amla_caps._wire.statements import Ticket

from ..._approvals import Answer, Question, read_answer
from ..._result import CallRecord, ErrorKind, Outcome, Result, RunError
from ..exact import read_exact
from ..snapshot import ENTRY_SHAPES
from ..stream import Event, Shapes

_TEXT_OR_NONE, _INT_OR_NONE = (str, type(None)), (int, type(None))

SHAPES: Shapes = {
    "start": (bytes, int, str, bytes, bytes, bytes, bytes, bytes),
    "part": (bytes, str),
    "link": (bytes, bytes, bool, _INT_OR_NONE, int, bytes),
    "balance": (bytes, str),
    "label": (str,),
    "step": (int, int),
    "saw": (bytes,),
    "catalog": (str, bytes),
    "file": ENTRY_SHAPES["file"],
    "remove": ENTRY_SHAPES["remove"],
    "call": (int, str, bytes),
    "paid": (int, int, bytes, bytes, str, bool),
    "result": (int, bytes),
    "refusal": (int, str, bytes, str, str, str),
    "again": (int,),
    "waiting": (int, str, bytes, bytes, _TEXT_OR_NONE, str, str, bytes),
    "suspended": (str,),
    "answer": (str,),
    "end": (int, str, str, str, _TEXT_OR_NONE, str, _INT_OR_NONE, bool, str, bool),
}


class Start(NamedTuple):
    nonce: bytes
    time: int
    language: str
    script: bytes
    seed: bytes
    tools: bytes
    guest: bytes
    """The digest of the guest that began the run."""
    files: bytes
    """The digest of the snapshot with which it began. It is empty if there was nothing to keep."""

    @property
    def audit_id(self) -> str:
        return sha256(b"amla/audit-run/1" + self.nonce).hexdigest()[:16]


class Part(NamedTuple):
    """One process's stretch of the run."""

    sandbox: bytes
    whose: str
    """The owner in words."""
    counters: list[bytes]
    """The names under which its links counted."""
    links: list[KeptLink]


@dataclass(slots=True)
class Made:
    """A call as the journal last has it. One that was under way when its process died has the outcome `abandoned`."""

    method: str
    arguments: bytes
    outcome: Outcome = "abandoned"
    code: str | None = None
    message: str | None = None
    result: bytes | None = None
    paid: Event | None = None
    part: int = 0
    """The part in which it was first charged."""

    def record(self) -> CallRecord:
        return CallRecord(self.method, self.arguments, self.outcome, self.code, self.message)

    @property
    def is_idempotent(self) -> bool:
        return self.paid is not None and bool(self.paid[6])


class Waiting(NamedTuple):
    question: Question
    arguments: bytes
    reason: str
    unsourced: Sequence[tuple[str, Any]]


@dataclass
class Past:
    owner: bytes
    start: Start
    events: Sequence[Event]
    parts: list[Part] = field(default_factory=list)
    calls: dict[int, Made] = field(default_factory=dict)
    labels: set[str] = field(default_factory=set)
    balances: dict[bytes, Balance] = field(default_factory=dict)
    """By the ids of their links."""
    binding: int = 0
    """The part whose links bind the run: the last in which it made a call."""
    asked: dict[int, Waiting] = field(default_factory=dict)
    """What was last asked about each call that has ever waited."""
    names: set[bytes] = field(default_factory=set)
    """The name of every call that has ever waited."""
    waiting: dict[int, Waiting] = field(default_factory=dict)
    """The calls that waited when the run was last suspended, unless they have been made or refused since."""
    answers: list[Answer] = field(default_factory=list)
    untried: list[Answer] = field(default_factory=list)
    """The answers that have come since the run was last suspended."""
    result: Result | None = None
    wrote_files: bool = False

    def ticket(self, number: int) -> Ticket:
        return Ticket(self.owner, self.start.nonce, number)

    def charged(self, number: int) -> PastCall:
        made = self.calls[number]
        assert made.paid is not None
        _, _, when, params, defaults, paid_by, _ = made.paid
        params, defaults = read_exact(params or made.arguments), read_exact(defaults) if defaults else None
        return PastCall(self.ticket(number), made.method, params, defaults, json.loads(paid_by), when / 1000)

    def records(self) -> tuple[CallRecord, ...]:
        return tuple([made.record() for made in self.calls.values()])


def read_past(owner: bytes, events: Sequence[Event]) -> Past:
    """Raises `ValueError` if the events cannot be a run's."""
    if [event[0] for event in events[:2]] != ["start", "part"]:
        raise ValueError("it does not begin with its start")
    past = Past(owner, Start(*events[0][1:]), events)
    try:
        for event in events:
            _take(past, event)
    except (LookupError, TypeError, ArithmeticError, RecursionError, AmlaError) as error:
        raise ValueError(f"it holds an impossible event ({error!r:.100})") from None
    return past


def _take(past: Past, event: Event) -> None:
    match event:
        case ("call", number, method, arguments):
            past.calls.setdefault(number, Made(method, arguments, part=len(past.parts) - 1)).outcome = "abandoned"
            past.waiting.pop(number, None)
            past.binding = len(past.parts) - 1
        case ("paid", number, *_):
            past.calls[number].paid = event
        case ("result", number, result):
            past.calls[number].outcome, past.calls[number].result = "ok", result
        case ("refusal", number, method, arguments, outcome, code, message):
            made = past.calls.setdefault(number, Made(method, arguments))
            made.outcome, made.code, made.message = _one_of(Outcome, outcome), code, message
            past.waiting.pop(number, None)
        case ("again", number):
            past.calls[number].outcome = "unstarted"
        case ("part", sandbox, whose):
            past.parts.append(Part(sandbox, whose, [], []))
        case ("link", *link, counters):
            past.parts[-1].links.append(KeptLink(*link))
            past.parts[-1].counters.append(counters)
        case ("balance", link_id, balance):
            past.balances[link_id] = [(spent, period) for spent, period in read_exact(balance)]
        case ("label", name):
            past.labels.add(name)
        case ("waiting", number, method, arguments, params, audience, approvers, reason, unsourced):
            keys = [PublicKey.from_text(key) for key in json.loads(approvers)]
            question = Question(past.ticket(number), method, read_exact(params or arguments), audience, keys)
            past.asked[number] = Waiting(question, arguments, reason, [tuple(each) for each in read_exact(unsourced)])
            past.names.add(question.name)
        case ("suspended", numbers):
            past.waiting = {number: past.asked[number] for number in json.loads(numbers)}
            past.untried = []
        case ("answer", text):
            past.answers.append(read_answer(text))
            past.untried.append(past.answers[-1])
        case ("end", exit_code, stdout, stderr, value, kind, message, line, undone, text, wrote_files):
            past.waiting, past.wrote_files = {}, wrote_files
            error = None if kind is None else RunError(_one_of(ErrorKind, kind), message, line)
            past.result = Result(exit_code, stdout, stderr, json.loads(value), past.records(), error, undone, text)


def _one_of(kinds: Any, word: str) -> Any:
    if word not in get_args(kinds):
        raise ValueError(f"it holds the unknown word {word[:40]!r}")
    return word


def ending(result: Result, wrote_files: bool) -> Event:
    def storable(text: str) -> str:
        return text.encode(errors="replace").decode()

    error = result.error
    kind, message, line = (error.kind, storable(error.message), error.line) if error else (None, "", None)
    output = result.stdout, result.stderr, json.dumps(result.value)
    return "end", result.exit_code, *output, kind, message, line, result.undone, storable(str(result)), wrote_files
