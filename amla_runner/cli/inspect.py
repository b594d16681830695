"""`amla inspect`: show what a chain allows."""

from __future__ import annotations

import argparse
import json
import sys
from typing import Any

from amla_caps import AmlaError, Ask, Chain, Deny, Label, Link, MethodCapability, SharedBudget, Source, Verifier
from amla_caps._author.declarations import source_of
from amla_caps._author.rules import Entry

from ._credentials import add_token_argument, add_verifier_arguments, read_chain, root_names, verifier_from
from ._terminal import UsageError, complain, printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group()
    source.add_argument("file", metavar="FILE", nargs="?", help="the chain, as for --token")
    add_token_argument(source)
    add_verifier_arguments(parser)
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(args: argparse.Namespace) -> int:
    """Exit 1 if roots were given and the chain is not in force under them. It is shown all the same."""
    chain = read_chain(args.token if args.file is None else args.file)
    verifier, fault = None, None
    if root_names(args):
        try:
            verifier = verifier_from(args, chain)
            verifier.require_in_force(chain)
        except AmlaError as error:
            if error.code in ("invalid_key", "invalid_policy"):
                raise
            verifier, fault = None, error
    elif args.ledger or args.audience or args.revocations:
        raise UsageError("--ledger, --audience and --revocations are for verifying, which needs --root KEY")

    if args.json:
        print(json.dumps(_summary(chain, verifier, fault), indent=2, default=str))
    else:
        status = "Verified, and in force." if verifier else f"REFUSED: {fault}" if fault else _UNVERIFIED
        text = printable(f"{verifier.explain(chain) if verifier else chain.explain()}\n\n{status}")
        # A token may hold any character, and a pipe on Windows takes few.
        print(text.encode(sys.stdout.encoding, "backslashreplace").decode(sys.stdout.encoding))
    if fault and not sys.stdout.isatty():
        complain(str(fault))
    return 1 if fault else 0


_UNVERIFIED = "NOT VERIFIED: anyone could have written this. Pass --root KEY to verify it and see its budgets."


def _summary(chain: Chain, verifier: Verifier | None, fault: AmlaError | None) -> dict[str, Any]:
    return {
        "verified": verifier is not None,
        "error": fault and {"code": fault.code, "message": str(fault)},
        "root": chain.root,
        "holder": chain.holder,
        "expires_at": chain.expires_at,
        "links": [_link(link) for link in chain.links],
        "budgets": verifier and [budget._asdict() for budget in verifier.remaining(chain)],
        "warnings": chain.warnings(),
    }


def _link(link: Link) -> dict[str, Any]:
    names = ("id", "holder", "expires_at", "not_before", "audience", "max_depth", "ledger", "pool", "client", "subject")
    found: dict[str, Any] = {name: getattr(link, name) for name in names} | {"capabilities": []}
    for entry in link.capabilities:
        found.setdefault(_KINDS[type(entry)][0], []).append(_entry(entry))
    return found


_BUDGETS = ("max_calls", "max_total", "per")
# For each kind of entry, the key under which a link lists them, and the fields that are shown.
_KINDS: dict[type[Entry], tuple[str, tuple[str, ...]]] = {
    MethodCapability: ("capabilities", ("method_pattern", "name", *_BUDGETS, "allowed_params", "approvers")),
    Deny: ("denies", ("methods", "name", "after")),
    Ask: ("asks", ("methods", "name", "after", "approvers")),
    SharedBudget: ("shared_budgets", ("methods", "name", "after", *_BUDGETS, "by")),
    Source: ("sources", ("name",)),
    Label: ("labels", ("name", "methods")),
}


def _entry(entry: Any) -> dict[str, Any]:
    found = {name: getattr(entry, name) for name in _KINDS[type(entry)][1]}
    if isinstance(entry, Source):
        source = source_of(entry)
        return found | {"given": sorted(source.given, key=repr), "origins": [each._asdict() for each in source.origins]}
    return found if isinstance(entry, Label) else found | {"constraints": list(entry.constraints)}
