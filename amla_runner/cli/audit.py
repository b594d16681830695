"""`amla audit`: read or verify audit logs."""

from __future__ import annotations

import argparse
import dataclasses
import json
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from amla_caps import canonical_method
from amla_caps._words.parts import counted

from .._history.audit.merging import Logs
from .._history.audit.reader import BadLog, Verdict, verify
from .._history.audit.report import Tree, issued_words, raiser
from ._credentials import read_public_key
from ._terminal import UsageError, complain, one_line

_FILTERS = ("client", "subject", "method", "link", "run", "denied", "since", "until")


def _instant(text: str) -> str:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a time such as 2030-01-31 or 2030-01-31T22:00Z") from None
    return f"{moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC):%Y-%m-%dT%H:%M:%S.%f}Z"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE")
    parser.add_argument("more", metavar="FILE", nargs="*", default=[], help="further logs, which are merged by time")
    parser.add_argument("--calls", action="store_true", help="list each call, in place of the tree")
    parser.add_argument("--json", action="store_true", help="print JSON; with --calls or --verify, one object a line")
    parser.add_argument("--verify", action="store_true", help="check that no entry was changed, dropped or reordered")
    parser.add_argument("--key", action="append", help="the audit key's public half, or its file; implies --verify")
    parser.add_argument("--allow-unsealed", action="store_true", help="with --key, pass runs that have not ended")
    filters = parser.add_argument_group("filters")
    filters.add_argument("--client", metavar="NAME", help="only chains that were issued to this client")
    filters.add_argument("--subject", metavar="NAME", help="only chains that were issued to this workload")
    filters.add_argument("--method", metavar="NAME", help="only this method, or the methods below this name")
    filters.add_argument("--link", metavar="ID", help="only chains with this link; the id's start is enough")
    filters.add_argument("--run", metavar="ID", help="only this run; the id's start is enough")
    filters.add_argument("--denied", action="store_true", help="only calls that did not pass the gate")
    filters.add_argument("--since", metavar="TIME", type=_instant, help="only from this time (UTC unless it says)")
    filters.add_argument("--until", metavar="TIME", type=_instant, help="only before this time")


def run(args: argparse.Namespace) -> int:
    paths = [args.file, *args.more]
    if args.verify or args.key:
        return _verify(paths, args)
    logs, wanted = Logs(paths), _Filter(args)
    try:
        (_list_calls if args.calls else _show_tree)(_naming_changed_tools(logs, args), wanted, args)
    except (KeyError, IndexError, TypeError, ValueError, ArithmeticError, AttributeError):
        raise BadLog(f"{logs.path}: an entry lacks what its kind must have; try --verify") from None
    for path, size in logs.torn.items():
        complain(f"{path}: the log ends with {size:,} bytes of an entry that was not finished")
    if wanted.nameless:
        calls = counted(wanted.nameless, "call")
        complain(f"left out {calls} under chains that name no client, as their roles lack `identify`")
    return 0


def _naming_changed_tools(logs: Logs, args: argparse.Namespace) -> Iterator[dict[str, Any]]:
    """Such an entry belongs to no chain, so only the time can filter it."""
    for entry in logs:
        if entry["event"] == "tool" and (args.since or "") <= entry["time"] < (args.until or "~"):
            complain(one_line(f"{entry['time']}: the tool {entry['method']} was {entry['change']} by its server"))
        yield entry


class _Filter:
    def __init__(self, args: argparse.Namespace) -> None:
        self._args = args
        self._method = f"{canonical_method(args.method)}/" if args.method else ""
        self.nameless = 0
        """The calls that were left out only because nothing says whose they are. They could be this client's."""

    def __call__(self, entry: dict[str, Any]) -> bool:
        args, is_call = self._args, entry["event"] == "call"
        is_wanted = (
            (is_call or (entry["event"] in ("run", "label") and not (args.method or args.denied)))
            and (not args.method or f"{entry['method']}/".startswith(self._method))
            and (not args.denied or not entry["decision"]["allowed"])
            and (not args.link or any(link.startswith(args.link) for link in entry["chain"]))
            and entry["run"].startswith(args.run or "")
            and (args.since or "") <= entry["time"] < (args.until or "~")
        )
        if not is_wanted or (args.client is None and args.subject is None):
            return is_wanted
        self.nameless += is_call and "client" not in entry
        return args.client in (None, entry.get("client")) and args.subject in (None, entry.get("subject"))


def _show_tree(entries: Iterator[dict[str, Any]], wanted: _Filter, args: argparse.Namespace) -> None:
    tree = Tree()
    for entry in entries:
        if entry["event"] in ("outcome", "end") or wanted(entry):
            tree.note(entry)
    if args.json:
        print(json.dumps([root.as_json() for root in tree.roots.values()], indent=2))
        return
    for line in [line for root in tree.roots.values() for line in root.lines()] or ["no runs or calls"]:
        print(one_line(line))


def _who(entry: dict[str, Any]) -> str:
    return f"{entry['time']} run {entry['run'][:8]} link {entry['chain'][-1][:8]}{issued_words(entry)}"


def _list_calls(entries: Iterator[dict[str, Any]], wanted: _Filter, args: argparse.Namespace) -> None:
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
        if entry["event"] == "call" and wanted(entry):
            # A killed process left this call without an outcome, and a resumed run has judged it again.
            if earlier := running.pop((entry["run"], entry["call"]), None):
                show(earlier)
            entry |= {"outcome": None, "seconds": None}
            if entry["decision"]["allowed"]:
                running[entry["run"], entry["call"]] = entry
            else:
                show(entry)
        elif entry["event"] == "label" and not args.json and wanted(entry):
            print(one_line(f"{_who(entry)} {raiser(entry)} raises {', '.join(entry['labels'])}"))
        elif entry["event"] == "outcome" and (call := running.pop((entry["run"], entry["call"]), None)):
            is_known = entry["code"] != "outcome_unknown"
            show(call | {"outcome": entry["outcome"], "seconds": entry["seconds"]} if is_known else call)
    for call in running.values():
        show(call)


def _verify(paths: list[str], args: argparse.Namespace) -> int:
    if args.calls or any(getattr(args, name) not in (None, False) for name in _FILTERS):
        raise UsageError("--verify checks the whole log, so it does not go with --calls or a filter")
    keys, failed = [read_public_key(key) for key in args.key or ()], 0
    for path in paths:
        with open(path, "rb") as file:
            verdict = verify(file, keys, allow_unsealed=args.allow_unsealed)
        if len(paths) > 1 and not args.json:
            print(one_line(f"{path}:"))
        _show_verdict(path, verdict, args)
        failed += verdict.problem is not None
    if failed and len(paths) > 1:
        complain(f"{failed:,} of the {len(paths):,} logs failed")
    return 1 if failed else 0


def _show_verdict(path: str, verdict: Verdict, args: argparse.Namespace) -> None:
    if args.json:
        authenticated = bool(args.key) and not verdict.problem and not verdict.unsealed
        facts = {"file": path, "ok": not verdict.problem, "authenticated": authenticated}
        print(json.dumps(facts | dataclasses.asdict(verdict)))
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
