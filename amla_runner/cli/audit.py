"""`amla audit`: read or verify an audit log."""

from __future__ import annotations

import argparse
import dataclasses
import json
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any, BinaryIO

from amla_caps import canonical_method

from .._history.audit.reader import BadLog, Lines, verify
from .._history.audit.report import Agent, raiser
from ._credentials import read_public_key
from ._terminal import UsageError, complain, one_line

_FILTERS = ("method", "link", "run", "denied", "since", "until")


def _instant(text: str) -> str:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a time such as 2030-01-31 or 2030-01-31T22:00Z") from None
    return f"{moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC):%Y-%m-%dT%H:%M:%S.%f}Z"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE")
    parser.add_argument("--calls", action="store_true", help="list each call, in place of the tree")
    parser.add_argument("--json", action="store_true", help="print JSON; with --calls, one object a line")
    parser.add_argument("--verify", action="store_true", help="check that no entry was changed, dropped or reordered")
    parser.add_argument("--key", action="append", help="the audit key's public half, or its file; implies --verify")
    parser.add_argument("--allow-unsealed", action="store_true", help="with --key, pass runs that have not ended")
    filters = parser.add_argument_group("filters")
    filters.add_argument("--method", metavar="NAME", help="only this method, or the methods below this name")
    filters.add_argument("--link", metavar="ID", help="only chains with this link; the id's start is enough")
    filters.add_argument("--run", metavar="ID", help="only this run; the id's start is enough")
    filters.add_argument("--denied", action="store_true", help="only calls that did not pass the gate")
    filters.add_argument("--since", metavar="TIME", type=_instant, help="only from this time (UTC unless it says)")
    filters.add_argument("--until", metavar="TIME", type=_instant, help="only before this time")


def run(args: argparse.Namespace) -> int:
    with open(args.file, "rb") as file:
        if args.verify or args.key:
            return _verify(file, args)
        lines = Lines(file)
        try:
            (_list_calls if args.calls else _show_tree)((line.entry() for line in lines), args)
        except BadLog as problem:
            raise BadLog(f"{args.file}: {problem}") from None
        except (KeyError, TypeError, ValueError, ArithmeticError, AttributeError):
            raise BadLog(f"{args.file}: an entry lacks what its kind must have; try --verify") from None
    if lines.torn:
        complain(f"the log ends with {lines.torn:,} bytes of an entry that was not finished")
    return 0


def _wanted(entry: dict[str, Any], args: argparse.Namespace) -> bool:
    is_call = entry["event"] == "call"
    return (
        (is_call or (entry["event"] in ("run", "label") and not (args.method or args.denied)))
        and (not args.method or f"{entry['method']}/".startswith(f"{canonical_method(args.method)}/"))
        and (not args.denied or not entry["decision"]["allowed"])
        and (not args.link or any(link.startswith(args.link) for link in entry["chain"]))
        and entry["run"].startswith(args.run or "")
        and (args.since or "") <= entry["time"] < (args.until or "~")
    )


def _show_tree(entries: Iterator[dict[str, Any]], args: argparse.Namespace) -> None:
    top = Agent("")
    for entry in entries:
        if entry["event"] == "outcome" or _wanted(entry, args):
            top.note(entry)
    if args.json:
        print(json.dumps(top.as_json()["children"], indent=2))
        return
    for line in [line for root in top.children.values() for line in root.lines()] or ["no runs or calls"]:
        print(one_line(line))


def _who(entry: dict[str, Any]) -> str:
    return f"{entry['time']} run {entry['run'][:8]} link {entry['chain'][-1][:8]}"


def _list_calls(entries: Iterator[dict[str, Any]], args: argparse.Namespace) -> None:
    def show(call: dict[str, Any]) -> None:
        decision = call["decision"]
        verdict = (
            call["outcome"] or "outcome unknown" if decision["allowed"] else decision.get("reason", decision["code"])
        )
        if labels := decision.get("labels"):
            verdict += f"; it raises {', '.join(labels)}"
        summary = call.get("params_summary")
        params = f"{summary['start']}... ({summary['bytes']:,} bytes)" if summary else json.dumps(call["params"])
        print(json.dumps(call) if args.json else one_line(f"{_who(call)} {call['method']} {params}: {verdict}"))

    running: dict[tuple[str, int], dict[str, Any]] = {}
    for entry in entries:
        if entry["event"] == "call" and _wanted(entry, args):
            entry |= {"outcome": None, "seconds": None}
            if entry["decision"]["allowed"]:
                running[entry["run"], entry["call"]] = entry
            else:
                show(entry)
        elif entry["event"] == "label" and not args.json and _wanted(entry, args):
            print(one_line(f"{_who(entry)} {raiser(entry)} raises {', '.join(entry['labels'])}"))
        elif entry["event"] == "outcome" and (call := running.pop((entry["run"], entry["call"]), None)):
            show(call | {"outcome": entry["outcome"], "seconds": entry["seconds"]})
    for call in running.values():
        show(call)


def _verify(file: BinaryIO, args: argparse.Namespace) -> int:
    if args.calls or any(getattr(args, name) for name in _FILTERS):
        raise UsageError("--verify checks the whole log, so it does not go with --calls or a filter")
    verdict = verify(file, [read_public_key(key) for key in args.key or ()], allow_unsealed=args.allow_unsealed)
    if args.json:
        authenticated = bool(args.key) and not verdict.problem and not verdict.unsealed
        print(json.dumps({"ok": not verdict.problem, "authenticated": authenticated, **dataclasses.asdict(verdict)}))
    elif verdict.problem:
        print(f"FAILED: {verdict.problem}")
        print(f"{verdict.entries:,} entries are consistent, {verdict.unsealed:,} of them unsealed")
    else:
        state = (
            "consistent, and its seals hold"
            if args.key
            else "consistent, but unauthenticated: pass --key to check seals"
        )
        print(f"The log is {state}.\n{verdict.entries:,} entries, {verdict.unsealed:,} unsealed")
        print(f"last hash {verdict.last_hash}")
    if verdict.torn and not args.json:
        print(f"{verdict.torn:,} bytes of an unfinished entry follow")
    return 1 if verdict.problem else 0
