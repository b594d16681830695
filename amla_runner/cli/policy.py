"""`amla policy`: check a policy against its tools, draft one, or try one on audit logs."""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import re
import sys
from collections import Counter

from amla_caps import Authority
from amla_caps._api.checks import BUILT_IN
from amla_caps._author.policy import load_unbound
from amla_caps._author.review import ADVICE, CODES, MISTAKE, WARNING, Finding, review
from amla_caps._words.parts import counted

from .._policy.calls import Call, Raising, read_logs
from .._policy.facts import Facts
from .._policy.from_logs import draft_from_logs
from .._policy.from_tools import draft_from_tools
from .._policy.trying import Trial
from ..tools import Tool
from ..tools._extras import require
from ..tools._toolbox import Toolbox
from ._terminal import UsageError, complain, one_line
from ._tools import load_tools
from .policy_trial import show_trial


def add_arguments(parser: argparse.ArgumentParser) -> None:
    verbs = parser.add_subparsers(metavar="COMMAND", required=True)
    check, draft, trial = (
        verbs.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        for name, summary in (
            ("check", "find where a policy does not say what its author means"),
            ("draft", "write a policy from tools' schemas, or from audit logs, to standard output"),
            ("try", "show which logged calls a policy would decide otherwise"),
        )
    )
    for verb, action in ((check, _check), (draft, _draft), (trial, _try)):
        verb.set_defaults(_action=action)
        add = verb.add_argument
        if verb is not draft:
            add("policy", metavar="POLICY", help="a policy file, in TOML or JSON")
            add("--json", action="store_true", help="print JSON")
        add("--tools", metavar="MODULE[:NAME]", action="append", help="tools from a Python module or file")
        add("--servers", metavar="FILE", help="start the MCP servers of this mcpServers file, and list their tools")
        add("--connect-timeout", metavar="SECONDS", type=float, default=30, help="for each server (default: 30)")
    check.add_argument("--check", metavar="NAME", action="append", help="a check that the host passes in checks=")
    check.add_argument("--ignore", metavar="CODE", action="append", choices=CODES, help="accept findings of this kind")
    draft.add_argument("logs", metavar="LOG", nargs="*", help="audit logs; without any, the tools are drafted from")
    trial.add_argument("logs", metavar="LOG", nargs="+", help="audit logs")
    trial.add_argument("--shared", action="store_true", help="let all chains draw on the same budgets, as a pool does")
    trial.add_argument("--all", action="store_true", help="list every call, and not only the first few of each kind")


def run(args: argparse.Namespace) -> int:
    status: int = args._action(args)
    return status


def _tools(args: argparse.Namespace) -> dict[str, Tool]:
    # Standard output is the draft or the JSON, so a module of tools must not print there.
    with contextlib.redirect_stdout(sys.stderr):
        tools = [load_tools(source) for source in args.tools or ()]
    if args.servers is not None:
        import asyncio

        tools += asyncio.run(_servers_tools(args.servers, args.connect_timeout))
    found = Toolbox(tools, None).tools
    if not found and (args.tools or args.servers):
        raise UsageError("there are no tools in what was given")
    return found


async def _servers_tools(path: str, timeout: float) -> list[list[Tool]]:
    try:
        require("mcp", "mcp")
    except ModuleNotFoundError as error:
        raise UsageError(str(error)) from None
    if not timeout > 0:
        raise UsageError("--connect-timeout must be above 0")
    from .._gateway.catalog import tools_of
    from .._gateway.config import read_servers

    servers = read_servers(path)
    tools = await tools_of(servers, {}, timeout, complain)
    # Without one server's tools, its rules would look misspelt and its mistakes would go unseen.
    if missing := [server.name for server in servers if server.name not in tools]:
        raise UsageError(f"the tools of {', '.join(missing)} are not known; to do without a server, disable it")
    return list(tools.values())


def _check(args: argparse.Namespace) -> int:
    policy = load_unbound(args.policy)
    Authority.for_capabilities(policy)  # Some faults show only once the entries are put together.
    tools = {method: Facts(tool) for method, tool in _tools(args).items()}
    findings = review(policy, tools, [*BUILT_IN, *(args.check or ())], all_tools=bool(tools))
    findings = [each for each in findings if each.code not in (args.ignore or ())]
    findings.sort(key=lambda each: _line(each) or 0)
    if not tools:
        complain("without --tools or --servers, methods and arguments are not checked")
    if args.json:
        print(json.dumps({"tools": len(tools), "findings": [_as_json(args.policy, each) for each in findings]}))
        return 1 if findings else 0
    for each in findings:
        where = f"{args.policy}:{_line(each)}" if _line(each) else f"{args.policy}: {each.place}"
        print(one_line(f"{where}: {each.level}: {each.problem} [{each.code}]"))
        print(one_line(f"    To mend it, {each.mend}"))
    levels = Counter(each.level for each in findings)
    nouns = {MISTAKE: "mistake", WARNING: "warning", ADVICE: "note"}
    summary = ", ".join(counted(levels[level], noun) for level, noun in nouns.items() if levels[level])
    print(f"{summary or 'Nothing found'}, against {counted(len(tools), 'tool')}")
    return 1 if findings else 0


def _line(finding: Finding) -> int | None:
    found = re.search(r" at line (\d+)\Z", finding.place)
    return int(found[1]) if found else None


def _as_json(path: str, finding: Finding) -> dict[str, object]:
    where = {"file": path, "line": _line(finding), "place": finding.place}
    return where | {name: getattr(finding, name) for name in ("level", "code", "problem", "mend")}


def _events(paths: list[str]) -> list[Call | Raising]:
    if len({os.path.realpath(path) for path in paths}) < len(paths):
        raise UsageError("a log is named twice, so its calls would count twice")
    return read_logs(paths, complain)


def _draft(args: argparse.Namespace) -> int:
    if not (args.logs or args.tools or args.servers):
        raise UsageError("there is nothing to draft from: name audit logs, or pass --tools or --servers")
    calls = [each for each in _events(args.logs) if isinstance(each, Call)]
    tools = _tools(args)
    print(draft_from_logs(calls, tools) if args.logs else draft_from_tools(tools), end="")
    return 0


def _try(args: argparse.Namespace) -> int:
    policy, events = load_unbound(args.policy), _events(args.logs)
    trial = Trial(policy, _tools(args), shared=args.shared)
    trial.run(events)
    if not trial.judged:
        raise UsageError("the logs hold no call that a policy judged")
    show_trial(trial, as_json=args.json, in_full=args.all)
    return 1 if trial.changes else 0
