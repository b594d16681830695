"""Puts a refused call into words: which link, which rule, which value, and what would be allowed."""

from __future__ import annotations

from typing import NamedTuple

from .._decide.arguments import MISSHAPEN, find
from .._decide.call import MAX_APPROVALS, MAX_WORK, NO_APPROVAL, Unmet, Unpaid
from .._decide.constraints import value_test
from .._decide.facts import Refusal
from .._decide.plan import Plan, Rule, conditions
from .._decide.statements import Unsound
from .._wire import constraints as op
from .._wire.constraints import Leaf, Tree
from .._wire.errors import InvalidToken
from .._wire.keys import PublicKey, unchecked_key
from .._wire.link import Links
from .._wire.numbers import subtract
from .._wire.showing import plain, show, time_words
from .._wire.values import Params
from ..ledger.bill import fits
from .limits import limit_words, methods_in_effect
from .parts import Sensitive, Words, constraint_words, joined, listing, period_words, title
from .tokens import PASS_A_LEDGER

_MAX_ALTERNATIVES = 4
# After these, the message goes on to say what would be allowed.
_WITH_ADVICE = ("method_not_allowed", "constraint_failed", "budget_exhausted", "approval_required")


class Denial(NamedTuple):
    """A refusal in words. It holds no reference to the call's arguments, which their owner may change."""

    why: Words
    rule: Words | None = None
    approvers: tuple[PublicKey, ...] = ()


def opening(refusal: Refusal, links: Links, method: str) -> str:
    if refusal.code == "invalid_call" and not method:
        return "the call is denied: "
    by_link = "" if refusal.link is None else f" by {title(links[refusal.link])}"
    return f"{method or 'every call'} is denied{by_link}: "


def advice(code: str, links: Links, method: str) -> Words:
    if code not in _WITH_ADVICE:
        return []
    if all(link.grant.capabilities.positions(method) for link in links):
        return [". Allowed: ", *limit_words(links, method)]
    methods = methods_in_effect(links)
    return [f". Allowed methods: {listing(methods, 20)}"] if methods else []


def call_denial(refusal: Refusal, plan: Plan, params: Params, now: float, audience: str | None) -> Denial:
    match refusal.code:
        case "method_not_allowed":
            return Denial(["none of its capabilities matches this method"], ["method_pattern"])
        case "constraint_failed":
            rules = plan.by_link[refusal.link or 0][:_MAX_ALTERNATIVES]
            faults = [_fault(rule, params, refusal.detail) for rule in rules]
            why = joined("; or else ", [[*found, ", but the rule is ", *rule] for found, rule in faults])
            return Denial(why, joined(" or ", [rule for _, rule in faults]))
        case "budget_exhausted":
            return _shortage(plan, refusal.detail, now)
        case "approval_required":
            return _missing_approval(plan, refusal.detail)
        case "invalid_approval" | "invalid_proof" if refusal.detail is not None:
            return Denial([_unsound(refusal.detail, audience)])
    return plain_denial(refusal, plan.chain.links)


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


def _fault(rule: Rule, sent: Params, unmet: Unmet) -> tuple[Words, Words]:
    """What was found, and the first test of `rule` that it fails."""
    stated = len(list(op.conjuncts(rule.capability.constraints)))
    for number, (tree, test) in enumerate(zip(conditions(rule.capability), rule.tests, strict=False)):
        if test in unmet.failed:
            found = joined(" and ", {tuple(words): words for words in _offenders(tree, sent, unmet.arguments)}.values())
            if number >= stated and isinstance(tree, Leaf):
                return found, [f"{plain(tree.path)} >= 0, since it counts towards max_total"]
            return found, constraint_words(tree, brief=True)
    allowed = rule.capability.allowed_params or ()
    extra = [show(name) for name in sent if name not in allowed]
    return [f"the call has {listing(extra, 5)}"], [f"allowed_params [{listing(list(map(show, allowed)), 20)}]"]


def _offenders(tree: Tree, sent: Params, complete: Params) -> list[Words]:
    """For each test within `tree`, the first value that does not pass it."""
    found = []
    for leaf in op.leaves([tree]):
        passes, params = value_test(leaf), sent if leaf.operator == op.EXISTS else complete
        for value in find(params, leaf.path):
            if not passes(value):
                was_sent = params is sent or any(each is value for each in find(sent, leaf.path))
                found.append(_finding(leaf.path, value, was_sent))
                break
    return found


def _finding(path: str, value: object, was_sent: bool) -> Words:
    if value is None:
        return [f"{plain(path)} is missing"]
    if value is MISSHAPEN and was_sent:
        return [f"{plain(path)} leads into an empty list or a value of another shape"]
    if value is MISSHAPEN:
        return [f"{plain(path)} is left out and has a default that cannot be judged"]
    return [f"{plain(path)} is ", Sensitive(path, show(value)), "" if was_sent else " by default"]


def _shortage(plan: Plan, unpaid: Unpaid, now: float) -> Denial:
    """Names the first budget that is short, in the link's first way to pay."""
    payment = unpaid.payments[0]
    rule = plan.rules[payment.payer]
    pairs = zip(rule.counters, payment.debits, strict=False)
    counter, debit = next(pair for pair in pairs if not fits([pair[1]], unpaid.spent))
    name, path, per = plain(rule.capability.name), counter.path, counter.per
    budget = f"{'max_calls' if path is None else f'max_total {plain(path)}'} {show(counter.limit)} {period_words(per)}"
    renews = "" if per is None else f"; it renews at {time_words((int(now // per) + 1) * per)}"
    if path is None:
        return Denial([f"the budget of {name}, {budget}, is used up{renews}"], [budget])
    left = show(max(subtract(counter.limit, unpaid.spent.get(debit.key, 0)), 0))
    rest = f", but only {left} is left of the budget of {name}, {budget}{renews}"
    return Denial([f"{plain(path)} is ", Sensitive(path, show(debit.amount)), rest], [budget])


def _missing_approval(plan: Plan, unpaid: Unpaid) -> Denial:
    named = (key for payment in unpaid.payments for key in plan.rules[payment.payer].capability.approvers)
    keys = tuple(map(unchecked_key, dict.fromkeys(named)))
    was_given = any(payment.debits[-1] != NO_APPROVAL for payment in unpaid.payments)
    used = "; the one that was given has been used" if was_given else ""
    return Denial([f"it needs an approval from {' or '.join(map(str, keys))}{used}"], ["approvers"], keys)
