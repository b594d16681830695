"""`amla check`: ask whether a chain allows a call, without charging it."""

from __future__ import annotations

import argparse
import json
import sys
from typing import Any

from amla_caps import AmlaError, Decision, Denied, InvalidToken, LedgerError, parse_json, read_text

from ._credentials import add_authority_arguments, authority_from, has_authority, read_chain, verifier_from
from ._terminal import UsageError, printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("method", metavar="METHOD", help="such as shop/refunds/create or shop.refunds.create")
    parser.add_argument("params", metavar="JSON", nargs="?", default="{}", help="its arguments; @FILE reads a file")
    add_authority_arguments(parser)
    parser.add_argument("--json", action="store_true", help="print the decision as JSON")


def run(args: argparse.Namespace) -> int:
    params = _params(args.params)
    try:
        answer = _decide(args, params).to_dict()
    except Denied as error:
        answer = error.decision.to_dict()
    except (InvalidToken, LedgerError) as error:
        if not args.json:
            raise
        answer = {"allowed": False, "code": error.code, "reason": str(error)}
    text = json.dumps(answer) if args.json else printable(answer["reason"])
    print(text.encode(sys.stdout.encoding, "backslashreplace").decode(sys.stdout.encoding))
    return 0 if answer["allowed"] else 1


def _decide(args: argparse.Namespace, params: dict[str, Any]) -> Decision:
    if args.policy is not None or args.key is not None or args.given or not has_authority(args):
        return authority_from(args).check(args.method, params)
    # A dry run needs no key, so anyone who has a token can ask about it.
    chain = read_chain(args.token)
    return verifier_from(args, chain).check(chain, args.method, params)


def _params(given: str) -> dict[str, Any]:
    text = read_text(given[1:]) if given.startswith("@") else given
    try:
        params = parse_json(text)
    except AmlaError as error:
        raise UsageError(f"the call's arguments: {error}") from None
    if not isinstance(params, dict):
        raise UsageError("the call's arguments must be one JSON object, such as '{\"amount\": 40}'")
    return params
