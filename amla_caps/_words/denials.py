"""Puts a refused call into words: which link, which rule, which value, and what would be allowed."""

from __future__ import annotations

from typing import Any, NamedTuple

from .._decide.arguments import find
from .._decide.call import MAX_APPROVALS, Unmet
from .._decide.constraints import summands
from .._decide.facts import Refusal
from .._decide.plan import Clause, Plan
from .._decide.prices import NO_APPROVAL, Unpaid
from .._decide.statements import Unsound
from .._decide.work import MAX_WORK
from .._wire import constraints as op
from .._wire.errors import InvalidToken
from .._wire.keys import PublicKey, unchecked_key
from .._wire.link import Links
from .._wire.numbers import subtract
from .._wire.rules import ALLOW, default_name
from .._wire.showing import plain, show, time_words
from ..ledger.bill import fits
from .arguments import Seen, offenders, unsourced
from .limits import is_permitted, limit_words, methods_in_effect, occasion_words, restriction_words
from .parts import Sensitive, Words, constraint_words, joined, listing, period_words, title
from .tokens import PASS_A_LEDGER

_MAX_ALTERNATIVES = 4
# After these, the message goes on to say what would be allowed.
_WITH_ADVICE = ("method_not_allowed", "constraint_failed", "forbidden", "budget_exhausted", "approval_required")


class Denial(NamedTuple):
    """A refusal in words. It holds no reference to the call's arguments, which their owner may change."""

    why: Words
    rule: Words | None = None
    approvers: tuple[PublicKey, ...] = ()
    unsourced: tuple[tuple[str, Any], ...] = ()


def opening(refusal: Refusal, links: Links, method: str) -> str:
    if refusal.code == "invalid_call" and not method:
        return "the call is denied: "
    by_link = "" if refusal.link is None else f" by {title(links[refusal.link])}"
    return f"{method or 'every call'} is denied{by_link}: "


def advice(code: str, links: Links, method: str) -> Words:
    if code not in _WITH_ADVICE:
        return []
    if is_permitted(links, method):
        return [". Allowed: ", *limit_words(links, method)]
    methods = methods_in_effect(links)
    return [f". Allowed methods: {listing(methods, 20)}"] if methods else []


def call_denial(
    refusal: Refusal, plan: Plan, seen: Seen, now: float, audience: str | None, host: bytes | None
) -> Denial:
    """`host` is the key with which the host answers an ask that names no approver."""
    detail = refusal.detail
    if isinstance(detail, Unsound):
        return Denial([_unsound(detail, audience)])
    if not isinstance(detail, Unmet | Unpaid):
        return plain_denial(refusal, plan.chain.links)
    if refusal.code == "method_not_allowed":
        return Denial(["none of its capabilities matches this method"], ["method_pattern"])
    first = detail.clauses[0] if isinstance(detail, Unmet) else plan.clauses[detail.payments[0].payer]
    if refusal.code == "forbidden":
        denial = _forbidden(first, seen)
    elif isinstance(detail, Unmet) and first.rule.kind == ALLOW:
        denial = _nothing_holds(detail, seen)
    elif isinstance(detail, Unmet) or refusal.code == "constraint_failed":
        denial = _uncountable(first, seen)
    elif refusal.code == "budget_exhausted":
        denial = _shortage(first, detail, seen, now)
    elif refusal.code == "ledger_full":
        most, by = detail.payments[-1].debits[-1].limit, plain(first.rule.by or "")
        why = f"the budget of {plain(first.rule.name)} has reached its quota of {most:,} counters for this chain"
        denial = Denial([f"{why}, and takes no new {by}"], [f"by {by}"])
    else:
        denial = _missing_approval(plan, detail, seen, host)
    return denial._replace(unsourced=unsourced(plan, seen))


def plain_denial(refusal: Refusal, links: Links) -> Denial:
    """The refusals that say nothing of a call's arguments."""
    grant = links[refusal.link or 0].grant
    match refusal.code:
        case "untrusted_root":
            return Denial(["its root is no longer trusted"], ["root"])
        case "revoked":
            return Denial(["the link has been revoked"], ["revocation"])
        case "expired":
            return Denial([f"the link expired at {time_words(grant.expiry)}"], ["expiry"])
        case "not_yet_valid":
            return Denial([f"the link is not good before {time_words(grant.not_before or 0)}"], ["not_before"])
        case "revocations_unavailable":
            state = "has not arrived" if refusal.detail is None else f"expired at {time_words(refusal.detail.expiry)}"
            return Denial([f"the root's revocation list {state}"])
        case "too_costly":
            why = f"checking it would take more than the limit of {MAX_WORK:,} steps; send shorter lists or texts"
            return Denial([why])
        case "invalid_approval":
            return Denial([f"approvals must be a list of at most {MAX_APPROVALS}"])
        case "invalid_proof":
            return Denial(["the proof is not signed by the chain's holder"])
        case "ledger_required":
            return Denial([f"a proof is remembered in a ledger: {PASS_A_LEDGER}"])
        case "proof_replayed":
            return Denial(["the proof has been used; make a new one for each call"])
    # An invalid call and a failed ledger come with their cause.
    return Denial([str(refusal.detail)])


def _unsound(unsound: Unsound, audience: str | None) -> str:
    if isinstance(unsound.found, InvalidToken):
        return str(unsound.found)
    kind, claim = unsound.found.kind, unsound.found.claim
    window = f"{time_words(claim.issued)} to {time_words(claim.expiry)}"
    causes = {
        "signature": "was made for another chain, or its signature is wrong",
        "call": "was made for another method or other arguments",
        "audience": f"is for the audience {show(claim.audience)}, not {show(audience)}",
        "lifetime": f"claims to last longer than {kind.longest} seconds",
        "time": f"is good only from {window}; if that seems wrong, compare the clocks",
    }
    return f"{kind.noun} {causes[unsound.cause]}"


def _with_mends(words: Words, mends: list[str]) -> Words:
    return [*words, *(f"; {mend}" for mend in dict.fromkeys(mends))]


def _nothing_holds(unmet: Unmet, seen: Seen) -> Denial:
    faults = [_fault(clause, unmet, seen) for clause in unmet.clauses[:_MAX_ALTERNATIVES]]
    why = joined("; or else ", [[*found, ", but the rule is ", *rule] for found, rule, _ in faults])
    mends = [mend for *_, some in faults for mend in some]
    return Denial(_with_mends(why, mends), joined(" or ", [rule for _, rule, _ in faults]))


def _fault(clause: Clause, unmet: Unmet, seen: Seen) -> tuple[Words, Words, list[str]]:
    """What was found, the first test of a capability that it does not pass, and what might mend it."""
    for tree, test in zip(op.conjuncts(clause.rule.constraints), clause.tests, strict=False):
        if test in unmet.tests:
            found = offenders([tree], clause.link, seen, restricting=False)
            return found.what, constraint_words(tree, brief=True), found.mends
    if summand := _bad_summand(clause, seen):
        return *summand, []
    allowed = clause.rule.allowed_params or ()
    extra = [show(name) for name in seen.sent if name not in allowed]
    return [f"the call has {listing(extra, 5)}"], [f"allowed_params [{listing(list(map(show, allowed)), 20)}]"], []


def _bad_summand(clause: Clause, seen: Seen) -> tuple[Words, Words] | None:
    for leaf in summands(clause.rule):
        if found := offenders([leaf], clause.link, seen, restricting=False).what:
            return found, [f"{plain(leaf.path)} >= 0, since it counts towards max_total"]
    return None


def _uncountable(clause: Clause, seen: Seen) -> Denial:
    """A shared budget applies, and the call does not say what to charge or to whom."""
    if summand := _bad_summand(clause, seen):
        return Denial([*summand[0], ", but the rule is ", *summand[1]], summand[1])
    by = clause.rule.by or ""
    [value] = find(seen.complete, by)
    found = "missing" if value is None else "no single value"
    return Denial(
        [f"{plain(by)} is {found}, but the budget of {plain(clause.rule.name)} is kept for each"], [f"by {plain(by)}"]
    )


def _reasons(clause: Clause, seen: Seen) -> tuple[Words, list[str]]:
    """Why a deny or an ask applies, as the start of a sentence, and what might keep it from applying."""
    found = offenders(list(clause.rule.constraints), clause.link, seen, restricting=True)
    doubt = ", which leaves a doubt" if found.is_doubt else ""
    return ([*found.what, doubt, ", and "] if found.what else []), found.mends


def _forbidden(clause: Clause, seen: Seen) -> Denial:
    rule, (reasons, mends) = clause.rule, _reasons(clause, seen)
    name = "" if rule.name == default_name(rule.patterns) else f" ({show(rule.name, 256)})"
    why = [*reasons, "it is ", *restriction_words(rule, brief=True), name]
    return Denial(_with_mends(why, mends), [f"deny {plain(rule.name)}", *occasion_words(rule, brief=True)])


def _shortage(clause: Clause, unpaid: Unpaid, seen: Seen, now: float) -> Denial:
    """Names the first budget that is short, in the first way to pay."""
    pairs = zip(clause.counters, unpaid.payments[0].debits, strict=False)
    counter, debit = next(pair for pair in pairs if not fits([pair[1]], unpaid.spent))
    path, per, by = counter.path, counter.per, clause.rule.by
    name: Words = [plain(clause.rule.name)]
    if by is not None:
        name += [f" for the {plain(by)} ", Sensitive(by, show(find(seen.complete, by)[0]))]
    budget = f"{'max_calls' if path is None else f'max_total {plain(path)}'} {show(counter.limit)} {period_words(per)}"
    renews = "" if per is None else f"; it renews at {time_words((int(now // per) + 1) * per)}"
    if path is None:
        return Denial(["the budget of ", *name, f", {budget}, is used up{renews}"], [budget])
    left = show(max(subtract(counter.limit, unpaid.spent.get(debit.key, 0)), 0))
    rest = [f", but only {left} is left of the budget of ", *name, f", {budget}{renews}"]
    return Denial([f"{plain(path)} is ", Sensitive(path, show(debit.amount)), *rest], [budget])


def _missing_approval(plan: Plan, unpaid: Unpaid, seen: Seen, host: bytes | None) -> Denial:
    clauses = [plan.clauses[payment.payer] for payment in unpaid.payments]
    named = list(dict.fromkeys(key for clause in clauses for key in clause.rule.approvers))
    keys = tuple(map(unchecked_key, named))
    needs = "it needs an approval" if named == [host] else f"it needs an approval from {' or '.join(map(str, keys))}"
    was_given = any(payment.debits[-1] is not NO_APPROVAL for payment in unpaid.payments)
    used = "; the one that was given has been used" if was_given else ""
    rule = clauses[0].rule
    if rule.kind == ALLOW:
        return Denial([needs, used], ["approvers"], keys)
    reasons, mends = _reasons(clauses[0], seen)
    occasion = occasion_words(rule, brief=True)
    return Denial(_with_mends([*reasons, needs, *occasion, used], mends), [f"ask {plain(rule.name)}", *occasion], keys)
