"""What a journal changes at the gate: a call has a ticket, may have been answered already, and can wait."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import Protocol

from amla_caps import Decision
from amla_caps._api.past import PastCall
from amla_caps._api.runs import approve_as_host, call_name, decide_in_run, time_now
from amla_caps._decide.call import MAX_APPROVALS
from amla_caps._wire.showing import show
from amla_caps._wire.statements import Ticket

from .._approvals import Answer, ApprovalRequest
from .._errors import SandboxError
from .._result import Request
from .approvals import approval_request, refusal_of
from .gate import GateConfig, Prepared, Stopped

# These denials say nothing about the call, and a later process may well get past them.
_PASSING = (
    "expired",
    "not_yet_valid",
    "untrusted_root",
    "revocations_unavailable",
    "ledger_unavailable",
    "ledger_full",
)


class RunJournal(Protocol):
    """What the gate needs of `_history/journal/writer.py`, which describes each member."""

    run_id: str
    answers: dict[bytes, list[Answer]]
    in_doubt: dict[int, bytes]
    is_resumed: bool
    got_far: Collection[int]

    def ticket(self, number: int) -> Ticket: ...
    def before_charge(self) -> None: ...
    def paid(self, request: Request, call: PastCall, is_idempotent: bool) -> None: ...
    def again(self, number: int) -> None: ...
    def suspend(self, waiting: Iterable[tuple[Request, ApprovalRequest]]) -> None: ...


def outcome_unknown(method: str) -> Stopped:
    return Stopped(
        method,
        "abandoned",
        "outcome_unknown",
        f"{method.replace('/', '.')} was under way when its process stopped, so it may or may not have taken effect. "
        "Find out which before you repeat it",
    )


class Journalled:
    def __init__(self, config: GateConfig, journal: RunJournal) -> None:
        self._config, self.journal = config, journal
        self.waiting: list[tuple[Request, ApprovalRequest]] = []
        self.interruption: BaseException | None = None
        """What the caller is to get, such as a framework's signal from a tool. No call is taken after it."""
        self._unusable: dict[int, str] = {}
        """Why an approval that was given for a call does not count."""

    def get_ready(self, call: Prepared) -> None:
        """Gives a converted call its ticket and its approvals. Raises `Stopped` if it must not be judged at all."""
        journal, number = self.journal, call.request.id
        call.ticket = ticket = journal.ticket(number)
        if journal.answers or journal.in_doubt:
            name = call_name(ticket, call.method, call.params)
            # A call is repeated only under its old idempotency key, and only if its tool still honours that.
            if number in journal.in_doubt and not (call.is_idempotent and name == journal.in_doubt[number]):
                raise outcome_unknown(call.method)
            answers = journal.answers.get(name, [])
            for answer in answers:
                if answer.refusal is not None:
                    raise refusal_of(call.method, answer.refusal)
            usable = [approval for answer in answers if (approval := self._approval(call, ticket, answer))]
            call.approvals = tuple(usable[-MAX_APPROVALS // 2 :])

    def _approval(self, call: Prepared, ticket: Ticket, answer: Answer) -> str | None:
        """One that has expired must not cost the run its call, so it is left out, and the call goes on waiting."""
        authority = self._config.authority
        if answer.is_yes_in_force(ticket):
            return approve_as_host(authority, ticket, call.method, call.params)
        if answer.yes is not None:
            self._unusable[ticket.number] = "it has expired or was changed"
            return None
        trial = decide_in_run(authority, ticket, call.method, call.params, [answer.text], call.defaults, None, False)
        if trial.code != "invalid_approval":
            return answer.text
        self._unusable[ticket.number] = trial.describe(self._config.redact)
        return None

    def puts_off(self, request: Request, stop: Stopped) -> bool:
        """Whether the run stops here, unharmed. An answer is for good, so this process's own trouble must be none."""
        lacks_tool = stop.outcome == "refused" and request.id in self.journal.got_far
        if not (self.journal.is_resumed and (stop.code in _PASSING or lacks_tool)):
            return False
        self.interruption = self.interruption or SandboxError(
            f"the run {show(self.journal.run_id)} cannot go on here, and can be resumed later: {stop.message}"
        )
        return True

    def paid(self, call: Prepared, decision: Decision) -> None:
        assert call.ticket is not None
        now = time_now(self._config.authority)
        past = PastCall(call.ticket, call.method, call.params, call.judged_defaults, decision.paid_by, now)
        self.journal.paid(call.request, past, call.is_idempotent)

    def park(self, call: Prepared, denial: Decision) -> None:
        """The call lacks only an approval. The run is suspended once nothing else can go on."""
        assert call.ticket is not None
        request = approval_request(self._config, call, denial, call.ticket, self.journal.run_id)
        if unusable := self._unusable.get(call.request.id):
            request.reason += f" (an approval that was given does not count: {unusable})"
        self.waiting.append((call.request, request))
