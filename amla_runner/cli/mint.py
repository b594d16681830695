"""`amla mint`: sign a new chain from a policy file."""

from __future__ import annotations

import argparse
from datetime import datetime
from typing import Any

from amla_caps import Chain, Label, Source, mint, parse_duration

from ._credentials import (
    add_given_argument,
    add_key_argument,
    read_ledger,
    read_policy,
    read_public_key,
    read_signing_key,
)
from ._terminal import UsageError, complain


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_key_argument(parser, "the root's")
    add_link_arguments(parser)
    parser.add_argument(
        "--ttl", metavar="TIME", default="1h", help="how long it lasts, as 90s, 15m or 7d (default: 1h)"
    )
    parser.add_argument("--pool", metavar="NAME", help="count budgets by this name, so minting again refills nothing")


def run(args: argparse.Namespace) -> int:
    key, options = read_signing_key(args.key), link_options(args)
    if options["ledger"] is None and any(isinstance(entry, Source | Label) for entry in options["capabilities"]):
        raise UsageError("a policy's sources and labels are kept in one ledger: pass --ledger or --ledger-id")
    return print_chain(mint(key, pool=args.pool, **options))


def add_link_arguments(parser: argparse.ArgumentParser) -> None:
    """What `amla attenuate` takes too."""
    parser.add_argument("--holder", metavar="KEY", required=True, help="who may use it: ed25519:... or a key's file")
    parser.add_argument("--policy", metavar="FILE", required=True, help="what it allows, in TOML or JSON")
    add_given_argument(parser)
    parser.add_argument("--audience", metavar="NAME", help="the only verifier that may accept it")
    parser.add_argument("--max-depth", metavar="N", type=int, help="how many links may follow")
    parser.add_argument("--not-before", metavar="DATE", help="when it starts, as 2030-01-31T09:00:00Z")
    ledger = parser.add_mutually_exclusive_group()
    ledger.add_argument("--ledger", metavar="PATH|URL", help="the only ledger that may count its budgets")
    ledger.add_argument("--ledger-id", metavar="ID", help="the same, for a ledger that is out of reach from here")


def link_options(args: argparse.Namespace) -> dict[str, Any]:
    options = {
        "holder": read_public_key(args.holder),
        "capabilities": read_policy(args),
        "ttl": None if args.ttl is None else parse_duration(args.ttl),
        "audience": args.audience,
        "max_depth": args.max_depth,
        "not_before": None if args.not_before is None else _moment(args.not_before),
        "ledger": args.ledger_id,
    }
    if args.ledger is not None:
        with read_ledger(args.ledger) as ledger:
            options["ledger"] = ledger.id
    return options


def print_chain(chain: Chain) -> int:
    for warning in chain.warnings():
        complain(f"warning: {warning}")
    print(chain.to_text())
    return 0


def _moment(text: str) -> datetime:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        moment = None
    if moment is None or moment.tzinfo is None:
        raise UsageError(f"--not-before {text}: write a date, a time and a zone, as in 2030-01-31T09:00:00Z")
    return moment
