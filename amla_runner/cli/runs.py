"""`amla runs`: the runs in a journal, and the calls for which they wait."""

from __future__ import annotations

import argparse
import json
import re
import time
from collections.abc import Callable, Iterator
from hashlib import sha256
from typing import Any

from amla_caps._wire.showing import show, time_words

from .._approvals import Question
from .._errors import SandboxError
from .._history.exact import exact_json
from .._history.journal.events import Past, Waiting
from .._history.journal.store import Entry, Journal, Listed
from ._asking import call_lines, visible
from ._credentials import read_signing_key
from ._terminal import UsageError, complain

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_STATES = ("running", "stopped", "suspended", "finished")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(metavar="ACTION", required=True)

    def action(name: str, function: Callable[[Journal, argparse.Namespace], int], summary: str) -> Callable[..., Any]:
        command = actions.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        command.set_defaults(_action=function)
        command.add_argument("journal", metavar="JOURNAL", help="its file, or its postgresql:// URL")
        command.add_argument("--owner", metavar="HEX", default="", help="only this owner's runs, as `list` shows it")
        return command.add_argument

    add = action("list", _list, "list the runs, the latest last")
    add("--state", choices=_STATES, help="only the runs in this state")
    add("--json", action="store_true", help="print one JSON object for each run")
    add = action("show", _show, "show a run's calls, and in full those that wait")
    add("run", metavar="RUN")
    add("--script", action="store_true", help="show its script too")
    add("--json", action="store_true", help="print one JSON object")
    add = action("approve", _approve, "approve a waiting call, which is made when the run is resumed")
    add("run", metavar="RUN")
    add("call", metavar="CALL", help="the call's id, as `show` prints it")
    add("--key", metavar="FILE", help="the approver's private key, unless the rule names no approver")
    add("--ttl", metavar="TIME", type=_seconds, help="how long the approval lasts, such as 2h; at most 7d, the default")
    add = action("refuse", _refuse, "refuse a waiting call, so that the script gets an error")
    add("run", metavar="RUN")
    add("call", metavar="CALL", help="the call's id, as `show` prints it")
    add("--reason", metavar="TEXT", default="", help="what the script is told")
    add = action("prune", _prune, "remove finished runs; a script that comes with a removed id is run anew")
    add("run", metavar="RUN", nargs="?", help="only this run")
    add("--older-than", metavar="TIME", type=_seconds, help="only runs last written this long ago, such as 30d")
    add("--unfinished", action="store_true", help="remove suspended and stopped runs too")


def run(args: argparse.Namespace) -> int:
    journal = Journal(args.journal, create=False)
    try:
        status: int = args._action(journal, args)
    finally:
        journal.rest()
    return status


def _seconds(text: str) -> int:
    if not (found := re.fullmatch(r"([0-9]{1,9})([smhd])", text)):
        raise argparse.ArgumentTypeError(f"expected a time such as 90s, 15m, 2h or 7d, not {text!a}")
    return int(found[1]) * _UNITS[found[2]]


def _say(*lines: str) -> None:
    for line in lines:
        print(visible(line))


def _runs(journal: Journal, args: argparse.Namespace, run_id: str | None) -> Iterator[Listed]:
    if run_id is None or run_id.isprintable():
        yield from (each for each in journal.runs(run_id) if each.owner.hex().startswith(args.owner.lower()))


def _the_run(journal: Journal, args: argparse.Namespace) -> Listed:
    found = list(_runs(journal, args, args.run))
    if not found:
        raise SandboxError(f"{journal.name} has no run {show(args.run)}")
    if len(found) > 1:
        owners = ", ".join(each.owner.hex()[:12] for each in found)
        raise UsageError(f"several owners have a run {show(args.run)}: choose one of {owners} with --owner")
    return found[0]


def _past(entry: Entry) -> Past:
    if (past := entry.read()) is None:
        raise SandboxError(f"the run {show(entry.id)} has just been removed")
    return past


def _facts(journal: Journal, listed: Listed) -> dict[str, Any]:
    state: str = listed.state
    # Whoever drives a run holds its lock, so one that nobody holds was killed or cancelled.
    if state == "running":
        with Entry(journal, listed.owner, listed.id) as entry:
            state = "stopped" if journal.try_to_hold(entry) else "running"
    return {"run": listed.id, "owner": listed.owner.hex()[:12], "state": state, "updated": listed.updated}


def _list(journal: Journal, args: argparse.Namespace) -> int:
    for listed in sorted(_runs(journal, args, None), key=lambda each: (each.updated, each.id)):
        facts = _facts(journal, listed)
        if args.state in (None, facts["state"]):
            line = f"{time_words(listed.updated)}  {facts['owner']}  {facts['state']:9}  {listed.id}"
            _say(json.dumps(facts) if args.json else line)
    return 0


def _call_id(question: Question) -> str:
    """It is a hash of the run, the call's number, its method and its arguments, so it names what was shown."""
    return sha256(b"amla/call-id/1" + question.name).hexdigest()[:16]


def _answered(past: Past, question: Question) -> str | None:
    answers = [answer for answer in past.answers if answer.name == question.name]
    if any(answer.refusal is not None for answer in answers):
        return "refused"
    # An approval that a resumed run has tried already was not enough, or the call would not be waiting.
    return "approved" if any(answer.name == question.name for answer in past.untried) else None


def _show(journal: Journal, args: argparse.Namespace) -> int:
    listed = _the_run(journal, args)
    past, facts = _past(Entry(journal, listed.owner, listed.id)), _facts(journal, listed)
    ended = past.result and (past.result.error.kind if past.result.error else "ok")
    script = past.start.script.decode(errors="replace")
    if args.json:
        facts |= {"whose": past.parts[-1].whose, "language": past.start.language, "started": past.start.time}
        facts |= {"audit_run": past.start.audit_id, "labels": sorted(past.labels), "ended": ended}
        facts["calls"] = [
            {"call": number, "method": made.method, "outcome": made.outcome, "code": made.code}
            | {"params": past.charged(number).params if made.paid else None}
            for number, made in past.calls.items()
        ]
        facts["waiting"] = [_waiting_facts(past, each) for each in past.waiting.values()]
        print(exact_json(facts | ({"script": script} if args.script else {}), only_ascii=True).decode())
        return 0
    _say(f"Run {listed.id} of {past.parts[-1].whose} ({facts['owner']}): {facts['state']}{f', {ended}' * bool(ended)}")
    _say(f"Begun {time_words(past.start.time)}, in {past.start.language}; in audit logs it is {past.start.audit_id}")
    if args.script:
        _say("Script:", *(f"  | {line}" for line in script.split("\n")))
    for number, made in past.calls.items():
        sent = exact_json(past.charged(number).params, only_ascii=True) if made.paid else made.arguments
        code = f" ({made.code})" if made.code else ""
        _say(f"Call {number + 1}, {made.outcome}{code}: {made.method} {sent.decode(errors='replace')}")
    for waiting in past.waiting.values():
        _say("", *_waiting_lines(past, waiting))
    return 0


def _waiting_facts(past: Past, waiting: Waiting) -> dict[str, Any]:
    question = waiting.question
    facts = {"id": _call_id(question), "call": question.ticket.number, "method": question.method}
    facts |= {"params": question.params, "approvers": [key.to_text() for key in question.approvers]}
    return facts | {"reason": waiting.reason, "unsourced": waiting.unsourced, "answer": _answered(past, question)}


def _waiting_lines(past: Past, waiting: Waiting) -> list[str]:
    """The method and the id come last, where long arguments cannot scroll them away."""
    question = waiting.question
    answered = _answered(past, question)
    state = f"is {answered}, and waits for its run to be resumed" if answered else "waits for an approval"
    return [
        f"Call {question.ticket.number + 1} {state}:",
        *call_lines(question.params, waiting.reason, sorted(past.labels), waiting.unsourced),
        f"Method: {question.method}",
        f"Call id: {_call_id(question)}",
    ]


def _answer(journal: Journal, args: argparse.Namespace, answer: Callable[[Question], str], done: str) -> int:
    listed = _the_run(journal, args)
    with journal.hold(listed.owner, listed.id) as entry:
        past = _past(entry)
        waiting = next((each for each in past.waiting.values() if _call_id(each.question) == args.call.lower()), None)
        if waiting is None:
            raise SandboxError(
                f"no call {show(args.call)} of that run is waiting; `amla runs show` lists those that are"
            )
        if _answered(past, waiting.question) == "refused":
            raise SandboxError("that call has been refused, and a refusal is final")
        entry.append([("answer", answer(waiting.question))], entry.state)
    _say(*_waiting_lines(past, waiting)[1:], f"{done} It takes effect when the run is resumed.")
    return 0


def _approve(journal: Journal, args: argparse.Namespace) -> int:
    key = read_signing_key(args.key) if args.key else None
    return _answer(journal, args, lambda question: question.approve(key, args.ttl), "Approved.")


def _refuse(journal: Journal, args: argparse.Namespace) -> int:
    return _answer(journal, args, lambda question: question.refuse(args.reason), "Refused.")


def _prune(journal: Journal, args: argparse.Namespace) -> int:
    if args.run is None and args.older_than is None:
        raise UsageError("say which runs to remove: name one, or pass --older-than")
    latest = time.time() - (args.older_than or 0)

    def is_due(listed: Listed) -> bool:
        is_old = args.older_than is None or listed.updated <= latest
        return is_old and (args.unfinished or listed.state == "finished")

    removed = kept = 0
    for listed in _runs(journal, args, None) if args.run is None else [_the_run(journal, args)]:
        with Entry(journal, listed.owner, listed.id) as entry:
            # It is looked at again under its lock, since it may have been resumed meanwhile.
            if is_due(listed) and journal.try_to_hold(entry) and listed in journal.runs(listed.id):
                entry.remove()
                removed += 1
            else:
                kept += 1
    _say(f"Removed {removed:,} run{'s' * (removed != 1)}, and kept {kept:,}.")
    if args.run is not None and kept:
        complain("that run is going, is too recent, or is not finished, for which there is --unfinished")
        return 1
    return 0
